import pytest
import SimpleITK as sitk

import airway_mfn
from shapes import mask_image, tubes

TRUNK = ((0, 0, 30), (0, 0, 0), 2.0)
LEFT = ((0, 0, 0), (21, 0, -21), 1.5)
RIGHT = ((0, 0, 0), (-21, 0, -21), 1.5)
FALSE = ((0, 0, 15), (0, 30, 15), 1.5)


def mask(*segments, spacing=0.7):
    return mask_image(tubes(segments, (-28, -7, -28), (28, 35, 56), spacing))


@pytest.fixture(scope="module")
def reference():
    return mask(TRUNK, LEFT, RIGHT)


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "SLA"])
def test_a_mask_matches_itself_in_any_orientation(reference, orientation):
    scores = airway_mfn.evaluate(sitk.DICOMOrient(reference, orientation), reference)
    assert (scores.td, scores.bd, scores.dice, scores.precision) == (100, 100, 100, 100)
    assert (scores.d_err, scores.extra) == pytest.approx((0, 0), abs=1e-6)


def test_a_missed_branch_costs_its_share_of_the_skeleton(reference):
    scores = airway_mfn.evaluate(mask(TRUNK, LEFT), reference)
    # 43 voxels of trunk and 30 of each diagonal, whose mean distance from the fork is 15 mm.
    assert scores.td == pytest.approx(100 * 75 / 103, abs=3)
    assert scores.bd == pytest.approx(100 * 2 / 3)
    assert scores.d_fn == pytest.approx(15 * 30 / 103, abs=0.5)
    assert scores.d_err == pytest.approx(15 * 30 / 103 / 2, abs=0.3)
    assert (scores.precision, scores.extra) == (100, 0)


def test_a_false_branch_is_extra_unless_it_is_unsure(reference):
    prediction = mask(TRUNK, LEFT, RIGHT, FALSE)
    plain = airway_mfn.evaluate(prediction, reference)
    assert plain.extra == pytest.approx(100 * 37 / 146, abs=3)
    assert plain.d_fp == pytest.approx(15 * 43 / 146, abs=0.5)
    excused = airway_mfn.evaluate(prediction, reference, unsure=mask(FALSE, spacing=1.0))
    assert excused.extra == 0
    assert excused.d_fp < 0.3


def test_only_the_largest_piece_counts(reference):
    loose = ((5, 0, -5), (21, 0, -21), 1.5)
    with_loose_piece = airway_mfn.evaluate(mask(TRUNK, RIGHT, loose), reference)
    assert with_loose_piece == airway_mfn.evaluate(mask(TRUNK, RIGHT), reference)


@pytest.mark.parametrize("spacing", [0.7, 0.5])
def test_what_lies_above_the_reference_is_ignored(reference, spacing):
    taller = mask(((0, 0, 54), (0, 0, 0), 2.0), LEFT, RIGHT, spacing=spacing)
    scores = airway_mfn.evaluate(taller, reference)
    assert scores.extra == 0
    assert scores.precision > 97


def test_the_tolerance_forgives_a_near_miss():
    line, beside = (mask(((x, 0, 30), (x, 0, 0), 0.5)) for x in (0, 0.7))
    assert airway_mfn.evaluate(beside, line).td == 0
    assert airway_mfn.evaluate(beside, line, tolerance_mm=1).td == 100


def test_a_cavity_leaves_the_centerline_alone():
    solid = mask(((0, 0, 30), (0, 0, 0), 4.0))
    hollow = solid - mask(((0, 0, 18), (0, 0, 12), 2.0))
    assert airway_mfn.evaluate(hollow, solid).d_err == 0


def test_any_positive_label_is_airway(reference):
    assert airway_mfn.evaluate(sitk.Cast(reference, sitk.sitkFloat32) * 255, reference).dice == 100


def test_what_cannot_be_scored_is_named(reference):
    with pytest.raises(airway_mfn.InputError, match="prediction is empty"):
        airway_mfn.evaluate(mask(), reference)
    with pytest.raises(airway_mfn.InputError, match="looks like a scan"):
        airway_mfn.evaluate(sitk.Cast(reference, sitk.sitkInt16) - 1000, reference)
    with pytest.raises(airway_mfn.InputError, match="tolerance"):
        airway_mfn.evaluate(reference, reference, tolerance_mm=-1)
