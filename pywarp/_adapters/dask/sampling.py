"""sample, warp and deform: what each block of their result reads."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from ..._core.check import Shape
from ..._core.errors import unmet
from ..._core.methods import Floats
from ..._core.specs import Missing, Points
from . import chunks, graphs, readings, tiles
from .graphs import Block, Graph, Input, Key
from .maps import OfMatrix
from .reach import Box
from .readings import Grid, Reading

_MODEST_POINTS = 2**20  # in a block of coordinates that came whole


def _expect_uncut(x: da.Array, spec: Points) -> None:
    if any(x.numblocks[a] > 1 for a in spec.axes):
        raise unmet(
            f"one chunk along each spatial axis, for {spec.method.name!r}",
            tuple(x.numblocks[a] for a in spec.axes),
            "its prefilter reads every pixel; use 'cubic' or 'lanczos3', "
            f"or x.rechunk({dict.fromkeys(spec.axes, -1)})",
        )


def chunks_for(x: da.Array, spec: Points) -> chunks.Chunks:
    """For the axes of the points, where the geometry has no chunks of its own."""
    axes, lengths = spec.axes, tuple(spec.shape[a] for a in spec.point_axes)
    if spec.method.is_prefiltered or not all(lengths):
        return tuple((n,) for n in lengths)
    if len(lengths) != len(axes):
        return da.core.normalize_chunks("auto", lengths, _MODEST_POINTS, "u1")
    wanted = {
        a: n if x.numblocks[a] == 1 else max(x.chunks[a]) * max(n // x.shape[a], 1)
        for a, n in zip(axes, lengths, strict=True)
    }
    return tuple(chunks.regular(x.chunks, spec.shape, wanted)[a] for a in axes)


def _as_items(source: Input, spec: Points) -> Input:
    x, weights, is_masked = source
    if not spec.items or spec.items[0] == x.shape[0]:
        return source
    together = max(graphs.MODEST_WINDOW // max(math.prod(x.chunksize), 1), 1)
    lengths = da.core.normalize_chunks(together, spec.items) + x.chunks[1:]
    weights = None if weights is None else chunks.spread(weights, lengths)
    return Input(chunks.spread(x, lengths, is_masked), weights, is_masked)


def _of_item(matrix: Floats | None, item: Any) -> Any:
    return matrix[item] if matrix is not None and matrix.ndim == 3 else matrix


def _planned(spec: Points, grid: Grid, make: Any, *blocks: Any) -> tuple[int, list[Reading]]:
    own = make(None, *blocks)
    return own.checksum, list(readings.of_map(spec, own, own.box, grid))


class _Listed:
    """The blocks of coordinates or of a field, as ``([items,] axes, *points)``."""

    def __init__(self, spec: Points, array: da.Array, matrix: Floats | None, graph: Graph) -> None:
        self.spec, self.array, self.matrix, self.graph = spec, array, matrix, graph
        self.has_items = array.ndim > len(graph.point_chunks) + 1
        counts = list(enumerate(graph.source.x.numblocks))[graph.is_stack :]
        self.is_shared = any(n > 1 for a, n in counts if a not in spec.axes)  # by channels' chunks
        self.items = chunks.edges(array.chunks[0])
        self.plans: dict[tuple[int, Shape], tuple[Any, list[Reading]]] = {}
        self.keys: dict[tuple[int, Shape], Key] = {}

    def index(self, item: int, points: Shape) -> tuple[list[Shape], Any]:
        """Of the blocks that hold the components, and of the item in those."""
        components = range(self.array.numblocks[self.has_items])
        if not self.has_items:
            return [(k, *points) for k in components], ...
        chunk = int(chunks.holding(self.items, np.array(item)))
        return [(chunk, k, *points) for k in components], item - int(self.items[chunk])

    def keys_of(self, item: int, points: Shape) -> list[Key]:
        return [(self.array.name, *index) for index in self.index(item, points)[0]]

    def _maker(self, item: int, points: Shape, box: Box) -> Any:
        within = self.index(item, points)[1]
        return functools.partial(tiles.map_of, self.spec, box, within, _of_item(self.matrix, item))

    def survey(self, is_in_memory: bool) -> None:
        """Only the positions can tell which chunks they read, so this computes them."""
        blocks, plans = self.array.to_delayed(), {}
        for item in range(self.spec.items[0] if self.spec.items else 1):
            for points, box in graphs.blocks_of(self.graph.point_chunks):
                if all(box):
                    plan = functools.partial(
                        _planned, self.spec, self.graph.grid, self._maker(item, points, box)
                    )
                    plans[item, points] = delayed(plan, pure=False)(
                        *[blocks[index] for index in self.index(item, points)[0]]
                    )
        found = compute(*plans.values(), scheduler="threads" if is_in_memory else None)
        self.plans = dict(zip(plans, found, strict=True))

    def plan(self, item: int, block: Block) -> tuple[Key, Sequence[Reading]]:
        which = item, block.points
        window = tuple(range(self.spec.input_shape[a]) for a in self.spec.axes)
        checksum, found = self.plans.get(which) or (
            None,
            [readings.of_window(block.box, window, self.graph.grid)],
        )
        task = functools.partial(self._maker(*which, block.box), checksum), *self.keys_of(*which)
        if len(found) == 1 and not self.is_shared:
            return task, found  # nested in its tile, or Dask would make many ahead of their tiles
        if which not in self.keys:
            self.keys[which] = self.graph.add("map", *task)
        return self.keys[which], found


def _in_blocks(array: da.Array, x: da.Array, spec: Points) -> tuple[da.Array, chunks.Chunks]:
    """With the neighbours of footprints; and the chunks of its points."""
    first = array.ndim - len(spec.point_axes)
    components, *rest = chunks.without_empty(array.chunks[first - 1 :])
    array, points = array.rechunk((*x.chunks[: first - 1], components, *rest)), tuple(rest)
    if spec.method.has_footprint and max(map(len, points)) > 1:
        depths = {a: int(a >= first) for a in range(array.ndim)}
        array = da.overlap.overlap_internal(array, depths)
    return array, points


def sampled(
    source: Input,
    spec: Points,
    rule: Missing | None,
    covers: bool,
    listed: da.Array | None,
    matrix: Floats | None,
    is_in_memory: bool = True,
) -> Any:
    """`listed` is the coordinates or the field, which `is_in_memory` if it came as NumPy's."""
    if spec.method.is_prefiltered:
        _expect_uncut(source.x, spec)
    point_chunks, source = chunks_for(source.x, spec), _as_items(source, spec)
    if listed is not None:
        listed, point_chunks = _in_blocks(listed, source.x, spec)
    graph = Graph(source, spec, rule, covers, spec.axes, point_chunks, (listed, matrix))
    blocks = None if listed is None else _Listed(spec, listed, matrix, graph)
    if blocks and not graph.is_uncut and source.x.size:
        blocks.survey(is_in_memory)

    def whole(block: Block) -> Key:
        items = slice(block.sides[0].start, block.sides[0].stop)
        matrices = () if matrix is None else (_of_item(matrix, items),)
        field = blocks.keys_of(items.start, block.points) if blocks else []
        task = functools.partial(
            tiles.whole, graph.job_for(block.sides), tiles.lengths_of(block.box), matrices
        )
        return graph.add("tile", task, graph.fetch(block.channels, ()), *field)

    @functools.cache  # chunks that differ only in their channels read alike
    def of_matrix(item: int, box: Box) -> tuple[OfMatrix, list[Reading]]:
        own = OfMatrix(spec, _of_item(matrix, item), box, not (rule or spec.method.has_footprint))
        return own, list(readings.of_map(spec, own, box, graph.grid))

    if graph.is_uncut and all(len(own) == 1 for own in point_chunks):
        return graph.results(whole)
    plan = blocks.plan if blocks else lambda item, block: of_matrix(item, block.box)
    return graph.results(functools.partial(graph.tiled, plan=plan))
