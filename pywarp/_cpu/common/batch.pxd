# An array of shape (n, c, h, w).

from libc.stdint cimport int64_t

from .machine cimport item_of, pointer


cdef struct Batch:
    char* data
    int item
    int64_t shape[4]
    int64_t stride[4]


cdef inline Batch batch_of(array) except *:
    cdef Batch batch
    batch.data, batch.item = pointer(array), item_of(array.dtype)
    batch.shape, batch.stride = array.shape, array.strides
    return batch
