"""The separable engine: resizing and its adjoint, of whole arrays or of parts."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _cpu
from .._core import check, dtypes
from .._core.backend import TAPS_PER_TABLE, Array, Arrays, Backend, Part, Parts, Shortcut
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.methods import Integers
from .._core.specs import UNSCALED, Resizing, Scaling
from .._cpu.separable import lines, tables
from . import arrays, copies, overflow
from .result import Result, is_plain


def changed_axes(source: Shape, target: Shape) -> Parts:
    lengths = enumerate(zip(source, target, strict=True))
    return {a: Part(old, new) for a, (old, new) in lengths if old != new}


def inputs_read(
    scaling: Scaling, adjoint: bool, part: Part, targets: range
) -> Iterator[tuple[Integers, Integers]]:
    """Each tap's target and its source, a piece of `targets` at a time."""
    size = max(TAPS_PER_TABLE // lines.most_taps(scaling, adjoint, part), 1)
    for piece in arrays.pieces(targets, size):
        begin, index, _ = tables.taps(scaling, adjoint, part, piece, range(part.source_length))
        yield np.repeat(np.arange(piece.start, piece.stop), np.diff(begin)), index


def _collapsed(
    backend: Backend, scaling: Scaling, adjoint: bool, source: Array, axis: int, part: Part
) -> Array:
    """Resample an axis on which even one output has too many taps for a table."""

    def empty(length: int) -> Array:
        shape = check.with_lengths(source.shape, (axis,), (length,))
        return backend.empty(shape, np.promote_types(source.dtype, np.float64))

    def some(array: Array, start: int, length: int) -> Array:
        return array[(slice(None),) * axis + (slice(start, start + length),)]

    target = empty(part.target_length)
    for i in range(part.target_length):
        starts = lines.near(scaling, adjoint, part, range(i, i + 1))[::TAPS_PER_TABLE]
        shares = empty(len(starts))
        for k, start in enumerate(starts):
            reads, parts = some(source, start, TAPS_PER_TABLE), {axis: Part(*part[:2], start, i)}
            backend.resample(scaling, adjoint, reads, some(shares, k, 1), parts, False)
        add_up(backend, shares, some(target, i, 1))
    return target


def _write(
    backend: Backend,
    scaling: Scaling,
    adjoint: bool,
    source: Array,
    target: Array,
    in_float64: bool = False,
) -> None:
    if not target.size:
        return
    reads = source
    writes = copies.real_target(backend, source, target) if target.dtype.kind == "c" else target
    if source.size > TAPS_PER_TABLE and max(source.shape) > TAPS_PER_TABLE:
        for axis, part in changed_axes(source.shape, target.shape).items():
            if lines.most_taps(scaling, adjoint, part) > TAPS_PER_TABLE:
                reads = _collapsed(backend, scaling, adjoint, reads, axis, part)
    has_overflowed = backend.resample(scaling, adjoint, reads, writes, None, in_float64)
    if has_overflowed and not in_float64 and (adjoint or scaling.method.taps > 1):
        overflow.mend(source, target, 0, functools.partial(_again, backend, scaling, adjoint))


def _again(
    backend: Backend, scaling: Scaling, adjoint: bool, source: Array, target: Array, fill: object
) -> None:
    _write(backend, scaling, adjoint, source, target, True)


def add_up(backend: Backend, source: Array, target: Array) -> None:
    """Sum over the axes on which `target` has length 1."""
    _write(backend, UNSCALED, True, source, target)


def shortcut(spec: Resizing, source: DType) -> Shortcut | None:
    """For a call on the host."""
    needs_more = max(spec.input_shape) > TAPS_PER_TABLE or spec.scaling.method.sums
    return None if needs_more or not is_plain(spec.shape, spec.dtype, source) else _cpu.resize


def apply(backend: Backend, spec: Resizing, x: Array, geometry: Arrays, out: Any) -> Array:
    if spec.scaling.method.sums and spec.dtype.kind in "iu":  # fixed point has no room for sums
        result = Result(backend, spec.shape, spec.dtype, out, x, geometry)
        sums = apply(backend, spec._replace(dtype=dtypes.FLOAT64), x, geometry, None)
        copies.copy(backend, sums, result.target)
        return result.deliver()
    if out is None and len(spec.shape) <= check.MAX_NDIM:  # a small call would feel a Result
        _write(backend, spec.scaling, False, x, y := backend.empty(spec.shape, spec.dtype))
        return y
    result = Result(backend, spec.shape, spec.dtype, out, x, geometry)
    _write(backend, spec.scaling, False, x, result.target)
    return result.deliver()


def adjoint(backend: Backend, spec: Resizing, gy: Array, geometry: Arrays, out: Any) -> Array:
    result = Result(backend, spec.input_shape, gy.dtype, out, gy, geometry)
    _write(backend, spec.scaling, True, gy, result.target)
    return result.deliver()
