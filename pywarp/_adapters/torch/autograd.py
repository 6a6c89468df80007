"""Autograd for every operator. Each is linear in its image, so it and its adjoint form a pair.

Gradients by geometry come from the fused kernels. Where they must be differentiated again, they
are composed from ``sample(derivative=...)``, whose own derivatives are of the same kind.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from ..._core import check
from ..._core.backend import Array, Coordinates
from ..._core.check import Shape, Unmet
from ..._engines import points as _points
from ..._ops.grid_sample import grid_rule, grid_sample
from ..._ops.sample import sample
from ..._ops.table import GRADIENTS, Function, taken_by
from ..._ops.warp import warp
from . import positions, tensors, tracing

_GEOMETRY_NAMES = ("coords", "xs", "ys", "matrix", "grid", "rois")
_HIGHEST_ORDER = 2  # of sample's `derivative`


@dataclass(frozen=True)
class _Call:
    """Everything about a call of an operator but its tensors."""

    operator: Function
    input_shape: Shape
    options: dict[str, Any]
    names: tuple[str, ...]  # of the geometry tensors
    unstacked: bool = False  # they are the entries of a tuple `coords`

    def run(
        self, function: Function, data: Sequence[Tensor], geometry: Sequence[Tensor]
    ) -> tuple[Tensor, ...]:
        """Call the operator or one of its gradients."""

        def on_arrays(*arrays: Array) -> Any:
            rest = arrays[len(data) :]
            named = {"coords": rest} if self.unstacked else dict(zip(self.names, rest, strict=True))
            arguments = {"input_shape": self.input_shape, **self.options, **named}
            return function(*arrays[: len(data)], **taken_by(function, arguments))

        return tensors.run(on_arrays, *data, *geometry)

    def linear_part(self) -> _Call:
        return replace(self, options={**self.options, "fill": 0, "dtype": None})


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, x: Tensor, *geometry: Tensor) -> Tensor:
        return call.run(call.operator, (x,), geometry)[0]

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
            values = gy if ctx.dtype.is_complex else gy.real
            values = values.to(torch.promote_types(values.dtype, ctx.dtype))
            gx = _record(_Adjoint, ctx.call.linear_part(), values, *geometry).to(ctx.dtype)
        return None, gx, *_by_geometry(ctx.call, gy, x, geometry, ctx.needs_input_grad[2:])


class _Adjoint(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, gy: Tensor, *geometry: Tensor) -> Tensor:
        return call.run(GRADIENTS[call.operator].adjoint, (gy,), geometry)[0]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.call, gy, *geometry = inputs
        ctx.save_for_backward(gy if any(ctx.needs_input_grad[2:]) else None, *geometry)

    @staticmethod
    def backward(ctx: Any, ggx: Tensor) -> tuple[Tensor | None, ...]:
        gy, *geometry = ctx.saved_tensors
        ggy = None
        if ctx.needs_input_grad[1]:
            ggy = _record(_Forward, ctx.call, ggx, *geometry)
            if geometry:
                ggy = torch.where(_undefined(ctx.call, ggx, geometry), 0, ggy)
        return None, ggy, *_by_geometry(ctx.call, gy, ggx, geometry, ctx.needs_input_grad[2:])


class _FusedGeometryGradient(torch.autograd.Function):
    @staticmethod
    def forward(call: _Call, gy: Tensor, x: Tensor, *geometry: Tensor) -> tuple[Tensor, ...]:
        function = GRADIENTS[call.operator].by_geometry
        if function is None:  # sample_nearest, which is flat to the right of every position
            return tuple(torch.zeros_like(tensor) for tensor in geometry)
        return call.run(function, (gy, x), geometry)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.call = inputs[0]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> NoReturn:
        raise NotImplementedError(
            f"pywarp.torch.{ctx.call.operator.__name__} cannot differentiate its gradient by "
            f"{' and '.join(ctx.call.names)}; sample, warp and grid_sample can"
        )


def _uncompiled(function: Any) -> Any:
    """Keep torch.compile from tracing into pywarp's use of NumPy."""
    if torch.compiler.is_compiling():  # not a decorator, which would import the whole compiler
        return torch.compiler.disable(function)  # type: ignore[no-untyped-call]
    return function


def _record(function: Any, call: _Call, *inputs: Tensor) -> Any:
    return _uncompiled(_untraced)(function, call, *inputs)


def _untraced(function: Any, call: _Call, *inputs: Tensor) -> Any:
    tracing.refuse_trace(*inputs)  # a trace may begin between the forward and the backward pass
    return function.apply(call, *inputs)


def _undefined(call: _Call, x: Tensor, geometry: Sequence[Tensor]) -> Any:
    """Which outputs are NaN whatever the image. They take no part in any gradient."""
    zeros = torch.zeros((), dtype=torch.float32, device=x.device).expand(x.shape)
    return _record(_Forward, call.linear_part(), zeros, *(t.detach() for t in geometry)).isnan()


def _by_geometry(
    call: _Call, gy: Tensor, x: Tensor, geometry: Sequence[Tensor], needed: Sequence[bool]
) -> list[Tensor | None]:
    if not any(needed):
        return [None] * len(geometry)
    is_composable = call.operator in (sample, warp, grid_sample) and gy.numel() > 0
    if is_composable and (torch.is_grad_enabled() or call.options.get("derivative") is not None):
        _uncompiled(tracing.refuse_trace)(gy)
        gradients = _composed(call, gy, x, geometry)
    else:
        gradients = _record(_FusedGeometryGradient, call, gy, x, *geometry)
        if call.unstacked:
            gradients = list(gradients[0])
    return [
        gradient.sum_to_size(tensor.shape).to(tensor) if is_needed else None
        for gradient, tensor, is_needed in zip(gradients, geometry, needed, strict=True)
    ]


def _composed(call: _Call, gy: Tensor, x: Tensor, geometry: Sequence[Tensor]) -> list[Tensor]:
    options, first = call.options, geometry[0].to(x.device)
    if call.unstacked:
        return _by_positions(options, gy, x, geometry)
    if call.operator is sample:
        return [torch.stack(_by_positions(options, gy, x, first.unbind()))]

    if call.operator is grid_sample:
        modes = options["mode"], options["padding_mode"], bool(options["align_corners"])
        rule, to_pixels = grid_rule(call.input_shape, *modes)
        axes = tuple(range(2, x.ndim))
        options = {"method": rule.method.name, "boundary": rule.boundary}
    else:
        axes = check.spatial_axes(options["axes"], x.ndim, first.shape[-1] - 1, "")
    # Counted from the end, the axes are the same with or without the axis of the items.
    options = {**options, "axes": tuple(axis - x.ndim for axis in axes)}

    def by_item(gy: Tensor, x: Tensor, own: Tensor) -> Tensor:
        by_positions = functools.partial(_by_positions, options, gy, x)
        if call.operator is grid_sample:
            return positions.by_grid(own, to_pixels, by_positions)
        return positions.by_matrix(own, [gy.shape[axis] for axis in options["axes"]], by_positions)

    if first.ndim == 2:
        return [by_item(gy, x, first)]
    return [torch.stack([by_item(*item) for item in zip(gy, x, first, strict=True)])]


def _by_positions(
    options: dict[str, Any], gy: Tensor, x: Tensor, coords: Sequence[Tensor]
) -> list[Tensor]:
    """The gradient of `sample` by each coordinate, in float64 and the shape of the points."""
    rank, derivative = len(coords), options.get("derivative")
    orders = (0,) * rank if derivative is None else check.integers("derivative", derivative)
    points = np.broadcast_shapes(*(tuple(entry.shape) for entry in coords))
    axes = check.spatial_axes(options["axes"], x.ndim, rank, "")
    point_axes = _points.geometry(tuple(x.shape), axes, points, Coordinates(())).point_axes
    without_channels = [n if axis in point_axes else 1 for axis, n in enumerate(gy.shape)]
    dtype = torch.promote_types(gy.dtype, torch.float32)
    options = {**options, "dtype": tensors.numpy_dtype("dtype", dtype)}
    call = _Call(sample, tuple(x.shape), options, ("coords",), unstacked=True)
    undefined = _undefined(call, x, coords)
    gy = torch.where(undefined, 0, gy)

    gradients = []
    for axis in range(rank):
        raised = tuple(order + (a == axis) for a, order in enumerate(orders))
        if raised[axis] > _HIGHEST_ORDER:
            raise NotImplementedError(
                f"pywarp.torch differentiates an interpolant at most {_HIGHEST_ORDER} times "
                f"along an axis, and this needs derivative={raised}"
            )
        sloping = replace(call, options={**options, "derivative": raised})
        slope = _record(_Forward, sloping, x, *coords)
        # A finite slope stays where gy is zero, because the derivative by gy needs it.
        slope = torch.where(undefined | ((gy == 0) & ~slope.isfinite()), 0, slope)
        product = (gy.conj() * slope).real.double()
        gradients.append(product.sum_to_size(without_channels).reshape(points))
    return gradients


def apply(operator: Function, arguments: dict[str, Any]) -> Tensor:
    """Check the tensors, then run `operator` under autograd on its arguments, given by name."""
    y: Tensor = _uncompiled(_apply)(operator, arguments)
    return y


def _apply(operator: Function, arguments: dict[str, Any]) -> Tensor:
    tracing.refuse_trace()  # before a traced length or fill is read
    image_name = "im" if "im" in arguments else "x"
    options = taken_by(operator, arguments)
    x = tensors.checked(image_name, options.pop(image_name))
    geometry = {name: options.pop(name) for name in _GEOMETRY_NAMES if name in options}
    if "rois" in geometry and x.ndim:
        geometry["rois"] = tensors.boxes(geometry["rois"], x.shape[0])
    coords = geometry.get("coords")
    if unstacked := isinstance(coords, tuple | list):
        geometry = {f"coords[{axis}]": entry for axis, entry in enumerate(coords)}
    inputs = [tensors.geometry(name, value) for name, value in geometry.items()]
    options = {name: tensors.option(name, value) for name, value in options.items()}
    if "dtype" in options:
        options["dtype"] = tensors.numpy_dtype("dtype", options["dtype"])
    call = _Call(operator, tuple(x.shape), options, tuple(geometry), unstacked)
    y: Tensor = _untraced(_Forward, call, x, *inputs)
    is_rounded_unasked = options.get("method", "nearest") != "nearest" and options["dtype"] is None
    wants_gradient = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)
    if wants_gradient and is_rounded_unasked and not (y.is_floating_point() or y.is_complex()):
        raise Unmet(
            f"a floating result, for a gradient by {' and '.join(geometry)}",
            y.dtype,
            "pass dtype=torch.float32, or detach() what needs no gradient",
        )
    return y
