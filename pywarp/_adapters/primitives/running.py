"""A primitive on NumPy or CuPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core import check, dtypes
from ..._core.backend import Array, Arrays, Backend
from ..._core.check import Shape
from ..._core.errors import unmet
from ..._core.specs import AFFINE, FIELD, GRID, LISTED, Blocks, Points, Regions, Resizing
from ..._engines import arrays, missing
from ..._ops.missing import with_fill
from . import calls
from .calls import ADJOINT, APPLY, GRADIENT, WEIGH, Call, Operands

_ON_HOST = frozenset({np.ndarray, type(None)})


def _geometry_fits(spec: Any, shapes: list[Shape]) -> bool:
    if type(spec) is not Points:
        return shapes == [(spec.shape[0], 5)] * (type(spec) is Regions)
    kind, rank, items = spec.positions.kind, len(spec.axes), spec.items
    points = tuple(spec.shape[a] for a in spec.point_axes)
    if kind == GRID:
        return shapes == [(*items, *points, rank)]
    if kind == LISTED and not spec.positions.is_stacked:
        return len(shapes) == rank and all(check.broadcasts(s, items + points) for s in shapes)
    matrix = [(rows, rank + 1) for rows in (rank + (kind > AFFINE), rank + (kind != AFFINE))]
    choices: list[Any] = (
        [matrix] if kind >= AFFINE else [[(rank, *points)], matrix][: 1 + (kind == FIELD)]
    )
    return 0 < len(shapes) <= len(choices) and all(
        any(shape in (own, items + own) for own in options)
        for shape, options in zip(shapes, choices, strict=False)
    )


def expect_fitting(call: Call, operands: Operands) -> None:
    """A recorded graph may be run on other arrays than it was made for, and a back end trusts."""
    spec, (x, gy, *_, fill, weights) = call.spec, operands
    fits = (
        (x is None or x.shape == spec.input_shape)
        and (gy is None or gy.shape == spec.shape)
        and (
            not spec.items or spec.input_shape[0] in (1, *spec.items)
            if type(spec) is Points
            else True
        )
        and _geometry_fits(spec, [array.shape for array in operands.geometry])
        and all(a is None or check.broadcasts(a.shape, spec.input_shape) for a in (fill, weights))
        and all(a.dtype.kind != "c" for a in (*operands.geometry, weights) if a is not None)
        and (gy is None or gy.dtype.kind in "fc")
        and (type(spec) not in (Blocks, Regions) or operands.source.dtype == spec.dtype)
    )
    if not fits:
        found = [f"{a.dtype}{list(a.shape)}" for a in operands if a is not None]
        expected = f"the arrays that were traced, for {spec.input_shape} to {spec.shape}"
        raise unmet(expected, ", ".join(found), "trace again, or with dynamic shapes", call.name)
    if gy is None:
        dtypes.result(x.dtype, x.dtype, spec.dtype)
    if type(spec) is Resizing:
        axes = [a for a, n in enumerate(spec.shape) if n != spec.input_shape[a]]
    else:
        axes = getattr(spec, "axes", [2, 3])
    check.spatial_lengths("x.shape", spec.input_shape, axes)
    if type(spec) is not Points or spec.positions.kind >= FIELD:
        check.spatial_lengths("shape", spec.shape, axes)


def _channels_last(backend: Backend, shape: Shape, dtype: dtypes.DType) -> Array:
    array = backend.empty((shape[0], *shape[2:], shape[1]), dtype)
    return array.transpose((0, len(shape) - 1, *range(1, len(shape) - 1)))


def run(kind: str, call: Call, operands: Operands, out: Array | None = None) -> Arrays:
    """`out` is for the first result."""
    spec, rule, geometry, engine = call.spec, call.missing, operands.geometry, call.engine
    backend, source = arrays.HOST, operands.source
    if not _ON_HOST.issuperset(map(type, operands)):
        operator, names = call.operator, call.geometry_names(len(geometry))
        backend, source = arrays.first(operator.image, source, operator.family)
        geometry = tuple(map(operator.adopt, [backend] * len(names), names, geometry))
    if operands.fill is not None:
        spec, rule = with_fill(spec, rule, operands.x.dtype, (), operands.fill)
    if kind == GRADIENT:
        return (engine.gradient(backend, spec, source, operands.x, geometry, out, call.by),)
    if call.is_channels_last:
        shape, dtype = calls.results(kind, call, source.dtype, ())[0]
        out = (
            _channels_last(backend, shape, dtype)
            if calls.is_channels_last(kind, call, len(shape))
            else out
        )
    if kind == ADJOINT:
        return (engine.adjoint(backend, spec, source, geometry, out),)
    if rule is None:
        return (engine.apply(backend, spec, source, geometry, out),)
    weights, wants_all = operands.weights, kind == WEIGH
    if weights is not None:
        weights = arrays.beside(backend, "weights", weights, dtypes.REAL)
    outcome = missing.apply(
        backend, spec, rule, source, weights, None, geometry, out, wants_all, wants_all
    )
    return outcome[:1] if kind == APPLY else outcome
