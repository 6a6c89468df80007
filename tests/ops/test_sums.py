"""Long sums, large backgrounds and the largest floats."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pywarp._engines import sums

from ..support import reference
from ..support.arrays import (
    BOUNDARIES,
    METHODS,
    RESIZE_METHODS,
    as_grid,
    boxes,
    noise,
    scattered,
    turn,
)
from ..support.calls import call
from ..support.compare import check

PROMISED = 1e-5  # of the summed sizes of a float32 sum's terms
TENTH = np.float32(0.1)  # equal terms round the same way each time, which is the worst case


def tenths(*shape):
    return np.broadcast_to(TENTH, shape)


def assert_sums(pw, one):
    """Every term is positive, so the reference is also their summed size."""
    assert_allclose(one.run(pw), one.run(reference), PROMISED, err_msg=repr(one))


@pytest.mark.large
def test_36_million_terms(pw):
    ones = np.broadcast_to(np.float32(1), (6000, 6000))
    mean = pw.roi_align(ones[None, None], [[0, 0, 0, 6000, 6000]], 1, aligned=True)
    assert_allclose(mean, 1, PROMISED)
    piled = pw.warp_backward(ones, (512, 512), np.eye(2, 3), boundary="edge")
    assert_allclose(piled[-1, -2:], [5489, 30_129_121], PROMISED)
    assert_array_equal(piled[:-1, :-1], 1)


@pytest.mark.parametrize("count", [430, 2000, 30_000])
@pytest.mark.parametrize("method", ["nearest", "linear", "spline3"])
def test_points_that_fall_on_one_pixel(pw, method, count):
    coords = np.full((2, count), 2.25)
    among_others = scattered((40, 50), (3 * count,))
    among_others[:, ::3] = 2.25
    for one in [
        call("sample_backward", gy=tenths(count), input_shape=(5, 6), coords=coords),
        call("sample_backward", gy=tenths(3 * count), input_shape=(40, 50), coords=among_others),
        call("sample_backward", gy=tenths(count, 3), input_shape=(9, 3), coords=coords[:1], axes=0),
        call(
            "warp_backward", gy=tenths(count // 10, 10), input_shape=(5, 6), matrix=turn(2, 0, 0, 2)
        ),
    ]:
        one = one.replace(method=method)
        expected = one.run(reference)
        assert_allclose(one.run(pw), expected, 0, PROMISED * expected.max())


def test_piles_under_every_other_sampler(pw):
    far = np.full((2, 100, 200), 90.0)
    grid, gy = as_grid(far, (5, 6), 2), tenths(2, 2, 100, 200)
    options = {"input_shape": (2, 2, 5, 6), "grid": grid, "padding_mode": "border"}
    assert_sums(pw, call("grid_sample_backward", gy=gy, **options))
    for name in ("nearest", "bilinear"):
        points = {"input_shape": (5, 6), "xs": far[0], "ys": far[1]}
        assert_sums(pw, call(f"sample_{name}_backward", gy=gy[0, 0] * np.complex64(1), **points))
    for boundary in BOUNDARIES[1:]:
        options = {"input_shape": (2, 3), "matrix": np.eye(2, 3), "boundary": boundary}
        assert_sums(pw, call("warp_backward", gy=gy[0, 0], **options))


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("name", ["roi_align", "roi_warping"])
def test_boxes_that_pile_up(pw, name, channels):
    shape, box = (2, channels, 6, 7), [1, 2, 2, 3, 3]
    for count, lengths in [(1, (100, 100)), (3000, (1, 1))]:
        gy, rois = tenths(count, channels, *lengths), np.tile(box, (count, 1))
        assert_sums(pw, call(f"{name}_backward", gy=gy, input_shape=shape, rois=rois))
    whole = np.array([[0, 0, 0, 150, 140]])
    assert_sums(pw, call("roi_align", x=tenths(1, channels, 140, 150), rois=whole, output_shape=1))


@pytest.mark.cpu_only
@pytest.mark.parametrize("name", ["roi_align", "roi_warping"])
@pytest.mark.parametrize("spread", [0, 20])
def test_overlapping_boxes_need_float64_only_if_their_taps_pile(pw, monkeypatch, name, spread):
    shape, bands = (1, 16, 80, 90), []
    corners = np.random.default_rng(0).uniform(0, spread, (600, 4)) + np.array([0, 0, 65, 55])
    rois, widen = np.insert(corners, 0, 0, axis=1), sums._in_float64
    monkeypatch.setattr(sums, "_in_float64", lambda *a: bands.append(widen(*a)))
    options = {"sampling_ratio": 1} if name == "roi_align" else {}
    gy = tenths(len(rois), 16, 3, 3)
    assert_sums(pw, call(f"{name}_backward", gy=gy, input_shape=shape, rois=rois, **options))
    assert bool(bands) == (spread == 0)


@pytest.mark.parametrize("length", [430, 1000, 20_000])
def test_long_sums_of_resize(pw, length):
    assert_sums(pw, call("resize", x=tenths(length, 9), shape=(1, 9), method="area"))
    assert_sums(pw, call("resize_backward", gy=tenths(length, 9), input_shape=(1, 9)))


@pytest.mark.cpu_only
@pytest.mark.parametrize("threads", [1, 3])
def test_float64_sums_in_several_bands(pw, monkeypatch, set_threads, threads):
    monkeypatch.setattr("pywarp._engines.sums._BAND_BYTES", 40_000)
    set_threads(threads)
    gy, shape = noise((2, 4, 150, 160), "f4"), (2, 4, 37, 41)
    matrices = np.array([turn(2, 0.3, 0.9, -20), turn(2, 2, 1.3, 3)])
    for boundary in BOUNDARIES:
        options = {"input_shape": shape, "boundary": boundary, "axes": (2, 3), "method": "cubic"}
        check(
            pw,
            call(
                "warp_backward", gy=gy, matrix=matrices / (1 + 9 * (boundary != "edge")), **options
            ),
        )
    for channels in (1, 4):
        rois = boxes(shape, 2, largest=0.1)
        options = {"input_shape": (2, channels, 37, 41), "rois": rois}
        check(pw, call("roi_align_backward", gy=gy[:, :channels], **options))


@pytest.mark.cpu_only
@pytest.mark.parametrize("channels", [1, 4])
@pytest.mark.parametrize("name", ["roi_align", "roi_warping"])
def test_boxes_in_chunks_tiles_and_windows(pw, monkeypatch, name, channels):
    for constant, value in {"_BOXES_AT_ONCE": 3, "_LONGEST_TILE": 4, "_WINDOW": 5}.items():
        monkeypatch.setattr(f"pywarp._cpu.regions.calls.{constant}", value)
    x, rois = noise((2, channels, 31, 43), "f4"), boxes((2, channels, 31, 43), 8)
    rois[0, 1:] = rois[0, [3, 4, 1, 2]]
    forward = call(name, x=x, rois=rois, output_shape=(5, 9))
    variants = [{}, {"sampling_ratio": 9, "aligned": True}] if name == "roi_align" else [{}]
    for options in variants:
        for one in forward.replace(**options).family(noise((8, channels, 5, 9), "f4")):
            check(pw, one)


def _gradients(x, method):
    """Of a batch, by every kind of geometry and in every layout of channels."""
    lengths, moved = x.shape[2:], turn(2, 0, 1, [0.3, 0.2])
    coords = scattered(lengths, lengths)
    for boundary in BOUNDARIES:
        options = {"method": method, "boundary": boundary, "fill": x.flat[0]}
        for image, axes in [(x, (2, 3)), (np.moveaxis(x[0], 0, -1).copy(), (0, 1))]:
            gy = np.ones(image.shape, "f4")
            yield call("warp_backward_matrix", gy=gy, x=image, matrix=moved, axes=axes, **options)
            yield call(
                "sample_backward_coords", gy=gy, x=image, coords=coords, axes=axes, **options
            )
        yield call("sample", x=x[:, :2], coords=coords, axes=(2, 3), derivative=(1, 0), **options)


@pytest.mark.parametrize("channels", [1, 3, 25])
@pytest.mark.parametrize("method", METHODS[:1] + METHODS[2:])
def test_a_flat_image_has_no_gradient(pw, method, channels):
    for one in _gradients(np.full((1, channels, 9, 17), 1000, "f4"), method):
        # A spline's coefficients are flat only to float64 rounding, times the points' levers.
        assert_allclose(one.run(pw), 0, 0, 1e-6 * (method == "spline3"), err_msg=repr(one))


@pytest.mark.large
def test_a_large_flat_image_has_no_gradient(pw):
    x, moved = np.full((1000, 1000), 1000, "f4"), turn(2, 0, 1, [0.3, 0.2])
    options = {"method": "cubic", "boundary": "edge"}
    assert not pw.warp_backward_matrix(np.ones_like(x), x, moved, **options).any()


@pytest.mark.parametrize("channels", [1, 25])
@pytest.mark.parametrize("method", ["linear", "cubic", "lanczos3", "spline3"])
def test_a_background_changes_no_gradient(pw, method, channels):
    detail = np.round(noise((1, channels, 9, 17), "f4") * 16) / 16  # exact beside 2**19
    pairs = zip(_gradients(detail + 2**19, method), _gradients(detail, method), strict=True)
    for raised, plain in pairs:
        expected = plain.run(reference)
        assert_allclose(raised.run(pw), expected, 0, PROMISED * 10 * abs(expected).max())


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize("name", ["roi_align", "roi_warping"])
def test_a_flat_image_moves_no_box(pw, name, channels):
    x = np.full((2, channels, 30, 40), 1000, "f4")
    forward = call(name, x=x, rois=boxes(x.shape, 5), output_shape=(3, 4))
    assert not forward.gradient(np.ones((5, channels, 3, 4), "f4")).run(pw).any()


@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_the_lowest_float_stays_itself(pw, dtype):
    lowest = np.finfo(dtype).min
    x, inside = np.full((64, 64), lowest, dtype), scattered((64, 64), (40,))
    calls = [call("resize", x=x, shape=(23, 23), method=method) for method in RESIZE_METHODS]
    for method in METHODS:
        options = {"x": x, "method": method}
        calls.append(call("warp", **options, matrix=turn(2), shape=(9, 21), boundary="edge"))
        calls.append(call("warp", **options, matrix=turn(2, 0, 0.7, -3.1), fill=lowest))
        calls.append(call("sample", **options, coords=inside, fill=lowest))
    if dtype != "c8":
        batch, rois = np.stack([x] * 4)[None], np.array([[0, 1.3, 2.1, 50.2, 61.7]])
        calls.append(call("resize_images", x=batch, output_shape=(23, 23)))
        calls.append(call("roi_align", x=batch, rois=rois, output_shape=7))
        calls.append(call("roi_warping", x=batch, rois=rois, output_shape=(7, 9)))
        grid = as_grid(inside[:, None], (64, 64), 1)
        calls.append(call("grid_sample", x=batch, grid=grid, mode="bicubic", padding_mode="border"))
    for one in calls:  # where no sum overflowed, it has been rounded as any other is
        assert_allclose(one.run(pw) / lowest, 1, 32 * np.finfo(dtype).eps, err_msg=repr(one))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_nodata_leaves_the_other_pixels_alone(pw, dtype):
    x = noise((64, 64), dtype)
    plain = pw.resize(x, (23, 23), method="cubic")
    x[:30] = np.finfo(dtype).min
    y = pw.resize(x, (23, 23), method="cubic")
    assert_array_equal(y[:8], np.finfo(dtype).min)
    assert_allclose(y[14:], plain[14:], 0, 8 * np.finfo(dtype).eps)
    gy = np.zeros((64, 64), dtype)
    gy[:20] = 1
    options = {"method": "cubic", "boundary": "edge"}
    assert not pw.warp_backward_matrix(gy, x, turn(2, 0, 1, 0.3), **options).any()
