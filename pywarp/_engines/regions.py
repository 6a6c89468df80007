"""The three passes of the regions engine. The geometry is the boxes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import dtypes
from .._core.backend import Array, Arrays, Backend
from .._core.errors import unmet
from .._core.specs import Regions
from . import overflow, sums
from .result import Result

_CHECKED_AT_ONCE = 2**16  # boxes, so that the temporaries stay small


def _checked_boxes(spec: Regions, geometry: Arrays) -> Array:
    """Those on a GPU would have to be waited for, so its kernels give NaN instead."""
    (rois,), rule, batch = geometry, spec.pooling, spec.input_shape[0]
    for first in range(0, len(rois) if isinstance(rois, np.ndarray) else 0, _CHECKED_AT_ONCE):
        some = rois[first : first + _CHECKED_AT_ONCE]
        corners, index = some[:, 1:], some[:, 0]
        largest = max(abs(float(corners.min())), abs(float(corners.max())))
        limit = float(np.finfo("f" if rois.dtype.char == "f" and not rule.averages else "d").max)
        if not largest * rule.spatial_scale < limit or rule.spatial_scale > limit:
            raise unmet("rois are finite, also times spatial_scale", f"a corner of size {largest}")
        wrong = ~((index >= 0) & (index < np.float64(batch)) & (index == np.floor(index)))
        if wrong.any():
            row = int(wrong.argmax())
            raise unmet(f"rois[{first + row}, 0] is an integer in range({batch})", index[row])
    return rois


def probe(spec: Regions) -> Regions:
    """The least call that gives NaN, on zeros, for just the boxes that are undefined."""
    shape = (spec.shape[0], 1, 1, 1)
    return Regions((spec.input_shape[0], 1, 1, 1), shape, dtypes.FLOAT32, spec.pooling)


def apply(backend: Backend, spec: Regions, x: Array, geometry: Arrays, out: Any) -> Array:
    rois = _checked_boxes(spec, geometry)
    result = Result(backend, spec.shape, spec.dtype, out, x, geometry)

    def compute(image: Array, values: Array, fill: complex, in_float64: bool = True) -> int:
        return backend.gather_regions(spec.pooling, image, rois, values, in_float64)

    if result.target.size and compute(x, result.target, 0, False):
        overflow.mend(x, result.target, 0, compute)
    return result.deliver()


def adjoint(backend: Backend, spec: Regions, gy: Array, geometry: Arrays, out: Any) -> Array:
    rois = _checked_boxes(spec, geometry)
    result = Result(backend, spec.input_shape, gy.dtype, out, gy, geometry, dense=True)
    if not gy.size or not result.target.size:
        return result.zeros()

    def add(values: Array, image: Array, rows: range) -> int:
        return backend.scatter_regions(spec.pooling, image, spec.input_shape[2], rows, rois, values)

    sums.accumulate(backend, gy, result.target, 2, add)
    return result.deliver()


def gradient(
    backend: Backend, spec: Regions, gy: Array, x: Array, geometry: Arrays, out: Any, by: int = 0
) -> Array:
    rois = _checked_boxes(spec, geometry)
    result = Result(backend, rois.shape, dtypes.gradient_by(rois), out, gy, (x, rois), dense=True)
    if not gy.size:
        return result.zeros()

    def compute(image: Array, by_boxes: Array, fill: complex, in_float64: bool = True) -> int:
        return backend.differentiate_regions(spec.pooling, image, rois, gy, by_boxes, in_float64)

    if compute(x, result.target, 0, False):
        overflow.mend(x, result.target, 0, compute)
    return result.deliver()
