"""Runs the points engine, and shares its work among threads."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from .._backend import Array, Coordinates, Points, Positions
from . import blocks, machine, threads
from . import points_blocking as blocking
from .points import Sampler

_STEEP = 0.45  # rows of the image to a column of the output


def _prepare(
    plan: Points, positions: Positions, weightings: int, job: blocking.Job = "gather"
) -> tuple[Sampler, Any]:
    arrays: Any
    if isinstance(positions, Coordinates):
        arrays, grid = positions
        kind = blocking.GRID if grid else blocking.LISTED
    else:
        arrays, grid = np.require(positions.array, np.float64, ("C", "A")), None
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
) -> None:
    picks = _picks(plan, fill)
    sampler, arrays = _prepare(plan, positions, weightings=int(picks is None))
    count = _threads(sampler, values)
    parts = (
        min(sampler.blocking.outer[0].length, -(-2 * count // sampler.tasks)) if count > 1 else 1
    )
    sampler.gather(image, arrays, values, fill, picks, parts, count)


def _are_scattered(plan: Points, positions: Positions) -> bool:
    """Whether a few consecutive points mostly leap across the rows of the image."""
    if not isinstance(positions, Coordinates):
        return False
    a = max(range(len(plan.spatial)), key=lambda a: plan.spatial[a].image)
    array, extent = positions.arrays[a], 2 if positions.grid else plan.spatial[a].length
    some = array.flat[array.size // 2 : array.size // 2 + 17].tolist()
    leaps = sum(abs(p - q) > extent / 8 for p, q in itertools.pairwise(some))
    return leaps > 8


def _bands(sampler: Sampler, arrays: Any, bands: int, count: int) -> tuple[Array, Array | None]:
    """The rows that divide the image into bands of about equal work, and each block's rows."""
    if bands == 1:
        return np.array([0, sampler.band_length], np.int64), None
    bins = np.empty((sampler.blocks, 2), np.int32)
    sampler.bin(arrays, bins, count)
    some = bins[:: 1 + len(bins) // 1024]
    some = some[some[:, 1] > 0].astype(np.int64)
    if not len(some):
        some = np.array([[0, sampler.band_length]])
    shares = np.arange(1, 16, 2) / 16
    rows = np.sort((some[:, :1] + (some[:, 1:] - some[:, :1]) * shares).ravel())
    cuts = rows[np.arange(1, bands) * len(rows) // bands].round()
    return np.array([0, *cuts, sampler.band_length], np.int64), bins


def scatter_points(plan: Points, image: Array, positions: Positions, values: Array) -> None:
    sampler, arrays = _prepare(plan, positions, weightings=1, job="scatter")
    count = _threads(sampler, image, image.nbytes / 16)
    # Items and channels divide for nothing. Bands must bin the blocks, and share some of them.
    items, channels = plan.items.length, sampler.blocking.outer[0].length
    each = count // math.gcd(count, items) if items < 4 * count else 1
    parts = each if channels >= 4 * each else math.gcd(channels, each)
    bands = min(each // parts, sampler.band_length)
    if bands > 1 and _are_scattered(plan, positions):  # each band would go through them all
        bands, each = 1, parts
    band_rows, bins = _bands(sampler, arrays, bands, count)
    # A task that owns a whole item clears it itself, and so finds it in the cache.
    clears = image.nbytes // items if each == 1 else 0
    if not clears:
        blocks.zero(image, threads.for_work(image.nbytes / 16))
    sampler.scatter(image, arrays, values, parts, band_rows, bins, clears, count)


def differentiate_points(
    plan: Points, image: Array, positions: Positions, values: Array, fill: complex, gradient: Array
) -> None:
    sampler, arrays = _prepare(plan, positions, weightings=2)
    count = _threads(sampler, gradient)
    if not isinstance(positions, Coordinates):
        sums = np.zeros((plan.items.length, sampler.tasks // plan.items.length, 4, 4))
        sampler.differentiate(image, arrays, values, fill, sums, sums, count)
        with np.errstate(all="ignore"):
            gradient[...] = sums.sum(1)[:, : gradient.shape[-2], : gradient.shape[-1]]
        return
    size, rank = gradient.itemsize, len(arrays)
    strides = [size * rank if positions.grid else size]
    for dim in reversed(sampler.blocking.points):
        strides.insert(0, strides[0] * dim.length)
    by_axis = -size if positions.grid else strides[0]
    first = gradient[..., -1] if positions.grid else gradient
    sampler.differentiate(
        image, arrays, values, fill, first, np.array([by_axis, *strides], np.int64), count
    )
