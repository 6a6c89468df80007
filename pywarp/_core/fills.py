"""The value outside: a Python number, or a colour.

A colour is an array with the image's number of axes, and length 1 on the spatial ones. It is
float64 or complex128, or of the result's dtype if that is an integer type or bool.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from . import check, dtypes, foreign
from .check import Shape
from .dtypes import DType
from .errors import unmet

Fill = Any
Colour = np.ndarray[Any, Any]


def as_array(value: Any) -> Colour:
    """One on a GPU is read back, since it must be checked."""
    is_on_gpu = isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))
    array = foreign.as_array("fill", value.get() if is_on_gpu else value)
    if array.dtype.type not in dtypes.NUMERIC[0]:
        raise unmet("fill is a number, or an array of numbers", repr(value))
    return array


def is_array(value: object) -> bool:
    return check.is_sequence(value) or getattr(value, "ndim", 0) > 0


def _hardest(colour: Colour) -> list[Any]:
    """Elements of which a dtype holds all only if it holds the whole colour."""
    flat = colour.ravel()
    picks = []
    for part in (flat.real, flat.imag):
        finite = np.where(np.isfinite(part), part, part.dtype.type(0))
        picks += [finite.argmin(), finite.argmax(), (part != finite).argmax()]
        picks += [(finite % 1 != 0).argmax()] if part.dtype.kind == "f" else []
    return list(flat[picks])


def colour_shape(own: Shape, shape: Shape, axes: Shape) -> Shape:
    """What a fill of shape `own` is reshaped to, for an image of `shape`."""
    channels = tuple(n for a, n in enumerate(shape) if a not in axes)
    if not check.broadcasts(own, channels):
        expected = f"fill broadcasts to {channels}, which is x.shape without its spatial axes"
        raise unmet(expected, own)
    lengths = iter((1,) * (len(channels) - len(own)) + own)
    return tuple(1 if a in axes else next(lengths) for a in range(len(shape)))


def checked(value: object, dtype: DType, shape: Shape, axes: Shape) -> Fill:
    """For a result of `dtype`, from an image of `shape`."""
    if type(value) is int or type(value) is float or not is_array(value):
        return check.fill_for(value, dtype)
    colour = as_array(value)
    if isinstance(value, list | tuple) and dtype.kind in "iu":  # NumPy may round such integers
        exact = [check.fill_for(item, dtype) for item in np.array(value, object).flat]
        colour = np.array(exact, dtype).reshape(colour.shape)
    colour = colour.reshape(colour_shape(colour.shape, shape, axes))
    if colour.size <= 1:
        return check.fill_for(colour.item(), dtype) if colour.size else 0
    for element in _hardest(colour):
        check.fill_for(element.item(), dtype)
    kept = {"f": np.float64, "c": np.complex128}.get(dtype.kind, dtype)
    return np.array(colour if dtype.kind == "c" else colour.real, kept)


def has_imaginary_part(fill: Fill) -> bool:
    return bool(np.any(fill.imag))


def by_channel(colour: Colour, image: Any, axes: Shape, items: Shape) -> Colour:
    """For each item, then each channel in the order of the image's memory: its parts' fills."""
    channels = [a for a in range(len(items), image.ndim) if a not in axes]
    order = [*range(len(items)), *sorted(channels, key=lambda a: -abs(image.strides[a])), *axes]
    return in_parts(colour, items + image.shape[len(items) :], axes, image.dtype, order)


def in_parts(colour: Colour, shape: Shape, axes: Shape, dtype: DType, order: Any = None) -> Colour:
    """Flat, for each index of `shape` off `axes`, and for each part of `dtype`."""
    whole = np.broadcast_to(colour, check.with_lengths(shape, axes, (1,) * len(axes)))
    whole = whole.transpose(order) if order else whole
    return (np.stack([whole.real, whole.imag], -1) if dtype.kind == "c" else whole.real).flatten()
