"""The candidates of a mask that came from anywhere."""

from dataclasses import replace
from functools import partial

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn._errors import InputError
from airway_mfn._threads import side_by_side
from airway_mfn._volume import (
    WORKING_SPACING_MM,
    Array,
    Volume,
    bounding_box,
    bounds_mm,
    cropped_mask,
    largest_piece,
    patient_points,
    resample,
    true_voxels,
)
from airway_mfn.anatomy._candidates import Candidates
from airway_mfn.anatomy._centering import centre_tree
from airway_mfn.anatomy._mask_tree import tree_of_mask
from airway_mfn.anatomy._obstructions import with_obstructions
from airway_mfn.anatomy._on_grid import interpolator, settle_in_voxels
from airway_mfn.anatomy._pruning import prune_tree
from airway_mfn.anatomy._sections import Sampler, with_sections
from airway_mfn.anatomy._tree import Tree, children_of
from airway_mfn.anatomy._voxel_beliefs import gather_candidates
from airway_mfn.inference._graph import touching_voxels

# Several times a large airway tree, and far less than the lungs.
_MOST_ML = 600.0
_NOTABLE_SHARE = 0.01
_WIDE_MM = 3.5


def analyse_mask(
    mask: sitk.Image, hu: Sampler | None, warnings: tuple[str, ...] = ()
) -> Candidates:
    """`mask` is 0 or 1. Its largest piece becomes the tree, with any cavities filled."""
    values = sitk.GetArrayViewFromImage(mask) > 0
    millilitres = np.count_nonzero(values) * np.prod(mask.GetSpacing()) / 1000
    if not millilitres:
        raise InputError("the mask is empty")
    if millilitres > _MOST_ML:
        raise InputError(
            f"the mask holds {millilitres:.0f} mL, and the limit is {_MOST_ML:.0f}. Give the "
            "airways alone, without lungs."
        )
    piece = largest_piece(values)
    box = bounding_box(piece)
    background, _ = ndimage.label(~np.pad(piece[box], 1))
    piece[box] = (background != background[0, 0, 0])[1:-1, 1:-1, 1:-1]
    voxels, stray = true_voxels(piece), true_voxels(values & ~piece)
    if (share := len(stray) / (len(stray) + len(voxels))) > _NOTABLE_SHARE:
        warnings += (
            f"{share:.0%} of the mask is not joined to its largest piece, and was left out.",
        )
    lumen = on_working_grid(voxels, mask)
    tree = tree_of_mask(
        lumen.with_values(lumen.values > 0.5), None, lumen.with_values(np.ones((1, 1, 1)))
    )
    soft = lumen.with_values(ndimage.gaussian_filter(lumen.values, 0.5, truncate=2))
    tree = settle_in_voxels(_without_bulges(centre_tree(tree, soft)), mask)
    if hu is not None:
        tree = with_obstructions(tree, hu, lambda points: np.ones(len(points)))
    stray_mm = patient_points(mask, stray)
    return candidates_of(tree, voxels, mask, hu, (stray_mm, np.full(len(stray), 0.9)), warnings)


def candidates_of(
    tree: Tree,
    voxels: Array,
    grid: sitk.Image,
    hu: Sampler | None,
    faint: tuple[Array, Array],
    warnings: tuple[str, ...],
) -> Candidates:
    """Measure the tree's sections in the lumen `voxels`, and hand those out to its points."""
    gather = partial(gather_candidates, tree, voxels, grid, faint, warnings, has_ct=hu is not None)
    if not len(voxels):
        return gather()
    lumen = interpolator(grid, voxels, np.ones(len(voxels)), voxels[:0])
    candidates, measured = side_by_side(gather, partial(with_sections, tree, lumen, hu))
    return replace(candidates, tree=measured)


def on_working_grid(voxels: Array, mask: sitk.Image) -> Volume:
    image = cropped_mask(voxels, mask)
    lumen = resample(image, *bounds_mm(image), WORKING_SPACING_MM, outside=0)
    # Interpolation breaks a thin branch wherever its voxels touch only at an edge or a corner.
    pieces, _ = ndimage.label(lumen.values > 0.5, np.ones((3, 3, 3)))
    points = patient_points(mask, voxels)
    own, pairs = pieces[lumen.nearest_voxels(points)], touching_voxels(voxels)
    apart = own[pairs[:, 0]] != own[pairs[:, 1]]
    # Voxels that merely line a wide airway have many neighbours, and need no help.
    crowded = np.bincount(pairs.ravel(), minlength=len(voxels)) > 12
    broken = (apart | (own[pairs[:, 0]] == 0)) & ~((crowded & (own == 0))[pairs].any(axis=1))
    start, end = points[pairs[broken]].swapaxes(0, 1)
    for share in np.linspace(0, 1, int(3 * max(mask.GetSpacing()) / WORKING_SPACING_MM) + 2):
        between = lumen.nearest_voxels(start + share * (end - start))
        lumen.values[between] = np.maximum(lumen.values[between], 0.6)
    lumen.values[(lumen.values > 0.5) & ~largest_piece(lumen.values > 0.5)] = 0
    return lumen


def _without_bulges(tree: Tree) -> Tree:
    """Thinning grows a stub into each bulge of a wide airway that is ragged or flat."""
    children, branches = children_of(tree), list(tree.branches)
    for branch in tree.branches[1:]:
        assert branch.parent is not None
        width_mm = tree.branches[branch.parent].radii_mm[-1]
        if not children[branch.id] and width_mm > _WIDE_MM and branch.length_mm < 2.2 * width_mm:
            branches[branch.id] = replace(branch, _point_beliefs=np.zeros(len(branch.points)))
    return prune_tree(Tree(branches=tuple(branches)), 0.5)
