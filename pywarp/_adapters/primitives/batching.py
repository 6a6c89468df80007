"""A primitive under vmap, as one call: the batch becomes channels, or items."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core import dtypes
from ..._core.specs import FIELD, LISTED, Blocks, Points, Regions
from .calls import ADJOINT, FILL, GEOMETRY, GRADIENT, GY, WEIGH, WEIGHTS, Call, Operands, X
from .framework import Framework, Tensor

_LIKE_IMAGE = (X, FILL, WEIGHTS)


class _Batch:
    """The operands, each with a leading axis: the batch if it `varies`, and else of length 1."""

    def __init__(
        self, fw: Framework, kind: str, size: int, operands: Operands, axes: Sequence[int | None]
    ) -> None:
        self.fw, self.kind, self.size = fw, kind, size
        self.varies = [axis is not None for axis in axes]
        self.arrays: list[Any] = [
            own if own is None else own[None] if axis is None else fw.xp.moveaxis(own, axis, 0)
            for own, axis in zip(operands, axes, strict=True)
        ]
        self.present = [k for k, own in enumerate(operands) if own is not None]

    def spread(self, array: Tensor, *lengths: int) -> Tensor:
        """Over the batch, and then over `lengths`."""
        shape = (self.size, *lengths, *array.shape[1 + len(lengths) :])
        return self.fw.xp.broadcast_to(array, shape)

    def merged(self, array: Tensor, items: int) -> Tensor:
        return self.spread(array, items).reshape((self.size * items, *array.shape[2:]))

    def split(self, array: Tensor, items: int) -> Tensor:
        return array.reshape((self.size, items, *array.shape[1:]))

    def run(self, call: Call, **fields: Any) -> list[Tensor]:
        call = call.changed(**fields)._replace(is_channels_last=False)
        found = self.fw.bind(self.kind, call, Operands(*self.arrays))
        return list(found) if self.kind == WEIGH else [found]


def _with_axis(spec: Any, at: int, length: int) -> dict[str, Any]:
    """The fields of a spec that has one more axis, before all its spatial ones."""
    fields = {
        name: (*shape[:at], length, *shape[at:])
        for name, shape in (("input_shape", spec.input_shape), ("shape", spec.shape))
    }
    named = (name for name in ("axes", "point_axes") if name in spec._fields)
    return fields | {name: tuple(a + 1 for a in getattr(spec, name)) for name in named}


def _as_channels(batch: _Batch, call: Call) -> list[Tensor]:
    at, arrays, moveaxis = len(getattr(call.spec, "items", ())), batch.arrays, batch.fw.xp.moveaxis
    for k in batch.present:
        own = batch.spread(arrays[k]) if k in (X, GY) else arrays[k]
        arrays[k] = own[0] if k in GEOMETRY else moveaxis(own, 0, at)
    return [moveaxis(y, at, 0) for y in batch.run(call, **_with_axis(call.spec, at, batch.size))]


def _renumbered(batch: _Batch, rois: Tensor, images: int) -> Tensor:
    """Each box's index, among the images of the whole batch. A bad one stays bad."""
    fw, xp = batch.fw, batch.fw.xp
    rois = batch.spread(rois if fw.dtype_of(rois) == dtypes.FLOAT32 else fw.cast(rois, fw.wide))
    index, starts = rois[..., :1], fw.arange(batch.size, rois)[:, None, None] * images
    is_good = (index >= 0) & (index < images) & (index == xp.floor(index))
    return xp.concatenate([xp.where(is_good, index + starts, -1), rois[..., 1:]], -1)


def _as_images(batch: _Batch, call: Call) -> list[Tensor]:
    """For the operators on (n, c, h, w) that have no other axes."""
    spec, arrays, fields = call.spec, batch.arrays, {}
    (images, *image), (count, *values) = spec.input_shape, spec.shape
    if type(spec) is Regions:
        rois = arrays[GEOMETRY[0]]
        arrays[GEOMETRY[0]] = _renumbered(batch, rois, images)
        fields["pooling"] = spec.pooling._replace(is_traced=True)
    for k in batch.present:
        arrays[k] = batch.merged(arrays[k], images if k == X else count)
    shapes = (batch.size * images, *image), (batch.size * count, *values)
    (found,) = batch.run(call, input_shape=shapes[0], shape=shapes[1], **fields)
    if batch.kind == GRADIENT:
        found = batch.fw.cast(
            found, batch.fw.available(dtypes.gradient_by(batch.fw.abstract(rois)))
        )
    return [batch.split(found, images if batch.kind == ADJOINT else count)]


def _geometry_ndim(call: Call, by: int) -> int:
    """With an axis of items."""
    kind, points = call.spec.positions.kind, len(call.spec.point_axes)
    return 3 if kind > FIELD or (kind == FIELD and by) else 2 + points - call.has_separate_coords


def _as_items(batch: _Batch, call: Call) -> list[Tensor]:
    """An item for each of the batch, times those that the call has already."""
    spec, arrays, kind, has_items = call.spec, batch.arrays, batch.kind, bool(call.spec.items)
    if not has_items:
        spec = spec._replace(**_with_axis(spec, 0, 1))
    images, items = spec.input_shape[0], spec.shape[0]
    is_shared = kind != ADJOINT and images == 1 and not any(batch.varies[k] for k in _LIKE_IMAGE)
    had_items = {}
    for k in batch.present:
        array = arrays[k]
        ndim = _geometry_ndim(call, k - GEOMETRY.start) if k in GEOMETRY else array.ndim - has_items
        had_items[k] = array.ndim > ndim
        array = array[(slice(None), *(None,) * (1 + ndim - array.ndim))]
        may_stay = is_shared if k == X else k != GY and not batch.varies[k] and array.shape[1] == 1
        if k in GEOMETRY:  # of which only some kinds broadcast, and each item has its own gradient
            may_stay = may_stay and kind != GRADIENT and not had_items[k]
            may_stay = may_stay and (call.has_separate_coords or spec.positions.kind == FIELD)
        arrays[k] = (
            batch.merged(array, items)
            if not may_stay
            else array[0, 0]
            if k in GEOMETRY
            else array[0]
        )
    count = batch.size * items
    shapes = {
        "input_shape": (1 if is_shared else count, *spec.input_shape[1:]),
        "shape": (count, *spec.shape[1:]),
    }
    own = call._replace(spec=spec)
    found = [
        batch.split(y, items)
        for y in batch.run(own, positions=spec.positions._replace(per_item=True), **shapes)
    ]
    if not has_items:
        return [y[:, 0] for y in found]
    if kind == GRADIENT and spec.positions.kind != LISTED and not had_items[GEOMETRY[call.by]]:
        return [found[0].sum(1)]
    return [found[0].sum(1)[:, None]] if kind == ADJOINT and images == 1 else found


def batched(
    fw: Framework, kind: str, call: Call, size: int, operands: Operands, axes: Sequence[int | None]
) -> list[Tensor]:
    """`axes` has each operand's axis of the batch, or None. The results have it first."""
    batch = _Batch(fw, kind, size, operands, axes)
    if type(call.spec) in (Blocks, Regions):
        return _as_images(batch, call)
    if type(call.spec) is Points and (kind == GRADIENT or any(batch.varies[k] for k in GEOMETRY)):
        return _as_items(batch, call)
    return _as_channels(batch, call)
