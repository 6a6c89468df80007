"""Computes again, with more room, a result whose sums overflowed on the way.

Rasters mark missing pixels with the lowest float, so values that large do occur.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _cpu
from .._core.backend import Array
from .._core.fills import Fill
from . import copies

# Takes the source, the target and the fill, and computes in float64.
Compute = Callable[[Array, Array, Fill], object]

HEADROOM = 2.0**12  # more than any kernel's overshoot, a spline's included
_ROUNDING = 2.0**-44  # of a float64 sum, with a wide margin


def is_huge(source: Array, fill: Fill, dtype: Any) -> bool:
    """Whether a finite value comes near the largest of `dtype`."""
    limit = np.float64(np.finfo(dtype).max) / HEADROOM
    can_be = source.dtype.kind in "fc" and np.finfo(source.dtype).max > limit
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    chunks = np.nditer(source, flags, buffersize=2**16) if can_be else ()
    return any(
        ((limit < size) & (size < np.inf)).any()
        for chunk in itertools.chain([fill], chunks)
        for size in (np.abs(np.real(chunk), dtype="f8"), np.abs(np.imag(chunk), dtype="f8"))
    )


def shrunk(source: Array) -> Array:
    copy = np.array(source, np.promote_types(source.dtype, np.float64), order="C")
    copy.reshape(-1).view(np.float64)[...] /= HEADROOM
    return copy


@np.errstate(over="ignore")
def restore(values: Array) -> None:
    """Undo `shrunk` in place. What rounding alone parts from the largest float is that float."""
    reals, largest = values.reshape(-1).view(np.float64), np.finfo(np.float64).max / HEADROOM
    np.copysign(largest, reals, out=reals, where=abs(abs(reals) - largest) < largest * _ROUNDING)
    reals *= HEADROOM


def mend(source: Array, target: Array, fill: Fill, compute: Compute) -> None:
    """The processor's flag is also raised by spare lanes, so only the values decide."""
    if is_huge(source, fill, np.float64):
        values = np.empty(target.shape, np.promote_types(target.dtype, np.float64))
        compute(shrunk(source), values, shrunk(np.asarray(fill))[()])
        restore(values)
        copies.copy(_cpu, values, target)
    elif is_huge(source, fill, np.float32):
        compute(source, target, fill)
