"""The prefilter from pixels to a spline's coefficients, and its transpose."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._core import dtypes, splines
from .._core.backend import Array, Arrays, Backend
from .._core.dtypes import DType
from .._core.fills import Fill
from .._core.specs import Filtering, Points
from . import copies, overflow
from .result import Result


def _systems(spec: Filtering | Points, transposed: bool) -> dict[int, splines.System]:
    method, shape = spec.sampling.method, spec.input_shape
    return {
        axis: splines.system(method, boundary, shape[axis], transposed)
        for axis, boundary in zip(spec.axes, spec.sampling.boundaries, strict=True)
    }


def coefficients(backend: Backend, spec: Points, image: Array, dtype: DType) -> tuple[Array, int]:
    """For the back end's points, in the real `dtype` or its complex form; and the flags."""
    target = backend.empty(image.shape, dtypes.with_parts_of(image.dtype, dtype))
    return target, backend.prefilter(_systems(spec, False), image, target, spec.fill, True)


def transpose_in_place(backend: Backend, spec: Points, image: Array) -> None:
    backend.prefilter(_systems(spec, True), image, image, 0, False)


def _filtered(backend: Backend, spec: Filtering, transposed: bool, x: Array, out: Any) -> Array:
    dtype = x.dtype if transposed else spec.dtype
    own = dtypes.with_parts_of(dtype, dtypes.arithmetic(x.dtype, dtype))
    result = Result(backend, spec.shape, dtype, out, x, (), dense=own == dtypes.accumulator(dtype))
    if not x.size:
        return result.zeros()

    def compute(own: DType, source: Array, target: Array, fill: Fill) -> int:
        is_direct = target.dtype == own and target.flags.c_contiguous
        work = target if is_direct else backend.empty(x.shape, own)
        if source.dtype.kind != "c" and own.kind == "c":
            copies.copy(backend, source, source := work)
        flags = backend.prefilter(_systems(spec, transposed), source, work, fill, False)
        if work is not target:
            copies.copy(backend, work, target)
        return flags

    fill = 0 if transposed else spec.fill
    if compute(own, x, result.target, fill):
        wide = np.promote_types(own, np.float64)
        overflow.mend(x, result.target, fill, functools.partial(compute, wide))
    return result.deliver()


def apply(backend: Backend, spec: Filtering, x: Array, geometry: Arrays, out: Any) -> Array:
    return _filtered(backend, spec, False, x, out)


def adjoint(backend: Backend, spec: Filtering, gy: Array, geometry: Arrays, out: Any) -> Array:
    return _filtered(backend, spec, True, gy, out)
