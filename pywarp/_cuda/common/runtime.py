"""Every call into CuPy, which is all that only a real GPU can exercise."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import cupy
import numpy as np

from ..._core.backend import Allocator, Array
from ..._core.check import Shape
from ..._core.dtypes import DType
from . import graphs
from .kernels import OPTIONS, THREADS, source_text

_LEGACY_STREAM = 1  # cudaStreamLegacy
_PER_THREAD_STREAM = 2  # cudaStreamPerThread: one handle, but another stream in each thread

_allocator: ContextVar[Allocator | None] = ContextVar("allocator", default=None)


class _ForeignStream(NamedTuple):
    pointer: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.pointer


class _Borrowed(cupy.cuda.UnownedMemory):  # type: ignore[misc]
    """Memory from another library's allocator."""

    def __init__(self, device: int, size: int, allocate: Allocator) -> None:
        pointer, self.owner = allocate(size)
        super().__init__(pointer, size, self.owner, device)


class _SwappedComplex(cupy.ndarray):  # type: ignore[misc]
    """CuPy's own `real` forgets the byte order."""

    @property
    def real(self) -> Array:
        part = f"{self.dtype.byteorder}f{self.dtype.itemsize // 2}"
        return cupy.ndarray(self.shape, part, self.data, self.strides)


def adopt(value: Any) -> tuple[int, Array]:
    # from_dlpack makes the producer order its work before the current stream of that device.
    array = value if isinstance(value, cupy.ndarray) else cupy.from_dlpack(value)
    if not array.dtype.isnative and array.dtype.kind == "c":
        array = _SwappedComplex(array.shape, array.dtype, array.data, array.strides)
    return array.data.device_id, array


def address(array: Array) -> int:
    return int(array.data.ptr)


def empty(device: int, shape: Shape, dtype: DType, may_borrow: bool) -> Array:
    """Memory that outlasts any graph being captured. CuPy's OutOfMemoryError is a MemoryError."""
    with cupy.cuda.Device(device):
        if may_borrow and (allocate := _allocator.get()):  # which looks after its own graphs
            memory = _Borrowed(device, math.prod(shape) * dtype.itemsize, allocate)
            return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))
        array, stream = cupy.empty(shape, dtype), cupy.cuda.get_current_stream()
        if stream.is_capturing():
            graphs.keep(stream.ptr, array)
        return array


def view(array: Array, offset: int, shape: Shape, strides: Shape, dtype: DType) -> Array:
    return cupy.ndarray(shape, dtype, array.data + offset, strides)


def owner(array: Array) -> tuple[Any, int]:
    memory = array.data.mem
    return memory.owner, array.data.ptr - memory.ptr


def keep_for_graph(device: int, array: Array) -> None:
    with cupy.cuda.Device(device):
        graphs.keep(cupy.cuda.get_current_stream().ptr, array)


def current_stream(device: int) -> tuple[Hashable, bool]:
    """What identifies the stream while it is held, and whether it is capturing a graph."""
    with cupy.cuda.Device(device):
        stream = cupy.cuda.get_current_stream()
        thread = threading.current_thread() if stream.ptr == _PER_THREAD_STREAM else None
        return (stream, thread), stream.is_capturing()


@functools.cache
def _function(device: int, file: str, expression: str) -> Any:
    module = cupy.RawModule(code=source_text(file), options=OPTIONS, name_expressions=[expression])
    return module.get_function(expression)


@functools.cache
def _opaque(size: int) -> DType:
    return np.dtype((np.void, size))


def launch(device: int, file: str, expression: str, blocks: int, values: tuple[Any, ...]) -> None:
    """A Python int is passed as 64 bits, and a NumPy array of one record by value."""
    # CuPy reads `__array_interface__`, for which NumPy would list every field in Python.
    plain = [v.view(_opaque(v.itemsize)) if isinstance(v, np.ndarray) else v for v in values]
    with cupy.cuda.Device(device):
        _function(device, file, expression)((blocks,), (THREADS,), tuple(plain))


@contextmanager
def hosted(device: int, pointer: int, allocate: Allocator) -> Iterator[None]:
    # CuPy can be set to take 0 for the per-thread stream, which is not the caller's.
    stream = _ForeignStream(pointer or _LEGACY_STREAM)
    with cupy.cuda.Device(device), cupy.cuda.Stream.from_external(stream):
        token = _allocator.set(allocate)
        try:
            yield
        finally:
            _allocator.reset(token)


def describe() -> str:
    runtime = cupy.cuda.runtime
    devices = range(runtime.getDeviceCount())
    names = [runtime.getDeviceProperties(index)["name"].decode() for index in devices]
    return f"CuPy {cupy.__version__}, on {', '.join(names) or 'no device'}"
