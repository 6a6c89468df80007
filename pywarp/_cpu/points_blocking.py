"""Cuts the points of a plan into blocks and panels. Nothing here depends on the threads."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._backend import Dim, Points
from .._methods import LINEAR, SPLINE3, Floats, polynomials
from .panels import even_parts, panel_lines
from .points import BLOCK_POINTS

Grid = tuple[tuple[float, float], ...] | None

LISTED, GRID, AFFINE, PROJECTIVE = range(4)
_WORK_PER_TASK = 20_000


class Blocking(NamedTuple):
    kind: int
    grid: Grid
    is_spline: bool
    weightings: list[list[tuple[Floats, bool, float]]]  # by axis: the values', then the slopes'
    spatial: list[Dim]
    slots: list[int]
    has_short_offsets: bool
    reads_runs: bool  # the vector kernels read rows of floats whole, and so nothing beyond them
    last_window: int  # the largest offset of a window's start, items included
    inner: Dim
    outer: tuple[Dim, ...]
    points: tuple[Dim, ...]
    rows: int
    columns: int
    depth: int
    blocks_per_task: int
    work: float


def _weighting(plan: Points, order: int) -> tuple[Floats, bool, float]:
    method = plan.sampling.method
    rows = polynomials(method, order, plan.arithmetic)
    return rows, method is LINEAR and order == 0, float(order == 0)


def block(plan: Points, kind: int, grid: Grid, slopes: bool) -> Blocking:
    rule, size = plan.sampling, plan.image_dtype.itemsize
    taps = rule.method.taps
    spatial = [dim if dim.length > 1 else Dim(1, 0, 0) for dim in plan.spatial]
    slots = sorted(range(len(spatial)), key=lambda a: -abs(spatial[a].image) or -math.inf)
    row = spatial[slots[-1]]
    windows = [min(taps, dim.length) for dim in spatial]

    outer, inner = plan.channels, Dim(1, size, 0)
    if outer[-1].image == size:
        outer, inner = outer[:-1] or (Dim(1, 0, 0),), outer[-1]
    channels = math.prod(dim.length for dim in plan.channels)

    points = (Dim(1, 0, 0, plan.items.coords), *plan.points)[-max(len(plan.points), 2) :]
    height, width = points[-2].length, points[-1].length
    columns = even_parts(width, BLOCK_POINTS, 16)
    rows = min(BLOCK_POINTS // columns, height)
    source = (1, 1, *(dim.length for dim in spatial))[-2:]
    lines = panel_lines(channels, (source[0], source[1]), (height, width), (taps, taps))
    depth = max(lines // rows, 1)

    work_each = (len(spatial) + channels * (0.3 + 0.2 * math.prod(windows))) * (1 + 2 * slopes)
    last_window = max(plan.items.image * (plan.items.length - 1), 0) + sum(
        max(dim.image * (dim.length - window), 0)
        for dim, window in zip(spatial, windows, strict=True)
    )
    return Blocking(
        kind=kind,
        grid=grid,
        is_spline=rule.method is SPLINE3,
        weightings=[
            [_weighting(plan, k) for k in (order, 1)[: 1 + slopes]] for order in rule.derivative
        ],
        spatial=spatial,
        slots=[-1] * (3 - len(slots)) + slots,
        has_short_offsets=sum(abs(dim.image) * dim.length for dim in spatial) < 2**31,
        reads_runs=row.image == size and min(taps, row.length) % 2 == 0,
        last_window=last_window,
        inner=inner,
        outer=outer,
        points=points,
        rows=rows,
        columns=columns,
        depth=depth,
        blocks_per_task=math.ceil(_WORK_PER_TASK / (work_each * rows * columns)),
        work=work_each * plan.items.length * math.prod(dim.length for dim in points),
    )
