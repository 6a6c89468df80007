"""Where pywarp.ndimage departs from SciPy, on purpose; and what needs no SciPy to check."""

import doctest
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pywarp import ndimage

from ..support.arrays import noise
from ..support.routes import taking


@pytest.mark.parametrize("name", ndimage.__all__)
def test_docstring_examples(name):
    function = getattr(ndimage, name)
    examples = doctest.DocTestParser().get_doctest(function.__doc__, {}, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(examples) == (0, 2)
    assert b"._" not in pickle.dumps(function)


@pytest.mark.parametrize("mode", ["constant", "wrap"])
@pytest.mark.parametrize("order", [0, 1, 3])
def test_zoom_ends_on_the_last_pixel(pw, order, mode):
    assert_allclose(pw.ndimage.zoom(np.arange(8.0), 26 / 8, order=order, mode=mode)[-1], 7, 1e-14)


def test_order_0_copies_every_integer(pw):
    x = np.array([2**53 + 1, 2**63 - 1, -(2**63)])
    assert_array_equal(pw.ndimage.shift(x, 1, order=0, mode="grid-wrap"), np.roll(x, 1))
    assert_array_equal(
        pw.ndimage.map_coordinates(x.reshape(3, 1, 1, 1), [[0, 1]] * 4, order=0, mode="nearest"),
        x[:2],
    )
    assert pw.ndimage.shift(x, 1, order=0, cval=1e30)[0] == 2**63 - 1


def test_the_output_may_be_the_input(pw):
    for shape in ((5,), (2, 2, 2, 5)):
        x = noise(shape)
        expected = pw.ndimage.shift(x, 0.5, order=1, mode="nearest")
        assert_array_equal(pw.ndimage.shift(x, 0.5, x, order=1, mode="nearest"), expected)


def test_grid_mode_holds_for_complex_input(pw):
    x, options = noise((4, 5)), {"mode": "nearest", "grid_mode": True}
    assert_allclose(pw.ndimage.zoom(1j * x, 2, **options).imag, pw.ndimage.zoom(x, 2, **options))


def test_a_short_axis_is_filtered_exactly(pw):
    assert_allclose(pw.ndimage.spline_filter(np.ones(2), 5, mode="reflect"), 1, 1e-14)


def test_a_tap_of_no_weight_is_not_read(pw):
    x = np.array([1, 2, np.nan, 4])
    assert_array_equal(pw.ndimage.shift(x, 1, order=1), [0, 1, 2, np.nan])
    y = pw.ndimage.shift(np.ones(3), -1, order=1, mode="grid-constant", cval=np.nan)
    assert_array_equal(y, [1, 1, np.nan])


def test_a_nan_spreads_only_along_the_axes_that_move(pw):
    x = np.ones((9, 9, 2))
    x[4, 4, 0] = np.nan
    for y in (pw.ndimage.zoom(x, (2, 2, 1)), pw.ndimage.rotate(x, 30, mode="mirror")):
        assert np.isnan(y[..., 0]).all()
        assert_allclose(y[..., 1], 1)


def test_a_nan_cval_marks_the_outside_or_everything(pw):
    for shape in ((6,), (6, 2, 2, 2)):
        y = pw.ndimage.shift(np.ones(shape), 0.5, cval=np.nan)
        assert_allclose(y, np.where(np.indices(shape).all(0), 1, np.nan))
    assert np.isnan(pw.ndimage.shift(np.ones(6), 0.5, mode="grid-constant", cval=np.nan)).all()
    assert_allclose(pw.ndimage.shift(np.ones(6), 0.5, mode="nearest", cval=np.nan), 1)


def test_padding_is_not_cast(pw):
    x, options = noise(20, "u1"), {"mode": "grid-constant", "cval": -1, "output": "f8"}
    assert_allclose(pw.ndimage.shift(x, 2.5, **options), pw.ndimage.shift(1.0 * x, 2.5, **options))


def test_extreme_positions(pw):
    x = np.array([3, 4, 5], np.int32)
    assert_array_equal(pw.ndimage.affine_transform(x, [0], 1, order=1), [4, 4, 4])
    y = pw.ndimage.map_coordinates(x, [[1e30, np.inf, np.nan]], order=1, mode="nearest", cval=9)
    assert_array_equal(y, [5, 5, 0])
    assert_array_equal(pw.ndimage.shift(x, -1e300, mode="nearest"), [5, 5, 5])
    assert_array_equal(pw.ndimage.map_coordinates(x, [[-1e-300, 0]], order=1), [0, 3])
    assert_array_equal(pw.ndimage.zoom([0, 1], 49.5, order=0)[48:50], [0, 1])


def test_conversions_round_and_saturate(pw):
    assert_array_equal(pw.ndimage.zoom([1.7, -1.7, 2.5], 1, output="u1"), [2, 0, 3])
    assert_array_equal(pw.ndimage.shift([1, 2, 3], np.uint8(1), order=0), [0, 1, 2])


@pytest.mark.parametrize("order", range(6))
def test_a_bool_is_true_from_1_less_rounding(pw, order):
    for shape in ((9, 40), (3, 3, 3, 9)):
        assert pw.ndimage.zoom(np.ones(shape, bool), 1.7, order=order).all()
    y = pw.ndimage.map_coordinates([0.0, -2], [[0, 0.4, 0.6, 1, 2]], bool, min(order, 1), cval=0.9)
    assert y.tolist() == [False, False, True, True, False]


def test_a_constant_stays_whole_in_an_integer_filter(pw):
    for order in range(2, 6):
        assert_array_equal(pw.ndimage.spline_filter(np.full((6, 7), 100, "u1"), order, "u1"), 100)


def test_empty_arrays(pw):
    assert pw.ndimage.zoom(np.ones((4, 4)), (0.1, 2)).shape == (0, 8)
    assert pw.ndimage.rotate(np.ones((0, 4, 5)), 90, (1, 2)).shape == (0, 5, 4)
    assert pw.ndimage.shift(np.ones((0, 4)), 1, mode="mirror").shape == (0, 4)
    assert pw.ndimage.spline_filter(np.ones((0, 4))).shape == (0, 4)
    assert_array_equal(pw.ndimage.map_coordinates(np.ones((0, 4)), [[0], [0]], cval=3), [3])
    with pytest.raises(ValueError, match="no pixel"):
        pw.ndimage.map_coordinates(np.ones((0, 4)), [[0], [0]], mode="mirror")


@pytest.mark.cpu_only
def test_the_fast_paths_serve(pw):
    x = noise((100, 300, 3), "u1")
    with taking("trimmed", "direct"):
        ndimage.rotate(x, 30, order=1)
    with taking("aligned", "sweeps"):
        ndimage.zoom(x, (2, 0.7, 1))
    with taking("aligned", "byte picks"):
        ndimage.zoom(x, (2, 0.7, 1), order=0, mode="nearest")
