"""Tap tables in the forms that the CPU's separable kernels take."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._core.backend import Separable
from ..._core.dtypes import FLOAT32, DType
from ..common import machine
from ..common.panels import even_parts
from .pixels import MOST_TAPS, ROW_BYTES
from .tables import bounds

if TYPE_CHECKING:
    from .taps import Integers, Taps

_DOWN_BITS = 21  # these leave room in 32 for a byte, its overshoot and a sign
_ACROSS_BITS = 15  # and these for the 16-bit result of the pass down the rows
_MOST_PIXEL_GROWTH = 3  # beyond this, it is faster to go along the rows first, as floats


class Table(NamedTuple):
    """Taps as the kernels take them. Outputs `i` to `j` read inputs ``low[i]`` to ``high[j]``."""

    begin: Integers
    indices: Integers
    weight: np.ndarray[Any, Any]
    low: Integers
    high: Integers

    def window(self, outputs: int) -> int:
        """The most inputs that so many consecutive outputs read."""
        return max(
            int((self.high[outputs - 1 :] - self.low[: len(self.low) - outputs + 1]).max()), 1
        )


class FixedPoint(NamedTuple):
    """Each output weighs the same even number of inputs, from its `first` on."""

    first: Integers
    weight: np.ndarray[Any, Any]  # int16
    bits: int  # of the fraction


class PixelTables(NamedTuple):
    down: FixedPoint
    across: FixedPoint
    strip: int  # outputs across a tile


def table_of(taps: Taps, arithmetic: DType) -> Table:
    if arithmetic not in taps.prepared:
        index, weight = taps.index.astype(np.int64), taps.weight.astype(arithmetic, copy=False)
        taps.prepared[arithmetic] = Table(taps.begin, index, weight, *bounds(taps))
    table: Table = taps.prepared[arithmetic]
    return table


def fixed_point(taps: Taps, is_across: bool = False) -> FixedPoint | None:
    """None if the axis is shorter than a window. Across, windows start at even inputs."""
    if (FixedPoint, is_across) not in taps.prepared:
        table, most_bits = table_of(taps, FLOAT32), _ACROSS_BITS if is_across else _DOWN_BITS
        first, length = table.low, taps.source_length
        if is_across:
            first, length = first - first % 2, length + length % 2
        width = max(int((table.high - first).max()), 1)
        width += width % 2
        if width > length:
            return None
        bits = min(int(math.log2(32766 / np.abs(taps.weight).max(initial=2**-20))), most_bits)
        # Rounding the running sum keeps each output's total exact, and so a constant image too.
        sums = np.rint(np.cumsum(taps.weight) * 2.0**bits)
        first = np.minimum(first, length - width)
        outputs = np.repeat(np.arange(len(first)), np.diff(table.begin))
        weight = np.zeros((len(first), width), np.int16)
        weight[outputs, table.indices - first[outputs]] = np.diff(sums, prepend=0)
        taps.prepared[FixedPoint, is_across] = FixedPoint(first, weight, bits)
    fixed: FixedPoint = taps.prepared[FixedPoint, is_across]
    return fixed


def pixel_tables(plan: Separable) -> PixelTables | None:
    """None unless the plan resizes both axes of RGB or RGBA bytes, and neither grows much."""
    lanes = machine.lanes(plan.arithmetic) * (plan.arithmetic == np.float32)
    if not (lanes and plan.source_dtype == plan.target_dtype == np.uint8 and len(plan.axes) > 2):
        return None
    *outer, row, column, channel = plan.axes
    down, across, pixel = row.taps, column.taps, channel.target_length
    if not (
        down
        and across
        and len(plan.tables) == 2
        and len(outer) < 2
        and pixel in (3, 4)
        and channel[2:4] == (1, 1)
        and column[2:4] == (pixel, pixel)
        and column.source_length * pixel >= 8 * lanes + pixel
        and all(a.target_length <= _MOST_PIXEL_GROWTH * a.source_length for a in (row, column))
        and table_of(across, FLOAT32).window(1) <= MOST_TAPS
    ):
        return None
    vertical, horizontal = fixed_point(down), fixed_point(across, is_across=True)
    if not (vertical and horizontal):
        return None
    # A strip's sources must fit a row of the scratch, with room for the last vector.
    first, room = horizontal.first, (ROW_BYTES - 16) // (2 * pixel) - horizontal.weight.shape[1]
    reached = np.searchsorted(first, first + room, "right")
    fitting = int((reached - np.arange(len(first)))[reached < len(first)].min(initial=len(first)))
    return PixelTables(vertical, horizontal, min(even_parts(len(first), fitting, 4), fitting))
