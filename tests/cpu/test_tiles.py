"""Affine warps of single planes, which AVX-512 does in tiles of four by four."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pywarp._cpu import current_isa

from ..support.arrays import BOUNDARIES, noise, turn
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking

pytestmark = pytest.mark.cpu_only


def tiled(is_expected=True):
    return taking(*["tiles"] * (is_expected and current_isa() == "avx512"))


@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos3", "bspline5"])
@pytest.mark.parametrize("dtype", ["f4", "u1", "u2", "i2"])
def test_every_turn_and_move_across_the_edges(pw, dtype, method):
    x = noise((2, 21, 37), dtype)
    matrices = [turn(2, angle, zoom, 3.3) for angle, zoom in ((0.3, 1), (2.3, 1.41), (-1.5, 0.2))]
    for k, matrix in enumerate([*matrices, turn(2, 0, 1, (-9.3, 20.6)), turn(2, 0, 1, (2, -7))]):
        options = {"axes": (1, 2), "method": method, "fill": [7, 0] if k % 2 else 3}
        with tiled():
            check(pw, call("warp", x=x, matrix=matrix, shape=(29 + k, 33 + 4 * k), **options))


@pytest.mark.parametrize("boundary", ["constant", "edge"])
@pytest.mark.parametrize("dtype", ["i1", "u2", "f2", "i4", "f4"])
def test_nearest_copies_any_bits(pw, dtype, boundary):
    x = np.random.default_rng(0).integers(256, size=(2, 70, 1200), dtype="u1").view(dtype)
    for angle, zoom in ((0.03, 0.9), (0.3, 1), (2.3, 1.41)):
        matrix = turn(2, angle, zoom, 3.3)
        options = {"axes": (1, 2), "method": "nearest", "boundary": boundary, "fill": [7, 0]}
        with tiled(boundary == "constant" or angle < 0.1):
            y = pw.warp(x, matrix, (61, 283), **options)
        places = np.floor(
            matrix[:, :2] @ np.indices((61, 283)).reshape(2, -1) + matrix[:, 2:] + 0.5
        )
        held = np.clip(places, 0, np.array(x.shape[1:])[:, None] - 1).astype(int)
        expected = x[:, held[0], held[1]]
        if boundary == "constant":
            expected[:, (held != places).any(0)] = [[7], [0]]
        assert y.tobytes() == expected.tobytes()


@pytest.mark.parametrize("miss", [0, 1e-10, 3e-9, 2e-8, 1e-7, 2e-7, 1e-6])
def test_nearest_close_to_a_tie(pw, miss):
    x = noise((24, 40), "i2")
    for row in (-0.5, 3.5, 23.5):
        for shift in (row - miss, row + miss):
            matrix = np.array([[0.7137, 0.2213, shift], [-0.2213, 0.7137, 10.1]])
            for image, rows in ((x, matrix), (x.T.copy(), matrix[::-1])):
                check(pw, call("warp", x=image, matrix=rows, shape=(8, 16), method="nearest"))


@pytest.mark.parametrize("step", [1.998, -1.998, 2.01])
def test_the_steepest_maps(pw, step):
    for share in (0.1, 0.5, 0.9):
        matrix = [[step * share, step * (1 - share), 30.99], [step * (share - 1), step * share, 31]]
        with tiled(abs(step) < 2):
            check(pw, call("warp", x=noise((64, 64), "f4"), matrix=matrix, shape=(16, 16)))


@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_other_boundaries_tile_the_blocks_that_are_inside(pw, boundary):
    options = {"matrix": turn(2, 0.05, 0.9, 6), "boundary": boundary, "method": "spline3"}
    with tiled():
        check(pw, call("warp", x=noise((70, 300), "f4"), **options, shape=(90, 290)))


@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_whole_positions_and_the_fill_are_exact(pw, method):
    x, matrix = noise((400, 300), "f4"), [[1, 0, -3], [1 / 3, 1, 1e-10 - 5]]
    with tiled():
        y = pw.warp(x, matrix, (403, 300), method=method, fill=0.1)
    for row in range(3, 403, 3):
        first = row // 3 - 5
        padded = np.pad(x[row - 3], 300, constant_values=0.1)
        assert_array_equal(y[row], padded[300 + first : 600 + first])
    assert (y[:3] == np.float32(0.1)).all()


def test_a_stack_whose_first_matrix_speaks_ill_for_the_rest(pw):
    matrices = np.array([turn(2, 0, 1, 0.5), turn(2, 1, 3), turn(2, 0.4, 1, 1e9), turn(2, 0.4)])
    with tiled():
        check(pw, call("warp", x=noise((1, 30, 40), "f4"), matrix=matrices, axes=(1, 2)))


@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos3", "bspline3"])
@pytest.mark.parametrize("fill", [0, np.nan, np.inf])
def test_values_that_are_not_finite_reach_only_where_they_weigh(pw, method, fill):
    x = noise((21, 37), "f4")
    x[3, 5], x[12, 20], x[14, 22], x[20, 30] = np.nan, np.inf, -np.inf, np.inf
    between = [turn(2, 0.3, 0.9, 1.7), turn(2, 0, 1, (-2.3, 4.6))]
    on_pixels = [[[1, 0, 2], [0.25, 1, -3.5]], [[1, 0, 0.5], [0, 1, 1e-10]], turn(2, 0.3, 1, 0)]
    for k, matrix in enumerate(between + on_pixels):
        with tiled(k < len(between) and fill != np.inf):
            check(pw, call("warp", x=x, matrix=matrix, method=method, fill=fill))
