"""A table with 16-bit weights, for bytes. See FixedTaps in simd/kernels.h."""

from libc.math cimport fabs
from libc.stdint cimport int16_t, int64_t
from libc.string cimport memset

from ..common.arena cimport Arena, allocate
from ..common.vector cimport FixedTaps, Sparse
from .types cimport Dim, Range, sources_of


cdef enum:
    DOWN_BITS = 21  # these leave room in 32 for a byte, its overshoot and a sign
    ACROSS_BITS = 15  # and these for the 16-bit result of the pass down the rows


cdef bint build_fixed(
    const Dim* dim, bint is_across, Arena* arena, FixedTaps* fixed
) noexcept nogil:
    """From float32 weights. False if a window would not fit. Across, they start at even inputs."""
    cdef const Sparse* taps = &dim.table.taps
    cdef int64_t length = dim.source_length + is_across * (dim.source_length % 2), width = 2, i
    cdef int64_t* first = <int64_t*>allocate(arena, 8 * taps.count)
    cdef Range reads
    if first == NULL or not dim.table.direction:
        return False
    for i in range(taps.count):
        reads = sources_of(&dim.table, Range(i, 1))
        first[i] = reads.first - is_across * (reads.first % 2)
        width = max(width, reads.first + reads.count - first[i])
    width += width % 2
    if width > length or width > dim.table.widest + 4:
        return False
    cdef int16_t* weight = <int16_t*>allocate(arena, 2 * width * taps.count)
    if weight == NULL:
        return False
    cdef double largest = 0
    cdef int bits = ACROSS_BITS if is_across else DOWN_BITS
    for i in range(taps.begin[taps.count]):
        largest = max(largest, fabs((<const float*>taps.weight)[i]))
    while largest * (1 << bits) > 32766:
        bits -= 1
    memset(weight, 0, 2 * width * taps.count)
    for i in range(taps.count):
        first[i] = min(first[i], length - width)
        round_weights(taps, i, bits, weight + i * width, first[i], True)
    fixed[0] = FixedTaps(first, weight, 0, taps.count, width // 2, bits)
    return True
