"""The CUDA back end. CuPy is imported only when a GPU array arrives."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from .._core.backend import Allocator, Array, Backend
from .._core.errors import unmet

_INSTALL = "install pywarp-ops with the extra cuda12 or cuda13, to match the driver"
_backends: dict[int, Backend] = {}


def adopt(value: Any) -> tuple[Backend, Array]:
    """The back end of the device that `value` is on, and `value` as a CuPy array."""
    try:
        from .common import runtime
    except ImportError as error:
        raise unmet("CuPy is installed, for an array on a GPU", error, _INSTALL) from None
    try:
        index, array = runtime.adopt(value)
    except (BufferError, TypeError, ValueError, RuntimeError) as error:
        raise unmet("an array that DLPack can share", f"{type(value).__name__} ({error})") from None
    if index not in _backends:
        from .backend import CudaBackend

        _backends.setdefault(index, CudaBackend(index))
    return _backends[index], array


def hosted(device: int, stream: int, allocate: Allocator) -> AbstractContextManager[None]:
    """Run on another library's device and stream, with results and scratch from its allocator."""
    from .common import runtime

    return runtime.hosted(device, stream, allocate)


def owner(result: Array) -> tuple[Any, int]:
    """What the allocator gave for a result of a hosted call, and the result's offset in bytes."""
    from .common import runtime

    return runtime.owner(result)


def status() -> str:
    try:
        from .common import runtime

        return runtime.describe()
    except Exception as error:  # a broken driver or installation can raise anything
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return f"CuPy is not installed ({_INSTALL})"
        reason = str(error).strip().partition("\n")[0]
        return f"not usable ({type(error).__name__}: {reason})"
