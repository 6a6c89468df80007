"""deform, its adjoint, and its gradients by the field and by the matrix."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import check, dtypes
from .._core.backend import Array, Arrays, Backend
from .._core.check import Shape
from .._core.errors import public, unmet
from .._core.specs import FIELD, Abstract, Points, Positions, Shaped
from .._engines import arrays, points
from . import missing, sampling, warp


def _axes_of_field(axes: Any, ndim: int, field: Shape) -> Shape:
    """Only `axes` can tell a field on three axes from a stack of three on two."""
    if axes is not None:
        rank = len(check.integers("axes", axes))
    elif len(field) == 1 + ndim:
        rank = ndim
    else:  # the field's own rank serves only to word the error
        ranks = [len(field) - 1 - k for k, n in enumerate(field[:2]) if n == len(field) - 1 - k]
        rank = ndim if ndim in ranks or not ranks else ranks[0]
    if not 1 <= rank <= 3:
        raise unmet("one to three spatial axes", rank, "name them in `axes`")
    return check.spatial_axes(axes, ndim, rank, "the number of spatial axes")


def _lengths_of(field: Shape, rank: int) -> Shape:
    if len(field) - rank not in (1, 2) or field[-1 - rank] != rank:
        hint = "if its last axis holds each displacement, in the order of x's axes, "
        hint += f"pass numpy.moveaxis(field, -1, {-1 - rank})"
        expected = f"field is ({rank}, *lengths) or (k, {rank}, *lengths), with {rank} lengths"
        raise unmet(expected, field, hint * (field[-1:] == (rank,)))
    check.spatial_lengths("field.shape", field, range(len(field) - rank, len(field)))
    return field[-rank:]


def spec(
    x: Shaped,
    field: Shaped,
    matrix: Shaped | None = None,
    *,
    axes: Any,
    method: Any,
    boundary: Any,
    fill: Any = 0,
    derivative: Any = None,
    dtype: Any = None,
    antialias: Any = False,
    name: str = "x.shape",
) -> Points:
    input_shape, own = x.shape, x.dtype
    if matrix is None:
        spatial = _axes_of_field(axes, len(input_shape), field.shape)
    else:
        spatial = warp.spatial_axes(axes, len(input_shape), matrix.shape)
    check.spatial_lengths(name, input_shape, spatial)
    rank = len(spatial)
    lengths = _lengths_of(field.shape, rank)
    stacks = {"field": field.shape[0]} if len(field.shape) == rank + 2 else {}
    if matrix is not None and len(matrix.shape) == 3:
        count = stacks["matrix"] = matrix.shape[0]
        check.expect("matrix.shape[0]", count, "==", stacks.get("field", count), "field.shape[0]")
    whole = input_shape
    for stack, count in stacks.items():
        whole = sampling.with_items(input_shape, spatial, stack, count, name)
    rule = sampling.rule(method, boundary, rank, own, derivative, antialias)
    sampling.expect_neighbours(rule.method, lengths, rank)
    dtype = sampling.result_dtype(own, rule.method, derivative, dtype)
    fill = sampling.checked_fill(
        fill, dtype, input_shape, spatial, method * rule.method.is_prefiltered
    )
    shape, positions = check.with_lengths(whole, spatial, lengths), Positions(FIELD, bool(stacks))
    return Points(input_shape, shape, dtype, spatial, spatial, positions, rule, fill)


def _geometry(backend: Backend, field: Any, matrix: Any) -> Arrays:
    field = arrays.beside(backend, "field", field, dtypes.REAL)
    if matrix is None:
        return (field,)
    return field, arrays.beside(backend, "matrix", matrix, dtypes.REAL, or_host=True)


def _gradient(by: int, gy: Any, x: Any, field: Any, matrix: Any, out: Any, **options: Any) -> Array:
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    x = arrays.beside(backend, "x", x, dtypes.NUMERIC, method=options["method"])
    geometry = _geometry(backend, field, matrix)
    call = spec(x, *geometry, **options, dtype=sampling.widest(x, gy))
    return points.gradient(backend, call, gy, x, geometry, out, by)


@public
def deform(
    x: Array,
    field: Array,
    matrix: Array | None = None,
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
    """Apply a field of displacements, and then perhaps a matrix, on one to three axes.

    This is `sample` at ``i + field[:, i]`` for each output index `i`. The sum is float64 whatever
    the field's dtype, and no coordinate array is made.

    Parameters
    ----------
    x : array
        Floating, complex or integer; or bool, with ``method="nearest"``.
    field : array
        ``(d, *lengths)``, in output pixels and array-axis order. It has the output's lengths. A
        stack, ``(k, d, *lengths)``, pairs with axis 0 of `x` as a stack of matrices does in `warp`.
    matrix : array, optional
        As in `warp`, but it takes the displaced index. It may be a stack, or serve every field.
    axes, method, boundary, fill, derivative, antialias, dtype
        As in `sample`. A derivative is by the position in the input.
    nodata, weights, min_valid, return_coverage, labels
        As in `sample`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        `x`, with the field's lengths on `axes`, and an item for each of a stack.
        It is masked if `x` is.
    array
        The coverage, with `return_coverage`.

    Examples
    --------
    >>> pywarp.deform(np.array([2.0, 4.0, 8.0]), [[0.5, 0.0, -2.0]])
    array([3., 4., 2.])
    """
    options: dict[str, Any] = {
        "axes": axes,
        "method": method,
        "boundary": boundary,
        "antialias": antialias,
    }

    def describe(backend: Backend, x: Shaped, dtype: Any) -> tuple[Points, Shape, Arrays]:
        geometry = _geometry(backend, field, matrix)
        call = spec(x, *geometry, **options, derivative=derivative, dtype=dtype)
        return call, call.axes, geometry

    given = missing.Keywords(nodata, weights, min_valid, return_coverage, labels)
    return missing.apply(x, method, fill, dtype, given, out, describe)


@public
def deform_backward(
    gy: Array,
    input_shape: Sequence[int],
    field: Array,
    matrix: Array | None = None,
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
    """Apply the exact adjoint of `deform`. This is not the inverse deformation.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    field, matrix, axes, method, boundary, derivative, antialias, weights, min_valid
        As in `deform`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`. An image that a stack shares gets their sum.

    Examples
    --------
    >>> pywarp.deform_backward(np.ones(3), (3,), [[0.5, 0.0, -2.0]])
    array([1.5, 1.5, 0. ])
    """
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    x = Abstract(check.input_shape(input_shape), gy.dtype)
    geometry = _geometry(backend, field, matrix)
    call = spec(
        x,
        *geometry,
        axes=axes,
        method=method,
        boundary=boundary,
        derivative=derivative,
        antialias=antialias,
        name="input_shape",
    )
    return missing.adjoint(backend, call, gy, geometry, weights, min_valid, out)


@public
def deform_backward_field(
    gy: Array,
    x: Array,
    field: Array,
    matrix: Array | None = None,
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: complex | Array = 0,
    antialias: bool = False,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, deform(x, field, matrix)).real`` by the field.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, field, matrix, axes, method, boundary, fill, antialias
        As in `deform`, but antialiasing, "area" and "sum" are refused.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        In the shape of `field`: float32 for a float16 or float32 one, else float64. A field that
        a stack of matrices shares gets their sum.

    Examples
    --------
    >>> pywarp.deform_backward_field(np.ones(2), np.array([2.0, 4.0, 8.0]), [[0.5, 0.5]])
    array([[2., 4.]])
    """
    options = {"axes": axes, "method": method, "boundary": boundary, "antialias": antialias}
    return _gradient(0, gy, x, field, matrix, out, fill=fill, **options)


@public
def deform_backward_matrix(
    gy: Array,
    x: Array,
    field: Array,
    matrix: Array,
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: complex | Array = 0,
    antialias: bool = False,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, deform(x, field, matrix)).real`` by the matrix.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, field, matrix, axes, method, boundary, fill, antialias
        As in `deform`, but antialiasing, "area" and "sum" are refused.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        As in `warp_backward_matrix`. A matrix that a stack of fields shares gets their sum.

    Examples
    --------
    >>> pywarp.deform_backward_matrix(np.ones(1), np.array([2.0, 4.0, 8.0]), [[0.5]], [[1, 1]])
    array([[2., 4.]])
    """
    if matrix is None:
        raise unmet("a matrix to differentiate by", None, "the identity is numpy.eye(d, d + 1)")
    options = {"axes": axes, "method": method, "boundary": boundary, "antialias": antialias}
    return _gradient(1, gy, x, field, matrix, out, fill=fill, **options)
