import numpy as np
import pytest

from airway_mfn.tree._beliefs import kept_points
from airway_mfn.tree._branches import Branch
from airway_mfn.tree._bulges import without_bulges
from airway_mfn.tree._points import table_of


def forked(twig_mm, radius_mm, length_mm):
    """A trachea forks into a bronchus and a twig, which forks again."""
    shapes = [(None, (0, 0, 40), (0, 0, 20), 6.0), (0, (0, 0, 20), (0, 0, 0), twig_mm)]
    shapes += [(0, (0, 0, 20), (10, 0, 20), 3.0)]
    shapes += [(1, (0, 0, 0), (x * length_mm, 0, -0.8 * length_mm), radius_mm) for x in (-0.6, 0.6)]
    branches = [
        Branch(
            id=number,
            parent=parent,
            generation=0 if parent is None else parent + 1,
            name=None,
            belief=1.0,
            points=np.linspace(start, end, 12),
            radii_mm=np.full(12, radius),
        )
        for number, (parent, start, end, radius) in enumerate(shapes)
    ]
    return table_of(branches, [np.ones(12)] * 5)


@pytest.mark.parametrize(
    ("twig_mm", "radius_mm", "length_mm", "stays"),
    [
        pytest.param(1.2, 2.0, 4, False, id="bulge"),
        pytest.param(1.2, 2.0, 10, True, id="dilated bronchi"),
        pytest.param(1.2, 1.0, 3, True, id="short twigs"),
        pytest.param(2.2, 2.0, 4, True, id="stumps"),
        pytest.param(1.2, 3.0, 5, True, id="sacs"),
    ],
)
def test_only_short_branches_that_outgrow_their_twig_go(twig_mm, radius_mm, length_mm, stays):
    table = without_bulges(forked(twig_mm, radius_mm, length_mm))
    assert table.tree(kept_points(table, 0.5)).length_mm == pytest.approx(
        50 + 2 * length_mm * stays
    )
