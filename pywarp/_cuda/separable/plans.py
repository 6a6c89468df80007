"""Plans for resizing: the axes of both arrays, and a table of taps for each that changes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..._core import dtypes
from ..._core.backend import MOST_FLOAT32_TERMS, Array, Part, Parts
from ..._core.dtypes import DType
from ..._core.specs import Scaling
from ..common import layout
from ..common.cache import bounded
from ..common.layout import Axis, Layout, layout_of
from . import taps
from .taps import Line, Taps

# Longer float32 sums drift by half a unit of a 16-bit integer.
_MOST_FLOAT32_TAPS_FOR_16_BITS = 128


@dataclass(frozen=True, eq=False)
class Plan:
    """Apply each axis's taps. With none, this is a copy that converts.

    It speaks of real dtypes only: a complex array has a last axis of two.
    """

    axes: list[Axis]  # at least one, outermost first
    source_dtype: DType
    target_dtype: DType
    arithmetic: DType
    picks: bool  # every table has one tap of weight 1 an output: copy exactly
    prepared: dict[Any, Any] = field(default_factory=dict)  # its launches

    @property
    def tables(self) -> list[Taps]:
        return [axis.taps for axis in self.axes if axis.taps]


@bounded
def _plan(
    source: Layout, target: Layout, picks: bool, in_float64: bool, *tables: tuple[int, Taps]
) -> Plan:
    axes = [
        Axis(*dim, dict(tables).get(a))
        for a, dim in enumerate(zip(source[0], target[0], source[1], target[1], strict=True))
    ]
    # Follow the target's memory, so that its rows are written whole.
    axes.sort(key=lambda axis: -abs(axis.target_stride))
    source_dtype, target_dtype = dtypes.component(source[2]), dtypes.component(target[2])
    if source[2].kind == "c":
        axes.append(Axis(2, 2, source_dtype.itemsize, target_dtype.itemsize, None))
    arithmetic = dtypes.arithmetic(source_dtype, target_dtype)
    limit = _MOST_FLOAT32_TAPS_FOR_16_BITS if target_dtype.char in "hH" else MOST_FLOAT32_TERMS
    if in_float64 or sum(table.widest for _, table in tables) > limit:
        arithmetic = dtypes.FLOAT64
    return Plan(layout.merged(axes), source_dtype, target_dtype, arithmetic, picks or not tables)


def _changed(source: Layout, target: Layout) -> Parts:
    lengths = enumerate(zip(source[0], target[0], strict=True))
    return {a: Part(old, new) for a, (old, new) in lengths if old != new}


@bounded
def _whole_plan(
    scaling: Scaling, adjoint: bool, source: Layout, target: Layout, in_float64: bool
) -> Plan | bool:
    """False if an axis is too long for one table."""
    tables = []
    for axis, part in _changed(source, target).items():
        line, targets = Line(scaling, adjoint, part), range(part.target_length)
        if len(taps.pieces(line, targets)) > 1:
            return False
        tables.append((axis, taps.taps(line, targets, range(part.source_length))))
    return _plan(source, target, scaling.method.taps == 1 and not adjoint, in_float64, *tables)


def plans(
    scaling: Scaling,
    adjoint: bool,
    source: Array,
    target: Array,
    parts: Parts | None,
    in_float64: bool,
) -> Iterator[tuple[Plan, Array, Array]]:
    """Each with the views that it reads and writes."""
    if parts is None:
        plan = _whole_plan(scaling, adjoint, layout_of(source), layout_of(target), in_float64)
        if isinstance(plan, Plan):
            yield plan, source, target
            return
        parts = _changed(layout_of(source), layout_of(target))
    lines = {a: Line(scaling, adjoint, Part(*part[:2])) for a, part in parts.items()}
    ranges = [
        taps.pieces(lines[a], range(part.target_start, part.target_start + target.shape[a]))
        for a, part in parts.items()
    ]
    picks = scaling.method.taps == 1 and not adjoint
    for piece in itertools.product(*ranges):
        reads, writes, tables = [slice(None)] * source.ndim, [slice(None)] * source.ndim, []
        for (a, part), targets in zip(parts.items(), piece, strict=True):
            sources = range(part.source_start, part.source_start + source.shape[a])
            table, start = taps.shared_taps(lines[a], targets, sources)
            reads[a] = slice(start - sources.start, start - sources.start + table.source_length)
            writes[a] = slice(targets.start - part.target_start, targets.stop - part.target_start)
            tables.append((a, table))
        some, result = source[tuple(reads)], target[tuple(writes)]
        yield _plan(layout_of(some), layout_of(result), picks, in_float64, *tables), some, result
