"""Inputs as programs really make them. Those that need another package are with the peers."""

import mmap
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pywarp
from pywarp import InvalidType

from ..support import typical
from ..support.arrays import METHODS, RESIZE_METHODS, boxes, noise, scattered, turn
from ..support.calls import call
from ..support.compare import check


def loud(flags):
    """Bools whose true bytes are 255, as Pillow's are."""
    return (np.asarray(flags, np.uint8) * np.uint8(255)).view(bool)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i8", "f4"])
@pytest.mark.parametrize("channels", [1, 3])
def test_any_byte_but_zero_is_one(pw, dtype, channels):
    plain = noise((20, 30, channels), "?")
    options = {"axes": (0, 1), "method": "nearest", "dtype": dtype}
    for one in [
        call("resize", x=plain, shape=(33, 17), **options),
        call("resize", x=plain, shape=(20, 30), **options),
        call("warp", x=plain, matrix=turn(2), **options),
        call("warp", x=plain, matrix=turn(2, 0, 0.7), **options),
        call("sample", x=plain, coords=scattered((20, 30), (50,)), **options),
    ]:
        assert one.on(loud(plain)).run(pw).tobytes() == check(pw, one).tobytes()


def test_loud_bools_as_values_and_as_geometry(pw):
    assert pw.sample_bilinear(loud([[0, 1]]), [0.5], [0]) == 0.5
    assert pw.sample_bilinear_backward_coords(np.ones(1), loud([[0, 1]]), [0.5], [0])[0] == 1
    x = np.arange(9.0).reshape(3, 3)
    assert pw.sample(x, loud([[1], [1]])) == 4
    assert_array_equal(pw.warp(x, loud(np.eye(2, 3))), x)
    assert pw.roi_warping(x[None, None], loud([[0, 1, 1, 1, 1]]), (1, 1)) == 4


@pytest.mark.parametrize("name", typical.NAMES)
def test_a_mask_that_hides_something_is_refused(name):
    one = typical.named(name)
    for key, value in one.arguments.items():
        obeys = key == "x" and name in ("resize", "sample", "warp", "deform")
        if obeys or not isinstance(value, np.ndarray):
            continue
        hiding = np.ma.array(value, mask=np.arange(value.size).reshape(value.shape) == 1)
        for form in (hiding, list(hiding), tuple(map(list, hiding))):
            with pytest.raises(InvalidType, match=rf"{key}(\[\d\])* has no masked values"):
                one.replace(**{key: form}).run(pywarp)
        assert_array_equal(one.replace(**{key: np.ma.array(value)}).run(pywarp), one.run(pywarp))


@pytest.mark.parametrize("dtype", ["?", "i2", "f4"])
def test_the_hint_for_a_mask_runs(dtype):
    x = np.ma.array([1, 1, 1], dtype, mask=[0, 1, 0])
    with pytest.raises(InvalidType) as refusal:
        pywarp.spline_filter(x, boundary="edge")
    mended = eval(str(refusal.value).split("NaN: ")[1], {"numpy": np, "x": x})
    assert_array_equal(pywarp.resize(mended, 3), [1, np.nan, 1])


def test_masked_numbers_and_endless_lists_are_refused():
    endless = []
    endless.append(endless)
    for changes in (
        {"fill": np.ma.masked},
        {"shape": (np.ma.array(2, mask=True), 2)},
        {"x": endless},
    ):
        with pytest.raises(InvalidType):
            typical.named("warp").replace(**changes).run(pywarp)


@pytest.mark.parametrize("method", ["nearest", "linear"])
@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_quarter_turn_onto_ties_tears_nothing(pw, turns, dtype, method):
    labels, matrix = noise((40, 51), "u1").astype(dtype), turn(2, turns * np.pi / 2)
    matrix[:, 2] = [19.5, 25.5] - matrix[:, :2] @ [20, 25]
    exact = np.round(matrix * 2) / 2
    assert not np.array_equal(matrix, exact)
    for last_row in (np.zeros((0, 3)), [[0, 0, 1]]):
        noisy, wanted = (
            pw.warp(labels, np.r_[m, last_row], method=method) for m in (matrix, exact)
        )
        assert_array_equal(noisy, wanted)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8"])
def test_a_fill_as_numpy_prints_it(pw, dtype):
    lowest = np.finfo(dtype).min
    for method in ("nearest", "linear"):
        assert pw.sample(np.ones(2, dtype), [[9]], method=method, fill=float(str(lowest))) == lowest
    if dtype != "f8":
        with pytest.raises(InvalidType, match="fill is a value of"):
            pw.sample(np.ones(2, dtype), [[9]], fill=float(lowest) * 1.001)


@pytest.mark.parametrize("method", METHODS)
def test_a_real_image_with_a_complex_fill(pw, method):
    options = {"method": method, "fill": 2 - 3j, "dtype": "c8", "axes": (0, 1)}
    x, gy = noise((6, 7, 2), "f4"), noise((6, 7, 2), "c8")
    for forward in (
        call("warp", x=x, matrix=turn(2, offset=0.37), **options),
        call("sample", x=x, coords=scattered((6, 7), (6, 7)), **options),
    ):
        check(pw, forward)
        check(pw, forward.gradient(gy))


def test_the_parts_of_a_complex_fill_may_cancel_in_a_float32_gradient(pw):
    # At the edge the slope is 1 - fill, and 1 + 1j weighs its parts alike.
    options = {"coords": np.float32([[-0.5]]), "fill": 1e8 - 1e8j}
    assert pw.sample_backward_coords(np.array([1 + 1j]), np.ones(2), **options) == 1


@pytest.mark.parametrize("method", RESIZE_METHODS[:-1])
def test_aligned_corners_stay(pw, method):
    options = {"method": method, "align_corners": True}
    assert_allclose(pw.resize(np.arange(9.0), 3, **options), [0, 4, 8], 1e-14)
    x = noise((50, 41), "f4")
    for shape in ((7, 9), (2, 2), (1, 80)):
        ends = x[:: 49 if shape[0] > 1 else 50, ::40]
        assert_array_equal(
            pw.resize(x, shape, **options)[:: max(shape[0] - 1, 1), :: shape[1] - 1], ends
        )
        check(pw, call("resize_backward", gy=noise(shape), input_shape=x.shape, **options))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("method", METHODS[:-1])
def test_noise_reads_no_neighbour(pw, method, dtype):
    x, noisy = np.array([0, 1, 2, 3, np.nan], dtype), np.arange(4) * 0.1 / 0.1
    assert noisy[3] > 3
    assert_array_equal(pw.sample(x, [noisy], method=method), [0, 1, 2, 3])
    assert_array_equal(pw.sample_backward(x[-1:], (5,), [noisy[3:]], method=method)[-1], 0)
    plane = np.tile(x[np.arange(40) % 5], (20, 1))
    at = np.array([[3.0] * 32, [-1e-12, 5 - 1e-12] * 16], dtype)
    assert_array_equal(pw.sample(plane, at, method=method, fill=np.nan), 0)
    assert (
        pw.sample_bilinear(plane, noisy[3:], [0]) == pw.sample_lanczos(plane, noisy[3:], [0]) == 3
    )


def test_noise_in_a_box_reads_no_neighbour(pw):
    x = np.array([[[[0, 1, 2, 3, np.nan]]]])
    rois = np.array([[0, 3, 0, 3, 0]]) * 0.1 / 0.1
    assert pw.roi_warping(x, rois, (1, 1), round_corners=False) == 3
    assert pw.roi_align(x, np.add(rois, [0, 0, 0, 1, 1]), 1, aligned=True, sampling_ratio=1) == 3


def test_none_is_pytorchs_default_for_align_corners(pw):
    for name in ("grid_sample", "resize"):
        one = typical.named(name)
        assert_array_equal(one.replace(align_corners=None).run(pw), one.run(pw))


@pytest.mark.parametrize("name", ["roi_align", "roi_warping"])
def test_a_box_that_changes_during_the_call(name):
    x, rois, done = noise((2, 4, 20, 20), "f4"), boxes((2, 4, 20, 20), 3000), threading.Event()

    def meddle():
        while not done.is_set():
            for value in (1e9, 0, -1e9, 0, np.nan, 0, 0, 0):
                rois[-1, :2] = value

    meddler, returned = threading.Thread(target=meddle), 0
    calls = call(name, x=x, rois=rois, output_shape=(2, 2)).family(noise((3000, 4, 2, 2), "f4"))
    meddler.start()
    try:
        for one in calls * 500:
            if returned == 12:
                break
            try:
                returned += one.run(pywarp).size > 0
            except InvalidType:
                continue
    finally:
        done.set()
        meddler.join()
    assert returned


def test_a_box_that_changes_after_its_check(monkeypatch):
    x, rois = noise((2, 1, 9, 9)), np.array([[1.0, 1, 1, 5, 5]])
    expected, empty = pywarp.roi_align(x, rois, 2), pywarp._cpu.empty

    def meddling(*arguments):  # the result is allocated between the check and the work
        rois[0, 0] = 1e9
        return empty(*arguments)

    monkeypatch.setattr(pywarp._cpu, "empty", meddling)
    assert_array_equal(pywarp.roi_align(x, rois, 2), expected)


def _by_mmap(path):
    with open(path, "r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0)).reshape(60, 50)


@pytest.mark.parametrize("start", [0, 7])
@pytest.mark.parametrize("opened", ["memmap", "link", "mmap"])
def test_two_maps_of_one_file(tmp_path, opened, start):
    x, path = noise((60, 50)), tmp_path / "image"
    x.tofile(path)
    (tmp_path / "link").hardlink_to(path)
    source = np.asarray(np.memmap(path, float, "r", shape=x.shape))
    if opened == "mmap":
        out = _by_mmap(path)[start:]
    else:
        name = tmp_path / ("link" if opened == "link" else "image")
        out = np.memmap(name, float, "r+", start * 400, (60 - start, 50))
    pywarp.warp(source, [[-1, 0, 59], [0, 1, 0]], out.shape, out=out)
    assert_array_equal(out, x[::-1][: len(out)])


def test_maps_that_share_no_bytes_need_no_temporary(tmp_path, monkeypatch):
    for name in ("one", "other"):
        np.arange(200.0).tofile(tmp_path / name)
    monkeypatch.setattr(pywarp._cpu, "empty", None)
    source = np.memmap(tmp_path / "one", float, "r")[:100]
    for out in (
        np.memmap(tmp_path / "one", float, "r+", 800),
        np.memmap(tmp_path / "other", float)[:100],
    ):
        assert_array_equal(pywarp.resize(source, 100, out=out), np.arange(100))
