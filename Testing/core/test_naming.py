from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import airway_mfn
from airway_mfn._progress import silent
from airway_mfn.anatomy.findings._of_lobes import lobe_findings
from airway_mfn.anatomy.findings._of_tree import orientation_findings
from airway_mfn.anatomy.lungs._crossing import crossing_costs
from airway_mfn.anatomy.naming._atlas import LOBE_OF, NAMES, SEGMENT_NAMES, longest_stump_mm
from airway_mfn.anatomy.naming._lobe_network import forward
from airway_mfn.anatomy.naming._naming import missing_lobes, name_tree
from airway_mfn.anatomy.naming._readings import Clues
from airway_mfn.simulation._grown_tree import grow_tree
from airway_mfn.simulation._lungs import points_in_lungs
from airway_mfn.training.naming._fit import example_of, fit_member
from airway_mfn.training.naming._patients import simulated_patient
from airway_mfn.tree._branches import Tree, lengths_below_mm, lineage
from airway_mfn.tree._points import table_of
from naming import segment_verdicts


def grown(seed, scale=1.0):
    rng = np.random.default_rng(seed)
    return grow_tree(points_in_lungs(scale, rng), scale, 0.9 * scale, rng).tree


def without(tree, *names):
    return resected(tree, {branch.id for branch in tree.branches if branch.name in names})


def resected(tree, roots):
    """What is left of each fork becomes one branch, with its true name."""
    cut = [any(above.id in roots for above in lineage(tree, b.id)) for b in tree.branches]
    table = table_of(tree.branches)
    left = table.tree(~np.repeat(cut, 2))
    true_names = [tree.branches[branch.key // 2].name for branch in left.branches]
    return Tree(branches=tuple(replace(b, name=true_names[b.id]) for b in left.branches))


def found_names(tree, given=None):
    nameless = Tree(branches=tuple(replace(branch, name=None) for branch in tree.branches))
    return [branch.name for branch in name_tree(nameless, Clues(given or {})).tree.branches]


def said_of(tree):
    naming = name_tree(tree)
    return [
        own.message
        for own in (
            *orientation_findings(naming),
            *lobe_findings(naming, missing_lobes(naming.tree), (), None),
        )
    ]


@pytest.mark.parametrize("seed", range(4))
def test_a_tilted_tree_of_any_size_gets_its_true_names(seed):
    tree, turn = (
        grown(seed, 1 - seed / 7),
        Rotation.from_rotvec(np.random.default_rng(seed).normal(0, 0.1, 3)),
    )
    turned = Tree(branches=tuple(replace(b, points=turn.apply(b.points)) for b in tree.branches))
    found = found_names(turned)
    assert set(found) >= set(NAMES)
    for true, name in zip(tree.branches, found, strict=True):
        # The simulator also calls the basal trunk by its lobe's name.
        assert name == true.name or (name is None and true.name in ("RLL", "LLL"))


def test_a_right_upper_lobe_that_leaves_the_trachea_is_named():
    branches = list(grown(0).branches)
    (lobar,) = (branch for branch in branches if branch.name == "RUL")
    points = np.array([branches[0].points[-1], lobar.points[-1]])
    branches[lobar.id] = replace(lobar, parent=0, generation=1, points=points)
    found = found_names(Tree(branches=tuple(branches)))
    for true, name in zip(branches, found, strict=True):
        assert name == true.name or true.name not in ("RUL", "RML", *SEGMENT_NAMES)


def rolled(tree, degrees):
    turn = Rotation.from_euler("z", degrees, degrees=True)
    return Tree(branches=tuple(replace(b, points=turn.apply(b.points)) for b in tree.branches))


@pytest.mark.parametrize("degrees", [-50, 30])
def test_a_patient_lying_askew_gets_the_same_names_and_no_warning(degrees):
    tree = grown(0)
    assert found_names(rolled(tree, degrees)) == found_names(tree)
    assert said_of(rolled(tree, degrees)) == []


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_header_that_belies_the_anatomy_is_doubted_and_the_names_are_still_right(degrees):
    assert found_names(rolled(grown(0), degrees)) == found_names(grown(0))
    (warning,) = said_of(rolled(grown(0), degrees))
    assert "orientation" in warning


def test_a_doubted_header_does_not_hide_a_missing_lobe():
    header, lobe = said_of(rolled(without(grown(0), "RUL"), 270))
    assert "orientation" in header
    assert "(RUL)" in lobe


@pytest.mark.parametrize("part", ["RUL", "RML", "RLL", "LUL", "LLL", "RMB", "LMB"])
def test_a_resection_is_not_taken_for_a_wrong_header(part):
    assert not [doubt for doubt in said_of(without(grown(0), part)) if "orientation" in doubt]


@pytest.mark.parametrize("lobe", ["RUL", "RML", "RLL", "LUL", "LLL"])
def test_a_missing_lobe_is_not_invented_and_the_others_keep_their_segments(lobe):
    tree = without(grown(0), lobe)
    names = {name: number for number, name in reversed(list(enumerate(found_names(tree))))}
    assert not [name for name in names if LOBE_OF.get(name) == lobe]
    for segment in (name for name in SEGMENT_NAMES if LOBE_OF[name] != lobe):
        assert tree.branches[names[segment]].name == segment


@pytest.mark.parametrize(("missing", "left_side"), [("LMB", "R"), ("RMB", "L")])
def test_one_lung_gets_only_its_own_sides_names(missing, left_side):
    names = set(found_names(without(grown(1), missing))) - {None, "Trachea", "BronInt"}
    assert {name[0] for name in names} == {left_side}
    assert names >= {name for name in SEGMENT_NAMES if name[0] == left_side}


def test_an_apical_bronchus_off_the_main_one_is_named_once():
    tree = grown(2)
    apical = next(branch for branch in tree.branches if branch.name == "RB1")
    moved = replace(
        apical, parent=1, points=np.array([tree.branches[1].points[-1], apical.points[-1]])
    )
    found = found_names(Tree(branches=tuple(moved if b is apical else b for b in tree.branches)))
    assert [number for number, name in enumerate(found) if name == "RB1"] == [apical.id]
    assert {"RUL", "RB2", "RB3"} <= set(found)


def test_a_users_name_moves_its_rival_and_free_text_moves_nothing():
    tree = grown(0)
    before = found_names(tree)
    fourth, fifth = before.index("RB4"), before.index("RB5")
    after = found_names(tree, {fourth: "RB5"})
    assert after[fourth] == "RB5"
    assert after[fifth] != "RB5"
    labelled = found_names(tree, {fourth: "To the nodule"})
    assert labelled == [*before[:fourth], "To the nodule", *before[fourth + 1 :]]


@pytest.mark.parametrize("name", ["trees/AeroPath_1.nii.gz", "reference/LIDC-IDRI-0293.nrrd"])
def test_a_real_masks_segments_lie_under_their_lobes_and_in_anatomys_order(data, name):
    result = airway_mfn.analyze(data / name)
    assert {branch.name for branch in result.tree.branches} >= set(NAMES) - set(SEGMENT_NAMES)
    assert [branch.name for branch in result.tree.branches[:3]].count(None) == 0
    verdicts = segment_verdicts(result.tree)
    assert all(verdicts.values())
    assert len(verdicts) == len(SEGMENT_NAMES)
    mirrored = [replace(b, points=b.points * (1, -1, 1)) for b in result.tree.branches]
    assert "orientation" not in " ".join(result.warnings)
    assert "front and back" in " ".join(said_of(Tree(branches=tuple(mirrored))))


@pytest.mark.parametrize("segment", ["RB6", "LB3"])
def test_a_sparse_real_tree_that_lacks_a_segment_keeps_its_lobes(data, segment):
    """As on thick slices. The bronchus above the gap is no rare variant for supplying less."""
    tree = airway_mfn.analyze(data / "reference" / "LIDC-IDRI-0295.nrrd").tree
    sizes = [len(branch.points) for branch in tree.branches]
    shallow = [b.segment != segment and (b.segment_generation or 0) < 2 for b in tree.branches]
    owners = np.repeat(tree.branches, sizes)
    sparse = name_tree(table_of(tree.branches).tree(np.repeat(shallow, sizes))).tree
    pairs = [(owners[branch._rows[-1]], branch) for branch in sparse.branches]
    assert {(whole.lobe, cut.lobe) for whole, cut in pairs if whole.segment} == {
        (lobe, lobe) for lobe in LOBE_OF.values()
    }


@pytest.mark.parametrize("scan", ["LIDC-IDRI-0295", "LIDC-IDRI-0004"])
def test_a_segment_of_which_only_the_bronchus_shows_keeps_its_name(data, scan):
    tree = airway_mfn.analyze(data / "reference" / f"{scan}.nrrd").tree
    table, sizes = table_of(tree.branches), [len(branch.points) for branch in tree.branches]
    owners, kept = np.repeat(tree.branches, sizes), []
    for segment in {b.segment for b in tree.branches} - {None}:
        shown = [b.segment != segment or b.name == segment for b in tree.branches]
        cut = name_tree(table.tree(np.repeat(shown, sizes))).tree
        kept.append(all(owners[b._rows[-1]].segment == b.segment for b in cut.branches))
    assert sum(kept) >= len(kept) - 2


@pytest.mark.parametrize("seed", range(3))
def test_what_is_left_of_a_collapsed_lobe_is_named_from_the_lobes_own_bronchus(seed):
    """Too much is left for a stump, though each segment's bronchus alone would pass for one."""
    tree = grown(seed)
    segments = {b.id for b in tree.branches if b.name in ("RB1", "RB2", "RB3")}
    left = resected(tree, {b.id for b in tree.branches if b.parent in segments})
    (lobar,) = (b.id for b in left.branches if b.name == "RUL")
    assert lengths_below_mm(left)[lobar] > longest_stump_mm(left.length_mm)
    assert [number for number, name in enumerate(found_names(left)) if name == "RUL"] == [lobar]


@pytest.mark.parametrize("seed", range(3))
def test_a_small_lung_that_is_pulled_out_of_shape_keeps_its_lobes(seed):
    tree = grown(seed)
    pull = np.array([[0.7, 0, 0], [0, 0.7, -0.3], [0.1, 0, 0.5]])
    left = {b.id for b in tree.branches if "LMB" in [a.name for a in lineage(tree, b.id)]}
    shrunken = [replace(b, points=b.points @ pull.T) if b.id in left else b for b in tree.branches]
    found, whole = (name_tree(each).tree for each in (Tree(branches=tuple(shrunken)), tree))
    assert [b.lobe for b in found.branches] == [b.lobe for b in whole.branches]


def test_a_fissure_through_a_subtree_counts_against_it_only_if_it_is_seen():
    tree = grown(0)
    sides = np.where(np.concatenate([b.points for b in tree.branches])[:, 2:] > -45, 1, -1)
    costs = [crossing_costs(tree, sides, np.array([seen])) for seen in (0.2, 0.9)]
    names = [branch.name for branch in tree.branches]
    assert not costs[0].any()
    assert costs[1][names.index("RMB")] > 3
    assert costs[1][names.index("RUL")] == costs[1][names.index("RB10")] == 0


def test_the_lobe_network_learns_from_varied_trees_and_runs_alike_on_arrays():
    rng, patient = np.random.default_rng(0), simulated_patient(0)
    examples = [example_of(patient, rng) for _ in range(100)]
    weights = fit_member(examples[:80], 150, 0, silent)
    right = []
    for example in (example for example in examples[80:] if not example.flip):
        logits, _ = forward(weights, example.central.cues, example.central.kinship())
        right += list(logits.argmax(axis=1) == example.classes)
    assert np.mean(right) > 0.75
