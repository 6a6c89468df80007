"""spline_filter and its adjoint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import check, dtypes
from .._core.backend import Array
from .._core.errors import public
from .._core.methods import B_SPLINES
from .._core.specs import Filtering, Shaped
from .._engines import arrays, spline
from . import sampling


def spec(
    x: Shaped, order: Any, boundary: Any, axes: Any, fill: Any, dtype: Any, name: str = "x.shape"
) -> Filtering:
    shape, own = x.shape, x.dtype
    check.expect("order", check.integer("order", order), "in", tuple(B_SPLINES))
    rank = len(shape) if axes is None else len(check.integers("axes", axes))
    spatial = check.spatial_axes(axes, len(shape), rank, "the number of axes")
    check.spatial_lengths(name, shape, spatial)
    rule = sampling.rule(B_SPLINES[int(order)].name, boundary, rank, own)
    dtype = dtypes.result(own, own if own.kind in "fc" else dtypes.arithmetic(own, own), dtype)
    fill = sampling.checked_fill(fill, dtype, shape, spatial, "spline_filter")
    return Filtering(shape, shape, dtype, spatial, rule, fill)


@public
def spline_filter(
    x: Array,
    order: int = 3,
    *,
    boundary: str | Sequence[str],
    axes: int | Sequence[int] | None = None,
    fill: complex | Array = 0,
    dtype: Any = None,
    out: Array | None = None,
) -> Array:
    """Find the coefficients of the B-spline that passes through every pixel.

    Filter once, and then sample many times by ``"bspline<order>"``, with the same `boundary` and
    `fill`. Under "symmetric", "reflect" and "wrap" that equals ``"spline<order>"``. Under the
    others it differs near the edge.

    Parameters
    ----------
    x : array
        Floating, complex or integer.
    order : {2, 3, 4, 5}
        The spline's degree.
    boundary : str or sequence of str
        How the coefficients go on beyond their edges, as in `sample`.
    axes : sequence of int, optional
        Any number of axes, ascending; by default all.
    fill : number or array
        The coefficients outside, under "constant". It must be finite.
    dtype : dtype, optional
        The result's dtype; by default that of `out`, else of `x`. Integers give float32, or
        float64 if they have more than 16 bits.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        In the shape of `x`.

    Examples
    --------
    >>> c = pywarp.spline_filter(np.array([0.0, 3.0, 0.0]), boundary="reflect")
    >>> c
    array([-3.,  6., -3.])
    >>> pywarp.sample(c, [[1.0, 1.5]], method="bspline3", boundary="reflect")
    array([3. , 1.5])
    """
    backend, x = arrays.first("x", x, dtypes.NUMERIC, "spline")
    call = spec(x, order, boundary, axes, fill, dtypes.requested(dtype, out))
    return spline.apply(backend, call, x, (), out)


@public
def spline_filter_backward(
    gy: Array,
    order: int = 3,
    *,
    boundary: str | Sequence[str],
    axes: int | Sequence[int] | None = None,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `spline_filter`.

    Parameters
    ----------
    gy : array
        The gradient by the coefficients.
    order, boundary, axes
        As in `spline_filter`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.spline_filter_backward(np.array([0.0, 1.0, 0.0]), boundary="reflect")
    array([-0.5,  2. , -0.5])
    """
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    return spline.adjoint(
        backend, spec(gy, order, boundary, axes, 0, None, "gy.shape"), gy, (), out
    )
