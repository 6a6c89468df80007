"""The derivatives of the primitives, in terms of one another.

An operator is linear in its image, so APPLY and ADJOINT are each other's transposes. By geometry,
its derivative is the slopes of the interpolant, which are APPLYs too, times the positions' motion.
GRADIENT is the fused transpose of that, and is composed likewise only where it is differentiated.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._core import dtypes
from ..._core.dtypes import DType
from ..._core.errors import InvalidType, unmet
from ..._core.specs import Points, Regions
from ..._engines import points
from . import chain
from .calls import ADJOINT, APPLY, FILL, GEOMETRY, GRADIENT, GY, Call, Operands, X
from .framework import Framework, Tensor

_HIGHEST_ORDER = 2  # of a derivative of the interpolant


def no_derivative_by(name: str, within: str = "pywarp") -> InvalidType:
    hint = f"pywarp has none by {name}; pass {name}.detach(), or jax.lax.stop_gradient({name})"
    return unmet(f"{name} needs no gradient", "an array that is differentiated", hint, within)


def only_once(call: Call) -> NotImplementedError:
    return NotImplementedError(
        f"{call.name} cannot differentiate its gradient by rois; "
        "sample, warp, deform and grid_sample can differentiate theirs"
    )


def expect_differentiable(call: Call, varies: Sequence[bool]) -> None:
    """`varies` tells of each operand whether a derivative by it is wanted."""
    spec = call.spec
    if varies[FILL]:
        raise no_derivative_by("fill", call.name)
    if type(spec) is Regions and spec.pooling.corner:
        raise only_once(call)
    if call.missing and call.missing.labels:
        return
    if type(spec) is Points and any(varies[GEOMETRY.start : GEOMETRY.stop]):
        points.expect_slopes(spec)
        if call.is_rounded_unasked:
            expected = f"a floating result, for a gradient by {call.operator.geometry[0]}"
            hint = "pass a floating dtype=, or detach what needs no gradient"
            raise unmet(expected, spec.dtype, hint, call.name)


def _total(terms: Iterator[Tensor] | list[Tensor]) -> Tensor:
    return functools.reduce(operator.add, terms)


def _undefined(fw: Framework, call: Call, operands: Operands) -> Tensor:
    """Which outputs are NaN whatever the image. They take no part in any derivative."""
    probe = Call(call.name, call.engine.probe(call.spec))
    zeros = fw.full(probe.spec.input_shape, 0, dtypes.FLOAT32, operands.source)
    geometry = map(fw.detach, operands.geometry)
    return fw.xp.isnan(fw.bind(APPLY, probe, Operands(zeros, None, *geometry)))


def _linear(fw: Framework, call: Call, x: Tensor, operands: Operands, dtype: DType) -> Tensor:
    own = Operands(x, None, *operands.geometry)
    y = fw.bind(APPLY, call.linear_part(dtype), own)
    if type(call.spec) is Regions and call.spec.pooling.is_traced:
        return fw.xp.where(_undefined(fw, call, operands), 0, y)
    return y


def _adjoint(fw: Framework, call: Call, gy: Tensor, operands: Operands, dtype: DType) -> Tensor:
    """The transpose of `_linear`, for an image of `dtype`."""
    if (own := fw.dtype_of(gy)) == dtype:
        return fw.bind(ADJOINT, call, Operands(None, gy, *operands.geometry))
    gy = gy.real if own.kind == "c" and dtype.kind != "c" else gy
    own = np.promote_types(fw.dtype_of(gy), dtype)
    return fw.cast(_adjoint(fw, call, fw.cast(gy, own), operands, own), dtype)


def _slope_calls(call: Call) -> Iterator[Call]:
    """One for each spatial axis, or for each corner of a box."""
    spec = call.spec
    if type(spec) is Regions:
        for corner in range(1, 5):
            yield call.changed(pooling=spec.pooling._replace(corner=corner))
        return
    for axis in range(len(spec.axes)):
        raised = tuple(order + (a == axis) for a, order in enumerate(spec.sampling.derivative))
        if raised[axis] > _HIGHEST_ORDER:
            raise NotImplementedError(
                f"{call.name} differentiates an interpolant at most {_HIGHEST_ORDER} times "
                f"along an axis, and this needs derivative={raised}"
            )
        rule = spec.sampling._replace(derivative=raised)
        yield call.changed(dtype=dtypes.accumulator(spec.dtype), sampling=rule)


def _slopes(fw: Framework, call: Call, operands: Operands, undefined: Tensor) -> Iterator[Tensor]:
    for own in _slope_calls(call):
        yield fw.xp.where(undefined, 0, fw.bind(APPLY, own, operands._replace(gy=None)))


def _own_axes(spec: Points) -> tuple[int, ...]:
    """Those of the values along which positions differ."""
    return (0,) * spec.positions.per_item + spec.point_axes


def _motions(fw: Framework, call: Call, operands: Operands, direction: Tensor) -> Iterator[Tensor]:
    """What multiplies each slope."""
    spec, direction = call.spec, fw.cast(direction, fw.wide, operands.source)
    real = dtypes.component(dtypes.accumulator(spec.dtype))
    if type(spec) is Regions:
        for corner in range(1, 5):
            yield fw.cast(direction[:, corner, None, None, None] * spec.pooling.spatial_scale, real)
        return
    axes = _own_axes(spec)
    lengths = tuple(spec.shape[a] for a in axes)
    spread = [n if a in axes else 1 for a, n in enumerate(spec.shape)]
    for motion in chain.motions(fw, spec, operands.geometry, call.by, direction):
        yield fw.xp.broadcast_to(fw.cast(motion, real), lengths).reshape(spread)


def tangent(fw: Framework, call: Call, operands: Operands, direction: Tensor) -> Tensor:
    """The change of APPLY as one geometry moves: the transpose of GRADIENT by `gy`."""
    slopes = _slopes(fw, call, operands, _undefined(fw, call, operands))
    terms = map(operator.mul, slopes, _motions(fw, call, operands, direction))
    return fw.cast(_total(terms), call.spec.dtype)


def composed_gradient(fw: Framework, call: Call, operands: Operands) -> Tensor:
    """GRADIENT, in steps that can be differentiated."""
    spec, xp, geometry = call.spec, fw.xp, operands.geometry
    if type(spec) is Regions:
        raise only_once(call)
    undefined, by_positions = _undefined(fw, call, operands), []
    gy = xp.where(undefined, 0, operands.gy)
    dtype = np.result_type(spec.dtype, fw.dtype_of(gy))
    for slope in _slopes(fw, call.changed(dtype=dtype), operands, undefined):
        # A finite slope stays where gy is zero, because the derivative by gy needs it.
        slope = xp.where((gy == 0) & ~xp.isfinite(slope), 0, slope)
        product = (gy.conj() * slope).real if dtype.kind == "c" else gy * slope
        product = fw.sum_to(fw.cast(product, fw.wide), tuple(undefined.shape))
        by_positions.append(product.reshape([spec.shape[a] for a in _own_axes(spec)]))
    like = points.gradient_like(spec, list(map(fw.abstract, geometry)), call.by)
    return fw.cast(
        chain.gradient(fw, spec, geometry, call.by, by_positions), fw.available(like.dtype)
    )


def gradient(fw: Framework, call: Call, operands: Operands) -> Tensor:
    """The fused kernels know only the interpolant's first slopes."""
    if type(call.spec) is Points and any(call.spec.sampling.derivative):
        return composed_gradient(fw, call, operands)
    return fw.bind(GRADIENT, call, operands)


def _directions(
    fw: Framework, call: Call, tangents: Operands, beside: Tensor
) -> Iterator[tuple[Call, Tensor]]:
    """Each in the shape of a gradient, with the call of that gradient."""
    own = tangents[GEOMETRY.start : GEOMETRY.stop]
    moving = {by: direction for by, direction in enumerate(own) if direction is not None}
    if not (call.has_separate_coords and moving):
        yield from ((call._replace(by=by), direction) for by, direction in moving.items())
        return
    spec, dtype = call.spec, np.result_type(*map(fw.dtype_of, moving.values()))
    shape = tuple(spec.shape[a] for a in _own_axes(spec))
    each = [
        fw.xp.broadcast_to(fw.cast(moving[a], dtype), shape)
        if a in moving
        else fw.full(shape, 0, dtype, beside)
        for a in range(len(spec.axes))
    ]
    yield call, fw.xp.stack(each, len(spec.items))


def push_forward(
    fw: Framework,
    kind: str,
    call: Call,
    operands: Operands,
    tangents: Operands,
    along: Callable[[Framework, Call, Operands, Tensor], Tensor] = tangent,
) -> Tensor:
    """The tangent of an APPLY or an ADJOINT. `along` computes what `tangent` does."""
    terms, directions = [], _directions(fw, call, tangents, operands.source)
    if kind == APPLY:
        if tangents.x is not None:
            terms.append(_linear(fw, call, tangents.x, operands, call.spec.dtype))
        return _total(terms + [along(fw, own, operands, way) for own, way in directions])
    dtype = fw.dtype_of(operands.gy)
    if tangents.gy is not None:
        terms.append(_adjoint(fw, call, tangents.gy, operands, dtype))
    for own, direction in directions:
        if type(call.spec) is Regions:
            raise only_once(call)
        own = own.linear_part(dtype)._replace(by=own.by)
        motions = _motions(fw, own, operands, direction)
        for slope, motion in zip(_slope_calls(own), motions, strict=True):
            terms.append(_adjoint(fw, slope, operands.gy * motion, operands, dtype))
    return _total(terms)


def _by_geometry(
    fw: Framework, call: Call, operands: Operands, needed: Sequence[bool]
) -> Iterator[Tensor | None]:
    together = gradient(fw, call, operands) if call.has_separate_coords else None
    for by, array in enumerate(operands.geometry):
        if not needed[GEOMETRY[by]]:
            yield None
            continue
        if together is None:
            found = gradient(fw, call if by == call.by else call._replace(by=by), operands)
        else:
            own = together[:, by] if call.spec.items else together[by]
            found = fw.sum_to(own, tuple(array.shape))
        yield fw.cast(found, fw.dtype_of(array), array)


def pull_back(
    fw: Framework,
    kind: str,
    call: Call,
    operands: Operands,
    source: DType,
    cotangent: Tensor,
    needed: Sequence[bool],
) -> list[Any]:
    """The gradients of an APPLY or an ADJOINT, in the order of the operands.

    `source` is the dtype of the array in which it is linear. Only a geometry's gradient reads that.
    """
    found: list[Any] = [None] * len(operands)
    if kind == APPLY:
        operands = Operands(operands.x, cotangent, *operands[2:])
        found[X] = _adjoint(fw, call, cotangent, operands, source) if needed[X] else None
    else:
        call, operands = call.linear_part(source), Operands(cotangent, *operands[1:])
        found[GY] = _linear(fw, call, cotangent, operands, source) if needed[GY] else None
    if any(needed[GEOMETRY.start : GEOMETRY.stop]):
        for place, own in enumerate(_by_geometry(fw, call, operands, needed), GEOMETRY.start):
            found[place] = own
    return found
