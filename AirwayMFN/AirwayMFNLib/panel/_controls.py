"""The panel's controls and the parameter node's values, in both directions.

A control has the name of the parameter or node reference that it edits.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import slicer

from airway_mfn.bridge import CHOICES, RANGES
from AirwayMFNLib.nodes._parameters import (
    CORE_NAMES,
    Node,
    Parameters,
    readParameters,
    writeParameters,
)

SELECTORS = (
    "inputVolume",
    "tracheaPoint",
    "roi",
    "givenLobes",
    "outputSegmentation",
    "outputTable",
)

# Stored by value and shown by position, since the labels are translated.
_CHOICES = {
    **{name: tuple(each.value for each in choice) for name, choice in CHOICES.items()},
    "device": ("auto", "cpu", "cuda"),
}
# For each type of parameter, its control's property and signal.
_BY_TYPE = {
    bool: ("checked", "toggled(bool)"),
    int: ("value", "valueChanged(int)"),
    float: ("value", "valueChanged(double)"),
    str: ("currentPath", "currentPathChanged(QString)"),
}
_BINDINGS = {
    field.name: ("currentIndex", "currentIndexChanged(int)")
    if field.name in _CHOICES
    else _BY_TYPE[type(field.default)]
    for field in fields(Parameters)
}


class Controls:
    """`onEdited` gets the name of a control that the user changed."""

    def __init__(self, ui: Any, onEdited: Callable[[str], None]) -> None:
        self._ui, self._onEdited, self._showing = ui, onEdited, False
        for name, coreName in CORE_NAMES.items():
            getattr(ui, name).minimum, getattr(ui, name).maximum = RANGES[coreName]
        for name in SELECTORS:
            getattr(ui, name).setMRMLScene(slicer.mrmlScene)
            getattr(ui, name).connect("currentNodeChanged(vtkMRMLNode*)", self._slotFor(name))
        for name, (_, signal) in _BINDINGS.items():
            getattr(ui, name).connect(signal, self._slotFor(name))

    def show(self, node: Node) -> None:
        parameters = readParameters(node)
        self._showing = True
        try:
            for name in SELECTORS:
                getattr(self._ui, name).setCurrentNode(node.GetNodeReference(name))
            for name, (attribute, _) in _BINDINGS.items():
                value = getattr(parameters, name)
                value = _CHOICES[name].index(value) if name in _CHOICES else value
                setattr(getattr(self._ui, name), attribute, value)
        finally:
            self._showing = False

    def store(self, name: str, node: Node) -> None:
        stored, control = readParameters(node), getattr(self._ui, name)
        if name in SELECTORS:
            # A selector whose node is deleted moves to a neighbour, which the user never chose.
            before = node.GetNodeReference(name)
            offered = map(control.nodeFromIndex, range(control.nodeCount()))
            isChoice = before is None or before in offered
            node.SetNodeReferenceID(name, (isChoice and control.currentNodeID) or None)
        else:
            value = getattr(control, _BINDINGS[name][0])
            edit: dict[str, Any] = {name: _CHOICES[name][value] if name in _CHOICES else value}
            stored = replace(stored, **edit)
        writeParameters(node, stored)

    def _slotFor(self, name: str) -> Callable[[object], None]:
        def edited(_value: object) -> None:
            # While a scene loads or closes, selectors change by themselves.
            if not self._showing and not slicer.mrmlScene.IsBatchProcessing():
                self._onEdited(name)

        return edited
