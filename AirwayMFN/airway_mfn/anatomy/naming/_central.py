"""The central branches of a tree, as the cues and the kinship that the lobe network takes."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, all_points, first_points

# A branch's children are looked at if it has this much of the tree's length.
_LEAST_SHARE = 0.06
# Or if it has this much of the trachea's width.
_LEAST_WIDTH = 0.42
_MOST_BRANCHES = 80
# An adult's trachea, against which a chest's size is judged.
_USUAL_RADIUS_MM = 9.0
# Places are given to the network in this unit, scaled by that size.
_UNIT_MM = 50.0
# A branch's heading is taken over its start, for at most this length.
_CHORD_MM = 12.0
# The trachea's direction is taken from the carina to the points this far up.
_UP_TRACHEA_MM = (25.0, 60.0)


@dataclass(frozen=True)
class CentralTree:
    """`branches` are ids in the whole tree, and `parents` are places among them.

    `length_mm` is of each one's whole subtree, and `width` its radius over the trachea's.
    """

    branches: Array
    parents: Array
    length_mm: Array
    width: Array
    cues: Array

    def kinship(self) -> Array:
        """(5, n, n): how much each hears of its parent, its children, its siblings, all that left
        the way to it earlier, and the whole tree. Wide bronchi are heard most."""
        count = len(self.parents)
        parent = np.eye(count, dtype=np.float32)[self.parents]
        parent[0] = 0
        siblings = parent @ parent.T * (1 - np.eye(count))
        earlier = np.zeros_like(parent)
        for node in range(1, count):
            earlier[node] = earlier[self.parents[node]] + siblings[self.parents[node]]
        weight = 2 * self.width.clip(0, 0.7)
        whole = np.broadcast_to(4 * weight**2 / (weight**2).sum(), parent.shape)
        heard = parent, parent.T * weight, siblings * weight, 0.5 * earlier * weight, whole
        return np.array(heard, np.float32)


def central_tree(tree: Tree, wanted: Collection[int] = ()) -> CentralTree:
    """The `wanted` branches are among them, however small."""
    (points, radii), bounds = all_points(tree), first_points(tree)
    first, last, counts = bounds[:-1], bounds[1:] - 1, np.diff(bounds)
    parent = [branch.parent or 0 for branch in tree.branches]
    steps = np.linalg.norm(np.diff(points, axis=0, prepend=0), axis=1)
    steps[first] = 0
    along = np.cumsum(steps)
    own = np.maximum(along[last] - along[first], 0.1)
    width = np.add.reduceat(radii, first) / counts / (calibre := np.median(radii[: bounds[1]]))
    sums = np.column_stack([own, np.add.reduceat(points, first) * (own / counts)[:, None]])
    reach = np.maximum.reduceat(np.hstack([points, -points]), first)
    is_needed = np.isin(np.arange(len(own)), list(wanted))
    leads_on = np.zeros(len(own), bool)
    for branch in range(len(own) - 1, 0, -1):
        sums[above := parent[branch]] += sums[branch]
        np.maximum(reach[above], reach[branch], out=reach[above])
        leads_on[above] |= leads_on[branch] or is_needed[branch]
    length, middle = sums[:, 0], sums[:, 1:] / sums[:, :1]

    is_large = (length > _LEAST_SHARE * length[0]) | (width > _LEAST_WIDTH)
    places, way_mm = {0: 0}, np.zeros(len(own))
    is_opened = leads_on | (is_large & (np.cumsum(is_large) <= _MOST_BRANCHES // 2))
    for branch in range(1, len(own)):
        if (above := parent[branch]) in places and is_opened[above]:
            places[branch], way_mm[branch] = len(places), way_mm[above] + own[branch]
    ids = np.array(list(places))

    def at(distances: Array) -> Array:
        return np.column_stack([np.interp(distances, along, axis) for axis in points.T])

    # Between the chest's own size and a fixed one, since a trachea's width is a rough measure.
    size = np.sqrt(calibre / _USUAL_RADIUS_MM)
    fork, step_mm = points[last[0]], _UNIT_MM * size
    start, end, chord = (
        points[first[ids]],
        points[last[ids]],
        np.minimum(own[ids], _CHORD_MM) - 0.05,
    )
    whole = [
        *unit(at(along[last[0]] - size * np.array(_UP_TRACHEA_MM)) - fork).ravel(),
        4 * np.log(size),
        np.log(length[0] / 3000),
    ]
    cues = np.column_stack(
        [
            *((place - fork) / step_mm for place in (start, end, middle[ids])),
            (reach[ids] - np.append(fork, -fork)) / (2 * step_mm),
            unit(at(along[first[ids]] + chord) - at(along[first[ids]] + 0.01)),
            unit(end - start),
            unit(middle[ids] - start),
            *(2 * way / step_mm - 2 for way in (way_mm[ids], (way_mm - own)[ids].clip(0))),
            np.log((own[ids] + 2) / (15 * size)),
            *(2 * np.log(each / 0.4 + 0.1) for each in (width[ids], radii[last[ids]] / calibre)),
            *(np.log(length[ids] / unit_mm) / 2 for unit_mm in (0.1 * length[0], 100 * size)),
            own[ids] / length[ids],
            ids == 0,
            np.tile(whole, (len(ids), 1)),
        ]
    )
    parents = np.array([places[parent[branch]] for branch in places])
    return CentralTree(ids, parents, length[ids], width[ids], cues.clip(-5, 5).astype(np.float32))
