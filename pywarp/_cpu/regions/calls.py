"""Runs the regions engine: scales and sorts the boxes, and shares the work among threads."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._core import dtypes
from ..._core.backend import MOST_FLOAT32_TERMS, PILED, Array
from ..._core.check import Shape
from ..._core.specs import Pooling
from .. import blocks
from ..common import machine, threads
from .passes import RegionPass, lines_in_tile
from .tables import most_taps_in_a_bin, most_terms_on_a_pixel

_GATHER, _SCATTER, _DIFFERENTIATE, _COUNT = range(4)
_LEAST_COUNTED = 16  # channels, so that a count of one costs little
_WIDEST = 32  # channels in a panel
_PANEL_BYTES = 6 * 2**20  # so that two threads fit the scratch budget
# These three bound the scratch at a few megabytes each, whatever the arrays.
_BOXES_AT_ONCE = 2**16
_LONGEST_TILE = 2**11  # outputs on an axis
_WINDOW = 2**13  # pixels on an axis that one table covers


class Boxes(NamedTuple):
    corners: Array
    order: Array  # the boxes, sorted by image
    images: Array  # those that have boxes
    first: Array  # where each one's boxes begin in `order`, then the end


class Cut(NamedTuple):
    width: int  # channels in a panel, or 1 for none
    group: int  # channels per task
    lines: int  # output rows made at once
    columns: int  # and output columns
    window: int  # pixels on an axis that one table covers
    room: int  # entries in a table


def _boxes(rule: Pooling, rois: Array, batch: int) -> Boxes:
    dtype = np.float32 if rois.dtype.char == "f" and not rule.averages else np.float64
    with np.errstate(all="ignore"):
        corners = np.array(
            rois[:, 1:].astype(dtype) * dtype(rule.spatial_scale), np.float64, order="C"
        )
        if rule.round_corners:
            whole = np.trunc(corners)
            corners = whole + np.trunc(2 * (corners - whole))
        # Another thread may have changed an index since it was checked.
        image = np.maximum(np.minimum(rois[:, 0].astype(np.int64), batch - 1), 0)
    if rule.aligned:
        corners -= 0.5
    order = np.argsort(image, kind="stable").astype(np.int64, copy=False)
    image = image[order]
    first = np.flatnonzero(np.concatenate([[True], image[1:] != image[:-1], [True]]))
    return Boxes(corners, order, image[first[:-1]], first.astype(np.int64, copy=False))


def _chunks(rule: Pooling, rois: Array, batch: int, size: int) -> Iterator[tuple[slice, Boxes]]:
    for start in range(0, len(rois), size):
        some = slice(start, start + size)
        yield some, _boxes(rule, rois[some], batch)


def _cut(rule: Pooling, arithmetic: dtypes.DType, shape: Shape, values: Array, boxes: Boxes) -> Cut:
    """This must not depend on the threads, since it decides the order of the sums."""
    channels, plane = shape[1], shape[2] * shape[3]
    height, tiles_across = values.shape[2], -(-values.shape[3] // _LONGEST_TILE)
    columns = -(-values.shape[3] // tiles_across)
    lanes = max(machine.lanes(arithmetic), 4)
    width = min(-(-channels // lanes) * lanes, _WIDEST)
    while width > lanes and plane * width * arithmetic.itemsize > _PANEL_BYTES:
        width = -(-width // 2 // lanes) * lanes
    samples = values.size // channels * (4 if rule.averages else 1)
    if (
        channels < 3
        or plane * width * arithmetic.itemsize > _PANEL_BYTES
        or samples * min(channels, width) * 16 < len(boxes.images) * plane * width
    ):
        width = 1
    lines = min(lines_in_tile(height, width * columns), _LONGEST_TILE)
    outputs, window = max(lines, columns), max(shape[2:])
    room = (2 * (rule.sampling_ratio or window) if rule.averages else 2) * outputs
    if room > _WINDOW + 4 * outputs:
        window = min(window, _WINDOW)
    room = min(room, window + 4 * outputs) + 4
    return Cut(width, _WIDEST if width == 1 else width, lines, columns, window, room)


def _run(job: RegionPass, image: Array, values: Array, sums: Array | None = None) -> int:
    work = values.size * (8 if job.width == 1 else 1) * (2 if job.averages else 0.5)
    count = threads.for_work(work, job.scratch, values.nbytes + image.nbytes)
    # A panel or a band is work repeated, so those are split only to give each thread a task.
    wanted = count if job.width > 1 or job.kind == _SCATTER else 8 * count
    return job(-(-wanted // job.tasks), count, sums)


def _reading(
    kind: int, rule: Pooling, image: Array, boxes: Boxes, values: Array, in_float64: bool
) -> RegionPass:
    arithmetic = dtypes.arithmetic(image.dtype, values.dtype)
    taps = most_taps_in_a_bin(rule, boxes, image.shape[2:], values.shape[2:])
    if in_float64 or rule.corner or taps > MOST_FLOAT32_TERMS:  # a corner's terms cancel
        arithmetic = dtypes.FLOAT64
    cut = _cut(rule, arithmetic, image.shape, values, boxes)
    rows = range(image.shape[2])
    return RegionPass(kind, rule, arithmetic, image, len(rows), rows, values, boxes, cut, False)


def gather_regions(
    rule: Pooling, image: Array, rois: Array, values: Array, in_float64: bool
) -> int:
    flags = 0
    for some, boxes in _chunks(rule, rois, len(image), _BOXES_AT_ONCE):
        job = _reading(_GATHER, rule, image, boxes, values[some], in_float64)
        flags |= _run(job, image, values[some])
    return flags


def _piles(rule: Pooling, shape: Shape, values: Array, boxes: Boxes) -> bool:
    """Whether more terms may fall on a pixel than float32 can add."""
    if most_terms_on_a_pixel(rule, boxes, shape[2:], values.shape[2:]) <= MOST_FLOAT32_TERMS:
        return False
    if shape[1] < _LEAST_COUNTED:
        return True
    # That bound is several times too high for wide bins, which read few of their pixels.
    counts = np.zeros((shape[0], 1, *shape[2:]), np.float32)
    ones = np.broadcast_to(np.float32(1), values[:, :1].shape)
    cut, rows = _cut(rule, counts.dtype, counts.shape, ones, boxes), range(shape[2])
    job = RegionPass(_COUNT, rule, counts.dtype, counts, len(rows), rows, ones, boxes, cut, False)
    _run(job, counts, ones)
    return bool(counts.max() > MOST_FLOAT32_TERMS)


def scatter_regions(
    rule: Pooling, image: Array, height: int, rows: range, rois: Array, values: Array
) -> int:
    shape, flags = (*image.shape[:2], height, image.shape[3]), 0
    adds = len(rois) > _BOXES_AT_ONCE
    for some, boxes in _chunks(rule, rois, len(image), _BOXES_AT_ONCE):
        if image.dtype == np.float32 and (adds or _piles(rule, shape, values[some], boxes)):
            return PILED
        cut = _cut(rule, image.dtype, shape, values[some], boxes)
        if not some.start and (adds or cut.width == 1 or len(boxes.images) < len(image)):
            blocks.zero(image)  # else panels overwrite it all
        job = RegionPass(
            _SCATTER, rule, image.dtype, image, height, rows, values[some], boxes, cut, adds
        )
        flags |= _run(job, image, values[some])
    return flags


def differentiate_regions(
    rule: Pooling, image: Array, rois: Array, values: Array, gradient: Array, in_float64: bool
) -> int:
    # A box has a sum for each tile and group of channels, which covers hundreds of values.
    size, flags = max(_BOXES_AT_ONCE // (1 + values[0].size // 256), 1), 0
    for some, boxes in _chunks(rule, rois, len(image), size):
        job = _reading(_DIFFERENTIATE, rule, image, boxes, values[some], in_float64)
        sums = np.zeros((job.groups, len(boxes.order), job.tiles, 4))
        flags |= _run(job, image, values[some], sums)
        gradient[some, 0] = 0
        with np.errstate(all="ignore"):
            gradient[some, 1:] = sums.sum((0, 2)) * rule.spatial_scale
    return flags
