"""Cuts the points of a plan into blocks and panels. Nothing here depends on the threads."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from ..._core.backend import Dim, Points
from ..._core.methods import LINEAR, SPLINE3, Floats, polynomials
from ..common import machine
from ..common.panels import even_parts, panel_lines
from .passes import BLOCK_POINTS, BYTES_AHEAD

Grid = tuple[tuple[float, float], ...] | None
Job = Literal["gather", "steep", "scatter"]  # a steep gather's rows run down the image

LISTED, GRID, AFFINE, PROJECTIVE = range(4)
_MIRRORS = ("symmetric", "reflect")
_WORK_PER_TASK = 20_000
_MOST_SUMS = (
    4096  # about so many tasks at most share an item's gradient, each with a sum of its own
)
_TILE_COLUMNS = 256  # narrower tiles gain under a steep turn, and lose more under none
_SCATTER_COLUMNS = 128  # longer blocks straddle more bands, each of which must locate them
_ALIASING_PITCH = 2048  # bytes; such rows share two sets of L1, which hold 16 to 24 of them
_STAGED_COLUMNS = 32  # a square block copies the least
_ROWS_AHEAD = 3  # the best of a broad optimum
_MOST_DIRECT_CHANNELS = 4  # with more planes, it pays to locate each point only once


class Blocking(NamedTuple):
    kind: int
    grid: Grid
    is_spline: bool
    is_direct: bool
    is_staged: bool  # each block first copies what it reads
    is_centred: bool  # it takes derivatives, whose weights sum to zero
    weightings: list[list[tuple[Floats, bool, float]]]  # by axis: the values', then the slopes'
    spatial: list[Dim]
    slots: list[int]
    has_short_offsets: bool
    reads_runs: bool  # the vector kernels read rows of floats whole, and so nothing beyond them
    last_window: int  # the largest offset of a window's start, items included
    last_start: int  # and within one item
    item_points: int
    inner: Dim
    outer: tuple[Dim, ...]
    points: tuple[Dim, ...]
    rows: int
    columns: int
    depth: int
    ahead: tuple[int, int]  # how far to prefetch, in the image and in the values
    blocks_per_task: int
    work: float


def _weighting(plan: Points, order: int) -> tuple[Floats, bool, float]:
    method = plan.sampling.method
    rows = polynomials(method, order, plan.arithmetic)
    return rows, method is LINEAR and order == 0, float(order == 0)


def _is_direct(
    plan: Points, kind: int, weightings: int, inner: Dim, points: tuple[Dim, ...]
) -> bool:
    """Whether the arrays are laid out as the fused kernels need."""
    rule, pixel = plan.sampling, inner.length * plan.image_dtype.itemsize
    if len(plan.spatial) != 2 or kind == PROJECTIVE or not machine.lanes(plan.arithmetic):
        return False
    (down, across), row = plan.spatial, points[-1]
    channels = math.prod(dim.length for dim in plan.channels)
    # A grid is costly to locate for each plane, and its ties are rounded after the mirroring.
    if kind == GRID and (channels > 1 or (not weightings and rule.boundary in _MIRRORS)):
        return False
    return (
        (weightings == 0 or (rule.method is LINEAR and not any(rule.derivative)))
        and plan.image_dtype == plan.values_dtype
        and channels <= _MOST_DIRECT_CHANNELS
        and across.image == row.values == pixel <= 16
        and (inner.length == 1 or inner.values == inner.image)
        and (kind == AFFINE or points[-2].length == 1)
        and min(down.length, across.length, row.length) >= 16
        and across.length * pixel <= down.image < 2**30 // down.length
    )


def block(plan: Points, kind: int, grid: Grid, weightings: int, job: Job) -> Blocking:
    """`weightings` is 0 for exact copies, 1 for values, and 2 for values and slopes."""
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
    is_direct = job != "scatter" and _is_direct(plan, kind, weightings, inner, points)
    is_tiled = is_direct and kind == AFFINE
    is_staged = is_tiled and job == "steep" and spatial[0].image % _ALIASING_PITCH == 0
    most_columns = _STAGED_COLUMNS if is_staged else _TILE_COLUMNS if is_tiled else BLOCK_POINTS
    if job == "scatter" and kind in (AFFINE, PROJECTIVE):
        most_columns = _SCATTER_COLUMNS
    columns = even_parts(width, most_columns, 16)
    rows = min(BLOCK_POINTS // columns, height)
    source = (1, 1, *(dim.length for dim in spatial))[-2:]
    lines = panel_lines(channels, (source[0], source[1]), (height, width), (taps, taps))
    depth = 1 if is_tiled else max(lines // rows, 1)
    ahead = _ROWS_AHEAD * max((dim.image for dim in spatial), key=abs), BYTES_AHEAD
    if outer[-1].length > 1:
        ahead = outer[-1].image, outer[-1].values

    work_each = (len(spatial) + channels * (0.3 + 0.2 * math.prod(windows))) * (
        3 if weightings == 2 else 1
    )
    item_points = math.prod(dim.length for dim in points)
    least_task: float = _WORK_PER_TASK
    if weightings == 2:
        least_task = max(least_task, work_each * item_points / _MOST_SUMS)
    last_start = sum(
        max(dim.image * (dim.length - window), 0)
        for dim, window in zip(spatial, windows, strict=True)
    )
    return Blocking(
        kind=kind,
        grid=grid,
        is_direct=is_direct,
        is_staged=is_staged,
        is_centred=(weightings == 2 or any(rule.derivative)) and rule.method.normalised,
        is_spline=rule.method is SPLINE3,
        weightings=[
            [_weighting(plan, k) for k in (order, 1)[:weightings]] for order in rule.derivative
        ],
        spatial=spatial,
        slots=[-1] * (3 - len(slots)) + slots,
        has_short_offsets=sum(abs(dim.image) * dim.length for dim in spatial) < 2**31,
        reads_runs=row.image == size and min(taps, row.length) % 2 == 0,
        last_window=max(plan.items.image * (plan.items.length - 1), 0) + last_start,
        last_start=last_start,
        item_points=item_points,
        inner=inner,
        outer=outer,
        points=points,
        rows=rows,
        columns=columns,
        depth=depth,
        ahead=ahead,
        blocks_per_task=math.ceil(least_task / (work_each * rows * columns)),
        work=work_each * plan.items.length * item_points,
    )
