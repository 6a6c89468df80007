"""Launches spline.cu."""

from __future__ import annotations

import functools
import math

import numpy as np

from ..._core import dtypes, fills
from ..._core.backend import Array
from ..._core.fills import Fill
from ..._core.specs import UNSCALED
from ..._core.splines import System
from ..common import layout
from ..common.device import Device, Table
from ..common.kernels import THREADS, WARP, Kernel, constant, record
from ..common.layout import REALS, ceil_div
from ..separable.launch import resample

_FILE = "points/spline.cu"
_VARIANTS = tuple(f"{real}, {width}" for real in REALS for width in (1, 2))
PREFILTER_ACROSS = Kernel(_FILE, "prefilter_across", _VARIANTS)
PREFILTER_ALONG = Kernel(_FILE, "prefilter_along", _VARIANTS)
_SECTOR_BYTES = 32  # lines closer together than this cannot share their reads well


@functools.cache
def _table(system: System, dtype: dtypes.DType) -> Table:
    return Table(system.factors.astype(dtype))


def prefilter(
    device: Device,
    systems: dict[int, System],
    source: Array,
    target: Array,
    fill: Fill,
    for_points: bool,
) -> int:
    """The first pass makes room for overshoots. The last undoes that, or else points.cu does."""
    if source is not target:
        resample(device, UNSCALED, False, source, target, None, False)
    real, is_complex = dtypes.component(target.dtype), target.dtype.kind == "c"
    room = constant(_FILE, "kSplineHeadroom")
    for number, (axis, system) in enumerate(systems.items()):
        length, inner = target.shape[axis], math.prod(target.shape[axis + 1 :]) * (1 + is_complex)
        lines = math.prod(target.shape[:axis]) * inner
        parts, colours = (0.0, 0.0), None
        if system.pulls and not isinstance(fill, np.ndarray):
            parts = float(fill.real), float(fill.imag if is_complex else fill.real)
        elif system.pulls:
            own = fills.in_parts(fill, target.shape, (axis,), target.dtype)
            colours = device.upload(own.astype(np.float64))
        plan = record(
            _FILE,
            "SplinePlan",
            fills=parts,
            scale=1 if number else 1 / room,
            lines=lines,
            length=length,
            inner=layout.divisor(inner),
            rows=len(system.factors),
            is_cyclic=system.is_cyclic,
            restores=number + 1 == len(systems) and not for_points,
        )
        along = inner * real.itemsize < _SECTOR_BYTES and length >= WARP
        kernel, threads = (PREFILTER_ALONG, lines * WARP) if along else (PREFILTER_ACROSS, lines)
        variant, blocks = f"{layout.real_type(real)}, {system.width}", ceil_div(threads, THREADS)
        device.launch(kernel, variant, blocks, plan, target, _table(system, real), colours)
    return 0
