"""Launches points.cu."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from .. import _dtypes
from .._backend import BOUNDARIES, TIES, Array, Coordinates, Dim, Matrices, Points, Positions
from .._dtypes import DType
from .._methods import LINEAR, NEAREST, SPLINE3, Method, polynomials
from . import _layout
from ._device import Device, Table
from ._kernels import THREADS, WARP, Kernel, Record, record
from ._layout import ANY, BITS, BLOCKS_TO_FILL, ceil_div, ceil_log2, divisor

_FILE = "points.cu"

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
PICK = Kernel(_FILE, "pick_points", (*BITS.values(), ANY))
GATHER = Kernel(_FILE, "gather_points", _WITH_GRADIENTS + _FORWARD_ONLY)
SCATTER = Kernel(_FILE, "scatter_points", (*_WITH_GRADIENTS, "float, float, 2, 1"))
DIFFERENTIATE_COORDS = Kernel(_FILE, "differentiate_coords", _WITH_GRADIENTS)
DIFFERENTIATE_MATRIX = Kernel(_FILE, "differentiate_matrix", _WITH_GRADIENTS)

_CHANNELS_PER_THREAD = 4  # at least, so that working out a point's taps pays
_MOST_ROUNDS = 4  # enough to hide a block's loading of its matrix


class _Grid(NamedTuple):
    lane_bits: int
    group_channels: int
    groups: int
    rounds: int
    tiles: int


class _Prepared(NamedTuple):
    packed: Record
    blocks: int
    table: Table | None
    unrolled: str  # the Rank and Taps that would suit
    image_alignment: int
    values_alignment: int


def _count(dims: tuple[Dim, ...]) -> int:
    return math.prod(dim.length for dim in dims)


def _grid(plan: Points, kernel: Kernel) -> _Grid:
    items, points, channels = plan.items.length, _count(plan.points), _count(plan.channels)
    innermost = plan.channels[-1]
    is_interleaved = abs(innermost.image) == plan.image_dtype.itemsize
    lanes = 1
    if items * points < THREADS or kernel is DIFFERENTIATE_COORDS:
        lanes = min(channels // _CHANNELS_PER_THREAD, BLOCKS_TO_FILL * WARP // (items * points))
    if is_interleaved:  # so that neighbouring threads read neighbouring channels
        lanes = max(lanes, innermost.length // _CHANNELS_PER_THREAD)
    lane_bits = ceil_log2(min(max(lanes, 1), WARP))
    runs = ceil_div(points, THREADS >> lane_bits)

    # A coordinate's gradient sums over all channels, so those stay in one warp.
    groups = 1 if kernel is DIFFERENTIATE_COORDS else ceil_div(BLOCKS_TO_FILL, items * runs)
    group_channels = max(ceil_div(channels, groups), _CHANNELS_PER_THREAD << lane_bits)
    groups = ceil_div(channels, group_channels)

    if kernel is DIFFERENTIATE_MATRIX:  # few blocks, since each ends in a long reduction
        rounds = ceil_div(runs, ceil_div(BLOCKS_TO_FILL, items * groups))
    else:
        rounds = max(min(items * runs // (BLOCKS_TO_FILL * channels), runs, _MOST_ROUNDS), 1)
    return _Grid(lane_bits, group_channels, groups, rounds, ceil_div(runs, rounds))


@functools.cache
def _polynomial_table(method: Method, highest: int, dtype: DType) -> tuple[Table, list[Any]]:
    orders = [polynomials(method, order, dtype) for order in range(highest + 1)]
    places = [
        {"start": sum(rows.size for rows in orders[:k]), "terms": orders[k].shape[1]}
        for k in range(len(orders))
    ]
    return Table(np.concatenate(orders, axis=None).astype(dtype)), places


def _sampling(plan: Points, places: list[Any]) -> dict[str, Any]:
    rule = plan.sampling
    axes = []
    for dim, order in zip(plan.spatial, rule.derivative, strict=True):
        n = dim.length
        period = {"symmetric": 2 * n, "reflect": max(2 * n - 2, 1)}.get(rule.boundary, n)
        axes.append({"length": n, "stride": dim.image, "period": period, "order": order})
    return {
        "axis": axes,
        "of_order": places,
        "rank": len(axes),
        "taps": rule.method.taps,
        "boundary": BOUNDARIES.index(rule.boundary),
        "ties": TIES.index(rule.ties),
        "is_spline": rule.method is SPLINE3,
        "is_derivative": any(rule.derivative),
    }


def _point_dim(dim: Dim) -> dict[str, Any]:
    return {"length": divisor(dim.length), "values": dim.values, "coords": dim.coords}


def _unrolled(plan: Points) -> str:
    rule = plan.sampling
    span = sum(abs(dim.image) * (dim.length - 1) for dim in plan.spatial)
    # With two taps, an unrolled kernel does not read the polynomials.
    is_other_pair = rule.method.taps == 2 and (rule.method is not LINEAR or any(rule.derivative))
    return "0, 0" if span >= 2**31 or is_other_pair else f"{len(plan.spatial)}, {rule.method.taps}"


def _prepare(plan: Points, kernel: Kernel) -> _Prepared:
    known: _Prepared | None = plan.prepared.get(kernel)
    if known:
        return known
    highest = max(*plan.sampling.derivative, kernel in (DIFFERENTIATE_COORDS, DIFFERENTIATE_MATRIX))
    table, places = _polynomial_table(plan.sampling.method, int(highest), plan.arithmetic)
    grid = _grid(plan, kernel)
    packed = record(
        _FILE,
        "PointPlan",
        rule=_sampling(plan, places),
        items=_point_dim(plan.items),
        points=[_point_dim(dim) for dim in reversed(plan.points)],
        channels=_layout.dims([dim[:3] for dim in plan.channels]),
        item_stride=plan.items.image,
        point_count=_count(plan.points),
        channel_count=_count(plan.channels),
        group_channels=grid.group_channels,
        tiles=divisor(grid.tiles),
        groups=divisor(grid.groups),
        rounds=grid.rounds,
        lane_bits=grid.lane_bits,
        point_dims=len(plan.points),
        is_complex=plan.is_complex,
        image_format=_layout.format_of(plan.image_dtype),
        values_format=_layout.format_of(plan.values_dtype),
        coords_format=[_layout.format_of(dtype) for dtype in plan.coords_dtypes],
    )
    every = (*plan.spatial, plan.items, *plan.points, *plan.channels)
    prepared = plan.prepared[kernel] = _Prepared(
        packed,
        plan.items.length * grid.groups * grid.tiles,
        table,
        _unrolled(plan),
        _layout.alignment_of(*(dim.image for dim in every)),
        _layout.alignment_of(*(dim.values for dim in every)),
    )
    return prepared


def _matrix_fields(device: Device, matrix: Array) -> tuple[dict[str, Any], Array]:
    """The fields of a PointCall, and the device array that they point to."""
    rows = {"matrix_rows": matrix.shape[-2]}
    if isinstance(matrix, np.ndarray) and matrix.ndim == 2:
        return {**rows, "host_matrix": matrix.ravel()}, None
    form, strides = _layout.format_of(matrix.dtype), (0, *matrix.strides)[-3:]
    if isinstance(matrix, np.ndarray):
        strides = _layout.contiguous_strides(matrix.shape, matrix.dtype.itemsize)
        matrix = device.upload(matrix)
    fields = {"matrix": device.address(matrix), "matrix_strides": strides, "matrix_format": form}
    return {**rows, **fields}, matrix


def _coordinate_fields(device: Device, positions: Coordinates) -> dict[str, Any]:
    fields: dict[str, Any] = {"coords": [device.address(array) for array in positions.arrays]}
    if positions.grid:
        scale, offset = zip(*positions.grid, strict=True)
        fields.update(is_grid=1, grid_scale=scale, grid_offset=offset)
    return fields


def _as_bits(parts: tuple[complex, complex], dtype: DType) -> Any:
    return np.array(parts, _dtypes.native(dtype)).view(f"u{dtype.itemsize}")


def _run(
    device: Device,
    kernel: Kernel,
    plan: Points,
    arrays: tuple[Array, Array],
    positions: Positions,
    fields: dict[str, Any],
    *results: Array,
) -> None:
    prepared = _prepare(plan, kernel)
    if isinstance(positions, Matrices):
        where, _held_until_launched = _matrix_fields(device, positions.array)
    else:
        where = _coordinate_fields(device, positions)
    call = record(_FILE, "PointCall", **where, **fields)
    of_image = _layout.alignment_of(device.address(arrays[0]), prepared.image_alignment)
    of_values = _layout.alignment_of(device.address(arrays[1]), prepared.values_alignment)
    if kernel is PICK:
        bits = _layout.bits_type(plan.image_dtype, plan.values_dtype, min(of_image, of_values))
        device.launch(PICK, bits, prepared.blocks, prepared.packed, call, *arrays)
        return

    pixel = _layout.element_type(plan.values_dtype, of_values)
    if kernel is not SCATTER and pixel != _layout.element_type(plan.image_dtype, of_image):
        pixel = ANY
    real = _layout.real_type(plan.arithmetic)
    variant = kernel.first_of(f"{pixel}, {real}, {prepared.unrolled}", f"{ANY}, {real}, 0, 0")
    table = None if variant.endswith(", 2") else device.resident(prepared.table)
    device.launch(kernel, variant, prepared.blocks, prepared.packed, call, *arrays, table, *results)


def gather(
    device: Device, plan: Points, image: Array, positions: Positions, values: Array, fill: complex
) -> None:
    dtype, parts = plan.values_dtype, (fill.real, fill.imag)
    fields = {
        "fill": (float(fill.real), float(fill.imag)),
        "fill_bits": _as_bits(parts, dtype),
        "blank_bits": _as_bits((math.nan, math.nan) if dtype.kind == "f" else parts, dtype),
    }
    picks = plan.sampling.method is NEAREST and not any(plan.sampling.derivative)
    _run(device, PICK if picks else GATHER, plan, (image, values), positions, fields)


def scatter(
    device: Device, plan: Points, image: Array, positions: Positions, values: Array
) -> None:
    device.zero(image)
    _run(device, SCATTER, plan, (image, values), positions, {})


def differentiate(
    device: Device,
    plan: Points,
    image: Array,
    positions: Positions,
    values: Array,
    fill: complex,
    gradient: Array,
) -> None:
    arrays, fields = (image, values), {"fill": (fill.real, fill.imag)}
    if isinstance(positions, Coordinates):
        size = gradient.dtype.itemsize
        _run(device, DIFFERENTIATE_COORDS, plan, arrays, positions, fields, gradient, size)
        return
    items, blocks = plan.items.length, _prepare(plan, DIFFERENTIATE_MATRIX).blocks
    partial = device.partial_sums(items, blocks // items, gradient.size // items)
    _run(device, DIFFERENTIATE_MATRIX, plan, arrays, positions, fields, partial)
    device.sum_parts(partial, gradient)
