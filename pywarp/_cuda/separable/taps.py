"""Tables of taps, kept between calls because each has copies on the devices."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..._core.backend import TAPS_PER_TABLE, Part
from ..._core.methods import Floats, Integers
from ..._core.specs import Scaling
from ..._cpu.separable import lines, tables
from ..common.cache import bounded


class Line(NamedTuple):
    """A whole axis that is resized, as the functions of `lines` and `tables` take it."""

    scaling: Scaling
    adjoint: bool
    lengths: Part  # with no starts


@dataclass(frozen=True, eq=False)
class Taps:
    """A sparse matrix in rows: output `i` sums ``weight[p] * source[index[p]]``.

    `p` runs from ``begin[i]`` to ``begin[i + 1]``, with ascending indices, and may run over
    nothing. No weight is zero, so a NaN never reaches an output that it has no weight in.
    """

    source_start: int  # `index` counts from here
    source_length: int
    begin: Integers  # int64
    index: Integers  # int32
    weight: Floats
    widest: int  # the most taps of any output
    prepared: dict[Any, Any] = field(default_factory=dict)  # its forms for the kernels

    @property
    def tables(self) -> list[Taps]:
        """What the cache charges for."""
        return [self]

    @property
    def nbytes(self) -> int:
        """Including as much again for what is prepared."""
        return 2 * (self.begin.nbytes + self.index.nbytes + self.weight.nbytes)


@bounded
def taps(line: Line, targets: range, sources: range) -> Taps:
    """The table for part of the target, with only the taps in part of the source."""
    begin, index, weight = tables.taps(*line, targets, sources)
    low, high = (int(index.min()), int(index.max())) if len(index) else (0, 0)
    if len(targets) == line.lengths.target_length:
        low = 0
    index, widest = (index - low).astype(np.int32), int(np.diff(begin).max())
    return Taps(sources.start + low, high + 1 - low, begin, index, weight, widest)


def shared_taps(line: Line, targets: range, sources: range) -> tuple[Taps, int]:
    """As `taps`, and the source that its indices count from. Parts that repeat share a table."""
    near, (source_length, target_length, *_) = lines.near(*line, targets), line.lengths
    # The targets that share those sources: all must be clear of the ends, where weights differ.
    around = lines.near(line.scaling, not line.adjoint, Part(target_length, source_length), near)
    (period, source_period), repeats = lines.periods(*line), 0
    if (
        period * source_period
        and sources.start < near.start < near.stop < sources.stop
        and 0 < around.start <= targets.start < targets.stop <= around.stop < target_length
    ):
        repeats = min((around.start - 1) // period, (near.start - 1) // source_period)
        targets = range(targets.start - repeats * period, targets.stop - repeats * period)
        sources = range(source_length)
    table = taps(line, targets, sources)
    return table, table.source_start + repeats * source_period


def pieces(line: Line, targets: range) -> list[range]:
    """Part of the target's axis, cut so that no table is large however long the axis."""
    size = max(TAPS_PER_TABLE // lines.most_taps(*line), 1)
    if len(targets) > size and 0 < (period := lines.periods(*line)[0]) <= size:
        size -= size % period
    return [targets[first : first + size] for first in range(0, len(targets), size)]
