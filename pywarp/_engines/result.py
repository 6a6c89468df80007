"""Where a result is computed, and how it reaches `out`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core import check, dtypes, overlap
from .._core.backend import Array, Arrays, Backend
from .._core.check import Shape
from .._core.dtypes import DType
from . import arrays, copies

_MOST_PLAIN = 2**20  # elements; a call that makes more does not feel its Python


def is_plain(shape: Shape, dtype: DType, source: DType) -> bool:
    """Whether a result is small, and a back end can write it as it is."""
    is_small = 0 < math.prod(shape) <= _MOST_PLAIN and len(shape) <= check.MAX_NDIM
    return is_small and (dtype.kind == "c") == (source.kind == "c")


class Result:
    """Checks `out` and allocates. Compute into `target`, then return `deliver()`.

    `target` is `out` itself wherever that is safe. With `dense`, it is C-ordered, aligned, native
    and at least as wide as float32, as sums need.
    """

    __slots__ = ("_backend", "_destination", "_returned", "target")

    def __init__(
        self,
        backend: Backend,
        shape: Shape,
        dtype: DType,
        out: Any,
        source: Array,
        other_inputs: Arrays,
        dense: bool = False,
    ) -> None:
        check.expect_ndim(shape)
        if not dtype.isnative:
            dtype = dtypes.native(dtype)
        if out is None:
            out = destination = backend.empty(shape, dtype)
            direct = True
        else:
            destination = arrays.checked_out(backend, out, shape, dtype)
            direct = not overlap.may_overlap(backend, destination, (source, *other_inputs))
        if dense:
            dtype = dtypes.accumulator(dtype)
            direct = direct and _is_dense(backend, destination, dtype)
        self._backend, self._destination, self._returned = backend, destination, out
        self.target = destination if direct else backend.empty(shape, dtype)

    def deliver(self) -> Array:
        if self.target is not self._destination:
            copies.copy(self._backend, self.target, self._destination)
        return self._returned

    def deliver_from_host(self, values: Array) -> Array:
        """Deliver a NumPy array of the result's shape and dtype."""
        if self._backend is arrays.HOST:
            self._destination[...] = values
        elif values.size:
            staged = self._backend.empty(values.shape, values.dtype)
            staged.set(np.ascontiguousarray(values).reshape(values.shape))
            copies.copy(self._backend, staged, self._destination)
        return self._returned

    def zeros(self) -> Array:
        """Deliver a sum over nothing."""
        if self._destination.size:
            self._backend.zero(self._destination)
        return self._returned


def _is_dense(backend: Backend, array: Array, dtype: DType) -> bool:
    aligned = backend.address(array) % dtype.alignment == 0
    return aligned and array.dtype == dtype and array.flags.c_contiguous
