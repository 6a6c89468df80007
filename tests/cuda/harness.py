"""pywarp's public functions on NumPy arrays, run by the CUDA back end on a GPU or the emulator."""

import functools
import importlib
import inspect
import sys
from typing import NamedTuple

import numpy as np

import pywarp

_ARRAYS = (
    "x",
    "gy",
    "im",
    "xs",
    "ys",
    "grid",
    "field",
    "coords",
    "weights",
    "out",
    "input",
    "coordinates",
    "output",
)
_WIDEST_ACCESS = 16


@functools.cache
def library(kind):
    """CuPy, or the emulator's stand-in for it. A process uses one or the other."""
    if kind == "cupy":
        return importlib.import_module("cupy")
    from .emulator import fake_cupy, fake_driver

    real = sys.modules.get("cupy")
    sys.modules["cupy"] = fake_cupy
    try:
        importlib.import_module("pywarp._cuda.common.runtime").cupy = fake_cupy
    finally:
        del sys.modules["cupy"]
        sys.modules.update({"cupy": real} if real else {})
    importlib.import_module("pywarp._cuda.common.graphs")._driver = lambda: fake_driver
    return fake_cupy


def _extent(array):
    low = high = array.ctypes.data
    for length, stride in zip(array.shape, array.strides, strict=True):
        low += min(stride * (length - 1), 0)
        high += max(stride * (length - 1), 0)
    return low, high + array.itemsize


class _Span(NamedTuple):
    low: int
    high: int
    pointer: object  # to where `low` lies on the device


class _Mirror:
    """Host arrays on the device, with their strides, alignment and overlaps."""

    def __init__(self, cupy, arrays):
        self._cupy, self._spans, extents = cupy, [], []
        for low, high in sorted(_extent(array) for array in arrays if array.size):
            if extents and low < extents[-1][1]:
                extents[-1][1] = max(extents[-1][1], high)
            else:
                extents.append([low, high])
        for low, high in extents:
            lead = low % _WIDEST_ACCESS
            pointer = cupy.cuda.alloc(lead + high - low) + lead
            pointer.copy_from_host(low, high - low)
            self._spans.append(_Span(low, high, pointer))

    def twin(self, array):
        if not array.size:
            return self._cupy.ndarray(array.shape, array.dtype, self._cupy.cuda.alloc(0))
        address = array.ctypes.data
        [span] = [span for span in self._spans if span.low <= address < span.high]
        pointer = span.pointer + (address - span.low)
        return self._cupy.ndarray(array.shape, array.dtype, pointer, array.strides)

    def copy_back(self, out):
        """Bring back `out`, and check that no other byte was written."""
        for span in self._spans:
            after = np.empty(span.high - span.low, np.uint8)
            span.pointer.copy_to_host(after.ctypes.data, after.nbytes)
            if out is not None and out.size and span.low <= out.ctypes.data < span.high:
                # As bytes, so that a NaN's payload survives.
                shape, strides = (*out.shape, out.itemsize), (*out.strides, 1)
                written = np.ndarray(shape, "u1", after, out.ctypes.data - span.low, strides)
                _bytes_at(out.ctypes.data, shape, strides)[...] = written
            before = _bytes_at(span.low, after.shape, None)
            assert np.array_equal(before, after), "memory outside the result was written"


class _Exposed:
    def __init__(self, **interface):
        self.__array_interface__ = interface


def _bytes_at(address, shape, strides):
    exposed = _Exposed(data=(address, False), shape=shape, strides=strides, typestr="u1", version=3)
    return np.asarray(exposed)


def _as_host_array(value):
    """`value` as an array that a device could hold, or else unchanged for pywarp to refuse."""
    if isinstance(value, np.ma.MaskedArray) or (
        hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray)
    ):
        return value
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return value
    if array.dtype.char == "g":
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    return array if array.dtype.kind in "biufc" else value


def _map_arrays(function, name, value):
    if name == "coords" and isinstance(value, tuple | list):
        return [function(entry) for entry in value]
    return function(value)


def _call(cupy, function, *args, **kwargs):
    bound = inspect.signature(function).bind(*args, **kwargs)
    arguments, out_name = bound.arguments, "output" if "input" in bound.arguments else "out"
    names = [name for name in _ARRAYS if arguments.get(name) is not None]
    out = arguments.get(out_name)
    if out_name == "output" and not isinstance(out, np.ndarray):  # a dtype
        out, names = None, [name for name in names if name != out_name]
    if out is not None and not (isinstance(out, np.ndarray) and out.flags.writeable):
        return function(*args, **kwargs)  # a device has no such array, so the host refuses it
    hosted = []

    def collect(value):
        value = _as_host_array(value)
        hosted.extend([value] if type(value) is np.ndarray else [])
        return value

    for name in names:
        arguments[name] = _map_arrays(collect, name, arguments[name])
    mirror = _Mirror(cupy, hosted)

    def twin(value):
        return mirror.twin(value) if type(value) is np.ndarray else value

    for name in names:
        arguments[name] = _map_arrays(twin, name, arguments[name])
    try:
        result = function(*bound.args, **bound.kwargs)
    finally:
        mirror.copy_back(out)
    if out is not None:
        assert result is arguments[out_name]
        return out
    return tuple(part.get() for part in result) if isinstance(result, tuple) else result.get()


class _Proxy:
    def __init__(self, cupy, module=pywarp):
        self._cupy, self._module = cupy, module

    def __getattr__(self, name):
        value = getattr(self._module, name)
        if inspect.ismodule(value):
            return _Proxy(self._cupy, value)
        parameters = inspect.signature(value).parameters if inspect.isfunction(value) else ()
        if not set(parameters) & set(_ARRAYS):
            return value
        return functools.wraps(value)(functools.partial(_call, self._cupy, value))


def proxy(kind):
    """`kind` is "emulated" or "cupy". Matrices and boxes stay on the host, which checks them."""
    return _Proxy(library(kind))
