"""The three passes of the regions engine. The geometry is the boxes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import dtypes
from .._core.backend import Array, Arrays, Backend
from .._core.errors import unmet
from .._core.specs import Abstract, Regions, Shaped
from . import overflow, sums
from .arrays import HOST
from .result import Result

_CHECKED_AT_ONCE = 2**16  # boxes, so that the temporaries stay small


def _faults(spec: Regions, rois: Array) -> tuple[Array, Array]:
    """For each box, whether its corners are at fault, and whether its index is."""
    rule, corners, index = spec.pooling, rois[:, 1:], rois[:, 0]
    limit = float(np.finfo("f" if rois.dtype.char == "f" and not rule.averages else "d").max)
    with np.errstate(all="ignore"):
        fit = np.abs(corners, dtype=np.float64) * rule.spatial_scale < limit
    is_whole = index == np.floor(index)
    is_in_range = (index >= 0) & (index < np.float64(spec.input_shape[0]))
    return ~fit.all(1) | (rule.spatial_scale > limit), ~(is_in_range & is_whole)


def expect_boxes(spec: Regions, rois: Array) -> None:
    for first in range(0, len(rois), _CHECKED_AT_ONCE):
        some = rois[first : first + _CHECKED_AT_ONCE]
        of_corners, of_index = _faults(spec, some)
        if of_corners.any():
            largest = np.abs(some[of_corners.argmax(), 1:], dtype=np.float64).max()
            raise unmet("rois are finite, also times spatial_scale", f"a corner of size {largest}")
        if of_index.any():
            row, batch = int(of_index.argmax()), spec.input_shape[0]
            raise unmet(f"rois[{first + row}, 0] is an integer in range({batch})", some[row, 0])


def _screened(backend: Backend, spec: Regions, geometry: Arrays) -> tuple[Array, Array | None]:
    """Boxes that the back end can take, and which of them stand in for bad ones, if any.

    Those on a GPU would have to be waited for, so its kernels give NaN themselves.
    """
    (rois,) = geometry
    if isinstance(rois, np.ndarray) and not spec.pooling.is_traced:
        expect_boxes(spec, rois)
    elif backend is HOST and (is_bad := np.logical_or(*_faults(spec, rois))).any():
        return np.where(is_bad[:, None], rois.dtype.type(0), rois), is_bad
    return rois, None


def gradient_like(spec: Regions, geometry: Sequence[Shaped], by: int) -> Abstract:
    return Abstract(geometry[0].shape, dtypes.gradient_by(*geometry))


def probe(spec: Regions) -> Regions:
    """The least call that gives NaN, on zeros, for just the boxes that are undefined."""
    shape = (spec.shape[0], 1, 1, 1)
    return Regions((spec.input_shape[0], 1, 1, 1), shape, dtypes.FLOAT32, spec.pooling)


def apply(backend: Backend, spec: Regions, x: Array, geometry: Arrays, out: Any) -> Array:
    rois, is_bad = _screened(backend, spec, geometry)
    result = Result(backend, spec.shape, spec.dtype, out, x, geometry)

    def compute(image: Array, values: Array, fill: complex, in_float64: bool = True) -> int:
        return backend.gather_regions(spec.pooling, image, rois, values, in_float64)

    has_work = result.target.size and (is_bad is None or not is_bad.all())
    if has_work and compute(x, result.target, 0, False):
        overflow.mend(x, result.target, 0, compute)
    if is_bad is not None:
        result.target[is_bad] = np.nan
    return result.deliver()


def adjoint(backend: Backend, spec: Regions, gy: Array, geometry: Arrays, out: Any) -> Array:
    rois, is_bad = _screened(backend, spec, geometry)
    result = Result(backend, spec.input_shape, gy.dtype, out, gy, geometry, dense=True)
    if is_bad is not None:
        gy, rois = gy[~is_bad], rois[~is_bad]
    if not gy.size or not result.target.size:
        return result.zeros()

    def add(values: Array, image: Array, rows: range) -> int:
        return backend.scatter_regions(spec.pooling, image, spec.input_shape[2], rows, rois, values)

    sums.accumulate(backend, gy, result.target, 2, add)
    return result.deliver()


def gradient(
    backend: Backend, spec: Regions, gy: Array, x: Array, geometry: Arrays, out: Any, by: int = 0
) -> Array:
    rois, is_bad = _screened(backend, spec, geometry)
    result = Result(backend, rois.shape, dtypes.gradient_by(rois), out, gy, (x, rois), dense=True)
    if not gy.size or (is_bad is not None and is_bad.all()):
        return result.zeros()

    def compute(image: Array, by_boxes: Array, fill: complex, in_float64: bool = True) -> int:
        return backend.differentiate_regions(spec.pooling, image, rois, gy, by_boxes, in_float64)

    if compute(x, result.target, 0, False):
        overflow.mend(x, result.target, 0, compute)
    if is_bad is not None:
        result.target[is_bad] = 0
    return result.deliver()
