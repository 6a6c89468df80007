"""Taking arrays in: choosing the back end, and checking `out`."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from . import _cpu, _dtypes
from ._backend import Array, Backend
from ._check import MAX_LENGTH, Shape, Unmet, expect, input_shape, spatial_lengths
from ._dtypes import DType, Family

HOST: Backend = _cpu
Layout = tuple[Shape, Shape, DType]  # shape, strides, dtype

_DLPACK_CUDA = (2, 13)  # device memory and managed memory
_FOREIGN = (
    ("numpy.ma", "MaskedArray", "a masked array", "fill it first, as in x.filled(numpy.nan)"),
    ("torch", "Tensor", "a PyTorch tensor", "use pywarp.torch"),
    ("dask.array", "Array", "a Dask array", "use pywarp.dask"),
)


def layout(array: Array) -> Layout:
    return array.shape, array.strides, array.dtype


def _adopt(name: str, value: Any) -> tuple[Backend, Array]:
    for module, class_name, description, hint in _FOREIGN:
        if isinstance(value, getattr(sys.modules.get(module), class_name, ())):
            raise Unmet(f"{name} is a NumPy or CuPy array", description, hint)
    is_foreign = hasattr(type(value), "__dlpack_device__") and not isinstance(value, np.ndarray)
    if is_foreign and value.__dlpack_device__()[0] in _DLPACK_CUDA:
        from . import _cuda

        return _cuda.adopt(value)
    try:
        return HOST, np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise Unmet(f"{name} is an array", f"{type(value).__name__} ({error})") from None


def first(name: str, value: Any, family: Family) -> tuple[Backend, Array]:
    """The array that decides where the call runs."""
    backend, array = (HOST, value) if type(value) is np.ndarray else _adopt(name, value)
    if array.dtype.char not in family[0]:
        _dtypes.expect_family(f"{name}.dtype", array.dtype, family)
    return backend, array


def beside(
    backend: Backend, name: str, value: Any, family: Family, *, or_host: bool = False
) -> Array:
    """A further array, which must be on the device of the first."""
    own, array = first(name, value, family)
    if own is not backend and not (or_host and own is HOST):
        raise Unmet(f"{name} is on {_place(backend)}", _place(own), "move it there first")
    if array.dtype.char == "g":  # positions are float64 at most
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    return array


def _place(backend: Backend) -> str:
    return "the host" if backend is HOST else str(backend)


def expect_batch(name: str, shape: Shape) -> None:
    """`shape` is (n, c, h, w) with a plane that is not empty."""
    if len(shape) != 4:
        expect(f"{name}.ndim", len(shape), "==", 4)
    if not (0 < shape[2] <= MAX_LENGTH and 0 < shape[3] <= MAX_LENGTH):
        spatial_lengths(f"{name}.shape", shape, (2, 3))


def batch_shape(value: object) -> Shape:
    shape = input_shape(value)
    expect("len(input_shape)", len(shape), "==", 4)
    spatial_lengths("input_shape", shape, (2, 3))
    return shape


def _overlaps_itself(array: Array) -> bool:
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


def checked_out(backend: Backend, out: Any, shape: Shape, dtype: DType) -> Array:
    array = beside(backend, "out", out, _dtypes.NUMERIC)
    if backend is HOST and not isinstance(out, np.ndarray):
        raise Unmet("out is an array", type(out).__name__)
    expect("out.shape", array.shape, "==", shape)
    if _dtypes.native(out.dtype if backend is HOST else array.dtype) != dtype:
        raise Unmet(f"out.dtype == {dtype}", f"{array.dtype} != {dtype}")
    if not getattr(array.flags, "writeable", True):
        raise Unmet("out is writable", "a read-only array")
    if math.prod(shape) and _overlaps_itself(array):
        raise Unmet("out does not overlap itself", f"shape {shape} with strides {array.strides}")
    return array


def _extent(backend: Backend, array: Array) -> tuple[int, int]:
    low = high = backend.address(array)
    for length, stride in zip(array.shape, array.strides, strict=True):
        low += min(stride * (length - 1), 0)
        high += max(stride * (length - 1), 0)
    return low, high + array.dtype.itemsize


def may_overlap(backend: Backend, target: Array, inputs: tuple[Array, ...]) -> bool:
    low, high = _extent(backend, target)
    for array in inputs:
        if array.size and (backend is HOST or not isinstance(array, np.ndarray)):
            start, stop = _extent(backend, array)
            if start < high and low < stop:
                return True
    return False
