"""Tensors as arrays and back, sharing memory, on the tensor's own device and stream."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from ... import _cuda
from ..._core import check, dtypes
from ..._core.backend import Array
from ..._core.dtypes import Family
from ..._core.errors import unmet
from ..._core.specs import Abstract
from ..._engines import arrays
from . import tracing

_NAMES = {np.dtype(code).name for code in dtypes.NUMERIC[0]}
_NUMPY_DTYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES}
_TORCH_DTYPES = {dtype: theirs for theirs, dtype in _NUMPY_DTYPES.items()}
_PLAIN = frozenset({bool, int, float, str, type(None)})


def numpy_dtype(name: str, dtype: Any) -> Any:
    """NumPy's name for a PyTorch dtype. Anything else is left for the operator to judge."""
    if not isinstance(dtype, torch.dtype):
        return dtype
    if dtype not in _NUMPY_DTYPES:
        raise unmet(f"{name} is {dtypes.NUMERIC[1]}", dtype, "use torch.float32")
    return _NUMPY_DTYPES[dtype]


def checked(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        tracing.refuse_stand_in(value)
        raise unmet(f"{name} is a PyTorch tensor", type(value).__name__, "pywarp takes arrays")
    if not (value.is_cpu or value.is_cuda):
        raise unmet(f"{name} is on the CPU or a CUDA device", value.device)
    if value.layout != torch.strided or value.is_nested:
        raise unmet(
            f"{name} is a dense tensor", "a nested one" if value.is_nested else value.layout
        )
    numpy_dtype(f"{name}.dtype", value.dtype)
    return value


def abstract(name: str, tensor: Tensor, family: Family) -> Abstract:
    dtype = _NUMPY_DTYPES[tensor.dtype]
    if dtype.type not in family[0]:
        dtypes.expect_family(f"{name}.dtype", dtype, family)
    return Abstract(tuple(tensor.shape), dtype)


def geometry(name: str, value: object) -> Tensor:
    """Coordinates, a matrix or boxes, which may also be constants such as lists."""
    if isinstance(value, Tensor):
        return checked(name, value)
    tracing.refuse_stand_in(value)
    # By way of NumPy, because PyTorch would round Python's floats to float32.
    array = arrays.beside(arrays.HOST, name, value, dtypes.REAL)
    return _as_tensor(np.array(array, array.dtype.name))


def boxes(value: Any, batch: int) -> Any:
    """torchvision's list of one (k, 4) tensor for each image, as rows. Anything else is left."""
    if not isinstance(value, tuple | list):
        return value
    if not value:
        return torch.empty(0, 5)
    if all(isinstance(item, Tensor) and item.shape == (5,) for item in value):
        return torch.stack(value)
    if not any(isinstance(item, Tensor) and item.ndim == 2 for item in value):
        return value
    check.expect("len(rois)", len(value), "<=", batch, "len(x)")
    for index, item in enumerate(value):
        name = f"rois[{index}]"
        if checked(name, item).shape[1:] != (4,):
            raise unmet(f"{name}.shape == (k, 4)", tuple(item.shape), "rows are (x1, y1, x2, y2)")
        dtypes.expect_family(f"{name}.dtype", _NUMPY_DTYPES[item.dtype], dtypes.REAL)
        if item.device != value[0].device:
            raise unmet(f"{name} is on {value[0].device}", item.device, "move it there first")
    # The operators widen all but float32 anyway, and a narrow dtype could not hold the index.
    dtype = torch.float32 if all(item.dtype == torch.float32 for item in value) else torch.float64
    pad = torch.nn.functional.pad
    return torch.cat([pad(item.to(dtype), (1, 0), value=k) for k, item in enumerate(value)])


def option(name: str, value: Any) -> Any:
    """Tensors as Python's numbers, and lists as tuples, which cannot change before backward."""
    if type(value) in _PLAIN:
        return value
    if type(value) is tuple or check.is_sequence(value):
        return tuple([item if type(item) is int else option(name, item) for item in value])
    tracing.refuse_stand_in(value)
    if not isinstance(value, Tensor) or value.is_meta:
        return value
    if _has_derivative(value):
        raise unmet(
            f"{name} needs no gradient",
            "a tensor that autograd follows",
            f"pywarp does not differentiate by {name}; pass {name}.detach()",
        )
    return tuple(option(name, item) for item in value) if value.ndim else value.item()


def _has_derivative(tensor: Tensor) -> bool:
    if torch.is_grad_enabled() and tensor.requires_grad:
        return True
    if unpack_dual(tensor).tangent is not None:  # type: ignore[no-untyped-call]
        return True
    # Under torch.func, each wrapper speaks only for its own transform.
    return tracing.is_wrapped(tensor) and _has_derivative(torch._C._functorch.get_unwrapped(tensor))


def _as_array(tensor: Tensor) -> Array:
    """It is copied only if its conjugate or negative bit is set."""
    if not tensor.is_cuda:
        return tensor.numpy(force=True)
    return _cuda.adopt(tensor.detach().resolve_conj().resolve_neg())[1]


def _as_tensor(array: Array) -> Tensor:
    if isinstance(array, np.ndarray):
        # NumPy has two codes for uint64, and PyTorch knows only one.
        return torch.from_numpy(array.view(np.uint64) if array.dtype.char == "Q" else array)
    # On PyTorch's own storage, because record_stream passes over any that came through DLPack.
    (block, offset), size = _cuda.owner(array), array.dtype.itemsize
    strides = [stride // size for stride in array.strides]
    tensor: Tensor = block.new_empty(0, dtype=_TORCH_DTYPES[array.dtype])
    return tensor.set_(block.untyped_storage(), offset // size, array.shape, strides)


def _allocate(device: torch.device, size: int) -> tuple[int, Tensor]:
    block = torch.empty(size, dtype=torch.uint8, device=device)
    return block.data_ptr(), block


def _on_their_device(tensors: Sequence[Tensor]) -> contextlib.AbstractContextManager[Any]:
    for tensor in tensors:
        if tensor.is_cuda:
            stream = torch.cuda.current_stream(tensor.device).cuda_stream
            allocate = functools.partial(_allocate, tensor.device)
            try:
                return _cuda.hosted(tensor.get_device(), stream, allocate)
            except ImportError as error:
                raise ImportError(
                    "CUDA tensors need CuPy, the 'cuda12' or 'cuda13' extra of pywarp-ops. "
                    'In a clone of pywarp, run for example: pip install ".[cuda13]"'
                ) from error
    return contextlib.nullcontext()


def run(function: Callable[..., Array], *tensors: Tensor) -> Tensor:
    """Call a function from arrays to an array."""
    with _on_their_device(tensors):
        return _as_tensor(function(*map(_as_array, tensors)))
