"""The CPU back end. This module is a pywarp._core.backend.Backend."""

from __future__ import annotations

import os

import numpy as np

from .._core.backend import Array
from .._core.check import Shape
from .._core.dtypes import DType

try:
    from . import blocks
    from .blocks import assemble, shift
    from .common import machine, threads
    from .common.machine import address, available_isas, current_isa, use_isa
    from .footprints.passes import run_footprints
    from .points.calls import (
        differentiate_points,
        first_non_finite,
        gather_points,
        matrix_positions,
        scatter_points,
        warp,
    )
    from .points.spline import prefilter
    from .regions.calls import differentiate_regions, gather_regions, scatter_regions
    from .separable.calls import resample, resize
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
    "detects_piles",
    "differentiate_points",
    "differentiate_regions",
    "empty",
    "first_non_finite",
    "gather_points",
    "gather_regions",
    "machine",
    "matrix_positions",
    "prefilter",
    "resample",
    "resize",
    "run_footprints",
    "scatter_points",
    "scatter_regions",
    "shift",
    "threads",
    "use_isa",
    "view",
    "warp",
    "zero",
]

detects_piles = True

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
        blocks.zero(target)
    else:
        target[...] = 0


def view(array: Array, offset: int, shape: Shape, strides: Shape, dtype: DType) -> Array:
    first = array[(slice(1),) * array.ndim + (...,)].reshape(1).view(np.uint8)[offset:]
    return np.lib.stride_tricks.as_strided(first[: dtype.itemsize].view(dtype), shape, strides)
