"""Scattering values from points, with no atomics and the same sums on any number of threads."""

from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memset

from ..common.formats cimport get_real, set_real
from ..common.odometer cimport Odometer, advance
from .access cimport (
    aim_prefetch, describe_stencil, is_one_run, largest_span, list_taps, move_values, walk_channels,
)
from .locate cimport begin_task, bound_starts, is_lost, locate, place, weigh
from .types cimport (
    BUFFER, INVALID, WRAPS, Block, Geometry, Job, Piles, Program, Scratch, Span, SpatialAxis,
    band_axis,
)
from ..common.rows cimport spread_rows
from ..common.vector cimport AFFINE, CONSTANT, EDGE, MAX_LANES, NEARBY, PITCH, Kernels, Stencil


cdef enum:
    # One point in 32 is counted, and ten counts make a pile. So 600 points on one pixel are found
    # 99 times in 100, and 1,000 all but 3 times in a million. The 600 err by 1.4e-5 at most.
    SAMPLED = 32
    PILE = 10
    SPLINE_MARGIN = 14  # pixels outside, where a spline may still weigh the edge by over 1e-5


cdef (int64_t, int64_t) rows_touched(const Geometry* geometry, Block* block) noexcept nogil:
    """The first row of the band axis that a placed block may add to, and the end of its rows."""
    cdef int a = band_axis(geometry), i
    cdef const SpatialAxis* axis = &geometry.axes[a]
    bound_starts(geometry, block)
    if is_lost(geometry, block):
        return INT32_MAX, 0
    cdef int64_t low = block.found.lowest[a], high = block.found.highest[a]
    cdef int64_t last = geometry.frame.last[a]
    if 0 <= low and high <= last or axis.boundary <= EDGE and -NEARBY < low and high < NEARBY:
        return max(min(low, last), 0), max(min(high, last), 0) + axis.window
    if geometry.kind == AFFINE:
        locate(geometry, block)
    weigh(geometry, block)
    low = high = block.found.offset[0]
    for i in range(block.count):
        low, high = min(low, block.found.offset[i]), max(high, block.found.offset[i])
    for i in range(block.specials):
        if block.state[block.special[i]] & WRAPS:
            low = 0
    return low // axis.stride, high // axis.stride + axis.window


cdef void bin_task(const void* context, int64_t task, char* memory) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef Block* block = &(<Scratch*>memory).block
    cdef int64_t first = task % program.tasks_per_item * program.blocks_per_task, number
    cdef int64_t item = task // program.tasks_per_item, low, high
    begin_task(block, False)
    for number in range(first, min(first + program.blocks_per_task, geometry.blocks)):
        low, high = INT32_MAX, 0
        if place(geometry, &job.positions, block, item, number):
            low, high = rows_touched(geometry, block)
        job.bins[2 * (item * geometry.blocks + number)] = low
        job.bins[2 * (item * geometry.blocks + number) + 1] = high


cdef void scatter_by_vectors(
    const Job* job, Scratch* scratch, const Odometer* walk, int64_t band_start, int64_t band_stop
) noexcept nogil:
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Kernels* kernels = geometry.kernels
    cdef const Block* block = &scratch.block
    cdef Stencil stencil
    cdef char* image = job.image + walk.source
    cdef char* values = job.values + walk.target
    cdef int size = kernels.real_size, k, point, c
    describe_stencil(geometry, block, -1, &stencil)
    aim_prefetch(program, image, values, &stencil)
    if not block.specials and is_one_run(program, block):
        kernels.scatter(&stencil, 1, values, image, band_start, band_stop)
        return
    cdef char* planes = <char*>scratch.gy
    for c in range(program.inner):
        move_values(
            program, block, Span(0, block.count, c, 1), values, planes + c * PITCH * size, False
        )
        memset(planes + (c * PITCH + block.count) * size, 0, MAX_LANES * size)
    for k in range(block.specials):
        point = block.special[k]
        if block.state[point] & WRAPS:
            for c in range(program.inner):
                set_real(size, scratch.values, c, get_real(size, planes, c * PITCH + point))
                set_real(size, planes, c * PITCH + point, 0)
            list_taps(geometry, block, -1, point, 1, band_start, band_stop, &scratch.listed)
            spread_rows(
                kernels, &scratch.listed.taps, <char*>scratch.values, 0, image, 1, program.inner
            )
    kernels.scatter(&stencil, program.inner, planes, image, band_start, band_stop)


cdef void scatter_block(
    const Job* job, Scratch* scratch, int64_t part, int64_t band_start, int64_t band_stop
) noexcept nogil:
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Block* block = &scratch.block
    cdef int64_t size = geometry.kernels.real_size
    cdef Odometer walk
    walk_channels(job, block, part, &walk)
    if (
        geometry.kernels.lanes
        and program.inner <= BUFFER // PITCH
        and geometry.slots[2] != band_axis(geometry)
        and geometry.axes[geometry.slots[2]].stride == program.inner * size
    ):
        while True:
            scatter_by_vectors(job, scratch, &walk, band_start, band_stop)
            if not advance(&walk):
                return
    cdef Span most = largest_span(program, block, False), span = most
    while span.count > 0:
        list_taps(
            geometry, block, -1, span.first, span.count, band_start, band_stop, &scratch.listed
        )
        while True:
            span.channels = min(most.channels, program.inner - span.channel)
            move_values(program, block, span, job.values + walk.target, <char*>scratch.gy, False)
            spread_rows(
                geometry.kernels, &scratch.listed.taps, <char*>scratch.gy, span.channels * size,
                job.image + walk.source + span.channel * size, 1, span.channels,
            )
            span.channel += span.channels
            if span.channel == program.inner:
                span.channel = 0
                if not advance(&walk):
                    break
        span.first += span.count
        span.count = min(most.count, block.count - span.first)


cdef inline uint64_t scrambled(uint64_t number) noexcept nogil:
    """Returns 32 bits."""
    number *= 0x9e3779b97f4a7c15ULL
    return (number ^ number >> 29) * 0xbf58476d1ce4e5b9ULL >> 32


cdef inline bint reaches_image(const Geometry* geometry, const Block* block, int i) noexcept nogil:
    cdef int a, margin
    for a in range(geometry.rank):
        margin = SPLINE_MARGIN if geometry.axes[a].tail else 0
        if geometry.axes[a].boundary == CONSTANT and not (
            -geometry.taps - margin < block.found.start[a][i] < geometry.axes[a].length + margin
        ):
            return False
    return not block.state[i] & INVALID


cdef void count_piles(
    const Job* job, const Block* block, int64_t number, int64_t band_start, int64_t band_stop
) noexcept nogil:
    """Each point is counted by the one band that it starts in, so threads change no count."""
    cdef const Piles* piles = job.piles
    cdef int64_t first_cell = block.item * piles.cells * (job.program.images > 1), k, i, cell
    for k in range((block.count + SAMPLED - 1) // SAMPLED):
        i = k * SAMPLED + scrambled(number * PITCH + k) % SAMPLED
        if i >= block.count or not band_start <= block.found.offset[i] < band_stop:
            continue
        if not reaches_image(&job.program.geometry, block, i):
            continue
        cell = first_cell + (block.found.offset[i] >> piles.shift)
        if piles.size < job.program.images * piles.cells:
            cell = scrambled(cell) * piles.size >> 32
        if piles.counts[cell].fetch_add(1) == PILE - 1:
            piles.found.store(True)


cdef void scatter_item(
    const Job* job, Scratch* scratch, int64_t item, int64_t part, int64_t top, int64_t bottom
) noexcept nogil:
    cdef const Geometry* geometry = &job.program.geometry
    cdef int64_t stride = max(geometry.axes[band_axis(geometry)].stride, 1), number
    cdef const int32_t* rows
    cdef bint is_within = True
    for number in range(geometry.blocks):
        if job.bins != NULL:
            rows = job.bins + 2 * (item * geometry.blocks + number)
            if rows[0] >= bottom or rows[1] <= top:
                continue
            # Another thread may have changed the positions, so no bin is trusted with memory.
            is_within = top <= rows[0] and rows[1] <= bottom and not job.holds_part
        if place(geometry, &job.positions, &scratch.block, item, number):
            locate(geometry, &scratch.block)
            if is_lost(geometry, &scratch.block):
                continue
            weigh(geometry, &scratch.block)
            if job.piles != NULL:
                if job.piles.found.load():
                    return
                if part == 0:
                    count_piles(
                        job, &scratch.block, item * geometry.blocks + number, top * stride,
                        bottom * stride,
                    )
            scatter_block(
                job, scratch, part, 0 if is_within else top * stride,
                INT64_MAX if is_within else bottom * stride,
            )


cdef void scatter_task(const void* context, int64_t task, char* memory) noexcept nogil:
    """A task owns a band of an image, and visits the blocks that touch it in their one order."""
    cdef const Job* job = <const Job*>context
    cdef int64_t top = job.band_rows[task % job.bands], bottom = job.band_rows[task % job.bands + 1]
    cdef int64_t image = task // job.bands // job.parts, part = task // job.bands % job.parts, item
    cdef int64_t sharers = job.program.items // job.program.images if top < bottom else 0
    begin_task(&(<Scratch*>memory).block, False)
    memset(job.image + image * job.clears, 0, job.clears)
    for item in range(image, image + sharers):
        scatter_item(job, <Scratch*>memory, item, part, top, bottom)
