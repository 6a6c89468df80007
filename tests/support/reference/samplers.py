"""sample, warp, deform, grid_sample and dtcwt's samplers: each only works out its positions."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .algebra import quiet, snapped, weigh, wide
from .points import Sampler

__all__ = [
    "deform",
    "deform_backward",
    "deform_backward_field",
    "deform_backward_matrix",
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
def project(matrix, lengths, field=None):
    """What one matrix takes, in homogeneous form; its denominators; and the positions."""
    indices = np.array([*np.indices(lengths), np.ones(lengths)])
    indices[:-1] += 0 if field is None else field
    if matrix is None:
        return indices, indices[-1], indices[:-1]
    rows = [sum(m * i for m, i in zip(row, indices, strict=True)) for row in matrix]
    divides = (matrix[len(lengths) :] != np.eye(len(indices))[-1]).any()
    rows, denominator = rows[: len(lengths)], rows[-1] if divides else indices[-1]
    positions = np.where(denominator == 0, np.inf, rows / denominator)
    return indices, denominator, snapped(positions, 0.5)


class Item(NamedTuple):
    """One of a stack, or the whole call. The first four are indices into those arrays."""

    image: object
    values: object
    of_field: object
    of_matrix: object
    matrix: np.ndarray
    sampler: Sampler
    projection: tuple


def _spatial(input_shape, axes):
    return list(range(len(input_shape)) if axes is None else np.atleast_1d(axes))


def _stacks(rank, field, matrix):
    return np.ndim(field) == rank + 2, np.ndim(matrix) == 3


def items(input_shape, output_shape, field, matrix, axes=None, **options):
    lengths = [output_shape[a] for a in _spatial(input_shape, axes)]
    stacks = _stacks(len(lengths), field, matrix)
    shape = (1, *input_shape[1:]) if any(stacks) else input_shape
    for k in range(output_shape[0] if any(stacks) else 1):
        part = slice(k, k + 1) if any(stacks) else ...
        of_field, of_matrix = (k if is_stack else ... for is_stack in stacks)
        own = None if matrix is None else wide(matrix)[of_matrix]
        projection = project(own, lengths, None if field is None else wide(field)[of_field])
        sampler = Sampler(shape, projection[2], axes, **options)
        image = ... if input_shape[0] == 1 else part
        yield Item(image, part, of_field, of_matrix, own, sampler, projection)


def fill_of(part, fill, shape, axes):
    """For the item that is `part` of a stack."""
    if not np.ndim(fill) or part is ...:
        return fill
    return np.broadcast_to(fill, np.delete(shape, list(axes)))[part]


def _forward(x, field, matrix, lengths, axes=None, fill=0, derivative=None, dtype=None, **options):
    whole, spatial = np.array(x.shape), _spatial(x.shape, axes)
    if lengths is not None:
        whole[spatial] = lengths[-len(spatial) :]
    for stack, is_stack in zip((field, matrix), _stacks(len(spatial), field, matrix), strict=True):
        whole[0] = len(stack) if is_stack else whole[0]
    y = np.zeros(whole, np.result_type(wide(x), wide(fill)))
    for item in items(x.shape, y.shape, field, matrix, axes, **options):
        own = fill_of(item.image, fill, x.shape, item.sampler.axes)
        y[item.values] = item.sampler.forward(x[item.image], own, derivative, dtype)
    return y


@quiet
def deform_backward(gy, input_shape, field, matrix=None, *, derivative=None, **options):
    gx = np.zeros(input_shape, wide(gy).dtype)
    for item in items(input_shape, gy.shape, field, matrix, **options):
        gx[item.image] += item.sampler.adjoint(gy[item.values], derivative)
    return gx


def _by_rows(gy, x, field, matrix, fill=0, **options):
    """Each item, with the gradient by what each row of its matrix gives."""
    for item in items(x.shape, gy.shape, field, matrix, **options):
        _, denominator, positions = item.projection
        own = fill_of(item.image, fill, x.shape, item.sampler.axes)
        by_position = item.sampler.gradient(gy[item.values], x[item.image], own)
        by_row = list(weigh(np.where(denominator == 0, 0, by_position), 1 / denominator))
        if matrix is not None and len(item.matrix) > len(by_row):
            by_row.append(-weigh(np.array(by_row), positions).sum(0))
        yield item, np.array(by_row)


@quiet
def deform_backward_matrix(gy, x, field, matrix, **options):
    gradient = np.zeros(np.shape(matrix))
    for item, by_row in _by_rows(gy, x, field, matrix, **options):
        indices = item.projection[0]
        gradient[item.of_matrix] += [[weigh(row, i).sum() for i in indices] for row in by_row]
    return gradient


@quiet
def deform_backward_field(gy, x, field, matrix=None, **options):
    gradient = np.zeros(np.shape(field))
    for item, by_row in _by_rows(gy, x, field, matrix, **options):
        turned = by_row if matrix is None else np.tensordot(item.matrix[:, :-1], by_row, (0, 0))
        gradient[item.of_field] += turned
    return gradient


def deform(x, field, matrix=None, **options):
    return _forward(x, field, matrix, np.shape(field), **options)


def warp(x, matrix, shape=None, **options):
    return _forward(x, None, matrix, None if shape is None else np.atleast_1d(shape), **options)


def warp_backward(gy, input_shape, matrix, **options):
    return deform_backward(gy, input_shape, None, matrix, **options)


def warp_backward_matrix(gy, x, matrix, **options):
    return deform_backward_matrix(gy, x, None, matrix, **options)


def _grids(input_shape, grid, mode="bilinear", padding_mode="zeros", align_corners=False):
    """For each item: its Sampler, and the pixels per grid unit on each axis."""
    method = {"bilinear": "linear", "nearest": "nearest_even", "bicubic": "cubic_sharp"}[mode]
    mirror = "reflect" if align_corners else "symmetric"
    boundary = {"zeros": "constant", "border": "edge", "reflection": mirror}[padding_mode]
    lengths, align_corners = np.array(input_shape[2:]), bool(align_corners)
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
