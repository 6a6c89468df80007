"""What the contract allows between a result and the float64 reference."""

import math

import numpy as np

from . import reference
from .calls import OPERATORS
from .reference.samplers import project

_HELD_BY_FLOAT32 = "?bBhHefF"


def _dtypes_of(value):
    return [
        np.asarray(item).dtype for item in (value if isinstance(value, tuple | list) else [value])
    ]


def result_dtype(call):
    arguments, dtype = call.arguments, call.first.dtype
    if call.kind == "gradient":
        names = OPERATORS[call.operator][1]
        narrow = all(own.char in "ef" for name in names for own in _dtypes_of(arguments[name]))
        dtype = np.float32 if narrow else np.float64
    elif arguments.get("dtype") is not None:
        dtype = arguments["dtype"]
    elif dtype.kind not in "fc" and (
        call.name in ("sample_bilinear", "sample_lanczos") or "derivative" in arguments
    ):
        dtype = np.float32
    return np.dtype(dtype).newbyteorder("=")


def _largest(array):
    sizes = np.abs(reference.algebra.wide(array))
    return float(sizes[np.isfinite(sizes)].max(initial=0))


def _images(call):
    return [call.arguments[name] for name in ("gy", "x", "im") if name in call.arguments]


def _copies(call):
    if call.operator in ("shift", "assemble_2d"):
        return True
    method = call.arguments.get("method", call.arguments.get("mode"))
    return call.kind == "forward" and (method == "nearest" or call.name == "sample_nearest")


@reference.algebra.quiet
def _lever(call):
    """The most pixels that a position moves per unit of the geometry."""
    arguments = call.arguments
    if call.operator == "grid_sample":
        return max(arguments["x"].shape[2:]) / 2
    if call.operator != "warp":
        return arguments.get("spatial_scale", 1)
    shape, matrix = call.first.shape, reference.algebra.wide(arguments["matrix"])
    axes = arguments.get("axes")
    lengths = [shape[a] for a in (range(len(shape)) if axes is None else axes)]
    if matrix.shape[-2] == len(lengths):
        return max(lengths)
    levers = [0]
    for own in matrix.reshape(-1, *matrix.shape[-2:]):
        _, denominator, positions = project(own, lengths)
        levers.append(_largest((1 + np.abs(positions)) / denominator))
    return max(lengths) * max(levers)


def _error_bound(call, expected, dtype):
    """The arithmetic's error, before the result is rounded to its dtype."""
    arguments, images = call.arguments, _images(call)
    involved = [image.dtype for image in images] + [dtype] * (call.kind != "gradient")
    if not all(own.char in _HELD_BY_FLOAT32 for own in involved):
        precision = 2e-13
    else:  # positions from a matrix or a grid may be off by 1e-5 pixel
        precision = 2e-5 if call.operator in ("warp", "grid_sample") else 4e-6
    if call.name == "warp_backward_matrix" and np.diff(arguments["matrix"].shape[-2:]) == 0:
        precision += 1e-9  # the chain rule may use a position from before or after snapping
    sizes = [_largest(image) for image in images]
    sizes[-1] = max(sizes[-1], _largest(arguments.get("fill", 0)))
    size = math.prod(sizes) * 3 ** int(np.sum(arguments.get("derivative", 0)))
    terms = 1 if call.kind == "forward" else max(call.first.size / max(expected.size, 1), 1)
    size *= math.sqrt(terms)  # rounding errors add up like a random walk
    if call.kind == "gradient":
        size *= 4 * _lever(call)
    if arguments.get("method") == "spline3":  # coefficients are larger than pixels
        size *= 3
    # Each step of an adjoint's running sum may lose half an ulp: 1 / 64 of `precision` or less.
    drift = max(terms / 64, 1) if call.kind == "adjoint" else 1
    return precision * max(size, drift * _largest(expected))


def _wrong_integers(call, actual, expected):
    limits = (0, 1) if actual.dtype.kind == "b" else np.iinfo(actual.dtype)
    low, high = limits if isinstance(limits, tuple) else (limits.min, limits.max)
    expected = np.clip(np.where(np.isnan(expected), 0, expected), float(low), float(high))
    off = np.abs(actual.astype(np.float64) - np.rint(expected))
    if _copies(call):
        return off > 0
    if actual.itemsize == call.first.itemsize == 1:  # may be fixed point
        return off > 1
    too_far = np.abs(actual - expected) > 0.5 + _error_bound(call, expected, actual.dtype)
    return too_far | ((off > 1) & (np.abs(expected) < 2**40))


def _wrong_floats(call, actual, expected):
    info, rounded = np.finfo(actual.dtype), expected
    if _copies(call):
        rounded, bound = expected.astype(actual.dtype), 0
    else:
        bound = _error_bound(call, expected, actual.dtype) + float(info.smallest_subnormal)
        bound = bound + 0.501 * float(info.eps) * np.abs(expected)
    actual = reference.algebra.wide(actual)
    right = (actual == rounded) | (np.isnan(actual) & np.isnan(expected))
    right |= np.isfinite(expected) & (np.abs(actual - rounded) <= bound)
    if call.kind == "adjoint" and info.bits == 32 and not right.all():
        # Where many terms pile up on one pixel and cancel, their sizes set the rounding.
        pile = np.abs(call.replace(gy=np.abs(call.first)).run(reference))
        right |= np.isfinite(pile) & (
            np.abs(actual - rounded) <= bound + 4 * float(info.eps) * pile
        )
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
    if isinstance(expected, tuple):
        assert isinstance(actual, tuple), call
        for part, wanted in zip(actual, expected, strict=True):
            assert_matches(call, part, np.asarray(wanted))
        return
    assert actual.shape == expected.shape, call
    assert actual.dtype.newbyteorder("=") == result_dtype(call), call
    judge = _wrong_floats if actual.dtype.kind in "fc" else _wrong_integers
    wrong = judge(call, actual, expected)
    if wrong.any():
        index = tuple(np.argwhere(wrong)[0].tolist())
        raise AssertionError(
            f"{call}\n{wrong.sum()} of {wrong.size} are wrong; "
            f"at {index}, {actual[index]} should be {expected[index]}"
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
