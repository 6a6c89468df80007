"""One GPU: its memory, the tables kept on it, and launches in the order of the current stream."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..._core.backend import Array
from ..._core.check import Shape
from ..._core.dtypes import FLOAT64, DType
from ..._core.errors import unmet
from ..._core.records import Record
from . import layout, runtime
from .cache import bounded
from .kernels import THREADS, WARP, Kernel, constant, record, struct
from .layout import Axis, Layout, ceil_div, layout_of

_FILE = "common/support.cu"
UNPACK = Kernel(_FILE, "unpack")
CLEAR = Kernel(_FILE, "clear")
SUM_PARTS = Kernel(_FILE, "sum_parts")

_MOST_BYTES = 2**48  # past any GPU, and short of where CuPy's arithmetic on sizes wraps round
_MOST_BLOCKS = 2**31 - 1  # of a grid; CuPy would silently keep the low 32 bits of more
_MOST_STREAMS = 8  # on which one table is kept
_WORD = np.dtype(np.uint64)


class Table:
    """Constant host data, with a copy for each stream that uses it.

    A copy is written, read and freed in the order of its own stream, so none needs an event.
    """

    def __init__(self, data: np.ndarray[Any, Any]) -> None:
        self.data = data
        self.copies: dict[Hashable, Array] = {}


Argument = Record | int | Table | Array | None  # None is a null pointer


def expect_one_grid(blocks: int) -> None:
    if blocks > _MOST_BLOCKS:
        raise unmet(f"work for at most {_MOST_BLOCKS} CUDA blocks", blocks, "split the call")


class Device:
    def __init__(self, index: int) -> None:
        self.index = index

    def __str__(self) -> str:
        return f"CUDA device {self.index}"

    def address(self, array: Array) -> int:
        return runtime.address(array)

    view = staticmethod(runtime.view)

    def empty(self, shape: Shape, dtype: DType, *, may_borrow: bool = True) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size > _MOST_BYTES or math.prod(filter(None, shape)) * dtype.itemsize >= 2**63:
            raise MemoryError(f"cannot allocate an array of shape {shape} and {dtype} on {self}")
        return runtime.empty(self.index, shape, dtype, may_borrow)

    def launch(self, kernel: Kernel, variant: str, blocks: int, *arguments: Argument) -> None:
        expect_one_grid(blocks)
        values: list[Any] = list(arguments)
        held, stream = [], None  # a table may be evicted, but not freed before the launch
        for k, value in enumerate(arguments):
            if isinstance(value, int | np.ndarray):
                continue
            if isinstance(value, Table):
                stream = stream or runtime.current_stream(self.index)
                held.append(self._resident(value, *stream))
                values[k] = runtime.address(held[-1])
            else:
                values[k] = 0 if value is None else runtime.address(value)
        runtime.launch(self.index, kernel.file, kernel.expression(variant), blocks, tuple(values))

    def upload(self, data: np.ndarray[Any, Any], *, may_borrow: bool = True) -> Array:
        """A copy of host data in C order, which never waits for the stream and can be captured."""
        parcel, words = struct(_FILE, "Parcel"), constant(_FILE, "kParcelWords")
        count = ceil_div(data.nbytes, _WORD.itemsize)
        copy = self.empty((max(count, 1),), _WORD, may_borrow=may_borrow)
        parcels = np.zeros(ceil_div(count, words), parcel)
        parcels.view(np.uint8)[: data.nbytes] = np.frombuffer(data.tobytes(), np.uint8)
        for k in range(len(parcels)):
            target = self.address(copy) + k * parcel.itemsize
            self.launch(UNPACK, "", 1, parcels[k : k + 1], target, min(count - k * words, words))
        return copy

    def _resident(self, table: Table, stream: Hashable, is_capturing: bool) -> Array:
        """The table on this device, ready for the current stream."""
        copy = table.copies.get((self.index, stream))
        if copy is None:
            # A copy that is kept would pin a pool of the caller's, long after the call.
            copy = self.upload(table.data, may_borrow=is_capturing)
            if not is_capturing:  # else it is written only when the graph runs
                if len(table.copies) >= _MOST_STREAMS:
                    table.copies.clear()
                table.copies[self.index, stream] = copy
        elif is_capturing:
            runtime.keep_for_graph(self.index, copy)
        return copy

    def zero(self, target: Array) -> None:
        address = self.address(target)
        plan, count, size = _pieces(layout_of(target), layout.alignment_of(address))
        self.launch(CLEAR, "", ceil_div(count, THREADS), plan, address, count, size)

    def partial_sums(self, items: int, parts: int, width: int) -> Array:
        return self.empty((items, parts, width), FLOAT64)

    def sum_parts(self, partial: Array, target: Array) -> None:
        items, parts, width = partial.shape
        sums, form = items * width, layout.format_of(target.dtype)
        blocks = ceil_div(sums * WARP, THREADS)
        self.launch(SUM_PARTS, "", blocks, partial, target, form, sums, parts, width)


@bounded
def _pieces(target: Layout, alignment: int) -> tuple[Record, int, int]:
    """The array as aligned pieces, as large as may be: their Dims, count and size."""
    shape, strides, dtype = target
    outward = sorted(zip(shape, strides, strict=True), key=lambda dim: -abs(dim[1]))
    axes = (Axis(n, n, 0, stride, None) for n, stride in (*outward, (dtype.itemsize, 1)))
    *outer, run = layout.merged(axes)
    size = layout.alignment_of(alignment, run.target_length, *(a.target_stride for a in outer))
    size = size if run.target_stride == 1 else 1
    pieces = [(axis.target_length, 0, axis.target_stride) for axis in outer]
    pieces.append((run.target_length // size, 0, run.target_stride * size))
    count = math.prod(shape) * dtype.itemsize // size
    return record(_FILE, "Dims", **layout.dims(pieces)), count, size
