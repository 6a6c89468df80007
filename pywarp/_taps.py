"""Per-axis tap tables of the separable engine, and their transposes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ._cache import bounded
from ._methods import LOCAL_METHODS, Floats, kernel_at

Integers = np.ndarray[Any, np.dtype[np.signedinteger[Any]]]

# Building a table takes about 80 bytes a tap at its peak, so this keeps one under 6 MB.
_TAPS_PER_TABLE = 2**16


class Scaling(NamedTuple):
    """How one axis goes from `old` to `new` pixels, or back again if `adjoint`.

    `method` is a local method, "area", or "floor" for the nearest rule of resize_images.
    """

    old: int
    new: int
    method: str
    antialias: bool
    align_corners: bool
    adjoint: bool = False

    @property
    def target_length(self) -> int:
        return self.old if self.adjoint else self.new

    @property
    def picks(self) -> bool:
        """Whether each output is a copy of one input."""
        return self.method in ("nearest", "floor") and not self.adjoint


@dataclass(frozen=True, eq=False)
class Taps:
    """A sparse matrix in rows: output `i` sums ``weight[p] * source[index[p]]``.

    `p` runs from ``begin[i]`` to ``begin[i + 1]``, with ascending indices, and may run over
    nothing. No weight is zero, so a NaN never reaches an output that it has no weight in.
    """

    key: tuple[Scaling, int, int]
    source_start: int  # `index` counts from here; 0 in the table of a whole axis
    source_length: int
    begin: Integers  # int64
    index: Integers  # int32
    weight: Floats
    widest: int  # the most taps of any output
    prepared: dict[Any, Any] = field(default_factory=dict)  # for a back end's own form of this

    @property
    def nbytes(self) -> int:
        """Including as much again for what is prepared."""
        return 2 * (self.begin.nbytes + self.index.nbytes + self.weight.nbytes)


def _line(scaling: Scaling) -> tuple[int, int, int]:
    """Integers such that output `i` is at ``(i * step + origin) / unit``."""
    old, new = scaling.old, scaling.new
    if scaling.method == "floor":
        return 2 * old, -new, 2 * new
    if not scaling.align_corners:
        return 2 * old, old - new, 2 * new
    return (old - 1, 0, new - 1) if new > 1 else (1, 0, 1)


def _reach(scaling: Scaling) -> int:
    """How far from an output its taps lie at most, in the unit of `_line`."""
    step, _, unit = _line(scaling)
    if scaling.method == "area":
        return scaling.old + scaling.new
    if scaling.method in ("nearest", "floor"):
        return unit
    return (
        LOCAL_METHODS[scaling.method].taps // 2 * (max(step, unit) if scaling.antialias else unit)
    )


def _dense(scaling: Scaling, start: int, stop: int) -> tuple[Integers, Floats]:
    """Each output's first input, and the weights of the inputs from there on."""
    step, origin, unit = _line(scaling)
    position = np.arange(start, stop, dtype=np.int64) * step + origin
    if scaling.method in ("nearest", "floor"):
        whole, remainder = np.divmod(position, unit)
        return whole + (2 * remainder >= unit), np.ones((stop - start, 1))

    reach = _reach(scaling)
    width = -(-2 * reach // unit)
    first = (position - reach) // unit + 1
    repeats_edge = not scaling.antialias and scaling.method != "area"
    if not repeats_edge:
        width = min(width, scaling.old)
        first = np.minimum(np.maximum(first, 0), scaling.old - width)
    offsets = (first * unit - position)[:, None] + np.arange(0.0, width * unit, unit)
    if scaling.method == "area":
        weights = np.clip(reach - np.abs(offsets), 0, min(step, unit))
    else:
        method = LOCAL_METHODS[scaling.method]
        weights = kernel_at(method, offsets / (reach // (method.taps // 2)))
    if repeats_edge:
        _fold_onto_edges(weights, first, scaling.old)
    return first, weights / weights.sum(1, keepdims=True)


def _fold_onto_edges(weights: Floats, first: Integers, length: int) -> None:
    width = weights.shape[1]
    rows = np.flatnonzero((first < 0) | (first > length - width))
    columns = np.clip(first[rows, None] + np.arange(width), 0, length - 1) - first[rows, None]
    unfolded, weights[rows] = weights[rows], 0
    np.add.at(weights, (rows[:, None], columns), unfolded)


def _outputs_near(scaling: Scaling, start: int, stop: int) -> tuple[int, int]:
    """A range of outputs that holds all those which read inputs `start` to `stop`."""
    step, origin, unit = _line(scaling)
    if step == 0:
        return 0, scaling.new
    reach = _reach(scaling)
    first = min(max((start * unit - reach - origin) // step, 0), scaling.new - 1)
    return first, min(max(((stop - 1) * unit + reach - origin) // step, first) + 1, scaling.new)


@bounded
def taps(scaling: Scaling, start: int, stop: int) -> Taps:
    """The table for elements `start` to `stop` of the target."""
    outputs = _outputs_near(scaling, start, stop) if scaling.adjoint else (start, stop)
    first, weights = _dense(scaling, *outputs)
    row, column = np.nonzero(weights)
    weight, index = weights[row, column], first[row] + column
    if scaling.adjoint:
        order = np.argsort(index, kind="stable")
        order = order[slice(*np.searchsorted(index[order], (start, stop)))]
        row, index, weight = index[order] - start, row[order] + outputs[0], weight[order]
    counts = np.bincount(row, minlength=stop - start)
    begin = np.zeros(stop - start + 1, np.int64)
    np.cumsum(counts, out=begin[1:])
    low, high = (int(index.min()), int(index.max())) if len(index) else (0, 0)
    if stop - start == scaling.target_length:
        low = 0
    index = (index - low).astype(np.int32)
    key = scaling, start, stop
    return Taps(key, low, high + 1 - low, begin, index, weight, int(counts.max()))


def pieces(scaling: Scaling, start: int, stop: int) -> list[tuple[int, int]]:
    """A range of the target's axis, cut so that no table is large however long the axis."""
    step, _, unit = _line(scaling)
    taps_each = 2 * _reach(scaling) // (max(step, 1) if scaling.adjoint else unit) + 1
    size = max(_TAPS_PER_TABLE // taps_each, 1)
    return [(first, min(first + size, stop)) for first in range(start, stop, size)]
