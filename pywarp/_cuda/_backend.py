"""The back-end protocol on one GPU: each engine's launch code, as methods of the device."""

from __future__ import annotations

from . import _blocks, _points, _regions, _separable, _spline
from ._device import Device
from ._kernels import constant


class CudaBackend(Device):
    detects_piles = False
    spline_scale = 1 / constant("points.cu", "kSplineHeadroom")

    resample = _separable.resample
    shift = _blocks.shift
    assemble = _blocks.assemble
    prefilter = _spline.prefilter
    gather_points = _points.gather
    scatter_points = _points.scatter
    differentiate_points = _points.differentiate
    gather_regions = _regions.gather
    scatter_regions = _regions.scatter
    differentiate_regions = _regions.differentiate
