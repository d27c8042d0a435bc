"""Draw the CT across a random sample of the branches that the references lack."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from airway_mfn._notice import NOTICE
from airway_mfn.geometry._polylines import cross_axes, runs
from airway_mfn.geometry._samplers import scan_sampler
from airway_mfn.geometry._volume import Array
from airway_mfn.training.labels._cases import Case
from airway_mfn.tree._branches import by_branch
from belief import verdicts
from held_out import held_out, parser_for, pipeline_on, traced

SAMPLE, SECTIONS, COLUMNS = 30, 4, 3
SHORTEST_POINTS = 5
OFFSETS_MM = np.linspace(-6, 6, 49)


def strip(case: Case, points: Array) -> Array:
    """Sections 12 mm wide, side by side from proximal to distal, each centred on the branch."""
    places = np.linspace(0, len(points) - 1, SECTIONS).round().astype(int)
    first, second = cross_axes(np.gradient(points, axis=0)[places])
    planes = (
        points[places, None, None]
        + first[:, None, None] * OFFSETS_MM[:, None, None]
        + second[:, None, None] * OFFSETS_MM[:, None]
    )
    return np.hstack(list(scan_sampler(case.scan, lambda hu: hu)(planes)))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--plot", type=Path, required=True)
    options = parser.parse_args()
    cases, model = held_out(options)
    extra = []
    for case in cases:
        tree = traced(pipeline_on(case.scan, model)).tree
        for branch, own in zip(
            tree.branches, by_branch(verdicts(tree, case, 2.0), tree), strict=True
        ):
            extra += [
                (case, branch.points[first : last + 1])
                for first, last in runs(own == 0)
                if last + 1 - first >= SHORTEST_POINTS
            ]
    figure = Figure(figsize=(16, 15), layout="constrained")
    figure.suptitle(f"Of {len(extra)} extra branches, from -1050 to -450 HU. {NOTICE}")
    order = np.random.default_rng(0).permutation(len(extra))
    for axes, number in zip(figure.subplots(SAMPLE // COLUMNS, COLUMNS).flat, order, strict=False):
        case, points = extra[number]
        axes.imshow(strip(case, points), cmap="gray", vmin=-1050, vmax=-450)
        axes.set(title=f"{case.name}, {len(points)} points", xticks=[], yticks=[])
    figure.savefig(options.plot, dpi=90)


if __name__ == "__main__":
    main()
