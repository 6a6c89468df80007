"""Nearest and linear sampling of single planes, which the CPU does in kernels of their own."""

import numpy as np
import pytest

from ..support.arrays import BOUNDARIES, dirty, noise, scattered, smooth, turn
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking

pytestmark = pytest.mark.cpu_only

PIXELS = [("f4", 1), ("f4", 3), ("f8", 1), ("u1", 1), ("u1", 3), ("u1", 4), ("u2", 1), ("c8", 1)]
PIXELS += [("i2", 1)]
SHAPE = (101, 117)  # smaller planes are not blended by these kernels


def _plane(dtype, channels, shape=SHAPE):
    return {"x": noise((*shape, channels), dtype), "axes": (0, 1)}


def _is_fused(dtype, channels, method):
    return (dtype, channels, method) not in [("c8", 1, "linear"), ("f4", 3, "nearest")]


@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize(("dtype", "channels"), PIXELS)
def test_every_boundary_near_and_far(pw, dtype, channels, method):
    for k, boundary in enumerate(BOUNDARIES):
        options = {**_plane(dtype, channels), "method": method, "boundary": boundary, "fill": 7}
        inside, across, far = turn(2, 0.3, 0.21, 7.3), turn(2, 0.7, 1.1, -3), turn(2, 2, 29.3, 4)
        for matrix in (inside, across, turn(2, 0.7, 1.1, (88, 90)), far):
            with taking(*["direct"] * (matrix is inside and _is_fused(dtype, channels, method))):
                check(pw, call("warp", **options, matrix=matrix, shape=(19, 32 + 3 * k)))
        for coords in (smooth(SHAPE, (9, 31)), scattered(SHAPE, (2, 41), margin=15)):
            check(pw, call("sample", **options, coords=coords.astype(("f4", "f8")[k % 2])))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("channels", [1, 3])
def test_pixels_of_no_weight_are_not_read(pw, dtype, channels):
    plane = _plane(dtype, channels, (100, 102))
    plane["x"][::5, ::7] = np.nan
    plane["x"][2::9, 3::11] = np.inf
    for boundary in BOUNDARIES:
        for offset in ([0, 0], [3, 2.5], [-2.5, -4]):
            for shape, shear in (((17, 21), 0), ((100, 102), 0), ((40, 102), 1)):
                matrix = turn(2, 0, 1, offset)
                matrix[1, 0] = shear
                options = {"shape": shape, "boundary": boundary, "fill": np.nan}
                check(pw, call("warp", **plane, matrix=matrix, **options))
        coords = np.indices((21, 103)).astype(dtype) - 1
        check(pw, call("sample", **plane, coords=coords, boundary=boundary))


@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 1e30, -3e9, 2.0**18, -(2.0**19)])
def test_a_wild_point_among_lost_ones(pw, method, wild):
    for boundary in BOUNDARIES:
        for real in ("f4", "f8"):
            coords = np.full((2, 1, 64), -9.25, real)
            coords[0, 0, 5] = coords[1, 0, 40] = wild
            options = {"method": method, "boundary": boundary, "fill": 3}
            for channels in (1, 3):
                check(pw, call("sample", **_plane("f4", channels), coords=coords, **options))


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_grids_on_one_plane(pw, dtype, padding_mode, mode):
    shape, x = (128, 256), noise((2, 1, 128, 256), dtype)
    x[:, :, ::5, ::7] = np.nan
    ties = np.indices((40, 72)) / 2 - 2  # which these lengths keep exact
    wild = scattered(shape, (3, 41), margin=40)
    wild[0, 1, :7] = wild[1, 2, 30:37] = np.nan, np.inf, -np.inf, 1e30, -3e9, 2.0**18, -(2.0**19)
    for coords in (smooth(shape, (9, 31)), scattered(shape, (3, 41), margin=15), ties, wild):
        grid = (2 * np.moveaxis(coords[::-1], 0, -1) + 1) / shape[::-1] - 1
        grid = np.stack([grid, grid[::-1]]).astype(dtype)
        check(pw, call("grid_sample", x=x, grid=grid, mode=mode, padding_mode=padding_mode))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_whole_positions_are_exact_far_along_a_stepped_row(pw, turns):
    x = noise((700, 700), "f4")
    x[::13, ::17] = np.nan
    matrix = turn(2, turns * np.pi / 2)
    matrix[:, 2] = 349.5 - matrix[:, :2] @ [349.5, 349.5]
    with taking("stepped"):
        assert np.array_equal(pw.warp(x, matrix), np.rot90(x, -turns), equal_nan=True)
    x, matrix = noise((300, 300), "f4"), turn(2, 0, 1 / 3, 5)
    matrix[0, 1] = 1e-30  # or it would be separable
    with taking("stepped"):
        thirds = pw.warp(x, matrix, (600, 800))
    assert np.array_equal(thirds[::3, ::3], x[5:205, 5:272])


def test_ties_outside_follow_each_operator(pw):
    im = noise((17, 19), "f4")
    for real in ("f4", "f8"):
        ys, xs = np.mgrid[-9:26:0.5, -9:28:0.5].astype(real)
        check(pw, call("sample_nearest", im=im, xs=xs, ys=ys))
        for boundary in BOUNDARIES:
            check(pw, call("sample", x=im, coords=(ys, xs), method="nearest", boundary=boundary))


@pytest.mark.parametrize(("dtype", "channels"), PIXELS)
def test_the_gaps_between_rows_of_out_are_kept(pw, dtype, channels):
    for width in range(16, 50):
        room = dirty((5, width + 5, channels), dtype)
        one = call("warp", **_plane(dtype, channels), matrix=turn(2, 0.1, 0.3, 3), shape=(5, width))
        check(pw, one, out=room[:, :width])
        assert (room[:, width:] == 77).all()


def test_a_few_planes_share_their_positions(pw):
    x = noise((2, 3, *SHAPE), "f4")
    check(
        pw, call("warp", x=x, matrix=np.array([turn(2, 0.2), turn(2, -0.4, 0.5, 6)]), axes=(2, 3))
    )
    check(pw, call("sample", x=x[0], coords=smooth(SHAPE, (30, 50)), axes=(1, 2)))


@pytest.mark.parametrize(("dtype", "channels"), [("u1", 1), ("u1", 3), ("f4", 3)])
def test_a_last_block_of_very_few_points(pw, dtype, channels):
    plane = _plane(dtype, channels)
    for left in (1, 2, 3, 5):
        matrix = turn(2, 1e-4, 0.005, 3.3)
        check(pw, call("warp", **plane, matrix=matrix, shape=(2, 16 * 256 + left)))


@pytest.mark.parametrize("offset", [-299.5, -300.0, 299.5, 300.0, 1e6])
def test_an_adjoint_whose_blocks_mostly_miss_the_image(pw, offset):
    gy, matrix = noise((300, 300), "f4"), turn(2, 1e-4, 1, [offset, 0.25])
    check(pw, call("warp_backward", gy=gy, input_shape=gy.shape, matrix=matrix))


@pytest.mark.parametrize("method", ["linear", "nearest"])
@pytest.mark.parametrize(("dtype", "channels"), PIXELS)
def test_steep_turns_of_rows_that_alias_in_the_cache(pw, dtype, channels, method):
    plane = _plane(dtype, channels, (150, 2048))
    if plane["x"].dtype.kind == "f":
        plane["x"][::7, ::5] = np.nan
    with taking(*["staged"] * _is_fused(dtype, channels, method)):
        for angle, zoom, n in ((np.pi / 2, 1, 160), (0.8, 0.9, 129), (-2, 1.7, 70), (1.5, 9, 33)):
            matrix = turn(2, angle, zoom)
            matrix[:, 2] = [75, 1000] - matrix[:, :2] @ [35, n // 2]
            check(pw, call("warp", **plane, matrix=matrix, shape=(70, n), method=method, fill=7))


@pytest.mark.parametrize(("dtype", "channels"), [p for p in PIXELS if p[0] not in ("f8", "c8")])
def test_windows_that_slide_inside(pw, dtype, channels):
    plane, affine = _plane(dtype, channels), turn(2, 0.3, 1.2, [-4, -9])
    for matrix in (affine, np.vstack([affine, [0.004, 0.001, 0.9]])):
        for boundary, fill in (("constant", 0), ("constant", 9), ("edge", 0)):
            with taking("clamped"):
                check(pw, call("warp", **plane, matrix=matrix, boundary=boundary, fill=fill))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
def test_stepping_to_the_nearest_pixel_leaves_ties_to_exact_arithmetic(pw, dtype):
    options = {"x": noise((120, 400), dtype), "shape": (40, 300), "method": "nearest"}
    with taking("stepped"):
        check(pw, call("warp", **options, matrix=turn(2, 0.1, 0.9, [50, 20])))
    for near in (0, -0.9e-9, -1.1e-9, -2e-8, 2e-8):
        check(pw, call("warp", **options, matrix=np.array([[1, 0.25, 2.5 + near], [0, 1, 3]])))


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic", "bspline4"])
@pytest.mark.parametrize(("dtype", "fill"), [("f4", np.nan), ("u1", 7), ("c8", 1 - 2j), ("f8", 0)])
def test_blocks_that_lie_in_the_fill(pw, dtype, fill, method):
    for x, axes in ((noise((21, 37, 3), dtype), (0, 1)), (noise((2, 21, 37), dtype), (1, 2))):
        options = {"shape": (130, 70), "axes": axes, "method": method, "fill": fill}
        with taking("blanked", everywhere=True):
            check(pw, call("warp", x=x, matrix=turn(2, 0.1, 1.1, [-50, -9]), **options))
