"""What the classifier is shown so that it learns to refuse it."""

import numpy as np
import pytest

from airway_mfn.simulation._lesions import Labelled
from airway_mfn.training.labels._lookalikes import (
    with_pleural_gas,
    with_staples,
    with_stomach_gas,
)
from shapes import tubes


@pytest.fixture
def block():
    """A bronchus through lung."""
    lumen = tubes([((0, 0, -20), (0, 0, 20), 1.5)], (-11, -11, -11), (11.3, 11.3, 11.3)).values
    return Labelled(-850 - 150 * lumen, lumen, 1.0 * (lumen == 1))


@pytest.mark.parametrize("draw", [with_pleural_gas, with_stomach_gas])
def test_drawn_gas_is_never_labelled_airway_nor_is_the_tissue_around_it(block, draw):
    drawn = [draw(block, np.random.default_rng(seed)) for seed in range(12)]
    assert np.mean([((own.hu < -950) & (block.lumen == 0)).sum() > 200 for own in drawn]) > 0.6
    assert all((own.lumen <= block.lumen).all() for own in drawn)
    labelled = np.concatenate([own.hu[own.lumen == 1] for own in drawn])
    assert (labelled.max() < -200, np.mean(labelled > -800) < 0.1) == (True, True)


def test_staples_cast_dark_shadows_and_leave_the_airway_open(block):
    drawn = [with_staples(block, np.random.default_rng(seed)) for seed in range(12)]
    assert np.median([own.hu.max() for own in drawn]) > 400
    assert np.median([own.hu[block.lumen == 0].min() for own in drawn]) < -950
    assert max(own.hu[block.lumen == 1].max() for own in drawn) < -800
