"""Memory that lives as long as the CUDA graph that uses it.

The graph is given a CUDA user object, whose destructor the driver calls once the graph, its clones
and its executables are destroyed and their launches have finished. CuPy wraps none of this.

That destructor may neither call CUDA nor block, and may run while Python shuts down. So it is no
Python callback: it is the C function that releases a lock, on which a thread of ours waits.
"""

from __future__ import annotations

import ctypes
import functools
import sys
import threading
from ctypes import byref, c_int, c_uint, c_uint64, c_void_p
from typing import Any

_NO_DESTRUCTOR_SYNC = 1  # the one flag that cuUserObjectCreate takes, and requires

# Unlike pythonapi's own prototypes, these let go of the GIL.
_new_lock = ctypes.CFUNCTYPE(c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire = ctypes.CFUNCTYPE(c_int, c_void_p, c_int)(("PyThread_acquire_lock", ctypes.pythonapi))
_release = ctypes.CFUNCTYPE(None, c_void_p)(("PyThread_release_lock", ctypes.pythonapi))
_free_lock = ctypes.CFUNCTYPE(None, c_void_p)(("PyThread_free_lock", ctypes.pythonapi))

_kept: dict[int, dict[int, object]] = {}  # by the capture's number, which is never used again


@functools.cache
def _driver() -> Any:
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise RuntimeError(f"{name} failed with CUDA error {status}")


def _drop_when_released(lock: int, capture: int) -> None:
    _acquire(lock, True)
    _free_lock(lock)
    _kept.pop(capture, None)


def _watch(graph: c_void_p, capture: int) -> None:
    lock, owner = _new_lock(), c_void_p()
    _acquire(lock, True)
    one, flags = c_uint(1), c_uint(_NO_DESTRUCTOR_SYNC)
    _call("cuUserObjectCreate", byref(owner), c_void_p(lock), _release, one, flags)
    try:
        _call("cuGraphRetainUserObject", graph, owner, one, c_uint(0))
    finally:
        _call("cuUserObjectRelease", owner, one)
    threading.Thread(
        None, _drop_when_released, "pywarp-graph", (lock, capture), daemon=True
    ).start()


def keep(stream: int, value: object) -> None:
    """Hold `value` until the graph that `stream` is capturing can no longer run."""
    status, capture, graph = c_int(), c_uint64(), c_void_p()
    answers = byref(status), byref(capture), byref(graph)
    _call("cuStreamGetCaptureInfo_v2", c_void_p(stream), *answers, None, None)
    if capture.value not in _kept:
        _watch(graph, capture.value)
    _kept.setdefault(capture.value, {})[id(value)] = value
