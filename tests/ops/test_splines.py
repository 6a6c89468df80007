"""Splines of every order, and their prefilter by itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ..support import reference
from ..support.arrays import BOUNDARIES, LAYOUTS, SPLINES, dirty, noise, scattered, turn
from ..support.calls import call
from ..support.compare import check
from ..support.reference.kernels import b_spline
from ..support.routes import taking

ORDERS = range(2, 6)
# A filter of order 5 multiplies rounding by 7.5 on each axis, and a solve has some ten roundings.
ROUNDING = {"f8": 7.5**2 * 10 * 2.0**-53, "f4": 7.5**2 * 10 * 2.0**-24}


@pytest.mark.parametrize("method", SPLINES)
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_values_derivatives_and_gradients(pw, method, boundary):
    for lengths, dtype in (((1,), "f8"), ((2, 3), "f8"), ((4, 110), "f4"), ((5, 6, 7), "f8")):
        coords = np.c_[scattered(lengths, 40, margin=4), scattered(lengths, 20, margin=70)]
        coords[:, ::3] = np.rint(2 * coords[:, ::3]) / 2
        options = {"coords": coords, "method": method, "boundary": boundary, "fill": 0.5}
        forward, gy = call("sample", x=noise(lengths, dtype), **options), noise(60, dtype, 1)
        for one in forward.family(gy):
            check(pw, one)
        for orders in ((1, 0, 2), (2, 1, 0)):
            derived = forward.replace(derivative=orders[: len(lengths)])
            check(pw, derived)
            check(pw, derived.adjoint(gy))


@pytest.mark.parametrize("method", SPLINES[4:])
def test_a_b_spline_smooths_an_axis_that_the_matrix_leaves_alone(pw, method):
    matrix = np.eye(3, 4)
    matrix[1:, 1:] = turn(2)
    for own in (matrix, np.eye(3, 4)):
        check(pw, call("warp", x=noise((5, 6, 7)), matrix=own, method=method))


@pytest.mark.parametrize("method", SPLINES[4:])
def test_a_b_spline_reads_only_its_own_taps(pw, method):
    x, positions = np.zeros(20), np.arange(3, 17, 0.25)
    x[10] = np.nan
    reached = abs(positions - 10) < (int(method[-1]) + 1) / 2
    assert (np.isnan(pw.sample(x, [positions], method=method)) == reached).all()
    assert (np.isnan(pw.warp(x, [[0.25, 3]], positions.shape, method=method)) == reached).all()


@pytest.mark.cpu_only
@pytest.mark.parametrize("method", SPLINES)
def test_an_aligned_matrix_is_separable(pw, method):
    x, matrix = noise((20, 50), "f4"), np.array([[0.4, 0, -5.1], [0, -0.75, 55]])
    for boundary in BOUNDARIES:
        options = {"shape": (70, 80), "method": method, "boundary": boundary, "fill": 2}
        forward = call("warp", x=x, matrix=matrix, **options)
        for one in (forward, forward.adjoint(noise((70, 80), "f4"))):
            with taking("aligned"):
                check(pw, one)


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_filter_solves_its_system(pw, order, boundary):
    shapes = [(1, 2), (3, 4), (5, 97), (98, 35), (131, 3)]
    for shape, dtype in zip(shapes, ("f8", "f8", "f4", "f8", "f4"), strict=True):
        x, gy = noise(shape, dtype), noise(shape, dtype, 1)
        options = {"order": order, "boundary": boundary}
        c = pw.spline_filter(x, **options, fill=0.75)
        assert c.dtype == dtype
        expected = reference.spline_filter(x, **options, fill=0.75)
        assert_allclose(c, expected, 0, ROUNDING[dtype])
        back = pw.warp(c, np.eye(2, 3), method=f"bspline{order}", boundary=boundary, fill=0.75)
        assert_allclose(back, x, 0, ROUNDING[dtype])
        adjoint, linear = pw.spline_filter_backward(gy, **options), pw.spline_filter(x, **options)
        assert abs(np.vdot(linear, gy) - np.vdot(x, adjoint)) < ROUNDING[dtype] * x.size


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("boundary", BOUNDARIES[2:])
def test_filtering_first_is_the_spline_where_the_boundary_repeats(pw, order, boundary):
    x, coords = noise((7, 9)), scattered((7, 9), 50, margin=12)
    c = pw.spline_filter(x, order, boundary=boundary)
    y = pw.sample(c, coords, method=f"bspline{order}", boundary=boundary)
    expected = pw.sample(x, coords, method=f"spline{order}", boundary=boundary)
    assert_allclose(y, expected, 0, ROUNDING["f8"])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_filter_on_some_axes_in_any_layout(pw, layout):
    x, boundaries = LAYOUTS[layout](noise((3, 6, 2, 40, 2), "c16")), ("constant", "wrap", "edge")
    colour = noise((3, 2), "c16", 1)
    options = {"boundary": boundaries, "axes": (1, 3, -1), "fill": colour}
    expected = reference.spline_filter(x, 4, **options)
    assert_allclose(pw.spline_filter(x, 4, **options), expected, 0, 8 * ROUNDING["f8"])
    if x.flags.writeable and layout != "zero_strides":
        assert pw.spline_filter(x, 4, **options, out=x) is x
        assert_allclose(x, expected, 0, 8 * ROUNDING["f8"])


def test_filter_dtypes(pw):
    for source, wanted, result in [
        ("u1", None, "f4"),
        (">i2", None, "f4"),
        ("i4", None, "f8"),
        ("f2", None, "f2"),
        ("f8", "f4", "f4"),
        ("f4", "c16", "c16"),
        ("u1", "i4", "i4"),
    ]:
        x = abs(noise((6, 40), "i1")).astype(source)
        c = pw.spline_filter(x, boundary="edge", dtype=wanted)
        assert c.dtype == result
        expected = reference.spline_filter(x, boundary="edge")
        slack = 0.5 if result == "i4" else 9 * 128 * np.finfo(result).eps
        assert_allclose(c, expected, 0, slack + 256 * ROUNDING["f4"])
        assert (
            pw.spline_filter(x, boundary="edge", out=dirty(x.shape, result, "strided")) == c
        ).all()
    assert pw.spline_filter(np.ones((0, 4)), boundary="edge", axes=1).shape == (0, 4)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_filter_keeps_the_lowest_float(pw, dtype):
    x = np.full((9, 40), np.finfo(dtype).min)
    for order in ORDERS:
        assert_allclose(pw.spline_filter(x, order, boundary="reflect"), x, ROUNDING[dtype])


@pytest.mark.cpu_only
@pytest.mark.parametrize("shape", [(1100, 1030), (3, 20000), (40, 50, 70), (70, 900, 3)])
def test_filter_in_strips_and_threads(pw, shape, set_threads):
    x, results = noise(shape, "f4"), []
    for threads in (1, 3):
        set_threads(threads)
        with taking("sweeps"):
            results.append(pw.spline_filter(x, 5, boundary="wrap", axes=(0, 1)))
    assert np.array_equal(*results)
    back = results[0].astype("f8")
    for axis in (0, 1):
        back = sum(b_spline(5, lag) * np.roll(back, lag, axis) for lag in range(-2, 3))
    assert_allclose(back, x, 0, ROUNDING["f4"])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"order": 1}, "order in"),
        ({"order": 3.0}, "order is an integer"),
        ({"boundary": "mirror"}, "boundary in"),
        ({"boundary": ("edge",)}, "one for each of 2 axes"),
        ({"axes": (1, 0)}, "ascending"),
        ({"fill": np.nan}, "a finite fill"),
        ({"x": np.ones((2, 2), bool)}, "bool image"),
        ({"x": np.ones((0, 2))}, r"x.shape\[0\] >= 1"),
        ({"x": np.array(1.0)}, "from 1 to x.ndim"),
    ],
)
def test_filter_refusals(pw, changes, words):
    with pytest.raises(pw.InvalidType, match=words):
        pw.spline_filter(**({"x": np.ones((2, 2)), "boundary": "edge"} | changes))
