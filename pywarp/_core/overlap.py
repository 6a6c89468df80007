"""Whether writing to an array could change itself, or another."""

from __future__ import annotations

import mmap
import os
from typing import Any

import numpy as np

from .backend import Array, Backend


def overlaps_itself(array: Array) -> bool:
    if array.flags.c_contiguous:
        return False
    dims = sorted((abs(s), n) for n, s in zip(array.shape, array.strides, strict=True) if n > 1)
    span, interleaved = array.dtype.itemsize, False
    for stride, length in dims:
        interleaved |= stride < span
        span += stride * (length - 1)
    if not interleaved or array.size * array.dtype.itemsize > span:
        return interleaved
    offsets = np.zeros(1, np.int64)
    for stride, length in dims:
        offsets = np.add.outer(offsets, np.arange(length) * stride).ravel()
    return bool(np.diff(np.sort(offsets)).min() < array.dtype.itemsize)


def _intersect(first: Array, first_start: int, second: Array, second_start: int) -> bool:
    """Whether the spans of two arrays meet, given where the first element of each lies."""
    extents = []
    for array, start in ((first, first_start), (second, second_start)):
        reaches = [s * (n - 1) for n, s in zip(array.shape, array.strides, strict=True)]
        low, high = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
        extents.append((start + low, start + high + array.dtype.itemsize))
    return bool(extents[0][0] < extents[1][1] and extents[1][0] < extents[0][1])


def _mapping(array: Array) -> tuple[Any, Any]:
    """The memory map that an array is a view of, if any, and the view that holds it."""
    holder, owner = None, array
    while owner is not None and not isinstance(owner, mmap.mmap):
        holder = owner
        owner = owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)
    return owner, holder


def _may_share_a_file(first: Array, second: Array) -> bool:
    """Two maps of one file, or of one shared memory, show the same bytes at other addresses."""
    own, own_holder = _mapping(first)
    if own is None:
        return False
    other, other_holder = _mapping(second)
    if other is None or other is own:
        return False
    try:
        if not os.path.samefile(own_holder.filename, other_holder.filename):
            return False
    except (AttributeError, TypeError, OSError):  # only numpy.memmap remembers its file
        return True
    starts = [
        holder.offset + array.ctypes.data - holder.ctypes.data
        for array, holder in ((first, own_holder), (second, other_holder))
    ]
    return _intersect(first, starts[0], second, starts[1])


def meets_on_host(target: Array, array: Array) -> bool:
    return np.may_share_memory(target, array) or _may_share_a_file(target, array)


def may_overlap(backend: Backend, target: Array, inputs: tuple[Array, ...]) -> bool:
    if isinstance(target, np.ndarray):
        return any(meets_on_host(target, array) for array in inputs)
    return any(
        _intersect(target, backend.address(target), array, backend.address(array))
        for array in inputs
        if array.size and not isinstance(array, np.ndarray)
    )
