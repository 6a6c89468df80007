"""The prefilter by itself."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .._core import dtypes
from .._core.backend import Array, Backend
from .._core.boundaries import CONSTANT, EDGE, REFLECT, SYMMETRIC, UNMAPPED
from .._core.check import Shape
from .._core.methods import B_SPLINES
from .._core.specs import Filtering, Sampling
from .._engines import arrays, spline
from .._engines.result import Result
from . import _arguments
from ._arguments import Target

_ROUNDING = 2.0**-47  # of a solve, which must not take a whole number to the one below
_UNPADDED = {CONSTANT.code: REFLECT, EDGE.code: SYMMETRIC}


@np.errstate(invalid="ignore")
def _cast(backend: Backend, values: Array, target: Target) -> Array:
    """As NumPy casts, so integers are truncated."""
    result = Result(backend, target.shape, target.dtype, target.out, values, ())
    return result.deliver_from_host(_arguments.on_host(values).astype(target.dtype))


def _filtered(
    backend: Backend, x: Array, axes: Shape, order: int, mode: Any, target: Target
) -> Array:
    boundary = _arguments.boundary_of(mode)._replace(position_map=UNMAPPED)
    boundaries = (_UNPADDED.get(boundary.code, boundary),) * len(axes)
    rule = Sampling(B_SPLINES[order], boundaries, (0,) * len(axes))
    spec = Filtering(x.shape, x.shape, target.dtype, axes, rule)
    if target.dtype.kind in "fc":
        return spline.apply(backend, spec, x, (), target.out)
    values = _arguments.on_host(x)
    for axis in axes:  # SciPy truncates after each
        one = spec._replace(dtype=dtypes.FLOAT64, axes=(axis,))
        one = one._replace(sampling=rule._replace(boundaries=boundaries[:1]))
        values = spline.apply(arrays.HOST, one, values, (), None)
        values *= 1 + _ROUNDING
        values = _cast(arrays.HOST, np.trunc(values), target._replace(out=None))
    return _cast(backend, values, target)


def spline_filter1d(
    input: Array, order: int = 3, axis: int = -1, output: Any = np.float64, mode: str = "mirror"
) -> Array:
    """Find a spline's coefficients along one axis.

    Parameters
    ----------
    input, mode
        As in `map_coordinates`. Nothing is padded here, so "nearest" is "reflect", and
        "constant", "grid-constant" and "wrap" are "mirror".
    order : int
        The spline's degree, from 0 to 5. The first two only copy.
    axis : int
        The axis to filter.
    output : array or dtype
        The array to fill, which may be `input`, or the result's dtype.

    Returns
    -------
    array
        In the shape of `input`.

    Examples
    --------
    >>> from pywarp import ndimage
    >>> ndimage.spline_filter1d([0.0, 3.0, 0.0])
    array([-3.,  6., -3.])
    """
    order = _arguments.checked_order(order)
    backend, x = _arguments.adopted(input)
    target = _arguments.target(backend, x, x.shape, output, order < 2)
    if order < 2:
        return _cast(backend, x, target)
    if not -x.ndim <= operator.index(axis) < x.ndim:
        raise np.exceptions.AxisError(axis, x.ndim)
    return _filtered(backend, x, (int(axis) % x.ndim,), order, mode, target)


def spline_filter(
    input: Array, order: int = 3, output: Any = np.float64, mode: str = "mirror"
) -> Array:
    """Find a spline's coefficients, along every axis.

    Parameters
    ----------
    input, output, mode
        As in `spline_filter1d`.
    order : int
        The spline's degree, from 2 to 5.

    Returns
    -------
    array
        In the shape of `input`. The other functions take it with ``prefilter=False``.

    Examples
    --------
    >>> from pywarp import ndimage
    >>> ndimage.spline_filter([[0.0, 3.0, 0.0]])
    array([[-3.,  6., -3.]])
    """
    order = _arguments.checked_order(order, 2)
    backend, x = _arguments.adopted(input)
    target = _arguments.target(backend, x, x.shape, output)
    if not x.ndim:
        return _cast(backend, x, target)
    return _filtered(backend, x, tuple(range(x.ndim)), order, mode, target)
