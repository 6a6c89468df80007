"""Launches separable.cu: cuts a plan into passes of one or two axes, and tiles each."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backend import Array, Axis, Separable
from .._check import Shape
from .._dtypes import DType
from .._taps import Integers, Taps
from . import _layout
from ._device import Device, Table
from ._kernels import THREADS, WARP, Kernel, Record, constant, record
from ._layout import ANY, BITS, BLOCKS_TO_FILL, REALS, ceil_div, ceil_log2, divisor

_FILE = "separable.cu"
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
PICK = Kernel(_FILE, "pick", (*BITS.values(), ANY))

_TILE_BYTES = constant(_FILE, "kTileBytes")
_MOST_LINES = constant(_FILE, "kMostLines")
_LINES_AT_ONCE = constant(_FILE, "kLinesAtOnce")
_TILE_WIDTH = 2 * THREADS  # elements; wider tiles would only leave room for fewer lines
_TILE_OUTPUTS = 32 * THREADS  # at most; by then a block's set-up is a few percent of its work
_MOST_SERIAL_TAPS = 256  # beyond this there are too few outputs to give each only one thread
_PICKS_PER_THREAD = 8


class _Dtypes(NamedTuple):
    source: DType
    target: DType
    real: DType

    @property
    def formats(self) -> dict[str, int]:
        source, target = _layout.format_of(self.source), _layout.format_of(self.target)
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


def _tap_tables(taps: Taps | None, real: DType) -> tuple[Table | None, Table | None]:
    """An array of Tap<Real>, and where each output's taps begin."""
    if taps is None:
        return None, None
    tables: tuple[Table, Table] | None = taps.prepared.get((_FILE, real))
    if tables is None:
        pairs = np.zeros(len(taps.index), np.dtype([("index", "i4"), ("weight", real)], align=True))
        pairs["index"], pairs["weight"] = taps.index, taps.weight
        tables = taps.prepared[_FILE, real] = Table(pairs), Table(taps.begin.astype(np.int32))
    return tables


def _pick_pass(axes: Sequence[Axis], dtypes: _Dtypes) -> _Pass:
    inward = list(reversed(axes))
    inner, width = 0, 1
    while inner < len(axes) and width < WARP:
        inner, width = inner + 1, width * inward[inner].target_length
    lines = math.prod(axis.target_length for axis in inward[inner:])
    width_bits = ceil_log2(min(width, THREADS))
    tiles = ceil_div(width, 1 << width_bits)
    tile_lines = min(_PICKS_PER_THREAD * (THREADS >> width_bits), _MOST_LINES)
    indices: list[Integers] = []
    starts = []
    for axis in inward:
        starts.append(sum(map(len, indices)) if axis.taps else -1)
        indices += [axis.taps.index] if axis.taps else []
    packed = record(
        _FILE,
        "PickPlan",
        dims=_layout.target_dims(axes),
        table=starts,
        line_count=lines,
        width=width,
        tiles=divisor(tiles),
        inner=inner,
        width_bits=width_bits,
        tile_lines=tile_lines,
        **dtypes.formats,
    )
    table = Table(np.concatenate(indices)) if indices else None
    return _Pass(PICK, packed, tiles * ceil_div(lines, tile_lines), (table,), axes, dtypes)


def _axis_pass(axes: Sequence[Axis], dtypes: _Dtypes) -> _Pass:
    [(tapped, taps)] = [(a, axis.taps) for a, axis in enumerate(axes) if axis.taps]
    count = math.prod(axis.target_length for axis in axes)
    lane_bits = ceil_log2(WARP) if taps.widest > _MOST_SERIAL_TAPS else 0
    outputs = _layout.target_dims(axes, tapped)
    packed = record(
        _FILE, "AxisPlan", outputs=outputs, count=count, lane_bits=lane_bits, **dtypes.formats
    )
    blocks = ceil_div(count << lane_bits, THREADS)
    return _Pass(FILTER_AXIS, packed, blocks, _tap_tables(taps, dtypes.real), axes, dtypes)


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
    columns: int
    lines: int
    windows: Table | None


def _tiling(column: Axis, channels: int, line_count: int, real: DType) -> _Tiling | None:
    """None if even one column's window does not fit in shared memory."""
    length, capacity = column.target_length, _TILE_BYTES // real.itemsize
    columns = min(max(_TILE_WIDTH // channels, 1), length)
    while True:
        windows = _windows(column.taps, columns) if column.taps else None
        span = columns if windows is None else max(int(np.diff(windows).max()), 1)
        pitch = (span * channels + 6) // 4 * 4  # with both ends rounded out to whole vectors
        fitting = capacity // pitch // _LINES_AT_ONCE * _LINES_AT_ONCE
        # Taller tiles find more of their source rows in the first-level cache.
        if fitting >= 2 * _LINES_AT_ONCE or columns == 1:
            break
        columns = 1 << (ceil_log2(columns) - 1)
    if not fitting:
        return None
    work = max(columns * channels, pitch)
    to_fill = line_count * ceil_div(length, columns) // BLOCKS_TO_FILL
    wanted = min(max(to_fill, 4 * THREADS // work, 1), ceil_div(_TILE_OUTPUTS, work))
    lines = min(ceil_div(wanted, _LINES_AT_ONCE) * _LINES_AT_ONCE, fitting, _MOST_LINES)
    return _Tiling(columns, lines, None if windows is None else Table(windows))


def _lines_pass(axes: Sequence[Axis], dtypes: _Dtypes) -> _Pass | None:
    """None unless the source's lines are evenly spaced elements, and its windows fit a tile."""
    tapped = [a for a, axis in enumerate(axes) if axis.taps]
    if any(axis.taps and axis.taps.widest > _MOST_SERIAL_TAPS for axis in axes):
        return None
    *outer, column = axes
    channel = Axis(1, 1, column.source_stride, 0, None)
    if tapped[-1] == len(axes) - 2 and (len(tapped) == 2 or column.target_length < WARP):
        channel, column = column, outer.pop()
    rows = [a for a in tapped if a < len(outer)]
    if len(rows) > 1 or column.source_stride != channel.source_stride * channel.target_length:
        return None
    channels, line_count = channel.target_length, math.prod(a.target_length for a in outer)
    tiling = _tiling(column, channels, line_count, dtypes.real)
    if tiling is None:
        return None
    tiles = ceil_div(column.target_length, tiling.columns)
    row = outer[rows[0]] if rows else Axis(1, 1, 0, 0, None)
    packed = record(
        _FILE,
        "LinePlan",
        lines=_layout.target_dims(outer, rows[0] if rows else None),
        line_count=line_count,
        row_stride=row.source_stride,
        source_step=channel.source_stride,
        source_length=column.source_length * channels,
        columns=column.target_length,
        column_stride=column.target_stride,
        channel_stride=channel.target_stride,
        tiles=divisor(tiles),
        channels=channels,
        tile_lines=tiling.lines,
        tile_columns=tiling.columns,
        **dtypes.formats,
    )
    real = dtypes.real
    tables = (*_tap_tables(row.taps, real), *_tap_tables(column.taps, real), tiling.windows)
    is_packed = channel.source_stride == dtypes.source.itemsize
    alignment = _layout.alignment_of(*(axis.source_stride for axis in outer)) if is_packed else 0
    blocks = tiles * ceil_div(line_count, tiling.lines)
    return _Pass(FILTER_LINES, packed, blocks, tables, axes, dtypes, alignment)


def _step(plan: Separable, axes: Sequence[Axis], group: Shape, is_last: bool) -> list[Axis]:
    """`axes` with only `group` resampled, into the target or else a C-ordered intermediate."""
    shape = [
        axis.target_length if a in group else axis.source_length for a, axis in enumerate(axes)
    ]
    strides = _layout.contiguous_strides(shape, plan.arithmetic.itemsize)
    return [
        axis._replace(
            target_length=shape[a],
            target_stride=axis.target_stride if is_last else strides[a],
            taps=axis.taps if a in group else None,
        )
        for a, axis in enumerate(axes)
    ]


def _filter_passes(plan: Separable, axes: list[Axis], groups: list[Shape]) -> list[_Pass] | None:
    """None if a pair of axes cannot be fused."""

    def growth(group: Shape) -> float:
        return math.prod(axes[a].target_length / axes[a].source_length for a in group)

    passes: list[_Pass] = []
    # Shrinking first keeps every intermediate no larger than the source or the target.
    for group in sorted(groups, key=growth):
        is_last = len(passes) + 1 == len(groups)
        source = plan.arithmetic if passes else plan.source_dtype
        dtypes = _Dtypes(source, plan.target_dtype if is_last else plan.arithmetic, plan.arithmetic)
        step = _step(plan, axes, group, is_last)
        compact = _layout.merged(step)
        tiled = _lines_pass(compact, dtypes)
        if tiled is None and len(group) == 2:
            return None
        passes.append(tiled or _axis_pass(compact, dtypes))
        axes = [
            axis._replace(source_length=done.target_length, source_stride=done.target_stride)
            for axis, done in zip(axes, step, strict=True)
        ]
    return passes


def _passes(plan: Separable) -> list[_Pass]:
    axes = _layout.merged(plan.axes)
    if plan.picks:
        return [_pick_pass(axes, _Dtypes(plan.source_dtype, plan.target_dtype, plan.arithmetic))]
    tapped = tuple(a for a, axis in enumerate(axes) if axis.taps)
    singly: list[Shape] = [(a,) for a in tapped]
    fused = _filter_passes(plan, axes, [*singly[:-2], tapped[-2:]])
    return fused or _filter_passes(plan, axes, singly) or []


def _run(device: Device, step: _Pass, source: Array, target: Array) -> None:
    dtypes, real = step.dtypes, _layout.real_type(step.dtypes.real)
    start = device.address(source)
    of_source = _layout.alignment_of(start, *(axis.source_stride for axis in step.axes))
    of_target = _layout.alignment_of(device.address(target), *(a.target_stride for a in step.axes))
    arguments: list[Any] = [device.resident(table) for table in step.tables]
    if step.kernel is PICK:
        variant = _layout.bits_type(dtypes.source, dtypes.target, min(of_source, of_target))
    elif step.kernel is FILTER_AXIS:
        variant = real
    else:
        reads = _layout.element_type(dtypes.source, of_source)
        writes = _layout.element_type(dtypes.target, of_target)
        pairs = (reads, writes), (reads, ANY), (ANY, ANY)
        variant = FILTER_LINES.first_of(*(f"{a}, {b}, {real}" for a, b in pairs))
        vector = _layout.alignment_of(4 * dtypes.source.itemsize)
        arguments.append(int(min(_layout.alignment_of(start), step.line_alignment) >= vector))
    device.launch(step.kernel, variant, step.blocks, step.packed, source, target, *arguments)


def resample(device: Device, plan: Separable, source: Array, target: Array) -> None:
    passes = plan.prepared.get(_FILE)
    if passes is None:
        passes = plan.prepared[_FILE] = _passes(plan)
    for step in passes[:-1]:
        intermediate = device.empty(step.shape, plan.arithmetic)
        _run(device, step, source, intermediate)
        source = intermediate
    _run(device, passes[-1], source, target)
