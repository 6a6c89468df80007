"""Resizing RGB and RGBA bytes, which the CPU does in fixed point on both axes."""

import numpy as np
import pytest

from ..support import reference
from ..support.arrays import RESIZE_METHODS, dirty, noise
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking

pytestmark = [pytest.mark.cpu_only, pytest.mark.parametrize("channels", [3, 4])]


def _resize(x, shape, **options):
    return call("resize", x=x, shape=shape, axes=(-3, -2), **options)


@pytest.mark.parametrize("method", RESIZE_METHODS)
def test_ratios_and_tails(pw, channels, method):
    with taking(*["pixels"] * (method != "nearest"), *["byte pairs"] * (method == "linear")):
        for k, new in enumerate([1, 2, 5, 13, 31, 50, 99, 100, 102, 103, 150, 161, 400]):
            x = noise((21, 101 - k % 2, channels), "u1")
            options = {"antialias": k % 3 > 0, "align_corners": k % 4 == 1 and method != "area"}
            check(pw, _resize(x, (3 + 5 * k % 29, new), method=method, **options))


@pytest.mark.parametrize("new", [110, 1111, 3003, 4700])
def test_rows_of_several_strips(pw, channels, new):
    x = noise((7, 3001, channels), "u1")
    for options in ({"method": "area"}, {"method": "cubic", "antialias": False}, {}):
        with taking("pixels"):
            check(pw, _resize(x, (5, new), **options))


def test_batches_flipped_rows_and_padded_outputs(pw, channels):
    x = noise((3, 40, 90, channels), "u1")[::-1, ::-1, 3:80]
    room = dirty((3, 35, 70, channels), "u1")
    with taking("pixels"):
        check(pw, _resize(x, (35, 61), method="cubic"), out=room[:, ::-1, 4:65])
    assert (room[:, :, :4] == 77).all()
    assert (room[:, :, 65:] == 77).all()


def test_the_greatest_overshoot_saturates(pw, channels):
    x = np.random.default_rng(0).integers(0, 2, (40, 200, channels), np.uint8) * np.uint8(255)
    for method in ("lanczos3", "cubic_sharp"):
        check(pw, _resize(x, (57, 301), method=method))


def test_a_constant_stays_exact(pw, channels):
    pixel = np.array([255, 1, 128, 77], np.uint8)[:channels]
    for shape in [(5, 23), (37, 171), (70, 290)]:
        y = _resize(np.tile(pixel, (50, 200, 1)), shape, method="lanczos3").run(pw)
        assert (y == pixel).all()


def test_rounding_is_to_the_nearest_without_bias(pw, channels):
    x = noise((120, 200, channels), "u1") // 2 + 64
    for one in [
        _resize(x, (60, 100), method="area"),  # a quarter of these are ties
        _resize(x, (180, 300)),
        _resize(x, (47, 171), method="cubic"),
        _resize(x, (100, 21), method="lanczos3"),
    ]:
        error = one.run(pw) - one.run(reference)
        assert abs(error.mean()) < 0.02, one
        assert abs(error).max() < 0.55, one
