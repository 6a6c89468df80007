"""Gathering values at points.

Few channels are vectorised across points. Many channels, and whatever the vector kernels do not
take, go through a list of each point's taps and are vectorised across channels.
"""

from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t
from libc.string cimport memcpy

from .items cimport get_real, item_size, set_real
from .odometer cimport Odometer, advance
from .points_access cimport (
    is_one_run, largest_span, list_taps, move_values, stencil_of, walk_channels,
)
from .points_locate cimport locate, place
from .points_types cimport INVALID, LOSES, TURNS, Block, Geometry, Job, Program, Scratch, Span
from .points_weights cimport fill_weight
from .rows cimport Row, add_products, filter_rows, pick_row, retype_row
from .vector cimport Kernels, Stencil, is_readable


cdef enum:
    MANY_CHANNELS = 24  # from here on, listing a tap costs less than transposing its channels


cdef void mend_specials(
    const Job* job, Scratch* scratch, int slope, Span span, const char* image, char* reals,
    bint by_vectors,
) noexcept nogil:
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Block* block = &scratch.block
    cdef int size = geometry.kernels.real_size, k, point, state, part
    cdef bint fills = job.fill[0] != 0 or job.fill[1] != 0
    cdef int wanted = INVALID | (TURNS if by_vectors else 0) | (LOSES if fills else 0)
    cdef double weight
    cdef int64_t c
    cdef char* pixel
    for k in range(block.specials if by_vectors else span.count):
        point = block.special[k] if by_vectors else span.first + k
        state = block.state[point] & wanted
        if not state:
            continue
        pixel = reals + (point - span.first) * span.channels * size
        if state & TURNS:
            list_taps(geometry, block, slope, point, 1, INT64_MIN, INT64_MAX, &scratch.listed)
            filter_rows(
                geometry.kernels, &scratch.listed.taps, program.image_item, image, 1, pixel, 0,
                span.channels,
            )
        weight = fill_weight(geometry, block, slope, point) if state & LOSES else 0
        for c in range(span.channels):
            part = program.is_complex and (span.channel + c) % 2
            if state & INVALID:
                set_real(size, pixel, c, job.invalid)
            elif weight != 0:
                set_real(size, pixel, c, get_real(size, pixel, c) + weight * job.fill[part])


cdef void interpolate(const Job* job, Scratch* scratch, int64_t part, int slope) noexcept nogil:
    """Store the block's values; or, with a slope, add their products with gy to its sums."""
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Kernels* kernels = geometry.kernels
    cdef const Block* block = &scratch.block
    cdef Stencil stencil = stencil_of(geometry, block, slope)
    cdef bint by_vectors = (
        is_readable(kernels, program.image_item)
        and program.inner < MANY_CHANNELS
        and block.largest_offset + block.item * program.item_image_stride <= program.reach
    )
    cdef bint in_place = by_vectors and is_one_run(program, block)
    cdef Span most = largest_span(program, block, by_vectors), span = most
    cdef Odometer walk
    cdef char* image
    cdef char* values
    cdef char* reals = <char*>scratch.values
    walk_channels(job, block, part, &walk)
    while span.count > 0:
        if not by_vectors:
            list_taps(
                geometry, block, slope, span.first, span.count, INT64_MIN, INT64_MAX,
                &scratch.listed,
            )
        while True:
            span.channels = min(most.channels, program.inner - span.channel)
            image = job.image + walk.source + span.channel * item_size(program.image_item)
            values = job.values + walk.target
            if in_place and slope < 0:
                reals = values
            if by_vectors:
                kernels.gather(&stencil, program.image_item, span.channels, image, reals)
            else:
                filter_rows(
                    kernels, &scratch.listed.taps, program.image_item, image, 1, reals,
                    span.channels * kernels.real_size, span.channels,
                )
            if block.specials:
                mend_specials(job, scratch, slope, span, image, reals, by_vectors)
            if slope >= 0:
                if not in_place:
                    move_values(program, block, span, values, <char*>scratch.gy, False)
                    values = <char*>scratch.gy
                add_products(
                    kernels, values, reals, span.count, span.channels,
                    scratch.sums[slope] + span.first,
                )
            elif not in_place:
                move_values(program, block, span, values, reals, True)
            span.channel += span.channels
            if span.channel == program.inner:
                span.channel = 0
                if not advance(&walk):
                    break
        span.first += span.count
        span.count = min(most.count, block.count - span.first)


cdef void pick(const Job* job, Scratch* scratch, int64_t part) noexcept nogil:
    """Nearest neighbours, copied exactly."""
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Block* block = &scratch.block
    cdef int64_t across = geometry.column_stride, size = item_size(program.image_item)
    cdef int64_t down = geometry.row_stride, step = program.inner_values_stride
    cdef bint whole = step == size and program.image_item == program.values_item
    cdef int64_t channels = program.inner if whole else 1, c, row
    cdef int k, point
    cdef const char* special
    cdef char* values
    cdef Odometer walk
    walk_channels(job, block, part, &walk)
    while True:
        for c in range(program.inner // channels):
            for row in range(block.rows):
                values = job.values + walk.target + c * step + row * down
                pick_row(
                    job.image + walk.source + c * size, block.offset + row * block.columns, 0,
                    block.columns, values, across, channels * size,
                )
                retype_row(
                    Row(values, across, program.values_item), block.columns, program.image_item
                )
        for k in range(block.specials):
            point = block.special[k]
            special = job.picks + (2 * size if block.state[point] & INVALID else 0)
            values = job.values + walk.target + point // block.columns * down
            values += point % block.columns * across
            for c in range(program.inner):
                memcpy(values + c * step, special + c % 2 * size, size)
        if not advance(&walk):
            return


cdef void gather_task(const void* context, int64_t task, char* memory) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Program* program = job.program
    cdef Scratch* scratch = <Scratch*>memory
    cdef int64_t first = task % program.tasks_per_item * program.blocks_per_task, number
    task //= program.tasks_per_item
    for number in range(first, min(first + program.blocks_per_task, program.geometry.blocks)):
        if place(&program.geometry, &scratch.block, task // job.parts, number):
            locate(&program.geometry, &job.positions, &scratch.block)
            if job.picks != NULL:
                pick(job, scratch, task % job.parts)
            else:
                interpolate(job, scratch, task % job.parts, -1)
