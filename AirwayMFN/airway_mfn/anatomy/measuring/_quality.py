"""Measure what limits a scan: its noise, its slices' thickness, motion and the depth of breath."""

import math

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.geometry._interpolation import at_points
from airway_mfn.geometry._samplers import scan_sampler
from airway_mfn.geometry._volume import Array, Sampler, continuous_indices
from airway_mfn.tree._branches import Tree, all_points
from airway_mfn.tree._candidates import Quality

_AROUND = np.array(list(np.ndindex(3, 5, 5))) - (1, 2, 2)
_LUNG_HU = -550.0
_LAPLACIAN = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])
# The blur between slices is judged on so many patches. Fewer leave it unsteady by a tenth.
_PATCHES = 1600
# A patch's side, within a slice.
_PATCH_PIXELS = 11
# Patches are scattered about the airways by this standard deviation.
_PATCH_SCATTER_MM = 8.0
# Slices this far apart count as unrelated, and neighbours are compared with them.
_UNRELATED_MM = 5.0
# Vessels run on through slices, and make them seem so many times thicker than they are.
_APPARENT_THICKNESS = 1.65
# Thin slices with a smooth kernel seem up to this thick, so less says nothing.
_LEAST_BLUR_MM = 2.0
# Edges agree by chance as if each patch of so many pixels had one direction.
_CHANCE_PIXELS = 10.0
# Motion is judged on so many axial planes through the tree.
_SLICES = 32
# Every scan's planes get the same pixels, so that their edges compare.
_PIXEL_MM = 1.0
# Planes are smoothed by this much before their edges are taken.
_SMOOTHING_MM = 1.0
# Only what is this near to an airway is taken for lung.
_NEAR_TREE_MM = 30.0
# A plane with less lung than this is left out.
_LEAST_PIXELS = 2000


def quality_of(scan: sitk.Image, calibration: Calibration, tree: Tree) -> Quality:
    scale, values = calibration.as_scanned, sitk.GetArrayViewFromImage(scan)
    voxels = np.rint(continuous_indices(scan, tree.branches[0].points[::3]))
    in_air = at_points(values, voxels[:, None] + _AROUND, lambda indices: indices)
    points = all_points(tree)[0][len(tree.branches[0].points) - 1 :]
    streaks, lung_hu = _streaks_and_density(scan_sampler(scan, scale.to_hounsfield), points)
    return Quality(
        noise_in_air(scale.to_hounsfield(in_air)), _slice_mm(scan, scale, points), streaks, lung_hu
    )


def noise_in_air(values: Array) -> float:
    """From the upper half of the values, since air is often clipped."""
    middle, upper = np.percentile(values, (50, 84))
    return float(upper - middle)


def _slice_mm(scan: sitk.Image, scale: Calibration, airways_mm: Array) -> float:
    """Slices that overlap share their grain."""
    rng, values = np.random.default_rng(0), sitk.GetArrayViewFromImage(scan)
    spacing = np.array(scan.GetSpacing()[::-1])
    axis = int(np.abs(np.reshape(scan.GetDirection(), (3, 3))[2, ::-1]).argmax())
    sides = np.full(3, _PATCH_PIXELS)
    sides[axis] = (far := math.ceil(_UNRELATED_MM / spacing[axis])) + 6
    if spacing.max() > _LEAST_BLUR_MM or (sides > values.shape).any():
        return float(spacing.max())
    places = rng.choice(airways_mm, _PATCHES) + rng.normal(0, _PATCH_SCATTER_MM, (_PATCHES, 3))
    firsts = (continuous_indices(scan, places) - sides / 2).clip(0, values.shape - sides)
    windows = np.lib.stride_tricks.sliding_window_view(values, tuple(sides))
    patches = scale.to_hounsfield(windows[tuple(firsts.astype(int).T)].astype(np.float32))
    patches = np.moveaxis(patches[patches.mean(axis=(1, 2, 3)) < _LUNG_HU - 100], axis + 1, 1)
    grain = ndimage.correlate(patches, _LAPLACIAN[None, None])[..., 1:-1, 1:-1]
    if not grain.any():
        return float(spacing.max())

    def unlikeness(slices: int) -> float:
        squares = np.minimum(
            (grain[:, slices:] - grain[:, :-slices]) ** 2, 36 * np.median(grain**2)
        )
        return float(np.median(squares.mean(axis=(1, 2, 3))))

    blur_mm = spacing[axis] * unlikeness(far) / max(unlikeness(1), 1e-6) / _APPARENT_THICKNESS
    return float(min(blur_mm, 2 * _UNRELATED_MM) if blur_mm > _LEAST_BLUR_MM else spacing.max())


def _streaks_and_density(hu: Sampler, airways_mm: Array) -> tuple[float, float]:
    """Vessels run every way, but motion smears all those of one slice alike."""
    low, high = airways_mm.min(axis=0), airways_mm.max(axis=0)
    x, y = (np.arange(low[a] - 20, high[a] + 20, _PIXEL_MM, dtype=np.float32) for a in (0, 1))
    airways, coherences, lung = KDTree(airways_mm[::5]), [], []
    for z in np.linspace(low[2], high[2], _SLICES + 2, dtype=np.float32)[1:-1]:
        plane = np.stack(np.broadcast_arrays(x, y[:, None], z), axis=-1)
        values = ndimage.gaussian_filter(hu(plane), _SMOOTHING_MM / _PIXEL_MM)
        away = airways.query(plane[::8, ::8], distance_upper_bound=_NEAR_TREE_MM)[0]
        inside = np.isfinite(away).repeat(8, 0).repeat(8, 1)[: len(y), : len(x)]
        inside &= ndimage.minimum_filter(ndimage.uniform_filter(values, 8) < _LUNG_HU, 8)
        if np.count_nonzero(inside) > _LEAST_PIXELS:
            down, across = (slope[inside] for slope in np.gradient(values))
            # Squared, so that opposite sides of a streak agree; evened, so that faint ones count.
            edges = (across + 1j * down) ** 2
            edges /= np.abs(edges) + np.median(np.abs(edges)) + 1e-6
            coherences.append(edges.sum() / (np.abs(edges).sum() + 1e-6))
            lung.append(values[inside])
    if not lung:
        return 0.0, 0.0
    # What all slices share is the lung's own grain. Streaks turn with the gantry.
    shared = np.median(np.real(coherences)) + 1j * np.median(np.imag(coherences))
    chance = _CHANCE_PIXELS / np.array(list(map(len, lung)))
    beyond = np.sqrt(np.maximum(np.abs(coherences - shared) ** 2 - chance, 0))
    worst = np.sort(beyond)[-(len(coherences) // 4 + 1) :]
    return float(worst.mean()), float(np.median(np.concatenate(lung)))
