"""Arrays placed in patient space.

The one convention: arrays are indexed (z, y, x); points are (x, y, z) in LPS millimetres.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage

from airway_mfn._errors import InputError
from airway_mfn.geometry._interpolation import at_points, on_grid

Array = NDArray[Any]
Sampler = Callable[[Array], Array]
"""Gives the values at points (..., 3) in millimetres."""

# For what needs no model: scores, and the skeleton and surface of a mask. A model has its own grid.
MASK_SPACING_MM = 0.7
AIR_HU = -1024.0
ALL_NEIGHBOURS = np.ones((3, 3, 3), bool)
IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], [(1, 1), (0, 0), (0, 0)])


class Grid:
    """Cubic voxels along the LPS axes; `origin_mm` is the centre of the first."""

    origin_mm: Array
    spacing_mm: float

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def magnified(self, zoom: float) -> Self:
        """The same voxels, with every distance from the origin of patient space times `zoom`."""
        if zoom == 1:
            return self
        grown = {"origin_mm": zoom * self.origin_mm, "spacing_mm": zoom * self.spacing_mm}
        return replace(cast(Any, self), **grown)

    def to_points(self, indices: Array) -> Array:
        return self.origin_mm + indices[..., ::-1] * self.spacing_mm

    def to_indices(self, points_mm: Array) -> Array:
        """Continuous (z, y, x) indices."""
        return ((points_mm - self.origin_mm) / self.spacing_mm)[..., ::-1]

    def nearest_voxels(self, points_mm: Array) -> tuple[Array, ...]:
        """An index into an array of `shape`; points outside go to the border."""
        return tuple(
            np.rint((points_mm[..., axis] - self.origin_mm[axis]) / self.spacing_mm)
            .astype(np.intp)
            .clip(0, size - 1)
            for axis, size in zip((2, 1, 0), self.shape, strict=True)
        )


@dataclass(frozen=True)
class Volume(Grid):
    values: Array
    origin_mm: Array
    spacing_mm: float

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def sample(self, points_mm: Array) -> Array:
        """Linear interpolation; points outside get the border's value."""
        return at_points(self.values, points_mm, self.to_indices)

    def with_values(self, values: Array) -> "Volume":
        return replace(self, values=values)

    def crop(self, box: tuple[slice, ...]) -> "Volume":
        first = np.array([side.start for side in box])
        return Volume(self.values[box], self.to_points(first), self.spacing_mm)

    def to_image(self) -> sitk.Image:
        values = self.values.view(np.uint8) if self.values.dtype == bool else self.values
        image = sitk.GetImageFromArray(values)
        image.SetOrigin(self.origin_mm.tolist())
        image.SetSpacing([self.spacing_mm] * 3)
        return image


def checked_point(point: Sequence[float], name: str = "point") -> Array:
    if len(point) != 3 or not np.isfinite(point).all():
        raise InputError(f"the {name} must be three finite numbers, in LPS millimetres")
    return np.array(point, float)


def image_on(grid: sitk.Image, values: Array) -> sitk.Image:
    """`values` (k, j, i) as an image with the origin, spacing and direction of `grid`."""
    image = sitk.GetImageFromArray(values.view(np.uint8) if values.dtype == bool else values)
    image.SetOrigin(grid.GetOrigin())
    image.SetSpacing(grid.GetSpacing())
    image.SetDirection(grid.GetDirection())
    return image


def index_to_patient(image: sitk.Image) -> Array:
    """The matrix that takes an (i, j, k) index to millimetres from the image's origin."""
    return np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()


def continuous_indices(image: sitk.Image, points_mm: Array) -> Array:
    """Where points lie in the image's array, as (k, j, i)."""
    to_indices = np.linalg.inv(index_to_patient(image))[::-1]
    return np.einsum("ij,...j->...i", to_indices, points_mm - image.GetOrigin())


def nearest_image_voxels(
    image: sitk.Image, shape: Sequence[int], points_mm: Array
) -> tuple[Array, Array]:
    """Each point's (k, j, i), and whether it lies inside; points outside go to the border."""
    voxels = np.rint(continuous_indices(image, points_mm)).astype(np.intp)
    within = voxels.clip(0, np.array(shape) - 1)
    return within, (within == voxels).all(axis=-1)


def check_in_scan(
    image: sitk.Image, shape: Sequence[int], points_mm: Array, name: str = "point"
) -> None:
    for point_mm in points_mm[~nearest_image_voxels(image, shape, points_mm)[1]]:
        raise InputError(
            "the {} ({:g}, {:g}, {:g}) in LPS lies outside the scan. ".format(
                name, *point_mm.round(1)
            )
            + "If it was copied from Slicer, it is RAS: give --ras."
        )


def patient_points(image: sitk.Image, indices: Array) -> Array:
    """The inverse of `continuous_indices`."""
    return indices[..., ::-1] @ index_to_patient(image).T + image.GetOrigin()


def cropped_mask(voxels: Array, grid: sitk.Image) -> sitk.Image:
    """These voxels (n, 3) of `grid` as a mask, with a margin of two."""
    low = voxels.min(axis=0) - 2
    values = np.zeros(voxels.max(axis=0) - low + 3, np.uint8)
    values[tuple((voxels - low).T)] = 1
    image = image_on(grid, values)
    image.SetOrigin(patient_points(grid, low).tolist())
    return image


def mask_of_points(points_mm: Array, lattice: Grid) -> Volume:
    """The voxels nearest to the points, on as much of that lattice as they span, and a margin."""
    voxels = np.rint(lattice.to_indices(points_mm)).astype(np.intp)
    low = voxels.min(axis=0) - 2
    values = np.zeros(voxels.max(axis=0) - low + 3, bool)
    values[tuple((voxels - low).T)] = True
    return Volume(values, lattice.to_points(low), lattice.spacing_mm)


def box_corners(low: Array, high: Array) -> Array:
    return np.where(np.array(list(np.ndindex(2, 2, 2))), high, low)


def bounds_mm(image: sitk.Image) -> tuple[Array, Array]:
    """The lowest and highest corner of the LPS box around the image's voxel centres."""
    last = np.array(image.GetSize()[::-1]) - 1
    corners = patient_points(image, box_corners(np.zeros(3), last))
    return corners.min(axis=0), corners.max(axis=0)


def resample(
    image: sitk.Image,
    low_mm: Array,
    high_mm: Array,
    spacing_mm: float,
    *,
    outside: float,
    evenly: bool = False,
) -> Volume:
    """Interpolate linearly onto the grid that starts at `low_mm` and ends by `high_mm`.

    Where pixels are nearly as wide as the grid's, that leaves broad bands of sharp and blurred
    image, unless it is done `evenly`. An oblique image has no such bands.
    """
    size = np.floor((high_mm - low_mm) / spacing_mm + 1e-3).astype(int) + 1
    matrix = index_to_patient(image)
    if np.count_nonzero(np.abs(matrix) > 1e-9) == 3:
        along = np.abs(matrix).argmax(axis=1)
        axes = [
            (low_mm[a] - image.GetOrigin()[a] + spacing_mm * np.arange(size[a]))
            / matrix[a, along[a]]
            for a in (2, 1, 0)
        ]
        values = sitk.GetArrayViewFromImage(image).transpose(2 - along[::-1])
        return Volume(on_grid(values, axes, outside, evenly=evenly), low_mm, spacing_mm)
    resampled = sitk.Resample(
        image,
        size=size.tolist(),
        outputOrigin=low_mm.tolist(),
        outputSpacing=[spacing_mm] * 3,
        outputDirection=np.eye(3).ravel().tolist(),
        defaultPixelValue=outside,
        outputPixelType=sitk.sitkFloat32,
    )
    return Volume(sitk.GetArrayFromImage(resampled), low_mm, spacing_mm)


def bounding_box(mask: Array, margin: int = 0) -> tuple[slice, ...]:
    """Slices around the true voxels of a mask that has some."""
    plane = np.asarray(mask.any(axis=0))
    profiles = (mask.any(axis=(1, 2)), plane.any(axis=1), plane.any(axis=0))
    return tuple(
        slice(max(int(used[0]) - margin, 0), min(int(used[-1]) + 1 + margin, size))
        for used, size in zip(map(np.flatnonzero, profiles), mask.shape, strict=True)
    )


def true_voxels(mask: Array) -> Array:
    """`np.argwhere`, several times faster on a large sparse mask."""
    return unravel(np.flatnonzero(mask), mask.shape)


def sampled_blocks(values: Array, count: int) -> Array:
    """(count, 27): the neighbourhoods of a fixed sample of voxels."""
    shape = np.array(values.shape)
    centres = np.random.default_rng(0).integers(shape, size=(count, 1, 3))
    voxels = (centres + np.array(list(np.ndindex(3, 3, 3))) - 1).clip(0, shape - 1)
    return values[tuple(np.moveaxis(voxels, -1, 0))].astype(float)


def ravel(voxels: Array, shape: Sequence[int]) -> Array:
    """Voxels (..., 3) as indices into the flattened array."""
    return (voxels[..., 0] * shape[1] + voxels[..., 1]) * shape[2] + voxels[..., 2]


def unravel(flat: Array, shape: Sequence[int]) -> Array:
    return np.stack(np.unravel_index(flat, shape), axis=1)


def largest_piece(mask: Array) -> Array:
    """The largest 26-connected piece of a mask that has some true voxels."""
    box = bounding_box(mask)
    labels, _ = ndimage.label(mask[box], ALL_NEIGHBOURS)
    piece = np.zeros(mask.shape, bool)
    piece[box] = labels == np.bincount(labels[mask[box]]).argmax()
    return piece
