"""Which pixels and chunks a box of a warp's output reads."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import _cpu
from ..._core.boundaries import OUTSIDE
from ..._core.check import Shape
from ..._core.methods import Floats, Integers
from ..._core.specs import Points
from . import chunks

Box = tuple[range, ...]  # of indices, on each spatial axis

NOT_READ = OUTSIDE
_FAR = 2.0**52  # beyond this, floats are too sparse to step from tap to tap
_PROBES = 1024  # points that are tried at once in the search for chunks


def halves(box: Box, weights: Sequence[float]) -> tuple[Box, Box]:
    """Cut across the axis that is longest by `weights`."""
    axis = max(range(len(box)), key=lambda a: ((len(box[a]) - 1) * weights[a], len(box[a])))
    middle = len(box[axis]) // 2
    before, after = box[:axis], box[axis + 1 :]
    return (*before, box[axis][:middle], *after), (*before, box[axis][middle:], *after)


class Footprint:
    """One matrix, on the spatial axes of a spec."""

    def __init__(self, matrix: Floats, spec: Points) -> None:
        rank = len(spec.axes)
        divides_by_one = np.array_equal(matrix[rank:], np.eye(rank + 1)[rank:])
        self.matrix = matrix[:rank] if divides_by_one else matrix
        self.lengths = tuple(spec.input_shape[a] for a in spec.axes)
        self.method, self.boundaries = spec.sampling.method, spec.sampling.boundaries
        self.derivative = spec.sampling.derivative
        # A patch does not merge the taps on the fill, whose slopes may cancel.
        self.suits_patches = not any(self.derivative) or bool(np.isfinite(spec.fill).all())
        self.is_projective = len(self.matrix) > rank

    @property
    def stretch(self) -> list[float]:
        """Roughly how far a step along each output axis moves in the input."""
        if self.is_projective:
            return [1.0] * len(self.lengths)
        return [float(column) for column in np.abs(self.matrix[:, :-1]).max(0)]

    def positions(self, indices: Sequence[Sequence[int]]) -> Floats:
        """The engine's own, ``(axis, point)``, on a lattice. With one tap they are its pixels."""
        return _cpu.matrix_positions(self.matrix, indices, self.method.taps == 1)

    @np.errstate(all="ignore")
    def _extremes(self, box: Box) -> Floats:
        """On each axis, values between which all the positions lie. NaN if there are none."""
        corners = [(side[0], side[-1]) for side in box]
        if not self.is_projective:  # rounding is monotonic, so these are exact
            return self.positions(corners)
        lattice = np.ix_(*np.array(corners, np.float64))
        rows = [
            sum(m * i for m, i in zip(row, lattice, strict=False)) + row[-1] for row in self.matrix
        ]
        *numerators, (low, high) = [(np.min(row), np.max(row)) for row in rows]
        quotients = np.divide.outer(numerators, [low, high]).reshape(len(box), -1)
        return quotients if low > 0 or high < 0 else quotients * np.nan

    def spans(self, box: Box) -> list[range | None]:
        """A range that holds every tap on each axis, before the boundary; None if unbounded."""
        spans: list[range | None] = []
        for row, position, boundary, order in zip(
            self.matrix, self._extremes(box), self.boundaries, self.derivative, strict=False
        ):
            if not boundary.repeats:
                position = np.clip(position, 1 - _FAR, _FAR - 1)
            if not np.abs(position).max() < _FAR:
                spans.append(None)
                continue
            is_whole = not self.is_projective and not (row % 1).any()
            halo = 0 if is_whole and self.method.interpolates and not order else self.method.origin
            last = math.floor(position.max()) + 1 if order else math.ceil(position.max())
            spans.append(range(math.floor(position.min()) - halo, last + halo + 1))
        return spans

    def window(self, box: Box) -> Box:
        """A box of the padded input on which the boundaries give the values of the whole."""
        sides = []
        for span, length, boundary in zip(
            self.spans(box), self.lengths, self.boundaries, strict=True
        ):
            if span is None or (boundary.repeats and len(span) >= length):
                span = range(length)
            elif not boundary.repeats:
                span = range(min(max(span.start, 0), length - 1), min(max(span.stop, 1), length))
            sides.append(span)
        return tuple(sides)

    def folded(self, axis: int, index: Integers) -> Integers:
        return self.boundaries[axis].fold(index, self.lengths[axis])

    def _weighs(self, axis: int, fraction: Floats, steps: Integers) -> Any:
        if self.derivative[axis]:  # a tap that has no weight may have a slope
            return True
        if self.method.interpolates:
            return (fraction != 0) | (steps == 0)
        return np.abs(steps - fraction) < (self.method.taps - self.method.is_halfway) / 2

    def taps_of(self, indices: Sequence[Sequence[int]]) -> tuple[Integers, Floats]:
        """Pixels ``(axis, point, tap)``, and fractions ``(axis, point)``: NaN if undefined."""
        positions = self.positions(indices)
        for position, boundary in zip(positions, self.boundaries, strict=True):
            if not boundary.repeats:
                position.clip(-_FAR, _FAR, out=position)
        is_defined: Any = np.isfinite(positions).all(0)
        positions[:, ~is_defined] = 0
        wholes = np.floor(positions)
        fractions = np.where(is_defined, positions - wholes, np.nan)
        steps = np.arange(self.method.taps) - self.method.origin
        pixels = []
        for axis, (whole, fraction) in enumerate(zip(wholes, fractions, strict=True)):
            if self.boundaries[axis].repeats:
                whole = np.fmod(whole, self.boundaries[axis].period(self.lengths[axis]))
            pixel = self.folded(axis, whole.astype(np.int64)[:, None] + steps)
            has_weight = is_defined[:, None] & self._weighs(axis, fraction[:, None], steps)
            pixels.append(np.where(has_weight, pixel, NOT_READ))
        return np.array(pixels), fractions

    def _chunks_near(self, box: Box, edges: Sequence[Integers]) -> list[list[int]]:
        """On each axis, the chunks that the box may read."""
        near = []
        for axis, (span, length) in enumerate(zip(self.spans(box), self.lengths, strict=True)):
            if span is None or (self.boundaries[axis].repeats and len(span) >= 2 * length):
                near.append(np.flatnonzero(np.diff(edges[axis])).tolist())
                continue
            if not self.boundaries[axis].repeats:  # one index outside stands for them all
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
        for point in rows.reshape(-1, len(edges), self.method.taps).tolist():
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
