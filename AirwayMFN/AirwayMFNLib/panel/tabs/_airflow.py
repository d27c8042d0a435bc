"""The Airflow tab: where the air goes, and what would happen if bronchi were shut or opened."""

from collections.abc import Iterator, Sequence

import numpy as np
from slicer.i18n import tr as _

from airway_mfn.bridge import Airflow, Extraction, middle_of
from AirwayMFNLib.nodes._geometry import worldPoint
from AirwayMFNLib.nodes._parameters import Node
from AirwayMFNLib.nodes._record import referenced
from AirwayMFNLib.panel._form import showTopics
from AirwayMFNLib.panel._workspace import Workspace
from AirwayMFNLib.panel.tabs._tab import Tab

WhatIf = tuple[Sequence[float], float | None]
"""A point on a branch, and the diameter that it is opened to, or None if it is shut."""


class AirflowTab(Tab):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        ui = self._ui
        self._airflow: Airflow | None = None
        self._model: Node | None = None
        self._whatIfs: list[WhatIf] = []
        ui.airflowButton.connect("clicked()", lambda: self._solve([]))
        ui.whatIfShutButton.connect("clicked()", lambda: self._askAlso(None))
        ui.whatIfOpenButton.connect("clicked()", lambda: self._askAlso(ui.openedDiameter.value))
        ui.airflowTableButton.connect("clicked()", lambda: workspace.showTable("coloured", 1))
        ui.saveAirflowButton.connect("clicked()", self._save)

    def refresh(self, _tree: Extraction) -> None:
        ui = self._ui
        ui.whatIfShutButton.enabled = ui.whatIfOpenButton.enabled = self._workspace.chosenId >= 0
        ui.airflowTableButton.enabled = ui.saveAirflowButton.enabled = bool(self._ownModel())
        if not self._ownModel():
            self._airflow, self._model, self._whatIfs = None, None, []
            hint = _("Press Solve. To ask what if, first choose a branch in the list or in a view.")
            showTopics(ui.airflowText, [("", hint)])

    def _ownModel(self) -> Node | None:
        return (
            self._model if self._model in referenced(self._workspace.record, "coloured") else None
        )

    def _askAlso(self, diameterMm: float | None) -> None:
        workspace = self._workspace
        assert workspace.tree is not None
        middle = np.array(middle_of(workspace.tree.tree, workspace.chosenId))
        self._solve([*self._whatIfs, (worldPoint(middle, workspace.volume), diameterMm)])

    def _solve(self, whatIfs: list[WhatIf]) -> None:
        with self._workspace.working(_("Solving the airflow")):
            self._airflow, self._model = self._logic.airflow(
                self._workspace.volume,
                self._ui.flow.value,
                opened=[(point, mm) for point, mm in whatIfs if mm is not None],
                shut=[point for point, mm in whatIfs if mm is None],
            )
            self._whatIfs = whatIfs
            showTopics(self._ui.airflowText, _topicsOf(self._airflow))
            self._workspace.status.show(_("The pressure falls from blue to red. Grey gets no air."))

    def _save(self) -> None:
        workspace = self._workspace
        if self._airflow and (folder := workspace.askForFolder(_("Save the airflow"))):
            with workspace.working(_("Writing the airflow")):
                notes = self._logic.saveAirflow(workspace.volume, self._airflow, folder)
                workspace.reportWritten(folder, notes)


def _topicsOf(airflow: Airflow) -> Iterator[tuple[str, str]]:
    resistance = _("{value:.3f} cmH2O s/L.").format(value=airflow.resistance_cmh2o_s_per_l)
    if airflow.before:
        yield _("What if"), ", ".join(map(str, airflow.changes)) + "."
        resistance = _("{changed} As the tree is, it is {value:.3f}.").format(
            changed=resistance, value=airflow.before.resistance_cmh2o_s_per_l
        )
    yield _("Resistance"), resistance
    shares = (f"{lobe} {row['flow_share']:.0%}" for lobe, row in airflow.by_lobe.items())
    yield _("Share of the flow"), ", ".join(shares) + "."
    yield from ((_("Warning"), warning) for warning in airflow.warnings)
