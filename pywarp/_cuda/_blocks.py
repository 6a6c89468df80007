"""Launches blocks.cu."""

from __future__ import annotations

import math

from .._arrays import Layout, layout
from .._backend import Array
from .._cache import bounded
from .._check import Shape
from . import _layout
from ._device import Device
from ._kernels import THREADS, Kernel, Record, constant, record
from ._layout import ceil_div, divisor

_FILE = "blocks.cu"
MOVE_VECTORS = Kernel(_FILE, "move_vectors", ("u16", "u32", "u64"))
MOVE_ELEMENTS = Kernel(_FILE, "move_elements")
_VECTOR_BYTES = 16


@bounded
def _plan(mode: str, source: Layout, target: Layout, ksize: Shape, dilate: Shape) -> Record:
    _, channels, height, width = target[0]
    return record(
        _FILE,
        "BlockPlan",
        count=math.prod(target[0]),
        channels=divisor(channels),
        height=divisor(height),
        width=divisor(width),
        source=source[1],
        target=target[1],
        group=divisor(max(channels, source[0][1]) // math.prod(ksize)),
        across=divisor(ksize[1]),
        down=ksize[0],
        tile=[divisor(max(n // k, 1)) for n, k in zip((height, width), ksize, strict=True)],
        dilate=dilate,
        mode=constant(_FILE, mode),
        source_format=_layout.format_of(source[2]),
        target_format=_layout.format_of(target[2]),
    )


def _move(device: Device, plan: Record, source: Array, target: Array) -> None:
    alignment = _layout.alignment_of(device.address(source), *source.strides)
    bits = _layout.bits_type(source.dtype, target.dtype, alignment)
    is_dense = target.flags.c_contiguous and device.address(target) % _VECTOR_BYTES == 0
    if is_dense and bits in MOVE_VECTORS.variants:
        blocks = ceil_div(target.size * target.dtype.itemsize, THREADS * _VECTOR_BYTES)
        device.launch(MOVE_VECTORS, bits, blocks, plan, source, target)
    else:
        device.launch(MOVE_ELEMENTS, "", ceil_div(target.size, THREADS), plan, source, target)


def shift(device: Device, source: Array, target: Array, ksize: Shape, dilate: Shape) -> None:
    _move(device, _plan("kShift", layout(source), layout(target), ksize, dilate), source, target)


def assemble(device: Device, source: Array, target: Array, ksize: int, adjoint: bool) -> None:
    mode = "kDisassemble" if adjoint else "kAssemble"
    plan = _plan(mode, layout(source), layout(target), (ksize, ksize), (0, 0))
    _move(device, plan, source, target)
