"""The workloads of the race: inputs, pywarp's call, the peers' calls and the bar.

A peer may differ from pywarp in convention (pixel centres, edge rule) where the work is the same.
`expected` always follows pywarp's own definition.
"""

from . import blocks, deforming, everyday, missing, points, regions, resizing, scipy_calls
from .common import ALL, Workload, use_scale, use_threads

__all__ = [
    "ALL",
    "Workload",
    "blocks",
    "deforming",
    "everyday",
    "missing",
    "points",
    "regions",
    "resizing",
    "scipy_calls",
    "use_scale",
    "use_threads",
]
