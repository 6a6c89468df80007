"""Refuses the array-likes whose meaning `numpy.asarray` would lose."""

from __future__ import annotations

import sys
from typing import Any, cast

import numpy as np

from .errors import unmet

_PLAIN = {bool, int, float, complex, np.ndarray}
_MOST_NESTING = 64  # NumPy refuses deeper lists, and a list may hold itself
_X_FIRST = ("skimage", "matplotlib", "affine")  # packages whose transforms convert to arrays
_PALETTE_MODES = ("P", "PA")


def hidden_values(value: Any) -> str:
    """In words; empty if there is no mask, or it hides nothing."""
    mask = getattr(value, "mask", None)
    count = np.count_nonzero(mask) if isinstance(mask, np.ndarray | np.bool_ | bool) else 0
    return f"a {type(value).__name__} that hides {count}" if count else ""


def _expect_unmasked(name: str, value: Any) -> None:
    if hidden := hidden_values(value):
        blank, code = ("0", "0") if name.startswith("weights") else ("NaN", "numpy.nan")
        hint = f"make them {blank}: numpy.where({name}.mask, {code}, numpy.asarray({name}))"
        raise unmet(f"{name} has no masked values", hidden, hint)


def _expect_in_memory(name: str, value: Any) -> None:
    is_tensor = isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
    if is_tensor and (value.ndim or not name.endswith("]")):  # a list may hold 0-d tensors
        raise unmet(f"{name} is a NumPy or CuPy array", "a PyTorch tensor", "use pywarp.torch")
    if isinstance(value, getattr(sys.modules.get("jax.core"), "Tracer", ())):
        raise unmet(f"{name} is a NumPy or CuPy array", "a traced JAX array", "use pywarp.jax")
    if hasattr(type(value), "__dask_graph__") and value.__dask_graph__() is not None:
        raise unmet(
            f"{name} is a NumPy or CuPy array",
            f"a lazy {type(value).__name__}, held by Dask",
            f"use pywarp.dask on the Dask array itself, or load it with {name}.compute()",
        )


def _expect_rows_first(name: str, value: Any) -> None:
    if any(kind.__module__.partition(".")[0] in _X_FIRST for kind in type(value).__mro__):
        raise unmet(
            f"{name} is in array-axis order, rows first",
            f"a {type(value).__name__}, which counts x first",
            f"in 2-D, pywarp.matrices.from_opencv(numpy.asarray({name}), inverse_map=True) swaps "
            "its axes; leave out inverse_map if it says where the picture moves to",
        )


def _members(name: str, value: Any) -> list[tuple[str, Any]]:
    """`value`, or what its nested lists hold, less plain numbers and arrays."""
    found, pending = [], [(name, value, 0)]
    while pending:
        name, value, depth = pending.pop()
        if type(value) not in (list, tuple):
            found.append((name, value))
        if depth > _MOST_NESTING:
            break
        if isinstance(value, list | tuple) and not _PLAIN.issuperset(map(type, value)):
            pending += [
                (f"{name}[{k}]", item, depth + 1)
                for k, item in enumerate(value)
                if type(item) not in _PLAIN and not isinstance(item, np.generic)
            ]
    return found


def _converted(name: str, value: Any) -> np.ndarray[Any, Any]:
    try:
        return cast(np.ndarray[Any, Any], np.asanyarray(value))
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise unmet(f"{name} is an array", f"{type(value).__name__} ({error})") from None


def _mask_of(value: Any) -> np.ndarray[Any, Any] | None:
    mask = getattr(value, "mask", None)
    is_bool = isinstance(mask, np.ndarray | np.bool_ | bool) and np.asarray(mask).dtype == bool
    return np.asarray(mask) if is_bool else None


def as_array(name: str, value: Any) -> np.ndarray[Any, Any]:
    for label, member in _members(name, value):
        _expect_in_memory(label, member)
        _expect_rows_first(label, member)
        _expect_unmasked(label, member)
    array = _converted(name, value)
    if array is not value:  # a netCDF variable shows its mask only once it is read
        _expect_unmasked(f"{name}[...]", array)
    return np.asarray(array)


def with_mask(name: str, value: Any) -> tuple[np.ndarray[Any, Any], np.ndarray[Any, Any] | None]:
    """As as_array, but a boolean mask is given apart, in the array's shape or with no axes."""
    members = _members(name, value)
    for label, member in members:
        _expect_in_memory(label, member)
        _expect_rows_first(label, member)
    if isinstance(value, list | tuple):
        if all(_mask_of(member) is None for _, member in members):
            return as_array(name, value), None
        parts = [with_mask(f"{name}[{k}]", item) for k, item in enumerate(value)]
        masks = [np.broadcast_to(False if mask is None else mask, a.shape) for a, mask in parts]
        return _converted(name, [array for array, _ in parts]), np.array(masks)
    array, mask = _converted(name, value), _mask_of(value)
    mask = _mask_of(array) if mask is None else mask
    if mask is None:
        _expect_unmasked(name, value)
    elif mask.ndim and mask.shape != array.shape:
        raise unmet(f"{name}.mask.shape == {name}.shape", f"{mask.shape} != {array.shape}")
    return np.asarray(array), mask


def expect_no_palette(name: str, value: Any) -> None:
    picture = getattr(sys.modules.get("PIL.Image"), "Image", ())
    for label, member in _members(name, value):
        if isinstance(member, picture) and member.mode in _PALETTE_MODES:
            raise unmet(
                f"{label} holds values that can be blended",
                f"indices into a palette (mode {member.mode!r})",
                f"use {label}.convert('RGBA'), or the nearest method to keep the indices",
            )
