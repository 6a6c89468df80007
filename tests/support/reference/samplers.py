"""sample, warp, grid_sample and dtcwt's samplers: each only works out its positions."""

from functools import partial

import numpy as np

from .algebra import quiet, snapped, weigh, wide
from .points import Sampler

__all__ = [
    "grid_sample",
    "grid_sample_backward",
    "grid_sample_backward_grid",
    "sample",
    "sample_backward",
    "sample_backward_coords",
    "sample_bilinear",
    "sample_bilinear_backward",
    "sample_bilinear_backward_coords",
    "sample_lanczos",
    "sample_lanczos_backward",
    "sample_lanczos_backward_coords",
    "sample_nearest",
    "sample_nearest_backward",
    "warp",
    "warp_backward",
    "warp_backward_matrix",
]


def sample(x, coords, *, fill=0, derivative=None, dtype=None, **options):
    return Sampler(np.shape(x), coords, **options).forward(x, fill, derivative, dtype)


def sample_backward(gy, input_shape, coords, *, derivative=None, **options):
    return Sampler(input_shape, coords, **options).adjoint(gy, derivative)


def sample_backward_coords(gy, x, coords, *, fill=0, **options):
    return Sampler(np.shape(x), coords, **options).gradient(gy, x, fill)


def _dtcwt(method, im, xs, ys):
    dtype = None if method == "nearest_away" else float
    return Sampler(im.shape, (ys, xs), (0, 1), method, "symmetric").forward(im, dtype=dtype)


def _dtcwt_backward(method, gy, input_shape, xs, ys):
    return Sampler(input_shape, (ys, xs), (0, 1), method, "symmetric").adjoint(gy)


def _dtcwt_backward_coords(method, gy, im, xs, ys):
    return tuple(Sampler(im.shape, (ys, xs), (0, 1), method, "symmetric").gradient(gy, im)[::-1])


sample_nearest = partial(_dtcwt, "nearest_away")
sample_bilinear = partial(_dtcwt, "linear")
sample_lanczos = partial(_dtcwt, "raw_lanczos")
sample_nearest_backward = partial(_dtcwt_backward, "nearest_away")
sample_bilinear_backward = partial(_dtcwt_backward, "linear")
sample_lanczos_backward = partial(_dtcwt_backward, "raw_lanczos")
sample_bilinear_backward_coords = partial(_dtcwt_backward_coords, "linear")
sample_lanczos_backward_coords = partial(_dtcwt_backward_coords, "raw_lanczos")


@quiet
def project(matrix, lengths):
    """Homogeneous output indices, denominators, and the positions that one matrix gives."""
    indices = np.array([*np.indices(lengths), np.ones(lengths)])
    rows = [sum(m * i for m, i in zip(row, indices, strict=True)) for row in matrix]
    denominator = rows.pop() if len(rows) > len(lengths) else indices[-1]
    positions = np.where(denominator == 0, np.inf, rows / denominator)
    return indices, denominator, snapped(positions, 0.5)


def _warps(input_shape, matrix, output_shape, axes=None, **options):
    """For each matrix: its part of the arrays, its Sampler, and what `project` gave."""
    matrix = wide(matrix)
    lengths = [output_shape[a] for a in (range(len(input_shape)) if axes is None else axes)]
    stacked = matrix.ndim == 3
    for k, own in enumerate(matrix if stacked else [matrix]):
        projection = project(own, lengths)
        shape = (1, *input_shape[1:]) if stacked else input_shape
        part = slice(k, k + 1) if stacked else slice(None)
        yield part, Sampler(shape, projection[2], axes, **options), projection


def fill_of(part, fill, shape, axes):
    """For the item that is `part` of a stack."""
    if not np.ndim(fill) or part in (slice(None), ...):
        return fill
    return np.broadcast_to(fill, np.delete(shape, list(axes)))[part]


def warp(x, matrix, shape=None, *, axes=None, fill=0, dtype=None, **options):
    whole = np.array(x.shape)
    if shape is not None:
        whole[slice(None) if axes is None else list(axes)] = shape
    y = np.zeros(whole, np.result_type(wide(x), wide(fill)))
    for part, sampler, _ in _warps(x.shape, matrix, y.shape, axes, **options):
        y[part] = sampler.forward(x[part], fill_of(part, fill, x.shape, sampler.axes), dtype=dtype)
    return y


def warp_backward(gy, input_shape, matrix, **options):
    gx = np.zeros(input_shape, wide(gy).dtype)
    for part, sampler, _ in _warps(input_shape, matrix, gy.shape, **options):
        gx[part] = sampler.adjoint(gy[part])
    return gx


@quiet
def warp_backward_matrix(gy, x, matrix, *, fill=0, **options):
    gradients = []
    for part, sampler, projection in _warps(x.shape, matrix, gy.shape, **options):
        indices, denominator, positions = projection
        own = fill_of(part, fill, x.shape, sampler.axes)
        by_position = np.where(denominator == 0, 0, sampler.gradient(gy[part], x[part], own))
        by_row = list(weigh(by_position, 1 / denominator))
        if np.shape(matrix)[-2] > len(by_row):
            by_row.append(-weigh(np.array(by_row), positions).sum(0))
        gradients.append([[(row * index).sum() for index in indices] for row in by_row])
    return np.reshape(gradients, np.shape(matrix))


def _grids(input_shape, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    """For each item: its Sampler, and the pixels per grid unit on each axis."""
    method = {"bilinear": "linear", "nearest": "nearest_even", "bicubic": "cubic_sharp"}[mode]
    mirror = "reflect" if align_corners else "symmetric"
    boundary = {"zeros": "constant", "border": "edge", "reflection": mirror}[padding_mode]
    lengths = np.array(input_shape[2:])
    scale = (lengths - align_corners) / 2
    for own in wide(grid)[..., ::-1]:
        with np.errstate(over="ignore", invalid="ignore"):
            positions = (own + 1) * scale - (0 if align_corners else 0.5)
        coords = np.moveaxis(np.where(np.isinf(own), own, positions), -1, 0)
        axes = range(1, len(lengths) + 1)
        yield Sampler(input_shape[1:], coords, axes, method, boundary), scale


def grid_sample(x, grid, *args, **options):
    items = enumerate(_grids(x.shape, grid, *args, **options))
    y = [sampler.forward(x[k]) for k, (sampler, _) in items]
    return np.reshape(y, (*x.shape[:2], *grid.shape[1:-1]))


def grid_sample_backward(gy, input_shape, grid, *args, **options):
    items = enumerate(_grids(input_shape, grid, *args, **options))
    return np.reshape([sampler.adjoint(gy[k]) for k, (sampler, _) in items], input_shape)


def grid_sample_backward_grid(gy, x, grid, *args, **options):
    items = enumerate(_grids(x.shape, grid, *args, **options))
    rows = [np.moveaxis(one.gradient(gy[k], x[k]), 0, -1) * scale for k, (one, scale) in items]
    return np.reshape(rows, grid.shape)[..., ::-1]
