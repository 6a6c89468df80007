# An array as the passes see it. It is valid for as long as the caller holds the array.

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.tuple cimport PyTuple_GetSlice
from libc.stdint cimport int64_t, uint64_t

from .formats cimport copy_element, element_size, write_element
from .machine cimport format_of
from .odometer cimport MAX_DIMS
from .vector cimport SWAPPED, U64


cdef struct Strided:
    char* data
    int ndim
    int format  # of one part, if it is complex
    bint is_complex
    int64_t nbytes
    int64_t shape[MAX_DIMS]
    int64_t stride[MAX_DIMS]


cdef inline int describe(array, Strided* strided) except -1:
    cdef Py_buffer view
    cdef int d
    strided.format = format_of(array.dtype)
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    strided.data, strided.ndim, strided.nbytes = <char*>view.buf, view.ndim, view.len
    strided.is_complex = view.itemsize != element_size(strided.format)
    for d in range(view.ndim):
        strided.shape[d], strided.stride[d] = view.shape[d], view.strides[d]
    PyBuffer_Release(&view)
    return 0


cdef inline int write_number(int format, char* target, number) except -1:
    """As write_element, but exact for every Python int that the format holds."""
    cdef uint64_t bits
    if format % SWAPPED | 1 == U64 and isinstance(number, int):
        bits = number & 0xffffffffffffffff
        copy_element(target, <char*>&bits, 8, format & SWAPPED)
    else:
        write_element(format, target, number)
    return 0


cdef inline (double, double) split(number) except *:
    """Into its real and imaginary parts."""
    if isinstance(number, complex):
        return number.real, number.imag
    return number, 0


cdef inline tuple fields(record):
    """A named tuple as a plain one, which Cython unpacks ten times faster."""
    return PyTuple_GetSlice(record, 0, MAX_DIMS)
