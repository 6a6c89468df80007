"""Footprints, missing data and labels against the dense reference, on random calls."""

import numpy as np
import pytest

from ..support.holes import CHECKS


@pytest.mark.parametrize("batch", range(4))
@pytest.mark.parametrize("feature", CHECKS)
def test_matches_the_dense_reference(pw, feature, batch):
    for number in range(20):
        CHECKS[feature](pw, np.random.default_rng([batch, number]))
