"""PySide6 objects behind proxies that are as strict as Slicer's PythonQt.

Properties are values, unknown attributes cannot be set, and signals are connected by their C++
signature. A misspelt signature raises, and exceptions in slots are collected in `slot_errors`.
"""

import inspect
import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from PySide6 import QtCore, QtWidgets

application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
slot_errors = []

# PySide cannot declare a signal that carries a VTK pointer.
_AS_PYSIDE_DECLARES = {"currentNodeChanged(vtkMRMLNode*)": "currentNodeChanged(PyObject)"}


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
        name = "objectName" if name == "name" else name
        if self._property(name).isValid():
            return self._target.property(name)
        member = getattr(self._target, name)
        if isinstance(member, QtCore.SignalInstance) or name.startswith("_"):
            raise AttributeError(f"{name}: connect signals by their signature")
        return wrapping(member)

    def __setattr__(self, name, value):
        if not self._property(name).isWritable():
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

    def _property(self, name):
        meta = self._target.metaObject()
        return meta.property(meta.indexOfProperty(name))
