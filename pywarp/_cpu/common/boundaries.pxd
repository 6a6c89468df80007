# How an axis goes on beyond its ends, as in _core/boundaries.py.

from libc.stdint cimport int64_t

from .vector cimport EDGE, SYMMETRIC, WRAP, Boundary


cdef enum:
    SPLINE_REACH = 32  # pixels outside, beyond which an edge's coefficient counts under 1e-18


cdef inline int64_t period_of(Boundary boundary, int64_t length) noexcept nogil:
    if boundary == WRAP:
        return length
    return 2 * length if boundary == SYMMETRIC else max(2 * length - 2, 1)


cdef inline int64_t folded(Boundary boundary, int64_t length, int64_t index) noexcept nogil:
    """The pixel that stands at an index. Under CONSTANT that is merely the closest."""
    if boundary <= EDGE or 0 <= index < length:
        return min(max(index, 0), length - 1)
    cdef int64_t period = period_of(boundary, length)
    index %= period
    index += period * (index < 0)
    return index if index < length else period - index - (boundary == SYMMETRIC)
