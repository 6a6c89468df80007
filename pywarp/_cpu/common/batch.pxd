# An array of shape (n, c, h, w).

from libc.stdint cimport int64_t

from .machine cimport format_of, pointer


cdef struct Batch:
    char* data
    int format
    int64_t shape[4]
    int64_t stride[4]


cdef inline Batch batch_of(array) except *:
    cdef Batch batch
    batch.data, batch.format = pointer(array), format_of(array.dtype)
    batch.shape, batch.stride = array.shape, array.strides
    return batch
