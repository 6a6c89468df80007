"""The positions that a matrix or a grid stands for, in operations that autograd can follow."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ..._core.backend import SNAP

# From one tensor of positions per axis to the gradient by each.
ByPositions = Callable[[Sequence[Tensor]], list[Tensor]]


def _snapped(position: Tensor) -> Tensor:
    """As the engine snaps, so that both take the same side of a kink."""
    step = (position.round() - position).detach()
    return position + torch.where(step.abs() <= SNAP, step, 0)


def by_grid(
    grid: Tensor, to_pixels: Sequence[tuple[float, float]], by_positions: ByPositions
) -> Tensor:
    """The gradient by the grid of one item."""
    values = grid.double().flip(-1).unbind(-1)
    gradients = by_positions(
        [
            _snapped((value + 1) * scale + offset)
            for value, (scale, offset) in zip(values, to_pixels, strict=True)
        ]
    )
    scaled = [gradient * scale for gradient, (scale, _) in zip(gradients, to_pixels, strict=True)]
    return torch.stack(scaled[::-1], -1)


def by_matrix(matrix: Tensor, lengths: Sequence[int], by_positions: ByPositions) -> Tensor:
    """The gradient by one matrix, for an output of `lengths`."""
    matrix, rank = matrix.double(), len(lengths)
    ranges = [torch.arange(n, dtype=torch.float64, device=matrix.device) for n in lengths]
    indices = (*torch.meshgrid(ranges, indexing="ij"), matrix.new_ones(()))
    rows = [
        sum((entry * index for entry, index in zip(row, indices, strict=True)), row.new_zeros(()))
        for row in matrix
    ]
    if len(rows) == rank:
        by_rows = by_positions([_snapped(row) for row in rows])
    else:
        on_horizon = rows[-1] == 0
        denominator = torch.where(on_horizon, 1, rows[-1])
        positions = [row / denominator for row in rows[:-1]]
        gradients = by_positions(
            [torch.where(on_horizon, math.inf, _snapped(p)) for p in positions]
        )
        by_rows = [torch.where(on_horizon, 0, gradient) / denominator for gradient in gradients]
        by_rows.append(-(torch.stack(by_rows) * torch.stack(positions)).sum(0))
    return torch.stack([torch.stack([(row * index).sum() for index in indices]) for row in by_rows])
