"""Plans for the separable engine: resizing, its adjoint, and copies that convert."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from .._core import dtypes
from .._core.backend import MOST_FLOAT32_TERMS, Array, Axis, Backend, Separable
from .._core.cache import bounded
from .._core.check import Shape, with_lengths
from .._cpu.separable import taps
from .._cpu.separable.taps import Scaling, Taps
from . import overflow
from .arrays import Layout, layout

# Longer float32 sums drift by half a unit of a 16-bit integer.
_MOST_FLOAT32_TAPS_FOR_16_BITS = 128

Rule = tuple[str, bool, bool, bool]  # the fields of a Scaling after its two lengths
Origin = Sequence[int] | dict[int, int]  # an index for each axis that changes
_COPY: Rule = ("nearest", False, False, False)
_PICKS = (("nearest", False), ("floor", False))
_SUM: Rule = ("nearest", False, False, True)  # to one element


def scalings(source: Shape, target: Shape, rule: Rule) -> dict[int, Scaling]:
    """The axes whose length changes."""
    old, new = (target, source) if rule[3] else (source, target)
    return {a: Scaling(old[a], new[a], *rule) for a in range(len(old)) if old[a] != new[a]}


def _merged(axes: list[Axis]) -> tuple[Axis, ...]:
    merged: list[Axis] = []
    for axis in axes:
        if not axis.taps and axis.target_length == 1:
            continue
        if merged and not merged[-1].taps and not axis.taps:
            outer, length = merged[-1], axis.target_length
            if outer[2:4] == (axis.source_stride * length, axis.target_stride * length):
                length *= merged.pop().target_length
                axis = axis._replace(source_length=length, target_length=length)
        merged.append(axis)
    return tuple(merged) or (Axis(1, 1, 0, 0, None),)


def _plan(source: Layout, target: Layout, tables: dict[int, Taps], in_float64: bool) -> Separable:
    axes = [
        Axis(*dim, tables.get(a))
        for a, dim in enumerate(zip(source[0], target[0], source[1], target[1], strict=True))
    ]
    # Follow the target's memory, so that its rows are written whole.
    axes.sort(key=lambda axis: -abs(axis.target_stride))
    source_dtype, target_dtype = dtypes.component(source[2]), dtypes.component(target[2])
    if source[2].kind == "c":
        axes.append(Axis(2, 2, source_dtype.itemsize, target_dtype.itemsize, None))
    arithmetic = dtypes.arithmetic(source_dtype, target_dtype)
    limit = _MOST_FLOAT32_TAPS_FOR_16_BITS if target_dtype.char in "hH" else MOST_FLOAT32_TERMS
    if in_float64 or sum(table.widest for table in tables.values()) > limit:
        arithmetic = dtypes.FLOAT64
    picks = all(table.scaling.picks for table in tables.values())
    return Separable(_merged(axes), source_dtype, target_dtype, arithmetic, picks)


@bounded
def _whole_plan(source: Layout, target: Layout, rule: Rule, in_float64: bool) -> Separable | bool:
    """The plan for these arrays, or False if an axis is too long for one table."""
    tables = {}
    for axis, scaling in scalings(source[0], target[0], rule).items():
        if taps.taps_per_output(scaling) * scaling.target_length > taps.TAPS_PER_TABLE:
            return False
        tables[axis] = taps.taps(scaling, range(target[0][axis]), range(source[0][axis]))
    return _plan(source, target, tables, in_float64)


@bounded
def _piece_plan(
    source: Layout, target: Layout, in_float64: bool, *tables: tuple[int, Taps]
) -> Separable:
    return _plan(source, target, dict(tables), in_float64)


def apply(backend: Backend, source: Array, target: Array, rule: Rule) -> None:
    """Resample every axis on which the two arrays differ in length."""
    if target.size and _apply(backend, source, target, rule, False) and rule[:4:3] not in _PICKS:
        overflow.mend(source, target, 0, lambda x, y, _: _apply(backend, x, y, rule, True))


def _apply(backend: Backend, source: Array, target: Array, rule: Rule, in_float64: bool) -> int:
    if target.dtype.kind == "c" and source.dtype.kind != "c":
        backend.zero(target)
        target = target.real
    plan = _whole_plan(layout(source), layout(target), rule, in_float64)
    if isinstance(plan, Separable):
        return backend.resample(plan, source, target)
    changes, origin = scalings(source.shape, target.shape, rule), (0,) * target.ndim
    for axis, scaling in list(changes.items()):
        if taps.taps_per_output(scaling) > taps.TAPS_PER_TABLE:
            source = _collapsed(backend, source, axis, changes.pop(axis))
    return apply_to_part(backend, source, origin, target, origin, changes, in_float64)


def _collapsed(backend: Backend, source: Array, axis: int, scaling: Scaling) -> Array:
    """Resample an axis on which even one output has too many taps for a table."""

    def empty(length: int) -> Array:
        shape = with_lengths(source.shape, (axis,), (length,))
        return backend.empty(shape, np.promote_types(source.dtype, np.float64))

    def part(array: Array, start: int, length: int) -> Array:
        return array[(slice(None),) * axis + (slice(start, start + length),)]

    target, size, change = empty(scaling.target_length), taps.TAPS_PER_TABLE, {axis: scaling}
    for i in range(scaling.target_length):
        starts = taps.sources_near(scaling, range(i, i + 1))[::size]
        shares = empty(len(starts))
        for k, start in enumerate(starts):
            reads, writes = part(source, start, size), part(shares, k, 1)
            apply_to_part(backend, reads, {axis: start}, writes, {axis: i}, change)
        add_up(backend, shares, part(target, i, 1))
    return target


def apply_to_part(
    backend: Backend,
    source: Array,
    source_origin: Origin,
    target: Array,
    target_origin: Origin,
    changes: dict[int, Scaling],
    in_float64: bool = False,
) -> int:
    """Write what part of a source adds to part of a target. Their corners lie at the origins."""
    ranges = [
        taps.pieces(scaling, range(target_origin[a], target_origin[a] + target.shape[a]))
        for a, scaling in changes.items()
    ]
    flags = 0
    for piece in itertools.product(*ranges):
        reads, writes, tables = [slice(None)] * source.ndim, [slice(None)] * source.ndim, {}
        for (a, scaling), targets in zip(changes.items(), piece, strict=True):
            sources = range(source_origin[a], source_origin[a] + source.shape[a])
            tables[a], start = taps.shared_taps(scaling, targets, sources)
            first = start - sources.start
            reads[a] = slice(first, first + tables[a].source_length)
            writes[a] = slice(targets.start - target_origin[a], targets.stop - target_origin[a])
        part, result = source[tuple(reads)], target[tuple(writes)]
        plan = _piece_plan(layout(part), layout(result), in_float64, *tables.items())
        flags |= backend.resample(plan, part, result)
    return flags


def copy(backend: Backend, source: Array, target: Array) -> None:
    apply(backend, source, target, _COPY)


def add_up(backend: Backend, source: Array, target: Array) -> None:
    """Sum over the axes on which `target` has length 1."""
    apply(backend, source, target, _SUM)
