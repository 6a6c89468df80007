"""Inputs that other resamplers get wrong. Forking is in test_processes.py."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pywarp import InvalidType

from ..support import reference, typical
from ..support.arrays import BOUNDARIES, METHODS, RESIZE_METHODS, noise, scattered
from ..support.calls import OPERATORS, call
from ..support.compare import check

WILD = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, 2.0**31, -(2.0**31)])


@pytest.mark.parametrize("method", RESIZE_METHODS)
def test_ones_stay_ones_up_to_the_edge(pw, method):
    for old, new in [(8, 26), *np.random.default_rng(0).integers(1, 200, (20, 2)).tolist()]:
        for antialias in (False, True):
            assert_allclose(
                pw.resize(np.ones(old), new, method=method, antialias=antialias), 1, 1e-14
            )


def test_the_edge_pixel_blends_with_the_fill(pw):
    assert_array_equal(pw.sample(np.ones(4), [np.arange(4) - 0.25]), [0.75, 1, 1, 1])


def test_nearest_resize_is_centred(pw):
    assert_array_equal(pw.resize(np.arange(10, 51, 10), 3, method="nearest"), [10, 30, 50])
    assert_array_equal(pw.resize(np.arange(1, 4), 9, method="nearest"), np.repeat([1, 2, 3], 3))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_identity_does_not_spread_nan(pw, bad, dtype):
    x = np.array([1, 2, bad, 4, 5], dtype)
    for method in METHODS[:-1]:
        assert_array_equal(pw.sample(x, [np.arange(5.0)], method=method), x)
        assert_array_equal(pw.sample_backward(x, (5,), [np.arange(5.0)], method=method), x)
    for method in RESIZE_METHODS:
        assert_array_equal(pw.resize(x, 5, method=method), x)
    assert_array_equal(pw.resize_images(x[None, None, None], (1, 5))[0, 0, 0], x)


def test_one_nan_reaches_sixteen_cubic_outputs(pw):
    x = np.ones((32, 32))
    x[15, 15] = np.nan
    assert np.isnan(pw.warp(x, [[1, 0, 0.5], [0, 1, 0.5]], method="cubic")).sum() == 16


def test_wild_coordinates_by_value(pw):
    x, nan = np.array([1.0, 2, 3]), np.nan
    assert_array_equal(pw.sample(x, [WILD], boundary="edge"), [nan, 3, 1, 3, 1, 3, 1])
    assert_array_equal(pw.sample(x, [WILD], fill=9), [nan, 9, 9, 9, 9, 9, 9])
    wrapped = [nan, nan, nan, *(x[int(far) % 3] for far in WILD[3:])]
    assert_array_equal(pw.sample(x, [WILD], boundary="wrap"), wrapped)
    assert_array_equal(pw.sample(x.astype("u1"), [WILD[:3]], boundary="wrap", fill=9), [9, 9, 9])
    assert_array_equal(pw.sample_backward(np.ones(7), (3,), [WILD], boundary="edge"), [3, 0, 3])


@pytest.mark.parametrize("boundary", BOUNDARIES)
@pytest.mark.parametrize("method", METHODS)
def test_wild_coordinates_forward_and_backward(pw, method, boundary):
    values = np.r_[WILD, 1.25, 2.5]
    for dtype in ("f4", "f8"):
        coords = np.array(np.meshgrid(values, values), dtype)
        forward = call(
            "sample",
            x=noise((5, 7), dtype),
            coords=coords,
            method=method,
            boundary=boundary,
            fill=0.5,
        )
        for one in forward.family(noise((9, 9), dtype)):
            check(pw, one)


@pytest.mark.parametrize("operator", ["roi_warping", "roi_align"])
def test_wild_boxes_are_refused(pw, operator):
    for box in [[0, np.nan, 0, 1, 1], *([index, 0, 0, 1, 1] for index in (-1, 0.5, 1e6))]:
        with pytest.raises(InvalidType):
            getattr(pw, operator)(np.ones((2, 1, 4, 4)), np.array([box]), (2, 2))


@pytest.mark.parametrize("size", [1e9, 1e18, 1e30])
def test_a_huge_box_returns(pw, size):
    x = noise((1, 2, 5, 6)) + 2
    rois = np.array([[0, 0, 0, size, 4], [0, -size, -size, size, size], [0, size, 1, -size, 3]])
    common = {"x": x, "rois": rois, "output_shape": (2, 4)}
    align = call("roi_align", **common)
    for forward in [
        call("roi_warping", **common),
        align,
        align.replace(sampling_ratio=2, aligned=True),
    ]:
        for one in forward.family(noise((3, 2, 2, 4))):
            check(pw, one)
    assert_allclose(align.run(pw)[0], align.run(reference)[0], 1e-9)  # tiny, but not zero


def test_wild_shift_parameters(pw):
    x = noise((1, 9, 4, 5))
    assert_array_equal(pw.shift(x, 3, 0), x)
    assert_array_equal(pw.shift(x, 3, 10**12), x * (np.arange(9) == 8)[:, None, None])
    assert_array_equal(pw.shift(x, np.int64(3)), reference.shift(x, 3))


def test_out_may_be_the_image(pw):
    x = np.arange(1.0, 6)
    pw.sample(x, [np.arange(5.0) - 1], out=x)
    assert_array_equal(x, [0, 1, 2, 3, 4])


def test_big_endian_and_read_only_input(pw):
    forward = typical.named("warp")
    x = forward.first.astype(">f4")
    x.flags.writeable = False
    assert_allclose(forward.on(x).run(pw), forward.run(pw), 0, 1e-5)


def test_a_wide_image(pw):
    ramp = np.tile(np.arange(40_000, dtype="f4"), (4, 1))
    assert pw.sample(ramp, [[2], [35_000]]) == 35_000
    assert_array_equal(pw.warp(ramp, [[1, 0, 0], [0, 1, 35_000]], (4, 1)), 35_000)


@pytest.mark.parametrize("channels", [129, 1000])
def test_many_channels(pw, channels):
    for operator in ("resize", "sample", "sample_bilinear", "warp", "roi_align"):
        for one in typical.family(operator, old=(3, 4), new=(2, 3), channels=channels):
            check(pw, one)


@pytest.mark.large
def test_more_than_2_to_the_31_elements(pw):
    x = np.zeros((32_769, 65_536), "u1")  # pages that are never touched cost nothing
    x[-1, -1] = 7
    corner = np.repeat([[32_768.0], [65_535.0]], 40, 1)
    for method in METHODS[:-1]:
        assert_array_equal(pw.sample(x, corner, method=method), 7)
    assert_array_equal(pw.sample(x, corner - 0.5, dtype="f4"), 1.75)
    assert pw.warp(x, [[1, 0, 32_767], [0, 1, 65_496]], (2, 40))[-1, -1] == 7
    assert pw.resize(x, (2, 2), antialias=False, align_corners=True)[-1, -1] == 7


@pytest.mark.parametrize(
    ("label", "dtype"), [(2**53 + 1, "i8"), (2**64 - 1, "u8"), (2**24 + 1, "i4")]
)
def test_nearest_keeps_labels(pw, label, dtype):
    x = np.full((2, 2), label, dtype)
    for y in [
        pw.resize(x, (3, 5), method="nearest"),
        pw.sample(x, [[0.3, 9], [0.6, 9]], method="nearest", fill=label),
        pw.warp(x, [[1, 0, 0.2], [0, 1, 1]], method="nearest", fill=label),
        pw.sample_nearest(x, np.array([0.3]), np.array([0.6])),
    ]:
        assert set(y.ravel().tolist()) == {label}


def test_area_is_the_exact_mean(pw):
    assert_allclose(pw.resize(np.array([0.0, 9, 0]), 2, method="area"), [3, 3], 1e-15)


def test_overshoot_is_not_clipped_between_passes(pw):
    x = np.zeros((4, 4), "u1")
    x[[1, 1, 2, 2], [1, 2, 0, 3]] = 255
    assert pw.resize(x, (8, 8), method="cubic")[2, 3] == 238
    assert pw.resize(x.T.copy(), (8, 8), method="cubic")[3, 2] == 238


def test_positions_are_precise_on_wide_images(pw):
    x = noise((1, 1, 2, 2000), "f4")
    assert_allclose(pw.resize_images(x, (2, 2777)), reference.resize_images(x, (2, 2777)), 0, 1e-5)


@pytest.mark.parametrize("operator", ["sample_nearest", "sample_bilinear", "sample_lanczos"])
@pytest.mark.parametrize("points", [(), (5,), (2, 3, 4)])
def test_point_lists_read_every_channel(pw, operator, points):
    im, coords, function = noise((6, 7, 3)), scattered((7, 6), points), getattr(pw, operator)
    xs, ys = coords[0, ...], coords[1, ...]
    planes = [function(im[..., c].copy(), xs, ys) for c in range(3)]
    assert_allclose(check(pw, call(operator, im=im, xs=xs, ys=ys)), np.stack(planes, -1), 0, 1e-14)


@pytest.mark.parametrize("operator", OPERATORS)
def test_empty_arrays(pw, operator):
    forward = typical.named(operator)
    arguments, x = forward.arguments, forward.first
    no_points = {
        name: arguments[name][..., :0, :]
        for name in ("coords", "xs", "ys", "grid", "rois")
        if name in arguments
    }
    no_items = {name: arguments[name][:0] for name in ("x", "grid", "rois") if name in arguments}
    variants = [forward.replace(**changes) for changes in (no_points, no_items) if changes]
    if operator not in ("shift", "assemble_2d"):
        variants.append(forward.on(x[..., :0] if "im" in arguments else x[:, :0]))
    for variant in variants:
        y = check(pw, variant)
        assert y.size == 0
        for one in variant.family(y)[1:]:
            assert not np.any(check(pw, one))
