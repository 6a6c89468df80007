"""resize, its adjoint and warp on Dask arrays, chunked along any axes.

The functions have the signatures of their namesakes in `pywarp`, less `out`, and give the same
results up to rounding. They do not take missing data, labels, or footprints in `warp`.
Each output chunk depends only on the input chunks that have weight in it.
Arguments are checked at once; nothing is computed until Dask is asked to.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

try:
    from dask.array import Array
except ImportError as error:
    raise ImportError(
        "pywarp.dask needs Dask, the 'dask' extra of pywarp-ops. "
        'In a clone of pywarp, run: pip install ".[dask]"'
    ) from error

from ._adapters.dask import chunks, resizing, warping
from ._core import dtypes
from ._core.errors import public, unmet
from ._engines import arrays, points
from ._ops import resize as resize_op
from ._ops import warp as warp_op

__all__ = ["resize", "resize_backward", "warp"]


@public
def resize(
    x: Array,
    shape: int | Sequence[int],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool = False,
    dtype: Any = None,
) -> Array:
    """Change the length of any axes of a Dask array.

    Parameters
    ----------
    x : dask.array.Array
        With NumPy chunks of known size.
    shape, axes, method, antialias, align_corners, dtype
        As in `pywarp.resize`.

    Returns
    -------
    dask.array.Array
        `x`, with `shape` on `axes`. Its chunks there are even, and scaled like the array.

    Examples
    --------
    >>> import dask.array, pywarp.dask
    >>> x = dask.array.from_array(np.array([0.0, 9.0, 0.0]), chunks=1)
    >>> pywarp.dask.resize(x, (2,), method="area").compute()
    array([3., 3.])
    """
    chunks.expect_array("x", x, dtypes.NUMERIC)
    spec = resize_op.spec(x, shape, axes, method, antialias, align_corners, dtype)
    return resizing.resized(x, spec.shape, spec.scaling, False, spec.dtype)


@public
def resize_backward(
    gy: Array,
    input_shape: Sequence[int],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool = False,
) -> Array:
    """Apply the exact adjoint of `resize` to a Dask array.

    Parameters
    ----------
    gy : dask.array.Array
        The gradient by the forward result, with NumPy chunks of known size.
    input_shape, axes, method, antialias, align_corners
        As in `pywarp.resize_backward`.

    Returns
    -------
    dask.array.Array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> import dask.array, pywarp.dask
    >>> pywarp.dask.resize_backward(dask.array.ones(4, chunks=2), (2,)).compute()
    array([2., 2.])
    """
    chunks.expect_array("gy", gy, dtypes.INEXACT)
    spec = resize_op.adjoint_spec(gy, input_shape, axes, method, antialias, align_corners)
    return resizing.resized(gy, spec.input_shape, spec.scaling, True, spec.dtype)


@public
def warp(
    x: Array,
    matrix: Any,
    shape: Sequence[int] | None = None,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = 0,
    derivative: int | Sequence[int] | None = None,
    dtype: Any = None,
) -> Array:
    """Apply an affine or projective map to one to three axes of a Dask array.

    Parameters
    ----------
    x : dask.array.Array
        With NumPy chunks of known size.
    matrix : numpy.ndarray
        As in `pywarp.warp`. It shapes the graph, so it cannot be lazy.
    shape, axes, method, boundary, fill, derivative, dtype
        As in `pywarp.warp`, but "spline2" to "spline5" need one chunk along each spatial axis.

    Returns
    -------
    dask.array.Array
        `x`, with `shape` on `axes`. Its chunks there are even, and about as large as those of `x`.

    Examples
    --------
    >>> import dask.array, pywarp.dask
    >>> x = dask.array.from_array(np.array([[2.0, 4.0, 8.0]]), chunks=1)
    >>> pywarp.dask.warp(x, [[1, 0, 0], [0, 1, 0.5]]).compute()
    array([[3., 6., 4.]])
    """
    chunks.expect_array("x", x, dtypes.NUMERIC)
    matrix = arrays.beside(arrays.HOST, "matrix", matrix, dtypes.REAL)
    spec = warp_op.spec(x, matrix, shape, axes, method, boundary, fill, derivative, dtype)
    if spec.sampling.method.has_footprint:
        raise unmet("a method with no footprint, on a Dask array", repr(method), "resize has them")
    points.expect_finite(matrix)
    # A copy, as the caller's may change before Dask runs.
    return warping.warped(x, np.array(matrix, np.float64), spec)
