"""What the specs of sample, warp, deform, grid_sample and the image samplers share."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import check, dtypes, fills
from .._core.boundaries import BOUNDARIES, Boundary
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.errors import unmet
from .._core.fills import Fill
from .._core.methods import SAMPLING_METHODS, STRETCHED, Method
from .._core.specs import Sampling, Shaped

_PLAIN = {
    (name, boundary.name, rank): Sampling(method, (boundary,) * rank, (0,) * rank)
    for name, method in SAMPLING_METHODS.items()
    for boundary in BOUNDARIES.values()
    for rank in (1, 2, 3)
}


def _boundaries(boundary: Any, rank: int) -> tuple[Boundary, ...]:
    if not check.is_sequence(boundary):
        return (BOUNDARIES[check.choice("boundary", boundary, BOUNDARIES)],) * rank
    if len(boundary) != rank:
        raise unmet(f"boundary is one name, or one for each of {rank} axes", repr(boundary))
    return tuple(
        BOUNDARIES[check.choice(f"boundary[{a}]", name, BOUNDARIES)]
        for a, name in enumerate(boundary)
    )


def _antialiased(method: Method) -> Method:
    if method.taps == 1 or method.has_footprint:
        return method
    if method not in STRETCHED:
        raise unmet("antialias == False for a spline", repr(method.name), 'use "cubic"')
    return STRETCHED[method]


def rule(
    method: Any,
    boundary: Any,
    rank: int,
    dtype: DType,
    derivative: object = None,
    antialias: object = False,
) -> Sampling:
    """For an image of `dtype`."""
    try:
        plain = _PLAIN[method, boundary, rank]
    except (KeyError, TypeError):
        own = SAMPLING_METHODS[check.choice("method", method, SAMPLING_METHODS)]
        plain = Sampling(own, _boundaries(boundary, rank), (0,) * rank)
    if dtype.kind == "b":
        dtypes.expect_interpolable(dtype, method)
    if plain.method.weights is None and rank > 2:
        hint = 'use "linear" with antialias=True, or resize'
        raise unmet(f"one or two spatial axes for {method!r}", rank, hint)
    if antialias is not False and check.flag("antialias", antialias):
        plain = plain._replace(method=_antialiased(plain.method))
    if derivative is None:
        return plain
    if plain.method.has_footprint:
        raise unmet(f"derivative is None for {plain.method.name!r}", derivative)
    orders = check.integers("derivative", derivative)
    if len(orders) != rank or min(orders) < 0 or max(orders) > 2:
        raise unmet(f"derivative has an order from 0 to 2 for each of {rank} axes", orders)
    return plain._replace(derivative=orders)


def expect_neighbours(method: Method, lengths: Shape, rank: int) -> None:
    """A footprint comes from the positions around an output's own."""
    if method.has_footprint and (len(lengths) != rank or min(lengths) < 2):
        raise unmet(f"points on {rank} axes, each at least 2 long, for {method.name!r}", lengths)


def result_dtype(own: DType, method: Method, derivative: object, dtype: Any) -> DType:
    if derivative is None:
        return dtypes.result(
            own, dtypes.FLOAT64 if method.sums and own.kind in "iu" else own, dtype
        )
    result = dtypes.result(own, dtypes.floating(own), dtype)
    if result.kind not in "fc":
        raise unmet("a floating or complex result for a derivative", result)
    return result


def with_items(input_shape: Shape, axes: Shape, stack: str, count: int, name: str) -> Shape:
    """`input_shape`, with one image for each of the `count` items of the argument `stack`."""
    if axes[0] == 0:
        raise unmet(
            f"axis 0 is not spatial, since {stack} is a stack",
            f"axes == {axes}",
            "to put one image under each, pass x[None] and count its axes from there",
        )
    if input_shape[0] != 1:
        check.expect(f"{stack}.shape[0]", count, "==", input_shape[0], f"{name}[0]")
    return (count, *input_shape[1:])


def checked_fill(value: object, dtype: DType, shape: Shape, axes: Shape, filterer: str) -> Fill:
    """`filterer` names what prefilters the image, or is empty."""
    fill = fills.checked(0 if value is None else value, dtype, shape, axes)
    if filterer and not np.isfinite(fill).all():
        expected = f"a finite fill for {filterer!r}"
        raise unmet(expected, fill, "the prefilter would spread it everywhere")
    return fill


def with_points(input_shape: Shape, axes: Shape, points: Shape) -> tuple[Shape, Shape]:
    """The shape of the values, and where the axes of the points stand in it."""
    if len(points) == len(axes):
        return check.with_lengths(input_shape, axes, points), axes
    start = axes[0]
    rest = [length for a, length in enumerate(input_shape) if a > start and a not in axes]
    return (*input_shape[:start], *points, *rest), tuple(range(start, start + len(points)))


def widest(x: Shaped, gy: Shaped) -> DType:
    """The dtype in which a gradient by position sees the forward result."""
    return np.result_type(dtypes.arithmetic(x.dtype, gy.dtype), x.dtype, gy.dtype)
