"""The three passes of the points engine, as every sampler calls them."""

from __future__ import annotations

import cmath
import functools
from typing import Any, NamedTuple

import numpy as np

from .._core import check, dtypes
from .._core.backend import (
    BOUNDARIES,
    Array,
    Backend,
    Coordinates,
    Dim,
    Points,
    Positions,
    Sampling,
)
from .._core.cache import bounded
from .._core.check import Shape, Unmet
from .._core.dtypes import DType
from .._core.methods import NEAREST, SAMPLING_METHODS, SPLINE3
from . import overflow, separable, spline
from . import sums as _sums
from .arrays import Layout, layout
from .result import Result


class Geometry(NamedTuple):
    """Where the points lie in the image, and where their axes stand in the values."""

    axes: Shape
    point_axes: Shape
    values_shape: Shape
    per_item: bool  # axis 0 of both arrays has positions of its own
    positions: Positions

    @property
    def arrays(self) -> tuple[Array, ...]:
        positions = self.positions
        return positions.arrays if isinstance(positions, Coordinates) else (positions.array,)


def geometry(
    image_shape: Shape, axes: Shape, points: Shape, positions: Positions, per_item: bool = False
) -> Geometry:
    if len(points) == len(axes):
        shape = check.with_lengths(image_shape, axes, points)
        return Geometry(axes, axes, shape, per_item, positions)
    start = axes[0]
    rest = [length for a, length in enumerate(image_shape) if a > start and a not in axes]
    shape = (*image_shape[:start], *points, *rest)
    return Geometry(axes, tuple(range(start, start + len(points))), shape, per_item, positions)


def blends(method: object) -> bool:
    return not (isinstance(method, str) and method == "nearest")


def sampling(method: object, boundary: object, rank: int, derivative: object = None) -> Sampling:
    orders = (0,) * rank if derivative is None else check.integers("derivative", derivative)
    if len(orders) != rank or min(orders) < 0 or max(orders) > 2:
        raise Unmet(f"derivative has an order from 0 to 2 for each of {rank} axes", orders)
    return Sampling(
        SAMPLING_METHODS[check.choice("method", method, SAMPLING_METHODS)],
        check.choice("boundary", boundary, BOUNDARIES),
        orders,
    )


def _merged(dims: list[Dim], otherwise: Dim) -> tuple[Dim, ...]:
    merged: list[Dim] = []
    for dim in dims:
        if dim.length == 1:
            continue
        n = dim.length
        whole = (dim.image * n, dim.values * n, tuple(stride * n for stride in dim.coords))
        if merged and merged[-1][1:] == whole:
            dim = dim._replace(length=n * merged.pop().length)
        merged.append(dim)
    return tuple(merged) or (otherwise,)


def _broadcast_strides(array: Layout, ndim: int) -> Shape:
    strides = (stride * (length > 1) for length, stride in zip(array[0], array[1], strict=True))
    return (0,) * (ndim - len(array[0])) + tuple(strides)


@bounded
def _plan(
    image: Layout,
    values: Layout,
    coords: tuple[Layout, ...],
    axes: Shape,
    point_axes: Shape,
    per_item: bool,
    rule: Sampling,
    in_float64: bool,
) -> Points:
    own_axes = (0,) * per_item + point_axes
    strides = [_broadcast_strides(array, len(own_axes)) for array in coords]
    points = [
        Dim(values[0][a], 0, values[1][a], tuple(row[k] for row in strides))
        for k, a in enumerate(own_axes)
    ]
    single = Dim(1, 0, 0, (0,) * len(coords))
    items = points.pop(0)._replace(image=image[1][0]) if per_item else single
    channels = [
        Dim(image[0][a], image[1][a], values[1][b])
        for a, b in zip(
            (a for a in range(per_item, len(image[0])) if a not in axes),
            (b for b in range(len(values[0])) if b not in own_axes),
            strict=True,
        )
    ]
    channels.sort(key=lambda dim: -abs(dim.image))
    image_dtype, values_dtype = dtypes.component(image[2]), dtypes.component(values[2])
    is_complex = image[2].kind == "c"
    if is_complex:
        channels.append(Dim(2, image_dtype.itemsize, values_dtype.itemsize))
    return Points(
        spatial=tuple(Dim(image[0][a], image[1][a], 0) for a in axes),
        items=items,
        points=_merged(points, single) if coords else tuple(points),
        row=next((dim.length for dim in reversed(points) if dim.length > 1), 1),
        channels=_merged(channels, Dim(1, 0, 0)),
        is_complex=is_complex,
        image_dtype=image_dtype,
        values_dtype=values_dtype,
        coords_dtypes=tuple(array[2] for array in coords),
        arithmetic=dtypes.FLOAT64 if in_float64 else dtypes.arithmetic(image_dtype, values_dtype),
        sampling=rule,
    )


def _plan_for(
    image: Layout, values: Array, where: Geometry, rule: Sampling, in_float64: bool = False
) -> Points:
    coords = tuple(map(layout, where.arrays)) if isinstance(where.positions, Coordinates) else ()
    return _plan(
        image,
        layout(values),
        coords,
        where.axes,
        where.point_axes,
        where.per_item,
        rule,
        in_float64,
    )


def checked_fill(value: object, dtype: DType, rule: Sampling) -> complex:
    fill = check.fill_for(value, dtype)
    if rule.method is SPLINE3 and not cmath.isfinite(fill):
        raise Unmet("a finite fill for 'spline3'", fill, "the prefilter would spread it everywhere")
    return fill


def _imaginary_parts(backend: Backend, image: Array, values: Array) -> tuple[Array, Array]:
    """Of a real image, which takes no memory, and of complex values."""
    zero, part = backend.empty((1,), dtypes.native(image.dtype)), dtypes.component(values.dtype)
    backend.zero(zero)
    return (
        backend.view(zero, 0, image.shape, (0,) * image.ndim, zero.dtype),
        backend.view(values, part.itemsize, values.shape, values.strides, part),
    )


def _coefficients(
    backend: Backend, image: Array, dtype: DType, axes: Shape, rule: Sampling, fill: complex
) -> tuple[Array, int]:
    """A spline's, in the real `dtype` or its complex form, and the flags of making them."""
    dtype = np.promote_types(dtype, np.complex64) if image.dtype.kind == "c" else dtype
    filtered = backend.empty(image.shape, dtype)
    separable.copy(backend, image, filtered)
    return filtered, spline.prefilter(backend, filtered, axes, rule.boundary, fill)


def _gather(
    backend: Backend,
    where: Geometry,
    rule: Sampling,
    image: Array,
    values: Array,
    fill: complex,
    in_float64: bool = True,
) -> int:
    flags = 0
    if values.dtype.kind == "c" and image.dtype.kind != "c":
        if fill.imag:
            parts = _imaginary_parts(backend, image, values)
            flags = _gather(backend, where, rule, parts[0], parts[1], fill.imag, in_float64)
        else:
            backend.zero(values)
        values, fill = values.real, fill.real
    if rule.method is SPLINE3:
        # In float32, the filter's rounding would let a background into derivatives.
        dtype = dtypes.arithmetic(image.dtype, values.dtype)
        dtype = dtypes.FLOAT64 if in_float64 or any(rule.derivative) else dtype
        image, filtering = _coefficients(backend, image, dtype, where.axes, rule, fill)
        flags |= filtering
    plan = _plan_for(layout(image), values, where, rule, in_float64)
    return flags | backend.gather_points(plan, image, where.positions, values, fill)


def gather(
    backend: Backend,
    x: Array,
    where: Geometry,
    rule: Sampling,
    fill: object,
    dtype: DType,
    out: Any,
) -> Array:
    outside = checked_fill(fill, dtype, rule)
    result = Result(backend, where.values_shape, dtype, out, (x, *where.arrays))
    compute = functools.partial(_gather, backend, where, rule)
    if result.target.size and compute(x, result.target, outside, False) and rule.method.taps > 1:
        overflow.mend(x, result.target, outside, compute)
    return result.deliver()


def scatter(
    backend: Backend, gy: Array, input_shape: Shape, where: Geometry, rule: Sampling, out: Any
) -> Array:
    check.expect("gy.shape", gy.shape, "==", where.values_shape)
    result = Result(backend, input_shape, gy.dtype, out, (gy, *where.arrays), dense=True)
    if not gy.size:
        return result.zeros()

    def add(values: Array, sums: Array, rows: range) -> int:
        plan = _plan_for((input_shape, sums.strides, sums.dtype), values, where, rule)
        return backend.scatter_points(plan, sums, rows, where.positions, values)

    band_axis = next((a for a in where.axes if input_shape[a] > 1), where.axes[-1])
    _sums.accumulate(backend, gy, result.target, band_axis, add)
    if rule.method is SPLINE3:
        spline.prefilter(backend, result.target, where.axes, rule.boundary, transposed=True)
    return result.deliver()


def _differentiate(
    backend: Backend,
    gy: Array,
    where: Geometry,
    rule: Sampling,
    image: Array,
    gradient: Array,
    fill: complex,
    in_float64: bool = True,
) -> int:
    if gy.dtype.kind != "c" or (image.dtype.kind != "c" and not fill.imag):
        gy, image, fill = gy.real, image.real, fill.real
    elif image.dtype.kind != "c":  # the imaginary part has only the fill's edge to add
        parts = backend.empty((2, *gradient.shape), gradient.dtype)
        zeros, imaginary = _imaginary_parts(backend, image, gy)
        flags = _differentiate(backend, gy.real, where, rule, image, parts[0], fill, in_float64)
        flags |= _differentiate(
            backend, imaginary, where, rule, zeros, parts[1], fill.imag, in_float64
        )
        separable.add_up(backend, parts, gradient[None])
        return flags
    flags = 0
    if rule.method is SPLINE3:
        image, flags = _coefficients(backend, image, dtypes.FLOAT64, where.axes, rule, fill)
    plan = _plan_for(layout(image), gy, where, rule, in_float64)
    return flags | backend.differentiate_points(plan, image, where.positions, gy, fill, gradient)


def differentiate(
    backend: Backend,
    gy: Array,
    x: Array,
    where: Geometry,
    rule: Sampling,
    fill: object,
    shape: Shape,
    out: Any,
) -> Array:
    """The gradient by whatever gave the positions, which has `shape`."""
    check.expect("gy.shape", gy.shape, "==", where.values_shape)
    widest = np.result_type(dtypes.arithmetic(x.dtype, gy.dtype), x.dtype, gy.dtype)
    outside = checked_fill(fill, widest, rule)
    dtype = dtypes.gradient_by(*where.arrays)
    result = Result(backend, shape, dtype, out, (gy, x, *where.arrays), dense=True)
    if not gy.size or rule.method is NEAREST:
        return result.zeros()
    compute = functools.partial(_differentiate, backend, gy, where, rule)
    if compute(x, result.target, outside, False):
        overflow.mend(x, result.target, outside, compute)
    return result.deliver()
