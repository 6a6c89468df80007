"""Each way that the CPU's separable engine has of resizing, at its edges."""

import numpy as np
import pytest

from ..support.arrays import RESIZE_METHODS, dirty, noise
from ..support.calls import call
from ..support.compare import check
from ..support.routes import taking

pytestmark = pytest.mark.cpu_only

BLENDING = [method for method in RESIZE_METHODS if method != "nearest"]


def _resize(x, shape, axes=(0, 1), **options):
    return call("resize", x=x, shape=shape, axes=axes, **options)


@pytest.mark.parametrize("dtype", ["f4", "f8", ">f4", "f2", "i2", "u2", "i4"])
@pytest.mark.parametrize("channels", [1, 3])
def test_windows(pw, dtype, channels):
    x = noise((70, 45, channels), dtype)
    if x.dtype.kind == "f":
        x[::9, ::11] = np.nan
    for shape, method in (((71, 135), "linear"), ((90, 64), "cubic"), ((66, 23), "linear")):
        with taking("windows"):
            check(pw, _resize(x, shape, method=method, antialias=False))


def test_windows_of_an_adjoint_that_leaves_pixels_out(pw):
    options = {"input_shape": (50, 200), "axes": (1,), "antialias": False}
    with taking("windows"):
        gx = check(pw, call("resize_backward", gy=noise((50, 20), "f4"), **options))
    assert not np.signbit(gx[gx == 0]).any()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("method", ["linear", "cubic_sharp"])
def test_byte_pairs(pw, channels, method):
    x = noise((50, 171, channels), "u1")
    for shape in ((9, 60), (33, 97), (120, 400), (50, 170)):
        room = dirty((shape[0], shape[1] + 3, channels), "u1")
        with taking(*["byte pairs"] * (method == "linear" or channels < 3)):
            check(pw, _resize(x, shape, method=method, antialias=False), out=room[:, :-3])
        assert (room[:, -3:] == 77).all()


@pytest.mark.parametrize(
    ("dtype", "channels"), [("u1", 1), ("u1", 3), ("u2", 1), ("u2", 3), ("?", 1)]
)
def test_byte_picks(pw, dtype, channels):
    x = noise((60, 83, channels), dtype)
    for shape in ((61, 300), (130, 70), (55, 82)):
        with taking("byte picks"):
            check(pw, _resize(x, shape, method="nearest"))


@pytest.mark.parametrize("channels", [1, 2, 4])
def test_halving_rounds_ties_to_even(pw, channels):
    for width in (64, 97):
        x = noise((3, 10, 2 * width, channels), "u1")[:, ::-1]
        means = x.reshape(3, 5, 2, width, 2, channels).mean((2, 4))
        for options in ({"method": "area"}, {"antialias": False}):
            with taking("halving"):
                y = check(pw, _resize(x, (5, width), (1, 2), **options))
            assert np.array_equal(y, np.rint(means))
        check(pw, _resize(x, (5, width), (1, 2)))


def test_bytes_in_fixed_point_down_the_rows(pw):
    with taking("fixed rows", "transposed"):
        check(pw, _resize(noise((200, 300), "u1"), (23, 31), method="cubic"))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "i2"])
@pytest.mark.parametrize("shape", [(30, 19, 37), (50, 21, 70)])
def test_arrays_in_opposite_orders(pw, dtype, shape):
    x = np.asfortranarray(noise((41, 20, 45), dtype))
    with taking("crossed"):
        check(pw, _resize(x, shape, (0, 1, 2), method="cubic"))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "c8"])
@pytest.mark.parametrize("method", BLENDING)
def test_signals(pw, dtype, method):
    x = noise((9001, 1 if dtype == "c8" else 2), dtype)
    for new, antialias, aligned in ((701, True, False), (4000, False, False), (18001, True, True)):
        options = {"antialias": antialias, "align_corners": aligned and method != "area"}
        with taking("signals"):
            check(pw, _resize(x, (new,), (0,), method=method, **options))


def test_a_signal_keeps_nan_to_the_outputs_that_weigh_it(pw):
    x = noise((5001,), "f4")
    x[[7, 2500, 4700]] = np.nan, np.inf, np.nan
    with taking("signals"):
        check(pw, _resize(x, (10001,), (0,), method="cubic", align_corners=True))


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "u2"])
def test_long_sums(pw, dtype):
    x = noise((700, 1100), dtype)
    for view, shape in ((x, (14, 3)), (x[::-1, ::2], (2, 20))):
        with taking("long sums", everywhere=True):
            check(pw, _resize(view, shape, method="lanczos3"))


@pytest.mark.parametrize(("old", "new"), [((220,) * 3, (3,) * 3), ((8,) * 7, (7,) * 7)])
def test_wide_kernels_on_many_axes(pw, old, new):
    forward = _resize(noise(old, "f4"), new, None, method="lanczos3")
    with taking("two steps", everywhere=True):
        check(pw, forward)
    check(pw, forward.adjoint(noise(new, "f4")))


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_steps_go_in_slabs_where_they_would_take_much_memory(pw, dtype):
    """The axes one at a time are the reference: each is held to the real one elsewhere."""
    x = noise((2, 40, 55, 56, 57), dtype)[:, ::-1]
    expected = x.astype(np.result_type(x, float))
    for axis in range(1, 5):
        expected = pw.resize(expected, 31, axes=axis, method="lanczos3")
    with taking("two steps", everywhere=True):
        y = pw.resize(x, (31,) * 4, axes=(1, 2, 3, 4), method="lanczos3")
    # The 1e-5 that a sum is promised, of terms whose weights' sizes sum to under 1.6 on each axis.
    assert np.abs(y - expected).max() < 1e-5 * 1.6**4 * np.abs(x).max()


@pytest.mark.parametrize("channels", [(), (3,)])
def test_shrinking_that_reads_few_pixels(pw, channels):
    x = noise((900, 700, *channels), "f4")
    with taking("windows"):
        check(pw, _resize(x, (290, 101), (0, 1), antialias=False))


def test_a_tile_that_is_cut_to_fit_its_buffers(pw):
    x = noise((9, 700, 800, 2), "u1")[..., ::-1]
    check(pw, _resize(x, (8, 3, 2), (0, 1, 2), method="cubic"))


@pytest.mark.parametrize("name", ["roi_align", "roi_warping"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_boxes_of_one_plane_and_of_many(pw, name, dtype):
    rois = np.array([[0, 3.2, 1.1, 590.7, 38.4], [0, -20, -9, 70, 60], [0, 90, 30, 10, 5]])
    x = noise((1, 40, 41, 600), dtype)
    x[0, 0, 20, 300] = np.nan
    with taking("box rows"):
        check(pw, call(name, x=x[:, :2], rois=rois, output_shape=(19, 261)))
    with taking("panels", everywhere=True):
        check(pw, call(name, x=x[..., :60], rois=rois, output_shape=(9, 11)))
