"""Count the names in saved results that anatomy bears out, and draw them for a check by eye."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import airway_mfn
from airway_mfn._notice import NOTICE
from airway_mfn.anatomy.naming._atlas import LOBE_OF, LOBES, SEGMENT_NAMES
from airway_mfn.tree._branches import Tree, lineage
from held_out import print_head, print_row

# Each pair's first lies further along the LPS axis than its second, in any chest.
ORDER = [
    ("RB2", "RB3", 1), ("RB1", "RB3", 2), ("RB5", "RB4", 0), ("RB6", "RB10", 2), ("RB10", "RB8", 1),
    ("RB7", "RB8", 0), ("RB10", "RB9", 0), ("LB1+2", "LB3", 1), ("LB3", "LB5", 2),
    ("LB4", "LB5", 2), ("LB6", "LB10", 2), ("LB10", "LB7+8", 1), ("LB9", "LB10", 0),
]  # fmt: skip


def segment_verdicts(tree: Tree) -> dict[str, bool]:
    """For each named segment: whether it lies under its lobe's bronchus, and in order."""
    verdicts, centres = {}, {}
    for branch in tree.branches:
        if (name := branch.name) in SEGMENT_NAMES:
            verdicts[name] = LOBE_OF[name] in [b.name for b in lineage(tree, branch.id)]
            own = [b.points for b in tree.branches if b.segment == name]
            centres[name] = np.concatenate(own).mean(axis=0)
    for first, second, axis in ORDER:
        if {first, second} <= set(centres) and centres[first][axis] < centres[second][axis]:
            verdicts[first] = verdicts[second] = False
    return verdicts


def draw_side(axes: Axes, tree: Tree, side: str) -> None:
    """One lung, with the front to the left."""
    for branch in tree.branches:
        if (branch.lobe or branch.name or "R").replace("BronInt", "R")[0] == side:
            colour = f"C{SEGMENT_NAMES.index(branch.segment)}" if branch.segment else "black"
            axes.plot(*branch.points.T[1:], color=colour, linewidth=branch.radii_mm.mean() / 1.5)
    for name in {b.segment for b in tree.branches if b.segment and b.segment[0] == side}:
        y, z = np.concatenate([b.points for b in tree.branches if b.segment == name]).mean(0)[1:]
        axes.text(y, z, name, size=8, weight="bold")
    axes.set(aspect="equal", xticks=[], yticks=[])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--plot", type=Path, required=True)
    options = parser.parse_args()
    figure = Figure(figsize=(20, 4.5 * -(-len(options.results) // 3)), layout="constrained")
    figure.suptitle(NOTICE)
    grid = figure.subplots(-(-len(options.results) // 3), 6, squeeze=False).reshape(-1, 2)
    print_head("Scan", "Branches", "Main and lobar, of 7", "Segments", "Failing", "Unnamed")
    for folder, pair in zip(options.results, grid, strict=False):
        tree = airway_mfn.load(folder).tree
        central = {branch.name for branch in tree.branches} & {"RMB", "LMB", *LOBES}
        verdicts = segment_verdicts(tree)
        failing = " ".join(name for name, passes in verdicts.items() if not passes)
        unnamed = " ".join(name for name in SEGMENT_NAMES if name not in verdicts)
        counts = len(tree.branches), len(central), sum(verdicts.values())
        print_row([folder.name, *counts, failing, unnamed])
        for axes, side in zip(pair, "RL", strict=True):
            draw_side(axes, tree, side)
            axes.set_title(f"{folder.name}, {side}")
    figure.savefig(options.plot, dpi=90)


if __name__ == "__main__":
    main()
