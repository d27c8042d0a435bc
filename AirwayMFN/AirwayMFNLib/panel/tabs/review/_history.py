"""What has been done to the tree, with undo and redo."""

from functools import partial
from typing import Any

import qt
from slicer.i18n import tr as _

from airway_mfn.bridge import Extraction, Kind, Step, steps_of
from AirwayMFNLib.nodes._stored import undoneTrees
from AirwayMFNLib.panel._branch_list import partOf
from AirwayMFNLib.panel._workspace import Workspace

_WITHOUT_PLACE = (Kind.ABSENT, Kind.REVIEWED)


class History:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._ui, logic = workspace, workspace.ui, workspace.logic
        self._shownFor: Extraction | None = None
        self._steps: list[Step] = []
        for button, step, change in (
            (self._ui.undoButton, _("Undoing"), logic.undoCorrection),
            (self._ui.redoButton, _("Redoing"), logic.redoCorrection),
        ):
            button.connect("clicked()", partial(workspace.correct, step, change))
        # Beside the buttons' own keys. These too work only while their button does.
        self._shortcuts = [
            _shortcut(self._ui.undoButton, "Ctrl+Z"),
            *(_shortcut(self._ui.redoButton, keys) for keys in ("Ctrl+Shift+Z", "Ctrl+Y")),
        ]
        self._ui.historyList.connect("itemClicked(QListWidgetItem*)", self._goTo)

    def refresh(self, tree: Extraction) -> None:
        """Steps that redo would bring back follow the others, in grey."""
        view, undone = self._ui.historyList, undoneTrees(self._workspace.volume)
        self._ui.undoButton.enabled, self._ui.redoButton.enabled = (
            bool(tree.last_step),
            bool(undone),
        )
        if tree is self._shownFor:
            return
        self._shownFor, self._steps = tree, steps_of(tree)
        later = steps_of(undone[0])[len(self._steps) :] if undone else []
        texts = [f"{n}. {_described(step)}" for n, step in enumerate([*self._steps, *later], 1)]
        view.clear()
        view.addItems(texts or [_("Your corrections will be listed here.")])
        for row in range(len(self._steps), view.count):
            view.item(row).setFlags(qt.Qt.NoItemFlags)
        view.scrollToItem(view.item(min(len(self._steps), view.count - 1)))

    def _goTo(self, row: Any) -> None:
        for step in self._steps[self._ui.historyList.row(row) :][:1]:
            if step.corrections and step.corrections[-1].kind not in _WITHOUT_PLACE:
                self._workspace.showPlace(step.corrections[0].point_mm)


def _shortcut(button: Any, keys: str) -> Any:
    shortcut = qt.QShortcut(qt.QKeySequence(keys), button)
    shortcut.connect("activated()", lambda: button.click())
    return shortcut


def _described(step: Step) -> str:
    if not step.corrections:
        return _("Set the sensitivity to {value:g}").format(value=step.sensitivity)
    last = step.corrections[-1]
    words = {
        Kind.NOT_AIRWAY: _("Removed a branch from {part}"),
        Kind.AIRWAY: _("Added a branch to {part}"),
        Kind.DRAWN: _("Drew a branch on {part}"),
        Kind.RECONNECTED: _("Reconnected a branch to {part}"),
        Kind.ACCEPTED: _("Accepted a place in {part}"),
        Kind.NAME: _("Named a branch {name}") if last.name else _("Took a branch's name away"),
        Kind.ABSENT: _("Marked {name} as removed") if last.name else _("Marked no lobe as removed"),
        Kind.REVIEWED: _("Marked the result as reviewed"),
    }
    if last.kind not in words or (len(step.corrections) > 1 and last.kind is not Kind.RECONNECTED):
        return _("Edited the segment")
    part = (step.branch and partOf(step.branch)) or _("the tree")
    return words[last.kind].format(part=part, name=last.name)
