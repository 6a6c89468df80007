"""Resizing with missing data: f(w x) / f(w) by the separable engine, a tile at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator

from .._core import dtypes
from .._core.backend import TAPS_PER_TABLE, Array, Backend, Part, Parts
from .._core.check import Shape
from .._core.dtypes import DType
from .._core.footprints import COVERAGE, FILL, IMAGE, JOIN, MASK, MISSING, SPLIT, VALUES, WEIGHTS
from .._core.methods import Method
from .._core.specs import Missing, Resizing
from .._cpu.separable import lines
from . import arrays, copies, overflow, plans, separable
from .plans import Operands

Box = dict[int, range]  # by axis

_TILE = 2**19  # elements, of which three planes of float64 still fit a last-level cache
_GPU_TILE = 2**23
_MOST_FLOAT32_TAPS = 32  # on all axes; their rounding stays under min_valid's 1e-6


def _is_binary(weights: Array | None) -> bool:
    return weights is None or weights.dtype.kind == "b"


def needs_float64(method: Method, missing: Missing, weights: Array | None) -> bool:
    """Weights may be far beyond float32's range, and under lobes a coverage may nearly cancel."""
    return not _is_binary(weights) or (method.has_lobes and missing.min_valid < 0.25)


def _size(box: Box) -> int:
    return math.prod(map(len, box.values()))


def _halves(box: Box, axis: int) -> list[Box]:
    return [box | {axis: half} for half in arrays.pieces(box[axis], (len(box[axis]) + 1) // 2)]


class _Tiling:
    def __init__(self, backend: Backend, spec: Resizing, parts: Parts, operands: Operands) -> None:
        self.backend, self.spec, self.parts = backend, spec, parts
        self.most = _TILE if backend is arrays.HOST else _GPU_TILE
        strides = operands[IMAGE].strides
        self.order = sorted(range(len(strides)), key=lambda a: -abs(strides[a]))

    def window(self, box: Box) -> Box:
        window = dict(box)
        for a, part in self.parts.items():
            near = lines.near(
                self.spec.scaling, False, part, arrays.moved(box[a], part.target_start)
            )
            window[a] = arrays.moved(near, -part.source_start)
        return window

    def boxes(self, box: Box) -> Iterator[Box]:
        """Of outputs. An axis is not cut so fine that its windows would mostly overlap."""
        window, least = self.window(box), 8 * self.spec.scaling.method.taps
        cuttable = [a for a in self.order if len(box[a]) > (least if a in self.parts else 1)]
        if max(_size(box), _size(window)) <= self.most or not cuttable:
            yield box
            return
        first = cuttable[0]
        if first in self.parts:  # long rows are worth more overlap
            lengths = {a: len(window[a]) for a in cuttable if a in self.parts}
            first = max(lengths, key=lambda a: lengths[a] * (16 if a == cuttable[0] else 1))
        for half in _halves(box, first):
            yield from self.boxes(half)

    def sources(self, window: Box) -> Iterator[Box]:
        """Pieces of a window, whose results add up."""
        longest = max(self.parts, key=lambda a: len(window[a]), default=None)
        if longest is None or (
            _size(window) <= self.most and len(window[longest]) <= TAPS_PER_TABLE
        ):
            yield window
            return
        for half in _halves(window, longest):
            yield from self.sources(half)

    def empty(self, box: Box, dtype: DType, lead: Shape = ()) -> Array:
        """Laid out as the image is."""
        array = self.backend.empty((*lead, *(len(box[a]) for a in self.order)), dtype)
        places = (len(lead) + self.order.index(a) for a in range(len(box)))
        return array.transpose((*range(len(lead)), *places))


def _planes(
    tiling: _Tiling,
    operands: Operands,
    missing: Missing,
    box: Box,
    kinds: dict[int, DType],
    factor: float,
) -> tuple[list[Array], int]:
    """Each of `kinds` resized into `box`, and the back end's flags."""
    backend, ndim, flags = tiling.backend, len(box), 0
    sources = list(tiling.sources(tiling.window(box)))
    terms = [tiling.empty(box, dtype, (3 if sources[1:] else 1,)) for dtype in kinds.values()]
    for number, source in enumerate(sources):
        reads = {k: arrays.cropped(operands[k], source, ndim) for k in operands if k <= MASK}
        split = {k: tiling.empty(source, dtype) for k, dtype in kinds.items()}
        plans.elementwise(backend, SPLIT, split[COVERAGE].shape, reads | split, missing, factor)
        parts = {
            a: Part(
                *part[:2], part.source_start + source[a].start, part.target_start + box[a].start
            )
            for a, part in tiling.parts.items()
        }
        for (kind, plane), own in zip(split.items(), terms, strict=True):
            scaling = tiling.spec.scaling if kind == VALUES else tiling.spec.scaling.of_means
            flags |= backend.resample(scaling, False, plane, own[min(number, 1)], parts, False)
            if number:
                separable.add_up(backend, own[:2], own[2:])
                copies.copy(backend, own[2], own[0])
    return [own[0] for own in terms], flags


def resize(
    backend: Backend, spec: Resizing, parts: Parts, operands: Operands, missing: Missing
) -> None:
    image, weights = operands[IMAGE], operands.get(WEIGHTS)
    tiling = _Tiling(backend, spec, parts, operands)
    taps = sum(lines.most_taps(spec.scaling, False, part) for part in tiling.parts.values())
    is_wide = taps > _MOST_FLOAT32_TAPS or needs_float64(spec.method, missing, weights)
    real = dtypes.FLOAT64 if is_wide else dtypes.arithmetic(image.dtype, spec.dtype)
    operands = operands | {FILL: plans.fill_array(missing.fill, spec.dtype)}
    tries = [(real, 1.0), (dtypes.FLOAT64, 1 / overflow.HEADROOM)]
    if backend is not arrays.HOST and image.dtype.char in "fdFD":  # it would not tell of overflow
        del tries[0]
    for box in tiling.boxes(dict(enumerate(map(range, spec.shape)))):
        for dtype, factor in tries:
            kinds = {COVERAGE: dtype} | ({} if _is_binary(weights) else {MISSING: dtype})
            if VALUES in operands:
                kinds[VALUES] = dtypes.with_parts_of(image.dtype, dtype)
            planes, has_overflowed = _planes(tiling, operands, missing, box, kinds, factor)
            if not has_overflowed:
                break
        names = {COVERAGE: WEIGHTS, MISSING: MASK, VALUES: IMAGE}
        joined = {names[k]: plane for k, plane in zip(kinds, planes, strict=True)}
        joined |= {k: arrays.cropped(operands[k], box, len(box)) for k in operands if k > MASK}
        joined[FILL] = joined[FILL].copy()
        shape, sums = planes[0].shape, spec.scaling.method.sums
        plans.elementwise(backend, JOIN, shape, joined, missing, factor, sums)
