"""SciPy's arguments in pywarp's terms, with SciPy's types of errors."""

from __future__ import annotations

import functools
import operator
import warnings
from typing import Any, NamedTuple

import numpy as np

from .._core import dtypes
from .._core.backend import Array, Backend
from .._core.boundaries import (
    CONSTANT,
    CUT,
    EDGE,
    FOLDED,
    REFLECT,
    SHORT_WRAP,
    SYMMETRIC,
    WRAP,
    Boundary,
)
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.methods import B_SPLINES, LINEAR, NEAREST, SPLINES, Method
from .._engines import arrays

_PADDING = 12  # pixels, before SciPy's prefilter
_MODES = {
    "constant": REFLECT._replace(position_map=CUT),
    "grid-constant": CONSTANT._replace(padding=_PADDING),
    "nearest": EDGE._replace(padding=_PADDING),
    "mirror": REFLECT,
    "reflect": SYMMETRIC,
    "grid-mirror": SYMMETRIC,
    "wrap": REFLECT._replace(position_map=SHORT_WRAP),
    "grid-wrap": WRAP,
}


class Source(NamedTuple):
    """An image, and how to read it between and beyond its pixels."""

    backend: Backend
    x: Array
    method: Method
    boundary: Boundary
    fill: complex
    added_axes: int = 0  # of length 1, in front, which are no part of the picture


class Target(NamedTuple):
    shape: Shape
    dtype: DType  # native
    out: Array | None


def adopted(value: Any) -> tuple[Backend, Array]:
    """As in SciPy, a mask is dropped and a lazy array is loaded."""
    if type(value) is np.ndarray:
        return arrays.HOST, value
    if arrays.is_on_gpu(value):
        return arrays.first("input", value, dtypes.NUMERIC)
    return arrays.HOST, np.asarray(value)


def on_host(value: Any) -> Any:
    return adopted(value)[1].get() if arrays.is_on_gpu(value) else value


def checked_order(order: Any, least: int = 0) -> int:
    if not least <= order <= 5:
        raise RuntimeError(f"spline order not supported: {order!r} is not from {least} to 5")
    return operator.index(order)


def boundary_of(mode: Any) -> Boundary:
    if not isinstance(mode, str) or mode not in _MODES:
        raise RuntimeError(f"boundary mode not supported: {mode!r} is not in {tuple(_MODES)}")
    return _MODES[mode]


@functools.cache
def _for_method(boundary: Boundary, method: Method) -> Boundary:
    if boundary.position_map == CUT and method.taps <= 2:  # no tap outside has any weight
        return EDGE._replace(position_map=CUT)
    if method.taps == 1 and boundary.repeats and not boundary.position_map:
        return boundary._replace(position_map=FOLDED)
    return boundary


def _expect_supported(name: str, dtype: DType, only_copies: bool) -> None:
    if dtype.type not in dtypes.NUMERIC[0] or (dtype.char == "e" and not only_copies):
        raise RuntimeError(f"data type not supported: the {name} is {dtype}")


def source(value: Any, order: Any, mode: Any, cval: Any, prefilter: Any) -> Source:
    order = checked_order(order)
    backend, x = adopted(value)
    if not x.ndim:
        raise RuntimeError("input and output rank must be > 0")
    method = LINEAR if order else NEAREST
    if order > 1:
        method = (SPLINES if prefilter else B_SPLINES)[order]
    if type(cval) is not float or x.dtype.kind == "c":
        cval = on_host(cval)
        if isinstance(cval, str | bytes):
            raise TypeError(f"cval must be a number, not {cval!r}")
        cval = complex(cval) if x.dtype.kind == "c" else float(cval)
    return Source(backend, x, method, _for_method(boundary_of(mode), method), cval)


def per_axis(name: str, value: Any, rank: int) -> list[Any]:
    """One alone stands for all."""
    if type(value) is not tuple:
        value = on_host(value)
        if isinstance(value, str) or not np.iterable(value):
            return [value] * rank
    items = list(value)
    if len(items) != rank:
        raise RuntimeError(
            "sequence argument must have length equal to input rank: "
            f"{name} has {len(items)} items for {rank} axes"
        )
    return items


def output_lengths(lengths: Any) -> Shape:
    shape = tuple([operator.index(length) for length in lengths])
    if not shape:
        raise RuntimeError("input and output rank must be > 0")
    return shape


def target(
    backend: Backend, x: Array, shape: Shape, output: Any, only_copies: bool = False
) -> Target:
    _expect_supported("input", x.dtype, only_copies)
    if min(shape, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed: the output's shape is {shape}")
    if output is None:
        return Target(shape, dtypes.native(x.dtype), None)
    is_complex, out = x.dtype.kind == "c", None
    if isinstance(output, type | np.dtype | str):
        dtype = np.dtype(output)
        if isinstance(output, str) and not issubclass(dtype.type, np.number):
            raise RuntimeError(f"output must have numeric dtype, not {dtype}")
        if is_complex and dtype.kind != "c" and not isinstance(output, str):
            warnings.warn("promoting specified output dtype to complex", stacklevel=3)
            dtype = np.promote_types(dtype, np.complex64)
    else:
        out = output if arrays.is_on_gpu(output) else np.asarray(output)
        dtype = out.dtype
        if out.shape != shape:
            raise RuntimeError(f"output shape not correct: {out.shape} is not {shape}")
    if is_complex and dtype.kind != "c":
        raise RuntimeError(f"output must have complex dtype, not {dtype}")
    if dtype.kind == "c" and not (is_complex or only_copies):
        raise RuntimeError(f"data type not supported: the output is {dtype}, but the input is real")
    _expect_supported("output", dtype, only_copies)
    if out is None and not dtype.isnative:
        out = backend.empty(shape, dtype)
    return Target(shape, dtypes.native(dtype), out)
