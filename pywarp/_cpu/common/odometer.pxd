# Walks every index of some dimensions, keeping a byte offset into each of two arrays.

from libc.stdint cimport int64_t


cdef enum:
    MAX_DIMS = 66  # NumPy's 64, a complex number's two parts, and one to spare


cdef struct Odometer:
    int ndim
    int64_t source, target
    int64_t length[MAX_DIMS]
    int64_t index[MAX_DIMS]
    int64_t source_stride[MAX_DIMS]
    int64_t target_stride[MAX_DIMS]


cdef inline void start(Odometer* walk) noexcept nogil:
    walk.ndim = walk.source = walk.target = 0


cdef inline void add_dim(
    Odometer* walk, int64_t length, int64_t source_stride, int64_t target_stride
) noexcept nogil:
    """Add an inner dimension, merged with the one before if the two are regular together."""
    cdef int d = walk.ndim
    if length == 1:
        return
    if (
        d > 0
        and walk.source_stride[d - 1] == source_stride * length
        and walk.target_stride[d - 1] == target_stride * length
    ):
        d -= 1
        length *= walk.length[d]
    walk.length[d], walk.index[d], walk.ndim = length, 0, d + 1
    walk.source_stride[d], walk.target_stride[d] = source_stride, target_stride


cdef inline bint advance(Odometer* walk) noexcept nogil:
    """Step on. After the last index, return False and stand at the first again."""
    cdef int d
    for d in range(walk.ndim - 1, -1, -1):
        walk.index[d] += 1
        walk.source += walk.source_stride[d]
        walk.target += walk.target_stride[d]
        if walk.index[d] < walk.length[d]:
            return True
        walk.index[d] = 0
        walk.source -= walk.source_stride[d] * walk.length[d]
        walk.target -= walk.target_stride[d] * walk.length[d]
    return False
