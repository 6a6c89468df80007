"""The three passes of the points engine. `Positions` says what the geometry is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _cpu
from .._core import check, dtypes, fills
from .._core.backend import Array, Arrays, Backend, Shortcut
from .._core.dtypes import DType
from .._core.errors import unmet
from .._core.fills import Fill
from .._core.footprints import IMAGE, VALUES
from .._core.methods import NEAREST
from .._core.specs import AFFINE, FIELD, GRID, LISTED, Abstract, Points, Shaped
from . import copies, footprints, overflow, separable, spline, sums
from .result import Result, is_plain

_MOST_TERMS_HELD = 2**20


def expect_finite(matrices: Array) -> None:
    """Those on a GPU would have to be waited for, so its kernels give NaN instead."""
    if type(matrices) is np.ndarray and (wrong := _cpu.first_non_finite(matrices)) is not None:
        raise unmet("matrix is finite", wrong)


def expect_slopes(spec: Points) -> None:
    if spec.sampling.method.has_footprint:
        hint = "a footprint has none; shrink with resize first, and then interpolate"
        raise unmet("a method with a gradient by position", repr(spec.sampling.method.name), hint)


def _screened(spec: Points, matrices: Array) -> Array:
    if not spec.positions.is_traced:
        expect_finite(matrices)
    elif type(matrices) is np.ndarray and _cpu.first_non_finite(matrices) is not None:
        return np.where(np.isfinite(matrices).all((-2, -1), keepdims=True), matrices, np.nan)
    return matrices


def by_axis(spec: Points, geometry: Arrays) -> Arrays:
    """The geometry as back ends take it."""
    kind, rank, first = spec.positions.kind, len(spec.axes), geometry[0]
    if kind >= AFFINE:
        return (_screened(spec, first),)
    if kind == GRID:
        return tuple([first[..., k] for k in reversed(range(rank))])
    if kind == LISTED and not spec.positions.is_stacked:
        return geometry
    items = (slice(None),) * (first.ndim - 1 - len(spec.point_axes))
    matrices = [_screened(spec, matrix) for matrix in geometry[1:]]
    return (*[first[(*items, a, ...)] for a in range(rank)], *matrices)


def _without_idle_axis(spec: Points, geometry: Arrays) -> tuple[Points, Arrays]:
    """An axis of a volume that the matrices leave alone holds channels, which share positions."""
    matrices, rule = geometry[0], spec.sampling
    if spec.positions.kind < AFFINE or type(matrices) is not np.ndarray or not matrices.size:
        return spec, geometry
    if not (rule.method.interpolates or rule.method.is_prefiltered):  # it smooths even that axis
        return spec, geometry
    for a, row in enumerate((matrices[0] if matrices.ndim == 3 else matrices)[:3].tolist()):
        unit, axis = [k == a for k in range(4)], spec.axes[a]
        if (
            row == unit
            and spec.shape[axis] == spec.input_shape[axis]
            and not (rule.derivative[a] or spec.positions.origins)
            and (matrices[..., a, :] == unit).all()
            and (matrices[..., :3, a] == unit[:3]).all()
            and (matrices[..., 3:, :] == (0, 0, 0, 1)).all()
        ):
            axes, boundaries, derivative = (
                own[:a] + own[a + 1 :] for own in (spec.axes, rule.boundaries, rule.derivative)
            )
            rule = rule._replace(boundaries=boundaries, derivative=derivative)  # type: ignore[arg-type]
            spec = spec._replace(axes=axes, point_axes=axes, sampling=rule)  # type: ignore[arg-type]
            return spec, (np.delete(np.delete(matrices, a, -1), a, -2),)
    return spec, geometry


def probe(spec: Points) -> Points:
    """The least call that gives NaN, on zeros, at just the points that are undefined."""
    items = spec.items
    input_shape = items + (1,) * (len(spec.input_shape) - len(items))
    shape = [n if a in spec.point_axes or a < len(items) else 1 for a, n in enumerate(spec.shape)]
    rule = spec.sampling._replace(method=NEAREST, derivative=(0,) * len(spec.axes))
    return Points(
        input_shape, tuple(shape), dtypes.FLOAT32, spec.axes, spec.point_axes, spec.positions, rule
    )


def _imaginary_parts(backend: Backend, image: Array, values: Array) -> tuple[Array, Array]:
    """Of a real image, which takes no memory, and of complex values."""
    zero, part = backend.empty((1,), dtypes.native(image.dtype)), dtypes.component(values.dtype)
    backend.zero(zero)
    return (
        backend.view(zero, 0, image.shape, (0,) * image.ndim, zero.dtype),
        backend.view(values, part.itemsize, values.shape, values.strides, part),
    )


def _gather(
    backend: Backend, spec: Points, image: Array, geometry: Arrays, values: Array, in_float64: bool
) -> int:
    flags = 0
    if values.dtype.kind == "c" and image.dtype.kind != "c":
        if fills.has_imaginary_part(spec.fill):
            zeros, imaginary = _imaginary_parts(backend, image, values)
            part = spec._replace(fill=spec.fill.imag)
            flags = _gather(backend, part, zeros, geometry, imaginary, in_float64)
        else:
            backend.zero(values)
        values, spec = values.real, spec._replace(fill=spec.fill.real)
    if spec.sampling.method.is_prefiltered:
        # In float32, the filter's rounding would let a background into derivatives.
        dtype = dtypes.arithmetic(image.dtype, values.dtype)
        dtype = dtypes.FLOAT64 if in_float64 or any(spec.sampling.derivative) else dtype
        image, filtering = spline.coefficients(backend, spec, image, dtype)
        flags |= filtering
    return flags | backend.gather_points(spec, image, geometry, values, in_float64)


def _gather_with_room(
    backend: Backend, spec: Points, image: Array, geometry: Arrays, values: Array
) -> None:
    def compute(image: Array, values: Array, fill: Fill) -> int:
        return _gather(backend, spec._replace(fill=fill), image, geometry, values, True)

    overflow.mend(image, values, spec.fill, compute)


def _gather_listed(spec: Points, x: Array, coords: Any, values: Array) -> int:
    geometry = (coords,) if spec.positions.is_stacked else tuple(coords)
    return _cpu.gather_points(spec, x, by_axis(spec, geometry), values, False)


def shortcut(spec: Points, source: DType) -> Shortcut | None:
    """For a warp or a sample on the host."""
    method = spec.sampling.method
    if (
        method.is_prefiltered
        or method.has_footprint
        or not is_plain(spec.shape, spec.dtype, source)
    ):
        return None
    if spec.positions.kind == LISTED:
        return _gather_listed
    return None if len(spec.axes) == 3 else _cpu.warp


def apply(backend: Backend, spec: Points, x: Array, geometry: Arrays, out: Any) -> Array:
    arrays, result = by_axis(spec, geometry), None
    if out is None and len(spec.shape) <= check.MAX_NDIM:  # a small call would feel a Result
        values = backend.empty(spec.shape, spec.dtype)
    else:
        result = Result(backend, spec.shape, spec.dtype, out, x, geometry)
        values = result.target
    if len(spec.axes) == 3:
        spec, arrays = _without_idle_axis(spec, arrays)
    method = spec.sampling.method
    if values.size and method.has_footprint:
        footprints.gather(backend, spec, {IMAGE: x, VALUES: values}, arrays)
    elif values.size and _gather(backend, spec, x, arrays, values, False) and method.taps > 1:
        _gather_with_room(backend, spec, x, arrays, values)
    return result.deliver() if result else values


def adjoint(backend: Backend, spec: Points, gy: Array, geometry: Arrays, out: Any) -> Array:
    arrays = by_axis(spec, geometry)
    check.expect("gy.shape", gy.shape, "==", spec.shape)
    result = Result(backend, spec.input_shape, gy.dtype, out, gy, geometry, dense=True)
    if not gy.size:
        return result.zeros()
    if len(spec.axes) == 3:
        spec, arrays = _without_idle_axis(spec, arrays)
    if spec.sampling.method.has_footprint:
        footprints.scatter(backend, spec, gy, arrays, result.target)
        return result.deliver()

    def add(values: Array, image: Array, rows: range) -> int:
        return backend.scatter_points(spec, image, rows, arrays, values)

    band_axis = next((a for a in spec.axes if spec.input_shape[a] > 1), spec.axes[-1])
    sums.accumulate(backend, gy, result.target, band_axis, add)
    if spec.sampling.method.is_prefiltered:
        spline.transpose_in_place(backend, spec, result.target)
    return result.deliver()


def _differentiate(
    backend: Backend,
    spec: Points,
    gy: Array,
    image: Array,
    geometry: Arrays,
    by_geometry: Array,
    *how: bool,
) -> int:
    """`how` is the back end's last arguments."""
    fill, is_complex = spec.fill, image.dtype.kind == "c"
    if gy.dtype.kind == "c" and not is_complex and fills.has_imaginary_part(fill):
        # That part of the image is zero, and has only its edge to add. The two may cancel.
        parts = backend.empty((2, *by_geometry.shape), dtypes.FLOAT64)
        zeros, imaginary = _imaginary_parts(backend, image, gy)
        flags = _differentiate(backend, spec, gy.real, image, geometry, parts[0], *how)
        spec = spec._replace(fill=fill.imag)
        flags |= _differentiate(backend, spec, imaginary, zeros, geometry, parts[1], *how)
        separable.add_up(backend, parts, by_geometry[None])
        return flags
    if gy.dtype.kind != "c":
        spec = spec._replace(fill=fill.real)
    if is_complex != (gy.dtype.kind == "c"):
        gy, image = gy.real, image.real
    flags = 0
    if spec.sampling.method.is_prefiltered:
        image, flags = spline.coefficients(backend, spec, image, dtypes.FLOAT64)
    return flags | backend.differentiate_points(spec, image, geometry, gy, by_geometry, *how)


def _write_gradient(
    backend: Backend,
    spec: Points,
    gy: Array,
    x: Array,
    arrays: Arrays,
    target: Array,
    by_matrix: bool,
) -> None:
    def compute(image: Array, by_geometry: Array, fill: Fill) -> int:
        own = spec._replace(fill=fill)
        return _differentiate(backend, own, gy, image, arrays, by_geometry, by_matrix, True)

    if _differentiate(backend, spec, gy, x, arrays, target, by_matrix, False):
        overflow.mend(x, target, spec.fill, compute)


def _sum_gradients(
    backend: Backend,
    spec: Points,
    gy: Array,
    x: Array,
    arrays: Arrays,
    target: Array,
    by_matrix: bool,
) -> None:
    """By an argument that the items share: a few items at a time, in float64."""
    at_once, rank = min(max(_MOST_TERMS_HELD // target.size, 1), gy.shape[0]), len(spec.axes)
    terms = backend.empty((1 + at_once, *target.shape), dtypes.FLOAT64)
    total = backend.empty((1, *target.shape), dtypes.FLOAT64)
    backend.zero(total)
    for first in range(0, gy.shape[0], at_once):
        some = slice(first, first + at_once)
        image, fill = (
            a[some] if getattr(a, "shape", ())[:1] == spec.items else a for a in (x, spec.fill)
        )
        own = [a[some] if a.ndim > (rank if k < rank else 2) else a for k, a in enumerate(arrays)]
        part = spec._replace(input_shape=image.shape, shape=gy[some].shape, fill=fill)
        held = terms[: 1 + part.shape[0]]
        _write_gradient(backend, part, gy[some], image, tuple(own), held[1:], by_matrix)
        copies.copy(backend, total, held[:1])
        separable.add_up(backend, held, total)
    copies.copy(backend, total, target[None])


def gradient_like(spec: Points, geometry: Sequence[Shaped], by: int) -> Abstract:
    """It is like ``geometry[by]``. Listed arrays get one together, ``([items,] axes, *points)``."""
    if spec.positions.kind != LISTED:
        return Abstract(geometry[by].shape, dtypes.gradient_by(geometry[by]))
    shape = (*spec.items, len(spec.axes), *[spec.shape[a] for a in spec.point_axes])
    return Abstract(shape, dtypes.gradient_by(*geometry))


def gradient(
    backend: Backend, spec: Points, gy: Array, x: Array, geometry: Arrays, out: Any, by: int = 0
) -> Array:
    expect_slopes(spec)
    arrays, kind = by_axis(spec, geometry), spec.positions.kind
    check.expect("gy.shape", gy.shape, "==", spec.shape)
    shape, dtype = gradient_like(spec, geometry, by)
    result = Result(backend, shape, dtype, out, gy, (x, *geometry), dense=True)
    if not gy.size or spec.sampling.method.taps == 1:
        return result.zeros()
    by_matrix = kind >= AFFINE or by > 0
    if spec.items and kind >= FIELD and len(shape) == (2 if by_matrix else len(spec.axes) + 1):
        _sum_gradients(backend, spec, gy, x, arrays, result.target, by_matrix)
    else:
        _write_gradient(backend, spec, gy, x, arrays, result.target, by_matrix)
    return result.deliver()
