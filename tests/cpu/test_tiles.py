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
