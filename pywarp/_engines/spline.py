"""The prefilter that turns pixels into cubic B-spline coefficients, and its transpose."""

from __future__ import annotations

import functools
import math

import numpy as np

from .._core import dtypes
from .._core.backend import SPLINE_POLE, Array, Backend, Prefilter
from .._core.check import Shape
from .._core.methods import Floats

# An edge's influence shrinks 3.7 times a pixel, so rows further in than this are all alike.
_EDGE_ROWS = 32

# The first coefficient outside, as multiples of the edge coefficient and of its neighbour.
# "wrap" is solved as "symmetric" and then corrected, by the Sherman-Morrison formula.
_OUTSIDE = {
    "constant": (SPLINE_POLE, 0.0),
    "edge": (1 + SPLINE_POLE, -SPLINE_POLE),
    "symmetric": (1.0, 0.0),
    "reflect": (0.0, 1.0),
    "wrap": (1.0, 0.0),
}


@functools.cache
def _factors(length: int, boundary: str, transposed: bool) -> Floats:
    system = 4 * np.eye(length) + np.eye(length, k=1) + np.eye(length, k=-1)
    for edge, neighbour in ((0, min(1, length - 1)), (length - 1, max(length - 2, 0))):
        system[edge, edge] += _OUTSIDE[boundary][0]
        system[edge, neighbour] += _OUTSIDE[boundary][1]
    if transposed:
        system = system.T
    factors = np.zeros((length, 4))
    for i in range(length):
        below = system[i, i - 1] if i else 0.0
        above = system[i, i + 1] if i + 1 < length else 0.0
        factors[i, :3] = np.array([6, below, above]) / (system[i, i] - below * factors[i - 1, 2])
    if boundary == "wrap":
        ends = np.eye(length)[0] - np.eye(length)[-1]
        response = np.linalg.solve(system, ends)
        factors[:, 3] = response / (1 - ends @ response)
    return factors


def prefilter(
    backend: Backend,
    array: Array,
    axes: Shape,
    boundary: str,
    fill: complex = 0,
    transposed: bool = False,
) -> int:
    """Filter a C-ordered, native array in place. Returns the flags."""
    is_complex = array.dtype.kind == "c"
    pull = fill * (SPLINE_POLE - 1) / 6 if boundary == "constant" else 0.0
    flags, scale = 0, 1.0 if transposed else backend.spline_scale
    for axis in axes:
        length = array.shape[axis]
        factors = _factors(min(length, 2 * _EDGE_ROWS + 1), boundary, transposed)
        plan = Prefilter(
            outer=math.prod(array.shape[:axis]),
            length=length,
            inner=math.prod(array.shape[axis + 1 :]) * (1 + is_complex),
            dtype=dtypes.component(array.dtype),
            factors=factors * (scale, 1, 1, 1),
            bias=(pull.real, pull.imag if is_complex else pull.real),
            cyclic=boundary == "wrap",
        )
        flags |= backend.prefilter(plan, array)
        pull, scale = pull * scale, 1.0
    return flags
