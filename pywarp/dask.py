"""resize, its adjoint, warp, sample and deform on Dask arrays, chunked along any axes.

The functions have the signatures of their namesakes in `pywarp`, less `out`, and give the same
results up to rounding. An output chunk depends only on the input chunks that it reads. Arguments
are checked at once, and the image is not computed until Dask is asked to.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

try:
    from dask.array import Array
except ImportError as error:
    raise ImportError(
        "pywarp.dask needs Dask, the 'dask' extra of pywarp-ops. "
        'In a clone of pywarp, run: pip install ".[dask]"'
    ) from error

from ._adapters.dask import calls, chunks
from ._core import dtypes
from ._core.errors import public
from ._ops.resize import adjoint_spec

__all__ = ["deform", "resize", "resize_backward", "sample", "warp"]


@public
def resize(
    x: Array,
    shape: int | Sequence[int],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool = False,
    fill: Any = None,
    nodata: complex | None = None,
    weights: Any = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Change the length of any axes of a Dask array.

    Parameters
    ----------
    x : dask.array.Array
        With NumPy chunks of known size.
    shape, axes, method, antialias, align_corners, fill, dtype
        As in `pywarp.resize`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` may be a Dask array.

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
    return calls.forward("resize", locals())


@public
def resize_backward(
    gy: Array,
    input_shape: Sequence[int],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool = False,
    weights: Any = None,
    min_valid: float | None = None,
) -> Array:
    """Apply the exact adjoint of `resize` to a Dask array.

    Parameters
    ----------
    gy : dask.array.Array
        The gradient by the forward result, with NumPy chunks of known size.
    input_shape, axes, method, antialias, align_corners, weights, min_valid
        As in `pywarp.resize_backward`. `weights` may be a Dask array.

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
    spec = adjoint_spec(gy, input_shape, axes, method, antialias, align_corners)
    return calls.resize_adjoint(gy, spec, weights, min_valid)


@public
def warp(
    x: Array,
    matrix: Any,
    shape: Sequence[int] | None = None,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Any = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Apply an affine or projective map to one to three axes of a Dask array.

    Parameters
    ----------
    x : dask.array.Array
        With NumPy chunks of known size.
    matrix : numpy.ndarray
        As in `pywarp.warp`. It shapes the graph, so it cannot be lazy.
    shape, axes, method, boundary, fill, derivative, antialias, dtype
        As in `pywarp.warp`, but "spline2" to "spline5" need one chunk along each spatial axis.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` may be a Dask array.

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
    return calls.forward("warp", locals())


@public
def sample(
    x: Array,
    coords: Any,
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Any = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Interpolate a Dask array at any positions.

    Parameters
    ----------
    x : dask.array.Array
        With NumPy chunks of known size.
    coords : array or sequence of arrays
        NumPy's or Dask's. Unless `x` has one chunk on every spatial axis, the call computes them
        once, a chunk at a time, to learn which chunks of `x` they read.
    axes, method, boundary, fill, derivative, antialias, dtype
        As in `pywarp.sample`, but "spline2" to "spline5" need one chunk along each spatial axis.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` may be a Dask array.

    Returns
    -------
    dask.array.Array
        The values at the points, in the chunks of `coords` if it has any.

    Examples
    --------
    >>> import dask.array, pywarp.dask
    >>> x = dask.array.from_array(np.array([0.0, 1.0, 4.0]), chunks=1)
    >>> pywarp.dask.sample(x, [[1.5, 0.25]]).compute()
    array([2.5 , 0.25])
    """
    return calls.forward("sample", locals())


@public
def deform(
    x: Array,
    field: Any,
    matrix: Any = None,
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Any = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Apply a field of displacements to a Dask array, then perhaps a matrix.

    Parameters
    ----------
    x : dask.array.Array
        With NumPy chunks of known size.
    field : array
        NumPy's or Dask's. The call computes it as `sample` does its coordinates.
    matrix : numpy.ndarray, optional
        As in `pywarp.deform`. It cannot be lazy.
    axes, method, boundary, fill, derivative, antialias, dtype
        As in `pywarp.deform`, but "spline2" to "spline5" need one chunk along each spatial axis.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` may be a Dask array.

    Returns
    -------
    dask.array.Array
        `x`, with the field's lengths on `axes`, and there in its chunks if it has any.

    Examples
    --------
    >>> import dask.array, pywarp.dask
    >>> x = dask.array.from_array(np.array([2.0, 4.0, 8.0]), chunks=1)
    >>> pywarp.dask.deform(x, dask.array.full((1, 2), 0.5)).compute()
    array([3., 6.])
    """
    return calls.forward("deform", locals())
