from libc.stdint cimport int16_t, int64_t

from ..common.arena cimport Arena
from ..common.vector cimport FixedTaps, Sparse
from .types cimport Dim

cdef bint build_fixed(const Dim* dim, bint is_across, Arena* arena, FixedTaps* fixed) noexcept nogil


cdef inline void round_weights(
    const Sparse* taps, int64_t i, int bits, int16_t* rounded, int64_t first, bint by_index
) noexcept nogil:
    """Rounding the running sum keeps an output's total exact, and so a constant image too."""
    cdef double total = 0, before = 0, after
    cdef int64_t p
    for p in range(taps.begin[i], taps.begin[i + 1]):
        total += (<const float*>taps.weight)[p]
        after = (total * (1 << bits) + 6755399441055744.0) - 6755399441055744.0  # 1.5 * 2**52
        rounded[taps.index[p] - first if by_index else p] = <int16_t>(after - before)
        before = after


cdef inline FixedTaps some_of(FixedTaps taps, int64_t first, int64_t count) noexcept nogil:
    taps.first, taps.weight = taps.first + first, taps.weight + 2 * taps.pairs * first
    taps.count = min(count, taps.count - first)
    return taps
