"""The parts of CuPy that pywarp and these tests use, on two pretend devices.

An array offers no arithmetic and no conversion, so the package cannot lean on either. Launches
run at once, except on a stream that is capturing.
"""

import ctypes
import math
import threading
from types import SimpleNamespace
from typing import ClassVar

import numpy as np

from . import fake_driver
from .compiler import HostKernel, by_value, scheduler

__version__ = "emulated"
_DEVICE_BYTES = 2**32
_DLPACK_CUDA = 2


class _Current(threading.local):
    def __init__(self):
        self.devices = [0]
        self.streams = {0: [], 1: []}


_current = _Current()


class Device:
    def __init__(self, index):
        self.id = index

    def __enter__(self):
        _current.devices.append(self.id)

    def __exit__(self, *_):
        _current.devices.pop()


class Stream:
    def __init__(self, non_blocking=False):
        self.ptr = id(self)

    @classmethod
    def from_external(cls, foreign):
        stream = cls()
        _, stream.ptr = foreign.__cuda_stream__()
        return stream

    def __eq__(self, other):
        return self.ptr == other.ptr

    def __hash__(self):
        return self.ptr

    def __enter__(self):
        _current.streams[_current.devices[-1]].append(self)
        return self

    def __exit__(self, *_):
        _current.streams[_current.devices[-1]].pop()

    def synchronize(self):
        assert not self.is_capturing()

    def is_capturing(self):
        return self.ptr in fake_driver.captures

    def begin_capture(self):
        fake_driver.captures[self.ptr] = fake_driver.Graph()

    def end_capture(self):
        return fake_driver.captures.pop(self.ptr)

    def submit(self, work):
        fake_driver.captures[self.ptr].work.append(work) if self.is_capturing() else work()


_NULL_STREAM = Stream()
_NULL_STREAM.ptr = 0


def get_current_stream():
    return (_current.streams[_current.devices[-1]] or [_NULL_STREAM])[-1]


class _Memory:
    sizes: ClassVar[dict] = {}  # of the live ones, by address

    def __init__(self, size):
        self._free, self.size, self.ptr = scheduler().emulator_free, size, None
        if size > _DEVICE_BYTES:
            raise MemoryError(f"out of memory allocating {size} bytes")
        self.ptr, self.device_id = scheduler().emulator_allocate(size), _current.devices[-1]
        self.sizes[self.ptr] = size

    def __del__(self):
        if self.ptr:
            del self.sizes[self.ptr]
            self._free(self.ptr, self.size)


def get_default_memory_pool():
    return SimpleNamespace(used_bytes=lambda: sum(_Memory.sizes.copy().values()))


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id):
        self.ptr, self.size, self._owner, self.device_id = ptr, size, owner, device_id


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device_id

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)

    def copy_from_host(self, pointer, size):
        ctypes.memmove(self.ptr, pointer, size)

    def copy_to_host(self, pointer, size):
        ctypes.memmove(pointer, self.ptr, size)


class ndarray:
    def __init__(self, shape, dtype, memptr, strides=None):
        interface = {"shape": shape, "typestr": np.dtype(dtype).str, "strides": strides}
        interface.update(data=(memptr.ptr, False), version=3)
        view = self._view = np.asarray(SimpleNamespace(__array_interface__=interface))
        self.shape, self.dtype, self.ndim, self.size = view.shape, view.dtype, view.ndim, view.size
        self.strides, self.data = view.strides, memptr
        self.flags = SimpleNamespace(c_contiguous=view.flags.c_contiguous)

    def _like(self, view):
        data = self.data + (view.ctypes.data - self._view.ctypes.data)
        return ndarray(view.shape, view.dtype, data, view.strides)

    def transpose(self, order):
        return self._like(self._view.transpose(order))

    def __len__(self):
        return len(self._view)

    def __getitem__(self, key):
        return self._like(self._view[key])

    @property
    def real(self):
        """As CuPy's does, it forgets a complex array's byte order."""
        if self.dtype.kind != "c":
            return self
        return ndarray(self.shape, self.dtype.char.lower(), self.data, self.strides)

    def __dlpack_device__(self):
        return _DLPACK_CUDA, self.data.device_id

    def __dlpack__(self, **options):
        return self

    def __array__(self, *_, **__):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def get(self):
        return self._view.copy()

    def set(self, array):
        self._view[...] = array


def alloc(size):
    return MemoryPointer(_Memory(size), 0)


def empty(shape, dtype):
    return ndarray(shape, dtype, alloc(math.prod(shape) * np.dtype(dtype).itemsize))


def asarray(array):
    copy = empty(array.shape, array.dtype)
    copy.set(array)
    return copy


def from_dlpack(array):
    return array.__dlpack__(stream=get_current_stream().ptr or 1)


class RawModule:
    def __init__(self, *, code, options, name_expressions):
        self._code, self._expressions = code, name_expressions

    def get_function(self, name):
        assert name in self._expressions
        kernel = HostKernel(self._code, name)

        def launch(grid, block, arguments):
            [blocks], [threads], values = grid, block, [by_value(a) for a in arguments]
            get_current_stream().submit(lambda: kernel.launch(blocks, threads, values))

        return launch


cuda = SimpleNamespace(
    Device=Device,
    MemoryPointer=MemoryPointer,
    Stream=Stream,
    UnownedMemory=UnownedMemory,
    alloc=alloc,
    get_current_stream=get_current_stream,
    runtime=SimpleNamespace(
        getDeviceCount=lambda: 2,
        getDeviceProperties=lambda index: {"name": b"Emulator"},
        deviceSynchronize=lambda: None,
    ),
)
