"""sample, its adjoint and its coordinate gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import check, dtypes
from .._core.backend import Array, Arrays, Backend
from .._core.check import Shape
from .._core.errors import public, unmet
from .._core.specs import LISTED, Abstract, Points, Positions, Shaped
from .._cpu.common.recent import Recent
from .._engines import arrays, points
from . import missing, sampling

_SEPARATE, _STACKED = Positions(LISTED), Positions(LISTED, is_stacked=True)


def _broadcast_shape(coords: tuple[Shaped, ...]) -> Shape:
    shapes = [array.shape for array in coords]
    if type(coords[0]) is not Abstract and shapes.count(shapes[0]) == len(shapes):
        return tuple(shapes[0])
    ndim = max(map(len, shapes))
    columns = zip(*[(1,) * (ndim - len(shape)) + tuple(shape) for shape in shapes], strict=True)
    whole = tuple([next((n for n in own if type(n) is not int or n != 1), 1) for own in columns])
    if not all(check.broadcasts(shape, whole) for shape in shapes):
        raise unmet("coords broadcast together", shapes)
    return whole


def _transposing_hint(coords: Any) -> str:
    """For an argument that looks like a list of points."""
    hint, shape = "coords has one entry for each spatial axis", getattr(coords, "shape", ())[1:]
    if not hasattr(coords, "shape") and coords:
        first = coords[0]
        shape = getattr(first, "shape", (len(first),) if check.is_sequence(first) else ())
    if not shape or type(shape[-1]) is not int or not 1 <= shape[-1] <= 3:
        return hint
    mend = "numpy.asarray(coords).T" if len(shape) == 1 else "numpy.moveaxis(coords, -1, 0)"
    return f"{hint}; if its last axis holds each point, pass {mend}"


def expect_rank(rank: int, coords: Any) -> None:
    if not 1 <= rank <= 3:
        raise unmet("1 <= len(coords) <= 3", rank, _transposing_hint(coords))


def adopted(backend: Backend, coords: Any) -> tuple[Any, Arrays]:
    """The coordinates as the spec takes them, and as the engine does."""
    if not isinstance(coords, tuple | list):
        array = arrays.beside(backend, "coords", coords, dtypes.REAL)
        return array, (array,)
    expect_rank(len(coords), coords)  # before a long list of points is converted
    each = tuple(
        [arrays.beside(backend, f"coords[{a}]", own, dtypes.REAL) for a, own in enumerate(coords)]
    )
    return each, each


def spec(
    x: Shaped,
    coords: Shaped | tuple[Shaped, ...],
    axes: Any,
    method: Any,
    boundary: Any,
    fill: Any,
    derivative: Any,
    dtype: Any,
    antialias: Any = False,
    name: str = "x.shape",
) -> Points:
    input_shape, own = x.shape, x.dtype
    if type(coords) is tuple:
        rank, positions = len(coords), _SEPARATE
    else:
        check.expect("coords.ndim", len(coords.shape), ">=", 1)  # type: ignore[union-attr]
        rank, positions = int(coords.shape[0]), _STACKED  # type: ignore[union-attr]
    expect_rank(rank, coords)
    hint = "" if axes is None and rank == len(input_shape) else _transposing_hint(coords)
    spatial = check.spatial_axes(axes, len(input_shape), rank, "len(coords)", hint)
    check.spatial_lengths(name, input_shape, spatial)
    lengths = _broadcast_shape(coords) if type(coords) is tuple else coords.shape[1:]  # type: ignore[union-attr]
    shape, point_axes = sampling.with_points(input_shape, spatial, lengths)
    rule = sampling.rule(method, boundary, rank, own, derivative, antialias)
    sampling.expect_neighbours(rule.method, lengths, rank)
    dtype = sampling.result_dtype(own, rule.method, derivative, dtype)
    fill = sampling.checked_fill(
        fill, dtype, input_shape, spatial, method * rule.method.is_prefiltered
    )
    return Points(input_shape, shape, dtype, spatial, point_axes, positions, rule, fill)


_recent_spec = Recent(spec, 2, points.shortcut)


@public
def sample(
    x: Array,
    coords: Array | Sequence[Array],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: complex | Array | None = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Array | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
    out: Array | None = None,
) -> Any:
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
    method : str
        "nearest", "linear", "cubic", "cubic_sharp" or "lanczos3"; "spline2" to "spline5", which
        prefilter; or "bspline2" to "bspline5", which take `x` as coefficients. On one or two axes,
        "area" is the mean over an output's footprint, and "sum" its total, which keeps flux.
    boundary : {"constant", "edge", "symmetric", "reflect", "wrap"}
        How `x` goes on beyond its edges, as in `numpy.pad`. A tuple has one for each axis.
    fill : number or array, optional
        The value outside, under "constant": 0 by default. The result's dtype must hold it. An
        array, such as a colour, broadcasts to ``x.shape`` without its spatial axes. With missing
        data it is the value of a missing output: by default `nodata`, else NaN or an integer 0.
    derivative : sequence of int, optional
        An order from 0 to 2 for each spatial axis: gives that partial derivative of the
        interpolant, right-handed at kinks. An integer image then gives float32.
    antialias : bool
        Stretch a linear, cubic or Lanczos kernel where the positions spread, up to 64 times.
        For this, "area" and "sum", the points must have `d` axes, each at least 2 long.
    nodata : number, optional
        Pixels of this value, which may be NaN, are missing. So are masked pixels, those of no
        weight, and the outside under "constant". The others are blended without them.
    weights : array, optional
        Not negative, and broadcast to `x`. Bool for "sum", cubic and Lanczos.
    min_valid : float, optional
        An output is missing if less of its kernel lies on valid pixels: 0.5, or 0 for "sum".
    return_coverage : bool
        Also return the resampled weights, which are 0 where an output is missing.
    labels : bool
        Give the value that has the most weight, and never a blend. The least wins a tie.
    dtype : dtype, optional
        The result's dtype; by default that of `out`, else of `x` (float64 for a sum of integers).
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        If the points have `d` axes, each takes the place of one of `axes`. Otherwise they all
        stand where the first of `axes` stood. It is masked if `x` is.
    array
        The coverage, with `return_coverage`.

    Examples
    --------
    >>> x = np.array([[0.0, 1.0], [2.0, 3.0]])
    >>> pywarp.sample(x, ([0.5, 1.0], [0.5, 0.25]))
    array([1.5 , 2.25])
    >>> pywarp.sample(x, ([0.5], [0.5]), derivative=(1, 0))
    array([2.])
    >>> pywarp.sample(x, ([0.5], [0.5]), nodata=3)
    array([1.])
    """
    if (
        type(x) is np.ndarray
        and nodata is weights is min_valid is None
        and return_coverage is labels is False
    ):
        dtype = dtype if out is None else dtypes.requested(dtype, out)
        options = axes, method, boundary, fill, derivative, dtype, antialias
        if (y := _recent_spec.result((x, coords, *options), out)) is not None:
            return y
        backend, x = arrays.first("x", x, dtypes.NUMERIC)
        listed, geometry = adopted(backend, coords)
        return points.apply(backend, _recent_spec(x, listed, *options), x, geometry, out)

    def describe(backend: Backend, x: Shaped, dtype: Any) -> tuple[Points, Shape, Arrays]:
        given, geometry = adopted(backend, coords)
        call = spec(x, given, axes, method, boundary, 0, derivative, dtype, antialias)
        return call, call.axes, geometry

    given = missing.Keywords(nodata, weights, min_valid, return_coverage, labels)
    return missing.apply(x, method, fill, dtype, given, out, describe)


@public
def sample_backward(
    gy: Array,
    input_shape: Sequence[int],
    coords: Array | Sequence[Array],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    weights: Array | None = None,
    min_valid: float | None = None,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `sample`: spread values from the points onto the pixels.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    coords, axes, method, boundary, derivative, antialias, weights, min_valid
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
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    x = Abstract(check.input_shape(input_shape), gy.dtype)
    coords, geometry = adopted(backend, coords)
    call = spec(x, coords, axes, method, boundary, 0, derivative, None, antialias, "input_shape")
    return missing.adjoint(backend, call, gy, geometry, weights, min_valid, out)


@public
def sample_backward_coords(
    gy: Array,
    x: Array,
    coords: Array | Sequence[Array],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: complex | Array = 0,
    antialias: bool = False,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, sample(x, coords)).real`` by the coordinates.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, coords, axes, method, boundary, fill, antialias
        As in `sample`, but antialiasing, "area" and "sum" are refused.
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
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    x = arrays.beside(backend, "x", x, dtypes.NUMERIC, method=method)
    coords, geometry = adopted(backend, coords)
    call = spec(x, coords, axes, method, boundary, fill, None, sampling.widest(x, gy), antialias)
    return points.gradient(backend, call, gy, x, geometry, out)
