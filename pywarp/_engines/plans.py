"""Describes a pass of the footprints engine to a back end, as the Plan of _core/footprints."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._core import check, dtypes, footprints, records
from .._core.backend import Array, Backend
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.errors import InvalidType
from .._core.fills import Fill
from .._core.footprints import ARRAYS, GROUP, IMAGE, VALUES
from .._core.specs import Missing

Operands = dict[int, Array]  # by their number in the Plan

_ROUNDING = 1e-6  # of an output's valid share


class Dim(NamedTuple):
    length: int
    strides: Shape  # in each operand


SINGLE = Dim(1, (0,) * ARRAYS)


def dim(length: int, operands: Operands, axes_from_end: dict[int, int]) -> Dim:
    """An operand that lacks its axis, or has length 1 on it, is broadcast."""
    strides = [0] * ARRAYS
    for k, back in axes_from_end.items():
        array = operands.get(k)
        if array is not None and back <= array.ndim and array.shape[-back] > 1:
            strides[k] = array.strides[-back]
    return Dim(length, tuple(strides))


def fill_array(fill: Fill, dtype: DType) -> Array:
    return np.array(fill if dtype.kind == "c" else fill.real, dtypes.native(dtype), order="C")


def held(value: complex | None, dtype: DType) -> Array | None:
    """A number as `dtype` holds it, if it can."""
    try:
        return None if value is None else fill_array(check.fill_for(value, dtype), dtype)
    except InvalidType:
        return None


def _bits(value: Any, dtype: DType) -> int:
    return int(np.array(value, dtypes.native(dtype)).view(f"u{dtype.itemsize}"))


def _image_fields(dtype: DType, nodata: complex | None) -> dict[str, Any]:
    part, own = dtypes.component(dtype), held(nodata, dtype)
    fields: dict[str, Any] = {
        "image_part": part.itemsize * (dtype.kind == "c"),
        "is_bool": dtype.kind == "b",
        "is_wide_integer": dtype.kind in "iu" and dtype.itemsize == 8,
        "sign": (dtype.kind in "if") << 8 * part.itemsize - 1,
        "infinite": _bits(math.inf, part) if dtype.kind == "f" else 0,
    }
    if own is not None:
        value = own.item() + 0 if own == own else math.nan  # as label_of has -0.0 and NaN
        fields.update(has_nodata=1, nodata=(value.real, value.imag))
        fields["nodata_bits"] = _bits(value.real, part)
    return fields


def _values_fields(dtype: DType, nodata: complex | None) -> dict[str, Any]:
    if dtype.kind in "fc":
        is_complex = dtype.kind == "c"
        return {"largest": np.finfo(dtype).max, "values_part": dtype.itemsize // 2 * is_complex}
    fields: dict[str, Any] = {"largest": math.inf, "is_integer_result": 1}
    if dtype.kind != "b" and (avoided := held(nodata, dtype)) is not None:
        value, limits = avoided.item(), np.iinfo(dtype)
        below = value - 1 if value > limits.min else value + 1
        above = value + 1 if value < limits.max else value - 1
        fields.update(avoids=1, avoided=[_bits(own, dtype) for own in (value, below, above)])
    return fields


def run(
    backend: Backend,
    kind: int,
    operands: Operands,
    channel: Dim,
    dims: list[Dim],
    missing: Missing | None = None,
    **fields: Any,
) -> None:
    """`dims` are outermost first, and at least three."""
    nodata = missing.nodata if missing else None
    if IMAGE in operands:
        fields |= _image_fields(operands[IMAGE].dtype, None if kind == footprints.JOIN else nodata)
    if VALUES in operands:
        fields |= _values_fields(operands[VALUES].dtype, nodata)
    if missing:
        fields.update(weighs=missing.weighs, least_valid=missing.min_valid - _ROUNDING)
    fields["weight_scale"] = missing.weight_scale if missing else 1
    groups = Dim(-(-channel.length // GROUP), tuple(GROUP * own for own in channel.strides))
    fields["channel"] = {"length": channel.length, "stride": channel.strides}
    plan = records.filled(footprints.plan_dtype(), fields | {"dims": 1 + len(dims)})
    plan["dim"][0, : 1 + len(dims)] = [groups, *dims]
    backend.run_footprints(kind, plan, operands)


def elementwise(
    backend: Backend,
    kind: int,
    shape: Shape,
    operands: Operands,
    missing: Missing | None = None,
    factor: float = 1,
    sums: bool = False,
) -> None:
    """On operands that broadcast to `shape`. Those that are None are left out."""
    operands = {k: array for k, array in operands.items() if array is not None}
    every = [
        dim(n, operands, dict.fromkeys(operands, len(shape) - a))
        for a, n in enumerate(shape)
        if n != 1
    ]
    dims: list[Dim] = []
    for own in sorted(every, key=lambda own: -max(map(abs, own.strides))):
        if dims and dims[-1].strides == tuple(own.length * stride for stride in own.strides):
            own = Dim(dims.pop().length * own.length, own.strides)
        dims.append(own)
    channel = dims.pop() if dims and dims[-1].length <= GROUP else SINGLE
    dims = [SINGLE] * (3 - len(dims)) + dims
    if all(shape):
        run(backend, kind, operands, channel, dims, missing, factor=factor, sums=sums)
