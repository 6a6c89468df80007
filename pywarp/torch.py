"""Every operator on PyTorch tensors, with autograd in both modes.

The functions have the signatures of their namesakes in `pywarp`, less `out`, and work under
`torch.compile`, `torch.export` and `torch.func`. Tensors are not copied, and CUDA tensors run on
their own device, in PyTorch's current stream. Coordinates, grids, fields, matrices, boxes and
weights get gradients if they are tensors, and may also be constants such as lists. Any other number
may be a 0-d tensor, and a shape a 1-D one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

try:
    from torch import Tensor, compiler, torch_version
except ImportError as error:
    raise ImportError(
        "pywarp.torch needs PyTorch, the 'torch' extra of pywarp-ops. "
        'In a clone of pywarp, run: pip install ".[torch]"'
    ) from error

if torch_version.__version__ < "2.7":
    raise ImportError(f"pywarp.torch needs PyTorch 2.7 or later, not {torch_version.__version__}")

from ._adapters.torch import spellings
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


def _apply(name: str, **arguments: Any) -> Any:
    """Callers spell them out, since an older torch.compile cannot follow locals()."""
    if compiler.is_dynamo_compiling():
        from ._adapters.torch import compiling  # late, since it imports the whole compiler

        return compiling.apply(name, arguments)
    return spellings.run(name, arguments)


@public
def resize(
    x: Tensor,
    shape: int | Sequence[int] | Tensor,
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    antialias: bool = True,
    align_corners: bool | None = False,
    fill: Any = None,
    nodata: complex | None = None,
    weights: Tensor | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Change the length of any axes of a tensor.

    Parameters
    ----------
    x : Tensor
        Floating, complex or integer.
    shape, axes, method, antialias, align_corners, fill
        As in `pywarp.resize`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` gets a gradient too.
    dtype : torch.dtype or numpy.dtype, optional
        The result's dtype.

    Returns
    -------
    Tensor
        `x`, with `shape` on `axes`.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> x = torch.ones(2, requires_grad=True)
    >>> pywarp.torch.resize(x, (4,)).sum().backward()
    >>> x.grad
    tensor([2., 2.])
    """
    return _apply(
        "resize", x=x, shape=shape, axes=axes, method=method, antialias=antialias,
        align_corners=align_corners, fill=fill, nodata=nodata, weights=weights, min_valid=min_valid,
        return_coverage=return_coverage, labels=labels, dtype=dtype,
    )  # fmt: skip


@public
def resize_images(
    x: Tensor,
    output_shape: Sequence[int] | Tensor,
    *,
    mode: str = "bilinear",
    align_corners: bool = True,
) -> Tensor:
    """Resize a batch of images without antialiasing, as Chainer does.

    Parameters
    ----------
    x : Tensor
        Floating, of shape ``(n, c, h, w)``.
    output_shape, mode, align_corners
        As in `pywarp.resize_images`.

    Returns
    -------
    Tensor
        Of shape ``(n, c, *output_shape)``.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.resize_images(torch.tensor([[[[0.0, 4.0]]]]), (1, 5))
    tensor([[[[0., 1., 2., 3., 4.]]]])
    """
    return _apply(
        "resize_images", x=x, output_shape=output_shape, mode=mode, align_corners=align_corners
    )


@public
def shift(
    x: Tensor, ksize: int | Sequence[int] | Tensor = 3, dilate: int | Sequence[int] | Tensor = 1
) -> Tensor:
    """Move each group of channels in its own direction.

    Parameters
    ----------
    x : Tensor
        Floating, of shape ``(n, c, h, w)``.
    ksize, dilate
        As in `pywarp.shift`.

    Returns
    -------
    Tensor
        Like `x`, with zeros where nothing moved in.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.shift(torch.ones(1, 3, 1, 3), (1, 3))[0, 0]
    tensor([[1., 1., 0.]])
    """
    return _apply("shift", x=x, ksize=ksize, dilate=dilate)


@public
def assemble_2d(x: Tensor, ksize: int | Tensor) -> Tensor:
    """Assemble position-sensitive score maps.

    Parameters
    ----------
    x : Tensor
        Floating, of shape ``(n, c, h, w)``.
    ksize
        As in `pywarp.assemble_2d`.

    Returns
    -------
    Tensor
        Of shape ``(n, c // ksize**2, h, w)``.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.assemble_2d(torch.arange(16.0).reshape(1, 4, 2, 2), 2).flatten()
    tensor([ 0.,  5., 10., 15.])
    """
    return _apply("assemble_2d", x=x, ksize=ksize)


@public
def sample(
    x: Tensor,
    coords: Tensor | Sequence[Any],
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Tensor | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Interpolate a tensor at any positions. Twice differentiable by `coords`.

    Parameters
    ----------
    x : Tensor
        Floating, complex or integer.
    coords : Tensor or sequence of Tensor
        One ``(d, ...)`` tensor, or `d` that broadcast together.
    axes, method, boundary, fill, derivative, antialias
        As in `pywarp.sample`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` gets a gradient too.
    dtype : torch.dtype or numpy.dtype, optional
        The result's dtype. An integer image needs a floating one to give gradients.

    Returns
    -------
    Tensor
        The values at the points. `derivative` counts towards the two derivatives by `coords`.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> at = torch.tensor([[1.5]], requires_grad=True)
    >>> pywarp.torch.sample(torch.tensor([0.0, 1.0, 4.0]), at).sum().backward()
    >>> at.grad
    tensor([[3.]])
    """
    return _apply(
        "sample", x=x, coords=coords, axes=axes, method=method, boundary=boundary, fill=fill,
        derivative=derivative, antialias=antialias, nodata=nodata, weights=weights,
        min_valid=min_valid, return_coverage=return_coverage, labels=labels, dtype=dtype,
    )  # fmt: skip


@public
def spline_filter(
    x: Tensor,
    order: int = 3,
    *,
    boundary: str | Sequence[str],
    axes: int | Sequence[int] | None = None,
    fill: Any = 0,
    dtype: Any = None,
) -> Tensor:
    """Find the coefficients of the B-spline that passes through every pixel.

    Parameters
    ----------
    x : Tensor
        Floating, complex or integer.
    order, boundary, axes, fill, dtype
        As in `pywarp.spline_filter`.

    Returns
    -------
    Tensor
        In the shape of `x`.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.spline_filter(torch.tensor([0.0, 3.0, 0.0]), boundary="reflect").round()
    tensor([-3.,  6., -3.])
    """
    return _apply(
        "spline_filter", x=x, order=order, boundary=boundary, axes=axes, fill=fill, dtype=dtype
    )


@public
def warp(
    x: Tensor,
    matrix: Tensor | Sequence[Any],
    shape: Sequence[int] | Tensor | None = None,
    *,
    axes: Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Tensor | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Apply an affine or projective map. Twice differentiable by `matrix`.

    Parameters
    ----------
    x : Tensor
        Floating, complex or integer.
    matrix : Tensor
        From output index to input position, or a stack of such. It may stay on the host.
    shape, axes, method, boundary, fill, derivative, antialias
        As in `pywarp.warp`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` gets a gradient too.
    dtype : torch.dtype or numpy.dtype, optional
        The result's dtype. An integer image needs a floating one to give gradients.

    Returns
    -------
    Tensor
        `x`, with `shape` on `axes`.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.warp(torch.tensor([[2.0, 4.0, 8.0]]), [[1, 0, 0], [0, 1, 0.5]])
    tensor([[3., 6., 4.]])
    """
    return _apply(
        "warp", x=x, matrix=matrix, shape=shape, axes=axes, method=method, boundary=boundary,
        fill=fill, derivative=derivative, antialias=antialias, nodata=nodata, weights=weights,
        min_valid=min_valid, return_coverage=return_coverage, labels=labels, dtype=dtype,
    )  # fmt: skip


@public
def deform(
    x: Tensor,
    field: Tensor | Sequence[Any],
    matrix: Tensor | Sequence[Any] | None = None,
    *,
    axes: int | Sequence[int] | None = None,
    method: str = "linear",
    boundary: str | Sequence[str] = "constant",
    fill: Any = None,
    derivative: int | Sequence[int] | None = None,
    antialias: bool = False,
    nodata: complex | None = None,
    weights: Tensor | None = None,
    min_valid: float | None = None,
    return_coverage: bool = False,
    labels: bool = False,
    dtype: Any = None,
) -> Any:
    """Apply a field of displacements, then perhaps a matrix. Twice differentiable by both.

    Parameters
    ----------
    x : Tensor
        Floating, complex or integer.
    field, matrix, axes, method, boundary, fill, derivative, antialias
        As in `pywarp.deform`.
    nodata, weights, min_valid, return_coverage, labels
        Likewise. `weights` gets a gradient too.
    dtype : torch.dtype or numpy.dtype, optional
        The result's dtype. An integer image needs a floating one to give gradients.

    Returns
    -------
    Tensor
        `x`, with the field's lengths on `axes`.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> field = torch.tensor([[0.5, 0.5]], requires_grad=True)
    >>> pywarp.torch.deform(torch.tensor([2.0, 4.0, 8.0]), field).sum().backward()
    >>> field.grad
    tensor([[2., 4.]])
    """
    return _apply(
        "deform", x=x, field=field, matrix=matrix, axes=axes, method=method, boundary=boundary,
        fill=fill, derivative=derivative, antialias=antialias, nodata=nodata, weights=weights,
        min_valid=min_valid, return_coverage=return_coverage, labels=labels, dtype=dtype,
    )  # fmt: skip


@public
def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = False,
) -> Tensor:
    """Sample a batch at normalised positions. Twice differentiable by `grid`.

    Parameters
    ----------
    x : Tensor
        Floating, of shape ``(n, c, h, w)`` or ``(n, c, d, h, w)``.
    grid : Tensor
        ``(n, H, W, 2)`` or ``(n, D, H, W, 3)``.
    mode, padding_mode, align_corners
        As in `pywarp.grid_sample`.

    Returns
    -------
    Tensor
        Of shape ``(n, c, *grid.shape[1:-1])``.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.grid_sample(torch.arange(4.0).reshape(1, 1, 2, 2), torch.zeros(1, 1, 1, 2))
    tensor([[[[1.5000]]]])
    """
    return _apply(
        "grid_sample", x=x, grid=grid, mode=mode, padding_mode=padding_mode,
        align_corners=align_corners,
    )  # fmt: skip


@public
def sample_nearest(im: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
    """Read the nearest pixels of an image. The gradient by `xs` and `ys` is zero.

    Parameters
    ----------
    im : Tensor
        Of shape ``(h, w)`` or ``(h, w, c)``.
    xs, ys : Tensor
        Columns and rows, of one shape.

    Returns
    -------
    Tensor
        Of shape ``xs.shape + im.shape[2:]``.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.sample_nearest(torch.tensor([[10, 20, 30]]), [0.5], [0])
    tensor([20])
    """
    return _apply("sample_nearest", im=im, xs=xs, ys=ys)


@public
def sample_bilinear(im: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
    """Interpolate an image bilinearly. Twice differentiable by `xs` and `ys`.

    Parameters
    ----------
    im : Tensor
        Of shape ``(h, w)`` or ``(h, w, c)``.
    xs, ys : Tensor
        Columns and rows, of one shape.

    Returns
    -------
    Tensor
        Of shape ``xs.shape + im.shape[2:]``.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.sample_bilinear(torch.tensor([[10, 20, 30]]), [0.5], [0])
    tensor([15.])
    """
    return _apply("sample_bilinear", im=im, xs=xs, ys=ys)


@public
def sample_lanczos(im: Tensor, xs: Tensor, ys: Tensor) -> Tensor:
    """Interpolate an image with Lanczos taps. Twice differentiable by `xs` and `ys`.

    Parameters
    ----------
    im : Tensor
        Of shape ``(h, w)`` or ``(h, w, c)``.
    xs, ys : Tensor
        Columns and rows, of one shape.

    Returns
    -------
    Tensor
        Of shape ``xs.shape + im.shape[2:]``.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> pywarp.torch.sample_lanczos(torch.ones(8, 8), [3.5], [3])
    tensor([0.9943])
    """
    return _apply("sample_lanczos", im=im, xs=xs, ys=ys)


@public
def roi_warping(
    x: Tensor,
    rois: Tensor | Sequence[Any],
    output_shape: Sequence[int] | Tensor,
    spatial_scale: float | Tensor = 1.0,
    *,
    round_corners: bool = True,
) -> Tensor:
    """Crop and stretch boxes bilinearly. Once differentiable by `rois`.

    Parameters
    ----------
    x : Tensor
        Floating, of shape ``(n, c, h, w)``.
    rois : Tensor or sequence of Tensor
        ``(r, 5)``, with rows ``(batch index, x1, y1, x2, y2)``, or one ``(k, 4)`` tensor of
        corners for each image. It may stay on the host.
    output_shape, spatial_scale, round_corners
        As in `pywarp.roi_warping`.

    Returns
    -------
    Tensor
        Of shape ``(r, c, *output_shape)``.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> x = torch.arange(16.0).reshape(1, 1, 4, 4)
    >>> pywarp.torch.roi_warping(x, [[0, 1, 1, 3, 3]], (1, 2))
    tensor([[[[5., 6.]]]])
    """
    return _apply(
        "roi_warping", x=x, rois=rois, output_shape=output_shape, spatial_scale=spatial_scale,
        round_corners=round_corners,
    )  # fmt: skip


@public
def roi_align(
    x: Tensor,
    rois: Tensor | Sequence[Any],
    output_shape: int | Sequence[int] | Tensor,
    spatial_scale: float | Tensor = 1.0,
    sampling_ratio: int | Tensor = -1,
    aligned: bool = False,
) -> Tensor:
    """Average bilinear samples over the bins of each box. Once differentiable by `rois`.

    Parameters
    ----------
    x : Tensor
        Floating, of shape ``(n, c, h, w)``.
    rois : Tensor or sequence of Tensor
        ``(r, 5)``, with rows ``(batch index, x1, y1, x2, y2)``, or one ``(k, 4)`` tensor of
        corners for each image. It may stay on the host.
    output_shape, spatial_scale, sampling_ratio, aligned
        As in `pywarp.roi_align`.

    Returns
    -------
    Tensor
        Of shape ``(r, c, *output_shape)``.

    Examples
    --------
    >>> import torch, pywarp.torch
    >>> x = torch.arange(16.0).reshape(1, 1, 4, 4)
    >>> pywarp.torch.roi_align(x, [[0, 0, 0, 4, 4]], 1, aligned=True)
    tensor([[[[7.5000]]]])
    """
    return _apply(
        "roi_align", x=x, rois=rois, output_shape=output_shape, spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio, aligned=aligned,
    )  # fmt: skip
