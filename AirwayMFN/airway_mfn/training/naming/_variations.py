"""Make other patients of one: with lobes lost or shrunken, other anatomy, and a worse scan."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from airway_mfn.anatomy.naming._atlas import BIT_OF, LEFT_LOBES, LOBES, RIGHT_LOBES
from airway_mfn.geometry._polylines import unit
from airway_mfn.geometry._volume import Array
from airway_mfn.training.naming._patients import LOSSES, Patient
from airway_mfn.tree._branches import Tree
from airway_mfn.tree._points import Link, PointTable

# A fate's chance, and the least and the most that the other lobes move.
_FATES = {
    "whole": (0.5, 0.0, 0.0),
    "removed": (0.24, 0.6, 1.35),
    "collapsed": (0.05, 0.5, 1.1),
    "shrunken": (0.14, 0.2, 0.9),
    "blocked": (0.07, 0.0, 0.3),
}
# A bronchus that leaves earlier than usual: its name, its chance, and by how many millimetres.
_VARIANTS = (
    *(("RB1", 0.1, 8, 50), ("RUL", 0.04, 15, 45), ("RB6", 0.12, 4, 16), ("RB7", 0.05, 4, 20)),
    *(("RML", 0.1, 2, 8), ("LB6", 0.05, 3, 12), ("Lingula", 0.06, 3, 15), ("LB1+2", 0.05, 3, 25)),
)
_OFTEN_MISSED = [["LB1+2", "LB3"], ["LB4", "LB5"], ["RB6"], ["LB6"], ["LB6", "LB7+8"]]


def varied(patient: Patient, rng: np.random.Generator) -> tuple[Tree, Array, list[str]]:
    """The tree, the set of lobes that each of its branches supplies, and the lobes removed."""
    return _Variation(patient, rng).made()


class _Variation:
    def __init__(self, patient: Patient, rng: np.random.Generator) -> None:
        self._patient, self._rng = patient, rng
        table = patient.table
        self._parent, self._link = table.parent.clip(0), table.link.copy()
        self._points, self._radii = table.position_mm.copy(), table.radius_mm.copy()
        self._is_cut = np.zeros(len(table), bool)
        self._branch_count = len(patient.tree.branches)
        # The turn of each point's step from its parent.
        self._turns = np.zeros((len(table), 3))
        self._removed: list[str] = []

    def made(self) -> tuple[Tree, Array, list[str]]:
        rng = self._rng
        for losses in LOSSES:
            self._lose(list(losses)[rng.choice(len(losses), p=list(losses.values()))])
        self._miss_segments()
        self._thin_out()
        self._bend()
        keep = self._from_root(self._is_cut.astype(int)) == 0
        table, lobes, keep = self._with_false_twigs(keep)
        tree = table.tree(keep)
        supplied = np.array([lobes[branch._rows[-1]] for branch in tree.branches])
        is_fork = np.isin(np.arange(len(supplied)), [b.parent or 0 for b in tree.branches[1:]])
        supplied[is_fork] = 0
        for branch in tree.branches[:0:-1]:
            supplied[branch.parent] |= supplied[branch.id]
        return tree, supplied, self._removed

    def _from_root(self, values: Array) -> Array:
        """The sum over each point and all above it, by doubling the stride. The root's is 0."""
        above = self._parent
        while above.any():
            values, above = values + values[above], above[above]
        return values

    def _steps(self) -> Array:
        return self._points - self._points[self._parent]

    def _by_branch(self, values: Array) -> Array:
        return values[self._patient.branch]

    def _lose(self, lost: tuple[str, ...]) -> None:
        rng, lobes = self._rng, self._patient.lobes
        fate = list(_FATES)[rng.choice(len(_FATES), p=[own[0] for own in _FATES.values()])]
        if fate == "whole":
            return
        bits = sum(BIT_OF[lobe] for lobe in lost)
        is_lost = (lobes > 0) & (lobes & ~bits == 0)
        gone_mm, amount = self._points[is_lost].mean(axis=0), rng.uniform(*_FATES[fate][1:])
        shifts = self._patient.shifts_mm[lost]
        # The flow would crush a lobe's own tree flat, where in life it shrinks towards its hilum.
        first = np.flatnonzero(is_lost)[0]
        shrunk = shifts[first] + 0.45 * (self._points[first] - self._points)
        shifts = np.where(is_lost[:, None], 0.3 * shifts + 0.7 * shrunk, shifts)
        # The other lobes also swing about their bronchi, which no flow from a potential does.
        for lobe in (lobe for lobe in LOBES if lobe[0] == lost[0][0] and lobe not in lost):
            own = lobes == BIT_OF[lobe]
            hinge = self._points[own][0]
            axis = np.cross(*unit(np.array([self._points[own].mean(axis=0), gone_mm]) - hinge))
            self._turns[own] += unit(axis) * amount * rng.uniform(0, 0.55)
        self._points += amount * shifts
        depth_mm = self._from_root(np.linalg.norm(self._steps(), axis=1) * is_lost)
        if fate in ("removed", "blocked"):
            stump_mm = (5 + rng.exponential(5 + 4 * len(lost))) * (rng.random() < 0.55)
            stump_mm = min(stump_mm, 38)
            self._is_cut |= is_lost & (depth_mm >= stump_mm)
            self._radii[is_lost] *= rng.uniform(0.55, 1.1)
            self._removed += lost if fate == "removed" else ()
        elif fate == "collapsed":
            self._is_cut |= depth_mm > rng.uniform(15, 50)
        else:
            # Scarring pulls bronchi wide.
            self._radii[is_lost] *= rng.uniform(0.8, 1.4)

    def _miss_segments(self) -> None:
        segments = self._by_branch(np.array([b.segment or "" for b in self._patient.tree.branches]))
        groups = [[name] for name in np.unique(segments) if name] + _OFTEN_MISSED
        for number in self._rng.choice(
            len(groups), self._rng.poisson(self._rng.choice([0.3, 0.3, 3]))
        ):
            self._is_cut |= np.isin(segments, groups[number])

    def _thin_out(self) -> None:
        """As thick slices do. A narrow airway goes unless it is the main way on."""
        rng = self._rng
        least_mm = rng.choice([0.6, 1.0, 1.4, 1.8, 2.2]) * np.exp(
            rng.normal(0, 0.28, 1 << len(LOBES))
        )
        branches = self._patient.tree.branches
        width = np.array([branch.radii_mm.mean() for branch in branches])
        width *= np.exp(rng.normal(0, 0.2, len(width)))
        widest = np.zeros(len(width))
        np.maximum.at(widest, parents := [branch.parent or 0 for branch in branches], width)
        width *= np.where(width == widest[parents], rng.uniform(1, 1.8), 1)
        is_lobar = self._by_branch(np.array([not branches[above].lobe for above in parents]))
        self._is_cut |= (self._by_branch(width) < least_mm[self._patient.lobes]) & ~is_lobar

    def _bend(self) -> None:
        """Other angles, lengths and widths, and bronchi that leave at other places."""
        rng, steps = self._rng, self._steps()
        is_first = self._link != Link.ALONG
        turns = self._from_root(rng.normal(0, 0.085, steps.shape) * is_first[:, None])
        steps = Rotation.from_rotvec(self._turns + turns).apply(steps)
        steps *= self._by_branch(np.exp(rng.normal(0, 0.2, self._branch_count)))[:, None]
        self._radii *= self._by_branch(np.exp(rng.normal(0, 0.12, self._branch_count)))
        for side in (side for side in (RIGHT_LOBES, LEFT_LOBES) if rng.random() < 0.35):
            # One lung pulled out of shape, as by scars.
            shape = np.diag(rng.uniform((0.7, 0.65, 0.5), 1.25)) + rng.normal(0, 0.13, (3, 3))
            steps[self._patient.lobes & ~side == 0] @= shape.T
        names = [branch.name for branch in self._patient.tree.branches]
        for name, chance, least_mm, most_mm in _VARIANTS:
            if name in names and rng.random() < chance:
                self._leave_earlier(names.index(name), rng.uniform(least_mm, most_mm), steps)
        size = rng.uniform(0.5, 0.9) if rng.random() < 0.2 else np.exp(rng.normal(0, 0.08))
        shape = np.diag(np.exp(rng.normal((0, 0, -0.04), (0.1, 0.13, 0.17))))
        shape += rng.normal(0, 0.07, (3, 3)) * (1 - np.eye(3))
        turn = Rotation.from_rotvec(rng.normal(0, (0.14, 0.09, 0.12))).as_matrix()
        self._points = self._from_root(steps) @ (size * turn @ shape).T
        self._radii = size * np.exp(rng.normal(0, 0.12)) * self._radii ** rng.uniform(0.85, 1.15)

    def _leave_earlier(self, branch: int, way_mm: float, steps: Array) -> None:
        first, *others = np.flatnonzero(self._patient.branch == branch)
        onto, skipped_mm = self._parent[first], np.zeros(3)
        while way_mm > 0 and onto > 3:
            skipped_mm += steps[onto]
            way_mm, onto = way_mm - np.linalg.norm(steps[onto]), self._parent[onto]
        self._parent[first] = onto
        is_tracheal = self._patient.branch[onto] == 0 and self._link[onto + 1] == Link.ALONG
        self._link[first] = Link.SIDE if is_tracheal else Link.FORK
        # It supplies much the same lung as usual, so it has further to go.
        steps[others] += min(self._rng.uniform(0, 1.5), 1) * skipped_mm / len(others)

    def _with_false_twigs(self, keep: Array) -> tuple[PointTable, Array, Array]:
        """Off the central bronchi, so that not every dead end is a stump."""
        rng, lobes = self._rng, self._patient.lobes
        hosts = np.flatnonzero(keep & (self._radii > 0.4 * self._radii[:10].mean()))[1:]
        hosts = rng.choice(hosts, rng.poisson(rng.choice([0.3, 3])))
        count, rows = len(hosts), len(keep) + np.arange(len(hosts))
        ends = unit(rng.normal(size=(count, 3))) * (
            self._radii[hosts] + rng.exponential(7, count) + 2
        ).reshape(-1, 1)
        radii = rng.uniform(0.1, 0.35, count) * self._radii[hosts]
        is_tracheal = (self._patient.branch[hosts] == 0) & (rng.random(count) < 0.9)
        links = np.where(is_tracheal, Link.SIDE, Link.FORK)
        parent = np.concatenate([[-1], self._parent[1:], hosts, rows])
        table = replace(
            self._patient.table,
            parent=parent,
            link=np.concatenate([self._link, links, np.full(count, Link.ALONG)]),
            position_mm=np.vstack([self._points, self._points[hosts], self._points[hosts] + ends]),
            radius_mm=np.concatenate([self._radii, radii, radii]),
            belief=np.ones(len(parent)),
            is_open=np.ones(len(parent), bool),
            sections=np.zeros((len(parent), 0)),
        )
        own = np.where(np.isin(lobes[hosts], list(BIT_OF.values())), lobes[hosts], 0)
        return table, np.concatenate([lobes, own, own]), np.append(keep, np.ones(2 * count, bool))
