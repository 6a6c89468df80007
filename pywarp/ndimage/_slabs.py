"""The plain path, for any rank: on the host, from positions that come a slab at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core import dtypes
from .._core.backend import Array
from .._core.methods import Floats, Integers
from .._engines import arrays, overflow, spline
from .._engines.result import Result
from . import _engine
from ._arguments import Source, Target, on_host

_SLAB = 2**16  # points
_MOST_WEIGHTS = 2**21

PositionsOf = Callable[[tuple[Integers, ...]], Floats]  # from output indices to (axes, points)


def _read(source: Source, image: Array, positions: Floats, fill: complex, dtype: Any) -> Array:
    """On the first axes of `image`, which needs no prefilter."""
    rank = len(positions)
    values = np.empty((positions.shape[1], *image.shape[rank:]), dtype)
    own, target = source._replace(x=image, fill=fill), Target(values.shape, values.dtype, None)
    spec = _engine.spec(own, target, tuple(range(rank)), (0,), _engine.BY_COORDINATES)
    arrays.HOST.gather_points(spec, image, tuple(positions), values, False)
    return values


def _weight_on_fill(source: Source, length: int, positions: Floats) -> Floats:
    """Or NaN, where the result is."""
    return _read(source, np.zeros(length), positions[None], 1.0, np.float64)  # type: ignore[no-any-return]


def _blended(source: Source, image: Array, positions: Floats, dtype: Any) -> Array:
    """Beyond the engine's axes, the slices of the shortest are weighed and added."""
    if image.ndim <= _engine.MOST_AXES:
        return _read(source, image, positions, source.fill, dtype)
    axis = int(np.argmin(image.shape))
    own, others = positions[axis], np.delete(positions, axis, 0)
    lost = _weight_on_fill(source, image.shape[axis], own)
    values = np.where(lost != 0, lost * source.fill, 0).astype(dtype)
    weights = _read(source, np.eye(image.shape[axis]), own[None], 0.0, np.float64)
    for k in np.flatnonzero(weights.any(0)):
        some = np.flatnonzero(weights[:, k])
        part = image[(slice(None),) * axis + (k,)]
        values[some] += weights[some, k] * _blended(source, part, others[:, some], dtype)
    return values


def _picked(source: Source, image: Array, positions: Floats) -> Array:
    pairs = zip(image.shape, positions, strict=True)
    return image[tuple(_read(source, np.arange(n), own[None], 0, np.intp) for n, own in pairs)]


def _store(source: Source, values: Array, slab: Array) -> Array:
    return _engine.copied(source._replace(x=values), Target(slab.shape, slab.dtype, slab))


@np.errstate(invalid="ignore", over="ignore")
def _fill_slab(source: Source, image: Array, positions: Floats, real: Any, slab: Array) -> None:
    pairs = zip(image.shape, positions, strict=True)
    lost = np.array([_weight_on_fill(source, length, own) for length, own in pairs])
    if source.method.taps == 1:
        values = _picked(source, image, positions)
    else:
        values = np.empty(len(slab), dtypes.with_parts_of(image.dtype, real))
        for part in (np.real, np.imag)[: 1 + (image.dtype.kind == "c")]:
            own = source._replace(fill=part(source.fill))
            part(values)[...] = _blended(own, part(image), positions, real)
            part(values)[np.isnan(lost).any(0)] = np.nan
    _store(source, values, slab)
    fill = _store(source, np.array([source.fill]), np.empty(1, slab.dtype))
    slab[(lost == 1).any(0) & ~np.isnan(lost).any(0)] = fill


def resampled(source: Source, target: Target, positions_of: PositionsOf) -> Array:
    if not source.x.size:
        return _engine.without_pixels(source, target)
    result = Result(source.backend, target.shape, target.dtype, target.out, source.x, ())
    is_new = target.out is None and source.backend is arrays.HOST
    source = source._replace(backend=arrays.HOST, x=on_host(source.x))
    image, real = source.x, dtypes.arithmetic(source.x.dtype, target.dtype)
    if overflow.is_huge(image, source.fill, real):
        real = dtypes.FLOAT64
    if source.method.is_prefiltered:
        axes = tuple(range(image.ndim))
        spec = _engine.spec(source, target, axes, axes, _engine.BY_COORDINATES)
        image, _ = spline.coefficients(arrays.HOST, spec, image, real)
    values = (result.target if is_new else np.empty(target.shape, target.dtype)).reshape(-1)
    longest_weighed = sorted(image.shape)[: -_engine.MOST_AXES][-1:] or [1]
    size = min(_SLAB, max(_MOST_WEIGHTS // longest_weighed[0], 1))
    for first in range(0, len(values), size):
        slab = values[first : first + size]
        indices = np.unravel_index(np.arange(first, first + len(slab)), target.shape)
        _fill_slab(source, image, positions_of(indices), real, slab)
    return result.deliver() if is_new else result.deliver_from_host(values.reshape(target.shape))
