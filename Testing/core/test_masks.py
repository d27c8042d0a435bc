"""Which voxels of another tool's file are airway."""

import numpy as np
import pytest
import SimpleITK as sitk

import airway_mfn
from airway_mfn import InputError
from airway_mfn.io.reading._masks import read_airways

LABELS = np.repeat(np.arange(4, dtype=np.uint8), 4 * 4).reshape(4, 4, 4)
BRONCHUS = "TerminologyEntry:list~SCT^123037004^Anatomical Structure~SCT^955009^Bronchus~^^|"


def chosen(source, label=None):
    return sitk.GetArrayFromImage(read_airways(source, label).image) > 0


def segmentation(path, layers, *segments):
    """`segments` are (name, layer, value, tags), as Slicer saves them."""
    image = sitk.GetImageFromArray(np.stack(layers, -1), isVector=True)
    for number, fields in enumerate(segments):
        keys = ("ID", "Name", "Layer", "LabelValue", "Tags")
        for key, value in zip(keys, (number, *fields), strict=True):
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(image, path)
    return path


def test_several_labels_are_listed_and_any_can_be_chosen():
    image = sitk.GetImageFromArray(LABELS)
    with pytest.raises(InputError, match=r"3 labels.*--label.*from: 1, 2, 3"):
        chosen(image)
    for label, values in ((2, [2]), ("1, 3", [1, 3]), ("ALL", [1, 2, 3])):
        assert np.array_equal(chosen(image, label), np.isin(LABELS, values))
    with pytest.raises(InputError, match="no label 7"):
        chosen(image, 7)


@pytest.mark.parametrize(("name", "tags"), [("AIRWAY tree", "|"), ("Segment_2", BRONCHUS)])
def test_the_airway_segment_is_known_by_its_name_or_terminology(name, tags, tmp_path):
    path = segmentation(
        tmp_path / "a.seg.nrrd",
        [np.ones_like(LABELS), LABELS],
        ("Lungs", 0, 1, "|"),
        ("Airway wall", 1, 1, "|"),
        (name, 1, 2, tags),
    )
    assert np.array_equal(chosen(path), LABELS == 2)
    assert chosen(path, "lungs").all()
    with pytest.raises(InputError, match="label 1 in several layers"):
        chosen(path, 1)


def test_a_probability_is_cut_at_one_half():
    assert np.array_equal(chosen(sitk.GetImageFromArray(LABELS / 3.2)), LABELS >= 2)
    with pytest.raises(InputError, match=r"fractions up to 4\.5"):
        chosen(sitk.GetImageFromArray(LABELS * 1.5))


def test_our_own_split_segmentation_is_airway_throughout(true_result, tmp_path):
    true_result.export(tmp_path, split="lobe")
    whole = sitk.GetArrayFromImage(true_result.mask) > 0
    assert np.array_equal(chosen(tmp_path / "airways-by-lobe.seg.nrrd"), whole)


def lattice(side, step):
    z, y, x = np.indices((side,) * 3) % step == 0
    return (z & y) | (z & x) | (y & x)


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.random.default_rng(0).random((120,) * 3) < 0.3,
        lambda: np.random.default_rng(0).random((70,) * 3) < 0.3,
        lambda: lattice(120, 4),
    ],
    ids=["noise", "little noise", "lattice"],
)
def test_noise_and_a_lattice_are_refused_with_the_limit(make):
    with pytest.raises(InputError, match="the limit is"):
        airway_mfn.analyze(sitk.GetImageFromArray(make().astype(np.uint8)))
