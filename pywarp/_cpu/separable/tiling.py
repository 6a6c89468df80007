"""Cuts a separable plan into tiles, and orders their passes. None of it depends on threads."""

from __future__ import annotations

import bisect
import math
from typing import NamedTuple

import numpy as np

from ..._core.backend import Axis, Separable
from ..._core.dtypes import DType
from ..common import machine
from ..common.panels import PANEL_BUDGET, even_parts, panel_lines
from .forms import FixedPoint, Table, fixed_point, table_of

_SHORT_RUN = 24  # with fewer items to a pixel, filtering pays for a transposition
_ROWS = 32  # what a transposition takes at once
_LINE = 2048  # elements; a panel of _ROWS such lines, and its source, fit the budget
_STRIP = 128  # elements of a row transposed at once, so that 32 rows in and out stay in L1
_SLAB = 8  # source planes that a tile of a volume spans, against those it shares with the next
_SHARING, _LEAST_SHARED_TAPS = 3.5, 8  # outputs to a source row, and taps, to go three at a time
_MOST_ELEMENTS = 2**18  # in a buffer, however extreme the ratios


class Tiling(NamedTuple):
    tables: list[Table | None]
    order: list[int]
    tiles: list[int]
    segments: list[int]
    strips: list[int]
    strip_rows: list[int]
    stages_source: bool
    stages_target: bool
    buffer: int  # elements
    strip: int  # elements of one row
    work: float
    fixed: FixedPoint | None  # for the first pass, from bytes to bytes
    fresh: int  # the source rows that the first pass prefetches for each output


def _ratio(axis: Axis) -> float:
    return axis.taps.source_length / axis.target_length if axis.taps else 1.0


def _order(axes: tuple[Axis, ...]) -> list[int]:
    """Shrink first and grow last. The innermost axis costs most, so it goes when there is least."""
    tapped = [d for d, axis in enumerate(axes) if axis.taps]
    return [d for d in tapped if _ratio(axes[d]) > 1] + [
        d for d in reversed(tapped) if _ratio(axes[d]) <= 1
    ]


def _widths(axes: tuple[Axis, ...]) -> list[int]:
    return [max(axis.source_length, axis.target_length) for axis in axes]


def _panel_axis(axes: tuple[Axis, ...]) -> int:
    """The axis whose steps are the lines of a panel."""
    tapped = [d for d, axis in enumerate(axes) if axis.taps] or [len(axes) - 1]
    if math.prod(_widths(axes[tapped[-1] + 1 :])) >= _ROWS:
        return tapped[-1]
    return tapped[-2] if len(tapped) > 1 else max(tapped[-1] - 1, 0)


def _tiles(axes: tuple[Axis, ...], streamed: int | None, itemsize: int) -> list[int]:
    """Outputs per tile. The source of axis `streamed` is read in place, and never held."""
    panel, tiles = _panel_axis(axes), [1] * len(axes)
    line = 2 * _LINE if itemsize == 1 and streamed == panel else _LINE  # bytes make short rows
    source_line = target_line = 1
    for d in range(len(axes) - 1, panel, -1):
        axis, ratio = axes[d], _ratio(axes[d])
        most = int(line / max(source_line * ratio, target_line))
        # A narrow tile would spend its time on the inputs that it shares with its neighbours.
        tiles[d] = even_parts(axis.target_length, max(most, 16 if axis.taps else 1), 16)
        source_line *= math.ceil(tiles[d] * ratio)
        target_line *= tiles[d]
    planes = 1
    for d in range(panel):
        if axes[d].taps:
            ratio = _ratio(axes[d])
            tiles[d] = even_parts(axes[d].target_length, math.ceil(_SLAB / ratio))
            planes *= tiles[d] if d == streamed else math.ceil(tiles[d] * max(ratio, 1))
    height = axes[panel].target_length
    held = height if panel == streamed else math.ceil(height * _ratio(axes[panel]))
    # A separable pass keeps one value an output, however many taps it has.
    most, plenty = (
        panel_lines(planes, (held, source_line), (height, target_line), (1, 1), budget)
        for budget in (PANEL_BUDGET, PANEL_BUDGET // 4)
    )
    # A quarter leaves room for the next tile's prefetch, but a transposition must have its rows.
    tiles[panel] = min(most, max(plenty, math.ceil(_ROWS / min(_ratio(axes[panel]), 1))))
    if axes[panel].taps:
        tiles[panel] = max(tiles[panel], min(height, 8))
    used = planes * (held * source_line + height * target_line)
    for d in range(panel - 1, -1, -1):  # small planes go several to a task
        if not axes[d].taps:
            tiles[d] = even_parts(axes[d].target_length, PANEL_BUDGET // 8 // used)
            used *= tiles[d]
    return tiles


def _filling_vectors(table: Table, outputs: int) -> int:
    """About so many outputs, such that the rows they read make whole transpositions."""
    rows = max(round(table.window(outputs) / _ROWS), 1) * _ROWS
    most = min(len(table.low), 2 * outputs)
    fitting = bisect.bisect_right(range(1, most + 1), rows, key=table.window)
    return outputs if outputs == len(table.low) or not fitting else fitting


def _is_short(axes: tuple[Axis, ...], d: int) -> bool:
    return math.prod(_widths(axes[d + 1 :])) < _SHORT_RUN


def _has_adjacent_rows(axes: tuple[Axis, ...], d: int, reads: bool, dtype: DType) -> bool:
    """Whether a pass on `d` finds runs of adjacent items in the source, or else the target."""
    run = 1
    for axis in reversed(axes[d + (not _is_short(axes, d)) :]):
        if (axis.source_stride if reads else axis.target_stride) != run * dtype.itemsize:
            return False
        run *= axis.source_length if reads else axis.target_length
        if run >= _SHORT_RUN:
            break
    return True


def _converts_rows(plan: Separable, order: list[int], tiles: list[int]) -> bool:
    """Whether the last pass can write the target's dtype: every tile's rows must be long enough."""
    run, size = 1, plan.target_dtype.itemsize
    for axis, n in reversed(list(zip(plan.axes, tiles, strict=True))[order[-1] + 1 :]):
        if axis.target_stride != run * size:
            break
        run *= axis.target_length % n or n
        if n < axis.target_length:
            break
    return (
        len(order) > 1
        and plan.arithmetic == np.float32
        and plan.target_dtype in (np.uint8, np.uint16)
        and 0 < 8 * machine.lanes(plan.arithmetic) <= run
    )


def _strip(table: Table, ratio: float, run: int, outputs: int) -> tuple[int, int]:
    """The outputs and rows to transpose at once, for pixels of `run` items."""
    # Neighbouring strips both transpose the inputs that they share: a fifth at most.
    least, rows = math.ceil(4 * max(table.window(1) - ratio, 1) / ratio), _ROWS
    while least * ratio * run * rows > _STRIP * _ROWS and run * rows >= 3 * _ROWS:
        rows //= 2
    return even_parts(outputs, max(int(_STRIP * _ROWS / (run * ratio * rows)), least), 4), rows


def tile(plan: Separable) -> Tiling:
    axes, order = plan.axes, _order(plan.axes)
    tables = [table_of(axis.taps, plan.arithmetic) if axis.taps else None for axis in axes]
    reads = plan.source_dtype == plan.arithmetic or machine.reads_directly(
        plan.arithmetic, plan.source_dtype
    )
    stages_source = not (
        order and reads and _has_adjacent_rows(axes, order[0], True, plan.source_dtype)
    )
    tiles = _tiles(axes, None if stages_source else order[0], plan.source_dtype.itemsize)
    segments, panel = [0] * len(axes), _panel_axis(axes)
    if len(order) > 1 and _is_short(axes, order[0]) and (table := tables[panel]):
        tiles[panel] = _filling_vectors(table, tiles[panel])
    windows = [table.window(n) if table else n for table, n in zip(tables, tiles, strict=True)]

    def sizes() -> list[int]:
        """The elements of a tile before the first pass, and after each."""
        lengths, counts = list(windows), [math.prod(windows)]
        for d in order:
            lengths[d] = tiles[d]
            counts.append(math.prod(lengths))
        return counts

    def largest() -> int:
        rows = [windows[d] * math.prod(windows[d + 1 :]) for d in order if _is_short(axes, d)]
        return max(*sizes()[not stages_source :], _ROWS * max(rows, default=0) // 2, 1)

    while largest() > _MOST_ELEMENTS:
        d = max(range(len(axes)), key=lambda d: max(windows[d], tiles[d]))
        if tiles[d] > 1:
            tiles[d] = (tiles[d] + 1) // 2
            windows[d] = table.window(tiles[d]) if (table := tables[d]) else tiles[d]
        else:
            windows[d] = segments[d] = (windows[d] + 1) // 2

    stages_target = not (
        order
        and _has_adjacent_rows(axes, order[-1], False, plan.target_dtype)
        and (plan.target_dtype == plan.arithmetic or _converts_rows(plan, order, tiles))
    )
    strips, strip_rows, strip = [0] * len(axes), [_ROWS] * len(axes), 0
    for d in order:
        if _is_short(axes, d) and (table := tables[d]):
            run = math.prod(_widths(axes[d + 1 :]))
            strips[d], strip_rows[d] = _strip(table, max(_ratio(axes[d]), 1), run, tiles[d])
            strip = max(strip, run * max(strips[d], min(table.window(strips[d]) + 3, windows[d])))
    counts = sizes()
    tasks = math.prod(-(-axis.target_length // n) for axis, n in zip(axes, tiles, strict=True))
    work = tasks * sum(counts) / 8 * (1 + bool(any(segments)))
    streams = order and not stages_source and not _is_short(axes, order[0])
    first = axes[order[0]].taps if streams else None
    is_bytes = plan.source_dtype == plan.target_dtype == np.uint8 and plan.arithmetic.itemsize == 4
    ratio = _ratio(axes[order[0]]) if first else 0
    least = max(_SHARING * ratio, _LEAST_SHARED_TAPS)
    fresh = math.ceil(ratio) if first and first.widest >= least else 0
    return Tiling(
        tables,
        order,
        tiles,
        segments,
        strips,
        strip_rows,
        stages_source,
        stages_target or any(segments),
        max(counts[not stages_source :]),
        strip,
        work,
        fixed_point(first) if is_bytes and first and not any(segments) else None,
        fresh,
    )
