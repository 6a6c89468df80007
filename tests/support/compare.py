"""What the contract allows between a result and the float64 reference."""

import numpy as np

from . import reference
from .bounds import Bounds, fixed_point


def _dtypes_of(value):
    return [
        np.asarray(item).dtype for item in (value if isinstance(value, tuple | list) else [value])
    ]


def result_dtype(call):
    arguments, dtype = call.arguments, call.first.dtype
    if call.kind == "gradient":
        names = call.differentiated
        narrow = all(own.char in "ef" for name in names for own in _dtypes_of(arguments[name]))
        dtype = np.float32 if narrow else np.float64
    elif arguments.get("dtype") is not None:
        dtype = arguments["dtype"]
    elif dtype.kind not in "fc" and (
        call.name in ("sample_bilinear", "sample_lanczos") or "derivative" in arguments
    ):
        dtype = np.float32
    return np.dtype(dtype).newbyteorder("=")


def _images(call):
    return [call.arguments[name] for name in ("gy", "x", "im") if name in call.arguments]


def _copies(call):
    if call.operator in ("shift", "assemble_2d"):
        return True
    method = call.arguments.get("method", call.arguments.get("mode"))
    return call.kind == "forward" and (method == "nearest" or call.name == "sample_nearest")


def _wrong_integers(call, actual, expected, bound):
    limits = (0, 1) if actual.dtype.kind == "b" else np.iinfo(actual.dtype)
    low, high = limits if isinstance(limits, tuple) else (limits.min, limits.max)
    expected = np.clip(np.where(np.isnan(expected), 0, expected), float(low), float(high))
    off = np.abs(actual.astype(np.float64) - np.rint(expected))
    if _copies(call):
        return off > 0
    if actual.itemsize == call.first.itemsize == 1:
        bound = bound + fixed_point(call)
    too_far = np.abs(actual - expected) > 0.5 + bound
    return too_far | ((off > 1) & (np.abs(expected) < 2**40))


def _wrong_floats(call, actual, expected, bound):
    info, rounded = np.finfo(actual.dtype), expected
    if _copies(call):
        rounded = expected.astype(actual.dtype)
    else:  # half a unit in the last place of the result's dtype
        bound = bound + float(info.eps) / 2 * (np.abs(expected) + bound)
        bound = bound + float(info.smallest_subnormal) / 2
    actual = reference.algebra.wide(actual)
    right = (actual == rounded) | (np.isnan(actual) & np.isnan(expected))
    right |= np.isfinite(expected) & np.isfinite(actual) & (np.abs(actual - rounded) <= bound)
    if right.all():
        return ~right
    for sign in (1, -1):  # the result's dtype may overflow
        for part in (np.real, np.imag):
            overflows = sign * part(expected) + bound > float(info.max)
            right |= overflows & np.isfinite(expected) & (part(actual) == sign * np.inf)
    if any(np.isinf(source).any() for source in (*_images(call), call.arguments.get("fill", 0))):
        # Taps that a boundary folds together may be merged, and inf - inf is then never formed.
        right |= np.isnan(expected) & ~np.isfinite(actual)
    return ~right


@reference.algebra.quiet
def assert_matches(call, actual, expected):
    """`actual` is what `call` may return, given the reference's result."""
    is_pair = isinstance(expected, tuple)
    assert isinstance(actual, tuple) == is_pair, call
    for part, wanted in zip(actual, expected, strict=True) if is_pair else [(actual, expected)]:
        assert part.shape == np.shape(wanted), call
        assert part.dtype.newbyteorder("=") == result_dtype(call), call
    if is_pair:
        actual, expected = np.array(actual), np.array(expected)
    judge = _wrong_floats if actual.dtype.kind in "fc" else _wrong_integers
    for bound in [0.0] if _copies(call) else Bounds(call, expected, actual.dtype):
        wrong = judge(call, actual, expected, bound)
        if not wrong.any():
            return
    index = tuple(np.argwhere(wrong)[0].tolist())
    raise AssertionError(
        f"{call}\n{wrong.sum()} of {wrong.size} are wrong; at {index}, {actual[index]} should be "
        f"{expected[index]}, within {np.broadcast_to(bound, wrong.shape)[index]:.2g} and rounding"
    )


def _contents(call):
    contents = []
    call.map_arrays(lambda array: contents.append(array.tobytes()))
    return contents


def check(pw, call, expected=None, out=None):
    """Run `call` on `pw`, and hold it to the reference and to the rules for arrays."""
    expected = call.run(reference) if expected is None else expected
    before = _contents(call)
    if out is None:
        actual = call.run(pw)
        for part in actual if isinstance(actual, tuple) else [actual]:
            assert isinstance(part, np.ndarray), call
            assert part.flags.c_contiguous, call
            assert part.dtype.isnative, call
    else:
        actual = call.run(pw, out=out)
        assert actual is out, call
    assert _contents(call) == before, f"{call} wrote to an input"
    assert_matches(call, actual, expected)
    return actual
