"""Every dtype in and out, integer rounding, and the precision of positions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ..support import reference, typical
from ..support.arrays import (
    COMPLEXES,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    METHODS,
    NUMBERS,
    RESIZE_METHODS,
    dirty,
    noise,
    scattered,
    turn,
)
from ..support.calls import DIFFERENTIABLE, OPERATORS, call
from ..support.compare import assert_matches, check

GENERAL = ("resize", "sample", "warp")


@pytest.mark.parametrize("source", [*NUMBERS, "?"])
@pytest.mark.parametrize("operator", GENERAL)
def test_every_pair_of_dtypes(pw, operator, source):
    one = typical.named(operator, source, channels=1)
    if source in FLOATS + COMPLEXES:
        one = one.on(one.first * 300)
    targets = COMPLEXES if source in COMPLEXES else NUMBERS + ("?",) * (source == "?")
    for method in ["nearest"] if source == "?" else ["nearest", "cubic"]:
        expected = one.replace(method=method).run(reference)
        for target in targets:
            check(pw, one.replace(method=method, dtype=target), expected)


@pytest.mark.parametrize("source", NUMBERS)
@pytest.mark.parametrize("operator", GENERAL)
def test_every_dtype_swapped_and_unaligned(pw, operator, source):
    one = typical.named(operator, source, channels=1)
    for method in ("nearest", "linear"):
        expected = one.replace(method=method).run(reference)
        for layout in ("swapped", "odd_strides"):
            laid_out = one.on(LAYOUTS[layout](one.first)).replace(method=method)
            check(pw, laid_out, expected)
            check(pw, one.replace(method=method), expected, dirty(expected.shape, source, layout))


@pytest.mark.parametrize("operator", GENERAL)
def test_out_chooses_the_dtype(pw, operator):
    one, shape = typical.forward(operator, "u1")
    for dtype in ("f4", ">f8", "i2", "c8"):
        out = one.run(pw, out=dirty(shape, dtype))
        assert_matches(one.replace(dtype=dtype), out, one.run(reference))


@pytest.mark.parametrize("operator", DIFFERENTIABLE)
def test_geometry_of_any_real_dtype(pw, operator):
    names = OPERATORS[operator][1]
    for one in typical.family(operator, channels=1):
        for dtype in ("f2", "f4", ">f4", "i1", "u2", "i8"):
            cast = {name: np.abs(one.arguments[name]).astype(dtype) for name in names}
            check(pw, one.replace(**cast))


@pytest.mark.parametrize("operator", ["sample", "sample_bilinear", "sample_lanczos", "warp"])
def test_gradients_with_mixed_dtypes(pw, operator):
    for source in ("u1", "i4", "f2", "f8", "c8"):
        one, shape = typical.forward(operator, source, channels=1)
        for dtype in ("f2", "f4", "f8", "c8", "c16"):
            check(pw, one.gradient(noise(shape, dtype, seed=1)))


@pytest.mark.parametrize("method", METHODS)
def test_complex_is_two_reals(pw, method):
    x, coords = noise((6, 7), "c16"), scattered((6, 7), 30)
    y = pw.sample(x, coords, method=method, fill=2 - 3j)
    assert_allclose(y.real, pw.sample(x.real, coords, method=method, fill=2), 0, 1e-13)
    assert_allclose(y.imag, pw.sample(x.imag, coords, method=method, fill=-3), 0, 1e-13)
    check(pw, call("sample", x=x.real, coords=coords, method=method, fill=2 - 3j, dtype="c16"))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_constant_image_stays_constant(pw, dtype):
    limits = np.iinfo(dtype)
    for value in {
        max(limits.min, 1 - 2**40),
        1,
        101,
        min(limits.max, 2**40) - 1,
        min(limits.max, 2**40 - 1),
    }:
        x = np.full((9, 45, 3), value, dtype)
        for method in RESIZE_METHODS:
            for shape in [(13, 50), (2, 7)]:
                assert_array_equal(pw.resize(x, shape, axes=(0, 1), method=method), value)
        for method in METHODS:
            y = pw.warp(x, turn(2, 0.1), (5, 40), axes=(0, 1), method=method, boundary="reflect")
            assert_array_equal(y, value)


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4"])
def test_a_constant_survives_thousands_of_taps(pw, dtype):
    value = np.iinfo(dtype).max - 1
    for old, new in [((3000, 40), (2, 33)), ((20, 30_000), (19, 3)), ((700, 700), (11, 11))]:
        for method in ("linear", "lanczos3", "area"):
            assert_array_equal(pw.resize(np.full(old, value, dtype), new, method=method), value)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "i4"])
def test_rounding_has_no_bias(pw, dtype):
    x = noise((60, 200), dtype) // 2
    for one in [
        call("resize", x=x, shape=(30, 200), method="area"),  # half of these are ties
        call("resize", x=x, shape=(30, 100), method="area"),
        call("resize", x=x, shape=(120, 400)),
        call("resize", x=x, shape=(47, 171), method="cubic"),
        call("warp", x=x, matrix=turn(2, 0, 1, [0, 0.5])),
        call("warp", x=x, matrix=turn(2, 0.05, 0.9, 2.3)),
    ]:
        expected = np.maximum(one.run(reference), np.iinfo(dtype).min)
        # Roundings deviate by 0.29 (ties by 0.5), so the mean of 3,000 or more by 0.006: 5 sigma.
        # Sending ties up would add 0.125 or more.
        assert abs(np.mean(one.run(pw) - expected)) < 0.03, one


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_round_to_even_and_saturate(pw, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    pairs = [
        (0.5, 0),
        (1.5, 2),
        (2.5, 2),
        (2.51, 3),
        (-1.5, max(-2, low)),
        (np.nan, 0),
        (np.inf, high),
        (-np.inf, low),
        (1e30, high),
        (-1e30, low),
        (high + 1.0, high),
    ] * 4
    values, expected = map(list, zip(*pairs, strict=True))
    for source in ("f4", "f8"):
        x = np.array(values, source)
        for method in ("nearest", "linear"):
            assert (
                pw.sample(x, [np.arange(len(x))], method=method, dtype=dtype).tolist() == expected
            )
            y = pw.resize(x[None], (2, len(x)), method=method, dtype=dtype)
            assert y.tolist() == [expected] * 2


@pytest.mark.parametrize(
    ("source", "target"), [("i8", "u8"), ("u8", "i8"), ("i8", "i4"), ("u8", "u1")]
)
def test_nearest_converts_wide_integers_exactly(pw, source, target):
    values = [np.iinfo(source).min, 5, 2**53 + 1, 2**63 - 1, np.iinfo(source).max]
    expected = [min(max(value, np.iinfo(target).min), np.iinfo(target).max) for value in values]
    x = np.array(values, source)
    assert pw.sample(x, [np.arange(5)], method="nearest", dtype=target).tolist() == expected
    assert pw.resize(x, 10, method="nearest", dtype=target)[::2].tolist() == expected


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_interpolating_the_largest_integers_does_not_wrap(pw, dtype):
    x = np.full(4, np.iinfo(dtype).max, dtype)
    assert_allclose(pw.resize(x, 7, method="cubic").astype(float), float(x[0]), 1e-15)
    assert_allclose(pw.sample(x, [[1.5]], method="cubic").astype(float), float(x[0]), 1e-15)


@pytest.mark.large
def test_float16_conversions_are_numpys(pw):
    halves = np.arange(2**16, dtype="u2").view("f2")
    finite = np.unique(halves[np.isfinite(halves)]).astype("f4")
    between = np.r_[(finite[1:] + finite[:-1]) / 2, np.float32([65519.9, 65520, 1e9, -1e9, 1e-9])]
    for x, dtype in [
        (halves, "f4"),
        (halves, "f8"),
        (between, "f2"),
        (between.astype("f8") * (1 + 1e-12), "f2"),
    ]:
        with np.errstate(over="ignore", invalid="ignore"):
            expected = x.astype(dtype)
        assert_array_equal(pw.sample(x, [np.arange(len(x))], dtype=dtype), expected)
        assert_array_equal(pw.resize(x[None], (2, len(x)), dtype=dtype)[1], expected)


def test_float16_adjoints_sum_in_float32(pw):
    gy = np.ones(5000, "f2")  # a float16 sum of ones stops at 2048
    assert pw.sample_backward(gy, (1,), [np.zeros(5000)]) == 5000
    assert pw.resize_backward(gy, (1,)) == 5000
    assert (
        pw.roi_warping_backward(gy.reshape(50, 1, 10, 10), (1, 1, 1, 1), np.zeros((50, 5))) == 5000
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_copies_keep_every_bit(pw, dtype):
    x = np.array([[[[-0.0, np.nan, -np.nan, np.finfo(dtype).smallest_subnormal] * 9]]], dtype)
    for y in [
        pw.resize(x, 2, axes=2, method="nearest")[:, :, 1],
        pw.sample(x, [np.arange(36)], axes=3, method="nearest"),
        pw.shift(x, 1),
        pw.assemble_2d(x, 1),
    ]:
        assert y.tobytes() == x.tobytes()
