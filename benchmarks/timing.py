"""Timing several contenders fairly in one process."""

import ctypes
import platform
import statistics
import time
from collections.abc import Callable

SETTLE_S = 0.02  # lets the previous contender's spinning threads go to sleep
HOPELESS_S = 0.15  # a contender this slow is timed once


def keep_freed_memory() -> None:
    """Make glibc reuse freed blocks, so that nobody is timed on first-touch page faults."""
    if platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(m_mmap_max, 0)
        libc.mallopt(m_trim_threshold, 2**31 - 1)


def median_seconds(call: Callable, duration: float) -> float:
    times, deadline = [], time.perf_counter() + duration
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def interleaved(calls: dict[str, Callable], rounds: int = 5) -> dict[str, float]:
    """Median seconds per call, with the contenders taking turns of 50 ms."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            if not samples[name] or samples[name][0] < HOPELESS_S:
                time.sleep(SETTLE_S)
                samples[name].append(median_seconds(call, 0.05))
    return {name: statistics.median(times) for name, times in samples.items()}
