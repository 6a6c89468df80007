"""roi_warping and roi_align, each with both gradients."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._core import check, dtypes
from .._core.backend import Array, Backend, Regions
from .._core.check import Shape, Unmet, public
from .._engines import arrays, overflow
from .._engines import sums as _sums
from .._engines.result import Result

_CHECKED_AT_ONCE = 2**16  # boxes, so that the temporaries stay small
_MAX_SAMPLING_RATIO = 2**16  # time grows with it, whatever the size of the image


def _warping(spatial_scale: object, round_corners: object) -> Regions:
    scale = check.positive_real("spatial_scale", spatial_scale)
    return Regions(False, scale, round_corners=check.flag("round_corners", round_corners))


def _aligning(spatial_scale: object, sampling_ratio: object, aligned: object) -> Regions:
    scale = check.positive_real("spatial_scale", spatial_scale)
    ratio = check.integer("sampling_ratio", sampling_ratio)
    check.expect("sampling_ratio", ratio, "<=", _MAX_SAMPLING_RATIO)
    return Regions(True, scale, False, max(ratio, 0), check.flag("aligned", aligned))


def _boxes(backend: Backend, rule: Regions, rois: Array, batch: int) -> Array:
    rois = arrays.beside(backend, "rois", rois, dtypes.REAL, or_host=True)
    check.expect("rois.ndim", rois.ndim, "==", 2)
    check.expect("rois.shape[1]", rois.shape[1], "==", 5)
    for first in range(0, len(rois) if isinstance(rois, np.ndarray) else 0, _CHECKED_AT_ONCE):
        some = rois[first : first + _CHECKED_AT_ONCE]
        corners, index = some[:, 1:], some[:, 0]
        largest = max(abs(float(corners.min())), abs(float(corners.max())))
        limit = float(np.finfo("f" if rois.dtype.char == "f" and not rule.averages else "d").max)
        if not largest * rule.spatial_scale < limit or rule.spatial_scale > limit:
            raise Unmet("rois are finite, also times spatial_scale", f"a corner of size {largest}")
        wrong = ~((index >= 0) & (index < np.float64(batch)) & (index == np.floor(index)))
        if wrong.any():
            row = int(wrong.argmax())
            raise Unmet(f"rois[{first + row}, 0] is an integer in range({batch})", index[row])
    return rois


def _expect_values(gy: Array, boxes: int, channels: int) -> None:
    arrays.expect_batch("gy", gy.shape)
    check.expect("gy.shape[:2]", gy.shape[:2], "==", (boxes, channels), "(len(rois), channels)")


def _gather(rule: Regions, x: Array, rois: Array, lengths: Shape, out: Array | None) -> Array:
    backend, x = arrays.first("x", x, dtypes.FLOATING)
    arrays.expect_batch("x", x.shape)
    rois = _boxes(backend, rule, rois, x.shape[0])
    shape = (len(rois), x.shape[1], *check.spatial_shape("output_shape", lengths, 2))
    result = Result(backend, shape, x.dtype, out, (x, rois))
    if result.target.size and backend.gather_regions(rule, x, rois, result.target, False):
        overflow.mend(
            x, result.target, 0, lambda x, y, _: backend.gather_regions(rule, x, rois, y, True)
        )
    return result.deliver()


def _scatter(
    rule: Regions, gy: Array, input_shape: object, rois: Array, out: Array | None
) -> Array:
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    shape = arrays.batch_shape(input_shape)
    rois = _boxes(backend, rule, rois, shape[0])
    _expect_values(gy, len(rois), shape[1])
    result = Result(backend, shape, gy.dtype, out, (gy, rois), dense=True)
    if not gy.size or not result.target.size:
        return result.zeros()

    def add(values: Array, sums: Array, rows: range) -> int:
        return backend.scatter_regions(rule, sums, shape[2], rows, rois, values)

    _sums.accumulate(backend, gy, result.target, 2, add)
    return result.deliver()


def _differentiate(rule: Regions, gy: Array, x: Array, rois: Array, out: Array | None) -> Array:
    backend, gy = arrays.first("gy", gy, dtypes.FLOATING)
    x = arrays.beside(backend, "x", x, dtypes.FLOATING)
    arrays.expect_batch("x", x.shape)
    rois = _boxes(backend, rule, rois, x.shape[0])
    _expect_values(gy, len(rois), x.shape[1])
    result = Result(backend, rois.shape, dtypes.gradient_by(rois), out, (gy, x, rois), dense=True)
    if not gy.size:
        return result.zeros()

    def compute(image: Array, gradient: Array, fill: complex, in_float64: bool = True) -> int:
        return backend.differentiate_regions(rule, image, rois, gy, gradient, in_float64)

    if compute(x, result.target, 0, False):
        overflow.mend(x, result.target, 0, compute)
    return result.deliver()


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
    lengths = check.integers("output_shape", output_shape)
    return _gather(_warping(spatial_scale, round_corners), x, rois, lengths, out)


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
    lengths = check.pair("output_shape", output_shape)
    return _gather(_aligning(spatial_scale, sampling_ratio, aligned), x, rois, lengths, out)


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
