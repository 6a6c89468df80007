"""How time and memory grow when a call has ten times the pixels.

python -m benchmarks.growth
"""

import timeit
import tracemalloc
from collections.abc import Callable

import numpy as np

import pywarp
from benchmarks import timing
from pywarp import ndimage

SIDES = 1000, 3162


def calls(side: int) -> dict[str, Callable[[], object]]:
    rng, shape = np.random.default_rng(0), (side, side)
    x, small = rng.random(shape, "f4"), (side // 3, side // 3)
    field = pywarp.resize(
        rng.normal(0, 2, (2, side // 50, side // 50)), shape, axes=(1, 2), dtype="f4"
    )
    labels = pywarp.resize(
        rng.integers(0, 999, (side // 7, side // 7), "u2"), shape, method="nearest"
    )
    turn, valid = pywarp.matrices.affine(shape, rotate=15), labels > 99
    shrink = pywarp.matrices.affine(shape, small, rotate=15, scale=1 / 3)
    gy = rng.random(small, "f4")
    return {
        "a copy, for comparison": x.copy,
        "deform": lambda: pywarp.deform(x, field, turn),
        "deform_backward": lambda: pywarp.deform_backward(x, shape, field),
        "deform_backward_field": lambda: pywarp.deform_backward_field(x, x, field),
        "deform_backward_matrix": lambda: pywarp.deform_backward_matrix(x, x, field, turn),
        "spline_filter": lambda: pywarp.spline_filter(x, 5, boundary="wrap"),
        "warp, spline5 with a derivative": lambda: pywarp.warp(
            x, turn, method="spline5", derivative=(1, 0)
        ),
        "ndimage.rotate": lambda: ndimage.rotate(x, 15),
        "ndimage.zoom": lambda: ndimage.zoom(x, 1.3),
        "warp, nodata": lambda: pywarp.warp(labels, turn, nodata=7),
        "warp, labels": lambda: pywarp.warp(labels, turn, labels=True),
        "warp, antialias": lambda: pywarp.warp(x, shrink, small, antialias=True),
        "warp, sum": lambda: pywarp.warp(x, shrink, small, method="sum"),
        "warp_backward, area": lambda: pywarp.warp_backward(gy, shape, shrink, method="area"),
        "warp_backward, weights": lambda: pywarp.warp_backward(x, shape, turn, weights=valid),
        "deform, area": lambda: pywarp.deform(x, field, method="area"),
        "resize, weights": lambda: pywarp.resize(x, small, weights=valid, return_coverage=True),
        "resize, labels": lambda: pywarp.resize(labels, small, labels=True),
    }


def cost(call: Callable[[], object]) -> tuple[float, int]:
    """The least time of three calls, and the peak of NumPy's memory."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(timeit.repeat(call, number=1, repeat=3)), peak


def main() -> None:
    timing.keep_freed_memory()
    print("| call | ms | ms at ten times | time grows | memory grows |")
    print("| --- | ---: | ---: | ---: | ---: |")
    usual, large = map(calls, SIDES)
    for name in usual:
        (before, little), (after, much) = cost(usual[name]), cost(large[name])
        times = f"{1e3 * before:.2g} | {1e3 * after:.3g}"
        print(f"| {name} | {times} | {after / before:.1f} | {much / little:.1f} |")


if __name__ == "__main__":
    main()
