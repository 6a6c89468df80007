"""roi_warping and roi_align, each with both gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import check, dtypes
from .._core.backend import Array, Backend
from .._core.check import Shape
from .._core.errors import public
from .._core.specs import Abstract, Pooling, Regions, Shaped
from .._engines import arrays, regions

_MAX_SAMPLING_RATIO = 2**16  # time grows with it, whatever the size of the image


def _warping(spatial_scale: object, round_corners: object) -> Pooling:
    scale = check.positive_real("spatial_scale", spatial_scale)
    return Pooling(False, scale, round_corners=check.flag("round_corners", round_corners))


def _aligning(spatial_scale: object, sampling_ratio: object, aligned: object) -> Pooling:
    scale = check.positive_real("spatial_scale", spatial_scale)
    ratio = check.integer("sampling_ratio", sampling_ratio)
    check.expect("sampling_ratio", ratio, "<=", _MAX_SAMPLING_RATIO)
    return Pooling(True, scale, False, max(ratio, 0), check.flag("aligned", aligned))


def _spec(rule: Pooling, x: Shaped, rois: Shaped, lengths: Shape, name: str = "x.shape") -> Regions:
    check.batch(name, x.shape)
    check.expect("rois.ndim", len(rois.shape), "==", 2)
    check.expect("rois.shape[1]", rois.shape[1], "==", 5)
    shape = (rois.shape[0], x.shape[1], *check.lengths("output_shape", lengths, 2))
    return Regions(x.shape, shape, dtypes.native(x.dtype), rule)


def warping_spec(
    x: Shaped, rois: Shaped, output_shape: Any, spatial_scale: Any, round_corners: Any
) -> Regions:
    return _spec(_warping(spatial_scale, round_corners), x, rois, output_shape)


def align_spec(
    x: Shaped,
    rois: Shaped,
    output_shape: Any,
    spatial_scale: Any,
    sampling_ratio: Any,
    aligned: Any,
) -> Regions:
    rule = _aligning(spatial_scale, sampling_ratio, aligned)
    return _spec(rule, x, rois, check.pair("output_shape", output_shape))


def _spec_of(rule: Pooling, gy: Shaped, x: Shaped, rois: Shaped, name: str) -> Regions:
    check.batch("gy.shape", gy.shape)
    call = _spec(rule, x, rois, gy.shape[2:], name)
    check.expect("gy.shape[:2]", gy.shape[:2], "==", call.shape[:2], "(len(rois), channels)")
    return call


def _boxes(backend: Backend, rois: Array) -> Array:
    return arrays.beside(backend, "rois", rois, dtypes.REAL, or_host=True)


def _scatter(
    rule: Pooling, gy: Array, input_shape: object, rois: Array, out: Array | None
) -> Array:
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    x, rois = Abstract(check.input_shape(input_shape), gy.dtype), _boxes(backend, rois)
    return regions.adjoint(backend, _spec_of(rule, gy, x, rois, "input_shape"), gy, (rois,), out)


def _differentiate(rule: Pooling, gy: Array, x: Array, rois: Array, out: Array | None) -> Array:
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    x, rois = arrays.beside(backend, "x", x, dtypes.FLOATING), _boxes(backend, rois)
    return regions.gradient(backend, _spec_of(rule, gy, x, rois, "x.shape"), gy, x, (rois,), out)


@public
def roi_warping(
    x: Array,
    rois: Array,
    output_shape: Sequence[int],
    spatial_scale: float = 1.0,
    *,
    round_corners: bool = True,
    out: Array | None = None,
) -> Array:
    """Crop and stretch boxes bilinearly, as MNC does (Dai, He and Sun, arXiv 1512.04412).

    On each axis, output `j` of `P` samples ``start + (j * max(end - start, 0)) / P``. A sample
    more than half a pixel outside is zero; the others are clamped into the image.

    Parameters
    ----------
    x : array
        Floating, of shape ``(n, c, h, w)``.
    rois : array
        ``(r, 5)``, with rows ``(batch index, x1, y1, x2, y2)``. It may stay on the host.
    output_shape : (int, int)
        The height and width of each crop.
    spatial_scale : float
        Multiplies the corners. It must be positive.
    round_corners : bool
        Round the scaled corners, half away from zero.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``(r, c, *output_shape)`` and the dtype of `x`.

    Examples
    --------
    >>> pywarp.roi_warping(np.arange(16.0).reshape(1, 1, 4, 4), [[0, 1, 1, 2, 3]], (2, 2))
    array([[[[5. , 5.5],
             [9. , 9.5]]]])
    """
    backend, x = arrays.first("x", x, dtypes.FLOATING)
    rois = _boxes(backend, rois)
    call = warping_spec(x, rois, output_shape, spatial_scale, round_corners)
    return regions.apply(backend, call, x, (rois,), out)


@public
def roi_warping_backward(
    gy: Array,
    input_shape: Sequence[int],
    rois: Array,
    spatial_scale: float = 1.0,
    *,
    round_corners: bool = True,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `roi_warping`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    rois, spatial_scale, round_corners
        As in `roi_warping`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> pywarp.roi_warping_backward(np.ones((1, 1, 1, 2)), (1, 1, 1, 3), [[0, 0, 0, 1, 0]])
    array([[[[1.5, 0.5, 0. ]]]])
    """
    return _scatter(_warping(spatial_scale, round_corners), gy, input_shape, rois, out)


@public
def roi_warping_backward_rois(
    gy: Array,
    x: Array,
    rois: Array,
    spatial_scale: float = 1.0,
    *,
    round_corners: bool = True,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, roi_warping(x, rois))`` by the boxes.

    The gradient includes `spatial_scale`, and passes straight through the rounding.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, rois, spatial_scale, round_corners
        As in `roi_warping`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        ``(r, 5)`` with column 0 zero; float32 for float16 or float32 boxes, else float64.

    Examples
    --------
    >>> x = np.arange(16.0).reshape(1, 1, 4, 4)
    >>> pywarp.roi_warping_backward_rois(np.ones((1, 1, 2, 2)), x, [[0, 1, 1, 2, 3]])
    array([[ 0.,  3., 12.,  1.,  4.]])
    """
    return _differentiate(_warping(spatial_scale, round_corners), gy, x, rois, out)


@public
def roi_align(
    x: Array,
    rois: Array,
    output_shape: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Average bilinear samples over the bins of each box, as ``torchvision.ops.roi_align`` does.

    Parameters
    ----------
    x : array
        Floating, of shape ``(n, c, h, w)``.
    rois : array
        ``(r, 5)``, with rows ``(batch index, x1, y1, x2, y2)``. It may stay on the host.
    output_shape : int or (int, int)
        The bins down and across.
    spatial_scale : float
        Multiplies the corners. It must be positive.
    sampling_ratio : int
        The samples per bin on each axis, up to 65,536. If not positive, the bin's size rounded up.
    aligned : bool
        Put pixel centres at the half integers. Prefer True: the default is torchvision's, which
        is half a pixel off and widens every box to at least one pixel.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        Of shape ``(r, c, *output_shape)`` and the dtype of `x`.

    Examples
    --------
    >>> x = np.arange(16.0).reshape(1, 1, 4, 4)
    >>> pywarp.roi_align(x, [[0, 0, 0, 4, 4]], (2, 2), aligned=True)
    array([[[[ 2.5,  4.5],
             [10.5, 12.5]]]])
    """
    backend, x = arrays.first("x", x, dtypes.FLOATING)
    rois = _boxes(backend, rois)
    call = align_spec(x, rois, output_shape, spatial_scale, sampling_ratio, aligned)
    return regions.apply(backend, call, x, (rois,), out)


@public
def roi_align_backward(
    gy: Array,
    input_shape: Sequence[int],
    rois: Array,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Apply the exact adjoint of `roi_align`.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    input_shape : tuple of int
        The whole shape of the forward input.
    rois, spatial_scale, sampling_ratio, aligned
        As in `roi_align`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        The gradient by `x`, in the dtype of `gy`.

    Examples
    --------
    >>> gy = np.ones((1, 1, 1, 1))
    >>> pywarp.roi_align_backward(gy, (1, 1, 1, 3), [[0, 0, 0, 2, 1]], aligned=True)
    array([[[[0.5, 0.5, 0. ]]]])
    """
    return _scatter(_aligning(spatial_scale, sampling_ratio, aligned), gy, input_shape, rois, out)


@public
def roi_align_backward_rois(
    gy: Array,
    x: Array,
    rois: Array,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    out: Array | None = None,
) -> Array:
    """Differentiate ``vdot(gy, roi_align(x, rois))`` by the boxes.

    The gradient includes `spatial_scale`, and holds the number of samples fixed.

    Parameters
    ----------
    gy : array
        The gradient by the forward result, in its shape.
    x, rois, spatial_scale, sampling_ratio, aligned
        As in `roi_align`.
    out : array, optional
        Overwritten with the result, and returned.

    Returns
    -------
    array
        ``(r, 5)`` with column 0 zero; float32 for float16 or float32 boxes, else float64.

    Examples
    --------
    >>> x = np.arange(16.0).reshape(1, 1, 4, 4)
    >>> pywarp.roi_align_backward_rois(np.ones((1, 1, 1, 1)), x, [[0, 1, 1, 3, 3]], aligned=True)
    array([[0. , 0.5, 2. , 0.5, 2. ]])
    """
    return _differentiate(_aligning(spatial_scale, sampling_ratio, aligned), gy, x, rois, out)
