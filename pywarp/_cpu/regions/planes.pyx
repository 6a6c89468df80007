"""A box of one plane, read in place by vectors: down its rows, then along their transposes."""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t, uintptr_t

from ..common.batch cimport Batch
from ..common.formats cimport element_size
from ..common.machine cimport BOX_ROWS, note_route, round_up
from ..common.rows cimport Row, filter_to_reals, move_columns, nothing_ahead
from ..common.vector cimport MAX_LANES, Ahead, Box, Kernels, Sparse, is_readable, real_format


cdef enum:
    STRIP = 240  # pixels or outputs at a time, so that the buffers stay in L1
    PIXELS_PER_TAP = 6  # with sparser taps, reading whole rows costs more than it saves


cdef struct Strip:
    int64_t count, low, high  # its outputs, and the offsets of its first and last pixels


cdef Strip longest_strip(const Sparse* taps, int64_t first, int64_t most_bytes) noexcept nogil:
    cdef Strip strip = Strip(0, INT64_MAX, INT64_MIN)
    cdef int64_t i, p, low = strip.low, high = strip.high
    for i in range(first, min(first + STRIP, taps.count)):
        for p in range(taps.begin[i], taps.begin[i + 1]):
            low, high = min(low, taps.index[p]), max(high, taps.index[p])
        if low <= high and high - low >= most_bytes:
            break
        strip = Strip(strip.count + 1, low, high)
    return strip if strip.low <= strip.high else Strip(strip.count, 0, 0)


cdef bint resample_by_rows(
    const Kernels* kernels, const Box* box, const Batch* image
) noexcept nogil:
    """Writes the box's values, unless it returns False."""
    cdef int64_t size = kernels.real_size, element = element_size(image.format), first = 0, top, n
    if not is_readable(kernels, image.format) or image.stride[3] != element:
        return False
    if box.down.count < kernels.lanes // 2 or box.across.count < 8:
        return False
    cdef double[8 * STRIP + 8] first_buffer, second_buffer
    cdef char* lines = <char*>first_buffer + -<uintptr_t>first_buffer % 64
    cdef char* columns = <char*>second_buffer + -<uintptr_t>second_buffer % 64
    cdef char* rows[MAX_LANES]
    cdef int own = real_format(kernels), most_rows = 64 // size, width, r
    cdef Row like = Row(NULL, size, own)
    cdef Ahead idle = nothing_ahead()
    cdef Sparse down = box.down, across = box.across
    cdef Strip strip
    while first < box.across.count:
        strip, top = longest_strip(&box.across, first, STRIP * element), 0
        across.begin, across.count, across.origin = box.across.begin + first, strip.count, strip.low
        n = (strip.high - strip.low) // element + 1
        if not strip.count or n > PIXELS_PER_TAP * (
            across.begin[strip.count] - across.begin[0] + 1
        ):
            return False
        while top < box.down.count:
            down.begin, down.count = box.down.begin + top, min(box.down.count - top, most_rows)
            width = round_up(down.count, kernels.lanes)
            filter_to_reals(
                kernels, &down, image.format, box.panel + strip.low, 1, lines, STRIP * size, n
            )
            for r in range(down.count):
                rows[r] = lines + r * STRIP * size
            move_columns(kernels, rows, down.count, like, n, columns, width, width, False, &idle)
            filter_to_reals(
                kernels, &across, own, columns, width * size // element, lines, width * size, width
            )
            for r in range(down.count):
                rows[r] = box.tile + ((top + r) * box.across.count + first) * size
            move_columns(
                kernels, rows, down.count, like, strip.count, lines, width, width, True, &idle
            )
            top += down.count
        first += strip.count
    note_route(BOX_ROWS)
    return True
