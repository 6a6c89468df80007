"""Runs the points engine, and shares its work among threads."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ..._core.backend import Array, Coordinates, Points, Positions
from .. import blocks
from ..common import machine, threads
from . import blocking
from .passes import Sampler

_SUMS_AT_ONCE = 2**15  # of 128 bytes each
_STEEP = 0.45  # rows of the image to a column of the output


def _prepare(
    plan: Points, positions: Positions, weightings: int, job: blocking.Job = "gather"
) -> tuple[Sampler, Any]:
    arrays: Any
    if isinstance(positions, Coordinates):
        arrays, grid = positions
        kind = blocking.GRID if grid else blocking.LISTED
    else:
        arrays, grid = positions.array, None
        kind = blocking.PROJECTIVE if arrays.shape[-1] == arrays.shape[-2] else blocking.AFFINE
        # Each item may have its own matrix, but the first must speak for them all.
        job = "steep" if job == "gather" and abs(arrays.item(1)) > _STEEP else job
    key = machine.current_isa(), kind, grid, weightings, job
    sampler = plan.prepared.get(key)
    if sampler is None:
        sampler = plan.prepared[key] = Sampler(plan, blocking.block(plan, *key[1:]))
    return sampler, arrays


def _threads(sampler: Sampler, result: Array, more_work: float = 0) -> int:
    return threads.for_work(sampler.blocking.work + more_work, sampler.scratch, result.nbytes)


def _picks(plan: Points, fill: complex) -> Array | None:
    """If the values are exact copies: the fill and then the invalid value, as two items each."""
    rule, dtype = plan.sampling, plan.values_dtype
    if rule.method.taps > 1 or any(rule.derivative) or not copies_raw(plan.image_dtype, dtype):
        return None
    parts = [fill.real, fill.imag if plan.is_complex else fill.real]
    return np.array(parts + ([math.nan] * 2 if dtype.kind == "f" else parts), dtype)


def copies_raw(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Whether to copy bytes. Between all other dtypes, arithmetic with a weight of 1 is exact."""
    kinds = source.kind + target.kind
    return source.itemsize == target.itemsize and (
        source.kind == target.kind or (source.itemsize == 8 and kinds in ("iu", "ui"))
    )


def gather_points(
    plan: Points, image: Array, positions: Positions, values: Array, fill: complex
) -> int:
    picks = _picks(plan, fill)
    sampler, arrays = _prepare(plan, positions, weightings=int(picks is None))
    count = _threads(sampler, values)
    parts = (
        min(sampler.blocking.outer[0].length, -(-2 * count // sampler.tasks)) if count > 1 else 1
    )
    return sampler.gather(image, arrays, values, fill, picks, parts, count)


def _are_scattered(plan: Points, positions: Positions) -> bool:
    """Whether a few consecutive points mostly leap across the rows of the image."""
    if not isinstance(positions, Coordinates):
        return False
    a = max(range(len(plan.spatial)), key=lambda a: plan.spatial[a].image)
    array, extent = positions.arrays[a], 2 if positions.grid else plan.spatial[a].length
    some = array.flat[array.size // 2 : array.size // 2 + 17].tolist()
    leaps = sum(abs(p - q) > extent / 8 for p, q in itertools.pairwise(some))
    return leaps > 8


def _bands(
    sampler: Sampler, arrays: Any, rows: range, bands: int, count: int
) -> tuple[Array, Array | None]:
    """The rows that divide `rows` into bands of about equal work, and each block's rows."""
    if bands == 1 and len(rows) == sampler.band_length:
        return np.array([0, len(rows)], np.int64), None
    bins = np.empty((sampler.blocks, 2), np.int32)
    sampler.bin(arrays, bins, count)
    some = bins[:: 1 + len(bins) // 1024].clip(rows.start, rows.stop)
    some = some[some[:, 1] > some[:, 0]].astype(np.int64)
    if not len(some):
        some = np.array([[rows.start, rows.stop]])
    shares = np.arange(1, 16, 2) / 16
    spread = np.sort((some[:, :1] + (some[:, 1:] - some[:, :1]) * shares).ravel())
    cuts = spread[np.arange(1, bands) * len(spread) // bands].round()
    return np.array([rows.start, *cuts, rows.stop], np.int64), bins


def scatter_points(
    plan: Points, image: Array, rows: range, positions: Positions, values: Array
) -> int:
    sampler, arrays = _prepare(plan, positions, weightings=1, job="scatter")
    count = _threads(sampler, image, image.nbytes / 16)
    # Items and channels divide for nothing. Bands must bin the blocks, and share some of them.
    items, channels = plan.items.length, sampler.blocking.outer[0].length
    each = count // math.gcd(count, items) if items < 4 * count else 1
    parts = each if channels >= 4 * each else math.gcd(channels, each)
    bands = min(each // parts, len(rows))
    if bands > 1 and _are_scattered(plan, positions):  # each band would go through them all
        bands, each = 1, parts
    band_rows, bins = _bands(sampler, arrays, rows, bands, count)
    # A task that owns a whole item clears it itself, and so finds it in the cache.
    clears = image.nbytes // items if each == 1 and bins is None else 0
    if not clears:
        blocks.zero(image, threads.for_work(image.nbytes / 16))
    return sampler.scatter(image, arrays, values, parts, band_rows, bins, clears, count)


def _differentiate_matrices(
    sampler: Sampler, image: Array, matrices: Array, values: Array, fill: complex, gradient: Array
) -> int:
    gradients, flags = gradient.reshape(-1, *gradient.shape[-2:]), 0
    each = sampler.tasks // len(gradients)
    items = max(_SUMS_AT_ONCE // each, 1)
    for first in range(0, len(gradients), items):
        some = gradients[first : first + items]
        sums, tasks = np.zeros((len(some), each, 4, 4)), range(first * each, sampler.tasks)
        tasks, count = tasks[: len(some) * each], _threads(sampler, gradient)
        flags |= sampler.differentiate(image, matrices, values, fill, sums, sums, tasks, count)
        with np.errstate(all="ignore"):
            some[...] = sums.sum(1)[:, : some.shape[1], : some.shape[2]]
    return flags


def differentiate_points(
    plan: Points, image: Array, positions: Positions, values: Array, fill: complex, gradient: Array
) -> int:
    sampler, arrays = _prepare(plan, positions, weightings=2)
    if not isinstance(positions, Coordinates):
        return _differentiate_matrices(sampler, image, arrays, values, fill, gradient)
    size, rank = gradient.itemsize, len(arrays)
    strides = [size * rank if positions.grid else size]
    for dim in reversed(sampler.blocking.points):
        strides.insert(0, strides[0] * dim.length)
    strides.insert(0, -size if positions.grid else strides[0])
    first = gradient[..., -1] if positions.grid else gradient
    tasks, count = range(sampler.tasks), _threads(sampler, gradient)
    return sampler.differentiate(
        image, arrays, values, fill, first, np.array(strides, np.int64), tasks, count
    )
