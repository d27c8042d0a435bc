"""Test shapes, drawn without the product's own drawing code."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from airway_mfn.anatomy._calibration import Calibration
from airway_mfn.extraction.chest._chest import Chest, locate_chest, on_working_grid
from airway_mfn.extraction.graph._evidence import gather_evidence
from airway_mfn.extraction.graph._smoothing import smooth_branches
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._volume import Volume


def tubes(segments, low, high, spacing=0.7):
    """`segments` are (start, end, radius) or (start, end, radius, brightness)."""
    low = np.array(low, float)
    axes = [np.arange(a, b, spacing) for a, b in zip(low, high, strict=True)]
    points = np.stack(np.meshgrid(*axes[::-1], indexing="ij")[::-1], axis=-1)
    values = np.zeros(points.shape[:3], np.float32)
    for start, end, radius, *brightness in segments:
        inside = np.clip((radius - distance_to_segment(points, start, end)) / spacing + 0.5, 0, 1)
        np.maximum(values, inside * (brightness or [1])[0], out=values)
    return Volume(values, low, spacing)


def evidence_of(probability, trachea):
    """What the graph stages would see if these tubes were all that the classifier found."""
    low = probability.origin_mm
    high = probability.to_points(np.array(probability.values.shape))
    hu = probability.with_values(-850 - 150 * probability.values)
    chest = Chest(hu, high, hu, low, high, (), np.zeros((0, 3)), False, Calibration())
    seen = SparseVolume.of(probability)
    return gather_evidence(chest, hu, seen, smooth_branches(seen), np.array(trachea))


def distance_to_segment(points, start, end):
    start, along = np.array(start, float), np.subtract(end, start)
    share = np.clip((points - start) @ along / (along @ along), 0, 1)
    return np.linalg.norm(points - start - share[..., None] * along, axis=-1)


def mask_image(volume):
    return volume.with_values(volume.values > 0.5).to_image()


def image_like(values, template):
    image = sitk.GetImageFromArray(values)
    image.CopyInformation(template)
    return image


def dice(first, second):
    second = sitk.Resample(second, first, interpolator=sitk.sitkNearestNeighbor)
    first, second = sitk.GetArrayFromImage(first) > 0, sitk.GetArrayFromImage(second) > 0
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def thick_slices(scan, factor):
    return sitk.BinShrink(scan, (1, 1, factor))


def assert_keeps_the_contract(branches, mask, scan):
    """`branches` are as tree.json holds them."""
    assert mask.GetSize() == scan.GetSize()
    for get in (sitk.Image.GetOrigin, sitk.Image.GetSpacing, sitk.Image.GetDirection):
        assert np.allclose(get(mask), get(scan), atol=1e-4)
    values = sitk.GetArrayFromImage(mask)
    assert values.max() == 1
    assert ndimage.label(values, np.ones((3, 3, 3)))[1] == 1

    root, *others = branches
    assert (root["parent"], root["generation"], root["name"]) == (None, 0, "Trachea")
    assert root["points"][0][2] > root["points"][-1][2]
    for branch in others:
        parent = branches[branch["parent"]]
        assert parent["id"] < branch["id"]
        assert branch["generation"] == parent["generation"] + 1
        # A tracheal bronchus starts where it leaves the trachea.
        starts = parent["points"] if parent is root else parent["points"][-1:]
        assert np.abs(np.subtract(starts, branch["points"][0])).max(axis=1).min() < 0.01
    for branch in branches:
        assert 0 <= branch["belief"] <= 1
        assert len(branch["points"]) == len(branch["radii_mm"]) >= 2
        assert min(branch["radii_mm"]) > 0
        steps = np.linalg.norm(np.diff(branch["points"], axis=0), axis=1)
        assert abs(steps.sum() - branch["length_mm"]) < 0.05
        assert all(mask[mask.TransformPhysicalPointToIndex(p)] for p in branch["points"])


def assert_five_lobes_in_their_places(tree):
    middles = {
        lobe: np.concatenate([b.points for b in tree.branches if b.lobe == lobe]).mean(axis=0)
        for lobe in ("RUL", "RML", "RLL", "LUL", "LLL")
    }
    assert middles["RUL"][2] > middles["RML"][2] > middles["RLL"][2]
    assert middles["LUL"][2] > middles["LLL"][2]
    assert middles["LLL"][0] > tree.branches[0].points[-1, 0] > middles["RLL"][0]


def named(result, name):
    return next(branch for branch in result.tree.branches if branch.name == name)


def middle(branch):
    return branch.points[len(branch.points) // 2]


def as_stored(tree):
    return [
        {**vars(branch), "points": branch.points.tolist(), "length_mm": branch.length_mm}
        for branch in tree.branches
    ]


def working_scan(scan):
    return on_working_grid(scan, locate_chest(scan), 0.7)


def patient_points(image):
    """Of every voxel of an image that lies along the LPS axes."""
    indices = np.moveaxis(np.indices(image.GetSize()[::-1], np.float32)[::-1], 0, -1)
    return indices * np.float32(image.GetSpacing()) + np.float32(image.GetOrigin())
