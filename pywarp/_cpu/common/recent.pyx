"""Spares a small call its checks, which take as long as its work, if a recent one had them."""

from libc.string cimport memcmp

import numpy as np

from ..._core.overlap import meets_on_host


cdef enum:
    KEPT = 4  # a loop's few calls; with more, comparing would cost what checking does
    LONGEST = 32  # of a sequence

cdef object ndarray = np.ndarray, empty = np.empty, number = np.number
cdef object UNLIKE = object()  # stands for a value that might change, and matches none


cdef class Outline:
    cdef object dtype, shape


cdef object likeness(value, bint is_array):
    cdef Outline outline
    kind = type(value)
    if is_array:
        if kind is not ndarray:
            return UNLIKE
        outline = Outline.__new__(Outline)
        outline.dtype, outline.shape = value.dtype, value.shape
        return outline
    is_fixed = (
        value is None or kind in (str, int, bool, float) or isinstance(value, number)
        or kind is type and (value is float or issubclass(value, np.generic))
        or isinstance(value, np.dtype) and value.isbuiltin == 1
    )
    return value if is_fixed else UNLIKE


cdef object remembered(value, bint is_array):
    if type(value) in (tuple, list) and len(value) <= LONGEST:
        return tuple([likeness(item, is_array) for item in value])
    return likeness(value, is_array)


cdef bint is_like(value, kept) except -1:
    """Whether it means the same. Equality is too little: 2.0 is no length, nor -0.0 0.0."""
    cdef double[2] pair
    cdef Py_ssize_t k
    if value is kept:
        return True
    kind, wanted = type(value), type(kept)
    if wanted is Outline:
        return (
            kind is ndarray and value.dtype is (<Outline>kept).dtype
            and value.shape == (<Outline>kept).shape
        )
    if wanted is tuple:
        if not (kind is tuple or kind is list) or len(value) != len(<tuple>kept):
            return False
        for k in range(len(<tuple>kept)):
            if not is_like(value[k], (<tuple>kept)[k]):
                return False
        return True
    if kind is not wanted:
        return False
    if kind is float:
        pair[0], pair[1] = value, kept
        return memcmp(&pair[0], &pair[1], sizeof(double)) == 0
    if kind is not int and isinstance(value, number):
        return value.tobytes() == kept.tobytes()
    return value == kept


cdef bint meets(out, arrays) except -1:
    if type(arrays) is ndarray:
        return meets_on_host(out, arrays)
    for array in arrays:
        if meets(out, array):
            return True
    return False


cdef class Entry:
    cdef tuple key  # the arguments, with an Outline for each array
    cdef object spec, shortcut, shape, dtype
    cdef bint has_asked  # for the shortcut

    cdef bint fits(self, out, tuple arrays) except -1:
        """Whether it would do as well as a new result."""
        return (
            type(out) is ndarray and out.dtype is self.dtype and out.shape == self.shape
            and out.flags.carray and not meets(out, arrays)
        )


cdef class Recent:
    """Wraps a spec function, which reads only the shapes and dtypes in its first `arrays`.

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
        cdef Entry entry
        for entry in self.entries:
            if is_like(arguments, entry.key):
                return entry
        return None

    def __call__(self, *arguments):
        cdef Entry entry = self.find(arguments)
        if entry is None:
            entry = Entry.__new__(Entry)
            entry.spec = self.function(*arguments)
            entry.key = tuple([remembered(own, k < self.arrays) for k, own in enumerate(arguments)])
            if is_like(arguments, entry.key):
                self.entries = [entry, *self.entries[:KEPT - 1]]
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
