"""The image samplers that keep dtcwt's names and conventions, with their gradients."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from .._core import check, dtypes
from .._core.backend import Array, Arrays, Backend
from .._core.boundaries import SYMMETRIC
from .._core.errors import public
from .._core.methods import LINEAR, NEAREST, RAW_LANCZOS3
from .._core.specs import LISTED, TIES_AWAY, Abstract, Points, Positions, Sampling, Shaped
from .._engines import arrays, points
from . import sampling

_NEAREST = Sampling(NEAREST, (SYMMETRIC,) * 2, (0, 0), TIES_AWAY)
_BILINEAR = Sampling(LINEAR, (SYMMETRIC,) * 2, (0, 0))
_LANCZOS = Sampling(RAW_LANCZOS3, (SYMMETRIC,) * 2, (0, 0))


def _spec(rule: Sampling, im: Shaped, ys: Shaped, xs: Shaped, name: str = "im.shape") -> Points:
    check.expect(check.ndim_name(name), len(im.shape), "in", (2, 3))
    check.spatial_lengths(name, im.shape, (0, 1))
    check.expect("xs.shape", xs.shape, "==", ys.shape, "ys.shape")
    shape, point_axes = sampling.with_points(im.shape, (0, 1), xs.shape)
    dtype = dtypes.native(im.dtype if rule is _NEAREST else dtypes.floating(im.dtype))
    return Points(im.shape, shape, dtype, (0, 1), point_axes, Positions(LISTED), rule)


nearest_spec = functools.partial(_spec, _NEAREST)
bilinear_spec = functools.partial(_spec, _BILINEAR)
lanczos_spec = functools.partial(_spec, _LANCZOS)


def _rows_first(backend: Backend, xs: Array, ys: Array) -> Arrays:
    xs = arrays.beside(backend, "xs", xs, dtypes.REAL)
    return arrays.beside(backend, "ys", ys, dtypes.REAL), xs


def _gather(rule: Sampling, im: Array, xs: Array, ys: Array, out: Array | None) -> Array:
    backend, im = arrays.first("im", im, dtypes.NUMERIC, rule.method.name)
    ys, xs = _rows_first(backend, xs, ys)
    return points.apply(backend, _spec(rule, im, ys, xs), im, (ys, xs), out)


def _scatter(
    rule: Sampling, gy: Array, input_shape: object, xs: Array, ys: Array, out: Array | None
) -> Array:
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    im = Abstract(check.input_shape(input_shape), gy.dtype)
    ys, xs = _rows_first(backend, xs, ys)
    return points.adjoint(backend, _spec(rule, im, ys, xs, "input_shape"), gy, (ys, xs), out)


def _differentiate(
    rule: Sampling, gy: Array, im: Array, xs: Array, ys: Array
) -> tuple[Array, Array]:
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    im = arrays.beside(backend, "im", im, dtypes.NUMERIC, method=rule.method.name)
    ys, xs = _rows_first(backend, xs, ys)
    gradient = points.gradient(backend, _spec(rule, im, ys, xs), gy, im, (ys, xs), None)
    return gradient[1, ...], gradient[0, ...]


@public
def sample_nearest(im: Array, xs: Array, ys: Array, *, out: Array | None = None) -> Array:
    """Read the nearest pixels of an image. Ties round away from zero.

    Parameters
    ----------
    im : array
        Of shape ``(h, w)`` or ``(h, w, c)``. It is mirrored about its outer edges without end.
    xs, ys : array
        Columns and rows, of one shape. Pixel centres are at the integers.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``xs.shape + im.shape[2:]`` and the dtype of `im`.

    Examples
    --------
    >>> pywarp.sample_nearest(np.array([[10, 20, 30]]), [0.5, 3.0], [0, 0])
    array([20, 30])
    """
    return _gather(_NEAREST, im, xs, ys, out)


@public
def sample_nearest_backward(
    gy: Array, input_shape: Sequence[int], xs: Array, ys: Array, *, out: Array | None = None
) -> Array:
    """Apply the exact adjoint of `sample_nearest`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    xs, ys : array
        As in `sample_nearest`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `im`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.sample_nearest_backward(np.ones(2), (1, 3), [0.5, 1.0], [0, 0])
    array([[0., 2., 0.]])
    """
    return _scatter(_NEAREST, gy, input_shape, xs, ys, out)


@public
def sample_bilinear(im: Array, xs: Array, ys: Array, *, out: Array | None = None) -> Array:
    """Interpolate an image bilinearly.

    Parameters
    ----------
    im : array
        Of shape ``(h, w)`` or ``(h, w, c)``. It is mirrored about its outer edges without end.
    xs, ys : array
        Columns and rows, of one shape. Pixel centres are at the integers.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``xs.shape + im.shape[2:]``, and float32 for an integer or bool image.

    Examples
    --------
    >>> pywarp.sample_bilinear(np.array([[10, 20, 30]]), [0.5, 1.25], [0, 0])
    array([15. , 22.5], dtype=float32)
    """
    return _gather(_BILINEAR, im, xs, ys, out)


@public
def sample_bilinear_backward(
    gy: Array, input_shape: Sequence[int], xs: Array, ys: Array, *, out: Array | None = None
) -> Array:
    """Apply the exact adjoint of `sample_bilinear`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    xs, ys : array
        As in `sample_bilinear`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `im`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.sample_bilinear_backward(np.ones(1), (1, 3), [0.25], [0])
    array([[0.75, 0.25, 0.  ]])
    """
    return _scatter(_BILINEAR, gy, input_shape, xs, ys, out)


@public
def sample_bilinear_backward_coords(
    gy: Array, im: Array, xs: Array, ys: Array
) -> tuple[Array, Array]:
    """Differentiate ``vdot(gy, sample_bilinear(im, xs, ys)).real`` by the coordinates.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    im, xs, ys : array
        As in `sample_bilinear`.

    Returns
    -------
    gxs, gys : array
        Float32 if both coordinates are float16 or float32, else float64.

    Examples
    --------
    >>> im = np.array([[0.0, 1.0], [5.0, 6.0]])
    >>> pywarp.sample_bilinear_backward_coords(np.ones(1), im, [0.5], [0.5])
    (array([1.]), array([5.]))
    """
    return _differentiate(_BILINEAR, gy, im, xs, ys)


@public
def sample_lanczos(im: Array, xs: Array, ys: Array, *, out: Array | None = None) -> Array:
    """Interpolate an image with 6 by 6 Lanczos taps.

    The weights are ``sinc(d) * sinc(d / 3)`` and are not normalised, so a flat image ripples by
    about 1%. ``sample(..., method="lanczos3")`` normalises them.

    Parameters
    ----------
    im : array
        Of shape ``(h, w)`` or ``(h, w, c)``. It is mirrored about its outer edges without end.
    xs, ys : array
        Columns and rows, of one shape. Pixel centres are at the integers.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``xs.shape + im.shape[2:]``, and float32 for an integer or bool image.

    Examples
    --------
    >>> pywarp.sample_lanczos(np.ones((8, 8)), [3.0, 3.5], [3, 3]).round(4)
    array([1.    , 0.9943])
    """
    return _gather(_LANCZOS, im, xs, ys, out)


@public
def sample_lanczos_backward(
    gy: Array, input_shape: Sequence[int], xs: Array, ys: Array, *, out: Array | None = None
) -> Array:
    """Apply the exact adjoint of `sample_lanczos`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    xs, ys : array
        As in `sample_lanczos`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `im`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.sample_lanczos_backward(np.ones(1), (1, 6), [2.5], [0]).round(2)
    array([[ 0.02, -0.14,  0.61,  0.61, -0.14,  0.02]])
    """
    return _scatter(_LANCZOS, gy, input_shape, xs, ys, out)


@public
def sample_lanczos_backward_coords(
    gy: Array, im: Array, xs: Array, ys: Array
) -> tuple[Array, Array]:
    """Differentiate ``vdot(gy, sample_lanczos(im, xs, ys)).real`` by the coordinates.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    im, xs, ys : array
        As in `sample_lanczos`.

    Returns
    -------
    gxs, gys : array
        Float32 if both coordinates are float16 or float32, else float64.

    Examples
    --------
    >>> ramp = np.arange(8.0)[None]
    >>> gxs, gys = pywarp.sample_lanczos_backward_coords(np.ones(1), ramp, [3.5], [0])
    >>> gxs.round(1)
    array([1.1])
    """
    return _differentiate(_LANCZOS, gy, im, xs, ys)
