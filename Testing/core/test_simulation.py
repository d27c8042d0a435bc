import json

import numpy as np
import pytest
import SimpleITK as sitk

from airway_mfn.cli._main import main
from airway_mfn.simulation._lesions import (
    Labelled,
    with_branch,
    with_leak,
    with_mucus_plug,
    with_opacity,
    with_plug,
    with_stenosis,
)
from shapes import tubes


def test_the_command_makes_an_ill_chest_with_its_truth(tmp_path):
    diseases = ["emphysema", "consolidation", "stenosis", "plug"]
    options = ["--seed", "4", "--scale", "0.55", "--slice", "1.25", "--diseases", *diseases]
    assert main(["simulate", "-o", str(tmp_path), *options]) == 0
    scan, mask = (
        sitk.ReadImage(tmp_path / kind / "simulated-004.nii.gz") for kind in ("scans", "masks")
    )
    branches = json.loads((tmp_path / "trees" / "simulated-004.json").read_bytes())["branches"]
    assert scan.GetSpacing() == pytest.approx((0.78, 0.78, 1.25))
    assert sitk.GetArrayFromImage(sitk.ConnectedComponent(mask, True)).max() == 1
    assert 0.4 <= min(min(b["radii_mm"]) for b in branches if len(b["points"]) == 2) < 0.45
    assert sum(max(b["radii_mm"]) > 1.7 * min(b["radii_mm"]) for b in branches) == 1
    (plugged,) = (b for b in branches if b["not_seen_open"])
    in_plug, in_trachea = (
        np.mean(plugged["points"][2:4], axis=0),
        np.mean(branches[0]["points"], axis=0),
    )
    for point, low, high in ((in_plug, -200, 200), (in_trachea, -1200, -850)):
        assert mask[mask.TransformPhysicalPointToIndex(point)] == 1
        assert low < scan[scan.TransformPhysicalPointToIndex(point)] < high


@pytest.mark.parametrize(
    "options", [["--count", "0"], ["--slice", "nan"], ["--scale", "9"], ["--seed", "-1"]]
)
def test_a_request_past_the_limits_is_refused_at_once(options, tmp_path):
    assert main(["simulate", "-o", str(tmp_path / "new"), *options]) == 2
    assert not list(tmp_path.iterdir())


@pytest.fixture
def block():
    lumen, axis = (
        tubes([((17, 17, 0), (17, 17, 34), r)], (0, 0, 0), (33,) * 3).values for r in (2, 0.4)
    )
    return Labelled(-850 - 150 * lumen, lumen, (axis > 0.3).astype(np.float32))


def test_a_drawn_branch_is_labelled_and_darker_than_its_wall(block):
    drawn = with_branch(block, np.random.default_rng(1))
    new = (drawn.centerline > 0) & (block.lumen == 0)
    assert new.sum() > 5
    assert drawn.lumen[new].min() > 0.4
    assert drawn.hu[new].mean() < drawn.hu[drawn.lumen == 0].max() - 60


@pytest.mark.parametrize("seed", range(4))
def test_a_mucus_plug_is_solid_and_no_airway_between_two_open_ends(block, seed):
    plugged = with_mucus_plug(block, np.random.default_rng(seed))
    is_closed = (block.centerline > 0) & (plugged.centerline == 0)
    assert 0 < is_closed.sum() < block.centerline.sum()
    assert np.median(plugged.hu[is_closed]) > -100
    assert not plugged.lumen[is_closed].any()
    assert np.median(plugged.hu[plugged.lumen == 1]) < -950


def test_other_lesions_change_the_scan_and_only_a_stenosis_changes_the_labels(block):
    rng = np.random.default_rng(0)
    leak, opacity, plug = with_leak(block, rng), with_opacity(block, rng), with_plug(block, 4)
    assert all(np.array_equal(each.lumen, block.lumen) for each in (leak, opacity, plug))
    assert (leak.hu[block.lumen == 0] < -950).sum() > 50
    assert opacity.hu[block.lumen == 0].mean() > -820 > opacity.hu[block.lumen == 1].mean()
    assert plug.hu[24, 24, 24] > -50
    narrowed = with_stenosis(block, rng)
    assert narrowed.hu[(block.lumen == 1) & (narrowed.lumen == 0)].mean() > -300
