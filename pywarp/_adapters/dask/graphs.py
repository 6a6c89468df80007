"""The graph of a call that is computed in tiles, each from a window of the input."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.base import tokenize

from ..._core import check, dtypes
from ..._core.check import Shape
from ..._core.specs import Missing, Resizing
from ..._ops.sampling import with_points
from . import chunks, maps, tiles
from .reach import Box
from .readings import Grid, Reading
from .tiles import Job, Window

CHUNKS_PER_WINDOW = 4  # a chunk turned in a plane needs two, and then its halo
MODEST_WINDOW = 2**18  # elements; for less than this, a task costs more than its work

Key = tuple[Hashable, ...]


class Input(NamedTuple):
    x: da.Array
    weights: da.Array | None  # in the same chunks
    is_masked: bool


class Block(NamedTuple):
    """A chunk of the result."""

    channels: Shape  # the index of the input's chunk, with 0 on the spatial axes
    sides: Box  # what that holds
    points: Shape  # the index among the chunks of the points
    box: Box  # what that holds


def blocks_of(lengths: chunks.Chunks) -> Iterator[tuple[Shape, Box]]:
    edges = [chunks.edges(along).tolist() for along in lengths]
    for index in np.ndindex(*map(len, lengths)):
        yield index, tuple(range(*edges[a][k : k + 2]) for a, k in enumerate(index))


def _on_part(record: Any, sides: Box) -> Any:
    """With the fill of some of the channels."""
    if not isinstance(getattr(record, "fill", 0), np.ndarray):
        return record
    pairs = zip(record.fill.shape, sides, strict=True)
    part = tuple(slice(side.start, side.stop) if n > 1 else slice(None) for n, side in pairs)
    return record._replace(fill=record.fill[part])


class Graph:
    def __init__(
        self,
        source: Input,
        spec: Any,
        rule: Missing | None,
        covers: bool,
        axes: Shape,
        point_chunks: chunks.Chunks,
        geometry: Sequence[Any] = (),
    ) -> None:
        x, weights, is_masked = self.source = source
        self.is_stack = not isinstance(spec, Resizing) and bool(spec.items)
        kinds = x.dtype, weights is not None and weights.dtype, is_masked and np.dtype(bool)
        layers = tuple(None if kind is False else kind for kind in kinds)
        self.job = Job(spec, rule, axes, (), layers, covers)
        self.name = f"pywarp-{tokenize(source, spec, rule, covers, point_chunks, geometry)}"
        self.point_chunks, self.tasks = point_chunks, dict[Any, Any]()
        self.arrays = [own for own in (x, weights, *geometry) if isinstance(own, da.Array)]
        self.is_uncut = all(x.numblocks[a] == 1 for a in axes)
        spatial_size = math.prod(max(x.chunks[a]) for a in axes)
        channels = math.prod(
            max(x.chunks[a]) for a in range(self.is_stack, x.ndim) if a not in axes
        )
        most_pixels = max(CHUNKS_PER_WINDOW * spatial_size, MODEST_WINDOW // max(channels, 1))
        self.grid = Grid([chunks.edges(x.chunks[a]) for a in axes], most_pixels)

    def add(self, label: str, *task: Any) -> Key:
        key = f"{label}-{self.name}", len(self.tasks)
        self.tasks[key] = task
        return key

    def job_for(self, sides: Box) -> Job:
        spec, rule = (_on_part(own, sides) for own in (self.job.spec, self.job.rule))
        return self.job._replace(spec=spec, rule=rule, lengths=tiles.lengths_of(sides))

    def fetch(self, index: Shape, place: tiles.Place) -> Key:
        x, weights, is_masked = self.source
        keys = [(own.name, *index) for own in (x, weights) if own is not None]
        return self.add("fetch", functools.partial(tiles.cut, is_masked, place), *keys)

    def _window(
        self, job: Job, block: Block, items: Any, reading: Reading
    ) -> tuple[Window, list[Key]]:
        keys = []
        for runs in reading.pieces:
            index = check.with_lengths(block.channels, job.axes, tuple(run.chunk for run in runs))
            keys.append(
                self.fetch(index, (*items, *job.place([r.source for r in runs])[len(items) :]))
            )
        places = [job.place([run.target for run in runs]) for runs in reading.pieces]
        return Window(reading.window, places), keys

    def _tile(self, job: Job, block: Block, items: Any, reading: Reading, own: Any) -> Key:
        if not reading.bins:
            window, keys = self._window(job, block, items, reading)
            compute = tiles.resized if isinstance(job.spec, Resizing) else tiles.sampled
            return self.add(
                "tile", functools.partial(compute, job, reading.box, window), own, *keys
            )
        sort = functools.partial(maps.binned, job.spec, box=reading.box, cell=self.grid.cell)
        bins, groups = self.add("bins", sort, own), []
        for number, each in enumerate(reading.bins):
            window, keys = self._window(job, block, items, each)
            groups.append(
                self.add("bin", functools.partial(tiles.of_bin, job, number, window), bins, *keys)
            )
        return self.add("tile", functools.partial(tiles.from_bins, job, reading.box), bins, *groups)

    def tiled(
        self, block: Block, plan: Callable[[int, Block], tuple[Any, Sequence[Reading]]]
    ) -> Key:
        """`plan` gives an item's map, or its key or task, and its readings."""
        keys, places, (first, *rest) = [], [], block.sides
        for k, item in enumerate(first if self.is_stack else [0]):
            items = (slice(k, k + 1),) * self.is_stack
            job = self.job_for((range(item, item + 1), *rest) if self.is_stack else block.sides)
            own, readings = plan(item, block)
            for reading in readings:
                keys.append(self._tile(job, block, items, reading, own))
                places.append((*items, *job.result_place(reading.box, block.box)[len(items) :]))
        return (
            keys[0]
            if len(keys) == 1
            else self.add(
                "join", functools.partial(tiles.joined, self._shape(block), places), *keys
            )
        )

    def _shape(self, block: Block) -> Shape:
        return with_points(
            tiles.lengths_of(block.sides), self.job.axes, tiles.lengths_of(block.box)
        )[0]

    def results(self, compute: Callable[[Block], Key]) -> Any:
        """The values, and the coverage if that is wanted. `compute` adds a block's tasks."""
        x, job = self.source.x, self.job
        channels = tuple((0,) if a in job.axes else own for a, own in enumerate(x.chunks))
        names = [self.name, f"coverage-{self.name}"][: 1 + job.covers]
        kinds = job.spec.dtype, dtypes.arithmetic(x.dtype, job.spec.dtype)
        modules = np.ma if job.is_masked else np, np
        for of_input, of_points in itertools.product(
            blocks_of(channels), blocks_of(self.point_chunks)
        ):
            block = Block(*of_input, *of_points)
            index, shape = (
                with_points(block.channels, job.axes, block.points)[0],
                self._shape(block),
            )
            key = compute(block) if all(shape) else None
            for k, name in enumerate(names):
                task = (functools.partial(tiles.delivered, k), key)
                self.tasks[name, *index] = (
                    task if key else (functools.partial(modules[k].zeros, shape, kinds[k]),)
                )
        lengths: Any = with_points(x.chunks, job.axes, self.point_chunks)[0]  # type: ignore[arg-type]
        found = [
            chunks.array_from(self.tasks, name, self.arrays, lengths, kind, module)
            for name, kind, module in zip(names, kinds, modules, strict=False)
        ]
        return tuple(found) if job.covers else found[0]
