"""One line on how far to trust the result, and the findings behind it."""

import json
from typing import Any

import qt
from slicer.i18n import tr as _

from airway_mfn.bridge import Code, Finding, Severity, Tree
from AirwayMFNLib.panel._form import icon
from AirwayMFNLib.panel._workspace import Workspace

_ICONS = {"good": "Good", "note": "Note", "check": "Check", "failed": "Failed"}
_ICON_PIXELS = 18


class Verdict:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._ui = workspace, workspace.ui
        self._findings: list[Finding] = []
        self._shownFor: tuple[Any, ...] = ()
        self._ui.findingsButton.connect("toggled(bool)", self._unfold)
        self._ui.findingsList.connect("itemClicked(QListWidgetItem*)", self._goTo)

    def refresh(self, record: Any) -> None:
        ui, tree = self._ui, self._workspace.tree
        findings = list(tree.findings) if tree else _storedFindings(record)
        ui.verdictBox.visible = bool(tree or findings)
        if not (tree or findings):
            return
        verdict = tree.verdict if tree else record.GetParameter("verdict") or "check"
        words = {"good": _("Good"), "check": _("Needs checking"), "failed": _("Failed")}[verdict]
        if tree and tree.reviewed:
            words = _("{verdict}, reviewed").format(verdict=words)
        ui.verdictLabel.text, ui.sizeLabel.text = words, _sizeOf(tree.tree) if tree else ""
        ui.verdictIcon.setPixmap(icon(_ICONS[verdict]).pixmap(_ICON_PIXELS, _ICON_PIXELS))
        self._list(sorted(findings, key=lambda own: -list(Severity).index(own.severity)))
        # A new result opens its findings if they matter. After that it is the user's choice.
        if (shownFor := (record, record.GetParameter("run"))) != self._shownFor:
            self._shownFor, ui.findingsButton.checked = shownFor, verdict != "good"
        self._unfold(ui.findingsButton.checked)

    def _list(self, findings: list[Finding]) -> None:
        self._ui.findingsButton.text = _("Findings: {count}").format(count=len(findings))
        self._ui.findingsButton.enabled = bool(findings)
        if findings != self._findings:
            self._findings = findings
            self._ui.findingsList.clear()
            for finding in findings:
                row = qt.QListWidgetItem(icon(_ICONS[finding.severity]), finding.message)
                self._ui.findingsList.addItem(row)

    def _unfold(self, isOpen: bool) -> None:
        self._ui.findingsList.visible = isOpen and bool(self._findings)
        self._ui.findingsButton.setArrowType(qt.Qt.DownArrow if isOpen else qt.Qt.RightArrow)

    def _goTo(self, row: Any) -> None:
        if point := self._findings[self._ui.findingsList.row(row)].point:
            self._workspace.showPlace(point)


def _sizeOf(tree: Tree) -> str:
    words = _("{count} branches, {length:.0f} mm")
    return words.format(count=len(tree.branches), length=tree.length_mm)


def _storedFindings(record: Any) -> list[Finding]:
    """Of a result that cannot be worked on, such as one of the first release."""
    stored = (record.GetParameter(name) for name in ("warnings", "verdictReasons") if record)
    messages = dict.fromkeys(message for text in stored for message in json.loads(text or "[]"))
    return [Finding(Code.STORED_WARNING, message) for message in messages]
