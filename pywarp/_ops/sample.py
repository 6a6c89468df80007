"""sample, its adjoint and its coordinate gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import check, dtypes
from .._core.backend import Array, Backend, Coordinates
from .._core.check import Shape, Unmet, public
from .._engines import arrays as _arrays
from .._engines import points
from .._engines.points import Geometry


def _broadcast_shape(arrays: tuple[Array, ...]) -> Shape:
    shapes = [array.shape for array in arrays]
    if len(set(shapes)) == 1:
        return tuple(shapes[0])
    try:
        return np.broadcast_shapes(*shapes)
    except (ValueError, RuntimeError):
        raise Unmet("coords broadcast together", shapes) from None


def _transposing_hint(coords: Any) -> str:
    """For an argument that looks like a list of points."""
    hint, shape = "coords has one entry for each spatial axis", getattr(coords, "shape", ())[1:]
    if isinstance(coords, tuple | list) and coords and check.is_sequence(coords[0]):
        shape = getattr(coords[0], "shape", (len(coords[0]),))
    if not shape or not 1 <= shape[-1] <= 3:
        return hint
    mend = "numpy.asarray(coords).T" if len(shape) == 1 else "numpy.moveaxis(coords, -1, 0)"
    return f"{hint}; if its last axis holds each point, pass {mend}"


def _geometry(backend: Backend, name: str, shape: Shape, coords: Any, axes: object) -> Geometry:
    is_listed = isinstance(coords, tuple | list)
    if not is_listed:
        coords = _arrays.beside(backend, "coords", coords, dtypes.REAL)
        check.expect("coords.ndim", coords.ndim, ">=", 1)
    rank = len(coords)
    hint = "" if axes is None and rank == len(shape) <= 3 else _transposing_hint(coords)
    if not 1 <= rank <= 3:
        raise Unmet("1 <= len(coords) <= 3", rank, hint)
    arrays = tuple(
        _arrays.beside(backend, f"coords[{a}]", coords[a], dtypes.REAL)
        if is_listed
        else coords[a, ...]
        for a in range(rank)
    )
    spatial = check.spatial_axes(axes, len(shape), rank, "len(coords)", hint)
    check.spatial_lengths(name, shape, spatial)
    return points.geometry(shape, spatial, _broadcast_shape(arrays), Coordinates(arrays))


@public
def sample(
    x: Array,
    coords: Array | Sequence[Array],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str = "constant",
    fill: complex = 0,
    derivative: int | Sequence[int] | None = None,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Interpolate an array at any positions, on one to three axes.

    Parameters
    ----------
    x : array
        Floating, complex or integer; or bool, with ``method="nearest"``.
    coords : array or sequence of arrays
        Positions in array-axis order, with pixel centres at the integers: one ``(d, ...)``
        array, or `d` arrays that broadcast together. A NaN gives NaN (`fill` in an integer
        result). So does an infinity, except under "constant" and "edge".
    axes : sequence of int, optional
        The `d` spatial axes, ascending. Needed unless every axis is spatial.
    method : {"linear", "nearest", "cubic", "cubic_sharp", "lanczos3", "spline3"}
        The interpolation kernel.
    boundary : {"constant", "edge", "symmetric", "reflect", "wrap"}
        How `x` goes on beyond its edges, as in `numpy.pad`.
    fill : number
        The value outside, under "constant". The result's dtype must hold it.
    derivative : sequence of int, optional
        An order from 0 to 2 for each spatial axis: gives that partial derivative of the
        interpolant, right-handed at kinks. An integer image then gives float32.
    dtype : dtype, optional
        The result's dtype; by default that of `out`, else of `x`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        If the points have `d` axes, each takes the place of one of `axes`. Otherwise they all
        stand where the first of `axes` stood.

    Examples
    --------
    >>> x = np.array([[0.0, 1.0], [2.0, 3.0]])
    >>> pywarp.sample(x, ([0.5, 1.0], [0.5, 0.25]))
    array([1.5 , 2.25])
    >>> pywarp.sample(x, ([0.5], [0.5]), derivative=(1, 0))
    array([2.])
    """
    backend, x = _arrays.first("x", x, dtypes.NUMERIC, points.blends(method))
    where = _geometry(backend, "x.shape", x.shape, coords, axes)
    rule = points.sampling(method, boundary, len(where.axes), derivative)
    dtypes.expect_interpolable(x.dtype, method)
    default = x.dtype if derivative is None else dtypes.floating(x.dtype)
    dtype = dtypes.result(x.dtype, default, dtype, out)
    if derivative is not None and dtype.kind not in "fc":
        raise Unmet("a floating or complex result for a derivative", dtype)
    return points.gather(backend, x, where, rule, fill, dtype, out)


@public
def sample_backward(
    gy: Array,
    input_shape: Sequence[int],
    coords: Array | Sequence[Array],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str = "constant",
    derivative: int | Sequence[int] | None = None,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `sample`: spread values from the points onto the pixels.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    coords, axes, method, boundary, derivative
        As in `sample`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.sample_backward(np.ones(1), (3,), [[1.25]])
    array([0.  , 0.75, 0.25])
    """
    backend, gy = _arrays.first("gy", gy, dtypes.INEXACT)
    shape = check.input_shape(input_shape)
    where = _geometry(backend, "input_shape", shape, coords, axes)
    rule = points.sampling(method, boundary, len(where.axes), derivative)
    return points.scatter(backend, gy, shape, where, rule, out)


@public
def sample_backward_coords(
    gy: Array,
    x: Array,
    coords: Array | Sequence[Array],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str = "constant",
    fill: complex = 0,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, sample(x, coords)).real`` by the coordinates.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, coords, axes, method, boundary, fill
        As in `sample`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``(d, *points)``; float32 for float16 or float32 coordinates, else float64.
        An output whose `gy` is zero adds nothing, even if it is NaN.

    Examples
    --------
    >>> pywarp.sample_backward_coords(np.ones(2), np.array([0.0, 1.0, 4.0]), [[0.5, 1.5]])
    array([[1., 3.]])
    """
    backend, gy = _arrays.first("gy", gy, dtypes.INEXACT)
    x = _arrays.beside(backend, "x", x, dtypes.NUMERIC, blends=points.blends(method))
    where = _geometry(backend, "x.shape", x.shape, coords, axes)
    rule = points.sampling(method, boundary, len(where.axes))
    dtypes.expect_interpolable(x.dtype, method)
    shape = (len(where.axes), *(where.values_shape[a] for a in where.point_axes))
    return points.differentiate(backend, gy, x, where, rule, fill, shape, out)
