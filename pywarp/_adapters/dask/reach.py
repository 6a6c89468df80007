"""Which pixels and chunks a box of outputs reads."""

from __future__ import annotations

import abc
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core.backend import Arrays
from ..._core.boundaries import OUTSIDE
from ..._core.check import Shape
from ..._core.methods import Floats, Integers
from ..._core.specs import Points, Positions
from . import chunks

Box = tuple[range, ...]  # of indices, on each axis
Lattice = Sequence[Sequence[int]]  # likewise

_FAR = 2.0**52  # beyond this, floats are too sparse to step from tap to tap
_PROBES = 1024  # points that are tried at once in the search for chunks
_MOST_STRETCH = 64  # of an antialiasing kernel


def halves(box: Box, weights: Sequence[float]) -> tuple[Box, Box]:
    """Cut across the axis that is longest by `weights`."""
    axis = max(range(len(box)), key=lambda a: ((len(box[a]) - 1) * weights[a], len(box[a])))
    middle = len(box[axis]) // 2
    before, after = box[:axis], box[axis + 1 :]
    return (*before, box[axis][:middle], *after), (*before, box[axis][middle:], *after)


class Map(abc.ABC):
    """From the outputs of one item to positions, on the spatial axes of a spec."""

    box: Box  # all the outputs
    is_regular: bool  # so that halving a box narrows its window

    def __init__(self, spec: Points) -> None:
        self.lengths = tuple(spec.input_shape[a] for a in spec.axes)
        self.method, self.boundaries = spec.sampling.method, spec.sampling.boundaries
        self.derivative = spec.sampling.derivative

    @abc.abstractmethod
    def positions(self, indices: Lattice) -> Floats:
        """A new ``(axis, point)`` array of the engine's own. With one tap they are its pixels."""

    @abc.abstractmethod
    def extremes(self, box: Box) -> Floats:
        """On each axis, values between which the positions and footprints lie. NaN if unknown."""

    @abc.abstractmethod
    def within(self, box: Box, window: Box) -> tuple[Positions, Arrays, Box]:
        """How to sample a window of the image, at some outputs that include `box`."""

    @property
    def stretch(self) -> list[float]:
        """Roughly how far a step along each output axis moves in the input."""
        return [1.0] * len(self.box)

    def is_whole(self, axis: int) -> bool:
        """Whether every position on the axis is known to be a pixel's centre."""
        return False

    def kernel_reach(self, slopes: Floats) -> Floats:
        """A bound for an antialiasing kernel, from bounds on the Jacobian's entries."""
        stretch = np.fmin(np.sqrt(1 + np.square(slopes).sum(1)), _MOST_STRETCH)
        reach: Floats = self.method.taps / 2 * math.sqrt(len(slopes)) * stretch
        return reach

    def spans(self, box: Box) -> list[range | None]:
        """A range that holds every tap on each axis, before the boundary; None if unbounded."""
        spans: list[range | None] = []
        for axis, position in enumerate(self.extremes(box)):
            if not self.boundaries[axis].repeats:
                position = np.clip(position, 1 - _FAR, _FAR - 1)
            if not np.abs(position).max() < _FAR:
                spans.append(None)
                continue
            order = self.derivative[axis]
            is_exact = self.is_whole(axis) and self.method.interpolates and not order
            halo = 0 if is_exact or self.method.has_footprint else self.method.origin
            last = math.floor(position.max() + 1e-6) + 1 if order else math.ceil(position.max())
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

    def _pixels_at(self, indices: Lattice) -> list[Integers]:
        """For each axis, ``(point, tap)``. A tap that reads nothing is OUTSIDE."""
        positions = self.positions(indices)
        for position, boundary in zip(positions, self.boundaries, strict=True):
            if not boundary.repeats:
                position.clip(-_FAR, _FAR, out=position)
        is_defined: Any = np.isfinite(positions).all(0)
        positions[:, ~is_defined] = 0
        wholes, steps = np.floor(positions), np.arange(self.method.taps) - self.method.origin
        pixels = []
        for axis, (whole, fraction) in enumerate(zip(wholes, positions - wholes, strict=True)):
            if self.boundaries[axis].repeats:
                whole = np.fmod(whole, self.boundaries[axis].period(self.lengths[axis]))
            pixel = self.folded(axis, whole.astype(np.int64)[:, None] + steps)
            has_weight = is_defined[:, None] & self._weighs(axis, fraction[:, None], steps)
            pixels.append(np.where(has_weight, pixel, OUTSIDE))
        return pixels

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

    def _chunks_at(self, indices: Lattice, edges: Sequence[Integers]) -> set[Shape]:
        pairs = zip(edges, self._pixels_at(indices), strict=True)
        held_by = np.hstack([chunks.holding(*pair) for pair in pairs])
        # Viewed as strings, rows are sorted much faster than by np.unique(axis=0).
        rows: Any = np.unique(held_by.view(f"V{held_by[0].nbytes}")).view(held_by.dtype)
        found: set[Shape] = set()
        for point in rows.reshape(-1, len(edges), self.method.taps).tolist():
            found.update(itertools.product(*(set(taps) - {OUTSIDE} for taps in point)))
        return found

    def chunks_read(self, box: Box, edges: Sequence[Integers]) -> set[Shape]:
        """Exactly the chunks with any weight in the box, found without visiting every point.

        For footprints, they are all those within the box's spans.
        """
        if self.method.has_footprint:
            return set(itertools.product(*self._chunks_near(box, edges)))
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
