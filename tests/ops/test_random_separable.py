"""Random resizes and axis-aligned warps, large enough to be cut into tiles and vectors."""

import random

import numpy as np
import pytest

from ..support.arrays import (
    BOUNDARIES,
    LAYOUTS,
    METHODS,
    RESIZE_METHODS,
    SPLINES,
    WRITABLE_LAYOUTS,
    dirty,
    noise,
)
from ..support.calls import call
from ..support.compare import check, result_dtype

pytestmark = pytest.mark.large

_DTYPES = ["u1"] * 4 + ["f4"] * 4 + ["f8", "f2", "u2", "i2", "i4", "c8", "i1", "u8"]
_MOST_ELEMENTS = 60_000


def _lengths(rng, rank, others):
    while True:
        lengths = [round(2 ** rng.uniform(0, 12 if rank < 3 else 7)) for _ in range(rank)]
        if np.prod(lengths) * others <= _MOST_ELEMENTS:
            return lengths


def _matrix(rng, old, new):
    scales = [
        rng.choice([1, 1, -1, 0.5, 2, n / m, rng.uniform(-2, 2)])
        for n, m in zip(old, new, strict=True)
    ]
    shifts = [
        rng.choice([0, rng.randint(-9, 9), rng.uniform(-9, 9), n / 2]) + (n - 1) * (scale < 0)
        for n, scale in zip(old, scales, strict=True)
    ]
    order = rng.sample(range(len(old)), len(old)) if rng.random() < 0.2 else slice(None)
    return np.column_stack([np.diag(scales)[:, order], shifts]).astype(float)


def random_call(rng):
    is_warp = rng.random() < 0.5
    rank = rng.choice([2, 2, 2, 3] if is_warp else [1, 2, 2, 2, 3, 4])
    before, after = rng.choice([(), (), (2,), (9,)]), rng.choice([(), (), (3,), (4,), (2,), (33,)])
    others = np.prod(before + after)
    old = _lengths(rng, rank, others)
    new = rng.choice([old, [max(n // 2, 1) for n in old], *[_lengths(rng, rank, others)] * 3])
    x = noise((*before, *old, *after), rng.choice(_DTYPES), rng.randrange(9))
    method = rng.choice(["linear", *(METHODS if is_warp else RESIZE_METHODS)])
    method = rng.choice(SPLINES) if is_warp and rng.random() < 0.3 else method
    if x.dtype.kind == "f" and "spline" not in method and rng.random() < 0.3:
        x.flat[:: rng.randint(50, 999)] = np.nan
    options = {
        "x": rng.choice([*LAYOUTS.values()])(x) if rng.random() < 0.4 else x,
        "shape": tuple(new),
        "axes": tuple(range(len(before), len(before) + rank)),
        "method": method,
    }
    if is_warp:
        outside = {
            "boundary": rng.choice(BOUNDARIES + BOUNDARIES[:1] * 3),
            "fill": rng.choice([0, 5]),
        }
        return call("warp", **options, matrix=_matrix(rng, old, new), **outside)
    aligned = method != "area" and rng.random() < 0.2
    return call("resize", **options, antialias=rng.random() < 0.5, align_corners=aligned)


def check_seed(pw, seed):
    rng = random.Random(seed)
    forward = random_call(rng)
    y = check(pw, forward)
    if rng.random() < 0.3:
        check(
            pw, forward, out=dirty(y.shape, result_dtype(forward), rng.choice([*WRITABLE_LAYOUTS]))
        )
    if y.dtype.kind in "fc":
        check(pw, forward.adjoint(noise(y.shape, y.dtype, seed=1)))


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_random_calls(pw, first):
    for seed in range(first, first + 30):
        check_seed(pw, seed)
