"""PySide6 objects behind proxies that are as strict as Slicer's PythonQt.

An object has only the names that the desktop program showed for its class, each as the kind that
it has there. A misspelt signature raises, and exceptions in slots are collected in `slot_errors`.
"""

import functools
import inspect
import json
import os
from pathlib import Path

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6 import QtCore, QtWidgets

application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
slot_errors = []

# PySide cannot declare a signal that carries a VTK pointer.
_AS_PYSIDE_DECLARES = {"currentNodeChanged(vtkMRMLNode*)": "currentNodeChanged(PyObject)"}


_RECORDED = json.loads(Path(__file__).with_name("pythonqt_names.json").read_bytes())["classes"]


@functools.cache
def _kinds(class_name, is_widget):
    """Empty for a class that our module never holds, such as those of Slicer's own loader."""
    if class_name not in _RECORDED:
        return {}
    classes = [_RECORDED["QWidget"]] * is_widget + [_RECORDED[class_name]]
    return {name: kind for each in classes for kind in each for name in each[kind].split()}


def wrap(value):
    if isinstance(value, list):
        return [wrap(item) for item in value]
    return Proxy(value) if isinstance(value, QtCore.QObject) else value


def unwrap(value):
    return value._target if isinstance(value, Proxy) else value


def wrapping(function):
    return lambda *arguments: wrap(function(*map(unwrap, arguments)))


class Proxy:
    def __init__(self, target):
        object.__setattr__(self, "_target", target)

    def __getattr__(self, name):
        kind = self._kind(name)
        name = "objectName" if name == "name" else name
        if self._property(name).isValid() and kind != "methods":
            return self._target.property(name)
        member = getattr(self._target, name)
        if isinstance(member, QtCore.SignalInstance) or name.startswith("_"):
            raise AttributeError(f"{name}: connect signals by their signature")
        return wrapping(member)

    def __setattr__(self, name, value):
        if self._kind(name) == "methods" or not self._property(name).isWritable():
            raise AttributeError(f"{type(self._target).__name__} has no writable property {name}")
        if not self._target.setProperty(name, value):
            raise TypeError(f"{name} cannot be {value!r}")

    def connect(self, signature, slot):
        declared = _AS_PYSIDE_DECLARES.get(signature, signature)
        if self._target.metaObject().indexOfSignal(declared) < 0:
            raise AttributeError(f"{type(self._target).__name__} has no signal {signature}")
        name, _, arguments = declared.rstrip(")").partition("(")
        sent = len(arguments.split(",")) if arguments else 0
        count = min(sent, len(inspect.signature(slot).parameters))

        def call(*values):
            try:
                slot(*values[:count])
            except Exception as error:
                slot_errors.append(error)

        getattr(self._target, name).connect((lambda value: call(value)) if sent else call)
        return True

    def _kind(self, name):
        kinds = _kinds(type(self._target).__name__, self._target.isWidgetType())
        if kinds and name not in kinds and name != "name":
            raise AttributeError(f"PythonQt's {type(self._target).__name__} has no {name}")
        return kinds.get(name)

    def _property(self, name):
        meta = self._target.metaObject()
        return meta.property(meta.indexOfProperty(name))
