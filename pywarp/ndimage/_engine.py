"""Gives a call to the points engine, with SciPy's rules for positions and rounding."""

from __future__ import annotations

import numpy as np

from .._core import dtypes
from .._core.backend import Array, Arrays
from .._core.boundaries import CONSTANT, CUT, EDGE
from .._core.check import MAX_LENGTH, Shape
from .._core.methods import NEAREST
from .._core.specs import AFFINE, LISTED, Points, Positions, Sampling
from .._engines import points
from ._arguments import Source, Target

MOST_AXES = 3
BY_COORDINATES = Positions(LISTED, is_stacked=True, snap=0)
BY_MATRIX = Positions(AFFINE, snap=0)
_IDENTITY, _OUTSIDE = np.array([[1.0, 0]]), np.array([[0, -1.0]])


def spec(
    source: Source, target: Target, axes: Shape, point_axes: Shape, positions: Positions
) -> Points:
    _, x, method, boundary, fill, added = source
    if max(x.shape + target.shape) > MAX_LENGTH:
        raise RuntimeError(f"an axis is longer than {MAX_LENGTH}: {x.shape} to {target.shape}")
    rule = Sampling(method, (EDGE,) * added + (boundary,) * (len(axes) - added), (0,) * len(axes))
    is_nan = method.taps > 1 and not boundary.repeats and boundary.position_map != CUT
    return Points(
        x.shape,
        target.shape,
        target.dtype,
        axes,
        point_axes,
        positions,
        rule,
        fill,
        not is_nan,
        True,
    )


def run(
    source: Source,
    target: Target,
    axes: Shape,
    point_axes: Shape,
    positions: Positions,
    geometry: Arrays,
) -> Array:
    call = spec(source, target, axes, point_axes, positions)
    return points.apply(source.backend, call, source.x, geometry, target.out)


def copied(source: Source, target: Target) -> Array:
    """The image as it is, rounded if need be."""
    last = (source.x.ndim - 1,)
    source = source._replace(method=NEAREST, boundary=EDGE)
    return run(source, target, last, last, BY_MATRIX, (_IDENTITY,))


def without_pixels(source: Source, target: Target) -> Array:
    """Everything is outside an empty image."""
    backend, x, boundary = source.backend, source.x, source.boundary
    if all(target.shape) and boundary.code != CONSTANT.code and boundary.position_map != CUT:
        raise ValueError(f"an input of shape {x.shape} has no pixel for this mode to repeat")
    pixel = backend.empty((1,), dtypes.native(x.dtype))
    backend.zero(pixel)
    shape, last = (*target.shape[:-1], 1), (len(target.shape) - 1,)
    image = backend.view(pixel, 0, shape, (0,) * len(shape), pixel.dtype)
    source = source._replace(x=image, method=NEAREST, boundary=CONSTANT)
    return run(source, target, last, last, BY_MATRIX, (_OUTSIDE,))
