"""Describing dtypes, strides and grids in the terms of indexing.cuh and elements.cuh."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..._core.backend import Array
from ..._core.check import Shape
from ..._core.dtypes import DType
from .kernels import THREADS, constant

ANY = "Any"
REALS = ("float", "double")
BITS = {1: "u8", 2: "u16", 4: "u32", 8: "u64"}
_ELEMENTS = {"e": "Half", "f": "float", "d": "double", "B": "u8", "H": "u16"}

# About what the largest chips hold at once. It is fixed so that sums have one order on any GPU.
BLOCKS_TO_FILL = 1024
_COPIES_PER_THREAD = 16  # enough to hide the setting up of a block


Layout = tuple[Shape, Shape, DType]  # shape, strides, dtype


class Axis(NamedTuple):
    """A dimension of a source and a target."""

    source_length: int
    target_length: int
    source_stride: int
    target_stride: int
    taps: Any  # those of separable/taps.py, or None if it is carried through


def layout_of(array: Array) -> Layout:
    return array.shape, array.strides, array.dtype


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_log2(n: int) -> int:
    return (n - 1).bit_length()


def divisor(value: int) -> dict[str, int]:
    return {"value": value, "reciprocal": (2**64 - 1) // value}


@functools.cache
def format_of(dtype: DType) -> int:
    flags = {"kSigned": dtype.kind == "i", "kFloating": dtype.kind == "f"}
    flags |= {"kSwapped": not dtype.isnative, "kBool": dtype.kind == "b"}
    return dtype.itemsize + sum(
        constant("common/elements.cuh", name) for name in flags if flags[name]
    )


def real_type(dtype: DType) -> str:
    return _ELEMENTS[dtype.char]


def element_type(dtype: DType, alignment: int) -> str:
    """The type to compile for, given a number that divides the address of every element."""
    is_plain = dtype.isnative and alignment % dtype.itemsize == 0
    return _ELEMENTS.get(dtype.char, ANY) if is_plain else ANY


def bits_type(source: DType, target: DType, alignment: int) -> str:
    """Likewise, for an exact copy."""
    is_plain = source == target and source.kind != "b" and alignment % source.itemsize == 0
    return BITS[source.itemsize] if is_plain else ANY


def alignment_of(*offsets: int) -> int:
    """The largest power of two, up to the widest access, that divides addresses and strides."""
    return math.gcd(16, *offsets)


def contiguous_strides(shape: Sequence[int], itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[a + 1 :]) for a in range(len(shape)))


def merged(axes: Iterable[Axis]) -> list[Axis]:
    """As few axes as describe the same elements, and at least one."""
    kept: list[Axis] = []
    for axis in axes:
        n = axis.target_length
        if not axis.taps and n == 1:
            continue
        whole = axis.source_stride * n, axis.target_stride * n, None
        if kept and not axis.taps and kept[-1][2:] == whole:
            n *= kept.pop().target_length
            axis = axis._replace(source_length=n, target_length=n)
        kept.append(axis)
    return kept or [Axis(1, 1, 0, 0, None)]


def dim(length: int, source_stride: int, target_stride: int) -> dict[str, Any]:
    return {"length": divisor(length), "source": source_stride, "target": target_stride}


def dims(outermost_first: Sequence[tuple[int, int, int]]) -> dict[str, Any]:
    """The fields of a Dims, from lengths and the strides of a source and a target."""
    entries = [dim(*entry) for entry in reversed(outermost_first or [(1, 0, 0)])]
    return {"count": len(entries), "dim": entries}


class Tiles(NamedTuple):
    lines: int
    columns: int
    tile_lines: int
    tile_columns: int

    @property
    def blocks(self) -> int:
        return ceil_div(self.lines, self.tile_lines) * ceil_div(self.columns, self.tile_columns)

    @property
    def fields(self) -> dict[str, Any]:
        return {**self._asdict(), "across": divisor(ceil_div(self.columns, self.tile_columns))}


def copying_tiles(lines: int, columns: int) -> Tiles:
    """For a kernel that does little to each element."""
    size = min(max(lines * columns // BLOCKS_TO_FILL, THREADS), _COPIES_PER_THREAD * THREADS)
    width = columns if columns <= size else size // THREADS * THREADS
    return Tiles(lines, columns, min(size // width, THREADS), width)
