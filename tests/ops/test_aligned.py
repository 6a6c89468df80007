"""Warps that scale, move, flip or swap whole axes, which the CPU runs on its separable engine."""

import contextlib
import itertools

import numpy as np
import pytest

import pywarp

from ..support.arrays import BOUNDARIES, METHODS, noise, turn
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking


def _separably(pw):
    return taking("aligned", everywhere=True) if pw is pywarp else contextlib.nullcontext()


def _matrix(scales, shifts):
    return np.column_stack([np.diag(scales), shifts]).astype(float)


MOTIONS = [
    _matrix([1, 1], [3.3, -7.6]),
    _matrix([0.7, 1.9], [-2.5, 4]),
    _matrix([-1, -0.6], [19, 50.25]),
    _matrix([1, 1], [-4, 6]),
    _matrix([0, 1], [2.5, 0]),
]


@pytest.mark.large
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_forward_and_adjoint(pw, method, boundary):
    for matrix, dtype in zip(MOTIONS, itertools.cycle(["f4", "f8"]), strict=False):
        options = {"matrix": matrix, "method": method, "boundary": boundary}
        forward = call("warp", x=noise((23, 45), dtype), **options, shape=(34, 50), fill=-2.5)
        for one in (forward, forward.adjoint(noise((34, 50), dtype, seed=1))):
            with _separably(pw):
                check(pw, one)


@pytest.mark.large
@pytest.mark.parametrize("method", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("dtype", "fill"), [("u1", 9), ("u1", 0), (">i2", -3), ("c8", 1 - 2j), ("f2", np.nan)]
)
def test_dtypes_channels_and_fills(pw, method, dtype, fill):
    for matrix, channels in zip(MOTIONS, (1, 3, 4, 40, 2), strict=True):
        x = noise((50, 70, channels), dtype)
        with _separably(pw):
            check(pw, call("warp", x=x, matrix=matrix, axes=(0, 1), method=method, fill=fill))


@pytest.mark.parametrize("method", METHODS[:-1])
def test_far_outside_is_exactly_the_fill(pw, method):
    y = pw.warp(noise((20, 40), "f4"), _matrix([1, 1], [-14.3, 25.7]), method=method, fill=0.1)
    assert (y[:11] == np.float32(0.1)).all()
    assert (y[:, 18:] == np.float32(0.1)).all()


def test_the_widest_integers_move_and_fill_exactly(pw):
    x, fill = np.arange(2**62, 2**62 + 12).reshape(3, 4), -(2**62) - 1
    expected = np.pad(x[1:, :-1], ((0, 1), (1, 0)), constant_values=fill)
    assert np.array_equal(
        pw.warp(x, _matrix([1, 1], [1, -1]), method="nearest", fill=fill), expected
    )


@pytest.mark.large
@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_quarter_turns(pw, channels, dtype):
    x, matrix = noise((140, 150, *channels), dtype), np.array([[0, 1, 0], [-1, 0, 149]])
    for method in ("nearest", "cubic"):
        with _separably(pw):
            y = pw.warp(x, matrix, (150, 140), axes=(0, 1), method=method)
        assert np.array_equal(y, np.rot90(x))
    forward = call("warp", x=x, matrix=matrix * 0.9 + [0, 0, 3], axes=(0, 1), shape=(60, 170))
    for one in (forward, forward.adjoint(noise((60, 170, *channels), "f4"))):
        check(pw, one)


@pytest.mark.large
def test_volumes_stacks_and_square_matrices(pw):
    volume = call("warp", x=noise((9, 20, 31), "f4"), matrix=_matrix([0.5, 1, -1.2], [1, 0.3, 33]))
    shifts = np.stack([_matrix([1, 1], [k / 3, -k]) for k in range(5)])
    stack = call("warp", x=noise((5, 50, 60), "f4"), matrix=shifts, axes=(1, 2), fill=1)
    square = stack.replace(matrix=np.vstack([MOTIONS[1], [0, 0, 1]]))
    for forward in (volume, stack, square):
        for one in (forward, forward.adjoint(noise(forward.first.shape, "f4"))):
            with _separably(pw):
                check(pw, one)
    shifts[3] = turn(2, 0.3)
    for one in (stack, stack.adjoint(noise((5, 50, 60), "f4"))):
        check(pw, one)


@pytest.mark.parametrize("idle", range(3))
@pytest.mark.parametrize("method", ["linear", "spline3"])
def test_an_axis_that_the_matrix_leaves_alone(pw, idle, method):
    matrix = np.insert(np.insert(turn(2, 0.4, 0.9, 1), idle, 0, 1), idle, np.eye(4)[idle], 0)
    forward = call("warp", x=noise((2, 5, 6, 7)), matrix=matrix, axes=(1, 2, 3), method=method)
    for own in (forward, forward.replace(matrix=np.stack([matrix, matrix + np.eye(3, 4) / 9]))):
        for one in own.family(noise((2, 5, 6, 7), seed=1)):
            check(pw, one)


@pytest.mark.cpu_only
def test_a_turn_of_each_plane_of_a_volume_is_a_turn_of_planes(pw):
    matrix = np.insert(np.insert(turn(2, 0.4), 0, 0, 1), 0, np.eye(4)[0], 0)
    with taking("direct"):
        check(pw, call("warp", x=noise((3, 20, 30), "f4"), matrix=matrix, method="nearest"))


@pytest.mark.cpu_only
def test_matrices_that_the_points_engine_does_better(pw):
    x = noise((40, 20_000), "f4")
    for matrix in (
        _matrix([1, 900], [0, 0.5]),
        _matrix([1, 1], [0, 1e15]),
        _matrix([1, 1], [0, -0.5]),
    ):
        check(pw, call("warp", x=x, matrix=matrix, shape=(40, 50), boundary="wrap"))
