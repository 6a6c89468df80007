"""Spares a small call its checks, which take as long as its work, if a recent one had them."""

import numpy as np


cdef enum:
    KEPT = 4  # a loop's few calls; with more, comparing would cost what checking does

cdef object ndarray = np.ndarray


cdef bint is_plain(value):
    """Whether all of its type that equal it mean the same. 2.0 is no length, nor -0.0 0.0."""
    kind = type(value)
    if kind is tuple:
        for item in <tuple>value:
            if type(item) is not int:
                return False
        return True
    return (
        value is None or kind is str or kind is int or kind is bool or kind is float and value != 0
    )


cdef bint matches(tuple arguments, tuple key) except -1:
    cdef Py_ssize_t k
    for k in range(len(key)):
        value, kept = arguments[k], key[k]
        if value is kept:
            continue
        if type(kept) is list:
            if not (type(value) is ndarray and value.dtype is kept[0] and value.shape == kept[1]):
                return False
        elif not (type(value) is type(kept) and is_plain(value) and value == kept):
            return False
    return True


cdef class Recent:
    """Wraps a spec function, which reads only the shape and dtype of its first `arrays`."""

    cdef object function
    cdef list entries
    cdef int arrays

    def __init__(self, function, int arrays) -> None:
        self.function, self.arrays, self.entries = function, arrays, []

    def __call__(self, *arguments):
        cdef list key = []
        for entry in self.entries:
            if len((<tuple>entry)[0]) == len(arguments) and matches(arguments, (<tuple>entry)[0]):
                return (<tuple>entry)[1]
        spec = self.function(*arguments)
        for value in arguments:
            if not (type(value) is ndarray if len(key) < self.arrays else is_plain(value)):
                return spec
            key.append([value.dtype, value.shape] if type(value) is ndarray else value)
        self.entries = [(tuple(key), spec), *self.entries[:KEPT - 1]]
        return spec
