"""Launches separable.cu: cuts a plan into passes of up to three axes, and tiles each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core.backend import Array, Parts
from ..._core.check import Shape
from ..._core.dtypes import DType
from ..._core.methods import Integers
from ..._core.records import Record
from ..._core.specs import Scaling
from ..common import layout
from ..common.device import Device, Table
from ..common.kernels import THREADS, WARP, Kernel, constant, record
from ..common.layout import ANY, BLOCKS_TO_FILL, REALS, Axis, Tiles, ceil_div, ceil_log2, divisor
from . import picks
from .plans import Plan, plans
from .taps import Taps

_FILE = "separable/separable.cu"
# Source, Target, Real. Those from or to float alone are the ends of a volume's passes.
FILTER_LINES = Kernel(
    _FILE,
    "filter_lines",
    (
        "float, float, float",
        "double, double, double",
        "Half, Half, float",
        "u8, u8, float",
        "u16, u16, float",
        "u8, float, float",
        "u16, float, float",
        "float, Any, float",
        "Any, Any, float",
        "Any, Any, double",
    ),
)
FILTER_AXIS = Kernel(_FILE, "filter_axis", REALS)

_TILE_BYTES = constant(_FILE, "kTileBytes")
_TILE_TAPS = constant(_FILE, "kTileTaps")
_BAND = constant(_FILE, "kBand")
_TILE_WIDTH = 2 * THREADS  # elements; wider tiles would only leave room for fewer lines
_TILE_OUTPUTS = 64 * THREADS  # at most; by then a block's set-up is a few percent of its work
_MOST_SERIAL_TAPS = _TILE_TAPS // _BAND  # beyond this, a warp takes each output
_MOST_FUSED_TAPS = 16  # of planes times rows; more cost more than an intermediate


class _Dtypes(NamedTuple):
    source: DType
    target: DType
    real: DType

    @property
    def formats(self) -> dict[str, int]:
        source, target = layout.format_of(self.source), layout.format_of(self.target)
        return {"source_format": source, "target_format": target}


class _Pass(NamedTuple):
    kernel: Kernel
    packed: Record
    blocks: int
    tables: tuple[Table | None, ...]
    axes: Sequence[Axis]
    dtypes: _Dtypes
    line_alignment: int = 0  # of the source's lines to one another, if each is contiguous

    @property
    def shape(self) -> Shape:
        return tuple(axis.target_length for axis in self.axes)


def _tap_table(taps: Taps | None, real: DType) -> Table | None:
    """Each output's TapRange, then the array of Tap<Real>."""
    if taps is None:
        return None
    table: Table | None = taps.prepared.get((_FILE, real))
    if table is None:
        tap, outputs = (
            np.dtype([("index", "i4"), ("weight", real)], align=True),
            len(taps.begin) - 1,
        )
        start = ceil_div(8 * outputs, tap.itemsize)
        data = np.zeros(start + len(taps.index), tap)
        data["index"][start:], data["weight"][start:] = taps.index, taps.weight
        ranges = data.view(np.int32)[: 2 * outputs]
        ranges[::2], ranges[1::2] = taps.begin[:-1] + start, taps.begin[1:] + start
        table = taps.prepared[_FILE, real] = Table(data)
    return table


def _dims(axes: Sequence[Axis]) -> dict[str, Any]:
    return layout.dims(
        [(a.target_length, 0 if a.taps else a.source_stride, a.target_stride) for a in axes]
    )


def _tapped_axes(axes: Sequence[Axis]) -> list[tuple[dict[str, Any], Taps | None]]:
    """The fields of each TappedAxis, and its taps."""
    found: list[tuple[dict[str, Any], Taps | None]] = []
    for a, axis in enumerate(axes):
        if axis.taps:
            inner = divisor(math.prod(inside.target_length for inside in axes[a + 1 :]))
            fields = {"length": divisor(axis.target_length), "stride": axis.source_stride}
            found.append(({"inner": inner, **fields}, axis.taps))
    return found


def _axis_pass(axes: Sequence[Axis], dtypes: _Dtypes) -> _Pass:
    [(axis, taps)] = _tapped_axes(axes)
    count = math.prod(a.target_length for a in axes)
    lane_bits = ceil_log2(WARP) if taps and taps.widest > _MOST_SERIAL_TAPS else 0
    fields = {"outputs": _dims(axes), "axis": axis, "count": count, "lane_bits": lane_bits}
    packed = record(_FILE, "AxisPlan", **fields, **dtypes.formats)
    blocks = ceil_div(count << lane_bits, THREADS)
    return _Pass(FILTER_AXIS, packed, blocks, (_tap_table(taps, dtypes.real),), axes, dtypes)


def _windows(taps: Taps, tile_columns: int) -> Integers:
    """The range of source columns that each tile reads."""
    edges = np.append(taps.begin[:-1:tile_columns], taps.begin[-1])
    windows = np.zeros((len(edges) - 1, 2), np.int32)
    used = np.diff(edges) > 0
    if used.any():
        windows[used, 0] = np.minimum.reduceat(taps.index, edges[:-1][used])
        windows[used, 1] = np.maximum.reduceat(taps.index, edges[:-1][used]) + 1
    return windows


class _Tiling(NamedTuple):
    tiles: Tiles
    quads: int
    windows: Table | None


def _tiling(
    column: Axis, channels: int, line_count: int, line_taps: int, real: DType
) -> _Tiling | None:
    """None if even one column's window does not fit in shared memory."""
    length, capacity = column.target_length, _TILE_BYTES // real.itemsize
    columns = min(max(_TILE_WIDTH // channels, 1), length)
    while True:
        windows = _windows(column.taps, columns) if column.taps else None
        starts = np.arange(min(ceil_div(length, columns), 4)) * columns  # then they repeat
        low, high = (starts, starts + columns) if windows is None else windows.T.astype(np.int64)
        quads = max(int(((high * channels + 3) // 4 - low * channels // 4).max()), 1)
        quads += quads % 2
        fitting = capacity // (4 * quads * _BAND)
        # Taller tiles find more of their source rows in the first-level cache.
        if fitting >= 4 or columns == 1 or (fitting and columns * channels <= 2 * WARP):
            break
        columns = 1 << (ceil_log2(columns) - 1)
    if not fitting:
        return None
    work = max(columns * channels, 4 * quads)
    to_fill = line_count * ceil_div(length, columns) // BLOCKS_TO_FILL
    wanted = min(max(to_fill, 4 * THREADS // work, 1), ceil_div(_TILE_OUTPUTS, work))
    lines = min(ceil_div(wanted, _BAND), fitting, min(_TILE_TAPS // line_taps, THREADS) // _BAND)
    tiles = Tiles(line_count, length, lines * _BAND, columns)
    return _Tiling(tiles, quads, None if windows is None else Table(windows))


def _lines_pass(axes: Sequence[Axis], dtypes: _Dtypes) -> _Pass | None:
    """None unless the source's lines are evenly spaced elements, and its windows fit a tile."""
    tapped = [a for a, axis in enumerate(axes) if axis.taps]
    if any(axis.taps and axis.taps.widest > _MOST_SERIAL_TAPS for axis in axes):
        return None
    *outer, column = axes
    channel = Axis(1, 1, column.source_stride, 0, None)
    if tapped[-1] == len(axes) - 2 and (len(tapped) > 1 or column.target_length < WARP):
        channel, column = column, outer.pop()
    down = _tapped_axes(outer)
    line_taps = max(math.prod(taps.widest for _, taps in down if taps), 1)
    if len(down) > 2 or (len(down) == 2 and line_taps > _MOST_FUSED_TAPS):
        return None
    if column.source_stride != channel.source_stride * channel.target_length:
        return None
    channels, line_count = channel.target_length, math.prod(a.target_length for a in outer)
    tiling = _tiling(column, channels, line_count, line_taps, dtypes.real)
    if tiling is None:
        return None
    (planes, plane_taps), (rows, row_taps) = [({}, None), ({}, None), *down][-2:]
    packed = record(
        _FILE,
        "LinePlan",
        lines=_dims(outer),
        tiles=tiling.tiles.fields,
        planes=planes,
        rows=rows,
        source_step=channel.source_stride,
        source_length=column.source_length * channels,
        column_stride=column.target_stride,
        channel_stride=channel.target_stride,
        line_taps=line_taps,
        channels=divisor(channels),
        quads=divisor(tiling.quads),
        width=divisor(tiling.tiles.tile_columns * channels),
        **dtypes.formats,
    )
    tables = [_tap_table(taps, dtypes.real) for taps in (plane_taps, row_taps, column.taps)]
    is_packed = channel.source_stride == dtypes.source.itemsize
    alignment = layout.alignment_of(*(axis.source_stride for axis in outer)) if is_packed else 0
    blocks = tiling.tiles.blocks
    return _Pass(FILTER_LINES, packed, blocks, (*tables, tiling.windows), axes, dtypes, alignment)


def _step(plan: Plan, axes: Sequence[Axis], group: Shape, is_last: bool) -> list[Axis]:
    """`axes` with only `group` resampled, into the target or else a C-ordered intermediate."""
    shape = [
        axis.target_length if a in group else axis.source_length for a, axis in enumerate(axes)
    ]
    strides = layout.contiguous_strides(shape, plan.arithmetic.itemsize)
    return [
        axis._replace(
            target_length=shape[a],
            target_stride=axis.target_stride if is_last else strides[a],
            taps=axis.taps if a in group else None,
        )
        for a, axis in enumerate(axes)
    ]


def _filter_passes(plan: Plan, axes: list[Axis], groups: list[Shape]) -> list[_Pass] | None:
    """None if a group of axes cannot be fused."""

    def growth(group: Shape) -> float:
        return math.prod(axes[a].target_length / axes[a].source_length for a in group)

    passes: list[_Pass] = []
    # Shrinking first keeps every intermediate no larger than the source or the target.
    for group in sorted(groups, key=growth):
        is_last = len(passes) + 1 == len(groups)
        source = plan.arithmetic if passes else plan.source_dtype
        dtypes = _Dtypes(source, plan.target_dtype if is_last else plan.arithmetic, plan.arithmetic)
        step = _step(plan, axes, group, is_last)
        compact = layout.merged(step)
        tiled = _lines_pass(compact, dtypes)
        if tiled is None and len(group) > 1:
            return None
        passes.append(tiled or _axis_pass(compact, dtypes))
        axes = [
            axis._replace(source_length=done.target_length, source_stride=done.target_stride)
            for axis, done in zip(axes, step, strict=True)
        ]
    return passes


def _passes(plan: Plan) -> list[_Pass]:
    axes = plan.axes
    tapped = tuple(a for a, axis in enumerate(axes) if axis.taps)
    for fused in range(min(len(tapped), 3), 0, -1):
        groups: list[Shape] = [(a,) for a in tapped[:-fused]]
        if passes := _filter_passes(plan, axes, [*groups, tapped[-fused:]]):
            break
    return passes or []


def _run(device: Device, step: _Pass, source: Array, target: Array) -> None:
    dtypes, real = step.dtypes, layout.real_type(step.dtypes.real)
    start = device.address(source)
    of_source = layout.alignment_of(start, *(axis.source_stride for axis in step.axes))
    of_target = layout.alignment_of(device.address(target), *(a.target_stride for a in step.axes))
    arguments: list[Any] = list(step.tables)
    if step.kernel is FILTER_AXIS:
        variant = real
    else:
        reads = layout.element_type(dtypes.source, of_source) if step.line_alignment else ANY
        writes = layout.element_type(dtypes.target, of_target)
        pairs = (reads, writes), (reads, ANY), (ANY, ANY)
        variant = FILTER_LINES.first_of(*(f"{a}, {b}, {real}" for a, b in pairs))
        vector = layout.alignment_of(4 * dtypes.source.itemsize)
        arguments.append(int(min(layout.alignment_of(start), step.line_alignment) >= vector))
    device.launch(step.kernel, variant, step.blocks, step.packed, source, target, *arguments)


def _filter(device: Device, plan: Plan, source: Array, target: Array) -> None:
    passes = plan.prepared.get(_FILE)
    if passes is None:
        passes = plan.prepared[_FILE] = _passes(plan)
    for step in passes[:-1]:
        intermediate = device.empty(step.shape, plan.arithmetic)
        _run(device, step, source, intermediate)
        source = intermediate
    _run(device, passes[-1], source, target)


def resample(
    device: Device,
    scaling: Scaling,
    adjoint: bool,
    source: Array,
    target: Array,
    parts: Parts | None,
    in_float64: bool,
) -> int:
    for plan, reads, writes in plans(scaling, adjoint, source, target, parts, in_float64):
        (picks.pick if plan.picks else _filter)(device, plan, reads, writes)
    return 0
