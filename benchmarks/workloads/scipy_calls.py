"""The same call to pywarp.ndimage and to scipy.ndimage."""

from functools import partial

import numpy as np
import scipy.ndimage

from pywarp import ndimage

from .common import Workload, floor, noise, rng, rotation, size, workload


def both(name: str, bar: float, x: np.ndarray, *args: object, **options: object) -> Workload:
    theirs = partial(getattr(scipy.ndimage, name), x, *args, **options)
    ours, y = partial(getattr(ndimage, name), x, *args, **options), theirs()
    tolerance = 1e-9 if x.dtype == np.float64 or options.get("order") == 0 else 1e-4
    limit = floor([x], y.shape, y.dtype)
    return Workload(lambda _: ours(), lambda: y, {"scipy": theirs}, limit, bar, tolerance)


@workload("ndimage/rotate")
def rotate() -> Workload:
    return both("rotate", 30, noise(*size(2048, 2048)), 17)


@workload("ndimage/rotate-rgb")
def rotate_photograph() -> Workload:
    x = rng.integers(0, 256, (*size(1080, 1920), 3), np.uint8)
    return both("rotate", 40, x, 17, reshape=False, order=1)


@workload("ndimage/zoom-labels", np.uint8, 0, 40)
@workload("ndimage/zoom-ct", np.int16, 3, 100)
def zoom(dtype: type, order: int, bar: float) -> Workload:
    x = rng.integers(0, 3000 if order else 30, size(64, 192, 192), dtype)
    return both("zoom", bar, x, (2.5, 0.8, 0.8), order=order, mode="nearest")


@workload("ndimage/stamp", 32, 2)
@workload("ndimage/shift", 2048, 20)
def shift(side: int, bar: float) -> Workload:
    return both("shift", bar, rng.random(size(side, side)), (3.3, -7.6))


@workload("ndimage/affine-quintic")
def quintic() -> Workload:
    x = rng.random(size(1024, 1024))
    return both("affine_transform", 12, x, rotation(x.shape), order=5, mode="mirror")


@workload("ndimage/scattered")
def scattered() -> Workload:
    x = noise(*size(128, 128, 128))
    coords = (rng.random((10**6, 3)) * np.subtract(x.shape, 1)).T.copy()
    return both("map_coordinates", 8, x, coords, order=1)


@workload("ndimage/spline-filter")
def spline_filter() -> Workload:
    return both("spline_filter", 8, noise(*size(160, 160, 160)))
