"""A tap of weight zero is not read, so NaN and inf reach only what they have weight in."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ..support import typical
from ..support.arrays import BOUNDARIES, METHODS, RESIZE_METHODS, as_grid, noise, smooth, turn
from ..support.calls import OPERATORS, call
from ..support.compare import check

BAD = (np.nan, np.inf, -np.inf)


def _check_spoiled(pw, forward):
    """With bad values in `x`, then in `gy`; at the ends too, where padding taps would read."""
    gy = noise(forward.run(pw).shape, forward.first.dtype, seed=1)
    for one in (forward, forward.adjoint(gy)):
        for bad in BAD[:2]:
            spoiled = one.first.copy()
            spoiled.flat[[0, -1, spoiled.size // 2 + 7, spoiled.size // 3]] = bad, bad, bad, -bad
            check(pw, one.on(spoiled))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("operator", OPERATORS)
def test_every_operator(pw, operator, dtype):
    _check_spoiled(pw, typical.named(operator, dtype))


@pytest.mark.parametrize("method", RESIZE_METHODS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_resize_by_ratios_that_land_on_pixels(pw, method, dtype):
    for shape, axes in [((9, 51), (0, 1)), ((9, 51, 3), (0, 1))]:
        forward = call("resize", x=noise(shape, dtype), axes=axes, method=method)
        _check_spoiled(pw, forward.replace(shape=(27, 17), antialias=False))
        _check_spoiled(pw, forward.replace(shape=(3, 17)))
        _check_spoiled(pw, forward.replace(shape=(17, 101), align_corners=method != "area"))


@pytest.mark.parametrize("method", METHODS[:-1])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_whole_positions_among_fractional_ones(pw, method, dtype):
    for lengths, channels in [((12, 50), 1), ((12, 50), 3), ((8, 20), 17), ((6, 7, 24), 1)]:
        x, axes = noise((*lengths, channels), dtype), tuple(range(len(lengths)))
        coords = np.rint(2 * smooth(lengths, lengths)) / 2
        _check_spoiled(pw, call("sample", x=x, coords=coords, axes=axes, method=method))
    x, matrix = noise((12, 50), dtype), turn(2, 0, 0.5, 3)
    _check_spoiled(pw, call("warp", x=x, matrix=matrix, method=method, boundary="edge"))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("channels", [1, 20])
def test_boxes_and_grids_on_whole_pixels(pw, dtype, channels):
    x = noise((1, channels, 8, 16), dtype)
    rois = np.array([[0, 0, 0, 16, 8], [0, 2, 1, 10, 5], [0, -8, -4, 24, 12]], float)
    boxes = {"x": x, "rois": rois, "output_shape": (8, 16)}
    _check_spoiled(pw, call("roi_warping", **boxes))
    _check_spoiled(pw, call("roi_align", **boxes, aligned=True))
    _check_spoiled(pw, call("grid_sample", x=x, grid=as_grid(np.indices((8, 16)), (8, 16), 1)))


@pytest.mark.parametrize("fill", BAD)
@pytest.mark.parametrize("method", METHODS[:-1])
def test_a_fill_that_is_not_finite(pw, method, fill):
    x = noise((7, 20), "f4")
    assert_array_equal(pw.warp(x, np.eye(2, 3), method=method, fill=fill), x)
    check(pw, call("warp", x=x, matrix=turn(2, 0, 1, [0, 1.5]), method=method, fill=fill))
    for boundary in BOUNDARIES[1:]:
        assert np.isfinite(pw.warp(x, turn(2), method=method, boundary=boundary, fill=fill)).all()


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_nan_coordinate_takes_no_part_in_gradients(pw, boundary):
    x, coords = noise((5, 6)), np.array([[np.nan, 1.5], [2.5, np.nan]])
    for method in METHODS:
        forward = call("sample", x=x, coords=coords, method=method, boundary=boundary)
        assert np.isnan(forward.run(pw)).all()
        assert np.isnan(forward.run(pw, derivative=(0, 2))).all()
        for one in forward.family(np.array([np.inf, np.nan]))[1:]:
            assert_array_equal(one.run(pw), 0)


def test_derivatives_skip_taps_of_weight_zero(pw):
    x = np.array([[np.nan] * 5, [0, 1, np.nan, 5, np.nan], [np.nan] * 5])
    assert pw.sample(x, [[1], [0.5]], derivative=(0, 1)) == 1
    assert pw.sample(x, [[1], [2]], derivative=(0, 1), method="cubic") == 2
    assert pw.sample(x, [[0.5], [0.5]], derivative=(0, 2)) == 0
    assert_array_equal(pw.sample_backward_coords(np.ones(1), x, [[1], [0.5]]), [[np.nan], [1]])


def test_the_parts_of_a_complex_number_do_not_mix(pw):
    x = np.array([complex(np.inf, 1), complex(2, 3), complex(4, np.nan)])
    for y in (pw.sample(x, [[0.5, 1.5]]), pw.resize(x, 5, align_corners=True)[1::2]):
        assert_array_equal([y.real, y.imag], [[np.inf, 3], [2, np.nan]])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_large_values_of_opposite_sign_do_not_overflow(pw, dtype):
    x = np.tile(np.array([1, -1], dtype) * np.finfo(dtype).max * 0.75, (1, 1, 4, 20))
    for y in [
        pw.warp(x, turn(2, 0, 1, 0.25), axes=(2, 3)),
        pw.resize_images(x, (5, 57)),
        pw.roi_warping(x, [[0, 0, 0, 39, 3]], (5, 57)),
    ]:
        assert np.isfinite(y).all()
