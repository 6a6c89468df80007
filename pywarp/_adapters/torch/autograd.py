"""Autograd for every operator. Each is linear in its image, so it and its adjoint form a pair.

Gradients by geometry come from the fused kernels. Where they must be differentiated again, they
are composed from the derivatives of the interpolant, which are calls of the same kind.
"""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from ..._core.errors import unmet
from ..._core.specs import LISTED, Points
from . import calls, chain, tensors, tracing
from .calls import Call

_HIGHEST_ORDER = 2  # of a derivative of the interpolant


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(call: Call, x: Tensor, *geometry: Tensor) -> Tensor:
        return call.linear(False, x, geometry)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.call, x, *geometry = inputs
        ctx.dtype = x.dtype
        # The adjoint does not read the image, so it is kept only for the geometry's sake.
        ctx.save_for_backward(x if any(ctx.needs_input_grad[2:]) else None, *geometry)

    @staticmethod
    def backward(ctx: Any, gy: Tensor) -> tuple[Tensor | None, ...]:
        x, *geometry = ctx.saved_tensors
        gx = None
        if ctx.needs_input_grad[1]:
            values = gy
            if gy.dtype != ctx.dtype:
                values = gy if ctx.dtype.is_complex else gy.real
                values = values.to(torch.promote_types(values.dtype, ctx.dtype))
            gx = _record(_Adjoint, ctx.call, values, *geometry)
            gx = gx if gx.dtype == ctx.dtype else gx.to(ctx.dtype)
        return None, gx, *_by_geometry(ctx.call, gy, x, geometry, ctx.needs_input_grad[2:])


class _Adjoint(torch.autograd.Function):
    @staticmethod
    def forward(call: Call, gy: Tensor, *geometry: Tensor) -> Tensor:
        return call.linear(True, gy, geometry)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.call, gy, *geometry = inputs
        ctx.save_for_backward(gy if any(ctx.needs_input_grad[2:]) else None, *geometry)

    @staticmethod
    def backward(ctx: Any, ggx: Tensor) -> tuple[Tensor | None, ...]:
        (gy, *geometry), call = ctx.saved_tensors, ctx.call.linear_part(ggx.dtype)
        ggy = None
        if ctx.needs_input_grad[1]:
            ggy = _record(_Forward, call, ggx, *geometry)
            if geometry:
                ggy = torch.where(_undefined(call, ggx, geometry), 0, ggy)
        return None, ggy, *_by_geometry(call, gy, ggx, geometry, ctx.needs_input_grad[2:])


class _FusedGeometryGradient(torch.autograd.Function):
    @staticmethod
    def forward(call: Call, gy: Tensor, x: Tensor, *geometry: Tensor) -> Tensor:
        return call.gradient(gy, x, geometry)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.call = inputs[0]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> NoReturn:
        raise NotImplementedError(
            f"pywarp.torch.{ctx.call.operator.function.__name__} cannot differentiate its gradient "
            f"by {' and '.join(ctx.call.names)}; sample, warp, deform and grid_sample can"
        )


for _function in (_Forward, _Adjoint, _FusedGeometryGradient):  # or each apply works it out anew
    _function.forward.__signature__ = inspect.signature(_function.forward)  # type: ignore[union-attr]


def _uncompiled(function: Any) -> Any:
    """Keep torch.compile from tracing into pywarp's use of NumPy."""
    if torch.compiler.is_compiling():  # not a decorator, which would import the whole compiler
        return torch.compiler.disable(function)  # type: ignore[no-untyped-call]
    return function


def _record(function: Any, call: Call, *inputs: Tensor) -> Any:
    return _uncompiled(_untraced)(function, call, *inputs)


def _untraced(function: Any, call: Call, *inputs: Tensor) -> Any:
    tracing.refuse_trace(*inputs)  # a trace may begin between the forward and the backward pass
    if torch.is_grad_enabled() or function is _Forward or any(map(tracing.is_wrapped, inputs)):
        return function.apply(call, *inputs)
    return function.forward(call, *inputs)  # a plain backward pass has nothing to record


def _undefined(call: Call, like: Tensor, geometry: Sequence[Tensor]) -> Any:
    """Which outputs are NaN whatever the image. They take no part in any gradient."""
    probe = call.probe()
    zeros = torch.zeros(probe.spec.input_shape, dtype=torch.float32, device=like.device)
    return _record(_Forward, probe, zeros, *(tensor.detach() for tensor in geometry)).isnan()


def _by_geometry(
    call: Call, gy: Tensor, x: Tensor, geometry: Sequence[Tensor], needed: Sequence[bool]
) -> list[Tensor | None]:
    if not any(needed):
        return [None] * len(geometry)
    spec = call.spec
    is_composable = type(spec) is Points and gy.numel() > 0
    if is_composable and (torch.is_grad_enabled() or any(spec.sampling.derivative)):
        _uncompiled(tracing.refuse_trace)(gy)
        gradients: list[Any] = chain.by_geometry(
            spec, geometry, _by_positions(call, gy, x, geometry)
        )
    elif type(spec) is Points and spec.positions.kind == LISTED and not spec.positions.is_stacked:
        gradients = list(_record(_FusedGeometryGradient, call, gy, x, *geometry))
    else:
        gradients = [
            is_needed and _record(_FusedGeometryGradient, call.differentiating(k), gy, x, *geometry)
            for k, is_needed in enumerate(needed)
        ]
    return [
        gradient.sum_to_size(tensor.shape).to(tensor) if is_needed else None
        for gradient, tensor, is_needed in zip(gradients, geometry, needed, strict=True)
    ]


def _by_positions(call: Call, gy: Tensor, x: Tensor, geometry: Sequence[Tensor]) -> list[Tensor]:
    """The gradient by the position on each axis, in float64, as ``([items,] *points)``."""
    spec: Points = call.spec
    own_axes = (0,) * spec.positions.per_item + spec.point_axes
    dtype = tensors.numpy_dtype("dtype", torch.promote_types(gy.dtype, torch.float32))
    undefined = _undefined(call, x, geometry)
    gy = torch.where(undefined, 0, gy)
    gradients = []
    for axis in range(len(spec.axes)):
        raised = tuple(order + (a == axis) for a, order in enumerate(spec.sampling.derivative))
        if raised[axis] > _HIGHEST_ORDER:
            raise NotImplementedError(
                f"pywarp.torch differentiates an interpolant at most {_HIGHEST_ORDER} times "
                f"along an axis, and this needs derivative={raised}"
            )
        sloping = call.changed(dtype=dtype, sampling=spec.sampling._replace(derivative=raised))
        slope = _record(_Forward, sloping, x, *geometry)
        # A finite slope stays where gy is zero, because the derivative by gy needs it.
        slope = torch.where(undefined | ((gy == 0) & ~slope.isfinite()), 0, slope)
        product = (gy.conj() * slope).real.double().sum_to_size(undefined.shape)
        gradients.append(product.reshape([spec.shape[a] for a in own_axes]))
    return gradients


def apply(name: str, x: Any, *geometry: Any, **options: Any) -> Tensor:
    """Check the arguments of an operator, then run it under autograd."""
    y: Tensor = _uncompiled(_apply)(name, x, geometry, options)
    return y


def _apply(name: str, x: Any, geometry: Sequence[Any], options: dict[str, Any]) -> Tensor:
    tracing.refuse_trace()  # before a traced length or fill is read
    call, inputs = calls.checked(name, x, geometry, options)
    if (
        call.spec.dtype.kind not in "fc"
        and options.get("method", "nearest") != "nearest"
        and options["dtype"] is None
        and torch.is_grad_enabled()
        and any(tensor.requires_grad for tensor in inputs)
    ):
        raise unmet(
            f"a floating result, for a gradient by {' and '.join(call.names)}",
            x.dtype,
            "pass dtype=torch.float32, or detach() what needs no gradient",
        )
    y: Tensor = _untraced(_Forward, call, x, *inputs)
    return y
