"""Every call into CuPy, which is all that only a real GPU can exercise."""

from __future__ import annotations

import functools
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import cupy

from .._backend import Array
from .._check import Shape
from .._dtypes import DType
from ._kernels import OPTIONS, THREADS, source_text

_PER_THREAD_STREAM = 2  # cudaStreamPerThread: one handle, but another stream in each thread


class _ForeignStream(NamedTuple):
    pointer: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.pointer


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


def empty(device: int, shape: Shape, dtype: DType) -> Array:
    """CuPy's OutOfMemoryError is a MemoryError."""
    with cupy.cuda.Device(device):
        return cupy.empty(shape, dtype)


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


def launch(device: int, file: str, expression: str, blocks: int, values: tuple[Any, ...]) -> None:
    """A Python int is passed as 64 bits, and a NumPy array of one record by value."""
    with cupy.cuda.Device(device):
        _function(device, file, expression)((blocks,), (THREADS,), values)


@contextmanager
def external_stream(device: int, pointer: int) -> Iterator[None]:
    with cupy.cuda.Device(device):
        if hasattr(cupy.cuda.Stream, "from_external"):
            stream = cupy.cuda.Stream.from_external(_ForeignStream(pointer))
        else:  # before CuPy 14
            stream = cupy.cuda.ExternalStream(pointer, device)
        with stream:
            yield


def describe() -> str:
    runtime = cupy.cuda.runtime
    devices = range(runtime.getDeviceCount())
    names = [runtime.getDeviceProperties(index)["name"].decode() for index in devices]
    return f"CuPy {cupy.__version__}, on {', '.join(names) or 'no device'}"
