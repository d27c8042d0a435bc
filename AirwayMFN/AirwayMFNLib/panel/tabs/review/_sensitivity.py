"""The slider, which previews in 3D while it is dragged and changes the tree when it is let go."""

import math

import qt
from slicer.i18n import tr as _

from airway_mfn.bridge import Extraction, sensitivity_in
from AirwayMFNLib.nodes.drawing._coloured_tree import drawPreview
from AirwayMFNLib.panel._workspace import Workspace

# Keys and the spin box send a value for each step, and only the last is wanted.
_SETTLE_MILLISECONDS = 200


class Sensitivity:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._slider = workspace, workspace.ui.treeSensitivity
        self._shownFor: Extraction | None = None
        self._draggedTo = 0.0
        self._previewTimer, self._pruneTimer = qt.QTimer(), qt.QTimer()
        for timer, slot in ((self._previewTimer, self._preview), (self._pruneTimer, self._prune)):
            timer.setSingleShot(True)
            timer.connect("timeout()", slot)
        self._pruneTimer.interval = _SETTLE_MILLISECONDS
        self._slider.connect("valueIsChanging(double)", self._onDragged)
        self._slider.connect("valueChanged(double)", self._onSet)

    def refresh(self, tree: Extraction) -> None:
        if tree is self._shownFor:
            return
        self._shownFor, value = tree, sensitivity_in(tree.provenance)
        self._slider.enabled = isPrunable = bool(tree._candidates.table.is_prunable)
        self._slider.blockSignals(True)
        self._slider.value = value
        self._slider.blockSignals(False)
        # The next Apply keeps it.
        if isPrunable:
            self._workspace.ui.sensitivity.value = value

    def _onDragged(self, value: float) -> None:
        """Until it is let go, the slider's own `value` stays as it was."""
        self._draggedTo = value
        self._previewTimer.start()

    def _onSet(self) -> None:
        self._previewTimer.stop()
        self._pruneTimer.start()

    def _preview(self) -> None:
        workspace, value = self._workspace, self._draggedTo
        if (tree := workspace.tree) is None:
            return
        workspace.flight.stop()
        previewed = drawPreview(workspace.record, tree._outcome, value)
        workspace.status.show(
            _("At {value:.2f} there would be {count} branches. Yellow ones would be new.").format(
                value=value, count=len(previewed.branches)
            )
        )

    def _prune(self) -> None:
        workspace, value = self._workspace, self._slider.value
        if (tree := workspace.tree) is None or math.isclose(value, sensitivity_in(tree.provenance)):
            return
        # Whatever comes of it, the slider then shows the tree's own value.
        self._shownFor = None
        if workspace.jobs.isBusy or not workspace.correct(
            _("Changing the sensitivity"), lambda volume: workspace.logic.prune(volume, value)
        ):
            drawPreview(workspace.record, tree._outcome, sensitivity_in(tree.provenance))
            workspace.refresh()
