"""The passes of a scatter. sums.cuh explains the ledger that makes one repeatable."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core import determinism
from ..._core.backend import Array
from ..._core.dtypes import FLOAT64
from .device import Device
from .kernels import THREADS, Kernel
from .layout import ceil_div

SETTLE = Kernel("common/support.cu", "settle")
_FINDS_LARGEST = -1


def passes(device: Device, image: Array) -> Iterator[tuple[Array, int]]:
    """The target and the `ledger` argument of each launch. After the last, `image` is written."""
    if not determinism.is_wanted():
        device.zero(image)
        yield image, 0
        return
    size = image.size * image.dtype.itemsize
    count = size // FLOAT64.itemsize
    ledger = device.empty((3 * count,), FLOAT64)
    device.zero(ledger)
    first_plane = device.view(ledger, 0, image.shape, image.strides, image.dtype)
    yield first_plane, _FINDS_LARGEST
    yield first_plane, size
    device.launch(SETTLE, "", ceil_div(count, THREADS), ledger, image, count)
