"""The two kinds of map: a matrix, and positions that are at hand."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _cpu
from ..._core.backend import Arrays
from ..._core.boundaries import WRAP
from ..._core.methods import Floats, Integers
from ..._core.specs import AFFINE, FIELD, LISTED, PROJECTIVE, SNAP, Points, Positions
from .reach import Box, Lattice, Map

_AT_ONCE = 2**13  # points, so that the temporaries stay in the cache


def _affine_if_it_is(matrix: Floats) -> Floats:
    rank = matrix.shape[1] - 1
    return matrix[:rank] if np.array_equal(matrix[rank:], np.eye(rank + 1)[rank:]) else matrix


@np.errstate(all="ignore")
def _between(matrix: Floats, box: Box, window: Box) -> Floats:
    """The same map, with indices that count from the start of each."""
    moved, rank = matrix.copy(), len(box)
    moved[:, -1] += moved[:, :-1] @ [side.start for side in box]
    last_row = moved[rank] if len(moved) > rank else np.eye(rank + 1)[rank]
    moved[:rank] -= np.outer([side.start for side in window], last_row)
    return moved


def _rows(matrix: Floats, indices: Sequence[Floats]) -> list[Floats]:
    """In the engine's order."""
    return [sum(m * i for m, i in zip(row, indices, strict=False)) + row[-1] for row in matrix]


class OfMatrix(Map):
    is_regular = True

    def __init__(self, spec: Points, matrix: Floats, box: Box, has_origins: bool) -> None:
        """`has_origins` if the engine that will run takes `Positions.origins`."""
        super().__init__(spec)
        self.matrix, self.box, self.has_origins = _affine_if_it_is(matrix), box, has_origins
        self.divides = len(self.matrix) > len(box)

    @property
    def stretch(self) -> list[float]:
        return super().stretch if self.divides else np.abs(self.matrix[:, :-1]).max(0).tolist()

    def is_whole(self, axis: int) -> bool:
        return not self.divides and not (self.matrix[axis] % 1).any()

    def positions(self, indices: Lattice) -> Floats:
        return _cpu.matrix_positions(self.matrix, indices, self.method.taps == 1)

    @np.errstate(all="ignore")
    def extremes(self, box: Box) -> Floats:
        margin = 0.5 * (self.method.weights is None)  # to the corners of the output's pixels
        corners = [(side[0] - margin, side[-1] + margin) for side in box]
        slopes, rank = np.abs(self.matrix[: len(box), :-1]), len(box)
        if self.divides:
            rows = _rows(self.matrix, np.ix_(*np.array(corners, np.float64)))
            *numerators, (low, high) = [(np.min(row), np.max(row)) for row in rows]
            if not (low > 0 or high < 0):  # a footprint that a horizon cuts reads nothing
                is_lone = self.method.has_footprint and max(map(len, box)) == 1
                return np.full((rank, 1), 0 if is_lone else np.nan)
            found = np.divide.outer(numerators, [low, high]).reshape(rank, -1)
            bends = np.outer(np.abs(found).max(1), np.abs(self.matrix[rank, :-1]))
            slopes = (slopes + bends) / min(abs(low), abs(high))
        else:  # rounding is monotonic, so these are exact
            found = self.positions(corners)  # type: ignore[arg-type]
        if not self.method.stretches:
            return found
        reach = self.kernel_reach(slopes)
        return np.stack([found.min(1) - reach, found.max(1) + reach], 1)

    def within(self, box: Box, window: Box) -> tuple[Positions, Arrays, Box]:
        kind = PROJECTIVE if self.divides else AFFINE
        if not self.has_origins:
            return Positions(kind, is_traced=True), (_between(self.matrix, box, window),), box
        origins = tuple((own.start, side.start) for own, side in zip(box, window, strict=True))
        return Positions(kind, origins=origins), (self.matrix,), box


def _snapped(positions: Floats, unit: float) -> Floats:
    multiples = np.rint(positions / unit) * unit
    return np.where(np.abs(positions - multiples) <= SNAP, multiples, positions)


class OfPoints(Map):
    """A block of coordinates or of a field. Around `box` it has the neighbours of footprints."""

    is_regular = False

    @np.errstate(all="ignore")
    def __init__(self, spec: Points, parts: Arrays, box: Box, matrix: Floats | None = None) -> None:
        """`parts` has an array for each axis, with the outputs of `box` and their neighbours."""
        super().__init__(spec)
        margin, points = self.method.has_footprint, np.array(parts, np.float64, order="C")
        self.box, self.starts = box, [max(side.start - margin, 0) for side in box]
        self.held = tuple(
            range(s, s + n) for s, n in zip(self.starts, points.shape[1:], strict=True)
        )
        self.field: Floats | None = None
        if spec.positions.kind == FIELD:
            for a, indices in enumerate(np.ix_(*self.held)):
                points[a] += indices
        if matrix is not None:
            self.matrix = _affine_if_it_is(matrix)
            if margin and len(self.matrix) > len(box):  # only the engine finds what a horizon cuts
                self.field = np.array(parts)
        flat = points.reshape(len(points), -1)
        for some in (flat[:, k : k + _AT_ONCE] for k in range(0, flat.shape[1], _AT_ONCE)):
            if matrix is not None:
                rows = _rows(self.matrix, list(some))
                some[...] = rows[: len(box)]
                if len(rows) > len(box):
                    some[...] = np.where(rows[-1] == 0, np.inf, some / rows[-1])
                some[...] = _snapped(some, 0.5)
            if self.method.taps == 1:
                wholes = np.floor(some)
                some[...] = wholes + (some - wholes >= 0.5)
        self.points = points

    def __sizeof__(self) -> int:
        """By this, Dask knows when to spill it, and that it is costly to move."""
        return self.points.nbytes + (0 if self.field is None else self.field.nbytes)

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.points.reshape(-1))  # type: ignore[arg-type]

    def _around(self, box: Box) -> Box:
        margin = self.method.has_footprint
        return tuple(
            range(max(side.start - margin, held.start), min(side.stop + margin, held.stop))
            for side, held in zip(box, self.held, strict=True)
        )

    def _cut(self, array: Floats, box: Box) -> Floats:
        places = (slice(s.start - t, s.stop - t) for s, t in zip(box, self.starts, strict=True))
        return array[(slice(None), *places)]

    def _period(self, axis: int) -> int:
        """By which the steps between neighbours are reduced, or 0."""
        return self.lengths[axis] * (self.boundaries[axis] == WRAP and self.field is None)

    @np.errstate(all="ignore")
    def positions(self, indices: Lattice) -> Floats:
        places: Any = np.ix_(
            *(np.subtract(*pair) for pair in zip(indices, self.starts, strict=True))
        )
        return _snapped(self.points[:, *places].reshape(len(self.lengths), -1), 1)

    def _largest_steps(self, box: Box) -> Floats:
        """On each axis of the image, between neighbours along each axis of the points."""
        largest = np.zeros((len(box), len(box)))
        for (axis, along), _ in np.ndenumerate(largest):
            steps = np.diff(self._cut(self.points, self._around(box))[axis], axis=along)
            if period := self._period(axis):
                steps -= period * np.rint(steps / period)
            largest[axis, along] = np.abs(steps).max(initial=0, where=np.isfinite(steps))
        return largest

    @np.errstate(all="ignore")
    def extremes(self, box: Box) -> Floats:
        found = np.zeros((len(self.lengths), 2))
        for axis, own in enumerate(self._cut(self.points, box)):
            ends = own.min(), own.max()
            if not np.isfinite(ends).all():  # what is undefined reads nothing
                own = own[np.isfinite(own) if self.boundaries[axis].repeats else own == own]
                ends = (own.min(), own.max()) if own.size else (0, 0)
            found[axis] = ends
        if not self.method.has_footprint:
            return _snapped(found, 1)
        steps = self._largest_steps(box)
        reach = self.kernel_reach(steps) if self.method.stretches else steps.sum(1)
        return found + np.outer(reach, [-1, 1])

    @np.errstate(all="ignore")
    def within(self, box: Box, window: Box) -> tuple[Positions, Arrays, Box]:
        box = self._around(box)
        if self.field is not None:
            geometry = self._cut(self.field, box), _between(self.matrix, box, window)
            return Positions(FIELD, is_traced=True), geometry, box
        moved = []
        for axis, (own, side) in enumerate(zip(self._cut(self.points, box), window, strict=True)):
            own, period = own - side.start, self._period(axis)
            if self.method.has_footprint and len(side) < period:  # a neighbour across the seam
                own -= period * np.rint((own - len(side) / 2) / period)
            moved.append(own)
        return Positions(LISTED), tuple(moved), box


@np.errstate(all="ignore")
def binned(
    spec: Points, own: Map, box: Box, cell: Sequence[int]
) -> tuple[Integers, list[OfPoints]]:
    """Points that lie far apart, in groups that each fit a cell of the image; and their order."""
    positions, numbers = own.positions(box), np.zeros(1, np.int64)
    for position, boundary, length, size in zip(
        positions, own.boundaries, own.lengths, cell, strict=True
    ):
        if boundary.repeats:
            length = boundary.period(length)
            np.mod(position, length, out=position)
        index = np.nan_to_num(position).clip(0, length - 1).astype(np.int64) // size
        numbers = numbers * (length // size + 1) + index
    order = np.argsort(numbers, kind="stable")
    starts = np.flatnonzero(np.diff(numbers[order])) + 1
    listed = spec._replace(positions=Positions(LISTED))
    groups = np.split(positions[:, order], starts, 1)
    return order, [OfPoints(listed, tuple(group), (range(group.shape[1]),)) for group in groups]
