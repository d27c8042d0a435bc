"""Put parallel slices on an even grid with square corners, which every format can hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._errors import InputError, private
from airway_mfn._findings import Code, Finding, Findings
from airway_mfn.geometry._volume import Array, index_to_patient, patient_points

_WIDEST_GAP_MM = 10.0
# In slices. A smaller offset is rounding in the headers, and no value changes for it.
_UNEVEN = 0.25
# In pixels. A smaller shear over the whole scan is rounding too.
_SLANTED = 0.5
_NOTABLE_GAPS = 3


@dataclass(frozen=True)
class Slices:
    """Each slice's first pixel is at its position. `axes` (2, 3) run along a row and a column."""

    values: Sequence[Array]
    positions_mm: Array
    axes: Array
    spacing_mm: Array


@dataclass(frozen=True)
class Reading:
    """`thickness_mm` is of the slices, or 0 if the file does not say.

    `sform` is a NIfTI file's, if that was not taken and lies elsewhere than the image.
    """

    image: sitk.Image
    findings: Findings = ()
    kernel: str = ""
    thickness_mm: float = 0.0
    sform: dict[str, Any] | None = None

    def with_grid_of(self, regular: "Reading") -> "Reading":
        return replace(self, image=regular.image, findings=self.findings + regular.findings)


def squared(name: str, image: sitk.Image, *, is_labels: bool) -> Reading:
    """The image itself, unless it is sheared."""
    direction = np.reshape(image.GetDirection(), (3, 3))
    skew = np.abs(direction.T @ direction - np.eye(3))
    if skew.max() < 1e-4:
        return Reading(image)
    if skew[0, 1] > 1e-3:
        # A tilted table shears only the axis along which the slices are stacked.
        stacked = int(skew[:2].sum(axis=1).argmax()) if skew[:2, 2].max() > 1e-3 else 1
        if skew[1 - stacked, 2] > 1e-3:
            raise InputError(
                f"{private(name)} is sheared along every axis. Resample it to a square grid."
            )
        image = sitk.PermuteAxes(image, [1 - stacked, 2, stacked])
    matrix, levels = index_to_patient(image), np.outer(np.arange(image.GetDepth()), (1, 0, 0))
    spacing = np.linalg.norm(matrix[:, :2], axis=0)
    values = list(sitk.GetArrayViewFromImage(image))
    slices = Slices(values, patient_points(image, levels), (matrix[:, :2] / spacing).T, spacing)
    return on_regular_grid(name, slices, is_labels=is_labels)


def on_regular_grid(name: str, slices: Slices, *, is_labels: bool) -> Reading:
    """It keeps the slices' planes and pixels. Labels are never interpolated."""
    normal = np.cross(*slices.axes)
    normal *= np.sign(normal @ (slices.positions_mm[-1] - slices.positions_mm[0]))
    along_row = slices.axes[0] / np.linalg.norm(slices.axes[0])
    along_column = slices.axes[1] - along_row * (along_row @ slices.axes[1])
    frame = np.array([each / np.linalg.norm(each) for each in (along_row, along_column, normal)])
    places = (slices.positions_mm - slices.positions_mm[0]) @ frame.T
    heights, shifts = places[:, 2], places[:, :2] / slices.spacing_mm
    values, findings = slices.values, []
    corner = (shifts.min(axis=0) + shifts.max(axis=0)) / 2
    if np.abs(shifts - corner).max() > _SLANTED:
        corner = np.floor(shifts.min(axis=0) + 1e-3)
        values = _shifted(values, shifts - corner, is_labels)
        tilt = np.degrees(np.arctan2(np.linalg.norm(np.ptp(places[:, :2], axis=0)), heights[-1]))
        message = (
            f"The slices are sheared by {tilt:.1f} degrees, as from a tilted gantry. They were "
            "resampled, so the mask is on a square grid and not on the scan's."
        )
        findings.append(Finding(Code.SHEARED, message))
    levels = np.linspace(0, heights[-1], len(heights))
    if np.abs(heights - levels).max() > _UNEVEN * levels[1]:
        usual = np.percentile(np.diff(heights), 25, method="lower")
        findings.append(Finding(Code.SLICE_GAPS, _gaps(name, np.diff(heights), usual, slices)))
        levels = np.linspace(0, heights[-1], min(round(heights[-1] / usual), 4 * len(heights)) + 1)
        places = np.interp(levels, heights, np.arange(len(heights)))
        values = [_between(values, place, is_labels) for place in places]
    image = _stacked(values)
    image.SetOrigin((slices.positions_mm[0] + (corner * slices.spacing_mm) @ frame[:2]).tolist())
    image.SetSpacing([*slices.spacing_mm.tolist(), float(levels[1])])
    image.SetDirection(frame.T.ravel().tolist())
    return Reading(image, tuple(findings))


def _stacked(values: Sequence[Array]) -> sitk.Image:
    """A slice at a time, since stacking them first would take a third copy of the scan."""
    kind = np.result_type(*{each.dtype for each in values})
    pixel = sitk.GetImageFromArray(np.zeros((1, 1), kind)).GetPixelID()
    image = sitk.Image([*values[0].shape[::-1], len(values)], pixel)
    for level, each in enumerate(values):
        image[:, :, level] = sitk.GetImageFromArray(each.astype(kind, copy=False))
    return image


def _shifted(values: Sequence[Array], shifts: Array, is_labels: bool) -> list[Array]:
    """Each into a larger slice, whose spare pixels get the lowest value as a scanner's do."""
    spare = np.ceil(shifts.max(axis=0) - 1e-3).astype(int)[::-1]
    lowest = min(np.nanmin(each) for each in values)
    return [
        ndimage.shift(
            np.pad(each, [(0, more) for more in spare], constant_values=lowest),
            shift[::-1].round(3),
            order=0 if is_labels else 1,
            cval=float(lowest),
        )
        for each, shift in zip(values, shifts, strict=True)
    ]


def _between(values: Sequence[Array], place: float, is_labels: bool) -> Array:
    if is_labels or abs(place - round(place)) < 0.02:
        return values[round(place)]
    below, share = int(place), place % 1
    return ((1 - share) * values[below] + share * values[below + 1]).astype(values[below].dtype)


def _gaps(name: str, steps: Array, usual: float, slices: Slices) -> str:
    """The warning, unless a gap is too wide to bridge."""
    to_middle = (np.array(slices.values[0].shape[::-1]) / 2 * slices.spacing_mm) @ slices.axes
    axis = int(np.abs(np.cross(*slices.axes)).argmax())
    at = (slices.positions_mm + to_middle)[:, axis]

    def span(first: int, last: int) -> str:
        return f"between {'xyz'[axis]} = {at[first]:.1f} and {at[last + 1]:.1f} mm"

    widest = int(steps.argmax())
    if steps[widest] > max(_WIDEST_GAP_MM + 0.1, 1.5 * usual):
        raise InputError(
            f"{private(name)} has a gap of {steps[widest]:.1f} mm {span(widest, widest)}, where "
            "slices are "
            f"missing. The limit is {_WIDEST_GAP_MM:.0f} mm. Export the whole series again."
        )
    odd = np.flatnonzero(np.abs(steps - usual) >= min(_UNEVEN * usual, np.ptp(steps) / 2)).tolist()
    if len(odd) <= _NOTABLE_GAPS and steps[odd].min() > 1.5 * usual:
        problem = f"Slices are missing {' and '.join(span(gap, gap) for gap in odd)}"
    else:
        problem = f"The slices are unevenly spaced {span(odd[0], odd[-1])}"
    return f"{problem}. The scan was resampled, and the mask is on that even grid."
