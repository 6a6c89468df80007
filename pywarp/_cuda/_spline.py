"""Launches spline.cu."""

from __future__ import annotations

from .._backend import Array, Prefilter
from . import _layout
from ._device import Device
from ._kernels import THREADS, WARP, Kernel, record
from ._layout import REALS, ceil_div

_FILE = "spline.cu"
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
        inner=_layout.divisor(plan.inner),
        rows=len(plan.factors),
        cyclic=plan.cyclic,
    )
    along = plan.inner * plan.dtype.itemsize < _SECTOR_BYTES and plan.length >= WARP
    kernel, threads = (PREFILTER_ALONG, lines * WARP) if along else (PREFILTER_ACROSS, lines)
    device.launch(kernel, _layout.real_type(plan.dtype), ceil_div(threads, THREADS), packed, array)
    return 0
