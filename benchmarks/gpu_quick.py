"""One timing of each CUDA engine, with no peers: a large call, and a tiny one.

Run ``python -m benchmarks.gpu_quick``. The times are by the wall clock, so the tiny call shows what
a launch costs on the host. ``--backend=emulated`` rehearses it, and its times mean nothing.
"""

import argparse
import sys
import time
import traceback

import numpy as np

import pywarp
from tests.cuda.harness import library

AXES = (2, 3)
TURN = np.array([[0.96, -0.26, 3], [0.26, 0.96, -2]])


def _resize(x, **options):
    return pywarp.resize(x, (x.shape[2] * 3 // 2,) * 2, axes=AXES, **options)


def _align(x):
    n, _, side, _ = x.shape
    return pywarp.roi_align(x, [[k, 0, 0, side, side] for k in range(n)], side // 2)


CALLS = {
    "separable: resize": _resize,
    "picks: nearest resize": lambda x: _resize(x, method="nearest"),
    "blocks: shift": pywarp.shift,
    "points: warp": lambda x: pywarp.warp(x, TURN, axes=AXES),
    "points: warp_backward": lambda x: pywarp.warp_backward(x, x.shape, TURN, axes=AXES),
    "spline: spline3 warp": lambda x: pywarp.warp(x, TURN, axes=AXES, method="spline3"),
    "regions: roi_align": _align,
}


def seconds(cupy, function, x, repeats):
    """Of one call, and the bytes that it must move."""
    result = function(x)
    function(x)  # the pool now has a block for the calls below
    cupy.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        function(x)
    cupy.cuda.runtime.deviceSynchronize()
    return (time.perf_counter() - start) / repeats, (x.size + result.size) * x.dtype.itemsize


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["cupy", "emulated"], default="cupy")
    backend = parser.parse_args().backend
    cupy, side = library(backend), 512 if backend == "cupy" else 8
    shapes = (16, 18, side, side), (1, 9, 8, 8)
    large, tiny = (cupy.asarray(np.random.default_rng(0).random(shape, "f4")) for shape in shapes)
    print(f"| {backend}, float32 | {large.shape}, ms | GB/s | {tiny.shape}, us |")
    print("| --- | --- | --- | --- |")
    failures = 0
    for name, function in CALLS.items():
        try:
            long, moved = seconds(cupy, function, large, 10)
            short, _ = seconds(cupy, function, tiny, 100)
        except Exception:
            traceback.print_exc()
            failures += 1
        else:
            print(f"| {name} | {long * 1e3:.3f} | {moved / long / 1e9:.0f} | {short * 1e6:.0f} |")
    return failures


if __name__ == "__main__":
    sys.exit(main())
