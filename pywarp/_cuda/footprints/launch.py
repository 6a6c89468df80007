"""Launches footprints.cu."""

from __future__ import annotations

import math

import numpy as np

from ..._core import dtypes, footprints
from ..._core.backend import Array
from ..._core.records import Record
from ..common import layout, sums
from ..common.device import Device
from ..common.kernels import THREADS, Kernel
from ..common.layout import ANY, BLOCKS_TO_FILL, ceil_div

FILE = "footprints/footprints.cu"
_BY_WEIGHING = ("Any, false", "Any, true")
BLEND = Kernel(FILE, "blend_footprints", _BY_WEIGHING)
VOTE = Kernel(FILE, "vote_footprints", _BY_WEIGHING)
SCATTER = Kernel(FILE, "scatter_footprints", (ANY,))
CHANGE = Kernel(FILE, "change_elements", (ANY,))

_TALLIES_BYTES = 2**26


def run(device: Device, kind: int, plan: Record, arrays: dict[int, Array]) -> None:
    held = {k: device.upload(a) if isinstance(a, np.ndarray) else a for k, a in arrays.items()}
    for k, array in held.items():
        plan["address"][0, k] = device.address(array)
        if k < footprints.ARRAYS:
            plan["format"][0, k] = layout.format_of(dtypes.component(arrays[k].dtype))
    count = math.prod(plan["dim"]["length"][0, : plan["dims"].item()].tolist())
    blocks, variant = ceil_div(count, THREADS), _BY_WEIGHING[plan["weighs"].item()]
    if kind == footprints.BLEND:
        device.launch(BLEND, variant, blocks, plan, count)
    elif kind == footprints.VOTE:
        size = footprints.TALLY_BYTES * plan["labels"].item()
        threads = max(min(count, BLOCKS_TO_FILL * THREADS, _TALLIES_BYTES // size), 1)
        scratch = device.empty((threads * size // 8,), dtypes.FLOAT64)
        device.launch(VOTE, variant, ceil_div(threads, THREADS), plan, count, threads, scratch)
    elif kind == footprints.SCATTER:
        for target, ledger in sums.passes(device, arrays[footprints.IMAGE]):
            plan["address"][0, footprints.IMAGE] = device.address(target)
            device.launch(SCATTER, ANY, blocks, plan, count, ledger)
    else:
        device.launch(CHANGE, ANY, blocks, plan, count, kind)
