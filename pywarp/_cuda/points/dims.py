"""The dimensions of a call of the points engine, with their strides in each array."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._core import dtypes
from ..._core.backend import Array, Arrays
from ..._core.check import Shape
from ..._core.dtypes import DType
from ..._core.specs import AFFINE, FIELD, Points, Sampling
from ..common.cache import bounded
from ..common.layout import Layout, layout_of


class Dim(NamedTuple):
    """A stride is 0 in an array that lacks the dimension."""

    length: int
    image: int
    values: int
    coords: Shape = ()


@dataclass(frozen=True, eq=False)
class Plan:
    """It speaks of real dtypes only: a complex array has a last dimension of two."""

    spatial: tuple[Dim, ...]  # one to three axes of the image
    items: Dim  # each item has its own image and its own positions
    points: tuple[
        Dim, ...
    ]  # at least one; under a matrix or a field, exactly the output's spatial axes
    row: int  # the length of the last axis of the points, before it was merged with others
    channels: tuple[Dim, ...]  # at least one, outermost first; they share positions
    image_dtype: DType
    values_dtype: DType
    coords_dtypes: tuple[DType, ...]
    arithmetic: DType
    sampling: Sampling
    snap: float
    rounds_away: bool
    prepared: dict[Any, Any] = field(default_factory=dict)  # its launches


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
    is_indexed: bool,
    rule: Sampling,
    snap: float,
    rounds_away: bool,
    in_float64: bool,
) -> Plan:
    own_axes = (0,) * per_item + point_axes
    strides = [_broadcast_strides(array, len(own_axes)) for array in coords]
    points = [
        Dim(values[0][a], 0, values[1][a], tuple(row[k] for row in strides))
        for k, a in enumerate(own_axes)
    ]
    single = Dim(1, 0, 0, (0,) * len(coords))
    items = points.pop(0)._replace(image=_broadcast_strides(image, 0)[0]) if per_item else single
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
    if image[2].kind == "c":
        channels.append(Dim(2, image_dtype.itemsize, values_dtype.itemsize))
    return Plan(
        spatial=tuple(Dim(image[0][a], image[1][a], 0) for a in axes),
        items=items,
        points=tuple(points) if is_indexed else _merged(points, single),
        row=next((dim.length for dim in reversed(points) if dim.length > 1), 1),
        channels=_merged(channels, Dim(1, 0, 0)),
        image_dtype=image_dtype,
        values_dtype=values_dtype,
        coords_dtypes=tuple(array[2] for array in coords),
        arithmetic=dtypes.FLOAT64 if in_float64 else dtypes.arithmetic(image_dtype, values_dtype),
        sampling=rule,
        snap=snap,
        rounds_away=rounds_away,
    )


def plan_for(spec: Points, image: Array, geometry: Arrays, values: Array, in_float64: bool) -> Plan:
    positions = spec.positions
    coords = tuple(map(layout_of, geometry[: len(spec.axes)])) if positions.kind < AFFINE else ()
    where = spec.axes, spec.point_axes, positions.per_item, positions.kind >= FIELD
    how = spec.sampling, positions.snap, spec.rounds_away, in_float64
    return _plan(layout_of(image), layout_of(values), coords, *where, *how)
