"""Random calls across the whole API: each matches the reference or raises InvalidType.

python -m tests.fuzz --calls 100000 --seed 1
"""

import argparse
import collections
import itertools
import random
import sys
import warnings

import numpy as np

import pywarp
import pywarp.ndimage

from .support import reference
from .support.arrays import BOUNDARIES, LAYOUTS, noise
from .support.calls import OPERATORS
from .support.compare import assert_matches
from .support.holes import CHECKS
from .support.random_calls import LargeMaker, Maker

_JUNK = (
    *(
        None,
        True,
        -1,
        0,
        1,
        2,
        0.5,
        1j,
        2**31,
        -(2**70),
        "",
        "nearest",
        "wrap",
        b"f4",
        object(),
        {},
    ),
    *((), (1,), (2, 1), (0, 1), (1, 2, 3), (1.0, 2.0), (None, 1), (2**31, 1), [[1, 2], [3]]),
    *(np.int64(3), np.array(1), np.array([1, 2]), np.float32(2), np.zeros((2, 2))),
)
_DAMAGE = (
    lambda array: array[None],
    lambda array: np.atleast_1d(array)[1:],
    lambda array: np.atleast_1d(array)[..., 1:],
    lambda array: array.T,
    lambda array: array.ravel(),
    lambda array: array.astype(object),
    lambda array: array.astype("c16"),
    lambda array: np.asarray(array != 0),
    lambda array: np.ma.array(array),
    lambda array: array.tolist(),
)
_ARRAYS = ("gy", "x", "im", "xs", "ys", "matrix", "field", "grid", "rois")


def _check_damaged(pw, maker, call):
    """Whether the call was refused, once one argument is replaced by something unlikely."""
    key = maker.pick(list(call.arguments))
    value = call.arguments[key]
    damage = isinstance(value, np.ndarray) and not maker.sometimes()
    call = call.replace(**{key: maker.pick(_DAMAGE)(value) if damage else maker.pick(_JUNK)})
    try:
        actual = call.run(pw)
    except pywarp.InvalidType:
        return True
    except Exception as error:
        error.add_note(repr(call))
        raise
    if isinstance(actual, np.ma.MaskedArray):  # then what lies outside the image is missing
        assert isinstance(call.first, np.ma.MaskedArray)
        return False
    if key == "fill" and call.arguments[key] is None:
        call = call.replace(fill=0)
    if key in _ARRAYS and call.arguments[key] is not None:
        call = call.replace(**{key: np.asarray(call.arguments[key])})
    if key == "input_shape":
        call = call.replace(input_shape=tuple(np.atleast_1d(call.arguments[key]).tolist()))
    if key == "fill":
        call = call.replace(fill=np.real_if_close(np.asarray(call.arguments[key], complex))[()])
    if call.arguments.get("derivative", 0) is None:
        call = call.without("derivative")
    assert_matches(call, actual, call.run(reference))
    return False


def _check_spline_filter(pw, rng):
    shape = rng.choice([1, 2, 5, 19, 70], rng.integers(1, 4))
    axes = tuple(np.flatnonzero(rng.integers(0, 2, len(shape))).tolist()) or (0,)
    x = LAYOUTS[rng.choice(list(LAYOUTS))](
        noise(tuple(shape), rng.choice(["f8", "c16"]), rng.integers(99))
    )
    options = {
        "order": rng.integers(2, 6),
        "boundary": tuple(rng.choice(BOUNDARIES, len(axes))),
        "axes": axes,
    }
    expected = reference.spline_filter(x, **options, fill=0.3)
    # The filter of order 5 magnifies by 7.5 at most on an axis, and rounds a few dozen times.
    rounding = 64 * np.finfo(float).eps * 7.5 ** len(axes)
    np.testing.assert_allclose(pw.spline_filter(x, **options, fill=0.3), expected, 0, rounding)
    linear, adjoint = pw.spline_filter(x, **options), pw.spline_filter_backward(x, **options)
    assert abs(np.vdot(linear, x) - np.vdot(x, adjoint)) < rounding * x.size


def _check_ndimage(pw, rng):
    from .peers import test_ndimage  # which needs SciPy

    name = rng.choice(["shift", "zoom", "rotate", "map_coordinates", "affine_transform"])
    test_ndimage.assert_as_scipy(pw.ndimage, name, *test_ndimage.random_call(rng, name))


def _check_dask(pw, rng):
    from .adapters import test_dask_points  # likewise

    test_dask_points.check_a_random_call(rng.integers(2**31))


def run_round(pw, seed, number, more=()):
    """Check one operator and its backward calls. Yields how each call ended."""
    source = random.Random(f"{seed}/{number}")
    if number % 7 == 6:
        source.choice([*CHECKS.values(), *more])(pw, np.random.default_rng([seed, number]))
        yield "matched"
        return
    hazard = source.choice([None, "wild", "wild", "poison"])
    kind = LargeMaker if number % 11 == 10 else Maker
    maker = kind(source, wild=hazard == "wild", poison=hazard == "poison")
    for call, expected in maker.family(source.choice(list(OPERATORS))):
        maker.check(pw, call, expected)
        yield "matched"
        if not maker.poison and maker.flag():
            yield "refused" if _check_damaged(pw, maker, call) else "matched"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=int, default=0, help="the first round, to repeat a failure")
    options = parser.parse_args()
    warnings.simplefilter("error")
    isas, counts = pywarp._cpu.available_isas(), collections.Counter()
    more = _check_spline_filter, _check_ndimage, _check_dask
    for number in itertools.count(options.start):
        if counts.total() >= options.calls:
            break
        pywarp._cpu.use_isa(isa := isas[number % len(isas)])
        try:
            counts.update(run_round(pywarp, options.seed, number, more))
        except Exception as error:
            counts["failed"] += 1
            where = f"--seed {options.seed} --start {number} --calls 1 ({isa})"
            print(f"{where}: {type(error).__name__}: {error}", *getattr(error, "__notes__", ()))
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return int("failed" in counts)


if __name__ == "__main__":
    sys.exit(main())
