"""Graphs and their user objects, behind the C prototypes that cuda.h declares."""

import itertools
import weakref
from ctypes import CFUNCTYPE, POINTER, c_int, c_uint, c_uint64, c_void_p

_INVALID_VALUE = 1
_Destructor = CFUNCTYPE(None, c_void_p)
_handles = itertools.count(2**40)  # too wide for a C int, as real ones are
_graphs = weakref.WeakValueDictionary()
_objects = {}  # the references that the caller holds

captures = {}  # by stream


class Graph:
    def __init__(self):
        self.handle, self.work, self.objects = next(_handles), [], []
        _graphs[self.handle] = self

    def launch(self, stream=None):
        for work in self.work:
            work()


class _UserObject:
    def __init__(self, destroy, pointer):
        self._destroy, self._pointer = destroy, pointer

    def __del__(self):
        self._destroy(self._pointer)


@CFUNCTYPE(c_int, c_void_p, POINTER(c_int), POINTER(c_uint64), POINTER(c_void_p), *[c_void_p] * 2)
def cuStreamGetCaptureInfo_v2(stream, status, number, graph, dependencies, count):
    status[0] = stream in captures
    if stream in captures:
        number[0] = graph[0] = captures[stream].handle
    return 0


@CFUNCTYPE(c_int, POINTER(c_void_p), c_void_p, _Destructor, c_uint, c_uint)
def cuUserObjectCreate(handle, pointer, destroy, count, flags):
    if not count or flags != 1:
        return _INVALID_VALUE
    handle[0] = next(_handles)
    _objects[handle[0]] = [_UserObject(destroy, pointer)] * count
    return 0


@CFUNCTYPE(c_int, c_void_p, c_void_p, c_uint, c_uint)
def cuGraphRetainUserObject(graph, handle, count, move):
    if graph not in _graphs or not _objects.get(handle):
        return _INVALID_VALUE
    held = _objects[handle]
    _graphs[graph].objects += [held.pop() if move else held[0] for _ in range(count)]
    return 0


@CFUNCTYPE(c_int, c_void_p, c_uint)
def cuUserObjectRelease(handle, count):
    if not 0 < count <= len(_objects.get(handle, ())):
        return _INVALID_VALUE
    del _objects[handle][:count]
    return 0
