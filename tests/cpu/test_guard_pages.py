"""Arrays that start or end at a protected page. A vector that reaches past one kills the run."""

import ctypes
import functools
import mmap
import random

import numpy as np
import pytest

from ..support import typical
from ..support.arrays import METHODS, NUMBERS, RESIZE_METHODS, noise, turn
from ..support.calls import OPERATORS, call
from ..support.random_calls import Maker

pytestmark = [pytest.mark.cpu_only, pytest.mark.linux]

CHANNELS = (1, 2, 3, 4, 5, 7, 17)
_ROOM = 2**22


@functools.cache
def _fenced(slot):
    """Writable bytes between two pages that cannot be touched."""
    memory = np.frombuffer(mmap.mmap(-1, _ROOM + 2 * mmap.PAGESIZE), np.uint8)
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    for offset in (0, mmap.PAGESIZE + _ROOM):
        assert protect(memory.ctypes.data + offset, mmap.PAGESIZE, 0) == 0
    return memory[mmap.PAGESIZE : -mmap.PAGESIZE]


def _run_fenced(pw, one, at_end, expected):
    slots = iter(range(9))

    def fenced(array):
        offset = _ROOM - array.nbytes if at_end else 0
        copy = np.ndarray(array.shape, array.dtype, _fenced(next(slots)), offset)
        copy[...] = array
        return copy

    name = "output" if "input" in one.arguments else "out"
    more = {name: fenced(np.ones_like(expected))} if one.takes_out else {}
    return one.map_arrays(fenced).run(pw, **more)


def _check(pw, one):
    one = one.map_arrays(np.ndarray.copy)
    expected = np.asarray(one.run(pw))
    for at_end in (False, True):
        assert np.array_equal(_run_fenced(pw, one, at_end, expected), expected, True), one
    return expected


def _check_family(pw, forward):
    y = _check(pw, forward)
    if y.dtype.char in "fd":
        for one in forward.family(y)[1:]:
            _check(pw, one)


def _images(lengths, dtype):
    rank = len(lengths)
    for channels in CHANNELS:
        yield {"x": noise((*lengths, channels), dtype), "axes": tuple(range(rank))}
    yield {"x": noise((2, *lengths), dtype), "axes": tuple(range(1, rank + 1))}


def _hugging_corners(lengths, method, dtype):
    """Whole vectors of points whose taps just stay inside, then a tail of points on the corner."""
    inset = {"linear": 0, "nearest": 0, "lanczos3": 2}.get(method, 1)
    last = np.array(lengths)[:, None] - 1.0
    runs = [0 * last + inset + 0.25, last - inset - 0.25, last - inset, 0 * last, last]
    return np.repeat(np.hstack(runs), [32, 32, 16, 16, 19], 1).astype(dtype)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_sample_and_warp(pw, dtype):
    for lengths in [(19,), (7, 19), (6, 7, 9)]:
        for k, image in enumerate(_images(lengths, dtype)):
            for method in METHODS[:-1]:
                coords = _hugging_corners(lengths, method, ("f4", "f8")[(k + len(method)) % 2])
                _check_family(pw, call("sample", **image, coords=coords, method=method))
                if len(lengths) > 1 and method in METHODS[:3]:
                    matrix = turn(len(lengths), k % 2 * 1e-6, 1, 0.25)  # separable, and not
                    _check_family(pw, call("warp", **image, matrix=matrix, method=method))


@pytest.mark.parametrize(
    "lengths", [(2, 2, 2), (3, 4, 16), (2, 8, 6), (3, 5, 19), (2, 2), (16, 19), (4, 32)]
)
def test_fields(pw, lengths):
    for real in ("f4", "f8"):
        for matrix in ({}, {"matrix": turn(len(lengths), 0.01)}):
            field = noise((len(lengths), *lengths), real)
            _check_family(pw, call("deform", x=noise(lengths, "f4"), field=field, **matrix))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "u2"])
def test_planes_large_enough_for_the_fused_kernels(pw, dtype):
    for lengths in [(16, 16), (17, 37), (100, 112), (101, 101)]:
        for image in _images(lengths, dtype):
            for method in METHODS[:2]:
                for real in ("f4", "f8"):
                    coords = _hugging_corners(lengths, method, real)
                    _check(pw, call("sample", **image, coords=coords, method=method))
                for matrix in (
                    turn(2, 1e-6, 1, 0.25),
                    turn(2, 1e-6, 0.05, np.subtract(lengths, 3)),
                ):
                    for boundary in ("edge", "constant"):
                        options = {"matrix": matrix, "method": method, "boundary": boundary}
                        _check(pw, call("warp", **image, **options))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i2", "c8"])
def test_splines_and_cuts(pw, dtype):
    for shape in [(1, 1), (5, 33), (19, 17), (17, 19, 3), (37,)]:
        x = noise(shape, dtype)
        for order, boundary in ((3, "wrap"), (4, "constant")):
            _check(pw, call("spline_filter", x=x, order=order, boundary=boundary, fill=1))
        coords = _hugging_corners(shape, "linear", "f4") + noise((len(shape), 115), "f4")
        for order, mode in ((0, "mirror"), (1, "constant"), (2, "wrap"), (5, "nearest")):
            options = {"input": x, "order": order, "mode": mode}
            for one in (
                call("map_coordinates", **options, coordinates=coords),
                call("affine_transform", **options, matrix=turn(len(shape), 0.1, 1, -0.4)),
            ):
                _check(pw.ndimage, one)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_resize(pw, dtype):
    for old, new in [
        ((5, 37), (7, 67)),
        ((9, 67), (4, 19)),
        ((3, 3), (3, 33)),
        ((4, 21), (5, 21)),
        ((9, 131), (4, 140)),
        ((3, 50), (7, 133)),
    ]:
        for image in _images(old, dtype):
            for method in RESIZE_METHODS[:3] + RESIZE_METHODS[4:5]:
                _check_family(pw, call("resize", **image, shape=new, method=method))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "u2"])
def test_kernels_that_go_along_rows(pw, dtype):
    for channels, width in [(1, 64), (1, 131), (3, 22), (3, 43), (4, 32)]:
        image = {"x": noise((50, width, channels), dtype), "axes": (0, 1)}
        for method in METHODS[:3]:
            for new in [(25, width // 2), (51, width + 13)]:
                _check(pw, call("resize", **image, shape=new, method=method, antialias=False))
            for matrix in ([[1, 0, 0.5], [0, -1, width - 0.5]], [[0, 1, 0], [-1, 0, width - 1]]):
                _check(pw, call("warp", **image, matrix=matrix, shape=(width, 50), method=method))
    for new in (601, 2999):
        _check(pw, call("resize", x=noise((2000,), dtype), shape=(new,), method="cubic"))
    x, rois = noise((1, 1, 20, 50), "f4"), np.array([[0, 30, 10, 50, 20], [0, -1, -1, 9, 9]], "f4")
    _check(pw, call("roi_align", x=x, rois=rois, output_shape=(17, 18)))


@pytest.mark.parametrize("channels", [3, 4])
def test_pixels_of_bytes(pw, channels):
    for width in range(14, 60):
        x = noise((7, width, channels), "u1")
        for new in [(5, width // 2), (9, width + 7), (3, 1)]:
            for method in ("linear", "cubic"):
                _check(pw, call("resize", x=x, shape=new, axes=(0, 1), method=method))


@pytest.mark.parametrize("operator", OPERATORS)
def test_every_tail(pw, operator):
    for n in range(1, 19):
        forward = typical.named(
            operator, ("f4", "f8", "f2")[n % 3], old=(2, n + 1), new=(2, 19 - n), channels=n
        )
        if "rois" in forward.arguments:
            forward = forward.replace(rois=np.array([[0, -1, -1, n, 2], [1, 0, 0, n + 2, 3]], "f4"))
        _check_family(pw, forward)


@pytest.mark.parametrize("operator", OPERATORS)
def test_random_calls(pw, operator):
    for seed in range(25):
        _check_family(pw, Maker(random.Random(seed), wild=True).forward(operator))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i2"])
def test_footprints_and_holes(pw, dtype):
    for width in 17, 48, 53:
        x, weights = noise((9, width), dtype), noise((9, width)) > -0.8
        for options in {"weights": weights}, {"method": "area"}, {"labels": True}:
            _check(pw, call("resize", x=x, shape=(4, width // 2), **options))
            for zoom, antialias in (0.99, False), (1.4, True):
                matrix = turn(2, 0, zoom, 0.01)
                _check(pw, call("warp", x=x, matrix=matrix, antialias=antialias, **options))


@pytest.mark.parametrize("dtype", ["f4", "u1", "i2"])
def test_tiles(pw, dtype):
    for shape in (1, 1), (3, 9), (13, 29), (24, 48):
        for method in "linear", "cubic", "lanczos3":
            for matrix in turn(2, 0.01, 1, -0.5), turn(2, 0, 1, 0.5), turn(2, 3, 1.4, shape):
                options = {
                    "matrix": matrix,
                    "method": method,
                    "shape": (shape[0] + 2, shape[1] + 7),
                }
                _check(pw, call("warp", x=noise(shape, dtype), **options))
