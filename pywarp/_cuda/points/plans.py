"""Turns a plan of the points engine into a PointPlan: which block takes which points."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._core import splines
from ..._core.boundaries import Boundary
from ..._core.dtypes import DType, arithmetic
from ..._core.methods import LINEAR, Method, polynomials
from ..._core.records import Record
from ..common import layout
from ..common.device import Table
from ..common.kernels import THREADS, WARP, constant, record
from ..common.layout import BLOCKS_TO_FILL, Tiles, ceil_div, ceil_log2, divisor
from .dims import Dim, Plan

FILE = "points/points.cu"
Purpose = Literal["values", "adjoint", "by coordinates", "by matrix"]

_CHANNELS_PER_THREAD = 4  # at least, so that working out a point's taps pays
_MOST_ROUNDS = 8  # enough to hide the setting up of a block
_PATCH_COLUMNS = 32  # a line of a patch then writes a whole cache line of float32
_LEAST_PATCH_COLUMNS = 8  # and this many a whole sector
_MOST_NARROW = 2**29  # a length that leaves room in an int for a period, and for taps beyond
_TIES_SUMMED = 3


class Prepared(NamedTuple):
    packed: Record
    blocks: int
    table: Table | None
    arithmetic: DType
    rank: int  # this and the next are the template arguments that would suit, or 0
    taps: int
    image_alignment: int
    values_alignment: int
    coords_alignment: int  # 0 unless they are all float32


def _count(dims: tuple[Dim, ...]) -> int:
    return math.prod(dim.length for dim in dims)


def _in_lines(plan: Plan) -> tuple[Dim, ...]:
    """The dimensions of the points, of which the last is the columns. There are at least two."""
    *outer, last = plan.points
    row = plan.row if 2 * _LEAST_PATCH_COLUMNS <= plan.row < last.length else last.length
    if outer and row == last.length:
        return plan.points
    lines = Dim(last.length // row, 0, last.values * row, tuple(s * row for s in last.coords))
    if lines.length == 1:
        lines = Dim(1, 0, 0, (0,) * len(last.coords))
    return (*outer, lines, last._replace(length=row))


def _lane_bits(plan: Plan, purpose: Purpose) -> int:
    points, run, lanes = plan.items.length * _count(plan.points), plan.channels[-1], 1
    if points < THREADS or purpose == "by coordinates":
        lanes = min(run.length // _CHANNELS_PER_THREAD, BLOCKS_TO_FILL * WARP // points)
    if abs(run.image) == plan.image_dtype.itemsize:  # neighbouring threads read neighbours
        lanes = max(lanes, run.length // _CHANNELS_PER_THREAD)
    return ceil_log2(min(max(lanes, 1), WARP))


def _column_bits(lines: int, columns: int, lane_bits: int) -> int:
    size, width = THREADS >> lane_bits, max(_PATCH_COLUMNS >> lane_bits, 1)
    while width > _LEAST_PATCH_COLUMNS and -columns % width > columns // 8:
        width //= 2
    return ceil_log2(min(max(width, size >> ceil_log2(lines), 1), columns))


def _sharing(plan: Plan, points: tuple[Dim, ...], purpose: Purpose) -> tuple[dict[str, Any], int]:
    """The fields that share out the work, and the number of blocks."""
    lines, columns, run = _count(points[:-1]), points[-1].length, plan.channels[-1]
    lane_bits = _lane_bits(plan, purpose)
    column_bits = _column_bits(lines, columns, lane_bits)
    height, width = THREADS >> lane_bits >> column_bits, 1 << column_bits
    down, across = ceil_div(lines, height), ceil_div(columns, width)

    # A coordinate's gradient sums over all channels, so those stay in one warp.
    runs = _count(plan.channels[:-1])
    shares = 1 if purpose == "by coordinates" else runs
    planes = plan.items.length * shares
    groups = 1 if purpose == "by coordinates" else ceil_div(BLOCKS_TO_FILL, planes * down * across)
    group_channels = max(ceil_div(run.length, groups), _CHANNELS_PER_THREAD << lane_bits)
    group_channels += group_channels % 2
    groups = ceil_div(run.length, group_channels)

    rounds = planes * groups * down * across // BLOCKS_TO_FILL
    if purpose != "by matrix":  # which takes few blocks, since each ends in a long reduction
        turns = ceil_div(min(group_channels, run.length), _CHANNELS_PER_THREAD << lane_bits)
        rounds = min(rounds // 4, _MOST_ROUNDS // turns)
    goes_down = down >= min(rounds, across)
    rounds = max(min(rounds, down if goes_down else across, _MOST_NARROW // THREADS), 1)
    step = (height, 0) if goes_down else (0, width)
    tiles = Tiles(lines, columns, step[0] * rounds or height, step[1] * rounds or width)
    fields = {
        "tiles": tiles.fields,
        "tiles_down": divisor(ceil_div(lines, tiles.tile_lines)),
        "run": layout.dim(*run[:3]),
        "runs": layout.dims([dim[:3] for dim in plan.channels[:-1]]),
        "groups": divisor(groups),
        "shares": divisor(shares),
        "turn": {"source": run.image << lane_bits, "target": run.values << lane_bits},
        "run_count": runs // shares,
        "group_channels": group_channels,
        "rounds": rounds,
        "round_lines": step[0],
        "round_columns": step[1],
        "column_bits": column_bits,
        "lane_bits": lane_bits,
    }
    return fields, planes * groups * tiles.blocks


@functools.cache
def _table(
    method: Method, highest: int, dtype: DType, ends: tuple[tuple[Boundary, int], ...]
) -> tuple[Table, list[Any], list[int]]:
    """With where each order's polynomials lie in it, and the tail of each of `ends`.

    An order has an even number of terms and four at least, each with all its taps.
    """
    parts: list[np.ndarray[Any, Any]] = []
    places, tails = [], []
    for order in range(highest + 1):
        terms = polynomials(method, order, dtype).T
        padded = np.zeros((max(len(terms) + len(terms) % 2, 4), constant(FILE, "kTermPitch")))
        padded[: len(terms), : method.taps] = terms
        places.append({"start": sum(part.size for part in parts), "terms": len(padded)})
        parts.append(padded)
    for end in ends:
        rows = splines.tail(method, *end)
        tails.append(0 if rows is None else sum(part.size for part in parts))
        parts += [] if rows is None else [np.eye(1, rows.shape[1]), rows]
    return Table(np.concatenate(parts, axis=None).astype(dtype)), places, tails


def _sampling(plan: Plan, highest: int, dtype: DType) -> tuple[Table, dict[str, Any]]:
    rule, method = plan.sampling, plan.sampling.method
    lengths = [min(dim.length, splines.TAIL_PIXELS) for dim in plan.spatial]
    ends = tuple(zip(rule.boundaries, lengths, strict=True)) * method.is_prefiltered
    table, places, tails = _table(method, highest, dtype, ends)
    margin = int(method.taps == 1 and not plan.snap)
    axes = [
        {
            "length": dim.length,
            "stride": dim.image if dim.length > 1 else 0,
            "period": boundary.period(dim.length),
            "starts": max(dim.length - method.taps + 1 - 2 * margin, 0),
            "order": rule.derivative[a],
            "boundary": boundary.code,
            "position_map": boundary.position_map,
            "margin": margin,
            "tail": tails[a] if tails else 0,
        }
        for a, (dim, boundary) in enumerate(zip(plan.spatial, rule.boundaries, strict=True))
    ]
    return table, {
        "axis": axes,
        "of_order": places,
        "snap": plan.snap,
        "rank": len(axes),
        "taps": method.taps,
        "ties": rule.ties if plan.snap else _TIES_SUMMED,
        "is_spline": method.is_prefiltered,
        "is_halfway": method.is_halfway,
        "is_derivative": any(rule.derivative),
        "is_centred": highest > 0 and method.normalised,
    }


def _point_dim(dim: Dim) -> dict[str, Any]:
    return {"length": divisor(dim.length), "values": dim.values, "coords": dim.coords}


def _can_unroll(plan: Plan, points: tuple[Dim, ...]) -> bool:
    """Whether the plan is as a Variant with a Rank and Taps assumes."""
    rule = plan.sampling
    span = sum(abs(dim.image) * (dim.length - 1) for dim in plan.spatial)
    span //= plan.image_dtype.itemsize
    strides = [abs(stride) for dim in points for stride in (dim.values, *dim.coords)]
    strides += [abs(dim.image) for dim in plan.spatial if dim.length > 1]
    lengths = [dim.length for dim in (*plan.spatial, points[-1], plan.channels[-1])]
    # With two taps, an unrolled kernel does not read the polynomials. With four, they are cubics.
    is_other_pair = rule.method.taps == 2 and rule.method is not LINEAR
    return (
        max(span, *strides) < 2**31
        and max(*lengths, _count(points[:-1])) <= _MOST_NARROW
        and len(points) <= 3
        and not is_other_pair
        and not any(rule.derivative)
        and (rule.method.taps != 4 or rule.method.polynomial)
    )


def prepare(plan: Plan, purpose: Purpose) -> Prepared:
    known: Prepared | None = plan.prepared.get((FILE, purpose))
    if known:
        return known
    highest = max(*plan.sampling.derivative, int(purpose.startswith("by")))
    real = (
        arithmetic(plan.values_dtype, plan.values_dtype)
        if purpose == "adjoint"
        else plan.arithmetic
    )
    table, rule = _sampling(plan, highest, real)
    points = _in_lines(plan)
    sharing, blocks = _sharing(plan, points, purpose)
    packed = record(
        FILE,
        "PointPlan",
        rule=rule,
        items=_point_dim(plan.items),
        points=[_point_dim(dim) for dim in reversed(points)],
        item_stride=plan.items.image,
        point_dims=len(points),
        image_format=layout.format_of(plan.image_dtype),
        values_format=layout.format_of(plan.values_dtype)
        + plan.rounds_away * constant(FILE, "kAway"),
        coords_format=[layout.format_of(dtype) for dtype in plan.coords_dtypes],
        **sharing,
    )
    every = (*plan.spatial, plan.items, *points, *plan.channels)
    unrolls = _can_unroll(plan, points)
    are_floats = all(dtype == np.float32 for dtype in plan.coords_dtypes)
    prepared = plan.prepared[FILE, purpose] = Prepared(
        packed,
        blocks,
        table,
        real,
        len(plan.spatial) * unrolls,
        plan.sampling.method.taps * unrolls,
        layout.alignment_of(*(dim.image for dim in every)),
        layout.alignment_of(*(dim.values for dim in every)),
        layout.alignment_of(*(stride for dim in every for stride in dim.coords)) * are_floats,
    )
    return prepared
