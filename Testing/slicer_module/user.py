"""The panel's user where there are no views and no dialogs."""

from PySide6 import QtWidgets

from mrml_runtime import pythonqt
from panel_user import PanelUser


class User(PanelUser):
    def __init__(self, widget, monkeypatch):
        self.widget, self.ui, self._monkeypatch = widget, widget.ui, monkeypatch

    def raise_errors(self):
        if pythonqt.slot_errors:
            raise pythonqt.slot_errors.pop()

    def click_in_slice(self, world):
        self.widget._panel.workspace.pointer.click(list(world))
        self.settle()

    def choose_folder(self, folder):
        self._monkeypatch.setattr(
            QtWidgets.QFileDialog, "getExistingDirectory", lambda *_: str(folder)
        )

    def activate(self, box):
        pythonqt.unwrap(box).activated.emit(box.currentIndex)
