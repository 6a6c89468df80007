# How an axis goes on beyond its ends, as in _core/boundaries.py.

from libc.math cimport fabs, fmod
from libc.stdint cimport int64_t

from .vector cimport EDGE, REFLECT, SYMMETRIC, WRAP, Boundary


cdef enum:
    UNMAPPED, MIRRORED, FOLDED, SHORT_WRAP, CUT

cdef enum:  # as in _core/splines.py
    TAIL_REACH = 48
    TAIL_PIXELS = 3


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


cdef inline const double* tail_at(const double* tail, int64_t beyond) noexcept nogil:
    return tail + (TAIL_PIXELS + 1) * (min(beyond, TAIL_REACH) - 1)


cdef inline double mapped(int map, Boundary boundary, int64_t length, double p) noexcept nogil:
    """A finite position, under FOLDED or SHORT_WRAP."""
    if 0 <= p <= length - 1:
        return p
    cdef double period = max(length - 1, 1) if map == SHORT_WRAP else period_of(boundary, length)
    cdef double rest = fabs(p) if fabs(p) < period else fmod(fabs(p), period)
    if map == SHORT_WRAP or boundary == WRAP:
        return period - rest if p < 0 else rest
    if boundary == REFLECT:
        return period - rest if rest >= length - (p < 0) else rest
    if p < 0:
        return period - rest if rest > length else rest - 1
    return period - 1 - rest if rest >= length else rest
