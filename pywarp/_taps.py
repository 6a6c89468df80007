"""Per-axis tap tables of the separable engine, and their transposes."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ._cache import bounded
from ._methods import LOCAL_METHODS, Floats, kernel_at

Integers = np.ndarray[Any, np.dtype[np.signedinteger[Any]]]

# Building a table takes about 80 bytes a tap at its peak, so this keeps one under 6 MB.
TAPS_PER_TABLE = 2**16
# Outputs with more taps are computed only where needed, and normalised by a separate sum.
_WIDEST_WHOLE_ROW = TAPS_PER_TABLE // 8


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
    def source_length(self) -> int:
        return self.new if self.adjoint else self.old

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

    scaling: Scaling
    source_start: int  # `index` counts from here; 0 in the table of a whole axis
    source_length: int
    begin: Integers  # int64
    index: Integers  # int32
    weight: Floats
    widest: int  # the most taps of any output
    prepared: dict[Any, Any] = field(default_factory=dict)  # for a back end's own form of this

    @property
    def tables(self) -> list[Taps]:
        """What the cache charges for."""
        return [self]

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


def _weights(scaling: Scaling, position: Integers, first: Integers, width: int) -> Floats:
    """The kernel at `width` inputs from each output's first. It is not yet normalised."""
    (step, _, unit), reach = _line(scaling), _reach(scaling)
    offsets = (first * unit - position)[:, None] + np.arange(width, dtype=np.float64) * unit
    if scaling.method == "area":
        overlaps: Floats = reach - np.abs(offsets)
        return overlaps.clip(0, min(step, unit))
    method = LOCAL_METHODS[scaling.method]
    return kernel_at(method, offsets / (reach // (method.taps // 2)))


@functools.lru_cache(64)
def _total_weight(scaling: Scaling, output: int) -> float:
    step, origin, _ = _line(scaling)
    position, inputs = np.array([output * step + origin]), _inputs_near(scaling, output, output + 1)
    return math.fsum(
        _weights(
            scaling, position, np.array([first]), min(TAPS_PER_TABLE, inputs.stop - first)
        ).sum()
        for first in inputs[::TAPS_PER_TABLE]
    )


def _dense(scaling: Scaling, outputs: range, inputs: range) -> tuple[Integers, Floats]:
    """Each output's first input, and the weights from there on: at least those of `inputs`."""
    step, origin, unit = _line(scaling)
    position = np.arange(outputs.start, outputs.stop, dtype=np.int64) * step + origin
    if scaling.method in ("nearest", "floor"):
        whole, remainder = np.divmod(position, unit)
        return whole + (2 * remainder >= unit), np.ones((len(outputs), 1))

    reach = _reach(scaling)
    first, width = (position - reach) // unit + 1, -(-2 * reach // unit)
    if not scaling.antialias and scaling.method != "area":
        weights = _weights(scaling, position, first, width)
        _fold_onto_edges(weights, first, scaling.old)
        return first, weights / weights.sum(1, keepdims=True)
    if width <= _WIDEST_WHOLE_ROW:
        inputs = range(scaling.old)
    width = min(width, len(inputs))
    first = np.minimum(np.maximum(first, inputs.start), inputs.stop - width)
    weights = _weights(scaling, position, first, width)
    if len(inputs) == scaling.old:
        return first, weights / weights.sum(1, keepdims=True)
    return first, weights / np.array([_total_weight(scaling, i) for i in outputs])[:, None]


def _fold_onto_edges(weights: Floats, first: Integers, length: int) -> None:
    width = weights.shape[1]
    rows = np.flatnonzero((first < 0) | (first > length - width))
    columns = np.clip(first[rows, None] + np.arange(width), 0, length - 1) - first[rows, None]
    unfolded, weights[rows] = weights[rows], 0
    np.add.at(weights, (rows[:, None], columns), unfolded)


def _inputs_near(scaling: Scaling, start: int, stop: int) -> range:
    """A range of inputs that holds all those which outputs `start` to `stop` read."""
    (step, origin, unit), reach = _line(scaling), _reach(scaling)
    first, last = (
        (start * step + origin - reach) // unit,
        ((stop - 1) * step + origin + reach) // unit,
    )
    return range(max(first, 0), min(last + 1, scaling.old))


def _outputs_near(scaling: Scaling, start: int, stop: int) -> range:
    """A range of outputs that holds all those which read inputs `start` to `stop`."""
    (step, origin, unit), reach = _line(scaling), _reach(scaling)
    if step == 0:
        return range(scaling.new)
    first, last = (
        (start * unit - reach - origin) // step,
        ((stop - 1) * unit + reach - origin) // step,
    )
    return range(max(first, 0), min(last + 1, scaling.new))


def sources_near(scaling: Scaling, targets: range) -> range:
    near = _outputs_near if scaling.adjoint else _inputs_near
    return near(scaling, targets.start, targets.stop)


@bounded
def taps(scaling: Scaling, targets: range, sources: range) -> Taps:
    """The table for part of the target, with only the taps in part of the source."""
    outputs, inputs = targets, sources
    if scaling.adjoint:
        near = sources_near(scaling, targets)
        start = max(near.start, sources.start)
        outputs, inputs = range(start, max(min(near.stop, sources.stop), start)), targets
    first, weights = _dense(scaling, outputs, inputs)
    row, column = np.nonzero(weights)
    weight, index = weights[row, column], first[row] + column
    if len(inputs) < scaling.old:
        kept = (inputs.start <= index) & (index < inputs.stop)
        row, index, weight = row[kept], index[kept], weight[kept]
    if scaling.adjoint:
        order = np.argsort(index, kind="stable")
        row, index, weight = index[order] - inputs.start, row[order] + outputs.start, weight[order]
    counts = np.bincount(row, minlength=len(targets))
    begin = np.zeros(len(targets) + 1, np.int64)
    np.cumsum(counts, out=begin[1:])
    low, high = (int(index.min()), int(index.max())) if len(index) else (sources.start,) * 2
    if len(targets) == scaling.target_length:
        low = sources.start
    index = (index - low).astype(np.int32)
    return Taps(scaling, low, high + 1 - low, begin, index, weight, int(counts.max()))


def taps_per_output(scaling: Scaling) -> int:
    """A bound on the taps of each element of the target."""
    step, _, unit = _line(scaling)
    if scaling.adjoint:
        return min(2 * _reach(scaling) // step + 1, scaling.new) if step else scaling.new
    return min(2 * _reach(scaling) // unit + 1, max(scaling.old, 8))


def pieces(scaling: Scaling, targets: range) -> list[range]:
    """Part of the target's axis, cut so that no table is large however long the axis."""
    size = max(TAPS_PER_TABLE // taps_per_output(scaling), 1)
    return [targets[first : first + size] for first in range(0, len(targets), size)]
