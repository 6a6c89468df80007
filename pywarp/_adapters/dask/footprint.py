"""Which pixels and chunks a box of a warp's output reads."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.backend import SNAP
from ..._core.check import Shape
from ..._core.methods import Floats
from ..._cpu.separable.taps import Integers
from . import chunks

Box = tuple[range, ...]  # of indices, on each spatial axis

NOT_READ = -1
_FAR = 2.0**52  # beyond this, floats are too sparse to step from tap to tap
_NEAR = 2.0**18  # within this, positions round by a small part of SNAP
_PROBES = 1024  # points that are tried at once in the search for chunks


def halves(box: Box, weights: Sequence[float]) -> tuple[Box, Box]:
    """Cut across the axis that is longest by `weights`."""
    axis = max(range(len(box)), key=lambda a: ((len(box[a]) - 1) * weights[a], len(box[a])))
    middle = len(box[axis]) // 2
    before, after = box[:axis], box[axis + 1 :]
    return (*before, box[axis][:middle], *after), (*before, box[axis][middle:], *after)


class Footprint:
    """One matrix on an input of `lengths`.

    Positions are worked out here as the engine does it, bit for bit. Shifting the matrix to each
    chunk's origin would round differently, and so move ties of "nearest" to the other pixel.
    """

    def __init__(self, matrix: Floats, lengths: Shape, taps: int, boundary: str) -> None:
        rank = len(lengths)
        divides_by_one = np.array_equal(matrix[rank:], np.eye(rank + 1)[rank:])
        self.matrix = matrix[:rank] if divides_by_one else matrix
        self.lengths, self.taps, self.boundary = lengths, taps, boundary
        self.is_projective = len(self.matrix) > rank
        self.is_periodic = boundary not in ("constant", "edge")

    @property
    def stretch(self) -> list[float]:
        """Roughly how far a step along each output axis moves in the input."""
        if self.is_projective:
            return [1.0] * len(self.lengths)
        return [float(column) for column in np.abs(self.matrix[:, :-1]).max(0)]

    def _rows(self, indices: Sequence[Sequence[int]]) -> list[Floats]:
        """Each row of the matrix on a lattice, with length 1 along axes that it ignores."""
        lattice = np.ix_(*(np.array(index, np.float64) for index in indices))
        zero = np.zeros((1,) * len(indices))
        return [
            sum((m * index for m, index in zip(row, lattice, strict=False) if m), zero) + row[-1]
            for row in self.matrix
        ]

    def _settled(self, position: Floats) -> Floats:
        half = np.rint(2 * position) / 2
        position = np.where(np.abs(position - half) <= SNAP, half, position)
        if self.taps == 1:
            whole = np.floor(position)
            return np.add(whole, position - whole >= 0.5)
        return position

    @np.errstate(all="ignore")
    def positions(self, indices: Sequence[Sequence[int]]) -> list[Floats]:
        """Snapped, or rounded for "nearest". They broadcast to the lattice of `indices`."""
        rows = self._rows(indices)
        if self.is_projective:
            rows = [np.where(rows[-1] == 0, np.inf, row / rows[-1]) for row in rows[:-1]]
        return [self._settled(row) for row in rows]

    @np.errstate(all="ignore")
    def spans(self, box: Box) -> list[range | None]:
        """A range that holds every tap on each axis, before the boundary; None if unbounded."""
        # Rounding is monotonic, so the extremes of each row are at the corners, exactly.
        rows = self._rows([(side[0], side[-1]) for side in box])
        extremes = [np.array([row.min(), row.max()]) for row in rows]
        if self.is_projective:
            denominator = extremes.pop()
            if not (denominator[0] > 0 or denominator[1] < 0):
                return [None] * len(box)
            extremes = [np.divide.outer(numerator, denominator) for numerator in extremes]
        spans: list[range | None] = []
        for row, extreme in zip(self.matrix, extremes, strict=False):
            position = self._settled(extreme)
            if not self.is_periodic:
                position = np.clip(position, 1 - _FAR, _FAR - 1)
            if not np.abs(position).max() < _FAR:
                spans.append(None)
                continue
            is_whole = not self.is_projective and not (row % 1).any()
            halo = 0 if is_whole else (self.taps - 1) // 2
            spans.append(
                range(math.floor(position.min()) - halo, math.ceil(position.max()) + halo + 1)
            )
        return spans

    def window(self, box: Box) -> Box:
        """A box of the padded input on which `boundary` gives the same values as on the whole."""
        sides = []
        for span, length in zip(self.spans(box), self.lengths, strict=True):
            if span is None or (self.is_periodic and len(span) >= length):
                span = range(length)
            elif not self.is_periodic:
                span = range(min(max(span.start, 0), length - 1), min(max(span.stop, 1), length))
            sides.append(span)
        return tuple(sides)

    @np.errstate(all="ignore")
    def local_matrix(self, box: Box, window: Box) -> Floats | None:
        """From a box's own indices to a window's, if the change in rounding cannot matter."""
        if self.is_projective or self.taps == 1:
            return None
        if not (np.abs(self.matrix) @ [*(side.stop for side in box), 1]).max() < _NEAR:
            return None
        local = self.matrix.copy()
        local[:, -1] = self.matrix @ [*(side.start for side in box), 1]
        local[:, -1] -= [side.start for side in window]
        return local

    def _period(self, axis: int) -> int:
        length = self.lengths[axis]
        return max({"wrap": length, "symmetric": 2 * length}.get(self.boundary, 2 * length - 2), 1)

    def folded(self, axis: int, index: Integers) -> Integers:
        """The pixel that stands at each index of the padded input."""
        length = self.lengths[axis]
        if self.boundary == "constant":
            return np.where((index >= 0) & (index < length), index, NOT_READ)
        if self.boundary == "edge":
            return np.clip(index, 0, length - 1)
        period = self._period(axis)
        index = index % period
        return np.where(index < length, index, period - index - (self.boundary == "symmetric"))

    def taps_of(self, indices: Sequence[Sequence[int]]) -> tuple[Integers, Floats]:
        """Pixels ``(axis, point, tap)``, and fractions ``(axis, point)``: NaN if undefined."""
        shape = tuple(map(len, indices))
        positions = np.array([np.broadcast_to(p, shape).ravel() for p in self.positions(indices)])
        if not self.is_periodic:
            positions = np.clip(positions, -_FAR, _FAR)
        is_defined = np.isfinite(positions).all(0)
        positions[:, ~is_defined] = 0
        wholes = np.floor(positions)
        fractions = np.where(is_defined, positions - wholes, np.nan)
        steps = np.arange(self.taps) - (self.taps - 1) // 2
        pixels = []
        for axis, (whole, fraction) in enumerate(zip(wholes, fractions, strict=True)):
            if self.is_periodic:
                whole = np.fmod(whole, self._period(axis))
            pixel = self.folded(axis, whole.astype(np.int64)[:, None] + steps)
            has_weight = is_defined[:, None] & ((fraction != 0)[:, None] | (steps == 0))
            pixels.append(np.where(has_weight, pixel, NOT_READ))
        return np.array(pixels), fractions

    def _chunks_near(self, box: Box, edges: Sequence[Integers]) -> list[list[int]]:
        """On each axis, the chunks that the box may read."""
        near = []
        for axis, (span, length) in enumerate(zip(self.spans(box), self.lengths, strict=True)):
            if span is None or (self.is_periodic and len(span) >= 2 * length):
                near.append(np.flatnonzero(np.diff(edges[axis])).tolist())
                continue
            if not self.is_periodic:  # one index outside stands for them all
                span = range(min(max(span.start, -1), length), min(max(span.stop, 0), length + 1))
            pixels = self.folded(axis, np.arange(span.start, span.stop))
            near.append(np.unique(chunks.holding(edges[axis], pixels[pixels >= 0])).tolist())
        return near

    def _chunks_at(self, indices: Sequence[Sequence[int]], edges: Sequence[Integers]) -> set[Shape]:
        pixels, _ = self.taps_of(indices)
        held_by = np.hstack([chunks.holding(*pair) for pair in zip(edges, pixels, strict=True)])
        # Viewed as strings, rows are sorted much faster than by np.unique(axis=0).
        rows: Any = np.unique(held_by.view(f"V{held_by[0].nbytes}")).view(held_by.dtype)
        found: set[Shape] = set()
        for point in rows.reshape(-1, len(edges), self.taps).tolist():
            found.update(itertools.product(*(set(taps) - {NOT_READ} for taps in point)))
        return found

    def chunks_read(self, box: Box, edges: Sequence[Integers]) -> set[Shape]:
        """Exactly the chunks with any weight in the box, found without visiting every point."""
        found: set[Shape] = set()
        most_probes = round(_PROBES ** (1 / len(box)))
        pending = [box]
        while pending:
            box = pending.pop()
            near = self._chunks_near(box, edges)
            if found.issuperset(itertools.product(*near)):
                continue
            probes = [[*side[: -1 : -(-len(side) // most_probes)], side[-1]] for side in box]
            found |= self._chunks_at(probes, edges)
            is_sparse = any(len(some) < len(side) for some, side in zip(probes, box, strict=True))
            if is_sparse and not found.issuperset(itertools.product(*near)):
                pending += halves(box, self.stretch)
        return found
