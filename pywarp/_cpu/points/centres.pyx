"""Keeps a constant background out of derivatives.

A derivative's weights sum to zero, but not once they are rounded. So each tap is taken less the
point's centre: its pixel of the greatest weight, or 0 if that is not finite.
"""

from libc.math cimport fabs
from libc.stdint cimport int64_t

from ..common.formats cimport element_size, read_element, real, set_real
from ..common.machine cimport round_up
from .types cimport WRAPS, Block, Geometry, Program, Span, SpatialAxis
from ..common.rows cimport Row, convert
from ..common.vector cimport (
    CONSTANT, MAX_LANES, PITCH, Kernels, Rows, Sparse, is_readable, real_format,
)


cdef void add_heaviest(
    const Geometry* geometry, Block* block, int a, const real* weights
) noexcept nogil:
    cdef const SpatialAxis* axis = &geometry.axes[a]
    cdef real[PITCH] greatest
    cdef int[PITCH] tap
    cdef real size
    cdef int64_t low, high
    cdef int i, k, n = block.count, last = geometry.frame.last[a]
    if axis.window > 1 and 0 <= block.found.lowest[a] and block.found.highest[a] <= last:
        weights += geometry.frame.before * PITCH  # with nothing folded, it is one of the middle two
        low, high = geometry.frame.before * axis.stride, (geometry.frame.before + 1) * axis.stride
        for i in range(n):
            block.centre[i] += low + (
                high - low & -<int64_t>(fabs(weights[PITCH + i]) > fabs(weights[i]))
            )
        return
    for i in range(n):
        greatest[i], tap[i] = weights[i] * weights[i], 0
    for k in range(1, axis.window):
        for i in range(n):
            size = weights[k * PITCH + i] * weights[k * PITCH + i]
            tap[i] += (k - tap[i]) * (size > greatest[i])
            greatest[i] = size if size > greatest[i] else greatest[i]
    for k in range(block.specials):
        i = block.special[k]
        if block.state[i] & WRAPS:
            tap[i] += block.wrap_shift[a][i]
            tap[i] -= axis.length if tap[i] >= axis.window else 0
    for i in range(n):
        block.centre[i] += tap[i] * axis.stride
    if axis.boundary == CONSTANT and not block.notes_fill:
        # The weight on the fill is not known, and a fill of 0 is no part of a background.
        for i in range(n):
            block.has_centre[i] &= (0 <= block.found.start[a][i]) & (
                block.found.start[a][i] <= last
            )


cdef void find_centres(const Geometry* geometry, Block* block) noexcept nogil:
    """For a block that has its weights."""
    cdef int i, a
    for i in range(round_up(block.count, MAX_LANES)):
        block.centre[i], block.has_centre[i] = block.found.offset[i], True
    for a in range(geometry.rank):
        if geometry.kernels.real_size == 4:
            add_heaviest(geometry, block, a, <const float*>block.weight[0][a])
        else:
            add_heaviest(geometry, block, a, <const double*>block.weight[0][a])


cdef double centre_of(const Block* block, int point, int format, const char* image) noexcept nogil:
    cdef double value = read_element(format, image + block.centre[point])
    return value if value - value == 0 and block.has_centre[point] else 0


cdef inline void keep_usable(const Block* block, int n, real* centres) noexcept nogil:
    cdef int i
    for i in range(n):
        centres[i] = centres[i] if (centres[i] - centres[i] == 0) & block.has_centre[i] else 0


cdef void load_centres(
    const Program* program, const Block* block, const char* image, int64_t channels, char* reals
) noexcept nogil:
    """Write ``reals[channel][PITCH]``, up to a whole vector of points."""
    cdef const Kernels* kernels = program.geometry.kernels
    cdef int n = round_up(block.count, MAX_LANES), format = program.image_format
    cdef int64_t c
    for c in range(channels):
        convert(
            kernels, Row(<char*>image + c * element_size(format), 0, format), &block.centre[0], n,
            reals, 1, False,
        )
        if kernels.real_size == 4:
            keep_usable(block, n, <float*>reals)
        else:
            keep_usable(block, n, <double*>reals)
        reals += PITCH * kernels.real_size


cdef void filter_centred(
    const Program* program, const Block* block, const Sparse* taps, Span span, const char* image,
    char* reals,
) noexcept nogil:
    """Write ``reals[point][channel]`` from the listed taps of the span's points."""
    cdef const Kernels* kernels = program.geometry.kernels
    cdef int format = program.image_format, size = kernels.real_size, i
    cdef Rows rows = Rows(
        image, reals, 1, span.channels * size, span.channels, format, real_format(kernels), 0
    )
    if is_readable(kernels, format) and span.channels >= kernels.lanes:
        kernels.filter_centred(
            taps, &block.centre[span.first], &block.has_centre[span.first], &rows
        )
        return
    cdef const char* plane
    cdef double centre, total
    cdef int64_t c, p
    for i in range(span.count):
        for c in range(span.channels):
            plane = image + c * element_size(format)
            centre, total = centre_of(block, span.first + i, format, plane), 0
            for p in range(taps.begin[i], taps.begin[i + 1]):
                total += read_element(real_format(kernels), <const char*>taps.weight + p * size) * (
                    read_element(format, plane + taps.index[p]) - centre
                )
            set_real(size, reals, i * span.channels + c, total)
