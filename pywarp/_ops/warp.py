"""warp, its adjoint and its matrix gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import check, dtypes
from .._core.backend import Array, Backend, Matrices
from .._core.check import Shape, Unmet, public
from .._engines import arrays, points
from .._engines.points import Geometry


def _spatial_axes(axes: object, ndim: int, rows: int, columns: int) -> Shape:
    rank = columns - 1
    if axes is None and rows == columns == ndim:
        hint = f"append a translation column, to make it {(ndim, ndim + 1)}"
        if rank >= 2:
            hint += (
                f"; or, if it is projective, use axes={tuple(range(rank))} for channels last, "
                f"axes={tuple(range(-rank, 0))} for channels first"
            )
        raise Unmet(
            f"a matrix of {ndim + 1} columns for {ndim} spatial axes", (rows, columns), hint
        )
    if rank not in (2, 3) or rows not in (rank, columns):
        raise Unmet("matrix is (d, d + 1) or (d + 1, d + 1), with d 2 or 3", (rows, columns))
    return check.spatial_axes(axes, ndim, rank, "matrix.shape[-1] - 1")


def matrix_and_axes(
    backend: Backend, name: str, input_shape: Shape, matrix: Array, axes: object
) -> tuple[Array, Shape]:
    matrix = arrays.beside(backend, "matrix", matrix, dtypes.REAL, or_host=True)
    check.expect("matrix.ndim", matrix.ndim, "in", (2, 3))
    spatial = _spatial_axes(axes, len(input_shape), *matrix.shape[-2:])
    check.spatial_lengths(name, input_shape, spatial)
    if matrix.ndim == 3:
        if spatial[0] == 0:
            raise Unmet("axis 0 is not spatial, for a stack of matrices", f"axes == {spatial}")
        check.expect("matrix.shape[0]", len(matrix), "==", input_shape[0], f"{name}[0]")
    if isinstance(matrix, np.ndarray) and matrix.size:
        for extreme in (matrix.min(), matrix.max()):
            if not np.isfinite(extreme):
                raise Unmet("matrix is finite", extreme)
    return matrix, spatial


def output_lengths(input_shape: Shape, axes: Shape, shape: object) -> Shape:
    if shape is None:
        return tuple(input_shape[a] for a in axes)
    return check.spatial_shape("shape", shape, len(axes))


def _geometry(input_shape: Shape, matrix: Array, axes: Shape, lengths: Shape) -> Geometry:
    return points.geometry(input_shape, axes, lengths, Matrices(matrix), matrix.ndim == 3)


def _geometry_of(gy: Array, input_shape: Shape, matrix: Array, axes: Shape) -> Geometry:
    check.expect("gy.ndim", gy.ndim, "==", len(input_shape))
    check.spatial_lengths("gy.shape", gy.shape, axes)
    return _geometry(input_shape, matrix, axes, tuple(gy.shape[a] for a in axes))


@public
def warp(
    x: Array,
    matrix: Array,
    shape: Sequence[int] | None = None,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str = "constant",
    fill: complex = 0,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Apply an affine or projective map on two or three axes.

    This is `sample` at the positions that `matrix` gives, with no coordinate array in memory.
    A position within 1e-9 of a multiple of 0.5 is that multiple.

    Parameters
    ----------
    x : array
        Floating, complex or integer; or bool, with ``method="nearest"``.
    matrix : array
        From output index to input position, in array-axis order: ``(d, d + 1)`` if affine,
        ``(d + 1, d + 1)`` if projective, where a zero denominator means +inf. A stack of
        ``x.shape[0]`` matrices gives each item its own. It may stay on the host.
    shape : sequence of int, optional
        The output's length on each of `axes`; by default the input's.
    axes, method, boundary, fill, dtype
        As in `sample`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        `x`, with `shape` on `axes`.

    Examples
    --------
    >>> pywarp.warp(np.array([[2.0, 4.0, 8.0]]), [[1, 0, 0], [0, 1, 0.5]])
    array([[3., 6., 4.]])
    """
    backend, x = arrays.first("x", x, dtypes.NUMERIC, points.blends(method))
    matrix, spatial = matrix_and_axes(backend, "x.shape", x.shape, matrix, axes)
    where = _geometry(x.shape, matrix, spatial, output_lengths(x.shape, spatial, shape))
    rule = points.sampling(method, boundary, len(spatial))
    dtypes.expect_interpolable(x.dtype, method)
    dtype = dtypes.result(x.dtype, x.dtype, dtype, out)
    return points.gather(backend, x, where, rule, fill, dtype, out)


@public
def warp_backward(
    gy: Array,
    input_shape: Sequence[int],
    matrix: Array,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str = "constant",
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `warp`. This is not the inverse warp.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    matrix, axes, method, boundary
        As in `warp`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.warp_backward(np.ones((1, 3)), (1, 3), [[1, 0, 0], [0, 1, 0.5]])
    array([[0.5, 1. , 1. ]])
    """
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    shape = check.input_shape(input_shape)
    matrix, spatial = matrix_and_axes(backend, "input_shape", shape, matrix, axes)
    where = _geometry_of(gy, shape, matrix, spatial)
    rule = points.sampling(method, boundary, len(spatial))
    return points.scatter(backend, gy, shape, where, rule, out)


@public
def warp_backward_matrix(
    gy: Array,
    x: Array,
    matrix: Array,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str = "constant",
    fill: complex = 0,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, warp(x, matrix)).real`` by the matrix.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, matrix, axes, method, boundary, fill
        As in `warp`.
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
    x = arrays.beside(backend, "x", x, dtypes.NUMERIC, blends=points.blends(method))
    matrix, spatial = matrix_and_axes(backend, "x.shape", x.shape, matrix, axes)
    where = _geometry_of(gy, x.shape, matrix, spatial)
    rule = points.sampling(method, boundary, len(spatial))
    dtypes.expect_interpolable(x.dtype, method)
    return points.differentiate(backend, gy, x, where, rule, fill, matrix.shape, out)
