"""warp, its adjoint and its matrix gradient."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._core import check, dtypes
from .._core.backend import Array, Arrays, Backend
from .._core.check import Shape
from .._core.errors import public, unmet
from .._core.specs import AFFINE, PROJECTIVE, Abstract, Points, Positions, Shaped
from .._cpu.common.recent import Recent
from .._engines import arrays, points
from . import missing, sampling

# By whether the matrix is square, and whether there is a stack of them.
_POSITIONS = [[Positions(kind, False), Positions(kind, True)] for kind in (AFFINE, PROJECTIVE)]


def spatial_axes(axes: object, ndim: int, matrix_shape: Shape) -> Shape:
    if len(matrix_shape) != 2:
        check.expect("matrix.ndim", len(matrix_shape), "in", (2, 3))
    rows, columns = int(matrix_shape[-2]), int(matrix_shape[-1])  # even if a tracer's
    rank = columns - 1
    if axes is None and rows == columns == ndim:
        hint = f"append a translation column, to make it {(ndim, ndim + 1)}"
        if rank >= 1:
            hint += (
                f"; or, if it is projective, use axes={tuple(range(rank))} for channels last, "
                f"axes={tuple(range(-rank, 0))} for channels first"
            )
        raise unmet(
            f"a matrix of {ndim + 1} columns for {ndim} spatial axes", (rows, columns), hint
        )
    if rank not in (1, 2, 3) or rows not in (rank, columns):
        raise unmet("matrix is (d, d + 1) or (d + 1, d + 1), with d from 1 to 3", (rows, columns))
    hint = "a square matrix is projective; an affine one needs a translation column"
    return check.spatial_axes(axes, ndim, rank, "matrix.shape[-1] - 1", hint * (rows == columns))


def spec(
    x: Shaped,
    matrix: Shaped,
    shape: Any,
    axes: Any,
    method: Any,
    boundary: Any,
    fill: Any,
    derivative: Any,
    dtype: Any,
    antialias: Any = False,
    name: str = "x.shape",
) -> Points:
    input_shape, own, matrix_shape = x.shape, x.dtype, matrix.shape
    spatial, is_stack = spatial_axes(axes, len(input_shape), matrix_shape), len(matrix_shape) == 3
    check.spatial_lengths(name, input_shape, spatial)
    whole, rank = input_shape, len(spatial)
    if is_stack:
        whole = sampling.with_items(input_shape, spatial, "matrix", matrix_shape[0], name)
    if shape is not None:
        whole = check.with_lengths(whole, spatial, check.lengths("shape", shape, rank))
    rule = sampling.rule(method, boundary, rank, own, derivative, antialias)
    dtype = sampling.result_dtype(own, rule.method, derivative, dtype)
    positions = _POSITIONS[int(matrix_shape[-2]) > rank][is_stack]
    fill = sampling.checked_fill(
        fill, dtype, input_shape, spatial, method * rule.method.is_prefiltered
    )
    return Points(input_shape, whole, dtype, spatial, spatial, positions, rule, fill)


_recent_spec = Recent(spec, 2, points.shortcut)


def _describe(
    matrix: Any, options: tuple[Any, ...], antialias: Any, backend: Backend, x: Shaped, dtype: Any
) -> tuple[Points, Shape, Arrays]:
    matrix = arrays.beside(backend, "matrix", matrix, dtypes.REAL, or_host=True)
    call = _recent_spec(x, matrix, *options, dtype, antialias)
    return call, call.axes, (matrix,)


def _onto(gy: Shaped, call: Points) -> Points:
    """The same call, with the output's lengths taken from `gy`."""
    check.expect("gy.ndim", len(gy.shape), "==", len(call.shape))
    check.spatial_lengths("gy.shape", gy.shape, call.axes)
    lengths = tuple([gy.shape[a] for a in call.axes])
    return Points(call.input_shape, check.with_lengths(call.shape, call.axes, lengths), *call[2:])


@public
def warp(
    x: Array,
    matrix: Array,
    shape: Sequence[int] | None = None,
    *,
    axes: Sequence[int] | None = None,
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
    """Apply an affine or projective map on one to three axes.

    This is `sample` at the positions that `matrix` gives, with no coordinate array in memory.
    A position within 1e-9 of a multiple of 0.5 is that multiple.

    Parameters
    ----------
    x : array
        Floating, complex or integer; or bool, with ``method="nearest"``.
    matrix : array
        From output index to input position, in array-axis order: ``(d, d + 1)`` if affine,
        ``(d + 1, d + 1)`` if projective, where a zero denominator means +inf. A stack of
        matrices gives each item along axis 0 its own; if that axis has length 1, each matrix
        takes the one image. It may stay on the host.
    shape : sequence of int, optional
        The output's length on each of `axes`; by default the input's.
    axes, method, boundary, fill, derivative, antialias, dtype
        As in `sample`. A derivative is by the position in the input.
    nodata, weights, min_valid, return_coverage, labels
        As in `sample`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        `x`, with `shape` on `axes`, and an item for each matrix of a stack. It is masked if `x` is.
    array
        The coverage, with `return_coverage`.

    Examples
    --------
    >>> pywarp.warp(np.array([[2.0, 4.0, 8.0]]), [[1, 0, 0], [0, 1, 0.5]])
    array([[3., 6., 4.]])
    """
    if (
        type(x) is np.ndarray
        and nodata is weights is min_valid is None
        and return_coverage is labels is False
    ):
        dtype = dtype if out is None else dtypes.requested(dtype, out)
        arguments = x, matrix, shape, axes, method, boundary, fill, derivative, dtype, antialias
        if (y := _recent_spec.result(arguments, out)) is not None:
            return y
        backend, x = arrays.first("x", x, dtypes.NUMERIC)
        matrix = arrays.beside(backend, "matrix", matrix, dtypes.REAL, or_host=True)
        call = _recent_spec(x, matrix, *arguments[2:])
        return points.apply(backend, call, x, (matrix,), out)
    describe = partial(_describe, matrix, (shape, axes, method, boundary, 0, derivative), antialias)
    given = missing.Keywords(nodata, weights, min_valid, return_coverage, labels)
    return missing.apply(x, method, fill, dtype, given, out, describe)


@public
def warp_backward(
    gy: Array,
    input_shape: Sequence[int],
    matrix: Array,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    weights: Array | None = None,
    min_valid: float | None = None,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `warp`. This is not the inverse warp.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    matrix, axes, method, boundary, derivative, antialias, weights, min_valid
        As in `warp`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`. An image that a stack shares gets their sum.

    Examples
    --------
    >>> pywarp.warp_backward(np.ones((1, 3)), (1, 3), [[1, 0, 0], [0, 1, 0.5]])
    array([[0.5, 1. , 1. ]])
    """
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    x = Abstract(check.input_shape(input_shape), gy.dtype)
    matrix = arrays.beside(backend, "matrix", matrix, dtypes.REAL, or_host=True)
    call = spec(
        x, matrix, None, axes, method, boundary, 0, derivative, None, antialias, "input_shape"
    )
    return missing.adjoint(backend, _onto(gy, call), gy, (matrix,), weights, min_valid, out)


@public
def warp_backward_matrix(
    gy: Array,
    x: Array,
    matrix: Array,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: complex | Array = 0,
    antialias: bool = False,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, warp(x, matrix)).real`` by the matrix.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, matrix, axes, method, boundary, fill, antialias
        As in `warp`, but antialiasing, "area" and "sum" are refused.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        In the shape of `matrix`, on the device of `gy`. It is summed in float64, and returned as
        float32 for a float16 or float32 matrix.

    Examples
    --------
    >>> x = np.array([[0.0, 1.0], [5.0, 6.0]])
    >>> pywarp.warp_backward_matrix(np.ones((1, 1)), x, [[1, 0, 0.5], [0, 1, 0.5]])
    array([[0., 0., 5.],
           [0., 0., 1.]])
    """
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    x = arrays.beside(backend, "x", x, dtypes.NUMERIC, method=method)
    matrix = arrays.beside(backend, "matrix", matrix, dtypes.REAL, or_host=True)
    call = spec(
        x, matrix, None, axes, method, boundary, fill, None, sampling.widest(x, gy), antialias
    )
    return points.gradient(backend, _onto(gy, call), gy, x, (matrix,), out)
