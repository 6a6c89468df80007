"""The back-end protocol on one GPU: each engine's launch code, as methods of the device."""

from __future__ import annotations

from .blocks import launch as blocks
from .common.device import Device
from .footprints import launch as footprints
from .points import launch as points
from .points import spline
from .regions import launch as regions
from .separable import launch as separable


class CudaBackend(Device):
    detects_piles = False

    resample = separable.resample
    shift = blocks.shift
    assemble = blocks.assemble
    prefilter = spline.prefilter
    gather_points = points.gather
    scatter_points = points.scatter
    differentiate_points = points.differentiate
    gather_regions = regions.gather
    scatter_regions = regions.scatter
    differentiate_regions = regions.differentiate
    run_footprints = footprints.run
