"""Cuts an output chunk into tiles, until what each reads is a window of a few input chunks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.backend import Part
from ..._core.check import Shape
from ..._core.methods import Integers
from ..._core.specs import Points, Resizing
from ..._cpu.separable import lines
from . import chunks, maps
from .reach import Box, Map, halves

_PIXELS_PER_BINNED_POINT = 16  # a point takes about so many pixels' memory while it is sorted


class Grid(NamedTuple):
    """The input's chunks, on its spatial axes."""

    edges: Sequence[Integers]
    most_pixels: int  # in a window

    @property
    def cell(self) -> list[int]:
        return [int(np.diff(own).max()) for own in self.edges]


class Run(NamedTuple):
    """Along one axis: a stretch of a window that comes from one chunk, forwards or mirrored."""

    chunk: int
    source: slice
    target: slice


class Reading(NamedTuple):
    """A tile reads a window, or else its points are sorted into bins, which each read one."""

    box: Box
    window: Box = ()
    pieces: Sequence[tuple[Run, ...]] = ()
    bins: Sequence[Reading] = ()


def _runs(pixels: Integers, edges: Integers) -> list[Run]:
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
        runs.append(Run(chunk, source, slice(start, stop)))
    return runs


def of_window(
    box: Box, window: Box, grid: Grid, fold: Callable[[int, Integers], Integers] = lambda _, i: i
) -> Reading:
    pixels = (fold(a, np.arange(side.start, side.stop)) for a, side in enumerate(window))
    return Reading(box, window, list(itertools.product(*map(_runs, pixels, grid.edges))))


def _with_weight(own: Map, box: Box, window: Box, grid: Grid) -> Reading:
    read: set[Shape] = own.chunks_read(box, grid.edges)
    pieces = of_window(box, window, grid, own.folded).pieces
    return Reading(box, window, [p for p in pieces if tuple(run.chunk for run in p) in read])


def _size(box: Box) -> int:
    return math.prod(map(len, box))


def of_map(spec: Points, own: Map, box: Box, grid: Grid) -> Iterator[Reading]:
    window, count = own.window(box), _size(box)
    has_footprint = own.method.has_footprint
    if _size(window) <= grid.most_pixels or (has_footprint and count == 1):
        yield _with_weight(own, box, window, grid)
    elif has_footprint or (
        own.is_regular and count > max(grid.most_pixels // _PIXELS_PER_BINNED_POINT, 1)
    ):
        for half in halves(box, own.stretch):
            yield from of_map(spec, own, half, grid)
    else:
        groups = maps.binned(spec, own, box, grid.cell)[1]
        yield Reading(box, bins=[_with_weight(g, g.box, g.window(g.box), grid) for g in groups])


def of_resizing(spec: Resizing, axes: Shape, box: Box, grid: Grid) -> Iterator[Reading]:
    parts = [Part(spec.input_shape[a], spec.shape[a]) for a in axes]
    window = tuple(lines.near(spec.scaling, False, *pair) for pair in zip(parts, box, strict=True))
    if _size(window) <= grid.most_pixels or _size(box) == 1:
        yield of_window(box, window, grid)
        return
    for half in halves(box, [part.source_length / part.target_length for part in parts]):
        yield from of_resizing(spec, axes, half, grid)
