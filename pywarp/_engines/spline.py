"""The prefilter from pixels to the coefficients of a spline of one pole, and its transpose."""

from __future__ import annotations

import functools
import math

import numpy as np

from .._core import dtypes
from .._core.backend import Array, Backend, Prefilter
from .._core.boundaries import CONSTANT, EDGE, REFLECT, WRAP, Boundary
from .._core.check import Shape
from .._core.methods import Floats
from .._core.specs import Sampling

# An edge's influence shrinks 3.7 times a pixel, so rows further in than this are all alike.
_EDGE_ROWS = 32


def _outside(boundary: Boundary, pole: float) -> tuple[float, float]:
    """The first coefficient outside, as multiples of the edge coefficient and of its neighbour.

    WRAP is solved as SYMMETRIC and then corrected, by the Sherman-Morrison formula.
    """
    beyond = {CONSTANT: (pole, 0.0), EDGE: (1 + pole, -pole), REFLECT: (0.0, 1.0)}
    return beyond.get(boundary, (1.0, 0.0))


@functools.cache
def _factors(length: int, pole: float, boundary: Boundary, transposed: bool) -> Floats:
    """Of the system whose rows are (1, -pole - 1 / pole, 1), scaled to sum to 1."""
    middle, outside = -pole - 1 / pole, _outside(boundary, pole)
    system = middle * np.eye(length) + np.eye(length, k=1) + np.eye(length, k=-1)
    for edge, neighbour in ((0, min(1, length - 1)), (length - 1, max(length - 2, 0))):
        system[edge, edge] += outside[0]
        system[edge, neighbour] += outside[1]
    if transposed:
        system = system.T
    factors = np.zeros((length, 4))
    for i in range(length):
        below = system[i, i - 1] if i else 0.0
        above = system[i, i + 1] if i + 1 < length else 0.0
        pivot = system[i, i] - below * factors[i - 1, 2]
        factors[i, :3] = np.array([middle + 2, below, above]) / pivot
    if boundary == WRAP:
        ends = np.eye(length)[0] - np.eye(length)[-1]
        response = np.linalg.solve(system, ends)
        factors[:, 3] = response / (1 - ends @ response)
    return factors


def prefilter(
    backend: Backend,
    array: Array,
    axes: Shape,
    rule: Sampling,
    fill: complex = 0,
    transposed: bool = False,
) -> int:
    """Filter a C-ordered, native array in place. Returns the flags."""
    is_complex = array.dtype.kind == "c"
    (pole,) = rule.method.poles
    flags, scale = 0, 1.0 if transposed else backend.spline_scale
    for axis, boundary in zip(axes, rule.boundaries, strict=True):
        length = array.shape[axis]
        pull = fill * (pole / (1 - pole)) if boundary == CONSTANT else 0.0
        factors = _factors(min(length, 2 * _EDGE_ROWS + 1), pole, boundary, transposed)
        plan = Prefilter(
            outer=math.prod(array.shape[:axis]),
            length=length,
            inner=math.prod(array.shape[axis + 1 :]) * (1 + is_complex),
            dtype=dtypes.component(array.dtype),
            factors=factors * (scale, 1, 1, 1),
            bias=(pull.real, pull.imag if is_complex else pull.real),
            cyclic=boundary == WRAP,
        )
        flags |= backend.prefilter(plan, array)
        fill, scale = fill * scale, 1.0
    return flags
