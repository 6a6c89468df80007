"""The tasks: cutting chunks, pasting the pieces into a window, and computing a tile from that.

They pass layers about. Those of the input are its pixels, weights and mask, and those of the result
are its values, coverage and mask. A layer that the call does not have is None.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._core import check
from ..._core.backend import Array, Arrays, Part, Parts
from ..._core.boundaries import EDGE
from ..._core.check import Shape
from ..._core.dtypes import DType
from ..._core.errors import unmet
from ..._core.methods import Integers
from ..._core.specs import Missing, Points
from ..._engines import missing, points
from ..._engines.arrays import HOST
from ..._ops.missing import expect_usable
from ..._ops.sampling import with_points
from .chunks import unmasked
from .maps import OfPoints
from .reach import Box, Map

Place = tuple[slice, ...]
Layers = tuple[Any, ...]


class Job(NamedTuple):
    """A call, on the channels of one chunk or of one item."""

    spec: Any  # with the shapes of the whole call, but only these channels' fill
    rule: Missing | None
    axes: Shape  # the spatial ones
    lengths: Shape  # of these channels; those on `axes` are not used
    kinds: tuple[DType | None, ...]  # of the input's layers
    covers: bool

    @property
    def is_masked(self) -> bool:
        return self.kinds[2] is not None

    def place(self, sides: Sequence[slice]) -> Place:
        """An index of the input that takes `sides` on the spatial axes, and all of the others."""
        return _filled(len(self.lengths), self.axes, sides)

    def layout(self, lengths: Shape) -> tuple[Shape, Shape]:
        """The shape of the values at points of `lengths`, and which of its axes those are."""
        return with_points(self.lengths, self.axes, lengths)

    def result_place(self, box: Box, outer: Box) -> Place:
        shape, axes = self.layout(lengths_of(box))
        pairs = zip(box, outer, strict=True)
        return _filled(
            len(shape), axes, [slice(a.start - b.start, a.stop - b.start) for a, b in pairs]
        )


class Window(NamedTuple):
    sides: Box  # in the padded input
    places: Sequence[Place]  # of the pieces that have weight


def lengths_of(box: Box) -> Shape:
    return tuple(map(len, box))


def _filled(ndim: int, axes: Shape, sides: Sequence[slice]) -> Place:
    by_axis = dict(zip(axes, sides, strict=True))
    return tuple(by_axis.get(axis, slice(None)) for axis in range(ndim))


def _each(layers: Layers, function: Any) -> Layers:
    return tuple(None if layer is None else function(layer) for layer in layers)


def cut(is_masked: bool, place: Place, chunk: Array, weights: Array | None = None) -> Layers:
    """Copies, unless they are the whole chunk, so that the rest can be released."""
    pixels = np.ma.getdata(chunk) if is_masked else unmasked(chunk)
    weights = None if weights is None else unmasked(weights)
    layers = _each(
        (pixels, weights, np.ma.getmaskarray(chunk) if is_masked else None), lambda a: a[place]
    )
    if weights is not None:
        expect_usable(layers[1])
    return layers if layers[0].size == chunk.size else _each(layers, np.array)


def _pasted(shape: Shape, kinds: Layers, places: Sequence[Any], pieces: Sequence[Layers]) -> Layers:
    if len(pieces) == 1 and pieces[0][0].shape == shape:
        return pieces[0]
    wholes = _each(kinds, lambda dtype: np.zeros(shape, dtype))
    for place, piece in zip(places, pieces, strict=True):
        for whole, part in zip(wholes, piece, strict=True):
            if whole is not None:
                whole[place] = part
    return wholes


def joined(shape: Shape, places: Sequence[Any], *tiles: Layers) -> Layers:
    return _pasted(shape, _each(tiles[0], lambda layer: layer.dtype), places, tiles)


def _computed(
    job: Job, spec: Any, image: Layers, geometry: Arrays, parts: Parts | None = None
) -> Layers:
    spec = spec._replace(input_shape=image[0].shape)
    if job.rule is None:
        return points.apply(HOST, spec, image[0], geometry, None), None, None
    x, weights, mask = image
    how = job.covers, job.is_masked, parts
    return tuple(missing.apply(HOST, spec, job.rule, x, weights, mask, geometry, None, *how))


def _image(job: Job, window: Window, pieces: Sequence[Layers]) -> Layers:
    shape = check.with_lengths(job.lengths, job.axes, lengths_of(window.sides))
    return _pasted(shape, job.kinds, window.places, pieces)


def whole(job: Job, lengths: Shape, matrices: Arrays, image: Layers, *field: Array) -> Layers:
    """For a chunk that is cut on no spatial axis, and all of whose outputs one block holds."""
    parts = [unmasked(block) for block in field]
    if len(parts) > 1:
        parts = [np.concatenate(parts, -1 - len(lengths))]
    geometry = (*parts, *matrices)
    return _computed(job, job.spec._replace(shape=job.layout(lengths)[0]), image, geometry)


def sampled(job: Job, box: Box, window: Window, own: Map, *pieces: Layers) -> Layers:
    positions, geometry, computed = own.within(box, window.sides)
    shape, point_axes = job.layout(lengths_of(computed))
    rule = job.spec.sampling
    if rule.method.has_footprint:  # which would take a window's length for the period
        sides = zip(rule.boundaries, window.sides, own.lengths, strict=True)
        kept = (b if len(side) == n or not b.repeats else EDGE for b, side, n in sides)
        rule = rule._replace(boundaries=tuple(kept))
    spec = job.spec._replace(shape=shape, point_axes=point_axes, positions=positions, sampling=rule)
    layers = _computed(job, spec, _image(job, window, pieces), geometry)
    place = job.result_place(box, computed)
    return layers if computed == box else _each(layers, lambda layer: layer[place].copy())


def resized(job: Job, box: Box, window: Window, _: Any, *pieces: Layers) -> Layers:
    spec = job.spec
    parts = {
        a: Part(spec.input_shape[a], spec.shape[a], source.start, target.start)
        for a, source, target in zip(job.axes, window.sides, box, strict=True)
    }
    spec = spec._replace(shape=job.layout(lengths_of(box))[0])
    return _computed(job, spec, _image(job, window, pieces), (), parts)


def of_bin(
    job: Job, number: int, window: Window, bins: tuple[Any, list[Map]], *pieces: Layers
) -> Layers:
    """With the points on the first axis."""
    own = bins[1][number]
    layers = sampled(job, own.box, window, own, *pieces)
    return _each(layers, lambda layer: np.moveaxis(layer, job.axes[0], 0))


def from_bins(job: Job, box: Box, bins: tuple[Integers, Any], *groups: Layers) -> Layers:
    order, lengths = bins[0], lengths_of(box)
    places = np.split(order, np.cumsum([len(group[0]) for group in groups[:-1]], dtype=int))
    channels, point_axes = groups[0][0].shape[1:], job.layout(lengths)[1]

    def arranged(layer: Array) -> Array:
        layer = np.moveaxis(layer.reshape(lengths + channels), range(len(box)), point_axes)
        return np.ascontiguousarray(layer)

    return _each(joined((len(order), *channels), places, *groups), arranged)


def map_of(
    spec: Points, box: Box, item: Any, matrix: Any, checksum: Any, *blocks: Array
) -> OfPoints:
    """`checksum` is of the positions for which the graph was planned, if it was."""
    parts = tuple(part for block in blocks for part in unmasked(block)[item])
    own = OfPoints(spec, parts, box, matrix)
    if checksum is not None and checksum != own.checksum:
        expected = "the same positions whenever they are computed"
        raise unmet(expected, "others than at the call", "persist() them", "pywarp.dask")
    return own


def delivered(layer: int, layers: Layers) -> Array:
    """The values, masked if the input was, or the coverage."""
    if layer or layers[2] is None:
        return layers[layer]
    with np.errstate(over="ignore"):  # NumPy's default fill is too large for float16
        return np.ma.MaskedArray(layers[0], layers[2])
