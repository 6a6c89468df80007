"""Every operator on JAX arrays, under `jit`, `grad`, `jvp`, `vmap` and `linear_transpose`.

The functions have the signatures of their namesakes in `pywarp`, less `out`. The image, its
geometry, `weights` and `fill` may be traced; shapes and other options are static. On the CPU,
arrays are not copied. Those on any other device are copied to the host and back, and the CPU does
the work.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

try:
    from jax import Array
except ImportError as error:
    raise ImportError(
        "pywarp.jax needs JAX, the 'jax' extra of pywarp-ops. "
        'In a clone of pywarp, run: pip install ".[jax]"'
    ) from error

from ._adapters.jax.primitives import JAX
from ._adapters.primitives import front
from ._core.errors import public

__all__ = [
    "assemble_2d",
    "deform",
    "grid_sample",
    "resize",
    "resize_images",
    "roi_align",
    "roi_warping",
    "sample",
    "sample_bilinear",
    "sample_lanczos",
    "sample_nearest",
    "shift",
    "spline_filter",
    "warp",
]


def _apply(name: str, arguments: dict[str, Any]) -> Any:
    return front.run(JAX, name, dict(arguments))


@public
def resize(
    x: Array,
    shape: int | Sequence[int],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool | None = False,
    fill: Any = None,
    nodata: complex | None = None,
    weights: Array | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Change the length of any axes of an array.

    Parameters
    ----------
    x : Array
        Floating, complex or integer.
    shape, axes, method, antialias, align_corners, fill
        As in `pywarp.resize`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` gets a gradient too.
    dtype : dtype, optional
        The result's dtype.

    Returns
    -------
    Array
        `x`, with `shape` on `axes`.

    Examples
    --------
    >>> import jax, jax.numpy as jnp, pywarp.jax
    >>> y = jax.grad(lambda x: pywarp.jax.resize(x, (4,)).sum())(jnp.ones(2))
    >>> y.tolist()
    [2.0, 2.0]
    """
    return _apply("resize", locals())


@public
def resize_images(
    x: Array,
    output_shape: Sequence[int],
    *,
    mode: str = "bilinear",
    align_corners: bool = True,
) -> Array:
    """Resize a batch of images without antialiasing, as Chainer does.

    Parameters
    ----------
    x : Array
        Floating, of shape ``(n, c, h, w)``.
    output_shape, mode, align_corners
        As in `pywarp.resize_images`.

    Returns
    -------
    Array
        Of shape ``(n, c, *output_shape)``.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.resize_images(jnp.array([[[[0.0, 4.0]]]]), (1, 5))
    >>> y.tolist()
    [[[[0.0, 1.0, 2.0, 3.0, 4.0]]]]
    """
    return _apply("resize_images", locals())


@public
def shift(x: Array, ksize: int | Sequence[int] = 3, dilate: int | Sequence[int] = 1) -> Array:
    """Move each group of channels in its own direction.

    Parameters
    ----------
    x : Array
        Floating, of shape ``(n, c, h, w)``.
    ksize, dilate
        As in `pywarp.shift`.

    Returns
    -------
    Array
        Like `x`, with zeros where nothing moved in.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.shift(jnp.ones((1, 3, 1, 3)), (1, 3))[0, 0]
    >>> y.tolist()
    [[1.0, 1.0, 0.0]]
    """
    return _apply("shift", locals())


@public
def assemble_2d(x: Array, ksize: int) -> Array:
    """Assemble position-sensitive score maps.

    Parameters
    ----------
    x : Array
        Floating, of shape ``(n, c, h, w)``.
    ksize
        As in `pywarp.assemble_2d`.

    Returns
    -------
    Array
        Of shape ``(n, c // ksize**2, h, w)``.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.assemble_2d(jnp.arange(16.0).reshape(1, 4, 2, 2), 2).ravel()
    >>> y.tolist()
    [0.0, 5.0, 10.0, 15.0]
    """
    return _apply("assemble_2d", locals())


@public
def sample(
    x: Array,
    coords: Array | Sequence[Any],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Array | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Interpolate an array at any positions. Twice differentiable by `coords`.

    Parameters
    ----------
    x : Array
        Floating, complex or integer.
    coords : Array or sequence of Array
        One ``(d, ...)`` array, or `d` that broadcast together.
    axes, method, boundary, fill, derivative, antialias
        As in `pywarp.sample`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` gets a gradient too.
    dtype : dtype, optional
        The result's dtype. An integer image needs a floating one to give gradients.

    Returns
    -------
    Array
        The values at the points. `derivative` counts towards the two derivatives by `coords`.

    Examples
    --------
    >>> import jax, jax.numpy as jnp, pywarp.jax
    >>> y = jax.grad(lambda at: pywarp.jax.sample(jnp.array([0.0, 1.0, 4.0]), (at,)))(1.5)
    >>> y.tolist()
    3.0
    """
    return _apply("sample", locals())


@public
def spline_filter(
    x: Array,
    order: int = 3,
    *,
    boundary: str | Sequence[str],
    axes: int | Sequence[int] | None = None,
    fill: Any = 0,
    dtype: Any = None,
) -> Array:
    """Find the coefficients of the B-spline that passes through every pixel.

    Parameters
    ----------
    x : Array
        Floating, complex or integer.
    order, boundary, axes, fill, dtype
        As in `pywarp.spline_filter`.

    Returns
    -------
    Array
        In the shape of `x`.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.spline_filter(jnp.array([0.0, 3.0, 0.0]), boundary="reflect").round()
    >>> y.tolist()
    [-3.0, 6.0, -3.0]
    """
    return _apply("spline_filter", locals())


@public
def warp(
    x: Array,
    matrix: Array | Sequence[Any],
    shape: Sequence[int] | None = None,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Array | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Apply an affine or projective map. Twice differentiable by `matrix`.

    Parameters
    ----------
    x : Array
        Floating, complex or integer.
    matrix : Array
        From output index to input position, or a stack of such.
    shape, axes, method, boundary, fill, derivative, antialias
        As in `pywarp.warp`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` gets a gradient too.
    dtype : dtype, optional
        The result's dtype. An integer image needs a floating one to give gradients.

    Returns
    -------
    Array
        `x`, with `shape` on `axes`.

    Examples
    --------
    >>> import jax, jax.numpy as jnp, pywarp.jax
    >>> y = jax.jit(pywarp.jax.warp)(jnp.array([2.0, 4.0, 8.0]), jnp.array([[1, 0.5]]))
    >>> y.tolist()
    [3.0, 6.0, 4.0]
    """
    return _apply("warp", locals())


@public
def deform(
    x: Array,
    field: Array | Sequence[Any],
    matrix: Array | Sequence[Any] | None = None,
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Array | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Apply a field of displacements, then perhaps a matrix. Twice differentiable by both.

    Parameters
    ----------
    x : Array
        Floating, complex or integer.
    field, matrix, axes, method, boundary, fill, derivative, antialias
        As in `pywarp.deform`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` gets a gradient too.
    dtype : dtype, optional
        The result's dtype. An integer image needs a floating one to give gradients.

    Returns
    -------
    Array
        `x`, with the field's lengths on `axes`.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.deform(jnp.array([2.0, 4.0, 8.0]), jnp.array([[0.5, 0.5]]))
    >>> y.tolist()
    [3.0, 6.0]
    """
    return _apply("deform", locals())


@public
def grid_sample(
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = False,
) -> Array:
    """Sample a batch at normalised positions. Twice differentiable by `grid`.

    Parameters
    ----------
    x : Array
        Floating, of shape ``(n, c, h, w)`` or ``(n, c, d, h, w)``.
    grid : Array
        ``(n, H, W, 2)`` or ``(n, D, H, W, 3)``.
    mode, padding_mode, align_corners
        As in `pywarp.grid_sample`.

    Returns
    -------
    Array
        Of shape ``(n, c, *grid.shape[1:-1])``.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.grid_sample(jnp.arange(4.0).reshape(1, 1, 2, 2), [[[[0, 0]]]])
    >>> y.tolist()
    [[[[1.5]]]]
    """
    return _apply("grid_sample", locals())


@public
def sample_nearest(im: Array, xs: Array, ys: Array) -> Array:
    """Read the nearest pixels of an image. The gradient by `xs` and `ys` is zero.

    Parameters
    ----------
    im : Array
        Of shape ``(h, w)`` or ``(h, w, c)``.
    xs, ys : Array
        Columns and rows, of one shape.

    Returns
    -------
    Array
        Of shape ``xs.shape + im.shape[2:]``.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.sample_nearest(jnp.array([[10, 20, 30]]), [0.5], [0])
    >>> y.tolist()
    [20]
    """
    return _apply("sample_nearest", locals())


@public
def sample_bilinear(im: Array, xs: Array, ys: Array) -> Array:
    """Interpolate an image bilinearly. Twice differentiable by `xs` and `ys`.

    Parameters
    ----------
    im : Array
        Of shape ``(h, w)`` or ``(h, w, c)``.
    xs, ys : Array
        Columns and rows, of one shape.

    Returns
    -------
    Array
        Of shape ``xs.shape + im.shape[2:]``.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.sample_bilinear(jnp.array([[10, 20, 30]]), [0.5], [0])
    >>> y.tolist()
    [15.0]
    """
    return _apply("sample_bilinear", locals())


@public
def sample_lanczos(im: Array, xs: Array, ys: Array) -> Array:
    """Interpolate an image with Lanczos taps. Twice differentiable by `xs` and `ys`.

    Parameters
    ----------
    im : Array
        Of shape ``(h, w)`` or ``(h, w, c)``.
    xs, ys : Array
        Columns and rows, of one shape.

    Returns
    -------
    Array
        Of shape ``xs.shape + im.shape[2:]``.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.sample_lanczos(jnp.eye(8), [3], [3])
    >>> y.tolist()
    [1.0]
    """
    return _apply("sample_lanczos", locals())


@public
def roi_warping(
    x: Array,
    rois: Array | Sequence[Any],
    output_shape: Sequence[int],
    spatial_scale: float = 1.0,
    *,
    round_corners: bool = True,
) -> Array:
    """Crop and stretch boxes bilinearly. Once differentiable by `rois`.

    Parameters
    ----------
    x : Array
        Floating, of shape ``(n, c, h, w)``.
    rois : Array
        ``(r, 5)``, with rows ``(batch index, x1, y1, x2, y2)``.
    output_shape, spatial_scale, round_corners
        As in `pywarp.roi_warping`.

    Returns
    -------
    Array
        Of shape ``(r, c, *output_shape)``.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.roi_warping(jnp.arange(16.0).reshape(1, 1, 4, 4), [[0, 1, 1, 3, 3]], (1, 2))
    >>> y.tolist()
    [[[[5.0, 6.0]]]]
    """
    return _apply("roi_warping", locals())


@public
def roi_align(
    x: Array,
    rois: Array | Sequence[Any],
    output_shape: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Array:
    """Average bilinear samples over the bins of each box. Once differentiable by `rois`.

    Parameters
    ----------
    x : Array
        Floating, of shape ``(n, c, h, w)``.
    rois : Array
        ``(r, 5)``, with rows ``(batch index, x1, y1, x2, y2)``.
    output_shape, spatial_scale, sampling_ratio, aligned
        As in `pywarp.roi_align`.

    Returns
    -------
    Array
        Of shape ``(r, c, *output_shape)``.

    Examples
    --------
    >>> import jax.numpy as jnp, pywarp.jax
    >>> y = pywarp.jax.roi_align(jnp.ones((1, 1, 4, 4)), [[0, 0, 0, 2, 2]], 1, aligned=True)
    >>> y.tolist()
    [[[[1.0]]]]
    """
    return _apply("roi_align", locals())
