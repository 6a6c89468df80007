"""Launches picks.cu."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._core.backend import Array
from ..._core.methods import Integers
from ..._core.records import Record
from ..common import layout
from ..common.device import Device, Table
from ..common.kernels import THREADS, WARP, Kernel, record
from ..common.layout import ANY, BITS, BLOCKS_TO_FILL, Tiles, ceil_log2
from .plans import Plan

_FILE = "separable/picks.cu"
PICK = Kernel(_FILE, "pick", (*BITS.values(), ANY))
_PICKS_PER_THREAD = 32  # at most; by then a block's set-up is a small part of its work


class _Prepared(NamedTuple):
    packed: Record
    blocks: int
    indices: Table | None
    alignment: int


def _prepare(plan: Plan) -> _Prepared:
    axes = plan.axes
    inward = list(reversed(axes))
    inner, columns = 0, 1
    while inner < len(axes) and columns < WARP:
        inner, columns = inner + 1, columns * inward[inner].target_length
    lines = math.prod(axis.target_length for axis in inward[inner:])
    column_bits = ceil_log2(min(columns, THREADS))
    picks = min(max(lines * columns // (BLOCKS_TO_FILL * THREADS), 1), _PICKS_PER_THREAD)
    tiles = Tiles(lines, columns, min(picks * (THREADS >> column_bits), THREADS), 1 << column_bits)
    indices: list[Integers] = []
    starts = []
    for axis in inward:
        starts.append(sum(map(len, indices)) if axis.taps else -1)
        indices += [axis.taps.index] if axis.taps else []
    packed = record(
        _FILE,
        "PickPlan",
        dims=layout.dims([(a.target_length, a.source_stride, a.target_stride) for a in axes]),
        tiles=tiles.fields,
        table=starts,
        inner=inner,
        column_bits=column_bits,
        source_format=layout.format_of(plan.source_dtype),
        target_format=layout.format_of(plan.target_dtype),
    )
    table = Table(np.concatenate(indices)) if indices else None
    alignment = layout.alignment_of(*(stride for axis in axes for stride in axis[2:4]))
    return _Prepared(packed, tiles.blocks, table, alignment)


def pick(device: Device, plan: Plan, source: Array, target: Array) -> None:
    prepared = plan.prepared.get(_FILE)
    if prepared is None:
        prepared = plan.prepared[_FILE] = _prepare(plan)
    addresses = device.address(source), device.address(target)
    alignment = layout.alignment_of(*addresses, prepared.alignment)
    bits = layout.bits_type(plan.source_dtype, plan.target_dtype, alignment)
    device.launch(PICK, bits, prepared.blocks, prepared.packed, *addresses, prepared.indices)
