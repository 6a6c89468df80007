"""Ties, snapping, horizons and cut-offs: where exactly each operator looks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ..support.arrays import BOUNDARIES, GRID_MODES, METHODS, PADDING_MODES, noise, scattered, turn
from ..support.calls import call
from ..support.compare import check


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_boundaries_are_those_of_numpy_pad(pw, boundary):
    for n in (1, 2, 3, 8):
        x = noise(n)
        for method in METHODS:
            y = pw.sample(x, [np.arange(-70, n + 70)], method=method, boundary=boundary)
            # Only a spline computes anything at whole positions: 30 roundings of coefficients to 3.
            assert_allclose(y, np.pad(x, 70, boundary), 0, 1e-14 * (method == "spline3"))
        ties = pw.sample(x, [np.arange(-70, n + 70) - 0.5], method="nearest", boundary=boundary)
        assert_array_equal(ties, np.pad(x, 70, boundary))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_nearest_just_beside_a_tie(pw, dtype):
    ties = np.tile(np.array([-0.5, 0.5, 1.5, 2.5], dtype), 8)
    below, above = (np.nextafter(ties, np.array(side, dtype)) for side in (-9, 9))
    x = np.arange(4, dtype="f4")
    for coords, expected in [(below, [-1, 0, 1, 2]), (ties, [0, 1, 2, 3]), (above, [0, 1, 2, 3])]:
        assert_array_equal(pw.sample(x, [coords], method="nearest", fill=-1), expected * 8)
    for xs, expected in [(-ties, [1, 0, 1, 2]), (-below, [1, 0, 0, 1]), (below, [0, 0, 1, 2])]:
        assert_array_equal(pw.sample_nearest(x[None], xs, 0 * xs), expected * 8)


def test_coordinates_are_not_rounded_to_the_image_dtype(pw):
    x = np.zeros(2**24 + 4, "u1")
    x[2**24 + 1] = 200
    coords = np.full((1, 20), 2**24 + 1)
    assert_array_equal(pw.sample(x, coords, method="nearest"), 200)
    assert_array_equal(pw.sample(x, coords + 0.25, dtype="f4"), 150)


@pytest.mark.parametrize("method", METHODS)
def test_matrices_and_grids_are_precise_far_from_the_origin(pw, method):
    x = noise((2, 60_000), "f4")
    matrix = np.array([[0.9, 1e-4, 0.1], [0.3, 149.987654321, 0.123456789]])
    check(
        pw,
        call(
            "warp",
            x=x[:, :3000] if method == "spline3" else x,
            matrix=matrix,
            shape=(2, 400),
            method=method,
        ),
    )
    if method == "linear":
        for dtype in ("f4", "f8"):
            check(pw, call("grid_sample", x=x[None, None], grid=noise((1, 2, 50, 2), dtype)))


@pytest.mark.parametrize("method", METHODS[:-1])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_turns_built_from_sin_and_cos_move_pixels_exactly(pw, method, dtype):
    x = noise((21, 21), dtype)
    x[5, 7] = np.nan
    for quarters in (1, 2, 3):
        matrix = turn(2, quarters * np.pi / 2)
        matrix[:, 2] = 10 - matrix[:, :2] @ [10, 10]
        assert_array_equal(pw.warp(x, matrix, method=method, fill=np.nan), np.rot90(x, -quarters))
        assert_array_equal(
            pw.warp_backward(x, x.shape, matrix, method=method), np.rot90(x, quarters)
        )


@pytest.mark.parametrize("mode", GRID_MODES)
def test_an_identity_grid_moves_pixels_exactly(pw, mode):
    x = noise((1, 1, 7, 23))
    x[..., 3, 11] = np.nan
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, 23), np.linspace(-1, 1, 7)), -1)[None]
    assert_array_equal(pw.grid_sample(x, grid, mode, align_corners=True), x)


def test_only_positions_within_1e_9_are_snapped(pw):
    x = np.array([[1.0, np.nan]])
    assert pw.warp(x, [[1, 0, 0], [0, 1, 0.9e-9]], (1, 1)) == 1
    assert np.isnan(pw.warp(x, [[1, 0, 0], [0, 1, 1.1e-9]], (1, 1)))
    assert pw.sample(x, [[0], [0.9e-9]]) == 1
    assert np.isnan(pw.sample(x, [[0], [1.1e-9]]))


def test_nearest_follows_float64_positions(pw):
    x = noise((40, 300), "f4")
    for step in (0.1, 0.3, 0.7, 1 / 6):  # many positions are a rounding error away from a tie
        check(
            pw,
            call(
                "warp",
                x=x,
                matrix=np.array([[0.5, 0.1, 0.1], [step, step, 0.2]]),
                shape=(9, 300),
                method="nearest",
            ),
        )


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_zero_denominator_means_plus_infinity(pw, boundary):
    x = noise((5, 6))
    matrix = np.array([[1, 0, -0.3], [0.2, -1, 0.1], [0, 1, -2]])
    forward = call("warp", x=x, matrix=matrix, boundary=boundary, fill=9)
    assert_array_equal(
        forward.run(pw)[:, 2], {"constant": 9, "edge": x[-1, -1]}.get(boundary, np.nan)
    )
    for one in forward.family(noise(x.shape)):
        check(pw, one)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_a_matrix_whose_positions_overflow(pw, boundary):
    matrix = np.array([[1e308, -1e308, 0], [0, 0.7, 0.1]])
    forward = call("warp", x=noise((4, 20), "f4"), matrix=matrix, boundary=boundary)
    for one in forward.family(noise((4, 20), "f4")):
        check(pw, one)


@pytest.mark.parametrize("padding_mode", PADDING_MODES)
@pytest.mark.parametrize("align_corners", [False, True])
def test_grid_values_that_are_not_finite(pw, padding_mode, align_corners):
    values = [np.nan, np.inf, -np.inf, 1e30, -1e30, 0.3]
    grid = np.stack(np.meshgrid(values, values), -1)[None]
    for mode in GRID_MODES:
        for lengths in [(4, 5), (1, 3)]:
            options = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
            forward = call("grid_sample", x=noise((1, 2, *lengths)), grid=grid, **options)
            for one in forward.family(noise((1, 2, 6, 6))):
                check(pw, one)


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_splines_on_short_and_long_axes(pw, boundary):
    for shape in [(1,), (2,), (3,), (4,), (64,), (65,), (66,), (150,), (1, 70), (67, 2), (2, 1, 3)]:
        coords = scattered(shape, 100, margin=6)
        for dtype in ("f4", "c16"):
            options = {"method": "spline3", "boundary": boundary, "fill": 0.5}
            forward = call("sample", x=noise(shape, dtype), coords=coords, **options)
            for one in forward.family(noise(100, dtype)):
                check(pw, one)


def test_roi_warping_cuts_off_half_a_pixel_outside(pw):
    x = np.array([[[[1.0, 2, 4]]]])
    y = pw.roi_warping(x, [[0, -1, 0, 3.5, 0]], (1, 9), round_corners=False)
    assert_array_equal(y[0, 0, 0], [0, 1, 1, 1.5, 2, 3, 4, 4, 0])


def test_roi_warping_rounds_corners_in_their_own_precision(pw):
    x = np.arange(1.0, 9)[None, None, None]
    for corner, scale, dtype, pixel in [
        (2.5, 1, "f8", 3),
        (0.49999999999999994, 1, "f8", 0),
        (0.49999997, 1, "f4", 0),
        (1, 2.5 - 1e-9, "f4", 3),
        (1, 2.5 - 1e-9, "f8", 2),
        (1, 2.5 - 1e-9, "f2", 2),
    ]:
        assert (
            pw.roi_warping(x, np.array([[0, corner, 0, 0, 0]], dtype), (1, 1), scale) == pixel + 1
        )
    assert pw.roi_warping(x, [[0, -0.5, 0, 0, 0]], (1, 1)) == 0


def test_empty_and_inverted_boxes_give_zeros_when_aligned(pw):
    rois = np.array([[0, 2, 2, 2, 2], [0, 5, 1, 1, 4], [0, 1, 5, 4, 1], [0, 5, 5, 1, 1]], float)
    forward = call(
        "roi_align", x=np.full((1, 2, 6, 6), np.nan), rois=rois, output_shape=2, aligned=True
    )
    for one in forward.family(np.ones((4, 2, 2, 2))):
        assert_array_equal(one.run(pw), 0)


def test_many_samples_a_bin(pw):
    rois = np.array([[0, 0.3, -2.2, 7.9, 4.4], [0, -500, 1.1, 700, 3.3]])
    for ratio in (100, 2**16):
        forward = call(
            "roi_align",
            x=noise((1, 1, 5, 9), "f4"),
            rois=rois,
            output_shape=(1, 2),
            sampling_ratio=ratio,
        )
        for one in forward.family(noise((2, 1, 1, 2), "f4")):
            check(pw, one)
