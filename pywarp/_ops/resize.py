"""resize and resize_images, with their adjoints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import check, dtypes
from .._core.backend import Array
from .._core.check import Shape, Unmet, public
from .._core.methods import LOCAL_METHODS
from .._engines import arrays, separable
from .._engines.result import Result
from .._engines.separable import Rule

_METHODS = (*LOCAL_METHODS, "area")
_MODES = {"bilinear": "linear", "nearest": "floor"}


def resize_rule(method: object, antialias: object, align_corners: object, adjoint: bool) -> Rule:
    name = check.choice("method", method, _METHODS)
    aligned = check.alignment(align_corners)
    if aligned and name == "area":
        raise Unmet("align_corners == False for 'area'", "True != False")
    return name, check.flag("antialias", antialias), aligned, adjoint


def resized_shape(input_shape: Shape, shape: object, axes: object) -> Shape:
    lengths = check.integers("shape", shape)
    check.spatial_lengths("shape", lengths, range(len(lengths)))
    spatial = check.spatial_axes(
        axes, len(input_shape), len(lengths), "len(shape)", "give one length for each spatial axis"
    )
    check.spatial_lengths("x.shape", input_shape, spatial)
    return check.with_lengths(input_shape, spatial, lengths)


def original_shape(gy_shape: Shape, input_shape: object, axes: object) -> Shape:
    """`input_shape`, once it is known to differ from `gy_shape` on spatial axes only."""
    shape = check.input_shape(input_shape)
    check.expect("len(input_shape)", len(shape), "==", len(gy_shape), "gy.ndim")
    check.expect("gy.ndim", len(gy_shape), ">=", 1)
    if axes is None:
        spatial = tuple(a for a in range(len(shape)) if shape[a] != gy_shape[a])
    else:
        count = len(check.integers("axes", axes))
        spatial = check.spatial_axes(axes, len(shape), count, "len(axes)")
    check.spatial_lengths("input_shape", shape, spatial)
    check.spatial_lengths("gy.shape", gy_shape, spatial)
    lengths = tuple(gy_shape[a] for a in spatial)
    check.expect("gy.shape", gy_shape, "==", check.with_lengths(shape, spatial, lengths))
    return shape


def _images_rule(mode: object, align_corners: object, adjoint: bool) -> Rule:
    method = _MODES[check.choice("mode", mode, _MODES)]
    return method, False, check.flag("align_corners", align_corners), adjoint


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
    out: Array | None = None,
) -> Array:
    """Change the length of any axes of an array.

    Parameters
    ----------
    x : array
        Floating, complex or integer; or bool, with ``method="nearest"``.
    shape : sequence of int
        The new length of each of `axes`.
    axes : sequence of int, optional
        The spatial axes, ascending. Needed unless every axis is spatial.
    method : {"linear", "nearest", "cubic", "cubic_sharp", "lanczos3", "area"}
        The interpolation kernel.
    antialias : bool
        Stretch the kernel when shrinking, and drop the taps outside the array, as Pillow does.
        Otherwise those taps read the edge pixel, as in OpenCV. "nearest" and "area" ignore it.
    align_corners : bool
        Line up the centres of the corner pixels, not their outer edges. Not for "area".
    dtype : dtype, optional
        The result's dtype; by default that of `out`, else of `x`. Integers are rounded and
        saturated once, at the end.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        `x`, with `shape` on `axes`.

    Examples
    --------
    >>> pywarp.resize(np.array([0.0, 9.0, 0.0]), (2,), method="area")
    array([3., 3.])
    >>> pywarp.resize(np.zeros((480, 640, 3), np.uint8), (120, 160), axes=(0, 1)).shape
    (120, 160, 3)
    """
    rule = resize_rule(method, antialias, align_corners, False)
    backend, x = arrays.first("x", x, dtypes.NUMERIC, method != "nearest")
    dtypes.expect_interpolable(x.dtype, method)
    new_shape = resized_shape(x.shape, shape, axes)
    result = Result(backend, new_shape, dtypes.result(x.dtype, x.dtype, dtype, out), out, (x,))
    separable.apply(backend, x, result.target, rule)
    return result.deliver()


@public
def resize_backward(
    gy: Array,
    input_shape: Sequence[int],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool = False,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `resize`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    axes : sequence of int, optional
        The spatial axes. By default, those on which the two shapes differ.
    method, antialias, align_corners
        As in `resize`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.resize_backward(np.ones(4), (2,))
    array([2., 2.])
    """
    backend, gy = arrays.first("gy", gy, dtypes.INEXACT)
    rule = resize_rule(method, antialias, align_corners, True)
    result = Result(backend, original_shape(gy.shape, input_shape, axes), gy.dtype, out, (gy,))
    separable.apply(backend, gy, result.target, rule)
    return result.deliver()


@public
def resize_images(
    x: Array,
    output_shape: Sequence[int],
    *,
    mode: str = "bilinear",
    align_corners: bool = True,
    out: Array | None = None,
) -> Array:
    """Resize a batch of images without antialiasing, as Chainer does.

    Parameters
    ----------
    x : array
        Floating, of shape ``(n, c, h, w)``.
    output_shape : (int, int)
        The new height and width.
    mode : {"bilinear", "nearest"}
        From `n` to `m` pixels, "nearest" reads index ``i * n // m`` whatever `align_corners`.
    align_corners : bool
        Line up the centres of the corner pixels, not their outer edges.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``(n, c, *output_shape)`` and the dtype of `x`.

    Examples
    --------
    >>> pywarp.resize_images(np.array([[[[0.0, 4.0]]]]), (1, 5))
    array([[[[0., 1., 2., 3., 4.]]]])
    """
    backend, x = arrays.first("x", x, dtypes.FLOATING)
    shape = x.shape
    arrays.expect_batch("x", shape)
    shape = shape[:2] + check.spatial_shape("output_shape", output_shape, 2)
    rule = _images_rule(mode, align_corners, False)
    result = Result(backend, shape, x.dtype, out, (x,))
    separable.apply(backend, x, result.target, rule)
    return result.deliver()


@public
def resize_images_backward(
    gy: Array,
    input_shape: Sequence[int],
    *,
    mode: str = "bilinear",
    align_corners: bool = True,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `resize_images`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    mode, align_corners
        As in `resize_images`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.resize_images_backward(np.ones((1, 1, 1, 5)), (1, 1, 1, 2))
    array([[[[2.5, 2.5]]]])
    """
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    arrays.expect_batch("gy", gy.shape)
    shape = arrays.batch_shape(input_shape)
    check.expect("gy.shape[:2]", gy.shape[:2], "==", shape[:2], "input_shape[:2]")
    rule = _images_rule(mode, align_corners, True)
    result = Result(backend, shape, gy.dtype, out, (gy,))
    separable.apply(backend, gy, result.target, rule)
    return result.deliver()
