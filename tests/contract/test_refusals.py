"""Each refusal, with its message, and with `out` left as it was."""

import sys
import types

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import pywarp
from pywarp import InvalidType

from ..support import reference, typical
from ..support.arrays import dirty
from ..support.compare import result_dtype


def zeros(*shape, dtype="f4"):
    return np.zeros(shape, dtype)


def box(*row):
    return np.array([[0, 0, 0, 1, 1]] * 3 + [row], float)


RESIZES, IMAGES = "resize resize_backward", "resize_images resize_images_backward"
SHIFTS, ASSEMBLES = "shift shift_backward", "assemble_2d assemble_2d_backward"
SAMPLES = "sample sample_backward sample_backward_coords"
DEFORMS = "deform deform_backward deform_backward_field deform_backward_matrix"
WARPS = "warp warp_backward warp_backward_matrix"
GRIDS = "grid_sample grid_sample_backward grid_sample_backward_grid"
WARPINGS = "roi_warping roi_warping_backward roi_warping_backward_rois"
ALIGNS = "roi_align roi_align_backward roi_align_backward_rois"
DTCWT = " ".join(name for name in typical.NAMES if "xs" in typical.named(name).arguments)
BOXES, GENERAL = f"{WARPINGS} {ALIGNS}", "resize sample warp deform"
BATCHES = "resize_images shift assemble_2d roi_warping roi_align roi_align_backward_rois"
BACKWARD = " ".join(name for name in typical.NAMES if "_backward" in name)
ADJOINTS = " ".join(
    name for name in typical.NAMES if "input_shape" in typical.named(name).arguments
)
ONE_EACH = "coords has one entry for each spatial axis"
U1 = zeros(2, 3, 9, 11, dtype="u1")

# Functions, the arguments that spoil a typical call, and the starts of the lines of the message.
REFUSALS = [
    (BATCHES, {"x": zeros(3, 9, 11)}, "x.ndim == 4", "3 != 4"),
    (BATCHES, {"x": zeros(2, 9, 0, 11)}, "x.shape[2] >= 1", "0 < 1"),
    (f"{BATCHES} grid_sample", {"x": U1}, "x.dtype is float16, float32 or float64", "uint8"),
    (f"{BATCHES} grid_sample", {"x": U1.astype("c8")}, "x.dtype is float16,", "complex64"),
    (f"{GENERAL} grid_sample", {"x": zeros(2, 3, 9, 0)}, "x.shape[3] >= 1", "0 < 1"),
    (GENERAL, {"x": U1.astype("?")}, "method == 'nearest' for a bool image", "'linear' != "),
    (GENERAL, {"x": U1.astype("c8"), "dtype": "f4"}, "a complex result for a complex", "float32"),
    (GENERAL, {"dtype": "?"}, "a bool result only for a bool image", "float32"),
    (GENERAL, {"dtype": "no such"}, "dtype is a NumPy dtype", "'no such'"),
    (GENERAL, {"dtype": object}, "the result's dtype is bool, an integer type", "object"),
    (GENERAL, {"dtype": "f8"}, "out.dtype == float64", "float32 != float64"),
    (
        f"{GENERAL} sample_backward warp_backward",
        {"axes": None},
        "axes is given",
        "2 spatial axes of 4",
        "use axes=(0, 1) for channels last, axes=(-2, -1) for channels first",
    ),
    (f"{RESIZES} {SAMPLES} {WARPS}", {"axes": (3, 2)}, "axes are distinct and ascending", "(3, 2)"),
    (f"{RESIZES} {SAMPLES} {WARPS}", {"axes": (3, -1)}, "axes are distinct and", "(3, -1)"),
    (f"{RESIZES} {SAMPLES} {WARPS}", {"axes": (2, 4)}, "axes are from -4 to 3", "(2, 4)"),
    (f"{RESIZES} {SAMPLES} {WARPS}", {"axes": (2.0, 3)}, "axes[0] is an integer", "2.0"),
    ("resize", {"shape": 224}, "len(shape) == len(axes)", "1 != 2", "give one length for each"),
    (SAMPLES, {"axes": (1, 2, 3)}, "len(coords) == len(axes)", "2 != 3"),
    (WARPS, {"axes": (1, 2, 3)}, "matrix.shape[-1] - 1 == len(axes)", "2 != 3"),
    *(
        (
            SAMPLES,
            {"coords": points},
            expected,
            "",
            f"{ONE_EACH}; if its last axis holds each point, pass {mend}",
        )
        for points, expected, mend in [
            (zeros(9, 2), "1 <= len(coords) <= 3", "numpy.asarray(coords).T"),
            ([(1, 2)] * 3, "len(coords) == len(axes)", "numpy.asarray(coords).T"),
            (zeros(7, 19, 2), "1 <= len(coords) <= 3", "numpy.moveaxis(coords, -1, 0)"),
        ]
    ),
    (GRIDS, {"grid": zeros(2, 2, 7, 19)}, "grid.shape[-1] == 2", "19 != 2", "move the components"),
    ("resize warp", {"shape": (0, 5)}, "shape[0] >= 1", "0 < 1"),
    ("resize warp", {"shape": (5, 2**31)}, "shape[1] <= 2147483647", "2147483648 > "),
    ("resize warp", {"shape": (True, 5)}, "shape[0] is an integer", "True"),
    ("resize warp", {"shape": (5, 5.0)}, "shape[1] is an integer", "5.0"),
    ("resize", {"shape": ()}, "len(shape) is from 1 to x.ndim", "0"),
    ("resize", {"shape": (2,) * 5}, "len(shape) is from 1 to x.ndim, which is 4", "5"),
    ("warp", {"shape": (5, 5, 5)}, "len(shape) == 2", "3 != 2"),
    (RESIZES, {"method": "spline3"}, "method in ('nearest', 'linear',", "'spline3'"),
    (
        RESIZES,
        {"method": "area", "align_corners": True},
        "align_corners == False for 'area'",
        "True",
    ),
    (RESIZES, {"antialias": "no"}, "antialias is True or False", "'no'"),
    (f"{RESIZES} {IMAGES} {GRIDS}", {"align_corners": 1}, "align_corners is True or False", "1"),
    (
        "resize_backward",
        {"input_shape": (2, 4, 9, 11)},
        "gy.shape == (2, 4, 7, 19)",
        "(2, 3, 7, 19)",
    ),
    ("resize_backward", {"input_shape": (9, 11)}, "len(input_shape) == gy.ndim", "2 != 4"),
    (IMAGES, {"mode": "bicubic"}, "mode in ('bilinear', 'nearest')", "'bicubic'"),
    ("resize_images roi_warping", {"output_shape": 5}, "len(output_shape) == 2", "1 != 2"),
    (
        "resize_images roi_warping roi_align",
        {"output_shape": (5, -1)},
        "output_shape[1] >= 1",
        "-1 < 1",
    ),
    (
        "resize_images_backward",
        {"input_shape": (1, 3, 9, 11)},
        "gy.shape[:2] == input_shape[:2]",
        "(2, 3) != (1, 3)",
    ),
    (SHIFTS, {"ksize": (3, 2)}, "ksize is odd and positive", "(3, 2)"),
    (SHIFTS, {"ksize": -3}, "ksize is odd and positive", "(-3, -3)"),
    (SHIFTS, {"ksize": (3, 3, 3)}, "len(ksize) == 2", "3 != 2"),
    (SHIFTS, {"dilate": 1.0}, "dilate is an integer", "1.0"),
    ("shift", {"ksize": 7}, "x.shape[1] >= kh * kw", "28 < 49"),
    (ASSEMBLES, {"ksize": 0}, "ksize >= 1", "0 < 1"),
    (ASSEMBLES, {"ksize": 10}, "ksize <= min(h, w)", "10 > 9"),
    (ASSEMBLES, {"ksize": (2, 2)}, "ksize is an integer", "(2, 2)"),
    ("assemble_2d", {"ksize": 4}, "x.shape[1] >= ksize * ksize", "12 < 16"),
    ("assemble_2d_backward", {"ksize": 3}, "gy.shape == (2, 1, 9, 11)", "(2, 3, 9, 11) != "),
    (f"{SAMPLES} {WARPS}", {"method": "box"}, "method in ('nearest', 'linear',", "'box'"),
    (f"{SAMPLES} {WARPS}", {"boundary": "mirror"}, "boundary in ('constant', 'edge',", "'mirror'"),
    (SAMPLES, {"coords": zeros(4, 5)}, "1 <= len(coords) <= 3", "4"),
    (SAMPLES, {"coords": ()}, "1 <= len(coords) <= 3", "0"),
    (SAMPLES, {"coords": zeros()}, "coords.ndim >= 1", "0 < 1"),
    (SAMPLES, {"coords": (zeros(2), zeros(3))}, "coords broadcast together", "[(2,), (3,)]"),
    (SAMPLES, {"coords": zeros(2, 7, 19, dtype="c8")}, "coords.dtype is real", "complex64"),
    (
        "sample sample_backward",
        {"derivative": (0, 3)},
        "derivative has an order from 0 to 2",
        "(0, 3)",
    ),
    ("sample sample_backward", {"derivative": (-1, 0)}, "derivative has an order", "(-1, 0)"),
    ("sample sample_backward", {"derivative": 1}, "derivative has an order", "(1,)"),
    (
        "sample",
        {"derivative": (0, 1), "dtype": "i4"},
        "a floating or complex result for a",
        "int32",
    ),
    *(
        ("sample warp", {"dtype": "u1", "fill": fill}, "fill is a value of uint8", repr(fill))
        for fill in (0.5, -1, 256, np.nan, np.inf, 1j)
    ),
    ("sample warp", {"dtype": "f2", "fill": 1e5}, "fill is a value of float16", "100000.0"),
    ("sample warp warp_backward_matrix", {"fill": 1j}, "fill is a value of float32", "1j"),
    ("sample warp sample_backward_coords", {"fill": (0, 0)}, "fill broadcasts to (2, 3)", "(2,)"),
    (
        "sample warp sample_backward_coords",
        {"method": "spline3", "fill": np.nan},
        "a finite fill for 'spline3'",
        "nan",
    ),
    (WARPS, {"matrix": zeros(6)}, "matrix.ndim in (2, 3)", "1 not in"),
    (WARPS, {"matrix": zeros(2, 4)}, "matrix is (d, d + 1) or (d + 1, d + 1)", "(2, 4)"),
    (WARPS, {"matrix": zeros(2, 2)}, "matrix.shape[-1] - 1 == len(axes)", "1 != 2"),
    (WARPS, {"matrix": zeros(2, 3, dtype="c8")}, "matrix.dtype is real", "complex64"),
    (WARPS, {"matrix": [[1, 0, 0], [0, 1, np.inf]]}, "matrix is finite", "inf"),
    (WARPS, {"matrix": zeros(3, 2, 3)}, "matrix.shape[0] == ", "3 != 2"),
    (WARPS, {"matrix": zeros(2, 2, 3), "axes": (0, 1)}, "axis 0 is not spatial", "axes == (0, 1)"),
    (
        "warp",
        {"x": zeros(4, 4), "matrix": np.eye(2), "axes": None},
        "a matrix of 3 columns",
        "(2, 2)",
        "append a translation column",
    ),
    (
        "warp",
        {"x": zeros(4, 4, 3), "matrix": np.eye(3), "axes": None},
        "a matrix of 4 columns",
        "(3, 3)",
        "append a translation column",
    ),
    ("warp_backward warp_backward_matrix", {"gy": zeros(7, 19)}, "gy.ndim == 4", "2 != 4"),
    (
        " ".join(name for name in f"{SAMPLES} {WARPS} {GRIDS}".split() if "_backward" in name),
        {"gy": zeros(2, 1, 7, 19)},
        "gy.shape == (2, 3, 7, 19)",
        "(2, 1, 7, 19) != ",
    ),
    (DTCWT, {"xs": zeros(7, 1)}, "xs.shape == ys.shape", "(7, 1) != (7, 19)"),
    (
        "sample_nearest sample_bilinear sample_lanczos",
        {"im": zeros(5)},
        "im.ndim in (2, 3)",
        "1 not",
    ),
    (GRIDS, {"mode": "linear"}, "mode in ('bilinear', 'nearest', 'bicubic')", "'linear'"),
    (
        GRIDS,
        {"padding_mode": "edge"},
        "padding_mode in ('zeros', 'border', 'reflection')",
        "'edge'",
    ),
    (GRIDS, {"grid": zeros(7, 19, 2)}, "grid.ndim == 4", "3 != 4"),
    (GRIDS, {"grid": zeros(1, 7, 19, 2)}, "grid.shape[0] == ", "1 != 2"),
    (GRIDS, {"grid": zeros(2, 7, 19, 3)}, "grid.shape[-1] == 2", "3 != 2"),
    ("grid_sample", {"x": zeros(2, 3, 9)}, "len(x.shape) in (4, 5)", "3 not in"),
    (BOXES, {"rois": zeros(5)}, "rois.ndim == 2", "1 != 2"),
    (BOXES, {"rois": zeros(4, 4)}, "rois.shape[1] == 5", "4 != 5"),
    *(
        (BOXES, {"rois": box(0, 0, corner, 1, 1).tolist()}, "rois are finite", "a corner")
        for corner in (np.nan, np.inf, -np.inf)
    ),
    (
        BOXES,
        {"rois": box(0, 0, 0, 1e300, 1).tolist(), "spatial_scale": 1e10},
        "rois are finite",
        "a",
    ),
    *(
        (
            BOXES,
            {"rois": box(index, 0, 0, 1, 1).tolist()},
            "rois[3, 0] is an integer in range(2)",
            str(index),
        )
        for index in (-1.0, 0.5, 2.0, np.nan)
    ),
    *(
        (BOXES, {"spatial_scale": scale}, "spatial_scale is positive and finite", repr(scale))
        for scale in (0, -1.0, np.inf, np.nan, True, 1j)
    ),
    (
        "roi_warping_backward roi_align_backward_rois",
        {"rois": zeros(3, 5)},
        "gy.shape[:2] == (len(rois), channels)",
        "(4, 3) != (3, 3)",
    ),
    (WARPINGS, {"round_corners": None}, "round_corners is True or False", "None"),
    (ALIGNS, {"aligned": 0}, "aligned is True or False", "0"),
    (ALIGNS, {"sampling_ratio": 2.0}, "sampling_ratio is an integer", "2.0"),
    (ALIGNS, {"sampling_ratio": 2**16 + 1}, "sampling_ratio <= 65536", "65537 > 65536"),
    (BACKWARD, {"gy": U1}, "gy.dtype is float16, float32", "uint8"),
    (ADJOINTS, {"input_shape": (2, -3, 9, 11)}, "input_shape[1] >= 0", "-3 < 0"),
    (DEFORMS, {"field": zeros(7, 19, 2)}, "field is (2, *lengths)", "(7, 19, 2)", "if its last"),
    (DEFORMS, {"field": zeros(2, 7)}, "field is (2, *lengths) or", "(2, 7)"),
    (DEFORMS, {"field": zeros(2, 0, 19)}, "field.shape[1] >= 1", "0 < 1"),
    (DEFORMS, {"field": zeros(2, 7, 19, dtype="c8")}, "field.dtype is real", "complex64"),
    (DEFORMS, {"field": zeros(3, 2, 7, 19)}, "field.shape[0] == ", "3 != 2"),
    (
        DEFORMS,
        {"field": zeros(2, 2, 7, 19), "matrix": zeros(3, 2, 3)},
        "matrix.shape[0] == field.shape[0]",
        "3 != 2",
    ),
    (DEFORMS, {"field": zeros(2, 2, 7, 19), "axes": (0, 1)}, "axis 0 is not spatial", "axes =="),
    (DEFORMS, {"matrix": np.full((2, 3), np.inf)}, "matrix is finite", "inf"),
    ("deform deform_backward", {"matrix": None, "axes": None}, "axes is given", "2 spatial axes"),
    ("deform", {"matrix": None, "axes": (0, 1, 2, 3)}, "one to three spatial axes", "4"),
    ("deform_backward_matrix", {"matrix": None}, "a matrix to differentiate by", "None"),
    ("deform_backward deform_backward_field", {"gy": zeros(2, 3, 7, 18)}, "gy.shape == ", "(2, "),
    ("warp deform", {"derivative": (1, 0), "dtype": "u1"}, "a floating or complex", "uint8"),
    ("warp deform warp_backward deform_backward", {"derivative": (3, 0)}, "derivative has", "(3,"),
    (ADJOINTS, {"input_shape": None}, "input_shape is an integer", "None"),
]


def _assert_refused(pw, one, *starts, **more):
    with pytest.raises(InvalidType) as refusal:
        one.run(pw, **more)
    heading, blank, *lines = str(refusal.value).splitlines()
    assert (heading, blank) == (f"Invalid operation is performed in: {one.name}", "")
    assert len(lines) >= len(starts)
    for line, label, start in zip(lines, ("Expect", "Actual", "Hint"), starts, strict=False):
        assert line.startswith(f"{label}: {start}"), one


def _out_for(one):
    return dirty(one.run(reference).shape, result_dtype(one))


@pytest.mark.parametrize("refusal", REFUSALS, ids=[refusal[2] for refusal in REFUSALS])
def test_bad_arguments(pw, refusal):
    names, changes, *starts = refusal
    for one in map(typical.named, names.split()):
        more = {"out": _out_for(one)} if one.takes_out else {}
        _assert_refused(pw, one.replace(**changes), *starts, **more)
        assert_array_equal(more.get("out", 77), 77)


@pytest.mark.parametrize("name", typical.NAMES_WITH_OUT)
def test_bad_out(pw, name):
    one = typical.named(name)
    out = _out_for(one)
    _assert_refused(pw, one, f"out.shape == {out.shape}", f"{out[1:].shape} != ", out=out[1:])
    folded = as_strided(out, strides=(*out.strides[:-1], 0))
    _assert_refused(pw, one, "out does not overlap itself", "shape", out=folded)
    if name not in GENERAL.split():
        _assert_refused(pw, one, f"out.dtype == {out.dtype}", "float16 != ", out=out.astype("f2"))
    assert_array_equal(out, 77)


@pytest.mark.parametrize("name", typical.NAMES)
def test_things_that_are_not_plain_arrays(name, monkeypatch):
    one = typical.named(name)
    key = next(iter(one.arguments))
    _assert_refused(pywarp, one.on([[1], [2, 3]]), f"{key} is an array", "list")
    for value in (None, "text", one.first.astype(object), one.first.astype("m8[s]")):
        _assert_refused(pywarp, one.on(value), f"{key}.dtype is ")
    tensor = type("Tensor", (), {"ndim": 4})
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(Tensor=tensor))
    for value in (tensor(), [tensor()]):
        _assert_refused(pywarp, one.on(value), key, "a PyTorch tensor", "use pywarp.torch")
    if one.takes_out:
        out = _out_for(one)
        _assert_refused(pywarp, one, "out is an array", "list", out=out.tolist())
        out.flags.writeable = False
        _assert_refused(pywarp, one, "out is writable", "a read-only array", out=out)


def test_invalid_type_is_both_kinds_of_error():
    assert issubclass(InvalidType, TypeError)
    assert issubclass(InvalidType, ValueError)
