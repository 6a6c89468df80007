"""Runs the regions engine: scales and sorts the boxes, and shares the work among threads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _dtypes
from .._backend import Array, Regions
from . import blocks, machine, threads
from .panels import PANEL_BUDGET, panel_lines
from .regions import RegionPass

_GATHER, _SCATTER, _DIFFERENTIATE = range(3)
_WIDEST = 32  # channels in a panel
_PANEL_BYTES = 6 * 2**20  # so that two threads fit the scratch budget


class Boxes(NamedTuple):
    corners: Array
    order: Array  # the boxes, sorted by image
    images: Array  # those that have boxes
    first: Array  # where each one's boxes begin in `order`, then the end


class Cut(NamedTuple):
    width: int  # channels in a panel, or 1 for none
    group: int  # channels per task
    lines: int  # output rows made at once
    room: int  # entries in a table


def _boxes(rule: Regions, rois: Array) -> Boxes:
    dtype = np.float32 if rois.dtype.char == "f" and not rule.averages else np.float64
    with np.errstate(all="ignore"):
        corners = np.array(
            rois[:, 1:].astype(dtype) * dtype(rule.spatial_scale), np.float64, order="C"
        )
        if rule.round_corners:
            whole = np.trunc(corners)
            corners = whole + np.trunc(2 * (corners - whole))
    if rule.aligned:
        corners -= 0.5
    image = rois[:, 0].astype(np.int64)
    order = np.argsort(image, kind="stable").astype(np.int64, copy=False)
    image = image[order]
    first = np.flatnonzero(np.concatenate([[True], image[1:] != image[:-1], [True]]))
    return Boxes(corners, order, image[first[:-1]], first.astype(np.int64, copy=False))


def _cut(
    rule: Regions, arithmetic: _dtypes.DType, image: Array, values: Array, boxes: Boxes
) -> Cut:
    """This must not depend on the threads, since it decides the order of the sums."""
    channels, plane = image.shape[1], image.shape[2] * image.shape[3]
    height, columns = values.shape[2:]
    lanes = max(machine.lanes(arithmetic), 4)
    width = min(-(-channels // lanes) * lanes, _WIDEST)
    while width > lanes and plane * width * arithmetic.itemsize > _PANEL_BYTES:
        width = -(-width // 2 // lanes) * lanes
    samples = len(values) * height * columns * (4 if rule.averages else 1)
    if (
        channels < 3
        or plane * width * arithmetic.itemsize > _PANEL_BYTES
        or samples * min(channels, width) * 16 < len(boxes.images) * plane * width
    ):
        width = 1
    lines = panel_lines(width, (1, 1), (height, columns), (1, 1), PANEL_BUDGET // 8)
    outputs, length = max(lines, columns), max(image.shape[2:])
    per_output = 2 * (rule.sampling_ratio or length) if rule.averages else 2
    room = min(per_output * outputs, length + 4 * outputs) + 4
    return Cut(width, _WIDEST if width == 1 else width, lines, room)


def _run(kind: int, rule: Regions, image: Array, rois: Array, values: Array) -> Array:
    arithmetic, boxes = _dtypes.arithmetic(image.dtype, values.dtype), _boxes(rule, rois)
    cut = _cut(rule, arithmetic, image, values, boxes)
    if kind == _SCATTER and (cut.width == 1 or len(boxes.images) < len(image)):  # panels overwrite
        blocks.zero(image, threads.for_work(image.nbytes / 16))
    job = RegionPass(kind, rule, arithmetic, image, values, boxes, cut)
    work = values.size * (8 if cut.width == 1 else 1) * (2 if rule.averages else 0.5)
    count = threads.for_work(work, job.scratch, values.nbytes + image.nbytes)
    # A panel or a band is work repeated, so those are split only to give each thread a task.
    wanted = count if cut.width > 1 or kind == _SCATTER else 8 * count
    sums = None
    if kind == _DIFFERENTIATE:
        groups, tiles = -(-image.shape[1] // cut.group), -(-values.shape[2] // cut.lines)
        sums = np.zeros((groups, len(values), tiles, 4))
    job(-(-wanted // job.tasks), count, sums)
    return sums


def gather_regions(rule: Regions, image: Array, rois: Array, values: Array) -> None:
    _run(_GATHER, rule, image, rois, values)


def scatter_regions(rule: Regions, image: Array, rois: Array, values: Array) -> None:
    _run(_SCATTER, rule, image, rois, values)


def differentiate_regions(
    rule: Regions, image: Array, rois: Array, values: Array, gradient: Array
) -> None:
    sums = _run(_DIFFERENTIATE, rule, image, rois, values)
    gradient[:, 0] = 0
    with np.errstate(all="ignore"):
        gradient[:, 1:] = sums.sum((0, 2)) * rule.spatial_scale
