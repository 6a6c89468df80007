"""The CPU quota of a container or a batch job, which OpenMP ignores."""

from __future__ import annotations

import math

MOST_THREADS = 1024


def _read(path: str) -> str:
    try:
        with open(path) as file:
            return file.read()
    except (OSError, ValueError):
        return ""


def cgroup_quota(membership: str = "/proc/self/cgroup", root: str = "/sys/fs/cgroup") -> int:
    """The CPUs that the tightest quota above this process allows."""
    quota = MOST_THREADS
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
