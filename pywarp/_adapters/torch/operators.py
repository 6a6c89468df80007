"""The primitives as registered operators, ``torch.ops.pywarp.*``, and PyTorch as a Framework."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..._core import check, dtypes
from ..._core.backend import Array
from ..._core.dtypes import DType
from ..._core.errors import unmet
from ..._engines import arrays
from ..primitives import batching, calls, derivatives, text
from ..primitives.calls import KINDS, WEIGH, Call, Operands
from ..primitives.framework import Framework
from . import autograd, tensors

check.Symbolic.register(torch.SymInt)

_PLAIN = frozenset({bool, int, float, str, type(None)})
_LENGTHS = ("shape", "output_shape")  # the options that may stay symbolic
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def _dispatched(kind: str, call: Call, operands: Operands) -> Any:
    operator = getattr(torch.ops.pywarp, kind).default
    return operator(*operands, text.written(call), call.spec.input_shape, call.spec.shape)


def _refuse_trace(tracer: str) -> NotImplementedError:
    return NotImplementedError(
        f"pywarp.torch cannot be traced by {tracer}. Use torch.export, make_fx or torch.compile; "
        "ONNX has no such operators"
    )


def _numpy_dtype(name: str, dtype: torch.dtype) -> DType:
    if dtype not in tensors.NUMPY_DTYPES:
        raise unmet(f"{name} is bfloat16, {dtypes.NUMERIC[1]}", dtype)
    return tensors.NUMPY_DTYPES[dtype]


def _holds_tensors(value: Any) -> bool:
    """Or a tracer's numbers. NumPy would drop what PyTorch knows of either."""
    if isinstance(value, tuple | list):
        return not _PLAIN.issuperset(map(type, value)) and any(map(_holds_tensors, value))
    return isinstance(value, Tensor | torch.SymInt | torch.SymFloat)


def _stacked(name: str, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, torch.SymInt | torch.SymFloat):
        dtype = torch.int64 if isinstance(value, torch.SymInt) else torch.float64
        return torch.ones((), dtype=dtype).mul(value)
    if not _holds_tensors(value):
        array = arrays.first(name, value, dtypes.NUMERIC)[1]
        return tensors.as_tensor(np.array(array, array.dtype.name))
    items = [_stacked(f"{name}[{k}]", item) for k, item in enumerate(value)]
    if any(item.shape != items[0].shape for item in items):
        raise unmet(f"the items of {name} have one shape", [tuple(item.shape) for item in items])
    device = next((item.device for item in items if not item.is_cpu), None)
    return torch.stack([item.to(device) for item in items])


class _Registered(Framework):
    xp = SimpleNamespace(  # vmap lacks rules for some of PyTorch's own aliases
        **{name: getattr(torch, name) for name in ("bfloat16", "floor", "isfinite", "isnan")},
        broadcast_to=Tensor.expand,
        concatenate=torch.cat,
        moveaxis=torch.movedim,
        stack=torch.stack,
        where=torch.where,
    )

    def bind(self, kind: str, call: Call, operands: Operands) -> Any:
        if torch._C._is_tracing():
            raise _refuse_trace("torch.jit.trace")
        return _dispatched(kind, call, operands)

    def own(self, name: str, value: Any) -> Tensor | None:
        if isinstance(value, torch.fx.Proxy):
            raise _refuse_trace("torch.fx.symbolic_trace")
        if not isinstance(value, Tensor):
            return _stacked(name, value) if _holds_tensors(value) else None
        if torch._C._is_tracing():  # which makes lengths tensors, and then constants
            raise _refuse_trace("torch.jit.trace")
        if not (value.is_cpu or value.is_cuda or value.is_meta):
            raise unmet(f"{name} is on the CPU or a CUDA device", value.device)
        if value.layout != torch.strided or value.is_nested:
            found = "a nested one" if value.is_nested else value.layout
            raise unmet(f"{name} is a dense tensor", found)
        if value.dtype not in tensors.NUMPY_DTYPES and value.dtype != torch.bfloat16:
            _numpy_dtype(f"{name}.dtype", value.dtype)
        return value

    def image(self, name: str, value: Any) -> Tensor:
        if isinstance(value, tuple | list) or (tensor := self.own(name, value)) is None:
            raise unmet(f"{name} is a PyTorch tensor", type(value).__name__, "pywarp takes arrays")
        return tensor

    def from_host(self, array: Array) -> Tensor:
        return tensors.as_tensor(array)

    def on_host(self, tensor: Tensor) -> Array | None:
        return tensor.numpy(force=True) if tensor.is_cpu and tensors.are_plain(tensor) else None

    def expect_constant(self, name: str, tensor: Tensor) -> None:
        functorch = torch._C._functorch
        if not functorch.is_batchedtensor(tensor) and autograd.has_derivative(tensor):
            raise derivatives.no_derivative_by(name)
        if functorch.is_functorch_wrapped_tensor(tensor):  # each wrapper speaks only for itself
            self.expect_constant(name, functorch.get_unwrapped(tensor))

    def option(self, name: str, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, tuple | list):
            return tuple([own if type(own) is int else self.option(name, own) for own in value])
        if isinstance(value, torch.dtype):
            return _numpy_dtype(name, value)
        if isinstance(value, torch.SymInt):
            return value if name in _LENGTHS else int(value)
        if isinstance(value, torch.SymFloat | torch.SymBool):
            return float(value) if isinstance(value, torch.SymFloat) else bool(value)
        if self.own(name, value) is None or value.is_meta:
            return value
        self.expect_constant(name, value)
        return self.option(name, list(value) if value.ndim else value.item())

    def is_bfloat16(self, dtype: Any) -> bool:
        return dtype is torch.bfloat16

    def is_channels_last(self, tensor: Tensor) -> bool:
        if tensor.ndim not in _CHANNELS_LAST or (strides := tensor.stride())[1] != 1:
            return False
        return bool(1 < tensor.shape[1] <= strides[-1] <= strides[-2])

    def dtype_of(self, tensor: Tensor) -> DType:
        return tensors.NUMPY_DTYPES[tensor.dtype]

    def cast(self, tensor: Tensor, dtype: Any, beside: Tensor | None = None) -> Tensor:
        dtype = tensors.TORCH_DTYPES.get(dtype, dtype)
        if beside is not None and beside.device != tensor.device:
            return tensor.to(beside.device, dtype)
        return tensor if tensor.dtype == dtype else tensor.to(dtype)

    def arange(self, length: int, like: Tensor) -> Tensor:
        dtype = like.dtype if like.dtype == torch.float32 else torch.float64
        return torch.arange(length, dtype=dtype, device=like.device)

    def detach(self, tensor: Tensor) -> Tensor:
        return tensor.detach()


class _Eager(_Registered):
    """Passes the dispatcher by where nothing watches it, since it would double a small call."""

    def bind(self, kind: str, call: Call, operands: Operands) -> Any:
        if not tensors.are_plain(*operands):
            return super().bind(kind, call, operands)
        may_be_dual = forward_ad._current_level >= 0  # which a compiled graph does not set
        return autograd.differentiated(self, kind, call, operands, tensors.run, may_be_dual)


TORCH, EAGER = _Registered(), _Eager()


def _parsed(arguments: tuple[Any, ...]) -> tuple[Call, Operands]:
    return text.read(*arguments[-3:]), Operands(*arguments[:-3])


def _computed(kind: str, *arguments: Any) -> Any:
    return tensors.run(kind, *_parsed(arguments), is_recorded=True)


def _foretold(kind: str, *arguments: Any) -> Any:
    call, operands = _parsed(arguments)
    source, geometry = operands.source, list(map(TORCH.abstract, operands.geometry))
    if not source.is_meta and any(own is not None and own.is_meta for own in operands):
        raise unmet(f"tensors on {source.device}", "one on meta", within=call.name)
    first, *rest = (
        source.new_empty(shape, dtype=tensors.TORCH_DTYPES[dtype])
        for shape, dtype in calls.results(kind, call, TORCH.dtype_of(source), geometry)
    )
    if calls.is_channels_last(kind, call, first.ndim):
        first = torch.empty_like(first, memory_format=_CHANNELS_LAST[first.ndim])
    return (first, *rest) if rest else first


def _below_autograd(kind: str, call: Call, operands: Operands) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return _dispatched(kind, call, operands)


def _differentiated(kind: str, *arguments: Any) -> Any:
    return autograd.differentiated(TORCH, kind, *_parsed(arguments), _below_autograd, True)


def _batched(kind: str, info: Any, axes: tuple[Any, ...], *arguments: Any) -> Any:
    call, operands = _parsed(arguments)
    found = batching.batched(TORCH, kind, call, info.batch_size, operands, axes[:-3])
    return (tuple(found), (0,) * len(found)) if kind == WEIGH else (found[0], 0)


def _kernel(function: Any, kind: str) -> Any:
    return lambda *arguments: autograd.uncompiled(function)(kind, *arguments)


_LIBRARY = torch.library.Library("pywarp", "DEF")
_ARGUMENTS = ", ".join(f"Tensor? {name}" for name in Operands._fields)
for _kind in KINDS:
    _LIBRARY.define(
        f"{_kind}({_ARGUMENTS}, str call, SymInt[] input_shape, SymInt[] shape) -> "
        + ("(Tensor, Tensor, Tensor)" if _kind == WEIGH else "Tensor"),
        tags=[torch.Tag.pt2_compliant_tag, torch.Tag.flexible_layout],
    )
    _LIBRARY.impl(_kind, _kernel(_computed, _kind), "CompositeExplicitAutograd")
    _LIBRARY.impl(_kind, _kernel(_differentiated, _kind), "Autograd")
    torch.library.register_fake(f"pywarp::{_kind}", _kernel(_foretold, _kind), lib=_LIBRARY)
    torch.library.register_vmap(f"pywarp::{_kind}", _kernel(_batched, _kind), lib=_LIBRARY)
