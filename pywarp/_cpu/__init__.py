"""The CPU back end. This module is a pywarp._backend.Backend."""

from __future__ import annotations

import os

import numpy as np

from .._core.backend import Array, Prefilter, Separable
from .._core.check import Shape
from .._core.dtypes import DType

try:
    from . import blocks
    from .common import machine, threads
    from .common.machine import address, available_isas, current_isa, use_isa
    from .points import spline
    from .points.calls import copies_raw, differentiate_points, gather_points, scatter_points
    from .regions.calls import differentiate_regions, gather_regions, scatter_regions
    from .separable import tiling
    from .separable.forms import pixel_tables
    from .separable.passes import Resampler
    from .separable.picks import Picker
    from .separable.pixels import PixelResampler
except ImportError as error:
    raise ImportError(
        "pywarp's compiled extension is not built, or cannot be loaded. In a clone, with a C++17 "
        "compiler, run `pip install -e .` to build it in place, or `pip install .` and then "
        f"import pywarp from another folder. ({error})"
    ) from error

__all__ = [
    "address",
    "assemble",
    "available_isas",
    "current_isa",
    "differentiate_points",
    "differentiate_regions",
    "empty",
    "gather_points",
    "gather_regions",
    "machine",
    "prefilter",
    "resample",
    "scatter_points",
    "scatter_regions",
    "shift",
    "threads",
    "use_isa",
    "view",
    "zero",
]

detects_piles = True
spline_scale = 1.0

if os.environ.get("PYWARP_ISA"):
    try:
        use_isa(os.environ["PYWARP_ISA"])
    except ValueError as error:
        raise ImportError(f"PYWARP_ISA cannot be followed: {error}") from None


def empty(shape: Shape, dtype: DType) -> Array:
    try:
        return np.empty(shape, dtype)
    except (ValueError, OverflowError):  # NumPy's words for a size beyond any address
        raise MemoryError(f"cannot allocate an array of shape {shape} and dtype {dtype}") from None


def zero(target: Array) -> None:
    if target.flags.c_contiguous:
        blocks.zero(target, threads.for_work(target.nbytes / 16))
    else:
        target[...] = 0


def view(array: Array, offset: int, shape: Shape, strides: Shape, dtype: DType) -> Array:
    first = array[(slice(1),) * array.ndim + (...,)].reshape(1).view(np.uint8)[offset:]
    return np.lib.stride_tricks.as_strided(first[: dtype.itemsize].view(dtype), shape, strides)


def _resampler(plan: Separable) -> Picker | PixelResampler | Resampler:
    if plan.picks and copies_raw(plan.source_dtype, plan.target_dtype):
        return Picker(plan)
    if tables := pixel_tables(plan):
        return PixelResampler(plan, tables)
    return Resampler(plan, tiling.tile(plan))


def resample(plan: Separable, source: Array, target: Array) -> int:
    isa = current_isa()
    job = plan.prepared.get(isa)
    if job is None:
        job = plan.prepared[isa] = _resampler(plan)
    return job(source, target, threads.for_work(job.work, job.scratch, target.nbytes))


def shift(source: Array, target: Array, ksize: Shape, dilate: Shape) -> None:
    blocks.shift(source, target, ksize, dilate, threads.for_work(target.nbytes / 8))


def assemble(source: Array, target: Array, ksize: int, adjoint: bool) -> None:
    blocks.assemble(source, target, ksize, adjoint, threads.for_work(target.nbytes / 4))


def prefilter(plan: Prefilter, array: Array) -> int:
    return spline.prefilter(plan, array, threads.for_work)
