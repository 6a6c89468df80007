"""Per-axis tap tables of the separable engine, and their transposes."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..._core.cache import bounded
from ..._core.dtypes import FLOAT64
from ..._core.methods import LOCAL_METHODS, Floats, polynomials
from . import tables

Integers = np.ndarray[Any, np.dtype[np.signedinteger[Any]]]

# So that the cache holds several tables, and each stays in L2 between its making and its use.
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


class Recipe(NamedTuple):
    """A Scaling as the compiled loops take it. Distances are in the unit of `_line`."""

    step: int
    origin: int
    unit: int
    reach: int
    length: int
    polynomials: Floats | None  # None for "area"
    folds: bool  # taps outside read the edge pixel; else they are dropped
    last_pinned: int  # this output and the first copy the pixel that they lie on; -1 for neither


def _recipe(scaling: Scaling) -> Recipe:
    if scaling.method == "area":
        return Recipe(*_line(scaling), _reach(scaling), scaling.old, None, False, -1)
    rows = polynomials(LOCAL_METHODS[scaling.method]._replace(normalised=False), 0, FLOAT64)
    pinned = scaling.new - 1 if scaling.align_corners else -1
    return Recipe(
        *_line(scaling), _reach(scaling), scaling.old, rows, not scaling.antialias, pinned
    )


@functools.lru_cache(64)
def _total_weight(scaling: Scaling, output: int) -> float:
    return tables.total_weight(_recipe(scaling), output)


def _rows(scaling: Scaling, outputs: range, inputs: range) -> tuple[Integers, Integers, Floats]:
    """`begin`, `index` and `weight` of the forward taps of some outputs on some inputs."""
    step, origin, unit = _line(scaling)
    if scaling.method in ("nearest", "floor"):
        index = np.arange(outputs.start, outputs.stop, dtype=np.int64) * step + origin + unit // 2
        index //= unit
        kept, begin = (
            (inputs.start <= index) & (index < inputs.stop),
            np.zeros(len(index) + 1, "i8"),
        )
        np.cumsum(kept, out=begin[1:])
        return begin, index[kept].astype(np.int32), np.ones(begin[-1])
    totals = None
    if 2 * _reach(scaling) > _WIDEST_WHOLE_ROW * unit and len(inputs) < scaling.old:
        totals = np.array([_total_weight(scaling, i) for i in outputs], np.float64)
    return tables.rows(_recipe(scaling), outputs, inputs, totals)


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
    begin, index, weight = _rows(scaling, outputs, inputs)
    if scaling.adjoint:
        begin, index, weight = tables.transposed((begin, index, weight), outputs, inputs)
    low, high = (int(index.min()), int(index.max())) if len(index) else (sources.start,) * 2
    if len(targets) == scaling.target_length:
        low = sources.start
    index -= low
    return Taps(scaling, low, high + 1 - low, begin, index, weight, int(np.diff(begin).max()))


def _periods(scaling: Scaling) -> tuple[int, int]:
    """After so many targets, and so many sources, the taps repeat."""
    step, _, unit = _line(scaling)
    common = math.gcd(step, unit)
    return (step // common, unit // common) if scaling.adjoint else (unit // common, step // common)


def shared_taps(scaling: Scaling, targets: range, sources: range) -> tuple[Taps, int]:
    """As `taps`, and the source that its indices count from. Parts that repeat share a table."""
    near = sources_near(scaling, targets)
    # The targets that share those sources: all must be clear of the ends, where weights differ.
    around = sources_near(scaling._replace(adjoint=not scaling.adjoint), near)
    (period, source_period), repeats = _periods(scaling), 0
    if (
        period * source_period
        and sources.start < near.start < near.stop < sources.stop
        and 0 < around.start <= targets.start < targets.stop <= around.stop < scaling.target_length
    ):
        repeats = min((around.start - 1) // period, (near.start - 1) // source_period)
        targets = range(targets.start - repeats * period, targets.stop - repeats * period)
        sources = range(scaling.source_length)
    table = taps(scaling, targets, sources)
    return table, table.source_start + repeats * source_period


def taps_per_output(scaling: Scaling) -> int:
    """A bound on the taps of each element of the target."""
    step, _, unit = _line(scaling)
    if scaling.adjoint:
        return min(2 * _reach(scaling) // step + 1, scaling.new) if step else scaling.new
    return min(2 * _reach(scaling) // unit + 1, max(scaling.old, 8))


def pieces(scaling: Scaling, targets: range) -> list[range]:
    """Part of the target's axis, cut so that no table is large however long the axis."""
    size = max(TAPS_PER_TABLE // taps_per_output(scaling), 1)
    if 0 < (period := _periods(scaling)[0]) <= size:
        size -= size % period
    return [targets[first : first + size] for first in range(0, len(targets), size)]
