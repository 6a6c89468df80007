"""Time calls on two threads against one, while other work wants the same cores.

Each figure is the mean time on two threads over the mean time on one.
"""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import pywarp

CORES = os.cpu_count() or 1
SIDES = (192, 512, 2048)
_MATRIX = np.array([[0.87, -0.23, 40], [0.23, 0.87, -20]])


def mean_seconds(side: int, threads: int, before: Callable = int) -> float:
    x, times = np.ones((side, side), np.float32), []
    pywarp.set_num_threads(threads)
    deadline = time.perf_counter() + 0.3
    while time.perf_counter() < deadline:
        before()
        start = time.perf_counter()
        pywarp.warp(x, _MATRIX)
        times.append(time.perf_counter() - start)
    return float(np.mean(times))


def report(name: str, measure: Callable[[int, int], float]) -> None:
    ratios = []
    for side in SIDES:
        one, two = np.mean([[measure(side, threads) for threads in (1, 2)] for _ in range(4)], 0)
        ratios.append(f"{two / one:.2f}")
    print(f"| {name} | {' | '.join(ratios)} |", flush=True)


@contextlib.contextmanager
def spinning_processes() -> Iterator[None]:
    others = [subprocess.Popen([sys.executable, "-c", "while 1: pass"]) for _ in range(CORES)]
    try:
        yield
    finally:
        for process in others:
            process.kill()
            process.wait()


def on_every_core(mapper: Callable) -> Callable[[int, int], float]:
    return lambda *arguments: float(np.mean(list(mapper(_unpacked, [arguments] * CORES))))


def _unpacked(arguments: tuple[int, int]) -> float:
    return mean_seconds(*arguments)


def main() -> None:
    print(f"| a float32 `warp` of side | {' | '.join(map(str, SIDES))} |")
    print("| --- |" + " ---: |" * len(SIDES))
    report("on an idle machine", mean_seconds)
    with spinning_processes():
        report("beside a spinning process for each core", mean_seconds)
    square = np.ones((300, 300))
    report("right after a BLAS product", lambda *own: mean_seconds(*own, lambda: square @ square))
    with multiprocessing.Pool(CORES) as processes:
        report("in a process for each core", on_every_core(processes.map))
    with ThreadPoolExecutor(CORES) as threads:
        report("in a Python thread for each core", on_every_core(threads.map))


if __name__ == "__main__":
    main()
