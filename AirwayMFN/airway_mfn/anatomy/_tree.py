"""The airway tree that users get."""

from dataclasses import dataclass

import numpy as np

from airway_mfn._volume import Array


def arc_lengths(points: Array) -> Array:
    """The distance along a polyline to each of its points."""
    return np.concatenate([[0.0], np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1))])


@dataclass(frozen=True, eq=False, kw_only=True)
class Branch:
    """An airway from one fork to the next.

    `points` is (n, 3) in LPS millimetres, proximal first, with one of `radii_mm` each.
    `belief` runs from 0 to 1.
    """

    id: int
    parent: int | None
    generation: int
    name: str | None
    belief: float
    points: Array
    radii_mm: Array

    @property
    def length_mm(self) -> float:
        return float(arc_lengths(self.points)[-1])


@dataclass(frozen=True, eq=False, kw_only=True)
class Tree:
    """Branches, parents first. The first is the trachea, and a branch's `id` is its index."""

    branches: tuple[Branch, ...]

    @property
    def length_mm(self) -> float:
        return sum(branch.length_mm for branch in self.branches)


def all_points(tree: Tree) -> tuple[Array, Array]:
    """Every branch's points and radii, end to end."""
    return (
        np.concatenate([branch.points for branch in tree.branches]),
        np.concatenate([branch.radii_mm for branch in tree.branches]),
    )
