"""A boundary for each axis, a fill for each channel, and a warp of one axis."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ..support.arrays import BOUNDARIES, LAYOUTS, METHODS, noise, scattered, turn
from ..support.calls import call
from ..support.compare import check

MATRICES = [turn(2, 0.3, 1.4, -9), turn(2, 0, 1.4, -9.3)]


@pytest.mark.parametrize("method", [*METHODS, "spline4", "bspline5"])
def test_each_axis_has_its_own_boundary(pw, method):
    x = noise((19, 23), "f4")
    for names in (("edge", "wrap"), ("reflect", "constant"), ["constant", "edge"]):
        for matrix in MATRICES:
            forward = call("warp", x=x, matrix=matrix, method=method, boundary=names, fill=2)
            for one in forward.family(noise(x.shape, "f4", 1)):
                check(pw, one)


def test_only_an_axis_that_repeats_has_no_value_at_infinity(pw):
    x, coords = noise((4, 5)), [[np.inf, 1], [2, np.inf]]
    assert_array_equal(pw.sample(x, coords, boundary=("edge", "wrap")), [x[-1, 2], np.nan])


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "spline5"])
@pytest.mark.parametrize("dtype", ["u1", "f4", "c8"])
def test_a_colour(pw, method, dtype):
    for shape, axes, colours in [
        ((17, 19, 3), (0, 1), (3,)),
        ((2, 3, 17, 19), (2, 3), (2, 3)),
        ((2, 6, 7, 30), (1, 2), (30,)),
        ((3, 6, 2, 7), (1, 3), (3, 1)),
    ]:
        x, fill = noise(shape, dtype), noise(colours, dtype, 2)
        gy = noise(shape, "c8" if dtype == "c8" else "f4", 1)
        for matrix in (MATRICES[1], np.array([MATRICES[0]] * len(x)) if axes[0] else MATRICES[0]):
            forward = call("warp", x=x, matrix=matrix, axes=axes, method=method, fill=fill)
            check(pw, forward)
            check(pw, forward.gradient(gy))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_colour_follows_its_channel_in_any_layout(pw, layout):
    x, fill = LAYOUTS[layout](noise((2, 3, 5, 6, 4), "i8")), 2**62 + np.arange(24).reshape(2, 3, 4)
    coords = [[-9, np.nan], [0, 0]]
    y = pw.sample(x, coords, axes=(2, 3), method="nearest", fill=fill.tolist())
    assert_array_equal(y, np.stack([fill] * 2, 2))
    forward = call("sample", x=x, coords=scattered((5, 6), 30), axes=(2, 3), fill=fill % 99 * 2**30)
    for one in forward.family(noise((2, 3, 30, 4))):
        check(pw, one)


def test_a_listed_colour_is_exact(pw):
    fill = [2**64 - 1, 2**63 + 1, 1.0]
    y = pw.sample(np.zeros((1, 3), "u8"), [[-5]], axes=0, method="nearest", fill=fill)
    assert y.tolist() == [fill]


def test_a_complex_colour_around_a_real_image(pw):
    options = {"axes": (0, 1), "fill": np.array([1j, 2 - 3j]), "dtype": "c16", "method": "spline2"}
    forward = call("sample", x=noise((5, 6, 2)), coords=scattered((5, 6), 30), **options)
    check(pw, forward)
    check(pw, forward.gradient(noise((30, 2), "c16")))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fill": (1, 2)}, r"fill broadcasts to \(3,\)"),
        ({"fill": np.ones((4, 4, 3))}, "fill broadcasts"),
        ({"fill": (1, 256, 3)}, "fill is a value of uint8"),
        ({"fill": (1, 2.5, 3)}, "fill is a value of uint8"),
        ({"fill": (1, np.nan, 3)}, "fill is a value of uint8"),
        ({"fill": (1, 2j, 3), "dtype": "f4"}, "fill is a value of float32"),
        ({"fill": (1, 1e39, np.inf), "dtype": "f4"}, "fill is a value of float32"),
        ({"fill": (1, np.inf, 3), "dtype": "f4", "method": "spline2"}, "a finite fill"),
        ({"fill": ("a", "b", "c")}, "fill is a number"),
        ({"boundary": ("edge",) * 3}, "one for each of 2 axes"),
        ({"boundary": ("edge", "mirror")}, r"boundary\[1\] in"),
    ],
)
def test_refusals(pw, options, words):
    with pytest.raises(pw.InvalidType, match=words):
        pw.warp(np.zeros((4, 4, 3), "u1"), np.eye(2, 3), axes=(0, 1), **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_warp_of_one_axis(pw, method, boundary):
    x, options = noise((2, 37, 3), "f4"), {"shape": (50,), "axes": (1,)}
    for matrix in ([[0.83, -3.1]], [[0.9, -2], [0.004, 1]], [[[1.5, -9]], [[-0.7, 33.2]]]):
        forward = call("warp", x=x, matrix=np.array(matrix), method=method, boundary=boundary)
        for one in forward.replace(**options).family(noise((2, 50, 3), "f4", 1)):
            check(pw, one)


@pytest.mark.large
def test_a_warp_of_a_long_signal(pw):
    forward = call("warp", x=noise(300_000, "f4"), matrix=np.array([[0.9731, -2.5]]))
    for one in forward.family(noise(300_000, "f4", 1)):
        check(pw, one)
