"""Interleaved channels, which the CPU sums by vectors, and reads and writes in place if it can."""

import numpy as np
import pytest

from ..support.arrays import WRITABLE_LAYOUTS, dirty, noise, scattered
from ..support.calls import call
from ..support.compare import check

pytestmark = [pytest.mark.cpu_only, pytest.mark.parametrize("dtype", ["f4", "f8"])]


def _sample(channels, dtype, points=(3, 13)):
    x, coords = noise((6, 7, channels), dtype), scattered((6, 7), points, margin=1)
    return call("sample", x=x, coords=coords, axes=(0, 1), fill=0.5)


@pytest.mark.parametrize("channels", [2, 3, 4, 6, 23, 24, 31, 47, 1001, 2049])
def test_every_pass(pw, dtype, channels):
    forward = _sample(channels, dtype)
    for one in forward.family(noise((3, 13, channels), dtype, seed=1)):
        check(pw, one)


@pytest.mark.parametrize("channels", [3, 5, 24, 43])
def test_a_channel_with_no_gradient_may_hold_nan(pw, dtype, channels):
    forward, gy = _sample(channels, dtype), noise((3, 13, channels), dtype, seed=1)
    forward.first[..., [1, -1]], gy[..., [1, -1]] = np.nan, 0
    assert np.isfinite(check(pw, forward.gradient(gy))).all()


@pytest.mark.parametrize("channels", [1, 41])
@pytest.mark.parametrize("layout", WRITABLE_LAYOUTS)
def test_into_any_output(pw, dtype, layout, channels):
    forward = _sample(channels, dtype, (20, 24))
    forward.arguments["coords"][0, 15, 3] = np.nan
    check(pw, forward, out=dirty((20, 24, channels), dtype, layout))
