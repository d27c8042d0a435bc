"""Guards against regressions. Docs/results.md has the figures on patients not trained on."""

import json

import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn.cli._main import main
from airway_mfn.geometry._volume import patient_points
from airway_mfn.io.reading._images import read_volume
from airway_mfn.io.reading._values import read_ct
from false_airway import TWIG_RADIUS_MM, courses_of, decoys_of, share_off, share_without_wall
from shapes import assert_five_lobes_in_their_places, assert_keeps_the_contract, image_like
from steadiness import lobar_forks_moved_mm, other_names, shifted


@pytest.mark.parametrize("name", ["LIDC-IDRI-0023", "LIDC-IDRI-0306.nrrd"])
def test_a_routine_scan_gives_a_tree_through_both_lungs(data, name, tmp_path):
    assert main(["extract", str(data / "thick" / name), "-o", str(tmp_path)]) == 0
    tree, mask = (
        json.loads((tmp_path / "tree.json").read_text()),
        sitk.ReadImage(tmp_path / "mask.nii.gz"),
    )
    assert_keeps_the_contract(tree["branches"], mask, read_volume(data / "thick" / name))
    assert tree["warnings"] == []
    assert len(tree["branches"]) > 60
    assert sum(branch["parent"] == 0 for branch in tree["branches"]) == 2
    assert 25 < sitk.GetArrayViewFromImage(mask).sum() * np.prod(mask.GetSpacing()) / 1000 < 110

    carina = tree["branches"][0]["points"][-1]
    x, _, z = (np.concatenate([branch["points"] for branch in tree["branches"]]) - carina).T
    for side in (x < -25, x > 25):
        assert z[side].max() > 0, "only an upper lobe rises above the carina"
        assert z[side].min() < -70
    assert not np.any((abs(x) < 5) & (z < -50)), "the oesophagus runs here"


@pytest.mark.parametrize("name", ["LIDC-IDRI-0004.nrrd", "LIDC-IDRI-0314.nrrd"])
def test_a_training_scan_matches_its_model_labelled_reference(data, name):
    """In the second, a lobe's bronchi run through a mass."""
    result = airway_mfn.extract(data / "thin" / name, wall="labelled")
    assert {"RUL", "RML", "RLL", "LUL", "LLL"} <= {branch.name for branch in result.tree.branches}
    scores = airway_mfn.evaluate(
        result.mask,
        data / "reference" / name,
        tolerance_mm=1,
        unsure=data / "unsure" / name,
    )
    # The smallest lobe holds about a twelfth of the tree.
    assert scores.td > 98
    assert scores.dice > 85
    # The references lack the twigs, but no wide airway: one that neither network saw is a leak.
    reference, unsure, scan = (
        sitk.ReadImage(data / kind / name) for kind in ("reference", "unsure", "thin")
    )
    wide = [b.points for b in result.tree.branches if np.median(b.radii_mm) >= TWIG_RADIUS_MM]
    assert share_off(wide, reference, unsure) < 0.02
    twigs = courses_of(result.tree, TWIG_RADIUS_MM)
    assert share_without_wall(twigs, decoys_of(twigs, result.tree, scan, 0), scan) < 0.3


def test_a_flattened_bronchus_leaves_five_lobes_in_their_places(data):
    assert_five_lobes_in_their_places(airway_mfn.extract(data / "hard" / "4D-Lung-113.nrrd").tree)


def test_a_real_scan_cut_below_the_carina_has_no_trachea(data):
    with pytest.raises(airway_mfn.InputError, match="no trachea found"):
        airway_mfn.extract(sitk.ReadImage(data / "thick" / "LIDC-IDRI-0001.nrrd")[:, :, :74])


def test_a_collapsed_lobe_is_solid_lung_though_its_segments_be_too_small_to_name(data):
    result = airway_mfn.extract(data / "thin" / "LIDC-IDRI-0314.nrrd", lungs=True)
    upper = result.summary["lungs"]["by_lobe"]["RUL"]
    assert upper["volume_ml"] > 100
    assert upper["mean_hu"] > -100
    assert any("(RUL) is collapsed or consolidated" in warning for warning in result.warnings)
    assert result.verdict == "check"
    assert upper["is_estimate"]


def test_a_real_upper_lobectomy_is_read_as_one(data):
    """That reading is model-labelled, and no weight was fitted to this patient."""
    result = airway_mfn.extract(scan := data / "patients" / "RIDER-1225316081.nrrd", lungs=True)
    carina = result.tree.branches[0].points[-1]
    assert result.route(carina, ct=scan, ras=False), "faint twigs do not make its own CT another's"
    (missing,) = (finding for finding in result.findings if finding.code.startswith("lobe-"))
    assert (missing.code, "(RUL)" in missing.message) == ("lobe-missing", True)
    assert result.summary["lungs"]["by_lobe"]["RUL"]["volume_ml"] is None
    assert result.summary["lungs"]["fissures_seen_percent"]["right oblique"] > 50
    assert result.summary["mucus_score"] == 0, "the staple line and the vessels are no plugs"
    lobes = sitk.GetArrayFromImage(result.lobes)
    front, lower = (patient_points(result.lobes, np.argwhere(lobes == n)[::50]) for n in (2, 3))
    assert front[:, 1].mean() < lower[:, 1].mean() - 30
    assert front[:, 2].max() > lower[:, 2].max() - 40


def test_half_a_voxel_changes_no_name_and_moves_no_lobar_fork(data):
    scan = read_volume(data / "unlabelled" / "COVID-19-NY-SBU-A042359.nrrd")
    scan = sitk.DICOMOrient(scan, "LPS")
    first, second = (airway_mfn.extract(own) for own in (scan, shifted((0.5, 0.5, 0.5), scan)))
    assert (other_names(second.tree, first.tree), second.verdict) == ([], first.verdict)
    assert max(lobar_forks_moved_mm(second.tree, first.tree)) < 2.5
    counts = [own.summary["resolved_airway_count"] for own in (first, second)]
    assert counts[1] == pytest.approx(counts[0], rel=0.08)


def test_a_twig_that_is_bridged_across_lung_and_an_artery_is_no_plug(data):
    """This version of the scan has one, in the right lower lobe (model-labelled)."""
    scan = sitk.DICOMOrient(read_volume(data / "patients" / "RIDER-1225316081.nrrd"), "LPS")
    outcome = airway_mfn.extract(shifted((0, 0, 0.5), scan))._outcome
    assert not (outcome.table.is_plug & outcome.keep).any()


def test_a_real_scans_values_are_left_alone_scaled_back_or_refused(data):
    scan = read_volume(data / "thick" / "LIDC-IDRI-0023")
    hu = sitk.GetArrayFromImage(scan).clip(-1024).astype(np.float32)
    assert read_ct(scan).findings == ()
    back = sitk.GetArrayFromImage(read_ct(image_like(0.73 * (hu + 1024) - 1024, scan)).image)
    assert np.abs(back - hu)[(hu > -960) & (hu < -800)].mean() < 10
    with pytest.raises(airway_mfn.InputError, match="clipped to a window"):
        read_ct(image_like(hu.clip(-160, 240), scan))
