"""How many threads a call uses."""

from __future__ import annotations

import functools
import math
import os
import sys

from . import machine

MOST = 1024

# Work is counted in rough nanoseconds. Waking a thread takes some 10 us, and far more on a busy
# machine, so each must be given several times that.
_WORK_PER_THREAD = 40_000
_SCRATCH_BUDGET = 12 * 2**20  # for all threads together, plus a share of the result

_chosen: int | None = None
_openmp_default = machine.openmp_threads()


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read()
    except (OSError, ValueError):
        return ""


def _inherited_a_dead_pool() -> bool:
    """Whether this is a forked child whose parent may have run libgomp's threads unguarded."""
    forked_without_exec = 0x40
    fields = _read("/proc/self/stat").rpartition(")")[2].split()
    if len(fields) < 7 or not int(fields[6]) & forked_without_exec:
        return False
    return "torch" in sys.modules or "sklearn" in sys.modules


_alone = _inherited_a_dead_pool()


@functools.cache
def cgroup_quota(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> int:
    """The CPUs that the tightest quota above this process allows. OpenMP ignores quotas."""
    quota = MOST
    for line in _read(membership).splitlines():
        _, controllers, path = line.split(":", 2)
        steps = path.split("/")
        for depth in range(len(steps)):
            folder = "/".join([root, controllers, *steps[: depth + 1]])
            if "cpu" in controllers.split(","):
                times = [
                    _read(f"{folder}/cpu.cfs_{name}_us").strip() for name in ("quota", "period")
                ]
            else:
                times = [] if controllers else _read(f"{folder}/cpu.max").split()
            if len(times) == 2 and all(time.isdigit() and int(time) for time in times):
                quota = min(quota, math.ceil(int(times[0]) / int(times[1])))
    return quota


def choose(count: int | None) -> None:
    global _chosen
    _chosen = count


def limit() -> int:
    openmp = machine.openmp_threads()
    if _alone or not openmp:
        return 1
    if _chosen is not None:
        return _chosen
    if openmp != _openmp_default or os.environ.get("OMP_NUM_THREADS"):  # someone asked for it
        return min(openmp, MOST)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else openmp
    return min(openmp, cpus, cgroup_quota())


def for_work(work: float, scratch: int = 0, result_bytes: int = 0) -> int:
    """The threads worth waking for `work`, if each needs `scratch` bytes."""
    if work < 2 * _WORK_PER_THREAD:
        return 1
    affordable = (_SCRATCH_BUDGET + result_bytes // 16) // max(scratch, 1)
    return max(min(limit(), int(work // _WORK_PER_THREAD), affordable), 1)
