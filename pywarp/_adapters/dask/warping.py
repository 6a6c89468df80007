"""The graph of warp.

An output chunk is halved into tiles until what each reads is small: a window of a few input
chunks, or, where its points lie far apart, their taps alone.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize

from ..._core import check
from ..._core.check import Shape
from ..._core.errors import unmet
from ..._core.methods import Floats, Integers, Method
from ..._core.specs import Points
from ..._engines import arrays, points
from . import chunks, tiles
from .footprint import Box, Footprint, halves
from .tiles import Tile

_CHUNKS_PER_WINDOW = 4  # a chunk turned in a plane needs two, and then its halo
_MODEST_WINDOW = 2**18  # elements; for less than this, a task costs more than its work
_MOST_PATCH_TAPS = 2**18  # each has several indices of 8 bytes while it is fetched


class _Run(NamedTuple):
    """Along one axis: a stretch of a window that comes from one chunk, forwards or mirrored."""

    chunk: int
    source: slice
    target: slice


class _Reading(NamedTuple):
    """What a tile reads. Without a window, it reads patches."""

    box: Box
    chunks: list[Shape]
    window: Box | None = None
    runs: Sequence[tuple[_Run, ...]] = ()


def _runs(pixels: Integers, edges: Integers) -> list[_Run]:
    held_by, steps = chunks.holding(edges, pixels), np.diff(pixels)
    is_break = (np.diff(held_by) != 0) | (np.abs(steps) != 1)
    is_break[1:] |= steps[1:] == -steps[:-1]
    runs = []
    for start, stop in itertools.pairwise(
        [0, *(np.flatnonzero(is_break) + 1).tolist(), len(pixels)]
    ):
        chunk = int(held_by[start])
        first, last = (pixels[[start, stop - 1]] - edges[chunk]).tolist()
        if first <= last:
            source = slice(first, last + 1)
        else:
            source = slice(first, last - 1 if last else None, -1)
        runs.append(_Run(chunk, source, slice(start, stop)))
    return runs


def _readings(
    footprint: Footprint, box: Box, edges: Sequence[Integers], most_pixels: int
) -> Iterator[_Reading]:
    window, count = footprint.window(box), math.prod(map(len, box))
    most_taps = min(most_pixels, _MOST_PATCH_TAPS) * footprint.suits_patches
    if math.prod(map(len, window)) <= most_pixels:
        read = footprint.chunks_read(box, edges)
        by_axis = [
            _runs(footprint.folded(a, np.arange(side.start, side.stop)), edges[a])
            for a, side in enumerate(window)
        ]
        runs = [c for c in itertools.product(*by_axis) if tuple(run.chunk for run in c) in read]
        yield _Reading(box, [tuple(run.chunk for run in c) for c in runs], window, runs)
    elif count == 1 or count * footprint.method.taps ** len(box) <= most_taps:
        yield _Reading(box, sorted(footprint.chunks_read(box, edges)))
    else:
        for half in halves(box, footprint.stretch):
            yield from _readings(footprint, half, edges, most_pixels)


def _add_tile(
    tasks: chunks.Tasks,
    key: tuple[Any, ...],
    tile: Tile,
    reading: _Reading,
    items: slice,
    sources: Sequence[tuple[Any, ...]],
    edges: Sequence[Integers],
) -> None:
    fetches: list[functools.partial[Any]] = []
    if reading.window is None:
        for chunk in reading.chunks:
            origin = tuple(int(starts[k]) for starts, k in zip(edges, chunk, strict=True))
            fetches.append(functools.partial(tiles.taps_in, tile, origin, items))
        compute = functools.partial(tiles.from_patches, tile)
    else:
        for runs in reading.runs:
            place = _of_items(tile.place([run.source for run in runs]), items)
            fetches.append(functools.partial(tiles.cut, place))
        places = [tile.place([run.target for run in runs]) for runs in reading.runs]
        compute = functools.partial(tiles.from_window, tile, reading.window, places)
    keys = [(f"fetch-{key[0]}", *key[1:], number) for number in range(len(fetches))]
    tasks.update(zip(keys, zip(fetches, sources, strict=True), strict=True))
    tasks[key] = compute, *keys


def _of_items(place: tiles.Place, items: slice) -> tiles.Place:
    return place if items == slice(None) else (items, *place[1:])


def _result_chunks(x: da.Array, axes: Shape, shape: Shape, method: Method) -> chunks.Chunks:
    if method.is_prefiltered:
        if any(x.numblocks[a] > 1 for a in axes):
            raise unmet(
                f"one chunk along each spatial axis, for {method.name!r}",
                tuple(x.numblocks[a] for a in axes),
                "its prefilter reads every pixel; use 'cubic' or 'lanczos3', "
                f"or x.rechunk({dict.fromkeys(axes, -1)})",
            )
        return tuple((n,) if a in axes else x.chunks[a] for a, n in enumerate(shape))
    wanted = {
        a: shape[a] if x.numblocks[a] == 1 else max(x.chunks[a]) * max(shape[a] // x.shape[a], 1)
        for a in axes
    }
    return chunks.regular(x.chunks, shape, wanted)


def _whole(spec: Points, matrix: Floats, chunk: Any) -> Any:
    """For a chunk that is not cut on any spatial axis."""
    lengths = tuple(spec.shape[a] for a in spec.axes)
    shape = check.with_lengths(chunk.shape, spec.axes, lengths)
    spec = spec._replace(input_shape=chunk.shape, shape=shape)
    return points.apply(arrays.HOST, spec, chunks.unmasked(chunk), (matrix,), None)


def _on_part(spec: Points, sides: Sequence[range]) -> Points:
    """With the fill of some of the channels."""
    if not isinstance(spec.fill, np.ndarray):
        return spec
    pairs = zip(spec.fill.shape, sides, strict=True)
    part = tuple(slice(side.start, side.stop) if n > 1 else slice(None) for n, side in pairs)
    return spec._replace(fill=spec.fill[part])


def _repeated(x: da.Array, count: int) -> da.Array:
    """One image as the items of a stack, in views."""
    together = max(_MODEST_WINDOW // max(math.prod(x.chunksize), 1), 1)
    plain = x.rechunk({0: 1}).map_blocks(chunks.unmasked, meta=np.empty((0,) * x.ndim, x.dtype))  # type: ignore[no-untyped-call]
    return da.broadcast_to(plain, (count, *x.shape[1:]), (together, *x.chunks[1:]))  # type: ignore[no-untyped-call, no-any-return]


def warped(x: da.Array, matrix: Floats, spec: Points) -> da.Array:
    if matrix.ndim == 3 and len(matrix) != x.shape[0]:
        x = _repeated(x, len(matrix))
    axes, dtype = spec.axes, spec.dtype
    result_chunks = _result_chunks(x, axes, spec.shape, spec.sampling.method)
    result_edges = [chunks.edges(along).tolist() for along in result_chunks]
    name = f"warp-{tokenize(x, matrix, spec)}"
    is_stack = matrix.ndim == 3
    is_uncut = all(x.numblocks[a] == len(result_chunks[a]) == 1 for a in axes)
    edges = [chunks.edges(x.chunks[a]) for a in axes]
    spatial_size = math.prod(max(x.chunks[a]) for a in axes)
    channels = math.prod(max(x.chunks[a]) for a in range(is_stack, x.ndim) if a not in axes)
    most_pixels = max(_CHUNKS_PER_WINDOW * spatial_size, _MODEST_WINDOW // max(channels, 1))

    @functools.cache  # chunks that differ only in their channels read alike
    def plan(item: int, box: Box) -> tuple[Footprint, list[_Reading]]:
        footprint = Footprint(matrix[item] if is_stack else matrix, spec)
        return footprint, list(_readings(footprint, box, edges, most_pixels))

    tasks: chunks.Tasks = {}
    for block in np.ndindex(*map(len, result_chunks)):
        sides = [range(*result_edges[a][k : k + 2]) for a, k in enumerate(block)]
        if is_uncut:
            own = matrix[sides[0].start : sides[0].stop] if is_stack else matrix
            compute = functools.partial(_whole, _on_part(spec, sides), own)
            tasks[name, *block] = compute, (x.name, *block)
            continue
        shape, box = tuple(map(len, sides)), tuple(sides[a] for a in axes)
        item_shape = (1, *shape[1:]) if is_stack else shape
        keys: list[tuple[Any, ...]] = []
        places = []
        for k, item in enumerate(sides[0] if is_stack else [0]):
            items = slice(k, k + 1) if is_stack else slice(None)
            footprint, readings = plan(item, box)
            part = _on_part(spec, [range(item, item + 1), *sides[1:]] if is_stack else sides)
            for reading in readings:
                tile = Tile(footprint, reading.box, item_shape, x.dtype, part)
                sources = [(x.name, *check.with_lengths(block, axes, c)) for c in reading.chunks]
                keys.append((f"tile-{name}", *block, len(keys)))
                places.append(_of_items(tile.place(tiles.relative(reading.box, box)), items))
                _add_tile(tasks, keys[-1], tile, reading, items, sources, edges)
        tasks[name, *block] = functools.partial(tiles.pasted, shape, dtype, places), *keys
    return chunks.array_from(tasks, name, x, result_chunks, dtype)
