"""What `AirwayMFN` offers to scripts, beside the classes that Slicer itself looks for."""

from AirwayMFNLib._errors import ExtractionError
from AirwayMFNLib.logic._logic import AirwayMFNLogic
from AirwayMFNLib.logic._stages import (
    BayesianSmoothingLogic,
    MFNInferenceLogic,
    VoxelClassificationLogic,
)
from AirwayMFNLib.nodes._parameters import Parameters
from AirwayMFNLib.nodes._result import Result

__all__ = [
    "AirwayMFNLogic",
    "BayesianSmoothingLogic",
    "ExtractionError",
    "MFNInferenceLogic",
    "Parameters",
    "Result",
    "VoxelClassificationLogic",
]
