"""Footprints, missing data and labels, from their definitions, as dense matrices.

A matrix has a row for each output, and a column for each pixel and then for the fill. The row of an
output that is not defined is NaN.
"""

import itertools

import numpy as np

from .algebra import quiet, snapped, weigh, wide
from .kernels import RADIUS, fold, kernel, period
from .resizing import resize
from .samplers import project, sample


def _add(row, index, weights, lengths, boundaries):
    pixels = np.array([fold(*own) for own in zip(index, lengths, boundaries, strict=True)])
    is_inside = (lengths > pixels.T).T.all(0)
    flat = np.ravel_multi_index(pixels, lengths, mode="clip")
    np.add.at(row, np.where(is_inside, flat, -1), weights)


def _steps(positions, axis, periods):
    """Between neighbours, each reduced to within half a period."""
    steps = np.diff(positions, axis=axis)
    for own, n in zip(steps, periods, strict=True):
        own -= n * np.rint(own / n) if n else 0
    return steps


def _jacobians(positions, periods):
    columns = []
    for axis in range(1, positions.ndim):
        steps = np.moveaxis(_steps(positions, axis, periods), axis, 0)
        slopes = np.concatenate([steps[:1], (steps[1:] + steps[:-1]) / 2, steps[-1:]])
        columns.append(np.moveaxis(slopes, 0, axis))
    return np.moveaxis(columns, (1, 0), (-2, -1))


def _stretched(row, position, jacobian, method, lengths, boundaries):
    if not np.isfinite([*position, *jacobian.flat]).all():
        row[:] = np.nan
        return
    squares, vectors = np.linalg.eigh(jacobian @ jacobian.T)
    stretch = vectors * np.sqrt(np.clip(squares, 1, 64**2)) @ vectors.T
    reach = np.ceil(abs(stretch).sum(1) * RADIUS[method]).astype(int) + 1
    index = np.indices(2 * reach + 1).reshape(len(reach), -1).T - reach + position.astype(int)
    offsets = np.linalg.solve(stretch, (index - snapped(position)).T)
    weights = kernel(method, offsets.round(13)).prod(0)
    _add(row, index.T, weights / weights.sum(), lengths, boundaries)


def _signed_area(points):
    pairs = zip(points, [*points[1:], *points[:1]], strict=True)
    return sum(p[0] * q[1] - p[1] * q[0] for p, q in pairs) / 2


def _clipped(points, axis, sign):
    """To where sign * p[axis] <= 0.5, as Sutherland and Hodgman do."""
    kept = []
    for p, q in zip(points, [*points[1:], *points[:1]], strict=True):
        a, b = sign * p[axis] - 0.5, sign * q[axis] - 0.5
        kept += [p] * int(a <= 0) + ([p + (q - p) * (a / (a - b))] if a * b < 0 else [])
    return kept


def _crosses(p, q, r, s):
    return all(
        _signed_area([a, b, c]) * _signed_area([a, b, d]) < -1e-20
        for a, b, c, d in ((p, q, r, s), (r, s, p, q))
    )


def _covered(row, position, corners, method, lengths, boundaries):
    p, q, r, s = corners
    if not np.isfinite(corners).all() or _crosses(p, q, r, s) or _crosses(q, r, s, p):
        row[:] = np.nan
        return
    size, rank = abs(_signed_area(list(corners - p))), len(lengths)
    if size < 1e-12:
        nearest = np.floor(position + 0.5).astype(int)[:, None]
        _add(row, nearest, float(method == "area"), lengths, boundaries)
        return
    ends = np.floor([corners.min(0) + 0.5, corners.max(0) + 1.5]).astype(int).T
    cells, areas = list(itertools.product(*(range(*own) for own in ends))), []
    for cell in cells:
        part = list(corners - cell)
        for axis, sign in itertools.product((0, 1), (1, -1)):
            part = _clipped(part, axis, sign)
        areas.append(abs(_signed_area(part)) if abs(_signed_area(part)) > 1e-14 else 0)
    weights = np.divide(areas, size if method == "area" else 1)
    _add(row, np.transpose(cells)[-rank:], weights, lengths, boundaries)


def _corners(index, positions, denominators, matrix, periods):
    rank = len(index)
    turns = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])[:, -rank:]
    if matrix is not None:
        found = np.c_[index + turns - 0.5, np.ones(4)] @ matrix.T
        signs = found[:, rank] if len(matrix) > rank else np.ones(4)
        corners = found[:, :rank] / signs[:, None]
    else:
        near = tuple(slice(max(i - 1, 0), i + 2) for i in index)
        block, signs = positions[:, *near].copy(), denominators[near]
        for own, n in zip(block, periods, strict=True):
            middle = np.minimum(index, 1)
            for known in (own[*middle], own[..., middle[-1], None]) * (n > 0):
                # Down the middle column, and then from there along each row.
                part = own if np.ndim(known) else own[..., middle[-1], None]
                part -= n * np.rint((part - known) / n)
        ends = zip(index, positions.shape[1:], strict=True)
        pads = [(0, 0)] + [(int(i == 0), int(i == n - 1)) for i, n in ends]
        block = np.pad(block, pads, "reflect", reflect_type="odd")
        squares = (block[:, *(slice(k, k + 2) for k in turn)] for turn in turns)
        corners = np.array([square.reshape(rank, -1).mean(1) for square in squares])
    corners = np.c_[[-0.5, -0.5, 0.5, 0.5], corners] if rank == 1 else corners
    return snapped(corners, 0.5) if (signs > 0).all() or (signs < 0).all() else corners * np.nan


@quiet
def of_points(lengths, shape, coords, field, matrix, method, boundaries, antialias):
    """For sample if there are `coords`, else for deform if there is a `field`, else for warp."""
    rank, denominators, positions = len(lengths), np.ones(shape), coords
    if coords is None:
        _, denominators, positions = project(matrix, shape, field)
    positions = wide(positions)
    dense = np.zeros((np.prod(shape), np.prod(lengths) + 1))
    if method not in ("area", "sum") and (method == "nearest" or not antialias):
        pixels = np.eye(dense.shape[1])
        options = {"axes": range(rank), "method": method, "boundary": boundaries}
        image = pixels[:-1].reshape(*lengths, -1)
        return sample(image, positions, fill=pixels[-1], **options).reshape(dense.shape)
    periods = [period(n, b) if b == "wrap" else 0 for n, b in zip(lengths, boundaries, strict=True)]
    exact = matrix if coords is None and field is None else None
    jacobians = _jacobians(positions, periods) if exact is None else None
    for row, index in zip(dense, np.ndindex(*shape), strict=True):
        position = positions[:, *index]
        if method in ("area", "sum"):
            corners = _corners(np.array(index), positions, denominators, exact, periods)
            _covered(row, position, corners, method, lengths, boundaries)
            continue
        if exact is not None:
            bend = np.outer(position, exact[rank, :rank]) if len(exact) > rank else 0
            jacobian = (exact[:rank, :rank] - bend) / denominators[index]
        own = jacobians[index] if exact is None else jacobian
        _stretched(row, position, own, method, lengths, boundaries)
    return dense


def of_resize(lengths, shape, method, **options):
    count, axes = np.prod(lengths), range(len(lengths))
    pixels = np.eye(count, count + 1).reshape(*lengths, -1)
    dense = resize(pixels, shape, axes=axes, method=method.replace("sum", "area"), **options)
    return dense.reshape(-1, count + 1) * (count / np.prod(shape) if method == "sum" else 1)


@quiet
def product(dense, x, fill=0):
    """`x` has a row for each pixel, and a column for each channel."""
    x = np.vstack([wide(x), np.broadcast_to(fill, x.shape[1:])])
    if x.dtype.kind == "c":
        y = product(dense, x[:-1].real, x[-1].real).astype(complex)
        y.imag = product(dense, x[:-1].imag, x[-1].imag)
        return y
    return weigh(dense[:, :, None], x).sum(1)


@quiet
def coverage(means, w, min_valid):
    """0 where an output is missing. `means` is the matrix of "area" in place of that of "sum"."""
    covered = product(means, w)
    return np.where((product(means, w > 0) >= min_valid - 1e-6) & (covered > 0), covered, 0)


def votes(dense, x, w, fill=None):
    """The labels, and the weight of each at each output. With a `fill`, the outside has that."""
    labels = np.unique(x if fill is None else np.append(x, np.array(fill, x.dtype)))
    return labels, np.array([product(dense, w * (x == v), v == fill) for v in labels])
