"""The Lungs tab: the lobes and their densities, lobes that were removed, and mucus plugs."""

from functools import partial
from typing import Any

import numpy as np
import qt
from slicer.i18n import tr as _

from airway_mfn.bridge import LOBE_COLOURS, LOBE_WORDS, LOBES, Extraction
from AirwayMFNLib.nodes._geometry import worldPoint
from AirwayMFNLib.nodes._lungs import LUNG_TABLES
from AirwayMFNLib.panel._form import fitColumns, number, rowOf, swatch
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.tabs._tab import Tab

# Each with its decimals.
_DENSITIES = {"volume_ml": 0, "laa950_percent": 1, "perc15_hu": 0}
_REMOVED = len(_DENSITIES) + 1


class LungsTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        ui = self._ui
        self._shownFor: Extraction | None = None
        self._spans: list[dict[str, Any]] = []
        self._tableRoles: list[str] = []
        self._rows = {lobe: rowOf(LOBE_WORDS[lobe].capitalize(), "", "", "") for lobe in LOBES}
        fitColumns(ui.lobeList)
        for lobe, row in self._rows.items():
            row.setIcon(0, swatch(LOBE_COLOURS[lobe]))
            row.setCheckState(_REMOVED, qt.Qt.Unchecked)
            ui.lobeList.addTopLevelItem(row)
        ui.lobeList.connect("itemChanged(QTreeWidgetItem*,int)", self._declareAbsent)
        ui.closedSpans.connect("activated(int)", self._showSpan)
        ui.plugButton.connect("clicked()", self._acceptPlug)
        ui.showLobes.connect("clicked()", self._showLobes)
        ui.lungTableButton.connect("clicked()", self._showTable)

    def refresh(self, tree: Extraction) -> None:
        ui, lobes = self._ui, self._workspace.record.GetNodeReference("lobes")
        ui.showLobes.enabled = lobes is not None
        ui.showLobes.checked = bool(lobes and lobes.GetDisplayVisibility())
        self._listTables()
        if tree is not self._shownFor:
            self._shownFor = tree
            self._listLobes(tree)
            self._listSpans(tree)

    def _listLobes(self, tree: Extraction) -> None:
        byLobe = tree.summary.get("lungs", {}).get("by_lobe", {})
        self._ui.lobeList.blockSignals(True)
        for lobe, row in self._rows.items():
            for column, (key, decimals) in enumerate(_DENSITIES.items(), 1):
                row.setText(column, number(byLobe.get(lobe, {}).get(key), decimals))
            row.setCheckState(_REMOVED, qt.Qt.Checked if lobe in tree.absent else qt.Qt.Unchecked)
        self._ui.lobeList.blockSignals(False)

    def _listSpans(self, tree: Extraction) -> None:
        ui, summary, place = self._ui, tree.summary, self._ui.closedSpans.currentIndex
        ui.lungFiguresLabel.text = _("The lungs were not measured. Options can ask for that.")
        if "lungs" in summary:
            ui.lungFiguresLabel.text = _(
                "Both lungs hold {volume:.0f} mL. The mucus score is {score} of 18."
            ).format(volume=summary["lungs"]["volume_ml"] or 0, score=summary["mucus_score"])
        before, self._spans = self._spans, summary.get("mucus_plugs", [])
        ui.closedSpans.clear()
        ui.closedSpans.addItem(_("Spans not seen open: {count}").format(count=len(self._spans)))
        ui.closedSpans.addItems([_described(span) for span in self._spans])
        ui.closedSpans.currentIndex = max(place, 0) if len(before) == len(self._spans) else 0
        ui.closedSpans.enabled = bool(self._spans)
        self._offerPlug()

    def _listTables(self) -> None:
        ui, record = self._ui, self._workspace.record
        titles = (
            *(_("Volumes and densities"), _("Figures of the whole lungs"), _("Five paths")),
            *(_("Plugs"), _("Sites of the airway-to-lung ratio"), _("Lobes and fissures")),
        )
        tables = dict(zip(LUNG_TABLES, titles, strict=True))
        roles = list(filter(record.GetNodeReference, tables))
        if roles != self._tableRoles:
            self._tableRoles = roles
            ui.lungTable.clear()
            ui.lungTable.addItems([tables[role] for role in roles])
        ui.lungTable.enabled = ui.lungTableButton.enabled = bool(roles)

    def _chosenSpan(self) -> dict[str, Any] | None:
        place = self._ui.closedSpans.currentIndex
        return self._spans[place - 1] if place > 0 else None

    def _offerPlug(self) -> None:
        span = self._chosenSpan()
        self._ui.plugButton.enabled = span is not None and not span["is_plug"]

    def _showSpan(self) -> None:
        self._offerPlug()
        if span := self._chosenSpan():
            self._workspace.showPlace(_pointOf(span))

    def _acceptPlug(self) -> None:
        if span := self._chosenSpan():
            point = worldPoint(np.array(_pointOf(span)), self._workspace.volume)
            self._workspace.correct(
                _("Counting the plug"), partial(self._logic.accept, point=point)
            )

    def _declareAbsent(self) -> None:
        lobes = [n for n, row in self._rows.items() if row.checkState(_REMOVED) == qt.Qt.Checked]
        # After a refusal too, the ticks are as the tree has them.
        self._shownFor = None
        self._workspace.correct(_("Naming the lobes"), partial(self._logic.setAbsent, lobes=lobes))

    def _showLobes(self) -> None:
        lobes = self._workspace.record.GetNodeReference("lobes")
        lobes.SetDisplayVisibility(self._ui.showLobes.checked)

    def _showTable(self) -> None:
        self._workspace.showTable(self._tableRoles[self._ui.lungTable.currentIndex])


def _pointOf(span: dict[str, Any]) -> list[float]:
    return [span["x_mm"], span["y_mm"], span["z_mm"]]


def _described(span: dict[str, Any]) -> str:
    words = _("{length:.0f} mm in {part}, not a plug")
    if span["is_scored"]:
        words = _("{length:.0f} mm in {part}, a plug that is scored")
    elif span["is_plug"]:
        words = _("{length:.0f} mm in {part}, a plug outside the scored zone")
    return words.format(
        length=span["length_mm"], part=span["segment"] or span["lobe"] or _("the tree")
    )
