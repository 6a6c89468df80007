"""Launches regions.cu."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._core import dtypes
from ..._core.backend import Array
from ..._core.records import Record
from ..._core.specs import Pooling
from ..common import layout, sums
from ..common.cache import bounded
from ..common.device import Device, expect_one_grid
from ..common.kernels import THREADS, Kernel, constant, record
from ..common.layout import ANY, BLOCKS_TO_FILL, Layout, ceil_div, divisor, layout_of

_FILE = "regions/regions.cu"
_VARIANTS = ("float, float", "Half, float", "double, double", "Any, float", "Any, double")
GATHER = Kernel(_FILE, "gather_regions", _VARIANTS)
SCATTER = Kernel(_FILE, "scatter_regions", _VARIANTS)
DIFFERENTIATE = Kernel(_FILE, "differentiate_regions", _VARIANTS)
_COLUMNS = 5


class _Plan(NamedTuple):
    packed: Record
    blocks: int  # with a thread for each task
    parts: int


@bounded
def _plan(rule: Pooling, image: Layout, values: Layout, rois: Layout, is_float32: bool) -> _Plan:
    boxes, channels, height, width = values[0]
    tasks = ceil_div(channels, constant(_FILE, "kChannelsAtOnce")) * height * width
    parts = min(ceil_div(tasks, THREADS), ceil_div(BLOCKS_TO_FILL, boxes))
    in_float32 = is_float32 and not rule.averages
    with np.errstate(over="ignore"):
        scale = np.float32(rule.spatial_scale) if in_float32 else rule.spatial_scale
    packed = record(
        _FILE,
        "RegionPlan",
        image=image[1],
        values=values[1],
        rois=rois[1],
        items=image[0][0],
        channels=channels,
        length=image[0][2:],
        bins=[divisor(height), divisor(width)],
        tasks=divisor(tasks),
        parts=divisor(parts),
        boxes=boxes,
        scale=rule.spatial_scale,
        corner_scale=scale,
        sampling_ratio=rule.sampling_ratio,
        averages=rule.averages,
        aligned=rule.aligned,
        round_corners=rule.round_corners,
        corner=rule.corner,
        scales_in_float32=in_float32,
        image_format=layout.format_of(image[2]),
        values_format=layout.format_of(values[2]),
        rois_format=layout.format_of(rois[2]),
    )
    return _Plan(packed, ceil_div(boxes * tasks, THREADS), parts)


def _prepare(
    device: Device, rule: Pooling, image: Array, rois: Array, values: Array
) -> tuple[_Plan, Array]:
    """The plan, and the boxes on the device."""
    is_float32, boxes = rois.dtype.char == "f", layout_of(rois)
    if isinstance(rois, np.ndarray):
        itemsize = rois.dtype.itemsize
        boxes = rois.shape, (_COLUMNS * itemsize, itemsize), rois.dtype
        rois = device.upload(rois)
    return _plan(rule, layout_of(image), layout_of(values), boxes, is_float32), rois


def _variant(device: Device, is_general: bool, *arrays: Array) -> str:
    pixels = {
        layout.element_type(a.dtype, layout.alignment_of(device.address(a), *a.strides))
        for a in arrays
    }
    real = layout.real_type(dtypes.arithmetic(arrays[0].dtype, arrays[-1].dtype))
    return f"{pixels.pop() if len(pixels) == 1 and not is_general else ANY}, {real}"


def gather(
    device: Device, rule: Pooling, image: Array, rois: Array, values: Array, in_float64: bool
) -> int:
    plan, rois = _prepare(device, rule, image, rois, values)
    variant = _variant(device, rule.corner > 0, image, values)
    device.launch(GATHER, variant, plan.blocks, plan.packed, image, rois, values)
    return 0


def scatter(
    device: Device,
    rule: Pooling,
    image: Array,
    height: int,
    rows: range,
    rois: Array,
    values: Array,
) -> int:
    plan, rois = _prepare(device, rule, image, rois, values)
    expect_one_grid(plan.blocks)
    for target, ledger in sums.passes(device, image):
        variant = _variant(device, ledger != 0, values)
        device.launch(SCATTER, variant, plan.blocks, plan.packed, target, rois, values, ledger)
    return 0


def differentiate(
    device: Device,
    rule: Pooling,
    image: Array,
    rois: Array,
    values: Array,
    gradient: Array,
    in_float64: bool,
) -> int:
    plan, rois = _prepare(device, rule, image, rois, values)
    partial = device.partial_sums(len(values), plan.parts, _COLUMNS)
    variant, blocks = _variant(device, False, image, values), len(values) * plan.parts
    device.launch(DIFFERENTIATE, variant, blocks, plan.packed, image, rois, values, partial)
    device.sum_parts(partial, gradient)
    return 0
