"""Tensors as arrays and back, sharing memory, on the tensor's own device and stream."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from .. import _arrays, _dtypes
from .._backend import Array
from .._check import Unmet

_NUMPY_DTYPES = {getattr(torch, dtype.name): dtype for dtype in map(np.dtype, _dtypes.NUMERIC[0])}


def numpy_dtype(name: str, dtype: Any) -> Any:
    """NumPy's name for a PyTorch dtype. Anything else is left for the operator to judge."""
    if not isinstance(dtype, torch.dtype):
        return dtype
    if dtype not in _NUMPY_DTYPES:
        raise Unmet(f"{name} is {_dtypes.NUMERIC[1]}", dtype, "use torch.float32")
    return _NUMPY_DTYPES[dtype]


def checked(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise Unmet(f"{name} is a PyTorch tensor", type(value).__name__, "pywarp takes arrays")
    if value.device.type not in ("cpu", "cuda"):
        raise Unmet(f"{name} is on the CPU or a CUDA device", value.device)
    if value.layout != torch.strided or value.is_nested:
        raise Unmet(
            f"{name} is a dense tensor", "a nested one" if value.is_nested else value.layout
        )
    numpy_dtype(f"{name}.dtype", value.dtype)
    return value


def geometry(name: str, value: object) -> Tensor:
    """Coordinates, a matrix or boxes, which may also be constants such as lists."""
    if isinstance(value, Tensor):
        return checked(name, value)
    # By way of NumPy, because PyTorch would round Python's floats to float32.
    array = _arrays.beside(_arrays.HOST, name, value, _dtypes.REAL)
    return torch.from_numpy(np.array(array, array.dtype.name))


def _as_array(tensor: Tensor) -> Array:
    tensor = tensor.detach().resolve_conj().resolve_neg()  # copies only if one of the bits is set
    if not tensor.is_cuda:
        return tensor.numpy()
    from .. import _cuda

    return _cuda.adopt(tensor)[1]


def _as_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else from_dlpack(array)


def _current_stream(tensors: Sequence[Tensor]) -> contextlib.AbstractContextManager[Any]:
    for tensor in tensors:
        if tensor.is_cuda:
            from .. import _cuda

            stream = torch.cuda.current_stream(tensor.device)
            try:
                return _cuda.external_stream(tensor.device.index, stream.cuda_stream)
            except ImportError as error:
                raise ImportError(
                    "CUDA tensors need CuPy, the 'cuda12' or 'cuda13' extra of pywarp-ops. "
                    'In a clone of pywarp, run for example: pip install ".[cuda13]"'
                ) from error
    return contextlib.nullcontext()


def run(function: Callable[..., Any], *tensors: Tensor) -> tuple[Tensor, ...]:
    """Call a function of arrays, which returns one array or a tuple of them."""
    with _current_stream(tensors):
        results = function(*map(_as_array, tensors))
        return tuple(map(_as_tensor, results if isinstance(results, tuple) else (results,)))
