"""How the positions move with the geometry, and the transpose of that, in differentiable steps.

What belongs to a position is a list with an array for each spatial axis, each of which broadcasts
to ``([items,] *points)``.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core.specs import AFFINE, FIELD, GRID, LISTED, Points
from .framework import Framework, Tensor


def _by_axis(spec: Points, stacked: Tensor) -> list[Tensor]:
    items = (slice(None),) * (stacked.ndim - 1 - len(spec.point_axes))
    return [stacked[(*items, a)] for a in range(len(spec.axes))]


def _entries(spec: Points, matrices: Tensor) -> list[list[Tensor]]:
    rows, columns = map(int, matrices.shape[-2:])
    spread = (None,) * len(spec.axes)
    return [[matrices[(..., r, c, *spread)] for c in range(columns)] for r in range(rows)]


def _dot(factors: Sequence[Tensor], others: Sequence[Any]) -> Tensor:
    """In the engine's order, so that both find the same points on a horizon."""
    first, *rest = (a * b for a, b in zip(factors, others, strict=False))
    return sum(rest, first)


def _on_grid(spec: Points, by_axis: Sequence[Tensor]) -> list[Tensor]:
    lengths = (spec.input_shape[a] - int(spec.positions.is_aligned) for a in spec.axes)
    return [own * n / 2 for own, n in zip(by_axis, lengths, strict=True)]


class _Map:
    """The matrices, and the indices that they take. What is not finite has no slope, and is 0."""

    def __init__(self, fw: Framework, spec: Points, geometry: Sequence[Tensor], like: Tensor):
        xp, rank = fw.xp, len(spec.axes)
        wide = (fw.cast(array, fw.wide, like) for array in geometry)
        *field, matrices = (xp.where(xp.isfinite(array), array, 0) for array in wide)
        self.entries = _entries(spec, matrices)
        self.indices: list[Any] = [
            fw.arange(spec.shape[axis], matrices)[(..., *(None,) * (rank - 1 - a))]
            for a, axis in enumerate(spec.axes)
        ]
        for a, own in enumerate(_by_axis(spec, field[0]) if field else ()):
            self.indices[a] = self.indices[a] + own
        self.indices.append(1)
        self.divides = len(self.entries) > rank
        if self.divides:
            *numerators, denominator = (_dot(row, self.indices) for row in self.entries)
            on_horizon = denominator == 0
            self.reciprocal = xp.where(on_horizon, 0, 1 / xp.where(on_horizon, 1, denominator))
            self.positions = [own * self.reciprocal for own in numerators]

    def from_rows(self, rows: list[Tensor]) -> list[Tensor]:
        if not self.divides:
            return rows
        pairs = zip(rows, self.positions, strict=False)
        return [(row - position * rows[-1]) * self.reciprocal for row, position in pairs]

    def to_rows(self, by_positions: list[Tensor]) -> list[Tensor]:
        if not self.divides:
            return by_positions
        rows = [own * self.reciprocal for own in by_positions]
        return [*rows, -_dot(rows, self.positions)]


def motions(
    fw: Framework, spec: Points, geometry: Sequence[Tensor], by: int, direction: Tensor
) -> list[Tensor]:
    """`direction` is shaped as the gradient by ``geometry[by]`` is."""
    kind = spec.positions.kind
    if kind == GRID:
        return _on_grid(spec, [direction[..., k] for k in reversed(range(len(spec.axes)))])
    if kind == LISTED or (kind == FIELD and len(geometry) == 1):
        return _by_axis(spec, direction)
    own = _Map(fw, spec, geometry, direction)
    if kind >= AFFINE or by:
        return own.from_rows([_dot(row, own.indices) for row in _entries(spec, direction)])
    return own.from_rows([_dot(row, _by_axis(spec, direction)) for row in own.entries])


def gradient(
    fw: Framework, spec: Points, geometry: Sequence[Tensor], by: int, by_positions: list[Tensor]
) -> Tensor:
    """The transpose of `motions`."""
    kind, rank, stack = spec.positions.kind, len(spec.axes), fw.xp.stack
    if kind == GRID:
        return stack(_on_grid(spec, by_positions)[::-1], -1)
    if kind == LISTED:
        return stack(by_positions, len(spec.items))
    if kind > FIELD or len(geometry) > 1:
        own = _Map(fw, spec, geometry, by_positions[0])
        rows, points = own.to_rows(by_positions), tuple(range(-rank, 0))
        if kind >= AFFINE or by:
            sums = [stack([(row * index).sum(points) for index in own.indices], -1) for row in rows]
            return fw.sum_to(stack(sums, -2), tuple(geometry[by].shape))
        by_positions = [_dot(rows, [row[a] for row in own.entries]) for a in range(rank)]
    return fw.sum_to(stack(by_positions, len(spec.items)), tuple(geometry[0].shape))
