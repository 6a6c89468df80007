"""shift and assemble_2d."""

from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch

from .common import Workload, floor, noise, size, tensor, workload


@workload("core/shift")
def shift() -> Workload:
    x = noise(16, 144, *size(56, 56))
    h, w = x.shape[2:]

    def by_slices(xp: ModuleType, source: Any) -> Any:
        y = xp.zeros_like(source)
        for group, cell in enumerate([0, 1, 2, 3, 8, 5, 6, 7, 4]):
            dy, dx, c = cell // 3 - 1, cell % 3 - 1, slice(16 * group, 16 * group + 16)
            y[:, c, max(dy, 0) : h + min(dy, 0), max(dx, 0) : w + min(dx, 0)] = source[
                :, c, max(-dy, 0) : h - max(dy, 0), max(-dx, 0) : w - max(dx, 0)
            ]
        return y

    peers = {"numpy": partial(by_slices, np, x), "torch": partial(by_slices, torch, tensor(x))}
    return Workload(lambda pw: pw.shift(x), peers["numpy"], peers, floor([x], x.shape), 1.5)


@workload("core/assemble")
def assemble() -> Workload:
    k, c = 7, 21
    x = noise(16, c * k * k, *size(56, 56))
    h, w = x.shape[2] // k, x.shape[3] // k
    shape = (16, c, *x.shape[2:])

    def by_slices(xp: ModuleType, source: Any) -> Any:
        y = xp.zeros(shape, dtype=source.dtype)
        for cell in range(k * k):
            rows, cols = (
                slice(cell // k * h, cell // k * h + h),
                slice(cell % k * w, cell % k * w + w),
            )
            y[:, :, rows, cols] = source[:, cell * c : cell * c + c, rows, cols]
        return y

    peers = {"numpy": partial(by_slices, np, x), "torch": partial(by_slices, torch, tensor(x))}
    return Workload(
        lambda pw: pw.assemble_2d(x, k), peers["numpy"], peers, floor([noise(*shape)], shape), 2
    )
