"""sample and warp beside scipy.ndimage, and boundaries beside numpy.pad."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from ..contract.test_interface import assert_examples_run
from ..support.arrays import BOUNDARIES, noise, scattered, turn

ORDERS = {"nearest": 0, "linear": 1, "spline3": 3}
MODES = dict(
    zip(BOUNDARIES, ["grid-constant", "nearest", "reflect", "mirror", "grid-wrap"], strict=True)
)
SHAPES = [(37,), (19, 23), (14, 16, 15)]


def _options(method, boundary):
    ours = {"method": method, "boundary": boundary, "fill": 0.4}
    theirs = {"order": ORDERS[method], "mode": MODES[boundary], "cval": 0.4}
    # SciPy's splines pad by 12 pixels, which leaves 0.268**12 = 1.4e-7 of an edge on each axis.
    # Otherwise positions up to 64 differ by a rounding or two, 1e-14, times a slope of 2 an axis.
    return ours, theirs, {"nearest": 0, "linear": 1e-13, "spline3": 1e-6}[method]


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("method", ORDERS)
def test_map_coordinates(both, method, boundary):
    ours, theirs, tolerance = _options(method, boundary)
    for shape in SHAPES:
        x, coords = noise(shape), scattered(shape, 300, margin=25 if len(shape) < 3 else 5)
        expected = ndimage.map_coordinates(x, coords, **theirs)
        for module in both:
            assert_allclose(module.sample(x, coords, **ours), expected, 0, tolerance)


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("method", ORDERS)
def test_affine_transform(both, method, boundary):
    ours, theirs, tolerance = _options(method, boundary)
    for shape in SHAPES[1:]:
        x, matrix, new = noise(shape), turn(len(shape), 0.4, 1.7, -1.3), (9, 11, 7)[: len(shape)]
        expected = ndimage.affine_transform(x, matrix, output_shape=new, **theirs)
        for module in both:
            assert_allclose(module.warp(x, matrix, new, **ours), expected, 0, tolerance)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_spline_on_short_axes_is_that_of_the_padded_array(both, boundary):
    fill = {"constant_values": 0.4} if boundary == "constant" else {}
    for shape in [(1,), (2,), (3,), (4,), (5,), (1, 2), (3, 1), (2, 4)]:
        x, coords = noise(shape), scattered(shape, 50, margin=9)
        expected = ndimage.map_coordinates(np.pad(x, 50, boundary, **fill), coords + 50)
        for module in both:
            y = module.sample(x, coords, method="spline3", boundary=boundary, fill=0.4)
            assert_allclose(y, expected, 0, 1e-12)


def test_the_docstring_example_of_linear_operator():
    assert_examples_run("linear_operator")
