"""Measures of false airway that owe nothing to the model. A course is one branch's points."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial import KDTree

from airway_mfn.geometry._polylines import fan_of_rays
from airway_mfn.geometry._volume import continuous_indices, patient_points

# Wider bronchi are in every reference. It is the twigs that only the image can confirm.
TWIG_RADIUS_MM = 1.75
WALL_AT_MM = np.arange(0.75, 3.3, 0.5)
LUNG_HU = -600
OFF_MM = 2.0


def courses_of(tree, widest_mm=np.inf):
    return [b.points for b in tree.branches if np.median(b.radii_mm) < widest_mm]


def lengths_mm(courses):
    return np.array([np.linalg.norm(np.diff(each, axis=0), axis=1).sum() for each in courses])


def share_off(courses, *masks):
    """Of their length, what lies off all the masks."""
    inside = [patient_points(own, np.argwhere(sitk.GetArrayViewFromImage(own))) for own in masks]
    lumen = KDTree(np.concatenate(inside))
    shares = [
        np.mean(np.isinf(lumen.query(each, distance_upper_bound=OFF_MM)[0])) for each in courses
    ]
    return np.average(shares, weights=lengths_mm(courses))


def share_without_wall(twigs, decoys, scan):
    """Of the twigs' length. Half of all false twigs show less of a ring than the median decoy.

    So twice the share below that median estimates what is false, or too faint to confirm.
    """
    found, chance = ([ring_hu(each, scan) for each in own] for own in (twigs, decoys))
    return 2 * np.average(np.less(found, np.median(chance)), weights=lengths_mm(twigs))


def ring_hu(course, scan):
    """How much denser than its axis the course is walled, in three of four directions."""
    rays = fan_of_rays(np.gradient(course, axis=0), 12)
    around = hu_at(course[:, None, None] + rays[:, :, None] * WALL_AT_MM[:, None], scan)
    return np.mean(np.percentile(around.max(axis=2), 25, axis=1) - hu_at(course, scan))


def decoys_of(courses, tree, scan, seed):
    """Each course moved about a centimetre, to a place in the lung that is off the tree."""
    rng, airways, decoys = np.random.default_rng(seed), KDTree(np.concatenate(courses_of(tree))), []
    for course in courses:
        moved = course + rng.normal(0, 6, (20, 1, 3))
        fits = (hu_at(moved, scan).mean(axis=1) < LUNG_HU) & (airways.query(moved)[0].min(1) > 4)
        decoys += list(moved[fits][:1])
    return decoys


def half_false(courses, tree, scan):
    """The courses, and as much again that is false."""
    false = [own for seed in range(1, 4) for own in decoys_of(courses, tree, scan, seed)]
    count = np.searchsorted(lengths_mm(false).cumsum(), lengths_mm(courses).sum())
    return courses + false[:count]


def hu_at(points_mm, scan):
    indices = np.moveaxis(continuous_indices(scan, points_mm), -1, 0)
    values = sitk.GetArrayViewFromImage(scan)
    return ndimage.map_coordinates(values, indices, np.float32, order=1, mode="nearest")
