"""How an axis goes on beyond its ends. Each spatial axis has a Boundary of its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .methods import Integers

OUTSIDE = -1  # the pixel of a tap that reads the fill

# Maps on a position that is outside [0, length - 1]. They follow the enum of the back ends.
#   MIRRORED: as PyTorch mirrors it before rounding, which moves ties.
#   FOLDED: as SciPy mirrors or wraps it before rounding, likewise.
#   SHORT_WRAP: by a period of length - 1.
#   CUT: the result is the fill, unblended; and so it is for NaN.
# The last three serve only forward calls.
UNMAPPED, MIRRORED, FOLDED, SHORT_WRAP, CUT = range(5)


class Boundary(NamedTuple):
    """A map on taps, named as in `numpy.pad`, and perhaps one on the position before it."""

    name: str
    code: int  # of the enum Boundary, in both back ends
    position_map: int = UNMAPPED
    padding: int = 0  # the pixels outside that a prefilter sees, if not all, and then mirrors

    @property
    def repeats(self) -> bool:
        return self.code > EDGE.code

    def period(self, length: int) -> int:
        """After so many pixels a boundary that repeats does so."""
        return max({"symmetric": 2 * length, "reflect": 2 * length - 2}.get(self.name, length), 1)

    def fold(self, index: Integers, length: int) -> Integers:
        """The pixel that stands at each index of the padded axis."""
        if self.code == CONSTANT.code:
            return np.where((index >= 0) & (index < length), index, OUTSIDE)
        if self.code == EDGE.code:
            return np.clip(index, 0, length - 1)
        period = self.period(length)
        index = index % period
        return np.where(index < length, index, period - index - (self.code == SYMMETRIC.code))


BOUNDARIES = {
    name: Boundary(name, code)
    for code, name in enumerate(("constant", "edge", "symmetric", "reflect", "wrap"))
}
CONSTANT, EDGE, SYMMETRIC, REFLECT, WRAP = BOUNDARIES.values()
