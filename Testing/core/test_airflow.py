import csv
import json
import math
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import brentq

import airway_mfn
from airway_mfn.airflow._airflow import airflow_of
from airway_mfn.airflow._ducts import Calibre, Duct
from airway_mfn.airflow._network import Resistors, resistors_of, solved, unseen_beyond
from airway_mfn.anatomy.findings._limits import STREAKS
from airway_mfn.anatomy.naming._naming import name_tree
from airway_mfn.api._extraction import extraction_of
from airway_mfn.cli._main import main
from airway_mfn.tree._branches import Branch, Tree, children_of
from shapes import mask_image, middle, named, tubes

DENSITY, VISCOSITY, PEDLEY = 1.14, 1.9e-5, 0.2


def tree_of(*parents):
    generations, branches = {None: -1}, []
    for number, parent in enumerate(parents):
        generations[number] = generations[parent] + 1
        own = {"name": None, "belief": 1, "points": np.eye(3), "radii_mm": np.ones(3)}
        branches.append(Branch(id=number, parent=parent, generation=generations[number], **own))
    return Tree(branches=tuple(branches))


def duct(length_mm, *diameters_mm):
    diameters = np.interp(
        np.linspace(0, 1, 400), np.linspace(0, 1, len(diameters_mm)), diameters_mm
    )
    return Duct(np.linspace(0, length_mm, 400), diameters, np.ones(400), True)


def drop_pa(own, flow):
    return resistors_of(tree_of(None), [own], np.ones(1)).resistances(np.array([flow]))[0] * flow


def poiseuille(length_mm, diameter_mm):
    return 8 * VISCOSITY * length_mm / 1000 / (math.pi * (diameter_mm / 2000) ** 4)


def pedley(length_mm, diameter_mm, flow):
    reynolds = 4 * DENSITY * flow / (math.pi * VISCOSITY * diameter_mm / 1000)
    factor = max(PEDLEY * math.sqrt(reynolds * diameter_mm / length_mm), 1)
    return factor * poiseuille(length_mm, diameter_mm)


def test_a_tube_follows_poiseuille_when_slow_and_pedley_when_fast():
    assert drop_pa(duct(100, 16), 1e-6) == pytest.approx(1e-6 * poiseuille(100, 16))
    assert drop_pa(duct(100, 16), 5e-4) == pytest.approx(5e-4 * pedley(100, 16, 5e-4))
    assert pedley(100, 16, 5e-4) > 3 * poiseuille(100, 16)


def test_a_cone_has_the_integral_of_poiseuilles_law():
    exact = poiseuille(50, 1) * (4.0**-3 - 8.0**-3) / (3 * (8 - 4))
    assert drop_pa(duct(50, 8, 4), 1e-7) == pytest.approx(1e-7 * exact, rel=1e-4)


def test_a_jet_loses_what_borda_and_carnot_say():
    widening, flow = duct(20, 4, 4, 16, 16), 5e-4
    narrowing = replace(widening, diameters_mm=widening.diameters_mm[::-1])
    fast, slow = (flow / (math.pi * (mm / 2000) ** 2) for mm in (4, 16))
    lost = drop_pa(widening, flow) - drop_pa(narrowing, flow)
    assert lost == pytest.approx(DENSITY / 2 * (fast - slow) ** 2, rel=1e-3)
    assert drop_pa(duct(200, 4, 16), flow) - drop_pa(duct(200, 16, 4), flow) < 0.1 * lost


def test_a_twig_that_divides_a_bronchus_adds_nothing_to_its_resistance():
    ducts = [duct(30, 10), duct(20, 10), duct(10, 2)]
    resistors = resistors_of(tree_of(None, 0, 0), ducts, np.array([1, 0.99, 0.01]))
    assert resistors.resistances(np.full(3, 3e-4))[:2].sum() == pytest.approx(pedley(50, 10, 3e-4))


def test_two_unequal_lungs_divide_the_flow_as_a_root_finder_does():
    tree, shares, flow = tree_of(None, 0, 0), np.array([1, 0.6, 0.4]), 1e-3
    seen = resistors_of(tree, [duct(100, 16), duct(40, 4), duct(50, 10)], shares)
    nothing = Resistors(*np.zeros((3, 1, 3)))
    found = solved(tree, seen, nothing, shares * (0, 1, 1), flow)

    def excess(first):
        second = flow - first
        one = first * (pedley(40, 4, first) + 4.9e5 / 0.6)
        return one - second * (pedley(50, 10, second) + 4.9e5 / 0.4)

    first = brentq(excess, 0, flow, xtol=1e-15)
    assert first < 0.5 * flow
    assert found.flows == pytest.approx([flow, first, flow - first], rel=1e-5)


def test_the_unseen_airways_equal_the_same_tree_written_out():
    calibre, share, flow = Calibre(5.0), 2.0**-9, 4e-5
    expected = 0
    for count in 2 ** np.arange(1, 7):
        diameter = calibre.diameters_mm(np.array(share / count))
        expected += pedley(3 * diameter, diameter, flow / count) / count
    assert diameter == pytest.approx(0.5)
    found = unseen_beyond(np.array([share]), calibre).resistances(np.array([flow])).sum()
    assert found == pytest.approx(expected)


def test_flow_is_conserved_and_the_losses_add_up(true_result):
    airflow = true_result.airflow(0.8)
    flows = np.array([row["flow_l_per_s"] for row in airflow.branches])
    for parent, children in enumerate(children_of(true_result.tree)):
        assert not children or flows[children].sum() == pytest.approx(flows[parent])
    assert flows[0] == pytest.approx(0.8)
    lobes = airflow.by_lobe.values()
    assert sum(row["flow_share"] for row in lobes) == pytest.approx(1)
    assert [row["flow_share"] for row in lobes] == pytest.approx(
        [row["lung_share"] for row in lobes], abs=0.03
    )
    mean = sum(row["flow_share"] * row["pressure_drop_pa"] for row in lobes)
    assert airflow.resistance_cmh2o_s_per_l == pytest.approx(mean / 98.0665 / 0.8)
    seen = sum(row["flow_share"] * row["pressure_drop_pa"] for row in airflow.branches)
    assert 0.5 * mean < seen < mean


def test_the_resistance_hardly_depends_on_how_deep_the_tree_is(releases):
    deep = max(
        (airway_mfn.load(own / "result") for own in releases), key=lambda r: r.tree.length_mm
    )
    outcome, expected = deep._outcome, deep.airflow().resistance_cmh2o_s_per_l
    for is_missed in (lambda b: b.segment_generation == 2, lambda b: b.id % 2):
        keep = outcome.keep.copy()
        for branch in deep.tree.branches:
            if (branch.segment_generation or 0) >= 2 and is_missed(branch):
                keep[branch.key] = False
        keep = outcome.table.rooted.path_minima(keep)
        tree = outcome.table.tree(keep)
        assert len(tree.branches) < 0.4 * len(deep.tree.branches)
        shallow = replace(outcome, keep=keep, naming=name_tree(tree), saved_parts=None)
        assert airflow_of(shallow).resistance_cmh2o_s_per_l == pytest.approx(expected, rel=0.1)


def forked(narrowest_mm):
    """The left bronchus has a waist."""
    waist = [(12, 0, -62), (20, 0, -70)]
    segments = [
        ((0, 0, 0), (0, 0, -50), 7.0),
        ((0, 0, -50), (-40, 0, -90), 4.5),
        ((0, 0, -50), (9, 0, -59), 4.5),
        ((0, 0, -50), waist[1], narrowest_mm / 2),
        ((23, 0, -73), (40, 0, -90), 4.5),
    ]
    return airway_mfn.analyze(mask_image(tubes(segments, (-50, -12, -100), (50, 12, 10), 0.7)))


def test_opening_a_drawn_stenosis_gives_the_tree_that_was_drawn_without_it():
    airflow = forked(3).airflow(opened=[((-16, 0, -66), 9)], ras=True)
    (left,) = airflow.changes[0].branches
    healthy = (drawn := forked(9)).airflow()
    assert airflow.before.branches[left]["narrowest_mm"] == pytest.approx(3, abs=0.4)
    assert airflow.before.branches[left]["flow_share"] < 0.35
    assert airflow.branches[left]["flow_share"] == pytest.approx(
        healthy.branches[left]["flow_share"], abs=0.04
    )
    assert airflow.before.pressure_drop_pa > 3 * healthy.pressure_drop_pa
    assert airflow.branches[left]["pressure_drop_pa"] == pytest.approx(
        healthy.branches[left]["pressure_drop_pa"], rel=0.2
    )
    assert healthy.branches[0]["pressure_drop_pa"] == pytest.approx(
        5e-4 * pedley(drawn.tree.branches[0].length_mm, 14, 5e-4), rel=0.1
    )


def test_a_bronchus_is_shut_alike_by_name_and_by_point(true_result):
    by_name = true_result.airflow(shut="rul")
    by_point = true_result.airflow(shut=[middle(named(true_result, "RUL"))])
    assert by_name.branches == by_point.branches
    assert by_name.by_lobe["RUL"] | {"lung_share": 0} == {
        **dict.fromkeys(("flow_l_per_s", "flow_share", "lung_share"), 0),
        "pressure_drop_pa": None,
    }
    assert by_name.before.by_lobe == true_result.airflow().by_lobe
    assert by_name.resistance_cmh2o_s_per_l > by_name.before.resistance_cmh2o_s_per_l
    (warning,) = true_result.airflow(opened={"LMB": 2}).warnings
    assert warning.startswith("LMB opened to 2 mm changes nothing")


def bridged(result, name, looks_plugged=False, **quality):
    own, branch = result._candidates, named(result, name)
    is_closed = np.isin(np.arange(len(own.table)), branch._rows[3:6])
    table = replace(own.table, is_open=~is_closed, is_plug=is_closed & looks_plugged)
    own = replace(own, table=table, quality=replace(own.quality, **quality))
    return extraction_of(own, result.provenance), branch


@pytest.mark.parametrize(
    ("name", "looks_plugged", "quality", "found", "accepted"),
    [
        ("RML", True, {}, True, True),
        ("RML", False, {}, False, True),
        ("RML", True, {"streaks": 2 * STREAKS}, False, True),
        ("RML", True, {"slice_mm": 3.0}, True, True),
        ("RML", True, {"slice_mm": 5.0}, False, True),
        ("Trachea", True, {}, False, False),
    ],
)
def test_what_counts_as_a_plug_is_shut(true_result, name, looks_plugged, quality, found, accepted):
    result, branch = bridged(true_result, name, looks_plugged, **quality)
    for own, is_shut in ((result, found), (result.accept(branch.points[4]), accepted)):
        assert (own.airflow().by_lobe["RML"]["flow_share"] == 0) == is_shut


def test_accepting_a_span_outdates_a_saved_airflow(true_result, tmp_path):
    result, branch = bridged(true_result, "RML")
    result.save(tmp_path)
    result.save_airflow(result.airflow(), tmp_path)
    result.accept(branch.points[4]).save(tmp_path)
    assert [path.parent.name for path in tmp_path.rglob("airflow.json")] == ["earlier-1"]


def test_a_lobe_that_is_declared_absent_takes_no_air(true_result):
    outcome = true_result._outcome
    by_lobe = airflow_of(replace(outcome, clues=replace(outcome.clues, absent=("RML",)))).by_lobe
    assert by_lobe["RML"]["flow_share"] == 0
    assert sum(row["flow_share"] for row in by_lobe.values()) == pytest.approx(1)


def test_the_command_writes_data_a_table_and_a_picture(true_result, tmp_path, capsys):
    true_result.save(tmp_path)
    x, y, z = middle(named(true_result, "LMB"))
    opened = ["--open", str(-x), str(-y), str(z), "12", "--ras"]
    assert main(["airflow", str(tmp_path), "--flow", "0,25", "--shut", "RB6", *opened]) == 0
    assert "LMB opened to 12 mm, RB6 shut" in capsys.readouterr().out
    document = json.loads((tmp_path / "airflow.json").read_text())
    expected = true_result.airflow(0.25, opened={"LMB": 12}, shut="RB6")
    assert document["format_version"] == 1
    for stored, own in ((document, expected), (document["before"], expected.before)):
        assert stored["resistance_cmh2o_s_per_l"] == pytest.approx(
            own.resistance_cmh2o_s_per_l, 1e-3
        )
        assert stored["by_lobe"]["RLL"] == pytest.approx(own.by_lobe["RLL"], 1e-3)
    rows = list(csv.DictReader((tmp_path / "airflow.csv").read_text().splitlines()))
    assert [float(row["before_flow_l_per_s"]) for row in rows] == pytest.approx(
        [row["flow_l_per_s"] for row in expected.before.branches], 1e-3
    )
    pixels = np.array(Image.open(tmp_path / "airflow.png"), int)
    before, after = np.array_split(pixels[:, :-370], 2, axis=1)
    coloured = [(np.ptp(view, axis=2) > 60).sum() for view in (before, after)]
    assert 0.8 * coloured[0] < coloured[1] < coloured[0]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--flow 0", "flow_l_per_s must be from"),
        ("--flow nan", "flow_l_per_s must be from"),
        ("--shut Trachea", "no air can reach the lungs"),
        ("--shut RB11", "no bronchus is named 'RB11'"),
        ("--shut 900 0 0", "there is no branch at the point"),
        ("--shut 1 2", "--shut takes a name or X Y Z"),
        ("--open LMB", "and then a diameter"),
        ("--open LMB wide", "'wide' is not a number"),
        ("--open LMB -3", "diameter_mm must be from"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(saved, words, said, capsys):
    assert main(["airflow", str(saved), *words.split()]) == 2
    assert said in capsys.readouterr().err
    assert not list(saved.glob("airflow.*"))


@pytest.fixture(scope="module")
def saved(true_result, tmp_path_factory):
    true_result.save(folder := tmp_path_factory.mktemp("airflow"))
    return folder


def test_another_trees_airflow_is_not_saved(true_result, tmp_path):
    other = true_result.not_airway(middle(named(true_result, "RML")))
    with pytest.raises(airway_mfn.InputError, match="another tree"):
        other.save_airflow(true_result.airflow(), tmp_path)
