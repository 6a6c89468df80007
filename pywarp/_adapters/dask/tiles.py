"""The tasks that compute a tile of a warp: from one window, or from a patch for each point."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core import dtypes
from ..._core.backend import Array
from ..._core.check import Shape
from ..._core.dtypes import DType
from ..._core.specs import AFFINE, PROJECTIVE, Points, Positions
from ..._engines import arrays, copies, points
from ..._ops.warp import warp
from .chunks import unmasked
from .footprint import NOT_READ, Box, Footprint

Place = tuple[slice, ...]


class Tile(NamedTuple):
    """A box of the output, and how to sample it."""

    footprint: Footprint
    box: Box
    lengths: Shape  # of the output chunk, or of one item of it; those on `axes` are not used
    source_dtype: DType
    spec: Points  # of the whole call, but for the fill of other channels

    @property
    def axes(self) -> Shape:
        return self.spec.axes

    def place(self, sides: Sequence[slice]) -> Place:
        """An index that takes `sides` on the spatial axes and the whole of the others."""
        by_axis = dict(zip(self.axes, sides, strict=True))
        return tuple(by_axis.get(axis, slice(None)) for axis in range(len(self.lengths)))

    def shape(self, box: Box) -> Shape:
        by_axis = dict(zip(self.axes, map(len, box), strict=True))
        return tuple(by_axis.get(axis, length) for axis, length in enumerate(self.lengths))


def relative(box: Box, outer: Box) -> list[slice]:
    return [slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, outer, strict=True)]


def cut(place: Place, chunk: Array) -> Array:
    """A copy unless it is the whole chunk, so that the rest can be released."""
    part = unmasked(chunk)[place]
    return part if part.size == chunk.size else part.copy()


def pasted(shape: Shape, dtype: DType, places: Sequence[Place], *parts: Array) -> Array:
    if len(parts) == 1 and parts[0].shape == shape:
        return parts[0]
    whole = np.zeros(shape, dtype)
    for place, part in zip(places, parts, strict=True):
        whole[place] = part
    return whole


def from_window(tile: Tile, window: Box, places: Sequence[Place], *parts: Array) -> Array:
    """Sample a window of the input. Parts of it that have no weight are left out."""
    image = pasted(tile.shape(window), tile.source_dtype, places, *parts)
    origins = tuple((own.start, side.start) for own, side in zip(tile.box, window, strict=True))
    matrix = tile.footprint.matrix
    positions = Positions(PROJECTIVE if tile.footprint.is_projective else AFFINE, origins=origins)
    spec = tile.spec._replace(input_shape=image.shape, shape=tile.shape(tile.box))
    return points.apply(arrays.HOST, spec._replace(positions=positions), image, (matrix,), None)


def _patch_dtype(tile: Tile) -> DType:
    """It holds both the pixels and `fill`."""
    if tile.footprint.method.taps == 1:
        return tile.spec.dtype
    return dtypes.with_parts_of(
        tile.spec.dtype, dtypes.arithmetic(tile.source_dtype, tile.spec.dtype)
    )


def taps_in(tile: Tile, origin: Shape, items: slice, chunk: Array) -> tuple[Any, Array]:
    """The taps of a tile that one chunk holds: where they go in the patches, and their values."""
    rank = len(tile.axes)
    chunk = np.moveaxis(unmasked(chunk)[items], tile.axes, range(rank))
    pixels = tile.footprint.taps_of(tile.box)[0] - np.reshape(origin, (rank, 1, 1))
    is_held = (pixels >= 0) & (pixels < np.reshape(chunk.shape[:rank], (rank, 1, 1)))
    where = [np.flatnonzero(is_held.any(2).all(0))]
    for held in is_held:
        row, tap = np.nonzero(held[where[0]])
        where = [*(index[row] for index in where), tap]
    values = chunk[
        tuple(pixel[where[0], tap] for pixel, tap in zip(pixels, where[1:], strict=True))
    ]
    converted = np.empty(values.shape, _patch_dtype(tile))
    copies.copy(arrays.HOST, values, converted)
    patches_shape = (pixels.shape[1], *(tile.footprint.method.taps,) * rank)
    return np.ravel_multi_index(where, patches_shape), converted


def from_patches(tile: Tile, *taps: tuple[Any, Array]) -> Array:
    """Sample points that lie far apart, each from a patch that holds just its own taps."""
    rank, width = len(tile.axes), tile.footprint.method.taps
    pixels, fractions = tile.footprint.taps_of(tile.box)
    channels = [length for axis, length in enumerate(tile.lengths) if axis not in tile.axes]
    count, fill, derivative = pixels.shape[1], tile.spec.fill, tile.footprint.derivative
    fill = fill.squeeze(tile.axes) if isinstance(fill, np.ndarray) else fill
    patches = np.full((count * width**rank, *channels), fill, _patch_dtype(tile))
    for where, values in taps:
        patches[where] = values
    matrices = np.zeros((count, rank, rank + 1))
    matrices[..., -1] = np.nan_to_num(fractions.T) + tile.footprint.method.origin
    result = warp(
        patches.reshape(count, *(width,) * rank, *channels),
        matrices,
        (1,) * rank,
        axes=range(1, rank + 1),
        method=tile.footprint.method.name,
        derivative=derivative if any(derivative) else None,
        dtype=tile.spec.dtype,
    )
    result[(pixels == NOT_READ).all(2).any(0)] = 0 if any(derivative) else fill
    if tile.spec.dtype.kind in "fc":
        result[np.isnan(fractions[0])] = (
            complex(np.nan, np.nan) if tile.spec.dtype.kind == "c" else np.nan
        )
    result = result.reshape(*map(len, tile.box), *channels)
    return np.ascontiguousarray(np.moveaxis(result, range(rank), tile.axes))
