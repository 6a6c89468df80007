"""Copies between arrays of one shape, in any layouts and dtypes."""

from __future__ import annotations

from .._core.backend import Array, Backend
from .._core.specs import UNSCALED


def real_target(backend: Backend, source: Array, target: Array) -> Array:
    """A complex target of a real source is cleared, and stands for its real part."""
    if target.dtype.kind != "c" or source.dtype.kind == "c":
        return target
    backend.zero(target)
    return target.real


def copy(backend: Backend, source: Array, target: Array) -> None:
    if target.size:
        backend.resample(UNSCALED, False, source, real_target(backend, source, target), None, False)
