"""The image samplers that keep dtcwt's names and conventions, with their gradients."""

from __future__ import annotations

from collections.abc import Sequence

from .._core import check, dtypes
from .._core.backend import Array, Backend, Coordinates, Sampling
from .._core.check import Shape, public
from .._core.methods import LINEAR, NEAREST, RAW_LANCZOS3
from .._engines import arrays, points
from .._engines.points import Geometry

_NEAREST = Sampling(NEAREST, "symmetric", (0, 0), "away")
_BILINEAR = Sampling(LINEAR, "symmetric", (0, 0))
_LANCZOS = Sampling(RAW_LANCZOS3, "symmetric", (0, 0))


def _geometry(
    backend: Backend, names: tuple[str, str], shape: Shape, xs: Array, ys: Array
) -> Geometry:
    check.expect(names[0], len(shape), "in", (2, 3))
    check.spatial_lengths(names[1], shape, (0, 1))
    xs = arrays.beside(backend, "xs", xs, dtypes.REAL)
    ys = arrays.beside(backend, "ys", ys, dtypes.REAL)
    check.expect("xs.shape", xs.shape, "==", ys.shape, "ys.shape")
    return points.geometry(shape, (0, 1), xs.shape, Coordinates((ys, xs)))


def _gather(rule: Sampling, im: Array, xs: Array, ys: Array, out: Array | None) -> Array:
    backend, im = arrays.first("im", im, dtypes.NUMERIC, rule is not _NEAREST)
    where = _geometry(backend, ("im.ndim", "im.shape"), im.shape, xs, ys)
    dtype = im.dtype if rule is _NEAREST else dtypes.floating(im.dtype)
    return points.gather(backend, im, where, rule, 0, dtypes.native(dtype), out)


def _scatter(
    rule: Sampling, gy: Array, input_shape: object, xs: Array, ys: Array, out: Array | None
) -> Array:
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    shape = check.input_shape(input_shape)
    where = _geometry(backend, ("len(input_shape)", "input_shape"), shape, xs, ys)
    return points.scatter(backend, gy, shape, where, rule, out)


def _differentiate(
    rule: Sampling, gy: Array, im: Array, xs: Array, ys: Array
) -> tuple[Array, Array]:
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    im = arrays.beside(backend, "im", im, dtypes.NUMERIC, blends=True)
    where = _geometry(backend, ("im.ndim", "im.shape"), im.shape, xs, ys)
    shape = (2, *where.arrays[0].shape)
    gradient = points.differentiate(backend, gy, im, where, rule, 0, shape, None)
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
