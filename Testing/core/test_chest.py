import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn._progress import silent
from airway_mfn.extraction.chest._chest import locate_chest, on_working_grid
from airway_mfn.extraction.chest._columns import with_columns_settled
from airway_mfn.extraction.classifier._classify import classify_voxels
from airway_mfn.extraction.classifier._network import VoxelClassifier, classifier_shapes
from airway_mfn.geometry._sparse import SparseVolume
from airway_mfn.geometry._tensors import random_weights
from shapes import dice, image_like, tubes, working_scan


def coordinates(scan):
    z, y, x = np.indices(scan.GetSize()[::-1], sparse=True)
    return [
        o + s * i for o, s, i in zip(scan.GetOrigin(), scan.GetSpacing(), (x, y, z), strict=True)
    ]


def test_neck_mouth_and_more_bowel_gas_than_lung_leave_the_tree_alone(small_chest, small_result):
    scan = sitk.ZeroFluxNeumannPad(small_chest.scan, (0, 0, 260), (0, 0, 150))
    hu, (x, y, z) = sitk.GetArrayFromImage(scan), coordinates(scan)
    hu[(x / 75) ** 2 + (y / 48) ** 2 + ((z + 205) / 90) ** 2 < 1] = -1000
    hu[(abs(x) < 10) & (y < -5) & (abs(z - 160) < 8)] = -1000
    result = airway_mfn.extract(image_like(hu, scan))
    assert dice(small_result.mask, result.mask) > 0.97
    heights = np.concatenate([branch.points[:, 2] for branch in result.tree.branches])
    assert -95 < heights.min() < heights.max() < 110


@pytest.mark.parametrize(("lowest_mm", "is_erased"), [(-10, True), (35, False)])
def test_a_narrow_tube_of_air_beside_the_trachea_is_no_airway(lowest_mm, is_erased):
    airways = [((0, 0, 50), (0, 0, 0), 5), *(((0, 0, 0), (x, 0, -30), 3) for x in (-30, 30))]
    seen = tubes([*airways, ((3, 12, 48), (3, 12, lowest_mm), 1.0)], (-40, -10, -40), (40, 20, 55))
    trachea = np.linspace((0, 0, 50), (0, 0, 0), 26)
    settled = with_columns_settled(
        SparseVolume.of(seen), seen.with_values(-1000 * seen.values), [trachea]
    )
    beside, bronchus = settled.sample(np.array([(3, 12, 42), (20, 0, -20)]))
    assert (beside < 0.1, bronchus > 0.5) == (is_erased, True)


@pytest.mark.parametrize(
    ("spans", "kept_mm"),
    [(((32, 6), (70, 44)), (60, 38)), (((70, -10),), (60,))],
    ids=["cut", "whole"],
)
def test_a_trachea_that_the_classifier_sees_in_two_pieces_keeps_both(spans, kept_mm):
    low, high = (-40, -15, -40), (40, 15, 75)
    airways = [((0, 0, 30), (0, 0, 0), 5), *(((0, 0, 0), (x, 0, -30), 3) for x in (-30, 30))]
    seen = tubes([*airways, ((0, 0, 70), (0, 0, 46), 5)], low, high)
    air = tubes([*airways, ((0, 0, 70), (0, 0, 30), 3)], low, high)
    columns = [np.linspace((0, 0, top), (0, 0, end), 30) for top, end in spans]
    hu = air.with_values(-1000 * air.values)
    settled = with_columns_settled(SparseVolume.of(seen), hu, columns)
    *kept, wall = settled.sample(np.array([*((0, 0, z) for z in kept_mm), (5, 0, 38)])) > 0.5
    assert (all(kept), wall) == (True, False)


def test_an_oesophagus_wider_than_the_trachea_is_not_taken_for_it(small_chest, small_result):
    hu, (x, y, z) = sitk.GetArrayFromImage(small_chest.scan), coordinates(small_chest.scan)
    oesophagus = (x**2 + (y - 18) ** 2 < 7**2) & (z > -85)
    hu[oesophagus] = -1000
    result = airway_mfn.extract(image_like(hu, small_chest.scan))
    assert not sitk.GetArrayFromImage(result.mask)[oesophagus].any()
    assert dice(small_result.mask, result.mask) > 0.95


def test_lungs_cut_open_by_a_narrow_field_of_view_are_still_found(small_chest, small_result):
    assert dice(airway_mfn.extract(small_chest.scan[50:-50]).mask, small_result.mask) > 0.9


@pytest.mark.parametrize(
    ("part", "face"), [(np.s_[:, :, 90:], "bottom"), (np.s_[:-65, :, :], "left")]
)
def test_part_of_a_chest_is_named_as_such(small_chest, part, face):
    assert locate_chest(small_chest.scan).findings == ()
    (warning,) = (finding.message for finding in locate_chest(small_chest.scan[part]).findings)
    assert f"cuts the lungs off at the {face}," in warning


def test_air_along_the_skin_is_never_airway(small_chest):
    chest = locate_chest(small_chest.scan)
    everywhere = VoxelClassifier(random_weights(classifier_shapes(), np.random.default_rng(0)))
    everywhere.weights["head.bias"][:] = 50
    hu = on_working_grid(small_chest.scan, chest, 0.7)
    probability = classify_voxels(chest, hu, everywhere, "cpu", silent)
    beside_skin, in_lung = probability.sample(np.array([(-70, 47, -20.0), (-45, 0, -20.0)]))
    assert (beside_skin, in_lung) == (0, 1)


def test_nan_and_padding_read_as_air(small_chest):
    hu = sitk.GetArrayFromImage(small_chest.scan).astype(np.float32)
    hu[:, :3], hu[:, -3:] = np.nan, -3024
    padded, clean = working_scan(image_like(hu, small_chest.scan)), working_scan(small_chest.scan)
    assert np.array_equal(padded.values, clean.values)


def test_a_scan_below_the_carina_has_no_trachea(small_chest):
    with pytest.raises(airway_mfn.InputError, match=r"no trachea found.*--trachea"):
        airway_mfn.extract(small_chest.scan[:, :, :105])


@pytest.mark.parametrize(
    ("point", "cause"),
    [((0, 0, 900), "outside the scan"), ((0, 50, 20), "in tissue"), ((-90, -65, 0), "no airway")],
)
def test_a_wrong_trachea_point_is_named(small_chest, point, cause):
    with pytest.raises(airway_mfn.InputError, match=cause):
        airway_mfn.extract(small_chest.scan, trachea=point)
