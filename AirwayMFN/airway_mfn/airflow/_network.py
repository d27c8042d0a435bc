"""The resistances of the ducts and of the unseen airways beyond them, and the flow through both.

Flows are in cubic metres a second, and pressures in pascals.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from airway_mfn.airflow._air import DENSITY_KG_PER_M3, VISCOSITY_PA_S
from airway_mfn.airflow._ducts import LENGTH_DIAMETERS, TERMINAL_SHARE, Calibre, Duct
from airway_mfn.geometry._volume import Array
from airway_mfn.tree._branches import Tree, children_of

# Fitted to OpenFOAM on one real tree. Pedley's own 0.327 overstated its loss by over half.
_PEDLEY = 0.2
# A fork starts a new boundary layer only if this much of the air turns off there. Otherwise each
# twig that is found would add to its parent's resistance.
_LEAST_FORK = 0.15
# A gradual cone loses this times the sine of its half angle of what a sudden widening does.
_DIFFUSER = 2.6
# A compliance of 0.2 L/cmH2O that fills in one second opposes the flow by 5 cmH2O s/L.
_ELASTIC_PA_S_PER_M3 = 4.9e5
# Ends a solution that does not settle.
_MOST_ROUNDS = 200
# The solution has settled once no flow changes by this share of the whole.
_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Resistors:
    """Each one's pressure drop is max(laminar Q, pedley Q^1.5) + jet Q^2."""

    laminar: Array
    pedley: Array
    jet: Array

    def resistances(self, flows: Array) -> Array:
        return np.maximum(self.laminar, self.pedley * np.sqrt(flows)) + self.jet * flows


@dataclass(frozen=True, eq=False)
class Solution:
    """By branch. `beyond` is the drop across the unseen airways that a tip leads to."""

    flows: Array
    drops: Array
    beyond: Array


def resistors_of(tree: Tree, ducts: Sequence[Duct], shares: Array) -> Resistors:
    """`tree` and `shares` tell which ducts run on into each other."""
    lengths, laminar, jet = np.zeros((3, len(ducts)))
    for number, (duct, children) in enumerate(zip(ducts, children_of(tree), strict=True)):
        along, diameters = duct.along_mm / 1000, duct.diameters_mm / 1000
        per_metre = _poiseuille(diameters) * duct.flatness
        laminar[number] = np.diff(along) @ (per_metre[1:] + per_metre[:-1]) / 2
        lengths[number] = along[-1]
        onward_mm = math.hypot(*(ducts[child].diameters_mm.max() for child in children))
        jet[number] = _jet(along, diameters, onward_mm / 1000)
    run = np.arange(len(ducts))
    for branch in tree.branches[1:]:
        if shares[branch.id] > (1 - _LEAST_FORK) * shares[branch.parent]:
            run[branch.id] = run[branch.parent]
    return Resistors(laminar, laminar * _pedley(np.bincount(run, lengths)[run]), jet)


def unseen_beyond(shares: Array, calibre: Calibre) -> Resistors:
    """(generations, tips): even forks down to the terminal bronchioles, each generation as one."""
    counts = 2.0 ** np.arange(1, 1 - np.log2(TERMINAL_SHARE))[:, None]
    diameters = calibre.diameters_mm(shares / counts) / 1000
    lengths = LENGTH_DIAMETERS * diameters
    # The last generation counts in part, so that the resistance is continuous in the share.
    part = np.log2((2 * shares / counts / TERMINAL_SHARE).clip(1, 2))
    laminar = part * _poiseuille(diameters) * lengths / counts
    return Resistors(laminar, laminar * _pedley(lengths) / np.sqrt(counts), 0 * laminar)


def solved(tree: Tree, seen: Resistors, unseen: Resistors, fed: Array, flow: float) -> Solution:
    """`fed` is the share of lung at the end of each branch: 0 but at the tips that air can reach.

    Each round takes the resistances at the last flows, and solves that linear tree exactly.
    """
    parents = np.array([branch.parent or 0 for branch in tree.branches])
    generations = np.array([branch.generation for branch in tree.branches])
    levels = [np.flatnonzero(generations == n) for n in range(1, generations.max() + 1)]
    flows = np.zeros(len(parents))
    for number in range(_MOST_ROUNDS):
        own, beyond = seen.resistances(flows), unseen.resistances(flows).sum(axis=0)
        below, through = fed / (fed * beyond + _ELASTIC_PA_S_PER_M3), np.zeros(len(parents))
        for level in reversed(levels):
            through[level] = below[level] / (1 + own[level] * below[level])
            np.add.at(below, parents[level], through[level])
        new = np.full(len(parents), flow)
        for level in levels:
            above = parents[level]
            new[level] = new[above] * through[level] / below[above].clip(np.finfo(float).tiny)
        change = np.abs(new - flows).max()
        # In a jet, whose resistance grows with its flow, whole steps would swing for ever.
        flows = flows + (new - flows) * (0.6 if number else 1)
        if change < _TOLERANCE * flow:
            break
    return Solution(flows, own * flows, beyond * flows * (fed > 0))


def _jet(along_m: Array, diameters_m: Array, onward_m: float) -> float:
    """Of the widening that loses most. `onward_m` is the diameter of the children's joint area.

    Borda and Carnot: a jet loses the speed that it has over the wider duct behind it.
    """
    along = np.append(along_m, along_m[-1] + diameters_m[-1])
    diameters = np.append(diameters_m, min(onward_m, diameters_m.max()) or diameters_m[-1])
    # From each point (rows) to each later and wider one.
    wider, further = (diameters - diameters[:, None]) / 2, along - along[:, None]
    sines = wider.clip(0) * (further > 0) / np.hypot(wider, further).clip(1e-9)
    speeds = 4 / np.pi / diameters**2
    lost = (_DIFFUSER * sines).clip(max=1) * (speeds - speeds[:, None]) ** 2
    return float(DENSITY_KG_PER_M3 / 2 * lost.max())


def _poiseuille(diameters_m: Array) -> Array:
    """The resistance of a metre."""
    return 128 * VISCOSITY_PA_S / (np.pi * diameters_m**4)


def _pedley(lengths_m: Array) -> Array:
    """Pedley's factor, a multiple of sqrt(Re d / L), over the root of the flow. The d cancels."""
    return _PEDLEY * np.sqrt(
        4 * DENSITY_KG_PER_M3 / (np.pi * VISCOSITY_PA_S * lengths_m.clip(1e-6))
    )
