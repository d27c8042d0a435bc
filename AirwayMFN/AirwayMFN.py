"""AirwayMFN's entry points for 3D Slicer. For research, not a medical device.

Slicer runs this file at every start, so our packages are imported only when they are first used.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

if TYPE_CHECKING:
    from AirwayMFNLib.logic._public import (
        AirwayMFNLogic,
        BayesianSmoothingLogic,
        ExtractionError,
        MFNInferenceLogic,
        Parameters,
        Result,
        VoxelClassificationLogic,
    )

__all__ = [
    "AirwayMFN",
    "AirwayMFNLogic",
    "AirwayMFNTest",
    "AirwayMFNWidget",
    "BayesianSmoothingLogic",
    "ExtractionError",
    "MFNInferenceLogic",
    "Parameters",
    "Result",
    "VoxelClassificationLogic",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("AirwayMFNLib.logic._public"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


class AirwayMFN(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("AirwayMFN")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Markups", "Models", "Segmentations", "Tables", "Volumes"]
        parent.contributors = ["The AirwayMFN developers"]
        parent.helpText = _(
            "Finds the airway tree in a chest CT, with no seed point and no GPU. Choose the CT and "
            "press Apply. Then use the tabs to review and measure the tree, plan a bronchoscopy, "
            "solve the airflow or export. For research, not a medical device."
        )
        parent.acknowledgementText = _(
            "The method follows Selvan et al., Mean Field Network based Graph Refinement with "
            "application to Airway Tree Extraction. The model was trained on scans from LIDC-IDRI "
            "(Armato et al.) and NSCLC Radiogenomics (Bakr et al.), The Cancer Imaging Archive, "
            "CC BY 3.0, with model-labelled masks."
        )


class AirwayMFNWidget(ScriptedLoadableModuleWidget):
    def setup(self) -> None:
        from AirwayMFNLib.panel._form import loadForm
        from AirwayMFNLib.panel._panel import Panel

        super().setup()
        form, self.ui = loadForm()
        self.layout.addWidget(form)
        self._panel = Panel(self.ui)
        self.logic = self._panel.workspace.logic
        # After Reload, Slicer does not enter the new widget.
        if getattr(self.parent, "isEntered", False):
            self.enter()

    def enter(self) -> None:
        self._panel.enter()

    def exit(self) -> None:
        self._panel.exit()

    def cleanup(self) -> None:
        self._panel.cleanup()
        # Slicer's Reload runs this file anew, cleans up the old widget, and then makes a new one.
        if sys.modules[__name__].AirwayMFNWidget is not AirwayMFNWidget:
            for name in list(sys.modules):
                if name.partition(".")[0] in ("AirwayMFNLib", "airway_mfn"):
                    del sys.modules[name]


class AirwayMFNTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_theSimulatedTreeIsFoundAndLinesUpWithTheScan()

    def test_theSimulatedTreeIsFoundAndLinesUpWithTheScan(self) -> None:
        from AirwayMFNLib.logic._selftest import checkSimulatedChest

        checkSimulatedChest(self)
