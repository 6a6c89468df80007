"""resize, sample, warp and deform with missing data or labels, and their adjoints."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._core import check, dtypes
from .._core.backend import Array, Arrays, Backend, Parts
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.footprints import (
    COVERAGE,
    DIVIDE,
    IMAGE,
    KEEP,
    MASK,
    MISSING,
    MULTIPLY,
    VALUES,
    WEIGHTS,
)
from .._core.specs import Missing, Points, Resizing
from . import footprints, plans, points, quotients, separable
from .plans import Operands
from .result import Result


class Outcome(NamedTuple):
    values: Array
    coverage: Array | None
    mask: Array | None


def _with_scale(missing: Missing, weights: Array | None) -> Missing:
    """Keeps products with extreme float64 weights in range. Those on a GPU are not read back."""
    if type(weights) is not np.ndarray or weights.dtype.char != "d" or not weights.size:
        return missing
    exponent = max(math.frexp(weights.max())[1], -1000)
    return missing._replace(weight_scale=2.0**-exponent) if abs(exponent) > 60 else missing


def _picked(backend: Backend, spec: Resizing, parts: Parts, operands: Operands) -> Parts:
    """Does nearest in `operands` on all but the last three of `parts`, and returns those."""
    for axis in list(parts)[:-3]:
        for k, array in operands.items():
            own = array.ndim + axis - len(spec.shape)
            if k <= MASK and own >= 0 and array.shape[own] == spec.input_shape[axis]:
                shape = check.with_lengths(array.shape, (own,), (spec.shape[axis],))
                picked = operands[k] = backend.empty(shape, dtypes.native(array.dtype))
                backend.resample(spec.scaling, False, array, picked, {own: parts[axis]}, False)
    return dict(list(parts.items())[-3:])


def _write(
    backend: Backend,
    spec: Points | Resizing,
    given: Operands,
    geometry: Arrays,
    missing: Missing,
    parts: Parts | None = None,
) -> None:
    operands = {k: array for k, array in given.items() if array is not None}
    if isinstance(spec, Points):
        footprints.gather(backend, spec, operands, geometry, missing)
        return
    parts = parts or separable.changed_axes(spec.input_shape, spec.shape)
    if missing.labels or (spec.method.taps == 1 and VALUES in operands and spec.dtype.kind != "c"):
        spec = spec._replace(scaling=spec.scaling.of_means)
        parts = _picked(backend, spec, parts, operands)
        footprints.vote_resized(backend, spec, parts, operands, missing)
    else:
        quotients.resize(backend, spec, parts, operands, missing)


def apply(
    backend: Backend,
    spec: Points | Resizing,
    missing: Missing,
    x: Array,
    weights: Array | None,
    mask: Array | None,
    geometry: Arrays,
    out: Any,
    covers: bool = False,
    masks: bool = False,
    parts: Parts | None = None,
) -> Outcome:
    """`weights` and `mask` broadcast to `x`. With `covers` and `masks`, the outcome has those.

    `parts` say where `x` and the result lie in larger arrays that are being resized.
    """
    by_axis = points.by_axis(spec, geometry) if isinstance(spec, Points) else ()
    inputs = tuple(array for array in (weights, mask, *geometry) if array is not None)
    result = Result(backend, spec.shape, spec.dtype, out, x, inputs)
    coverage = backend.empty(spec.shape, dtypes.arithmetic(x.dtype, spec.dtype)) if covers else None
    hidden = backend.empty(spec.shape, np.dtype(bool)) if masks else None
    if result.target.size:
        reads = {IMAGE: x, WEIGHTS: weights, MASK: mask}
        writes = {VALUES: result.target, COVERAGE: coverage, MISSING: hidden}
        _write(backend, spec, reads | writes, by_axis, _with_scale(missing, weights), parts)
    return Outcome(result.deliver(), coverage, hidden)


def _coverage(
    backend: Backend,
    spec: Points | Resizing,
    missing: Missing,
    weights: Array | None,
    geometry: Arrays,
    dtype: DType,
) -> Array:
    """With length 1 on the axes along which it cannot change."""
    ndim = len(spec.input_shape)
    varies = [n > 1 for n in (1,) * ndim + (() if weights is None else weights.shape)][-ndim:]
    if isinstance(spec, Points):
        axes, point_axes, varies[0] = spec.axes, spec.point_axes, varies[0] or bool(spec.items)
    else:
        axes = point_axes = tuple(separable.changed_axes(spec.input_shape, spec.shape))
    of_image = [a for a in range(ndim) if a not in axes]
    of_values = [a for a in range(len(spec.shape)) if a not in point_axes]
    flat = [pair for pair in zip(of_image, of_values, strict=True) if not varies[pair[0]]]

    def flattened(shape: Shape, side: int) -> Shape:
        return tuple(1 if a in [pair[side] for pair in flat] else n for a, n in enumerate(shape))

    spec = spec._replace(input_shape=flattened(spec.input_shape, 0), shape=flattened(spec.shape, 1))
    zero, coverage = backend.empty((16,), dtype), backend.empty(spec.shape, dtype)
    backend.zero(zero)  # more than one, since vector loads read on
    image = backend.view(zero, 0, spec.input_shape, (0,) * ndim, dtype)
    _write(backend, spec, {IMAGE: image, WEIGHTS: weights, COVERAGE: coverage}, geometry, missing)
    return coverage


def adjoint(
    backend: Backend,
    spec: Points | Resizing,
    missing: Missing,
    gy: Array,
    weights: Array | None,
    geometry: Arrays,
    out: Any,
) -> Array:
    """With f the plain operator, this is w f'(gy / f(w))."""
    by_axis = points.by_axis(spec, geometry) if isinstance(spec, Points) else ()
    check.expect("gy.shape", gy.shape, "==", spec.shape)
    inputs = geometry if weights is None else (weights, *geometry)
    result = Result(backend, spec.input_shape, gy.dtype, out, gy, inputs)
    if not gy.size:
        return result.zeros()
    is_wide = quotients.needs_float64(spec.method, missing, weights)
    real = dtypes.FLOAT64 if is_wide else dtypes.arithmetic(gy.dtype, gy.dtype)
    missing = _with_scale(missing, weights)
    coverage = _coverage(backend, spec, missing, weights, by_axis, real)
    scaled = backend.empty(spec.shape, dtypes.with_parts_of(gy.dtype, real))
    operands = {IMAGE: gy, WEIGHTS: coverage, VALUES: scaled}
    plans.elementwise(backend, KEEP if spec.method.sums else DIVIDE, spec.shape, operands)
    in_place = result.target if dtypes.native(result.target.dtype) == scaled.dtype else None
    if isinstance(spec, Points):
        sums = points.adjoint(backend, spec, scaled, geometry, in_place)
    else:
        sums = separable.adjoint(backend, spec, scaled, geometry, in_place)
    operands = {IMAGE: sums, WEIGHTS: weights, VALUES: result.target}
    plans.elementwise(backend, MULTIPLY, spec.input_shape, operands, missing)
    return result.deliver()
