"""The blocks engine: copies of rectangles, with zeros around them."""

from __future__ import annotations

from typing import Any

from .._core import check
from .._core.backend import Array, Arrays, Backend
from .._core.specs import Blocks
from .result import Result


def _move(backend: Backend, spec: Blocks, adjoint: bool, source: Array, result: Result) -> Array:
    if source.size and spec.dilate is None:
        backend.assemble(source, result.target, spec.ksize[0], adjoint)
    elif source.size and spec.dilate:
        steps = zip(spec.dilate, spec.shape[2:], strict=True)  # a whole plane moves everything out
        dilate = tuple(max(-n, min(-step if adjoint else step, n)) for step, n in steps)
        backend.shift(source, result.target, spec.ksize, dilate)
    return result.deliver()


def apply(backend: Backend, spec: Blocks, x: Array, geometry: Arrays, out: Any) -> Array:
    return _move(backend, spec, False, x, Result(backend, spec.shape, spec.dtype, out, x, geometry))


def adjoint(backend: Backend, spec: Blocks, gy: Array, geometry: Arrays, out: Any) -> Array:
    check.expect("gy.shape", gy.shape, "==", spec.shape)
    result = Result(backend, spec.input_shape, gy.dtype, out, gy, geometry)
    return _move(backend, spec, True, gy, result)
