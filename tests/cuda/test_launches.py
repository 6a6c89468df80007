"""Every compiled variant is reached and right, and so is each way of cutting up the work."""

import numpy as np
import pytest

from ..support.calls import call
from ..support.compare import check
from .variants import Checks, Repeatable, call_for, cotangent, noise


def test_each_variant_is_launched_and_right(on_device, launches, kernel, variant):
    one = call_for(kernel, variant)
    one.run(on_device) if isinstance(one, Checks | Repeatable) else check(on_device, one)
    assert kernel.expression(variant) in [expression for expression, _ in launches]


def _kernels(launches):
    names = [expression.split("<")[0] for expression, _ in launches]
    return [name for name in names if name != "unpack"]


@pytest.mark.parametrize(
    ("shape", "new", "axes", "expected"),
    [
        pytest.param((70, 1300), (45, 1101), (0, 1), ["filter_lines"], id="many tiles"),
        pytest.param((300, 3, 3), (5, 6), (1, 2), ["filter_lines"], id="many planes a tile"),
        pytest.param((20, 900, 3), (9, 60), (0, 1), ["filter_lines"], id="interleaved"),
        pytest.param((5, 4, 100), (7, 9), (0, 1), ["filter_lines"], id="many channels"),
        pytest.param((4, 5, 2000), (3, 4), (0, 1), ["filter_lines"] * 2, id="too many to fuse"),
        pytest.param((9, 10, 44), (5, 21, 50), (0, 1, 2), ["filter_lines"] * 2, id="volume"),
        pytest.param((2000, 9), (3, 5), (0, 1), ["filter_axis", "filter_lines"], id="long sums"),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_resize_tilings(on_device, launches, shape, new, axes, expected, dtype):
    x = noise(shape, dtype)
    forward = call("resize", x=x, shape=new, axes=axes, method="lanczos3", antialias=len(x) > 10)
    check(on_device, forward)
    assert _kernels(launches) == expected
    check(on_device, forward.adjoint(cotangent(forward)))


def test_a_volume_with_few_taps_takes_one_kernel(on_device, launches):
    forward = call("resize", x=noise((2, 9, 10, 44)), shape=(14, 17, 50), axes=(1, 2, 3))
    check(on_device, forward)
    assert _kernels(launches) == ["filter_lines"]
    check(on_device, forward.adjoint(cotangent(forward)))


@pytest.mark.parametrize("shape", [(1, 9, 3, 901), (2, 9, 301, 3)])
def test_copies_over_many_tiles(on_device, shape):
    x = noise(shape)
    for forward in (
        call("shift", x=x),
        call("assemble_2d", x=x, ksize=3),
        call("resize", x=x, shape=(shape[2] + 2, shape[3] + 4), axes=(2, 3), method="nearest"),
    ):
        for one in forward.family(cotangent(forward)):
            check(on_device, one)


def test_adjoint_whose_tiles_read_nothing(on_device):
    forward = call("resize", x=noise((40, 3000)), shape=(2, 2), antialias=False)
    check(on_device, forward.adjoint(cotangent(forward)))


@pytest.mark.parametrize(
    ("shape", "axes", "points"),
    [
        pytest.param((9, 8, 70), (0, 1), 50, id="lanes over interleaved channels"),
        pytest.param((300, 5, 6), (1, 2), 3, id="few points"),
        pytest.param((21, 5, 6), (1, 2), 700, id="groups of channels"),
        pytest.param((3, 6, 2, 7, 5), (1, 3), 40, id="three channel axes"),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_shares_of_channels(on_device, shape, axes, points, dtype):
    x, fill = noise(shape, dtype), 2 - 3j if dtype == "c16" else 2
    x *= 1 + 0.5j if dtype == "c16" else 1
    matrix = np.array([[0.9, 0.2, -1.3], [-0.1, 1.1, 0.4]])
    for forward in (
        call("sample", x=x, coords=noise((2, points)) / 10 - 1, axes=axes, fill=fill),
        call("warp", x=x, matrix=matrix, axes=axes, fill=fill),
    ):
        for one in forward.family(cotangent(forward) * (x.flat[0] / 50)):
            check(on_device, one)


def test_several_rounds_a_block(on_device, launches, monkeypatch):
    monkeypatch.setattr("pywarp._cuda.points.plans.BLOCKS_TO_FILL", 1)
    x, matrices = noise((2, 1, 53, 47)), np.eye(3) + (noise((2, 3, 3), "f8") - 50) / 1e4
    for forward in (
        call("warp", x=x, matrix=matrices, axes=(2, 3)),
        call("warp", x=x, matrix=matrices, axes=(2, 3), method="nearest"),
        call("grid_sample", x=x, grid=noise((2, 43, 59, 2)) / 45 - 1.1),
    ):
        for one in forward.family(cotangent(forward)):
            check(on_device, one)
    plans = [v[0] for name, v in launches if "_points" in name or "differentiate" in name]
    assert len(plans) == 8
    assert all(plan["rounds"] > 1 for plan in plans)


@pytest.mark.parametrize(("boxes", "channels"), [(2, 50), (300, 1)])
def test_boxes_over_many_blocks_and_parcels(on_device, boxes, channels):
    rois = noise((boxes, 5), "f8") / 8
    rois[:, 0], rois[:, 3:] = np.arange(boxes) % 2, rois[:, 3:] + rois[:, 1:3]
    x, bins = noise((2, channels, 14, 15)), (7, 9) if boxes == 2 else (1, 2)
    for name in ("roi_align", "roi_warping"):
        forward = call(name, x=x, rois=rois, output_shape=bins)
        for one in forward.family(cotangent(forward)):
            check(on_device, one)


@pytest.mark.parametrize("boundary", ["constant", "edge", "symmetric", "reflect", "wrap"])
def test_spline_on_lines_longer_than_its_table(on_device, boundary):
    coords = noise((2, 200), "f8") * 3 - 100
    coords[:, :100] = noise((2, 100), "f8")
    x = noise((97, 67), "f8")
    forward = call("sample", x=x, coords=coords, method="spline3", boundary=boundary, fill=7)
    for one in forward.family(cotangent(forward)):
        check(on_device, one)
