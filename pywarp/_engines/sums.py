"""Scatters that stay accurate however many terms fall on one pixel."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._core import dtypes
from .._core.backend import PILED, Array, Backend
from .._core.check import with_lengths
from . import copies, overflow

# Scatters some values into an array that holds only some rows of the image. Returns the flags.
Scatter = Callable[[Array, Array, range], int]

_BAND_BYTES = 2**24  # and a sixteenth of the result, to keep within the bound on memory


def _in_float64(backend: Backend, values: Array, image: Array, axis: int, scatter: Scatter) -> None:
    dtype, length = np.promote_types(image.dtype, np.float64), image.shape[axis]
    height, size = length, image.size * dtype.itemsize
    if backend.detects_piles:
        height = min(max((_BAND_BYTES + size // 32) * length // size, 1), length)
    sums = backend.empty(with_lengths(image.shape, (axis,), (height,)), dtype)
    for top in range(0, length, height):
        rows, before = range(top, min(top + height, length)), (slice(None),) * axis
        scatter(values, sums, rows)
        held = sums[(*before, slice(len(rows)))]
        copies.copy(backend, held, image[(*before, slice(rows.start, rows.stop))])


def accumulate(backend: Backend, values: Array, image: Array, axis: int, scatter: Scatter) -> None:
    """Write the sums to `image`, by way of float64 if need be, a band along `axis` at a time."""
    flags = PILED
    if backend.detects_piles or dtypes.component(image.dtype) == np.float64:
        flags = scatter(values, image, range(image.shape[axis]))
    if flags & PILED:
        _in_float64(backend, values, image, axis, scatter)
    elif flags:
        overflow.mend(
            values, image, 0, lambda gy, gx, _: _in_float64(backend, gy, gx, axis, scatter)
        )
