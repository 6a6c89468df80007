"""From the gradients by the positions to that by the geometry, in steps that autograd follows."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..._core.specs import FIELD, GRID, LISTED, Points


def _indices(by_positions: Tensor, rank: int, field: Tensor | None) -> Tensor:
    """What the matrices take: ``([items,] rank + 1, points)``."""
    ranges = [
        torch.arange(n, dtype=torch.float64, device=by_positions.device)
        for n in by_positions.shape[-rank:]
    ]
    indices = torch.stack(torch.meshgrid(ranges, indexing="ij"))
    if field is not None:  # where that is not finite, there is no slope
        indices = indices + torch.where(field.isfinite(), field, 0)
    return torch.nn.functional.pad(indices.flatten(-rank), (0, 0, 0, 1), value=1)


def _by_rows(matrices: Tensor, indices: Tensor, by_positions: Tensor) -> Tensor:
    """Under projective matrices, the gradient by what each of their rows gives."""
    # Summed in the engine's order, so that both find the same points on the horizon.
    terms = (matrices[..., k, None] * indices[..., k, None, :] for k in range(matrices.shape[-1]))
    rows = sum(terms, indices.new_zeros(()))
    on_horizon = rows[..., -1:, :] == 0
    denominator = torch.where(on_horizon, 1, rows[..., -1:, :])
    by_numerators = torch.where(on_horizon, 0, by_positions) / denominator
    by_denominator = -(by_numerators * rows[..., :-1, :]).sum(-2, keepdim=True) / denominator
    return torch.cat([by_numerators, by_denominator], -2)


def _through_matrices(by_positions: Tensor, matrices: Tensor, field: Tensor | None) -> list[Tensor]:
    """`by_positions` is ``([items,] axes, *points)``. Any field's gradient comes first."""
    rank, matrices = matrices.shape[-1] - 1, matrices.to(by_positions)
    indices, by_rows = _indices(by_positions, rank, field), by_positions.flatten(-rank)
    if matrices.shape[-2] > rank:
        by_rows = _by_rows(matrices, indices, by_rows)
    if field is None:
        return [by_rows @ indices.mT]
    return [(matrices[..., :-1].mT @ by_rows).reshape(by_positions.shape), by_rows @ indices.mT]


def by_geometry(
    spec: Points, geometry: Sequence[Tensor], by_positions: list[Tensor]
) -> list[Tensor]:
    """Each of `by_positions` is float64, ``([items,] *points)``."""
    positions = spec.positions
    if positions.kind == LISTED:
        return [torch.stack(by_positions)] if positions.is_stacked else by_positions
    if positions.kind == GRID:
        pairs = zip(by_positions, positions.grid, strict=True)
        return [torch.stack([gradient * scale for gradient, (scale, _) in pairs][::-1], -1)]
    stacked = torch.stack(by_positions, int(positions.per_item))
    if positions.kind != FIELD:
        return _through_matrices(stacked, geometry[0], None)
    return _through_matrices(stacked, geometry[1], geometry[0]) if geometry[1:] else [stacked]
