"""The table of points, its lumen, and evidence on it."""

import itertools
import json

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import airway_mfn
from airway_mfn import Branch
from airway_mfn.tree._beliefs import given_evidence, kept_points
from airway_mfn.tree._owners import owned_lumen
from airway_mfn.tree._points import table_of
from shapes import distance_to_segment, mask_image, middle, named, tubes


def straight(number, parent, start, end, radius, count=30, **more):
    return Branch(
        id=number,
        parent=parent,
        generation=0,
        name=None,
        belief=1.0,
        points=np.linspace(start, end, count),
        radii_mm=np.full(count, float(radius)),
        **more,
    )


def believed(branches, beliefs):
    return table_of(
        branches, [np.full(len(b.points), each) for b, each in zip(branches, beliefs, strict=True)]
    )


def test_a_doubted_branch_takes_nothing_from_the_sure_lumen_that_it_overlaps():
    shape = tubes([((0, 0, 30), (0, 0, -30), 8)], (-16, -16, -30), (16, 16, 30))
    trachea = straight(0, None, (0, 0, 28), (0, 0, -28), 8, 80)
    table = believed([trachea, straight(1, 0, (0, 0, -28), (4, 0, 20), 8, 70)], [1.0, 0.05])
    lumen = owned_lumen(table, np.argwhere(shape.values > 0.5), mask_image(shape), shape.shape)
    assert lumen.kept(kept_points(table, 0.5)).mean() > 0.995


def test_a_doubted_bridge_leaves_no_closed_voxels_in_the_lumen_beside_it():
    sure = straight(0, None, (15, 15, 35), (15, 15, 15), 4)
    doubted = straight(1, 0, (15, 15, 15), (30, 15, 15), 2, not_seen_open=((0, 29),))
    table, voxels = believed([sure, doubted], [1.0, 0.1]), np.argwhere(np.ones((40, 30, 40)))
    inside = voxels[distance_to_segment(voxels[:, ::-1], *sure.points[[0, -1]]) < 4]
    lumen = owned_lumen(table, inside, sitk.Image(40, 30, 40, sitk.sitkUInt8), (40, 30, 40))
    is_kept, is_open = lumen.kept(kept_points(table, 0.5)), table.is_open[lumen.owner]
    assert is_kept.sum() >= len(inside)
    assert np.array_equal(is_kept, is_open)


def test_a_fork_that_loses_a_side_becomes_one_branch_with_the_upper_ones_key():
    table = believed(
        [
            straight(0, None, (0, 0, 20), (0, 0, 0), 3),
            straight(1, 0, (0, 0, 0), (9, 0, -15), 2),
            straight(2, 0, (0, 0, 0), (-9, 0, -15), 2),
        ],
        [1.0, 0.9, 0.1],
    )
    assert [branch.key for branch in table.whole.branches] == [0, 30, 60]
    (joined,) = table.tree(kept_points(table, 0.5)).branches
    assert joined.key == 0
    assert joined.length_mm == pytest.approx(20 + np.hypot(9, 15))


@pytest.mark.parametrize("seed", range(5))
def test_evidence_gives_the_beliefs_that_enumeration_of_all_subtrees_does(seed):
    rng = np.random.default_rng(seed)
    branches = [
        straight(n, int(rng.integers(n)) if n else None, (0, 0, 0), (1, 0, 0), 1, 2)
        for n in range(5)
    ]
    parent, link = table_of(branches).parent, np.append(1, rng.uniform(0.3, 0.95, 9))
    states = np.array([(1, *rest) for rest in itertools.product((0, 1), repeat=9)])
    chance = np.where(states[:, parent[1:]], link[1:], 0)
    weights = np.where(states[:, 1:], chance, 1 - chance).prod(axis=1)
    table = table_of(branches, np.split(weights @ states, 5))

    airway, not_airway = 3, 9
    weights *= states[:, airway] * (1 - states[:, not_airway]) * states[:, parent[not_airway]]
    found = given_evidence(table, [(airway, True), (not_airway, False)]).belief
    np.testing.assert_allclose(found, weights @ states / weights.sum(), atol=1e-9)


def test_the_voxels_of_any_subtree_are_one_piece_that_holds_its_points(small_result):
    table, lumen = small_result._candidates.table, small_result._candidates.lumen
    rng = np.random.default_rng(0)
    for _ in range(3):
        cuts = [(int(point), False) for point in rng.integers(100, len(table), 10)]
        keep = kept_points(given_evidence(table, cuts), 0.5)
        mask = np.zeros(lumen.shape, bool)
        mask.ravel()[lumen.flat[lumen.kept(keep)]] = True
        assert ndimage.label(mask, np.ones((3, 3, 3)))[1] == 1
        indices = map(lumen.frame.TransformPhysicalPointToIndex, table.position_mm[keep])
        assert all(mask[index[::-1]] for index in indices)


def test_keys_last_through_corrections_sensitivity_and_saving(small_result, tmp_path):
    changed = small_result.not_airway(middle(named(small_result, "RUL"))).with_sensitivity(0.7)
    changed.save(tmp_path)
    before, after = named(small_result, "LB10"), named(airway_mfn.load(tmp_path), "LB10")
    assert before.id != after.id
    assert before.key == after.key
    stored = json.loads((tmp_path / "tree.json").read_bytes())["branches"]
    assert stored[after.id]["key"] == before.key
    assert len({branch["key"] for branch in stored}) == len(stored)
