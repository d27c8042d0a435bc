import json

import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn import InputError
from airway_mfn.cli._main import main
from airway_mfn.tree._branches import lineage, nearest_point
from shapes import (
    as_stored,
    assert_keeps_the_contract,
    distance_to_segment,
    image_like,
    middle,
    named,
    patient_points,
)


def voxels(result):
    return sitk.GetArrayFromImage(result.mask)


def branch_at(result, point):
    branch, _, clearance = nearest_point(result.tree, point)
    return result.tree.branches[branch] if clearance < 0.5 else None


def test_a_drawn_branch_runs_through_its_points_and_survives_saving(
    true_result, small_chest, tmp_path
):
    points = middle(named(true_result, "LMB")) + np.array([[2, -8, 0], [8, -15, 4], [9, -24, 4]])
    true_result.save(tmp_path)
    assert main(["correct", str(tmp_path), "--draw", *map(str, points.ravel())]) == 0
    drawn = airway_mfn.load(tmp_path)
    assert_keeps_the_contract(as_stored(drawn.tree), drawn.mask, small_chest.scan)
    (branch,) = {branch_at(drawn, point) for point in points}
    assert (drawn.tree.branches[branch.parent].name, branch.not_seen_open) == ("LMB", ())
    assert np.array_equal(voxels(drawn.undo()), voxels(true_result))
    assert main(["correct", str(tmp_path), "--draw", "1", "2"]) == 2
    with pytest.raises(InputError, match="too long"):
        true_result.draw([points[0], points[0] + 60])


def test_a_reconnected_subtree_hangs_from_its_new_parent_and_is_undone_at_once(
    true_result, small_chest
):
    moved, onto = named(true_result, "LB6"), middle(named(true_result, "LMB"))
    tips = [b.points[-1] for b in true_result.tree.branches if b.segment == "LB6"]
    result = true_result.reconnect(middle(moved), onto)
    assert_keeps_the_contract(as_stored(result.tree), result.mask, small_chest.scan)
    lower_lobe = branch_at(result, middle(named(true_result, "LLL")))
    for tip in tips:
        assert lower_lobe not in lineage(result.tree, branch_at(result, tip).id)
    assert result.undo().provenance["corrections"] == []
    with pytest.raises(InputError, match="not below the one that moves"):
        true_result.reconnect(middle(moved), tips[-1])


def test_an_edit_cuts_adds_and_paints_and_keeps_the_other_corrections(
    true_result, small_chest, tmp_path
):
    before = true_result.rename(middle(named(true_result, "RB1")), "Biopsy")
    points, edited = patient_points(before.mask), voxels(before)
    cut, start = named(before, "LB10"), middle(named(before, "LMB"))
    end, bulge = (
        start + np.array([0, -20, 0]),
        middle(before.tree.branches[0]) + np.array([6, 0, 0]),
    )
    edited[np.linalg.norm(points - middle(cut), axis=-1) < cut.radii_mm.max() + 1] = 0
    painted = distance_to_segment(points, start, end) < 1.6
    painted |= np.linalg.norm(points - bulge, axis=-1) < 2.5
    edited[painted] = 1
    before.with_edit(sitk.DICOMOrient(image_like(edited, before.mask), "RAS")).save(tmp_path)

    after = airway_mfn.load(tmp_path)
    assert_keeps_the_contract(as_stored(after.tree), after.mask, small_chest.scan)
    assert named(after, "Biopsy")
    assert branch_at(after, cut.points[-1]) is None
    assert after.tree.branches[branch_at(after, (start + 3 * end) / 4).parent].name == "LMB"
    assert voxels(after)[painted].all()
    assert (voxels(after) > edited).sum() < 5
    assert np.array_equal(voxels(after.undo()), voxels(before))
    with pytest.raises(InputError, match="not been edited"):
        after.with_edit(after.mask)
    with pytest.raises(InputError, match="limit"):
        after.with_edit(after.mask >= 0)


def test_a_review_is_recorded_once_every_doubt_is_settled(true_result, tmp_path):
    edited, cut = voxels(true_result), middle(named(true_result, "LMB"))
    edited[np.linalg.norm(patient_points(true_result.mask) - cut, axis=-1) < 2] = 0
    stump = true_result.with_edit(image_like(edited, true_result.mask))
    assert stump.doubts[0].reason.startswith("An abrupt end")
    assert stump.tree.branches[stump.doubts[0].branch].name == "LMB"
    with pytest.raises(InputError, match="places to review are left"):
        stump.as_reviewed()
    for doubt in stump.doubts:
        stump = stump.accept(doubt.point)
    stump.as_reviewed().save(tmp_path)
    document = json.loads((tmp_path / "tree.json").read_bytes())
    assert (document["reviewed"], document["doubts"]) == (True, [])
    assert not airway_mfn.load(tmp_path).undo().reviewed


def test_a_painted_disc_is_paint_and_no_bunch_of_branches(true_result):
    points, edited = patient_points(true_result.mask), voxels(true_result)
    offsets = points - middle(named(true_result, "LMB"))
    disc = (np.linalg.norm(offsets, axis=-1) < 20) & (np.abs(offsets[..., 2]) < 0.41)
    edited[disc] = 1
    after = true_result.with_edit(image_like(edited, true_result.mask))
    assert voxels(after)[disc].all()
    assert len(after.tree.branches) == len(true_result.tree.branches)
