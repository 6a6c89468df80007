"""Tensors as arrays and back, sharing memory, on the tensor's own device and stream."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet

from ... import _cuda
from ..._core import determinism, dtypes
from ..._core.backend import Array
from ..primitives import running
from ..primitives.calls import Call, Operands

_NAMES = {np.dtype(code).name for code in dtypes.NUMERIC[0]}
NUMPY_DTYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES}
TORCH_DTYPES = {dtype: theirs for theirs, dtype in NUMPY_DTYPES.items()}


def _all_but(*names: str) -> int:
    keys = (DispatchKeySet(getattr(DispatchKey, name)).raw_repr() for name in names)
    return ~functools.reduce(int.__or__, keys)


# Any other dispatch key means a tracer, a transform or a mode, which must see each operator.
_OF_A_WATCHED_THREAD = _all_but("BackendSelect", "ADInplaceOrView")
_OF_A_STAND_IN = _all_but(
    *("CPU", "CUDA", "AutogradCPU", "AutogradCUDA", "AutocastCPU", "AutocastCUDA"),
    *("ADInplaceOrView", "Conjugate", "Negative"),
)


def are_plain(*tensors: Tensor | None) -> bool:
    """Whether they have memory of their own, and nothing but autograd follows their use."""
    if torch._C._dispatch_tls_local_include_set().raw_repr() & _OF_A_WATCHED_THREAD:
        return False
    for tensor in tensors:
        if tensor is not None and torch._C._dispatch_keys(tensor).raw_repr() & _OF_A_STAND_IN:
            return False
    return True


def _as_array(tensor: Tensor) -> Array:
    """It is copied only if its conjugate or negative bit is set."""
    if not tensor.is_cuda:
        return tensor.numpy(force=True)
    return _cuda.adopt(tensor.detach().resolve_conj().resolve_neg())[1]


def as_tensor(array: Array) -> Tensor:
    if isinstance(array, np.ndarray):
        # NumPy has two codes for uint64, and PyTorch knows only one.
        return torch.from_numpy(array.view(np.uint64) if array.dtype.char == "Q" else array)
    # On PyTorch's own storage, because record_stream passes over any that came through DLPack.
    (block, offset), size = _cuda.owner(array), array.dtype.itemsize
    strides = [stride // size for stride in array.strides]
    tensor: Tensor = block.new_empty(0, dtype=TORCH_DTYPES[array.dtype])
    return tensor.set_(block.untyped_storage(), offset // size, array.shape, strides)


def _allocate(device: torch.device, size: int) -> tuple[int, Tensor]:
    block = torch.empty(size, dtype=torch.uint8, device=device)
    return block.data_ptr(), block


@contextlib.contextmanager
def _on_the_gpu_of(tensor: Tensor) -> Iterator[None]:
    stream = torch.cuda.current_stream(tensor.device).cuda_stream
    allocate = functools.partial(_allocate, tensor.device)
    try:
        hosted = _cuda.hosted(tensor.get_device(), stream, allocate)
    except ImportError as error:
        raise ImportError(
            "CUDA tensors need CuPy, the 'cuda12' or 'cuda13' extra of pywarp-ops. "
            'In a clone of pywarp, run for example: pip install ".[cuda13]"'
        ) from error
    token = determinism.is_imposed.set(torch.are_deterministic_algorithms_enabled())
    try:
        with hosted:
            yield
    finally:
        determinism.is_imposed.reset(token)


def _computed(kind: str, call: Call, arrays: list[Any], is_recorded: bool) -> Any:
    operands = Operands._make(arrays)
    if is_recorded:
        running.expect_fitting(call, operands)
    found = running.run(kind, call, operands)
    return as_tensor(found[0]) if len(found) == 1 else tuple(map(as_tensor, found))


def run(kind: str, call: Call, operands: Operands, is_recorded: bool = False) -> Any:
    """A primitive, unseen by autograd. A call that `is_recorded` may not suit its operands."""
    for tensor in operands:
        if tensor is not None and tensor.is_cuda:
            with _on_the_gpu_of(tensor):
                arrays = [own if own is None else _as_array(own) for own in operands]
                return _computed(kind, call, arrays, is_recorded)
    arrays = [own if own is None else own.numpy(force=True) for own in operands]
    return _computed(kind, call, arrays, is_recorded)
