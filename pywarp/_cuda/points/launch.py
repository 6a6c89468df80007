"""Launches points.cu."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import dtypes, fills
from ..._core.backend import Array, Arrays
from ..._core.dtypes import DType
from ..._core.records import Record
from ..._core.specs import FIELD, GRID, Points, Positions
from ..common import layout, sums
from ..common.cache import bounded
from ..common.device import Device, expect_one_grid
from ..common.kernels import Kernel, record, struct
from ..common.layout import ANY, BITS
from .dims import Plan, plan_for
from .plans import FILE, Prepared, prepare

# Pixel, Real, Rank, Taps. The first two read everything from the plan, and serve any other case.
_WITH_GRADIENTS = (
    "Any, float, 0, 0",
    "Any, double, 0, 0",
    "float, float, 2, 2",
    "float, float, 3, 2",
    "float, float, 2, 4",
    "double, double, 2, 2",
    "Half, float, 2, 2",
)
_FORWARD_ONLY = (
    "float, float, 2, 6",
    "float, float, 3, 4",
    "double, double, 3, 2",
    "double, double, 2, 4",
    "u8, float, 2, 2",
    "u8, float, 2, 4",
    "u16, float, 2, 2",
    "u16, float, 3, 2",
)
_PICKS = (f"{bits}, {rank}" for bits in BITS.values() for rank in (2, 3))
PICK = Kernel(FILE, "pick_points", (*_PICKS, "Any, 0"))
GATHER = Kernel(FILE, "gather_points", _WITH_GRADIENTS + _FORWARD_ONLY)
SCATTER = Kernel(FILE, "scatter_points", (*_WITH_GRADIENTS, "float, float, 2, 1"))
DIFFERENTIATE_COORDS = Kernel(FILE, "differentiate_coords", _WITH_GRADIENTS)
DIFFERENTIATE_MATRIX = Kernel(FILE, "differentiate_matrix", _WITH_GRADIENTS)


def _stored(value: Any, dtype: DType) -> Any:
    """Only SciPy's rules let a fill be a value that an integer type cannot hold."""
    if dtype.kind == "f" or isinstance(value, int):
        return value
    if dtype.kind == "b":
        return abs(value) >= 1
    limits, (rest, whole) = np.iinfo(dtype), math.modf(value)
    rounded = whole + math.trunc(2 * rest) if value == value else 0
    return int(min(max(rounded, limits.min), limits.max))


@np.errstate(over="ignore")
def _fills(parts: Sequence[Any], dtype: DType) -> Record:
    records = np.zeros(len(parts), struct(FILE, "Fill"))
    records["value"] = [float(part) for part in parts]
    stored = np.array([_stored(part, dtype) for part in parts], dtypes.native(dtype))
    records["bits"] = stored.view(f"u{dtype.itemsize}")
    return records


@bounded
def _call(
    positions: Positions, grid: Any, dtype: DType, fills_undefined: bool, parts: Any, _: str
) -> Record:
    """A PointCall without arrays. `dtype` is that of the values."""
    fields: dict[str, Any] = {
        "lead": [lead for lead, _ in positions.origins],
        "fills": _fills(parts, dtype),
        "blank_bits": _fills([math.nan], dtype)["bits"][0],
        "fills_undefined": fills_undefined,
        "is_field": positions.kind == FIELD,
    }
    if grid:
        scale, offset = zip(*grid, strict=True)
        fields["grid_scale"] = [max(factor, math.ulp(0)) for factor in scale]
        fields.update(is_grid=1, grid_slope=scale, grid_offset=offset)
    return record(FILE, "PointCall", **fields)


def _set_matrix(device: Device, call: Record, matrix: Array) -> Array:
    """Returns the device array that `call` points to."""
    call["matrix_rows"] = matrix.shape[-2]
    if isinstance(matrix, np.ndarray) and matrix.ndim == 2:
        call["host_matrix"][0, : matrix.size] = matrix.ravel()
        return None
    call["matrix_format"], strides = layout.format_of(matrix.dtype), (0, *matrix.strides)[-3:]
    if isinstance(matrix, np.ndarray):
        strides = layout.contiguous_strides(matrix.shape, matrix.dtype.itemsize)
        matrix = device.upload(matrix)
    call["matrix"], call["matrix_strides"] = device.address(matrix), strides
    return matrix


def _run(
    device: Device,
    kernel: Kernel,
    spec: Points,
    plan: Plan,
    prepared: Prepared,
    arrays: tuple[Array, Array],
    geometry: Arrays,
    *results: Array,
) -> None:
    fill, dtype, is_complex = spec.fill, plan.values_dtype, arrays[0].dtype.kind == "c"
    is_colour = isinstance(fill, np.ndarray)
    parts = (0, 0) if is_colour else (fill.real, fill.imag if is_complex else fill.real)
    signed = repr(parts[0]), repr(parts[1])  # -0.0 equals 0.0, but is another fill
    key = tuple(part if part == part else math.nan for part in parts)
    fills_undefined = dtype.kind != "f" if spec.fills_undefined is None else spec.fills_undefined
    grid = spec.grid if spec.positions.kind == GRID else ()
    call = _call(spec.positions, grid, dtype, fills_undefined, key, "".join(signed)).copy()
    if is_colour and kernel is not SCATTER:
        colours = fills.by_channel(fill, arrays[0], spec.axes, spec.items)
        held_colours = device.upload(_fills(colours.tolist(), dtype))
        call["colours"] = device.address(held_colours)
    has_many_fills = kernel is not SCATTER and (is_colour or signed[0] != signed[1])
    listed = len(plan.coords_dtypes)
    if len(geometry) > listed:
        _held_until_launched = _set_matrix(device, call, geometry[listed])
    if listed:
        coords = [device.address(array) for array in geometry[:listed]]
        call["coords"][0, : len(coords)] = coords
        if prepared.coords_alignment:
            call["has_float_coords"] = layout.alignment_of(prepared.coords_alignment, *coords) >= 4
    image, values = device.address(arrays[0]), device.address(arrays[1])
    of_image = layout.alignment_of(image, prepared.image_alignment)
    of_values = layout.alignment_of(values, prepared.values_alignment)
    common = prepared.blocks, prepared.packed, call, image, values
    if kernel is PICK:
        bits = layout.bits_type(plan.image_dtype, plan.values_dtype, min(of_image, of_values))
        bits = ANY if has_many_fills else bits
        device.launch(PICK, PICK.first_of(f"{bits}, {prepared.rank}", "Any, 0"), *common)
        return

    pixel = layout.element_type(plan.values_dtype, of_values)
    if kernel is not SCATTER and pixel != layout.element_type(plan.image_dtype, of_image):
        pixel = ANY
    if has_many_fills or (kernel is SCATTER and results[0]):  # the latter keeps a ledger
        pixel = ANY
    real = layout.real_type(prepared.arithmetic)
    unrolled = f"{pixel}, {real}, {prepared.rank}, {prepared.taps}"
    variant = kernel.first_of(unrolled, f"{ANY}, {real}, 0, 0")
    table = None if variant.endswith(", 2") else prepared.table
    device.launch(kernel, variant, *common, table, *results)


def gather(
    device: Device, spec: Points, image: Array, geometry: Arrays, values: Array, in_float64: bool
) -> int:
    plan = plan_for(spec, image, geometry, values, in_float64)
    kernel = (
        PICK if plan.sampling.method.taps == 1 and not any(plan.sampling.derivative) else GATHER
    )
    _run(device, kernel, spec, plan, prepare(plan, "values"), (image, values), geometry)
    return 0


def scatter(
    device: Device, spec: Points, image: Array, rows: range, geometry: Arrays, values: Array
) -> int:
    plan = plan_for(spec, image, geometry, values, False)
    prepared = prepare(plan, "adjoint")
    expect_one_grid(prepared.blocks)
    for target, ledger in sums.passes(device, image):
        _run(device, SCATTER, spec, plan, prepared, (target, values), geometry, ledger)
    return 0


def differentiate(
    device: Device,
    spec: Points,
    image: Array,
    geometry: Arrays,
    values: Array,
    gradient: Array,
    by_matrix: bool,
    in_float64: bool,
) -> int:
    plan, arguments = (
        plan_for(spec, image, geometry, values, in_float64),
        ((image, values), geometry),
    )
    if not by_matrix:
        prepared, size = prepare(plan, "by coordinates"), gradient.dtype.itemsize
        _run(device, DIFFERENTIATE_COORDS, spec, plan, prepared, *arguments, gradient, size)
        return 0
    items, prepared = plan.items.length, prepare(plan, "by matrix")
    partial = device.partial_sums(items, prepared.blocks // items, gradient.size // items)
    _run(device, DIFFERENTIATE_MATRIX, spec, plan, prepared, *arguments, partial)
    device.sum_parts(partial, gradient)
    return 0
