"""Launches blocks.cu."""

from __future__ import annotations

import math

from ..._core.backend import Array
from ..._core.check import Shape
from ..._core.records import Record
from ..common import layout
from ..common.cache import bounded
from ..common.device import Device
from ..common.kernels import Kernel, constant, record
from ..common.layout import ANY, Layout, divisor, layout_of

_FILE = "blocks/blocks.cu"
MOVE = Kernel(_FILE, "move", ("u16", "u32", "u64", ANY))


@bounded
def _plan(
    mode: str, source: Layout, target: Layout, ksize: Shape, dilate: Shape
) -> tuple[Record, int]:
    """The kernel's argument, and its blocks."""
    items, channels, height, width = target[0]
    tiles = layout.copying_tiles(items * channels * height, width)
    packed = record(
        _FILE,
        "BlockPlan",
        tiles=tiles.fields,
        tile_columns=divisor(tiles.tile_columns),
        channels=divisor(channels),
        height=divisor(height),
        source=source[1],
        target=target[1],
        group=divisor(max(channels, source[0][1]) // math.prod(ksize)),
        across=divisor(ksize[1]),
        down=ksize[0],
        tile=[divisor(max(n // k, 1)) for n, k in zip((height, width), ksize, strict=True)],
        dilate=dilate,
        mode=constant(_FILE, mode),
        source_format=layout.format_of(source[2]),
        target_format=layout.format_of(target[2]),
    )
    return packed, tiles.blocks


def _move(device: Device, plan: tuple[Record, int], source: Array, target: Array) -> None:
    addresses = device.address(source), device.address(target)
    alignment = layout.alignment_of(*addresses, *source.strides, *target.strides)
    packed, blocks = plan
    bits = layout.bits_type(source.dtype, target.dtype, alignment)
    device.launch(MOVE, bits, blocks, packed, *addresses)


def shift(device: Device, source: Array, target: Array, ksize: Shape, dilate: Shape) -> None:
    _move(
        device, _plan("kShift", layout_of(source), layout_of(target), ksize, dilate), source, target
    )


def assemble(device: Device, source: Array, target: Array, ksize: int, adjoint: bool) -> None:
    mode = "kDisassemble" if adjoint else "kAssemble"
    plan = _plan(mode, layout_of(source), layout_of(target), (ksize, ksize), (0, 0))
    _move(device, plan, source, target)
