"""Twigs with exact truth, the teacher's labels, and the finer look."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy.spatial import KDTree

from airway_mfn.anatomy._vessels import follow_vessels
from airway_mfn.evaluation._reference import prepare_reference
from airway_mfn.extraction.classifier import _closer
from airway_mfn.extraction.classifier._cells import classify_cells
from airway_mfn.io._model_file import SHIPPED_MODEL, read_model
from airway_mfn.simulation._twigs import Twig, twigs_beside_vessels, with_twigs
from airway_mfn.training.labels._cases import Case
from airway_mfn.training.labels._patches import patch_source, random_batch
from airway_mfn.training.teaching._findings import Findings
from airway_mfn.training.teaching._insertion import tips_of
from airway_mfn.training.teaching._teacher import deepened
from shapes import distance_to_segment, mask_image, tubes

BOX = np.array([-15.0, -15, -15]), np.array([15.0, 15, 25])
VESSEL = ((0, 0, -15), (6, 3, 15), 0.9)


def lung_with(*vessels):
    shares = tubes(vessels, *BOX)
    return shares.with_values(-860 + 900 * shares.values)


def line(start, end, step=0.35):
    count = round(np.linalg.norm(np.subtract(end, start)) / step) + 1
    return np.linspace(start, end, count)


def test_a_vessel_is_followed_to_its_end_and_its_radius_measured():
    start, heading = np.array([[1.6, 0.3, -10]]), np.array([[0, 0, 1.0]])
    found = follow_vessels(lung_with(VESSEL).sample, start, heading, 35)
    course = found.points_mm[0, : found.steps[0]]
    assert course[-1] == pytest.approx(VESSEL[1], abs=1.5)
    assert distance_to_segment(course[2:-2], *VESSEL[:2]).max() < 0.3
    assert np.median(found.radii_mm[0, : found.steps[0]]) == pytest.approx(0.9, abs=0.15)


def test_a_twig_runs_beside_a_vessel_and_none_grows_in_plain_lung():
    starts, rng = np.array([[-1, 0.5, -10], [-10, -10, -10]]), np.random.default_rng(0)
    scan, far = lung_with(VESSEL).to_image(), np.full((1, 3), 99.0)
    (twig,) = twigs_beside_vessels(scan, starts, np.tile([0, 0, 1.0], (2, 1)), far, rng)
    gaps = distance_to_segment(twig.points_mm, *VESSEL[:2]) - VESSEL[2] - twig.radii_mm
    assert len(gaps) > 40
    assert 0 < gaps[10:].min() < gaps[10:].max() < 1


def test_no_twig_starts_or_runs_outside_a_scan_that_cuts_through_the_lung():
    scan, far = lung_with(((0, 0, -15), (0, 0, 40), 0.9)).to_image(), np.full((1, 3), 99.0)
    starts, rng = np.array([[1.8, 0, 12], [-1.8, 0, 35]]), np.random.default_rng(0)
    (twig,) = twigs_beside_vessels(scan, starts, np.tile([0, 0, 1.0], (2, 1)), far, rng)
    assert twig.points_mm[-1, 2] == pytest.approx(BOX[1][2], abs=1)


def test_a_drawn_twig_adds_the_mass_of_its_wall_less_that_of_the_lung_it_displaces():
    lung, points = lung_with(), line((-3, -4, -10), (4, 2, 15))
    twig = Twig(points, np.full(len(points), 1.0), np.full(len(points), 0.25), 0.45, False)
    drawn = lung.with_values(sitk.GetArrayFromImage(with_twigs(lung.to_image(), [twig])))
    length = np.linalg.norm(points[-1] - points[0])
    expected = np.pi * length * ((1.25**2 - 1) * 840 - 140)
    assert (drawn.values - lung.values).sum() * 0.7**3 == pytest.approx(expected, rel=0.05)
    across = np.cross(points[-1] - points[0], (0, 0, 1))
    wall = drawn.sample(points[9:-9] + 1.1 * across / np.linalg.norm(across))
    assert wall.mean() > drawn.sample(points[9:-9]).mean() + 60
    assert twig.is_visible.all()
    assert not replace(twig, radii_mm=twig.radii_mm / 4).is_visible.any()


def test_tips_are_the_ends_of_a_centerline_and_head_outwards():
    fork = np.concatenate(
        [line((0, 0, 0), end, 0.7) for end in ((0, 0, 20), (9, 0, -15), (-9, 0, -15))]
    )
    tips, headings = tips_of(fork)
    assert sorted(tips.round().tolist()) == [[-9, 0, -15], [0, 0, 20], [9, 0, -15]]
    assert ((tips * headings).sum(axis=1) > 0).all()


def test_what_the_teacher_accepts_is_taught_and_what_it_doubts_is_never_background():
    mask = tubes([((0, 0, 22), (0, 0, 0), 2.0)], *BOX)
    twig, doubted = line((0, 0, 0), (8, 0, -12)), line((0, 0, 0), (-8, 0, -12))
    # The scan is a map of the three, so that they can be told apart in any patch.
    marks = tubes([((3, 0, -4.5), twig[-1], 1.5, 0.5), ((-3, 0, -4.5), doubted[-1], 1.5)], *BOX)
    case = Case("a", marks.to_image(), prepare_reference(mask_image(mask), None))
    spheres = np.column_stack([twig, np.full(len(twig), 0.7)])
    taught = deepened(case, Findings(spheres, twig, doubted, np.zeros((0, 3))))
    lumen = taught.deepest.lumen
    assert lumen.values[lumen.nearest_voxels(twig)].all()
    assert not lumen.values[lumen.nearest_voxels(doubted[12:])].any()
    assert KDTree(taught.reference.unsure_mm).query(doubted[12:])[0].max() == 0
    with_twig, without = (
        random_batch([patch_source(each)], 12, 32, np.random.default_rng(0))
        for each in (taught, replace(taught, twigs=case.twigs, reference=case.reference))
    )
    assert (with_twig.weight == 0).float().mean() > 0
    assert not torch.equal(with_twig.target, without.target)


def test_a_piece_that_the_teacher_could_not_join_is_hidden_from_the_classifier_alone():
    mask, loose = tubes([((0, 0, 22), (0, 0, 0), 2.0)], *BOX), line((-5, 0, 15), (-9, 0, 0))
    case = Case("a", lung_with().to_image(), prepare_reference(mask_image(mask), None))
    nothing, axis = np.zeros((0, 3)), np.array([[0, 0, 9, 2.0]])
    taught = deepened(case, Findings(axis, nothing, nothing, nothing, loose))
    labels = patch_source(taught).labels
    assert labels.values[2][labels.with_values(labels.values[2]).nearest_voxels(loose)].all()
    assert not len(taught.deepest.unsure_mm)


def test_a_mirrored_look_is_the_plain_look_at_a_mirrored_scan(small_chest):
    network = read_model(SHIPPED_MODEL).classifier
    hu = sitk.GetArrayFromImage(small_chest.scan)[96:120, 72:96, 104:136].astype(np.float32)
    cells = np.array(list(np.ndindex(3, 3, 4)))
    plain = classify_cells(hu[::-1, :, ::-1], np.abs(cells - (2, 0, 3)), network)
    assert plain.max() > 0.9
    mirrored = classify_cells(hu, cells, network, (0, 2))
    np.testing.assert_allclose(mirrored, plain[:, ::-1, :, ::-1], atol=0.02)


def test_the_finer_cells_show_the_scan_at_their_own_places():
    z, y, x = np.indices((30, 30, 30), np.float32)
    cube = _closer._finer_cubes(z + 2 * y - 3 * x, np.array([[1, 2, 3]]))[0]
    z, y, x = (
        (np.indices(cube.shape) - 0.5) * 0.75 - 0.5 + 6 * np.array([1, 2, 3])[:, None, None, None]
    )
    np.testing.assert_allclose(cube, z + 2 * y - 3 * x, atol=0.3)
