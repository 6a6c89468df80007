"""Gathering values at points.

Few channels are vectorised across points. Many channels go through a list of each point's taps,
and are vectorised across channels.
"""

from libc.math cimport NAN
from libc.stdint cimport INT64_MAX, INT64_MIN, int64_t
from libc.string cimport memcpy, memset

from ..common.formats cimport (
    element_size, get_real, is_floating, read_element, real, set_real, write_element,
)
from ..common.machine cimport CLAMPED, DIRECT, STAGED, STEPPED, note_route, round_up
from ..common.odometer cimport Odometer, advance
from .access cimport (
    aim_prefetch, describe_stencil, first_channel, is_dense, is_one_run, largest_span, list_taps,
    move_values, walk_channels,
)
from .cells cimport sample_cells
from .centres cimport centre_of, filter_centred, find_centres, load_centres
from .cuts cimport cut, fill_if_lost, trim
from .locate cimport begin_task, bound_starts, list_field, locate, place, weigh
from .types cimport (
    BUFFER, EVERY_SLOPE, INVALID, READS_FILL, WRAPS, Block, Geometry, Job, Program, Scratch, Span,
)
from .tiles cimport sample_tiles
from .weights cimport fill_weight
from ..common.rows cimport Row, add_products, convert, filter_to_reals, pick_row, retype_row
from ..common.vector cimport (
    AT_AN_EDGE, BOOL, BY_CLAMPING, BY_STEPPING, FIELD, HALVES_AWAY, LISTED, MAX_LANES, PITCH, TILED,
    Frame, Kernels, Located, Patch, Plane, Stencil, is_readable,
)


cdef enum:
    MANY_CHANNELS = 24  # from here on, listing a tap costs less than transposing its channels


cdef void gather_generic(
    const Kernels* kernels, const Stencil* stencil, int format, int channels, const char* image,
    real* values,
) noexcept nogil:
    """A tap at a time for the whole block, so that the loops are simple whatever the format."""
    cdef real[PITCH] row_weights, pixels, sums
    cdef const real* weights
    cdef char* tap
    cdef real weight, term
    cdef int n = stencil.count, c, z, y, x, i
    for c in range(channels):
        for i in range(n):
            sums[i] = -0.0
        for z in range(stencil.taps[0]):
            for y in range(stencil.taps[1]):
                for i in range(n):
                    row_weights[i] = 1
                for x in range(2):
                    weights = <const real*>stencil.weight[x]
                    for i in range(n if weights != NULL else 0):
                        row_weights[i] *= weights[(y if x else z) * PITCH + i]
                for x in range(stencil.taps[2]):
                    tap = <char*>image + z * stencil.stride[0] + y * stencil.stride[1]
                    tap += x * stencil.stride[2] + c * element_size(format)
                    convert(
                        kernels, Row(tap, 0, format), stencil.offset, n, <char*>pixels, 1, False
                    )
                    for i in range(n if stencil.centre != NULL else 0):
                        pixels[i] -= (<const real*>stencil.centre)[c * PITCH + i]
                    weights = <const real*>stencil.weight[2] + x * PITCH
                    for i in range(n):
                        weight, term = row_weights[i] * weights[i], pixels[i]
                        sums[i] += weight * (term if weight != 0 else <real>0)
        for i in range(n):
            values[i * channels + c] = sums[i]


cdef void gather(
    const Kernels* kernels, const Stencil* stencil, int format, int channels, const char* image,
    char* values,
) noexcept nogil:
    if is_readable(kernels, format):
        kernels.gather(stencil, format, channels, image, values)
    elif kernels.real_size == 4:
        gather_generic(kernels, stencil, format, channels, image, <float*>values)
    else:
        gather_generic(kernels, stencil, format, channels, image, <double*>values)


cdef void filter_listed(
    const Program* program, const Scratch* scratch, Span span, const char* image, char* reals
) noexcept nogil:
    cdef const Kernels* kernels = program.geometry.kernels
    if program.is_centred:
        filter_centred(program, &scratch.block, &scratch.listed.taps, span, image, reals)
    else:
        filter_to_reals(
            kernels, &scratch.listed.taps, program.image_format, image, 1, reals,
            span.channels * kernels.real_size, span.channels,
        )


cdef void mend_specials(
    const Job* job, Scratch* scratch, int slope, Span span, const char* image, char* reals,
    int64_t channel, bint across_points,
) noexcept nogil:
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Block* block = &scratch.block
    cdef int size = geometry.kernels.real_size, k, point, state
    cdef int wanted = INVALID | READS_FILL | (WRAPS if across_points else 0)
    cdef int format = program.image_format
    cdef double weight, fill
    cdef int64_t c
    cdef char* pixel
    for k in range(block.specials if across_points else span.count):
        point = block.special[k] if across_points else span.first + k
        state = block.state[point] & wanted
        if not state:
            continue
        pixel = reals + (point - span.first) * span.channels * size
        if state & WRAPS:
            list_taps(geometry, block, slope, point, 1, INT64_MIN, INT64_MAX, &scratch.listed)
            filter_listed(program, scratch, Span(point, 1, 0, span.channels), image, pixel)
        weight = fill_weight(geometry, block, slope, point) if state & READS_FILL else 0
        for c in range(span.channels):
            fill = job.fills[channel + span.channel + c & job.fill_mask]
            if state & INVALID:
                set_real(size, pixel, c, fill if job.fills_invalid else NAN)
            elif weight != 0:
                if program.is_centred:
                    fill -= centre_of(block, point, format, image + c * element_size(format))
                set_real(size, pixel, c, get_real(size, pixel, c) + weight * fill)


cdef void interpolate_slopes(
    const Job* job, Scratch* scratch, int64_t part, int first, int stop, bint across_points
) noexcept nogil:
    """Slope -1 stores the values. Others add their products with gy to the block's sums."""
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Kernels* kernels = geometry.kernels
    cdef Block* block = &scratch.block
    cdef Span most = largest_span(program, block, across_points), span = most
    cdef bint in_place = most.channels == program.inner and is_dense(program, block)
    if first < 0:  # only the vector kernels take any alignment, and across points they overshoot
        in_place &= is_readable(kernels, program.image_format)
        in_place &= not across_points or is_one_run(program, block)
    cdef Stencil stencil, slopes
    cdef bint tries_all = across_points and kernels.lanes and first >= 0 and program.inner == 1
    cdef bint has_all = False, has_centres = False
    cdef bint tries_differences = tries_all and geometry.taps == 2 and not block.specials
    cdef Odometer walk
    cdef int64_t reach = program.reach, channel
    cdef int slot, slope
    cdef char* image
    cdef char* values
    cdef char* reals = <char*>scratch.values
    if reach < INT64_MAX:
        reach -= block.item * program.item_image_stride
    stencil.reach = reach if reach < block.largest_offset else INT64_MAX
    describe_stencil(geometry, block, EVERY_SLOPE, &slopes)
    walk_channels(job, block, part, &walk)
    while span.count > 0:
        channel = first_channel(job, block, part)
        if not across_points:
            list_taps(
                geometry, block, first, span.first, span.count, INT64_MIN, INT64_MAX,
                &scratch.listed,
            )
        while True:
            span.channels = min(most.channels, program.inner - span.channel)
            image = job.image + walk.source + span.channel * element_size(program.image_format)
            values = job.values + walk.target + in_place * span.first * geometry.column_stride
            if in_place and first < 0:
                reals = values
            elif not in_place and first >= 0:
                move_values(program, block, span, values, <char*>scratch.gy, False)
            aim_prefetch(program, image, values, &stencil)
            describe_stencil(geometry, block, -1, &stencil)
            stencil.centre = NULL
            has_all = tries_differences and kernels.gather_slopes(
                &stencil, &slopes, program.image_format, image, scratch.values
            )
            if program.is_centred and not has_all:
                if not has_centres:
                    find_centres(geometry, block)
                    has_centres = True
                if across_points:
                    load_centres(program, block, image, span.channels, <char*>scratch.centres)
                    stencil.centre = &scratch.centres[0]
                has_all = tries_all and kernels.gather_slopes(
                    &stencil, &slopes, program.image_format, image, scratch.values
                )
            for slope in range(first, stop):
                if has_all:
                    slot = 0 if geometry.slots[0] == slope else 1 + (geometry.slots[2] == slope)
                    reals = <char*>scratch.values + slot * PITCH * kernels.real_size
                elif across_points:
                    describe_stencil(geometry, block, slope, &stencil)
                    gather(kernels, &stencil, program.image_format, span.channels, image, reals)
                else:
                    filter_listed(program, scratch, span, image, reals)
                if block.specials:
                    mend_specials(job, scratch, slope, span, image, reals, channel, across_points)
                if slope >= 0:
                    add_products(
                        kernels, values if in_place else <char*>scratch.gy, reals, span.count,
                        span.channels, scratch.sums[slope] + span.first,
                    )
            if not in_place and first < 0:
                move_values(program, block, span, values, reals, True)
            span.channel += span.channels
            if span.channel == program.inner:
                span.channel, channel = 0, channel + program.inner
                if not advance(&walk):
                    break
        span.first += span.count
        span.count = min(most.count, block.count - span.first)


cdef void interpolate(const Job* job, Scratch* scratch, int64_t part, bint slopes) noexcept nogil:
    """Store the block's values, or else add gy times their slopes to its sums."""
    cdef const Program* program = job.program
    cdef int first = 0 if slopes else -1, stop = program.geometry.rank if slopes else 0, slope
    if program.inner < MANY_CHANNELS:
        interpolate_slopes(job, scratch, part, first, stop, True)
    else:
        for slope in range(first, stop):  # there is room for one list of taps
            interpolate_slopes(job, scratch, part, slope, slope + 1, False)


cdef void pick(const Job* job, Scratch* scratch, int64_t part) noexcept nogil:
    """Nearest neighbours, copied exactly."""
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Block* block = &scratch.block
    cdef int64_t across = geometry.column_stride, size = element_size(program.image_format)
    cdef int64_t down = geometry.row_stride, step = program.inner_values_stride
    cdef bint whole = step == size and program.image_format == program.values_format != BOOL
    cdef int64_t channels = program.inner if whole else 1, c, row
    cdef int k, point
    cdef const char* fill
    cdef int64_t channel = first_channel(job, block, part)
    cdef char* values
    cdef Odometer walk
    walk_channels(job, block, part, &walk)
    while True:
        for c in range(program.inner // channels):
            for row in range(block.rows):
                values = job.values + walk.target + c * step + row * down
                pick_row(
                    job.image + walk.source + c * size, block.found.offset + row * block.columns, 0,
                    block.columns, values, across, channels * size,
                )
                retype_row(
                    Row(values, across, program.values_format), block.columns, program.image_format
                )
        for k in range(block.specials):
            point = block.special[k]
            values = job.values + walk.target + point // block.columns * down
            values += point % block.columns * across
            for c in range(program.inner):
                fill = job.raw_fills + (channel + c & job.fill_mask) * size
                memcpy(values + c * step, fill, size)
                if block.state[point] & INVALID and not job.fills_invalid:
                    write_element(program.values_format, values + c * step, NAN)
        channel += program.inner
        if not advance(&walk):
            return


cdef inline void take_fill(const Job* job, int64_t channel, Plane* plane) noexcept nogil:
    cdef int size = element_size(plane.format), c
    for c in range(plane.channels):
        memcpy(plane.fill + c * size, job.raw_fills + (channel + c & job.fill_mask) * size, size)


cdef bint describe_plane(Job* job) noexcept nogil:
    """Returns whether there is a fused kernel for it."""
    cdef const Program* program = job.program
    cdef Plane* plane = &job.plane
    cdef int size = element_size(program.image_format)
    plane.format, plane.channels = program.image_format, program.inner
    plane.pixel_bytes = size * plane.channels
    plane.boundary = program.geometry.axes[0].boundary, program.geometry.axes[1].boundary
    plane.values_pitch, plane.ahead = program.geometry.row_stride, program.image_ahead
    plane.rounds_away = program.values_format >= HALVES_AWAY
    take_fill(job, 0, plane)
    if program.geometry.weightings and not is_floating(plane.format) and (
        read_element(plane.format, plane.fill) != job.fills[0] and not program.geometry.is_cut
    ):
        return False  # no pixel can stand for the fill
    cdef Patch patch
    memset(&patch, 0, sizeof(patch))
    patch.kind = LISTED if program.geometry.kind == FIELD else program.geometry.kind
    return program.geometry.kernels.direct(&program.geometry.frame, &patch, plane, NULL) != 0


cdef int64_t staged_pitch(const Job* job, Block* block) noexcept nogil:
    """Of a copy of what a placed block reads, or 0 if that is too much or reaches an edge."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef const Located* found = &block.found
    cdef int a
    if block.columns % MAX_LANES:  # the spare lanes of a row would read outside the copy
        return 0
    bound_starts(geometry, block)
    for a in range(2):
        if found.lowest[a] < 0 or found.highest[a] >= geometry.frame.last[a]:
            return 0
    cdef int64_t columns = found.highest[1] - found.lowest[1] + geometry.taps
    cdef int64_t rows = found.highest[0] - found.lowest[0] + geometry.taps
    cdef int64_t pitch = round_up(columns * job.plane.pixel_bytes, 64) | 64  # to use every set
    return pitch if rows * pitch <= <int64_t>(BUFFER * sizeof(double)) else 0


cdef const char* stage(
    const Job* job, Scratch* scratch, const char* image, int64_t pitch
) noexcept nogil:
    """Copy what the block reads. Returns where the corner of an image with that pitch would be."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef const Located* found = &scratch.block.found
    cdef int64_t top = found.lowest[0], left = <int64_t>found.lowest[1] * job.plane.pixel_bytes
    pick_row(
        image + top * geometry.axes[0].stride + left, NULL, geometry.axes[0].stride,
        found.highest[0] - top + geometry.taps, <char*>scratch.values, pitch,
        (found.highest[1] + geometry.taps) * job.plane.pixel_bytes - left,
    )
    return <char*>scratch.values - top * pitch - left


cdef bint sample_directly(const Job* job, Scratch* scratch, int64_t part) noexcept nogil:
    """Try the fused kernels. What they write before they give up is overwritten later."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef Block* block = &scratch.block
    cdef Plane plane = job.plane
    cdef Frame frame = geometry.frame
    cdef int ways
    cdef Odometer walk
    cdef int64_t pitch = staged_pitch(job, block) if job.program.is_staged else 0, row
    cdef int64_t channel = first_channel(job, block, part)
    list_field(geometry, block)
    walk_channels(job, block, part, &walk)
    while True:
        plane.image = job.image + walk.source
        if job.fill_mask != 1:
            take_fill(job, channel, &plane)
            channel += plane.channels
        if pitch:
            frame.stride[0], plane.ahead = pitch, 0
            plane.image = stage(job, scratch, plane.image, pitch)
        ways = geometry.kernels.direct(&frame, &block.patch, &plane, job.values + walk.target)
        if not ways:
            return False
        note_route(STAGED if pitch else DIRECT)
        if ways & (BY_STEPPING | BY_CLAMPING):
            note_route(STEPPED if ways & BY_STEPPING else CLAMPED)
        for row in range(block.rows if plane.format == BOOL else 0):
            retype_row(
                Row(job.values + walk.target + row * plane.values_pitch, 1, BOOL),
                block.columns * plane.channels, BOOL,
            )
        if not advance(&walk):
            return True


cdef void gather_task(const void* context, int64_t task, char* memory) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Program* program = job.program
    cdef Scratch* scratch = <Scratch*>memory
    cdef int64_t first = task % program.tasks_per_item * program.blocks_per_task, number
    task //= program.tasks_per_item
    cdef int64_t item = task // job.parts, part = task % job.parts
    cdef bint tries_tiles = False, by_cells = program.is_by_cells
    cdef int outcome
    begin_task(&scratch.block, job.has_fill or not program.geometry.weightings)
    if program.is_tiled:
        place(&program.geometry, &job.positions, &scratch.block, item, first)
        outcome = sample_tiles(job, &scratch.block, part, program.blocks_per_task)
        if outcome == TILED:
            return
        tries_tiles = outcome == AT_AN_EDGE
    for number in range(first, min(first + program.blocks_per_task, program.geometry.blocks)):
        if not place(&program.geometry, &job.positions, &scratch.block, item, number):
            continue
        if tries_tiles and sample_tiles(job, &scratch.block, part, 1) == TILED:
            continue
        if job.skips_lost and fill_if_lost(job, &scratch.block, part):
            continue
        if program.geometry.is_cut and not trim(job, scratch, part):
            continue
        by_cells = by_cells and sample_cells(job, scratch)  # what stopped one block tends to recur
        if not (by_cells or job.is_direct and sample_directly(job, scratch, part)):
            locate(&program.geometry, &scratch.block)
            weigh(&program.geometry, &scratch.block)
            if program.geometry.weightings:
                interpolate(job, scratch, part, False)
            else:
                pick(job, scratch, part)
        if program.geometry.is_cut:
            cut(job, scratch, part)
