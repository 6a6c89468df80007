"""The prefilter, by the dense system of each axis."""

import numpy as np

from .algebra import wide
from .kernels import b_spline, fold

__all__ = ["spline_filter"]


def spline_filter(x, order=3, *, boundary, axes=None, fill=0, dtype=None):
    x, lags = wide(x), np.arange(-2, 3)
    axes = tuple(range(x.ndim) if axes is None else np.atleast_1d(axes) % x.ndim)
    fill = np.expand_dims(np.broadcast_to(fill, np.delete(x.shape, axes)), axes)
    for axis, name in zip(axes, np.broadcast_to(boundary, len(axes)), strict=True):
        n = x.shape[axis]
        matrix, rows = np.zeros((n, n + 1)), np.arange(n)[:, None]
        np.add.at(matrix, (rows, fold(rows + lags, n, name)), b_spline(order, lags))
        x = np.tensordot(np.linalg.inv(matrix[:, :-1]), x - fill, (1, axis))
        x = np.moveaxis(x, 0, axis) + fill
    return x
