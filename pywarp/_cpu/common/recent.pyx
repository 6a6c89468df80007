"""Spares a small call its checks, which take as long as its work, if a recent one had them."""

import numpy as np

from ..._core.overlap import meets_on_host


cdef enum:
    KEPT = 4  # a loop's few calls; with more, comparing would cost what checking does

cdef object ndarray = np.ndarray, empty = np.empty, dtype = np.dtype, generic = np.generic


cdef bint is_plain(value):
    """Whether all of its type that equal it mean the same. 2.0 is no length, nor -0.0 0.0."""
    kind = type(value)
    if kind is tuple:
        for item in <tuple>value:
            if type(item) is not int:
                return False
        return True
    if kind is type:
        return issubclass(value, generic)
    return (
        value is None or kind is str or kind is int or kind is bool or kind is float and value != 0
        or isinstance(value, dtype) and value.isbuiltin == 1
    )


cdef class Entry:
    cdef tuple key  # the arguments, with a dtype and a shape for each array
    cdef object spec, shortcut, shape, dtype
    cdef bint has_asked  # for the shortcut

    cdef bint fits(self, out, tuple arrays) except -1:
        """Whether it would do as well as a new result."""
        if not (
            type(out) is ndarray and out.dtype is self.dtype and out.shape == self.shape
            and out.flags.carray
        ):
            return False
        for array in arrays:
            if meets_on_host(out, array):
                return False
        return True


cdef class Recent:
    """Wraps a spec function, which reads only the shape and dtype of its first `arrays`.

    `shortcut_for` takes a spec and the image's dtype. It gives None, or a function that takes the
    spec, those arrays and the result, and returns 0 if that is all that the call needs.
    """

    cdef object function, shortcut_for
    cdef list entries
    cdef int arrays

    def __init__(self, function, int arrays, shortcut_for) -> None:
        self.function, self.arrays, self.shortcut_for = function, arrays, shortcut_for
        self.entries = []

    cdef Entry find(self, tuple arguments):
        cdef Py_ssize_t count = len(arguments), k
        cdef Entry entry
        for entry in self.entries:
            if len(entry.key) != count:
                continue
            for k in range(count):
                value, kept = arguments[k], entry.key[k]
                if k < self.arrays:
                    if not (
                        type(value) is ndarray and value.dtype is (<tuple>kept)[0]
                        and value.shape == (<tuple>kept)[1]
                    ):
                        break
                elif value is not kept and not (
                    type(value) is type(kept) and is_plain(value) and value == kept
                ):
                    break
            else:
                return entry
        return None

    def __call__(self, *arguments):
        cdef Entry entry = self.find(arguments)
        if entry is not None:
            return entry.spec
        cdef list key = []
        entry = Entry.__new__(Entry)
        entry.spec = self.function(*arguments)
        for value in arguments:
            if not (type(value) is ndarray if len(key) < self.arrays else is_plain(value)):
                return entry.spec
            key.append((value.dtype, value.shape) if type(value) is ndarray else value)
        entry.key, self.entries = tuple(key), [entry, *self.entries[:KEPT - 1]]
        return entry.spec

    def result(self, tuple arguments, out):
        """The call's result, if it is like a recent one that has a shortcut; else None."""
        cdef Entry entry = self.find(arguments)
        if entry is None:
            return None
        x = arguments[0]
        if not entry.has_asked:
            entry.shape, entry.dtype = entry.spec.shape, entry.spec.dtype
            entry.shortcut, entry.has_asked = self.shortcut_for(entry.spec, x.dtype), True
        if entry.shortcut is None or not (out is None or entry.fits(out, arguments[:self.arrays])):
            return None
        y = empty(entry.shape, entry.dtype) if out is None else out
        if self.arrays == 1:
            return None if entry.shortcut(entry.spec, x, y) else y
        return None if entry.shortcut(entry.spec, x, arguments[1], y) else y
