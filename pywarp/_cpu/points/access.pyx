"""How the three passes reach a located block's taps, channels and values.

`slope` names the axis that is differentiated, or is -1.
"""

from libc.stdint cimport int64_t

from ..common.formats cimport real
from ..common.machine cimport ceil_div
from ..common.odometer cimport Odometer, add_dim, start
from .types cimport (
    BUFFER, EVERY_SLOPE, LISTED_TAPS, WRAPS, Block, Geometry, Job, Program, Span, TapList,
)
from ..common.rows cimport Row, move_row
from ..common.vector cimport MAX_LANES, MAX_TAPS, PITCH, Kernels, Sparse, Stencil, real_format


cdef enum:
    GROUP = 4  # channels that the vector kernels take at once


cdef void describe_stencil(
    const Geometry* geometry, const Block* block, int slope, Stencil* stencil
) noexcept nogil:
    cdef int slot, a
    stencil.count, stencil.offset = block.count, <int64_t*>block.found.offset
    for slot in range(3):
        a = geometry.slots[slot]
        stencil.weight[slot], stencil.stride[slot], stencil.taps[slot] = NULL, 0, 1
        if a >= 0:
            stencil.weight[slot] = block.weight[a == slope or slope == EVERY_SLOPE][a]
            stencil.stride[slot] = geometry.axes[a].stride
            stencil.taps[slot] = geometry.axes[a].window


cdef void list_reals(
    const Geometry* geometry, const Block* block, const Stencil* stencil, int first, int count,
    int64_t band_start, int64_t band_stop, TapList* listed, real* weights,
) noexcept nogil:
    cdef int64_t[3][MAX_TAPS] steps
    cdef int64_t offset, row, n = 0, pixel
    cdef real row_weight, weight
    cdef int point, slot, a, k, z, y, x
    cdef bint wraps, wrapped = True
    for point in range(first, first + count):
        wraps = block.state[point] & WRAPS
        if wraps or wrapped:
            for slot in range(3):
                a = geometry.slots[slot]
                for k in range(stencil.taps[slot]):
                    pixel = k + block.wrap_shift[a][point] if wraps and a >= 0 else k
                    if pixel >= stencil.taps[slot]:
                        pixel -= geometry.axes[a].length
                    steps[slot][k] = pixel * stencil.stride[slot]
        wrapped, listed.begin[point - first] = wraps, n
        for z in range(stencil.taps[0]):
            for y in range(stencil.taps[1]):
                row, row_weight = block.found.offset[point] + steps[0][z] + steps[1][y], 1
                if stencil.weight[1] != NULL:
                    row_weight = (<const real*>stencil.weight[1])[y * PITCH + point]
                if stencil.weight[0] != NULL:
                    row_weight *= (<const real*>stencil.weight[0])[z * PITCH + point]
                for x in range(stencil.taps[2]):
                    offset = row + steps[2][x]
                    weight = row_weight * (<const real*>stencil.weight[2])[x * PITCH + point]
                    listed.index[n], weights[n] = offset, weight
                    n += (weight != 0) & (band_start <= offset) & (offset < band_stop)
    listed.begin[count] = n


cdef void list_taps(
    const Geometry* geometry, const Block* block, int slope, int first, int count,
    int64_t band_start, int64_t band_stop, TapList* listed,
) noexcept nogil:
    """List some points' taps as byte offsets, less those of no weight or off the band."""
    cdef Stencil stencil
    describe_stencil(geometry, block, slope, &stencil)
    listed.taps = Sparse(&listed.begin[0], &listed.index[0], &listed.weight[0], 0, count)
    if geometry.kernels.real_size == 4:
        list_reals(
            geometry, block, &stencil, first, count, band_start, band_stop, listed,
            <float*>listed.weight,
        )
    else:
        list_reals(
            geometry, block, &stencil, first, count, band_start, band_stop, listed,
            <double*>listed.weight,
        )


cdef void walk_channels(
    const Job* job, const Block* block, int64_t part, Odometer* walk
) noexcept nogil:
    """Walk the outer channels of `part`: source in the image, target at the block's values."""
    cdef const Program* program = job.program
    cdef int64_t first = 0, count = program.outer[0].length
    cdef int d
    if job.parts > 1:
        first = count * part // job.parts
        count = count * (part + 1) // job.parts - first
    start(walk)
    for d in range(program.outer_ndim):
        add_dim(
            walk, program.outer[d].length if d else count, program.outer[d].image,
            program.outer[d].values,
        )
    walk.source = block.item * program.item_image_stride + first * program.outer[0].image
    walk.target = block.item * program.item_values_stride + first * program.outer[0].values
    for d in range(program.geometry.ndim):
        walk.target += block.index[d] * program.geometry.values_stride[d]


cdef int64_t first_channel(const Job* job, const Block* block, int64_t part) noexcept nogil:
    """The number of the channel at which that walk starts. Each step adds the inner channels."""
    cdef const Program* program = job.program
    cdef int64_t number = block.item * program.outer[0].length
    cdef int d
    if job.fill_mask == 1:
        return 0
    number += program.outer[0].length * part // job.parts
    for d in range(1, program.outer_ndim):
        number *= program.outer[d].length
    return number * program.inner


cdef void move_values(
    const Program* program, const Block* block, Span span, char* values, char* reals, bint stores
) noexcept nogil:
    """Between the array and ``reals[point][channel]``."""
    cdef const Geometry* geometry = &program.geometry
    cdef const Kernels* kernels = geometry.kernels
    cdef int64_t across = geometry.column_stride, size = kernels.real_size
    cdef int64_t down = geometry.row_stride, step = program.inner_values_stride
    cdef int64_t row = span.first // block.columns, column = span.first % block.columns, n, k
    cdef int format = program.values_format
    cdef char* at
    while span.count:
        n = span.count if down == across * block.columns else min(
            span.count, block.columns - column
        )
        at = values + row * down + column * across + span.channel * step
        if span.channels == 1:
            move_row(kernels, Row(at, across, format), n, reals, 1, stores)
        elif across == step * span.channels:
            move_row(kernels, Row(at, step, format), n * span.channels, reals, 1, stores)
        elif span.channels >= 8:
            for k in range(n):
                move_row(
                    kernels, Row(at + k * across, step, format), span.channels,
                    reals + k * span.channels * size, 1, stores,
                )
        else:
            for k in range(span.channels):
                move_row(
                    kernels, Row(at + k * step, across, format), n, reals + k * size, span.channels,
                    stores,
                )
        reals += n * span.channels * size
        span.count -= n
        row, column = row + 1, 0


cdef bint is_dense(const Program* program, const Block* block) noexcept nogil:
    """Whether the block's values already lie as ``reals[point][channel]``."""
    cdef const Geometry* geometry = &program.geometry
    cdef int64_t size = geometry.kernels.real_size
    return (
        program.values_format == real_format(geometry.kernels)
        and (program.inner == 1 or program.inner_values_stride == size)
        and geometry.column_stride == program.inner * size
        and (block.rows == 1 or geometry.row_stride == block.columns * geometry.column_stride)
    )


cdef bint is_one_run(const Program* program, const Block* block) noexcept nogil:
    """Whether a channel's values are whole vectors of adjacent reals, to be used in place."""
    return program.inner == 1 and block.count % MAX_LANES == 0 and is_dense(program, block)


cdef Span largest_span(
    const Program* program, const Block* block, bint across_points
) noexcept nogil:
    cdef int64_t channels = min(program.inner, GROUP)
    if across_points:
        return Span(0, block.count, 0, channels)
    channels = ceil_div(program.inner, ceil_div(program.inner, BUFFER // 4))
    return Span(
        0, min(BUFFER // channels, LISTED_TAPS // program.window_taps, block.count), 0, channels
    )
