"""Launches spline.cu."""

from __future__ import annotations

from ..._core.backend import Array, Prefilter
from ..common import layout
from ..common.device import Device
from ..common.kernels import THREADS, WARP, Kernel, record
from ..common.layout import REALS, ceil_div

_FILE = "points/spline.cu"
PREFILTER_ACROSS = Kernel(_FILE, "prefilter_across", REALS)
PREFILTER_ALONG = Kernel(_FILE, "prefilter_along", REALS)
_SECTOR_BYTES = 32  # lines closer together than this cannot share their reads well


def prefilter(device: Device, plan: Prefilter, array: Array) -> int:
    lines = plan.outer * plan.inner
    packed = record(
        _FILE,
        "SplinePlan",
        factors=plan.factors.ravel(),
        bias=plan.bias,
        lines=lines,
        length=plan.length,
        inner=layout.divisor(plan.inner),
        rows=len(plan.factors),
        cyclic=plan.cyclic,
    )
    along = plan.inner * plan.dtype.itemsize < _SECTOR_BYTES and plan.length >= WARP
    kernel, threads = (PREFILTER_ALONG, lines * WARP) if along else (PREFILTER_ACROSS, lines)
    device.launch(kernel, layout.real_type(plan.dtype), ceil_div(threads, THREADS), packed, array)
    return 0
