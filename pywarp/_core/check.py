"""The expectations on arguments that are not arrays."""

from __future__ import annotations

import abc
import functools
import math
import operator
from collections.abc import Collection, Sequence
from typing import Any, cast

import numpy as np

from .errors import unmet

Shape = tuple[int, ...]

MAX_LENGTH = 2**31 - 1
MAX_NDIM = 32  # NumPy 1's limit, and the engines'
_COMPARISONS = {
    "==": (operator.eq, "!="),
    "<=": (operator.le, ">"),
    ">=": (operator.ge, "<"),
    ">": (operator.gt, "<="),
    "in": (lambda value, choices: value in choices, "not in"),
}


class Symbolic(abc.ABC):  # noqa: B024
    """An adapter registers here what its tracer puts for a length.

    Specs pass such a length on. They do not test its range, which would narrow the trace to it.
    """


def expect(name: str, value: Any, relation: str, bound: Any, bound_name: str = "") -> None:
    holds, opposite = _COMPARISONS[relation]
    if not holds(value, bound):
        raise unmet(
            f"{name} {relation} {bound_name or repr(bound)}", f"{value!r} {opposite} {bound!r}"
        )


def choice(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise unmet(f"{name} in {tuple(choices)}", repr(value))
    return value


def flag(name: str, value: object) -> bool:
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise unmet(f"{name} is True or False", repr(value))


def alignment(value: object) -> bool:
    """`align_corners` where it defaults to False, for which PyTorch also takes None."""
    return value is not None and flag("align_corners", value)


def _scalar(value: Any) -> Any:
    """Unwrap a NumPy scalar or 0-d array of numbers; leave anything else as it is."""
    if isinstance(value, np.generic | np.ndarray) and not value.ndim:
        convert = {"b": bool, "i": int, "u": int, "f": float, "c": complex}.get(value.dtype.kind)
        try:
            return convert(value) if convert and not np.any(getattr(value, "mask", 0)) else None
        except TypeError:  # a quantity with a unit
            return None
    return value


def integer(name: str, value: object) -> int:
    if type(value) is int:
        return value
    plain = _scalar(value)
    if isinstance(plain, Symbolic):
        return cast(int, plain)
    if isinstance(plain, bool) or not isinstance(plain, int):
        raise unmet(f"{name} is an integer", repr(value))
    return int(plain)


def number(name: str, value: object) -> complex:
    plain = _scalar(value)
    if not isinstance(plain, int | float | complex):
        raise unmet(f"{name} is a number", repr(value))
    return plain


def positive_real(name: str, value: object) -> float:
    plain = number(name, value)
    if isinstance(plain, bool | complex) or not 0 < plain < 2**1023:
        raise unmet(f"{name} is positive and finite", repr(value))
    return float(plain)


def is_sequence(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def integers(name: str, value: Any) -> Shape:
    """A sequence of integers, where one alone stands for a sequence of one."""
    if type(value) is tuple:
        for item in value:
            if type(item) is not int:
                break
        else:
            return value
    if not is_sequence(value):
        return (integer(name, value),)
    return tuple(integer(f"{name}[{k}]", item) for k, item in enumerate(value))


def pair(name: str, value: object) -> Shape:
    """Two integers, where one alone stands for both."""
    items = integers(name, value)
    if not is_sequence(value):
        return items * 2
    expect(f"len({name})", len(items), "==", 2)
    return items


def spatial_lengths(name: str, shape: Shape, axes: Collection[int]) -> None:
    for axis in axes:
        if type(shape[axis]) is int and not 1 <= shape[axis] <= MAX_LENGTH:
            expect(f"{name}[{axis}]", shape[axis], ">=", 1)
            expect(f"{name}[{axis}]", shape[axis], "<=", MAX_LENGTH)


def lengths(name: str, value: Any, count: int | None = None) -> Shape:
    """The lengths of some spatial axes."""
    if type(value) is tuple and (count is None or count == len(value)):
        for length in value:
            if type(length) is not int or not 1 <= length <= MAX_LENGTH:
                break
        else:
            return value
    shape = integers(name, value)
    if count is not None:
        expect(f"len({name})", len(shape), "==", count)
    spatial_lengths(name, shape, range(len(shape)))
    return shape


def input_shape(value: object) -> Shape:
    shape = integers("input_shape", value)
    for axis, length in enumerate(shape):
        if length < 0:
            expect(f"input_shape[{axis}]", length, ">=", 0)
    return shape


def batch(name: str, shape: Shape) -> None:
    """`shape` is (n, c, h, w) with a plane that is not empty. `name` is that of the shape."""
    if len(shape) != 4:
        expect(ndim_name(name), len(shape), "==", 4)
    spatial_lengths(name, shape, (2, 3))


def broadcasts(shape: Shape, whole: Shape) -> bool:
    """A Symbolic length passes."""
    pairs = zip(reversed(shape), reversed(whole), strict=False)
    return len(shape) <= len(whole) and all(
        own in (n, 1) for own, n in pairs if type(own) is type(n) is int
    )


def expect_ndim(shape: Shape) -> None:
    if len(shape) > MAX_NDIM:
        raise unmet(f"a result of at most {MAX_NDIM} axes", len(shape))


def ndim_name(shape_name: str) -> str:
    array, _, attribute = shape_name.partition(".")
    return f"{array}.ndim" if attribute else f"len({shape_name})"


def spatial_axes(value: object, ndim: int, count: int, counted: str, hint: str = "") -> Shape:
    """The `count` spatial axes of an array of `ndim` axes, as non-negative numbers.

    `counted` names what `count` was taken from, and `hint` is for when that seems to be at fault.
    """
    if not 1 <= count <= ndim:
        raise unmet(f"{counted} is from 1 to x.ndim, which is {ndim}", count, hint)
    if value is None:
        if count != ndim:
            raise unmet(
                "axes is given, unless every axis is spatial",
                f"{count} spatial axes of {ndim}",
                f"use axes={tuple(range(count))} for channels last, "
                f"axes={tuple(range(-count, 0))} for channels first",
            )
        return tuple(range(ndim))
    given = integers("axes", value)
    if len(given) != count:
        raise unmet(f"{counted} == len(axes)", f"{count} != {len(given)}", hint)
    return _ascending_axes(given, ndim)


@functools.lru_cache(256)  # a program uses few, and this is a third of a small call's checks
def _ascending_axes(given: Shape, ndim: int) -> Shape:
    if not all(-ndim <= axis < ndim for axis in given):
        raise unmet(f"axes are from {-ndim} to {ndim - 1}", given)
    axes = tuple(axis % ndim for axis in given)
    if sorted(set(axes)) != list(axes):
        raise unmet("axes are distinct and ascending", given)
    return axes


def with_lengths(shape: Shape, axes: Shape, lengths: Shape) -> Shape:
    if len(axes) == len(shape):
        return lengths
    changed = list(shape)
    for k, axis in enumerate(axes):
        changed[axis] = lengths[k]
    return tuple(changed)


@functools.cache
def _limits(dtype: np.dtype[Any]) -> tuple[int, int]:
    """The largest finite value, and how far beyond it numbers still round to it."""
    info = np.finfo(dtype)
    return int(info.max), 2 ** (info.maxexp - info.nmant - 2)


def fill_for(value: object, dtype: np.dtype[Any]) -> complex:
    """`fill` as a Python number that `dtype` can hold."""
    if type(value) is int and not value:
        return 0
    fill = number("fill", value)
    if dtype.kind in "fc":
        largest, half_step = _limits(dtype)
        parts = fill.real, fill.imag
        fits = not any(largest + half_step <= abs(part) < math.inf for part in parts)
        if fits and any(largest < abs(part) < math.inf for part in parts):  # as NumPy prints it
            fill = complex(*(math.copysign(min(abs(part), largest), part) for part in parts))
    else:
        limits = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = limits[0] <= fill.real <= limits[1] and fill.real % 1 == 0
    if not fits or (fill.imag != 0 and dtype.kind != "c"):
        raise unmet(f"fill is a value of {dtype.name}", repr(value))
    if dtype.kind == "c":
        return complex(fill)
    return float(fill.real) if dtype.kind == "f" else int(fill.real)
