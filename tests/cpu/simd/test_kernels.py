"""A short tour of the vector kernels, for emulators, where the reference is too slow.

The generic loops in float64 stand in for it. The rest of the suite holds them to the reference.
"""

import numpy as np
import pytest

from ...support.arrays import noise, scattered, turn
from ...support.calls import call
from ...support.compare import assert_matches

pytestmark = pytest.mark.cpu_only

DTYPES = ("f4", "f8", "f2", "u1", "u2", "i2", "i1", ">f4", ">i2", "i4", "u4", "i8", ">f8")


def _check(pw, one):
    images = [name for name in ("gy", "x") if name in one.arguments]
    wide = one.without("dtype").replace(**{n: one.arguments[n].astype("f8") for n in images})
    actual, isa = one.run(pw), pw._cpu.current_isa()
    pw._cpu.use_isa("generic")
    expected = wide.run(pw)
    pw._cpu.use_isa(isa)
    assert_matches(one, actual, expected)
    return actual


def _check_family(pw, forward):
    y = _check(pw, forward)
    if forward.first.dtype in (np.float32, np.float64):
        for one in forward.family(noise(y.shape, y.dtype, seed=1))[1:]:
            _check(pw, one)


@pytest.mark.parametrize("dtype", DTYPES)
def test_resize(pw, dtype):
    for channels, shape, method in [(1, (35, 83), "linear"), (3, (17, 23), "cubic")]:
        x = noise((19, 70, channels), dtype)
        resize = call("resize", x=x, shape=shape, axes=(0, 1), method=method)
        _check_family(pw, resize)
    _check(pw, resize.replace(dtype="f8"))
    _check(pw, resize.on(x.astype("f8")).replace(dtype=x.dtype.newbyteorder("=")))


@pytest.mark.parametrize("channels", [3, 4])
def test_pixels_of_bytes(pw, channels):
    x = noise((23, 151, channels), "u1")
    for shape, method in [((19, 203), "linear"), ((33, 170), "cubic"), ((7, 41), "lanczos3")]:
        _check(pw, call("resize", x=x, shape=shape, axes=(0, 1), method=method))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_shared_and_short_rows(pw, dtype):
    for width in (3, 133):
        _check(pw, call("resize", x=noise((40, width), dtype), shape=11, axes=0, method="lanczos3"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_sample(pw, dtype):
    for k, method in enumerate(["linear", "cubic", "linear", "lanczos3", "nearest"]):
        coords = scattered((13, 23), (2, 35), margin=-3).astype(("f4", "f8")[k % 2])
        x = noise((13, 23, k + 1), dtype)
        _check_family(pw, call("sample", x=x, coords=coords, axes=(0, 1), method=method))


@pytest.mark.parametrize("dtype", DTYPES[:2])
def test_many_channels(pw, dtype):
    x, coords = noise((5, 6, 43), dtype), scattered((5, 6), (9,), margin=1)
    _check_family(pw, call("sample", x=x, coords=coords, axes=(0, 1)))


@pytest.mark.parametrize("dtype", DTYPES[:2])
def test_positions(pw, dtype):
    x, matrix = noise((13, 37), dtype), turn(2, 0.2, 0.9, 1.3)
    perspective = np.vstack([matrix[:2], [0.002, 0.001, 1]])
    for method in ("linear", "nearest", "cubic"):
        for one in (matrix, perspective):
            _check_family(pw, call("warp", x=x, matrix=one, method=method))
    _check_family(pw, call("warp", x=noise((5, 6, 37), dtype), matrix=turn(3, 0.1, 0.9, 0.3)))
    grid = np.moveaxis(scattered((3, 3), (1, 2, 35), margin=0.1) - 1, 0, -1).astype(dtype)
    _check_family(pw, call("grid_sample", x=x[None, None], grid=grid))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "u2"])
def test_fused_kernels(pw, dtype):
    for channels in (1, 3, 4):
        x = noise((17, 35, channels), dtype)
        for method in ("linear", "nearest"):
            options = {"x": x, "axes": (0, 1), "method": method, "boundary": "reflect"}
            for matrix in (turn(2, 0.2, 0.9, 1.3), turn(2, 0.1, 0.2, 5.3)):
                _check(pw, call("warp", **options, matrix=matrix, shape=(3, 35)))
            _check(pw, call("sample", **options, coords=scattered((17, 35), (1, 35)).astype("f4")))


@pytest.mark.parametrize("dtype", DTYPES[:2])
def test_boxes(pw, dtype):
    x, rois = noise((1, 35, 9, 21), dtype), np.array([[0, 1.2, 0.7, 18.4, 7.1]], dtype)
    _check_family(pw, call("roi_align", x=x, rois=rois, output_shape=(3, 5)))
