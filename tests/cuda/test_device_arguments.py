"""Arguments that live on the device: mixes that are refused, and bad ones that cannot be seen."""

import numpy as np
import pytest

import pywarp

from ..support import reference
from ..support.calls import call
from ..support.compare import assert_matches
from .variants import cotangent, noise

X = noise((3, 2, 6, 7))
MATRICES = np.eye(3) + (noise((3, 3, 3), "f8") - 50) / 2000
ROIS = np.array([[1, 0.5, 1.2, 5.5, 4.1], [2, 1, 1, 4, 4], [0, -1.5, 2, 9, 5]])


def _run(cupy, one):
    return one.map_arrays(cupy.asarray).run(pywarp).get()


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "i2"])
def test_matrices_and_boxes_on_the_device(cupy, dtype):
    for forward in (
        call("warp", x=X, matrix=(MATRICES * 2).astype(dtype), axes=(2, 3)),
        call("warp", x=X, matrix=(MATRICES[0, :2] * 2).astype(dtype), axes=(2, 3)),
        call("deform", x=X[:1], field=X[0] / 40, matrix=(MATRICES * 2).astype(dtype), axes=(2, 3)),
        call("roi_align", x=X, rois=ROIS.astype(dtype), output_shape=(2, 3), spatial_scale=0.9),
        call("roi_warping", x=X, rois=ROIS.astype(dtype), output_shape=(2, 3), spatial_scale=0.9),
    ):
        for one in forward.family(cotangent(forward)):
            assert_matches(one, _run(cupy, one), one.run(reference))


def test_strided_matrices_and_boxes(cupy):
    x, matrices, rois = map(cupy.asarray, (X, MATRICES, np.repeat(ROIS, 2, axis=1)))
    warp = call("warp", x=X, matrix=MATRICES[::-1, :2], axes=(2, 3))
    warped = pywarp.warp(x, matrices[::-1, :2], axes=(2, 3))
    assert_matches(warp, warped.get(), warp.run(reference))
    align = call("roi_align", x=X, rois=ROIS[::-1], output_shape=(2, 2))
    assert_matches(align, pywarp.roi_align(x, rois[::-1, ::2], 2).get(), align.run(reference))


def _assert_row_1_is_dropped(cupy, good, name, spoilt):
    gy = cotangent(good)
    masked = gy * np.array([1, 0, 1], gy.dtype)[:, None, None, None]
    bad = good.replace(**{name: spoilt})
    expected = good.run(reference)
    expected[1] = np.nan
    assert_matches(good, _run(cupy, bad), expected)
    for with_bad, with_mask in zip(bad.family(gy)[1:], good.family(masked)[1:], strict=True):
        assert_matches(with_mask, _run(cupy, with_bad), with_mask.run(reference))


@pytest.mark.parametrize("name", ["roi_align", "roi_warping"])
@pytest.mark.parametrize(
    ("column", "value"),
    [(0, -1), (0, 0.5), (0, 3), (0, 1e30), (0, np.nan), (1, np.nan), (2, -np.inf), (4, np.inf)],
)
def test_a_bad_box_gives_nan_and_no_gradient(cupy, name, column, value):
    rois = ROIS.copy()
    rois[1, column] = value
    _assert_row_1_is_dropped(cupy, call(name, x=X, rois=ROIS, output_shape=(2, 3)), "rois", rois)


@pytest.mark.parametrize("method", ["nearest", "linear", "lanczos3"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("entry", [(0, 2), (2, 2)])
def test_a_bad_matrix_gives_nan_and_no_gradient(cupy, method, value, entry):
    matrices = MATRICES.copy()
    matrices[(1, *entry)] = value
    good = call("warp", x=X, matrix=MATRICES, axes=(2, 3), method=method, boundary="edge")
    _assert_row_1_is_dropped(cupy, good, "matrix", matrices)


def test_boxes_of_an_empty_batch_read_nothing(cupy):
    crops = pywarp.roi_align(cupy.empty((0, 2, 6, 7), "f4"), cupy.asarray(ROIS), 2)
    assert np.isnan(crops.get()).all()


def test_host_and_device_do_not_mix(cupy):
    x, grid = cupy.asarray(X), noise((3, 2, 2, 2))
    with pytest.raises(pywarp.InvalidType, match="grid is on CUDA device 0\nActual: the host"):
        pywarp.grid_sample(x, grid)
    with pytest.raises(pywarp.InvalidType, match="rois is on the host\nActual: CUDA device 0"):
        pywarp.roi_align(X, cupy.asarray(ROIS), 2)
    with pytest.raises(pywarp.InvalidType, match="out is on CUDA device 0"):
        pywarp.resize_images(x, (6, 7), out=np.empty_like(X))


def test_a_call_runs_on_the_device_of_its_input(cupy):
    if cupy.cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    with cupy.cuda.Device(1):
        x = cupy.asarray(X)
    resize = call("resize_images", x=X, output_shape=(4, 9))
    resize.on(cupy.asarray(X)).run(pywarp)  # leaves its tables on the other device
    result = resize.on(x).run(pywarp)
    assert result.data.device_id == 1
    assert_matches(resize, result.get(), resize.run(reference))
    with pytest.raises(pywarp.InvalidType, match="on CUDA device 1\nActual: CUDA device 0"):
        pywarp.roi_align(x, cupy.asarray(ROIS), 2)


def test_real_parts_of_byte_swapped_complex_arrays(on_device):
    swapped = np.dtype("c8").newbyteorder()
    resize, out = call("resize", x=X, shape=(4, 9), axes=(2, 3)), np.ones((3, 2, 4, 9), swapped)
    resize.run(on_device, out=out)
    assert_matches(resize, out.real.astype("f4"), resize.run(reference))
    assert not out.imag.any()
    real = call("sample", x=X, coords=noise((2, 5)) / 20, axes=(2, 3))
    gradient = real.gradient(cotangent(real))
    of_complex = gradient.replace(x=(X + 1j).astype(swapped))
    assert_matches(gradient, of_complex.run(on_device), gradient.run(reference))


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
def test_an_infinite_grid_value_is_far_away_even_at_a_scale_of_zero(on_device, mode):
    x, grid = np.full((1, 1, 1, 1), 5, "f4"), np.array([[[[np.inf, 0], [0, -np.inf], [9, 9]]]])
    for padding, expected in (("zeros", [0, 0, 5]), ("border", [5, 5, 5])):
        assert on_device.grid_sample(x, grid, mode, padding, True).ravel().tolist() == expected


class _Foreign:
    def __init__(self, array):
        self._array = array

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)


def test_other_arrays_come_in_through_dlpack(cupy):
    resize = call("resize_images", x=X, output_shape=(4, 9))
    result = resize.on(_Foreign(cupy.asarray(X))).run(pywarp)
    assert isinstance(result, cupy.ndarray)
    assert_matches(resize, result.get(), resize.run(reference))
    out = _Foreign(cupy.empty(result.shape, "f4"))
    assert resize.on(cupy.asarray(X)).run(pywarp, out=out) is out
    np.testing.assert_array_equal(out._array.get(), result.get())


@pytest.mark.parametrize("side", [2**20, 2**31 - 1])
def test_an_impossible_result_is_a_memory_error(cupy, side):
    with pytest.raises(MemoryError):
        pywarp.resize_images(cupy.asarray(X), (side, side))


def test_more_blocks_than_a_grid_holds_are_refused(cupy):
    def repeated(*shape):
        return cupy.ndarray(shape, "f4", cupy.cuda.alloc(4), (0,) * len(shape))

    gy, coords = repeated(2**22, 2**22), repeated(2, 2**22, 2**22)
    with pytest.raises(pywarp.InvalidType, match="CUDA blocks"):
        pywarp.sample_backward(gy, (3, 3), coords)


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_a_bad_weight_gives_nan_and_no_gradient(on_device, bad):
    x, weights = np.ones(6), np.array([1, 1, bad, 1, 1, 1])
    for name, geometry in ("resize", ()), ("warp", ([[2, 0.5]],)):
        options = {"weights": weights, "method": "area"}
        y = getattr(on_device, name)(x, *geometry, 3, **options)
        np.testing.assert_array_equal(y, [1, np.nan, 1])
        gx = getattr(on_device, f"{name}_backward")(np.ones(3), (6,), *geometry, **options)
        np.testing.assert_array_equal(gx, [0.5, 0.5, 0, 0, 0.5, 0.5])
