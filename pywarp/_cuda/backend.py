"""The back-end protocol on one GPU: each engine's launch code, as methods of the device."""

from __future__ import annotations

from .blocks import launch as _blocks
from .common.device import Device
from .common.kernels import constant
from .points import launch as _points
from .points import spline
from .regions import launch as _regions
from .separable import launch as _separable


class CudaBackend(Device):
    detects_piles = False
    spline_scale = 1 / constant("points/points.cu", "kSplineHeadroom")

    resample = _separable.resample
    shift = _blocks.shift
    assemble = _blocks.assemble
    prefilter = spline.prefilter
    gather_points = _points.gather
    scatter_points = _points.scatter
    differentiate_points = _points.differentiate
    gather_regions = _regions.gather
    scatter_regions = _regions.scatter
    differentiate_regions = _regions.differentiate
