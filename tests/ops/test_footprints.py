"""What antialiasing, "area" and "sum" promise under a map."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pywarp import InvalidType, matrices

from ..support.arrays import BOUNDARIES, noise, smooth, turn

KERNELS = ("linear", "cubic", "cubic_sharp", "lanczos3")
FOOTPRINTS = [{"method": "area"}, {"method": "sum"}, {"antialias": True}]


@pytest.mark.parametrize("scale", [0.23, 1, 2.7])
@pytest.mark.parametrize("tilt", [0, 0.002])
def test_a_sum_keeps_the_total(pw, scale, tilt):
    x = noise((40, 50)) + 1
    matrix = matrices.affine(x.shape, rotate=33, scale=scale)
    matrix[2, :2] = tilt, -tilt
    matrix, shape = matrices.enclose(matrix, x.shape)
    assert_allclose(pw.warp(x, matrix, shape, method="sum").sum(), x.sum(), rtol=1e-12)


def test_a_sum_keeps_the_total_under_a_field(pw):
    x = np.pad(noise((30, 34)) + 1, 4)
    coords = smooth(x.shape, (25, 61))
    assert_allclose(pw.sample(x, coords, method="sum").sum(), x.sum(), rtol=1e-12)
    field = np.float32(coords - np.indices(coords.shape[1:]))
    assert_allclose(pw.deform(x, field, method="sum").sum(), x.sum(), rtol=1e-12)


def test_a_sum_keeps_the_total_across_a_seam(pw):
    x, (rows, columns) = noise((9, 24)) + 1, np.indices((9, 16))
    coords = rows, (1.5 * columns + 0.7 * rows + 11) % 24
    y = pw.sample(x, coords, method="sum", boundary=("constant", "wrap"))
    assert_allclose(y.sum(), x.sum(), rtol=1e-12)


def test_a_sum_of_integers_is_float64(pw):
    x = np.full((6, 6), 200, np.uint8)
    for y in pw.resize(x, (2, 2), method="sum"), pw.warp(x, turn(2, 0, 3, 1), (2, 2), method="sum"):
        assert_array_equal(y, np.full((2, 2), 1800.0), strict=True)
    assert (pw.resize(x, (2, 2), method="sum", dtype="u1") == 255).all()


@pytest.mark.parametrize("method", KERNELS)
def test_a_zone_plate_does_not_alias(pw, method):
    """At radius r it has r / 400 cycles a pixel, and the output can hold 0.1."""
    radius = np.hypot(*(np.indices((240, 240)) - 119.5))
    plate, shape = np.cos(np.pi * radius**2 / 400), (48, 48)
    matrix = matrices.affine(plate.shape, shape, rotate=25, scale=0.2)
    ring = abs(pw.warp(radius, matrix, shape) - 82) < 3
    assert abs(pw.warp(plate, matrix, shape, method=method)[ring]).max() > 0.8
    assert abs(pw.warp(plate, matrix, shape, method=method, antialias=True)[ring]).max() < 0.05


@pytest.mark.parametrize("method", KERNELS)
def test_antialiasing_is_plain_if_nothing_shrinks(pw, method):
    x = noise((20, 22))
    for matrix in turn(2, 0.4), turn(2, 0.4, 0.6, 3):
        y = pw.warp(x, matrix, method=method, antialias=True)
        assert_allclose(y, pw.warp(x, matrix, method=method), atol=1e-13)


@pytest.mark.parametrize("method", [*KERNELS, "area", "sum"])
def test_an_aligned_map_is_resize(pw, method):
    x, shape = noise((70, 30)), (13, 41)
    y = pw.warp(x, matrices.resizing(x.shape, shape), shape, method=method, antialias=True)
    assert_allclose(y[3:-3, 5:-5], pw.resize(x, shape, method=method)[3:-3, 5:-5], atol=1e-13)


def test_the_stretch_stops_at_64(pw):
    x = np.eye(1, 400, 200)[0]
    y = pw.warp(x, [[1000, 190]], 1, antialias=True)
    assert_allclose(y, (1 - 10 / 64) / 64)


@pytest.mark.parametrize("options", FOOTPRINTS, ids=str)
def test_a_quarter_turn_reads_no_neighbour(pw, options):
    x = noise((7, 7))
    x[2, 3] = np.nan
    y = pw.warp(x, turn(2, np.pi / 2, 1, (6, 0)), fill=np.nan, **options)
    assert_allclose(y, np.rot90(x, -1), atol=1e-15)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("scale", [90, 1e4, 1e12, 1e100])
@pytest.mark.parametrize("options", FOOTPRINTS[::2], ids=str)
def test_huge_footprints_keep_a_constant(pw, options, scale, boundary):
    for linear in turn(2, 0.3, scale), turn(2, 0.3) * [scale, 1 + scale * 1e-6, 0]:
        y = pw.warp(np.full((5, 6), 3.0), linear, (2, 3), boundary=boundary, fill=3, **options)
        assert_allclose(y, 3)


def test_a_huge_footprint_holds_the_total_or_the_mean(pw):
    x, matrix = noise((5, 6)), turn(2, 0.3, 1e9)
    assert_allclose(pw.warp(x, matrix, (2, 1), method="sum"), [[x.sum()], [0]], atol=1e-12)
    assert_allclose(pw.warp(x, matrix, (2, 2), method="area", boundary="wrap"), x.mean())


def test_a_footprint_of_no_area(pw):
    x, flat = noise((9, 9)), np.array([[0.3, 0.7, 1.1], [0.6, 1.4, 0.2]])
    assert_array_equal(pw.warp(x, flat, method="area"), pw.warp(x, flat, method="nearest"))
    assert not pw.warp(x * np.nan, flat, method="sum").any()
    assert not pw.warp_backward(x, x.shape, flat, method="sum").any()


def test_a_footprint_on_the_horizon_is_undefined(pw):
    horizon, x = [[1, 0, 0], [0, 1, 0], [0, -0.3, 1]], np.ones((6, 6))
    y = pw.warp(x, horizon, method="area", boundary="edge")
    assert_allclose(y, np.tile([1, 1, 1, np.nan, 1, 1], (6, 1)))
    gx = pw.warp_backward(y, x.shape, horizon, method="area", boundary="edge")
    assert_allclose(gx.sum(), 30)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("options", [{"method": "area"}, {"method": "cubic", "antialias": True}])
def test_the_lowest_float_stays(pw, options, dtype):
    x = np.full((20, 20), np.finfo(dtype).min)
    y = pw.warp(x, turn(2, 0.3, 2.3), (9, 9), boundary="edge", **options)
    assert_allclose(y, x[:9, :9], rtol=1e-14)


@pytest.mark.large
@pytest.mark.parametrize("options", FOOTPRINTS, ids=str)
@pytest.mark.parametrize("boundary", ["constant", "wrap"])
def test_the_adjoint_of_a_call_in_many_bands(pw, options, boundary):
    x, gy = noise((1, 500, 600, 2)), noise((2, 300, 310, 2), seed=1)
    stack = np.array([turn(2, 0.5, 1.7, 50), turn(2, -0.2, 0.8, 90)])
    options = options | {"axes": (1, 2), "boundary": boundary}
    y, gx = (
        pw.warp(x, stack, (300, 310), **options),
        pw.warp_backward(gy, x.shape, stack, **options),
    )
    assert_allclose(np.vdot(y, gy), np.vdot(x, gx), rtol=1e-10)


@pytest.mark.large
def test_many_terms_on_one_pixel(pw):
    gy = np.full((900, 900), 0.1, np.float32)
    gx = pw.warp_backward(gy, (2, 2), turn(2, 0.3, 1e-4), method="area")
    assert_allclose(gx[0, 0], gy.sum(dtype=float), rtol=1e-7)


X, M = np.ones((4, 4)), np.eye(2, 3)
REFUSALS = {
    "derivative is None": lambda pw: pw.warp(X, M, antialias=True, derivative=(1, 0)),
    "antialias == False for a spline": lambda pw: pw.warp(X, M, method="bspline3", antialias=True),
    "antialias is True or False": lambda pw: pw.warp(X, M, antialias=1),
    "one or two spatial axes": lambda pw: pw.warp(X[None], np.eye(3, 4), method="area"),
    "points on 2 axes": lambda pw: pw.sample(X, np.ones((2, 5)), method="sum"),
    "at least 2 long": lambda pw: pw.deform(X, np.ones((2, 1, 5)), antialias=True),
    "a gradient by position": lambda pw: pw.warp_backward_matrix(X, X, M, method="area"),
    "'antialiased linear'": lambda pw: pw.deform_backward_field(X, X, [X, X], antialias=True),
    "'sum'": lambda pw: pw.sample_backward_coords(X, X, [X, X], method="sum"),
    "align_corners == False": lambda pw: pw.resize(X, (2, 2), method="sum", align_corners=True),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(pw, message):
    with pytest.raises(InvalidType, match=message):
        REFUSALS[message](pw)


def test_a_line_only_rounding_wide_has_no_length(pw):
    x, coords = np.arange(10.0, 20), [[0.3, 0.1 + 0.2, 0.3, 0.3, 0.1 + 0.2]]
    assert_array_equal(pw.sample(x, coords, method="area"), 10)
    assert_array_equal(pw.warp(x, [[1e-15, 1.3]], 4, method="area"), 11)
    assert pw.sample_backward(np.ones(5), x.shape, coords, method="area")[0] == 5


def test_a_sum_keeps_the_total_where_positions_snap_or_round(pw):
    barely = [[1 + 1e-11, 1e-11, -3], [-1e-11, 1 + 1e-11, -3]]
    assert_allclose(pw.warp(np.ones((50, 50)), barely, (56, 56), method="sum").sum(), 2500, 1e-12)
    x, far = np.zeros((40, 20040)), matrices.affine((40, 40), rotate=17)
    x[20, 20020], far[1, 2] = 1, far[1, 2] + 20000
    assert_allclose(pw.warp(x, far, (40, 40), method="sum").sum(), 1, 1e-12)


@pytest.mark.parametrize("boundary", BOUNDARIES[2:])
def test_many_periods_are_summed_exactly(pw, boundary):
    x, matrix = noise((4, 3)), turn(2, 0.3, 60, 150)
    y, padded = (
        pw.warp(x, matrix, (2, 2), method="sum", boundary=boundary),
        np.pad(x, (0, 300), boundary),
    )
    assert_allclose(y, pw.warp(padded, matrix, (2, 2), method="sum"), atol=1e-10)
    y = pw.warp(x[0], [[1651, 825]], 2, method="sum", boundary=boundary)
    assert_allclose(y, np.pad(x[0], (0, 3299), boundary).reshape(2, -1).sum(1), atol=1e-10)
