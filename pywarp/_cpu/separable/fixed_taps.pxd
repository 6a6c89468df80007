# The kernels' view of a FixedPoint table.

from libc.stdint cimport int16_t, int64_t

from ..common.machine cimport pointer
from ..common.vector cimport FixedTaps


cdef inline FixedTaps fixed_taps(table) except *:
    return FixedTaps(
        <int64_t*>pointer(table.first), <int16_t*>pointer(table.weight), 0, len(table.first),
        table.weight.shape[1] // 2, table.bits,
    )


cdef inline FixedTaps some_of(FixedTaps taps, int64_t first, int64_t count) noexcept nogil:
    taps.first, taps.weight = taps.first + first, taps.weight + 2 * taps.pairs * first
    taps.count = min(count, taps.count - first)
    return taps
