"""AirwayMFN's entry points for 3D Slicer. For research, not a medical device."""

from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from AirwayMFNLib import _selftest, _widget
from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib._logic import AirwayMFNLogic
from AirwayMFNLib._parameters import Parameters
from AirwayMFNLib._result import Result
from AirwayMFNLib._stages import BayesianSmoothingLogic, MFNInferenceLogic, VoxelClassificationLogic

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


class AirwayMFN(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = _("AirwayMFN")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Segmentation")]
        parent.dependencies = ["Markups", "Segmentations", "Tables", "Volumes"]
        parent.contributors = ["The AirwayMFN developers"]
        parent.helpText = _(
            "Extracts the airway tree from a chest CT, with no seed point and no GPU. Choose the "
            "CT and press Apply: a segmentation, a centerline curve for each branch and a table "
            "appear in one folder of the Data module. For research, not a medical device."
        )
        parent.acknowledgementText = _(
            "The method follows Selvan et al., Mean Field Network based Graph Refinement with "
            "application to Airway Tree Extraction. The model was trained on scans from LIDC-IDRI "
            "(Armato et al.) and NSCLC Radiogenomics (Bakr et al.), The Cancer Imaging Archive, "
            "CC BY 3.0, with model-labelled masks."
        )


# Slicer and unittest look for these two by name, as classes of this file.
class AirwayMFNWidget(_widget.Panel):
    pass


class AirwayMFNTest(_selftest.SelfTest):
    pass
