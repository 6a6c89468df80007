"""resize and resize_images as one sparse matrix per axis."""

import numpy as np

from .algebra import Sparse, wide
from .kernels import RADIUS, kernel

__all__ = ["resize", "resize_backward", "resize_images", "resize_images_backward"]


def _matrix(n, m, method, antialias, align_corners):
    i = np.arange(m, dtype=np.int64)[:, None]
    if method == "floor":
        return Sparse.of((m, n), i, i * n // m, 1.0)
    if method == "area":  # in units of 1 / m, output i spans i * n to (i + 1) * n
        j = i * n // m + np.arange(n // m + 2)
        overlap = np.minimum((i + 1) * n, (j + 1) * m) - np.maximum(i * n, j * m)
        return Sparse.of((m, n), i, j, np.maximum(overlap, 0) / n)

    # Output i is at position / unit, and outputs are step / unit apart.
    if align_corners:
        step, unit = (n - 1, m - 1) if m > 1 else (1, 1)
        position = i * step
    else:
        step, unit = 2 * n, 2 * m
        position = (2 * i + 1) * n - m
    if method == "nearest":
        return Sparse.of((m, n), i, (2 * position + unit) // (2 * unit), 1.0)
    stretch = max(step, unit) if antialias else unit
    reach = RADIUS[method] * stretch // unit + 1
    j = position // unit + np.arange(1 - reach, reach + 1)
    weights = kernel(method, (j * unit - position) / stretch)
    if antialias:
        weights *= (j >= 0) & (j < n)
    if align_corners:
        weights[[0, -1]] = (j * unit == position)[[0, -1]]
    return Sparse.of((m, n), i, np.clip(j, 0, n - 1), weights / weights.sum(1, keepdims=True))


def _to_shape(x, shape, matrix_for):
    x = wide(x)
    for axis in sorted(range(x.ndim), key=lambda a: shape[a] / max(x.shape[a], 1)):
        if x.shape[axis] != shape[axis]:
            x = matrix_for(x.shape[axis], shape[axis]).apply(x, axis)
    return x


def resize(
    x, shape, *, axes=None, method="linear", antialias=True, align_corners=False, dtype=None
):
    whole = np.array(np.shape(x))
    whole[slice(None) if axes is None else np.atleast_1d(axes)] = shape
    return _to_shape(
        x, whole.tolist(), lambda n, m: _matrix(n, m, method, antialias, align_corners)
    )


def resize_backward(
    gy, input_shape, *, axes=None, method="linear", antialias=True, align_corners=False
):
    return _to_shape(
        gy, input_shape, lambda m, n: _matrix(n, m, method, antialias, align_corners).transposed()
    )


def _as_resize(mode="bilinear", align_corners=True):
    method = {"bilinear": "linear", "nearest": "floor"}[mode]
    return {"axes": (2, 3), "method": method, "antialias": False, "align_corners": align_corners}


def resize_images(x, output_shape, **options):
    return resize(x, output_shape, **_as_resize(**options))


def resize_images_backward(gy, input_shape, **options):
    return resize_backward(gy, input_shape, **_as_resize(**options))
