"""Which dtypes are taken, what comes out, and what the arithmetic is done in."""

from __future__ import annotations

from typing import Any

import numpy as np

from .errors import unmet

DType = np.dtype[Any]

FLOAT32: DType = np.dtype(np.float32)
FLOAT64: DType = np.dtype(np.float64)

# Each family is some scalar types, then how an error names them. The one-letter codes of dtypes
# cannot tell: other packages' dtypes use NumPy's letters again.
Family = tuple[frozenset[type], str]


def _family(codes: str, description: str) -> Family:
    return frozenset(np.dtype(code).type for code in codes), description


_INTEGERS = "bBhHiIlLqQ"
FLOATING = _family("efd", "float16, float32 or float64")
INEXACT = _family("efdFD", "float16, float32, float64, complex64 or complex128")
NUMERIC = _family("efdFD?" + _INTEGERS, "bool, an integer type, float16/32/64 or complex64/128")
REAL = _family("efdg?" + _INTEGERS, "real, and one of NumPy's own")

_HELD_BY_FLOAT32 = "?bBhHefF"


def native(dtype: DType) -> DType:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def component(dtype: DType) -> DType:
    """The dtype of the real part, in the same byte order."""
    return np.dtype(dtype.char.lower()).newbyteorder(dtype.str[0]) if dtype.kind == "c" else dtype  # type: ignore[arg-type]


def arithmetic(first: DType, second: DType) -> DType:
    return (
        FLOAT32 if first.char in _HELD_BY_FLOAT32 and second.char in _HELD_BY_FLOAT32 else FLOAT64
    )


def accumulator(dtype: DType) -> DType:
    """The native dtype, at least as wide as float32, that sums of `dtype` are kept in."""
    return np.promote_types(native(dtype), FLOAT32)


def with_parts_of(like: DType, real: DType) -> DType:
    """`real`, or its complex form if `like` is complex."""
    return np.promote_types(real, np.complex64) if like.kind == "c" else real


def floating(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else FLOAT32


def gradient_by(*arguments: Any) -> DType:
    return FLOAT32 if all(array.dtype.char in "ef" for array in arguments) else FLOAT64


def expect_family(name: str, dtype: DType, family: Family) -> None:
    if dtype.type not in family[0]:
        raise unmet(f"{name} is {family[1]}", dtype)


def expect_interpolable(dtype: DType, method: str) -> None:
    if dtype.kind == "b" and method != "nearest":
        raise unmet(
            "method == 'nearest' for a bool image",
            f"{method!r} != 'nearest'",
            "convert the image to a floating type to interpolate it",
        )


def requested(dtype: Any, out: Any) -> Any:
    """What `dtype=` and `out=` ask for together, or None."""
    if dtype is None and isinstance(getattr(out, "dtype", None), np.dtype):
        return out.dtype
    return dtype


def result(source: DType, default: DType, wanted: Any) -> DType:
    """The result's dtype, for a function that takes `dtype=`."""
    if wanted is None:
        return default if default.isnative else native(default)
    try:
        dtype = np.dtype(wanted)
    except (TypeError, ValueError, SyntaxError):
        raise unmet("dtype is a NumPy dtype", repr(wanted)) from None
    expect_family("the result's dtype", dtype, NUMERIC)
    if source.kind == "c" and dtype.kind != "c":
        raise unmet("a complex result for a complex image", dtype)
    if dtype.kind == "b" and source.kind != "b":
        raise unmet("a bool result only for a bool image", source)
    return native(dtype)
