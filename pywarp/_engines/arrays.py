"""Taking arrays in: choosing the back end, and checking `out`."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from .. import _cpu
from .._core import dtypes, foreign, overlap
from .._core.backend import Array, Backend
from .._core.check import Shape, expect
from .._core.dtypes import DType, Family
from .._core.errors import unmet

HOST: Backend = _cpu

_PLAIN_REALS = dtypes.FLOATING[0]  # which every family holds
_DLPACK_CUDA = (2, 13)  # device memory and managed memory


def is_on_gpu(value: Any) -> bool:
    is_foreign = hasattr(type(value), "__dlpack_device__") and not isinstance(value, np.ndarray)
    is_tensor = isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
    return is_foreign and not is_tensor and value.__dlpack_device__()[0] in _DLPACK_CUDA


def _adopt(name: str, value: Any) -> tuple[Backend, Array]:
    if is_on_gpu(value):
        from .. import _cuda

        return _cuda.adopt(value)
    return HOST, foreign.as_array(name, value)


def _expect_blendable(name: str, value: Any, method: object) -> None:
    if not (isinstance(method, str) and method == "nearest"):
        foreign.expect_no_palette(name, value)


def first(
    name: str, value: Any, family: Family, method: object = "nearest"
) -> tuple[Backend, Array]:
    """The array that decides where the call runs. `method` is what will mix its values."""
    if type(value) is np.ndarray:
        backend, array = HOST, value
    else:
        backend, array = _adopt(name, value)
        _expect_blendable(name, value, method)
    if array.dtype.type not in family[0]:
        dtypes.expect_family(f"{name}.dtype", array.dtype, family)
    return backend, array


def first_with_mask(name: str, value: Any, method: object) -> tuple[Backend, Array, Array | None]:
    """As `first`, for an operator that obeys a mask."""
    mask = None
    if type(value) is not np.ndarray and not is_on_gpu(value):
        _expect_blendable(name, value, method)
        value, mask = foreign.with_mask(name, value)
    return *first(name, value, dtypes.NUMERIC), mask


def beside(
    backend: Backend,
    name: str,
    value: Any,
    family: Family,
    *,
    or_host: bool = False,
    method: object = "nearest",
) -> Array:
    """A further array, which must be on the device of the first."""
    if type(value) is np.ndarray and backend is HOST and value.dtype.type in _PLAIN_REALS:
        return value
    own, array = first(name, value, family, method)
    if own is not backend and not (or_host and own is HOST):
        raise unmet(f"{name} is on {_place(backend)}", _place(own), "move it there first")
    if array.dtype.char == "g":  # positions are float64 at most
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    return array


def _place(backend: Backend) -> str:
    return "the host" if backend is HOST else str(backend)


def checked_out(backend: Backend, out: Any, shape: Shape, dtype: DType) -> Array:
    array = beside(backend, "out", out, dtypes.NUMERIC)
    if backend is HOST and not isinstance(out, np.ndarray):
        raise unmet("out is an array", type(out).__name__)
    expect("out.shape", array.shape, "==", shape)
    if dtypes.native(out.dtype if backend is HOST else array.dtype) != dtype:
        raise unmet(f"out.dtype == {dtype}", f"{array.dtype} != {dtype}")
    if not getattr(array.flags, "writeable", True):
        raise unmet("out is writable", "a read-only array")
    if math.prod(shape) and overlap.overlaps_itself(array):
        raise unmet("out does not overlap itself", f"shape {shape} with strides {array.strides}")
    return array


def pieces(whole: range, size: int) -> list[range]:
    return [whole[first : first + size] for first in range(0, len(whole), size)]


def moved(indices: range, by: int) -> range:
    return range(indices.start + by, indices.stop + by)


def cropped(array: Array, where: dict[int, range], ndim: int) -> Array:
    """A view of an array that broadcasts to `ndim` axes."""
    key = [slice(None)] * array.ndim
    for axis, indices in where.items():
        if ndim - axis <= array.ndim and array.shape[axis - ndim] > 1:
            key[axis - ndim] = slice(indices.start, indices.stop)
    return array[(*key, ...)]
