"""resize and resize_images, with their adjoints."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._core import check, dtypes
from .._core.backend import Array, Arrays, Backend
from .._core.check import Shape
from .._core.errors import public, unmet
from .._core.methods import LINEAR, NEAREST, RESIZING_METHODS
from .._core.specs import CENTRES, CORNERS, FLOOR, Resizing, Scaling, Shaped
from .._cpu.common.recent import Recent
from .._engines import arrays, separable
from . import missing, sampling

_SCALINGS = {
    (name, antialias, aligned): Scaling(method, antialias, CORNERS if aligned else CENTRES)
    for name, method in RESIZING_METHODS.items()
    for antialias in (False, True)
    for aligned in (False, True)
}
_MODES = {
    "bilinear": (Scaling(LINEAR, False, CENTRES), Scaling(LINEAR, False, CORNERS)),
    "nearest": (Scaling(NEAREST, False, FLOOR),) * 2,
}


def _scaling(method: object, antialias: object, align_corners: object) -> Scaling:
    name = check.choice("method", method, RESIZING_METHODS)
    aligned = align_corners is not False and check.alignment(align_corners)
    scaling = _SCALINGS[name, check.flag("antialias", antialias), aligned]
    if aligned and not scaling.method.weights:
        raise unmet(f"align_corners == False for {name!r}", "True != False")
    return scaling


def _images_scaling(mode: object, align_corners: object) -> Scaling:
    return _MODES[check.choice("mode", mode, _MODES)][check.flag("align_corners", align_corners)]


def spec(
    x: Shaped,
    shape: Any,
    axes: Any,
    method: Any,
    antialias: Any,
    align_corners: Any,
    dtype: Any,
    fill: Any = None,
) -> Resizing:
    """`fill` is only for missing outputs, and so is no part of it."""
    scaling = _scaling(method, antialias, align_corners)
    input_shape, own = x.shape, x.dtype
    if own.kind == "b":
        dtypes.expect_interpolable(own, method)
    lengths = check.lengths("shape", shape)
    spatial = check.spatial_axes(
        axes, len(input_shape), len(lengths), "len(shape)", "give one length for each spatial axis"
    )
    check.spatial_lengths("x.shape", input_shape, spatial)
    shape = check.with_lengths(input_shape, spatial, lengths)
    return Resizing(
        input_shape, shape, sampling.result_dtype(own, scaling.method, None, dtype), scaling
    )


def adjoint_spec(
    gy: Shaped, input_shape: Any, axes: Any, method: Any, antialias: Any, align_corners: Any
) -> Resizing:
    scaling = _scaling(method, antialias, align_corners)
    shape, gy_shape = check.input_shape(input_shape), gy.shape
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
    return Resizing(shape, gy_shape, dtypes.native(gy.dtype), scaling)


def images_spec(x: Shaped, output_shape: Any, mode: Any, align_corners: Any) -> Resizing:
    input_shape = x.shape
    check.batch("x.shape", input_shape)
    shape = input_shape[:2] + check.lengths("output_shape", output_shape, 2)
    return Resizing(
        input_shape, shape, dtypes.native(x.dtype), _images_scaling(mode, align_corners)
    )


_recent_spec = Recent(spec, 1, separable.shortcut)
_recent_images_spec = Recent(images_spec, 1, separable.shortcut)


def spatial_axes(x: Shaped, shape: Any, axes: Any) -> Shape:
    return check.spatial_axes(axes, len(x.shape), len(check.lengths("shape", shape)), "len(shape)")


def _describe(
    shape: Any, axes: Any, options: tuple[Any, ...], backend: Backend, x: Shaped, dtype: Any
) -> tuple[Resizing, Shape, Arrays]:
    call = _recent_spec(x, shape, axes, *options, dtype)
    return call, spatial_axes(x, shape, axes), ()


@public
def resize(
    x: Array,
    shape: int | Sequence[int],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool = False,
    fill: complex | Array | None = None,
    nodata: complex | None = None,
    weights: Array | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
    out: Array | None = None,
) -> Any:
    """Change the length of any axes of an array.

    Parameters
    ----------
    x : array
        Floating, complex or integer; or bool, with ``method="nearest"``.
    shape : sequence of int
        The new length of each of `axes`.
    axes : sequence of int, optional
        The spatial axes, ascending. Needed unless every axis is spatial.
    method : {"linear", "nearest", "cubic", "cubic_sharp", "lanczos3", "area", "sum"}
        The interpolation kernel. "sum" is "area" times an output pixel's size: it keeps the total.
    antialias : bool
        Stretch the kernel when shrinking, and drop the taps outside the array, as Pillow does.
        Otherwise those taps read the edge pixel, as in OpenCV. "nearest", "area" and "sum"
        ignore it.
    align_corners : bool
        Line up the centres of the corner pixels, not their outer edges. Not for "area" or "sum".
    fill, nodata, weights, min_valid, return_coverage, labels
        As in `sample`. Nothing lies outside, so `fill` is only the value of a missing output.
    dtype : dtype, optional
        The result's dtype; by default that of `out`, else of `x`. Integers are rounded and
        saturated once, at the end.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        `x`, with `shape` on `axes`. It is masked if `x` is.
    array
        The coverage, with `return_coverage`.

    Examples
    --------
    >>> pywarp.resize(np.array([0.0, 9.0, 0.0]), (2,), method="area")
    array([3., 3.])
    >>> pywarp.resize(np.zeros((480, 640, 3), np.uint8), (120, 160), axes=(0, 1)).shape
    (120, 160, 3)
    """
    if (
        type(x) is np.ndarray
        and fill is nodata is weights is min_valid is None
        and return_coverage is labels is False
    ):
        dtype = dtype if out is None else dtypes.requested(dtype, out)
        arguments = x, shape, axes, method, antialias, align_corners, dtype
        if (y := _recent_spec.result(arguments, out)) is not None:
            return y
        backend, x = arrays.first("x", x, dtypes.NUMERIC)
        call = _recent_spec(*arguments)
        return separable.apply(backend, call, x, (), out)
    describe = partial(_describe, shape, axes, (method, antialias, align_corners))
    given = missing.Keywords(nodata, weights, min_valid, return_coverage, labels)
    return missing.apply(x, method, fill, dtype, given, out, describe)


@public
def resize_backward(
    gy: Array,
    input_shape: Sequence[int],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool = False,
    weights: Array | None = None,
    min_valid: float | None = None,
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
    method, antialias, align_corners, weights, min_valid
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
    call = adjoint_spec(gy, input_shape, axes, method, antialias, align_corners)
    return missing.adjoint(backend, call, gy, (), weights, min_valid, out)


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
    arguments = x, output_shape, mode, align_corners
    if (y := _recent_images_spec.result(arguments, out)) is not None:
        return y
    backend, x = arrays.first("x", x, dtypes.FLOATING)
    call = _recent_images_spec(x, output_shape, mode, align_corners)
    return separable.apply(backend, call, x, (), out)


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
    check.batch("gy.shape", gy.shape)
    shape = check.input_shape(input_shape)
    check.batch("input_shape", shape)
    check.expect("gy.shape[:2]", gy.shape[:2], "==", shape[:2], "input_shape[:2]")
    call = Resizing(shape, gy.shape, gy.dtype, _images_scaling(mode, align_corners))
    return separable.adjoint(backend, call, gy, (), out)
