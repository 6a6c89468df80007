"""From the gradients by the positions to that by the geometry, in steps that autograd follows."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..._core.specs import GRID, LISTED, PROJECTIVE, Points


def _by_matrices(matrices: Tensor, by_positions: Tensor, is_projective: bool) -> Tensor:
    """`by_positions` is ``([items,] axes, *points)``."""
    rank = matrices.shape[-1] - 1
    ranges = [
        torch.arange(n, dtype=torch.float64, device=by_positions.device)
        for n in by_positions.shape[-rank:]
    ]
    lattice = torch.meshgrid(ranges, indexing="ij")
    indices = torch.stack([*lattice, torch.ones_like(lattice[0])]).flatten(1)
    by_rows = by_positions.flatten(-rank)
    if is_projective:
        # Summed in the engine's order, so that both find the same points on the horizon.
        terms = (matrices.to(indices)[..., k, None] * index for k, index in enumerate(indices))
        rows = sum(terms, indices.new_zeros(()))
        on_horizon = rows[..., -1:, :] == 0
        denominator = torch.where(on_horizon, 1, rows[..., -1:, :])
        by_rows = torch.where(on_horizon, 0, by_rows) / denominator
        by_denominator = -(by_rows * rows[..., :-1, :]).sum(-2, keepdim=True) / denominator
        by_rows = torch.cat([by_rows, by_denominator], -2)
    return by_rows @ indices.T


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
    return [_by_matrices(geometry[0], stacked, positions.kind == PROJECTIVE)]
