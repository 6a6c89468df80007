"""The points engine: gather at, scatter to and differentiate by positions, a block at a time.

Few channels are vectorised across points. Many channels, and whatever the vector kernels do not
take, go through a list of each point's taps and are vectorised across channels.
"""

from libc.math cimport NAN
from libc.stdint cimport INT32_MAX, INT64_MAX, INT64_MIN, int32_t, int64_t
from libc.string cimport memcpy, memset

from .items cimport get_real, item_size, set_real
from .machine cimport ceil_div, double_kernels, item_of, kernels_for, pointer, run
from .odometer cimport MAX_DIMS, Odometer, add_dim, advance, start
from .rows cimport Row, add_products, filter_rows, move_row, pick_row, retype_row, spread_rows
from .stencil cimport (
    INVALID, LISTED_TAPS, LOSES, TURNS, Block, Boundary, Geometry, Positions, SpatialAxis, TapList,
    Ties, Weighting, fill_weight, list_taps, locate, locate_axis, matrix_line, place, stencil_of,
)
from .vector cimport (
    AFFINE, BLOCK, F16, GRID, LISTED, MAX_LANES, OVERREAD, PITCH, PROJECTIVE, SWAPPED, Kernels,
    Line, Stencil, is_readable, real_item,
)

from .._backend import BOUNDARIES, SNAP, TIES


cdef enum:
    MANY_CHANNELS = 24  # from here on, listing a tap costs less than transposing its channels
    GROUP = 4  # channels that the vector kernels take at once
    BUFFER = 4096  # reals

BLOCK_POINTS = BLOCK


cdef struct Program:
    Geometry geometry
    int image_item, values_item
    bint is_complex
    int64_t items, item_image_stride, item_values_stride
    int64_t inner, inner_values_stride  # channels that are adjacent in the image
    int outer_ndim  # the other channels, at least one dimension
    int64_t outer[MAX_DIMS][3]  # length, image stride, values stride
    int64_t window_taps
    int64_t reach  # the largest offset from which the vector kernels may read any channel
    int64_t blocks_per_task, tasks_per_item


cdef struct Job:
    const Program* program
    Positions positions
    char* image
    char* values
    int64_t parts  # into which the outermost channels are cut
    double fill[2]
    double invalid[2]
    const char* picks  # for exact copies: the fill, then the invalid value, as two items each
    int64_t bands
    const int64_t* band_rows
    int32_t* bins  # each block's first row, and the end of its rows
    char* gradient
    int gradient_item
    const int64_t* gradient_strides  # by axis, by item, then by each dimension of the points


cdef struct Scratch:
    Block block
    TapList listed
    double values[BUFFER + MAX_LANES]
    double gy[BUFFER + MAX_LANES]
    double sums[3][PITCH]


cdef struct Span:
    # Some points of a block, and some adjacent channels.
    int first, count
    int64_t channel, channels


cdef void walk_channels(const Job* job, const Block* block, int64_t part, Odometer* walk) noexcept nogil:
    """Walk the outer channels of `part`: source in the image, target at the block's values."""
    cdef const Program* program = job.program
    cdef int64_t first = program.outer[0][0] * part // job.parts
    cdef int64_t count = program.outer[0][0] * (part + 1) // job.parts - first
    cdef int d
    start(walk)
    for d in range(program.outer_ndim):
        add_dim(walk, program.outer[d][0] if d else count, program.outer[d][1], program.outer[d][2])
    walk.source = block.item * program.item_image_stride + first * program.outer[0][1]
    walk.target = block.item * program.item_values_stride + first * program.outer[0][2]
    for d in range(program.geometry.ndim):
        walk.target += block.index[d] * program.geometry.values_stride[d]


cdef void move_values(
    const Program* program, const Block* block, Span span, char* values, char* reals, bint stores
) noexcept nogil:
    """Between the array and ``reals[point][channel]``."""
    cdef const Geometry* geometry = &program.geometry
    cdef const Kernels* kernels = geometry.kernels
    cdef int64_t across = geometry.values_stride[geometry.ndim - 1], size = kernels.real_size
    cdef int64_t down = geometry.values_stride[geometry.ndim - 2], step = program.inner_values_stride
    cdef int64_t row = span.first // block.columns, column = span.first % block.columns, n, k
    cdef int item = program.values_item
    cdef char* at
    while span.count:
        n = span.count if down == across * block.columns else min(span.count, block.columns - column)
        at = values + row * down + column * across + span.channel * step
        if span.channels == 1:
            move_row(kernels, Row(at, across, item), n, reals, 1, stores)
        elif across == step * span.channels:
            move_row(kernels, Row(at, step, item), n * span.channels, reals, 1, stores)
        elif span.channels >= 8:
            for k in range(n):
                move_row(
                    kernels, Row(at + k * across, step, item), span.channels,
                    reals + k * span.channels * size, 1, stores,
                )
        else:
            for k in range(span.channels):
                move_row(kernels, Row(at + k * step, across, item), n, reals + k * size, span.channels, stores)
        reals += n * span.channels * size
        span.count -= n
        row, column = row + 1, 0


cdef inline bint is_one_run(const Program* program, const Block* block) noexcept nogil:
    """Whether a channel's values are whole vectors of adjacent reals, to be used in place."""
    cdef const Geometry* geometry = &program.geometry
    cdef int64_t size = geometry.kernels.real_size
    return (
        program.inner == 1
        and program.values_item == real_item(geometry.kernels)
        and geometry.values_stride[geometry.ndim - 1] == size
        and (block.rows == 1 or geometry.values_stride[geometry.ndim - 2] == block.columns * size)
        and block.count % MAX_LANES == 0
    )


cdef inline Span largest_span(const Program* program, const Block* block, bint by_vectors) noexcept nogil:
    cdef int64_t channels = min(program.inner, GROUP)
    if by_vectors:
        return Span(0, block.count, 0, channels)
    channels = ceil_div(program.inner, ceil_div(program.inner, 256))
    return Span(0, min(BUFFER // channels, LISTED_TAPS // program.window_taps, block.count), 0, channels)


cdef void mend_specials(
    const Job* job, Scratch* scratch, int slope, Span span, const char* image, char* reals,
    bint by_vectors,
) noexcept nogil:
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Block* block = &scratch.block
    cdef int size = geometry.kernels.real_size, k, point, state, part
    cdef int wanted = INVALID | (TURNS if by_vectors else 0) | (LOSES if job.fill[0] != 0 or job.fill[1] != 0 else 0)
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
            filter_rows(geometry.kernels, &scratch.listed.taps, program.image_item, image, 1, pixel, 0, span.channels)
        weight = fill_weight(geometry, block, slope, point) if state & LOSES else 0
        for c in range(span.channels):
            part = program.is_complex and (span.channel + c) % 2
            if state & INVALID:
                set_real(size, pixel, c, job.invalid[part])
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
            list_taps(geometry, block, slope, span.first, span.count, INT64_MIN, INT64_MAX, &scratch.listed)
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
                add_products(kernels, values, reals, span.count, span.channels, scratch.sums[slope] + span.first)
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
    cdef int64_t across = geometry.values_stride[geometry.ndim - 1], size = item_size(program.image_item)
    cdef int64_t down = geometry.values_stride[geometry.ndim - 2], step = program.inner_values_stride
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
                retype_row(Row(values, across, program.values_item), block.columns, program.image_item)
        for k in range(block.specials):
            point = block.special[k]
            special = job.picks + (2 * size if block.state[point] & INVALID else 0)
            values = job.values + walk.target + point // block.columns * down + point % block.columns * across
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


cdef void store_gradient(const Job* job, Scratch* scratch) noexcept nogil:
    cdef const Geometry* geometry = &job.program.geometry
    cdef const Block* block = &scratch.block
    cdef const int64_t* strides = job.gradient_strides + 2
    cdef char* corner = job.gradient + block.item * job.gradient_strides[1]
    cdef int a, i, last = geometry.ndim - 1
    for a in range(geometry.ndim):
        corner += block.index[a] * strides[a]
    for a in range(geometry.rank):
        if geometry.kind == GRID:
            for i in range(block.count):
                scratch.sums[a][i] *= geometry.axes[a].scale
        for i in range(block.rows):
            move_row(
                double_kernels(geometry.kernels),
                Row(corner + a * job.gradient_strides[0] + i * strides[last - 1], strides[last], job.gradient_item),
                block.columns, <char*>(scratch.sums[a] + i * block.columns), 1, True,
            )


cdef void add_to_matrix(const Job* job, Scratch* scratch, double* matrix) noexcept nogil:
    """The chain rule from positions to the entries of a ``[4][4]`` matrix."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef const Block* block = &scratch.block
    cdef int rank = geometry.rank, row, a, i
    cdef double total, moment, pull, pull_moment, column, slope, divisor
    cdef Line line
    for row in range(block.rows):
        pull = pull_moment = 0
        for a in range(rank + 1):
            total, moment = (0.0, 0.0) if a < rank else (pull, pull_moment)
            line = matrix_line(geometry, &job.positions, block, min(a, rank - 1), row)
            for i in range(block.columns if a < rank else 0):
                slope, column = scratch.sums[a][row * block.columns + i], line.first + i
                if geometry.kind == PROJECTIVE and slope != 0:
                    divisor = (line.divisor_origin + line.divisor_step * column) + line.divisor_shift
                    if divisor == 0:
                        continue
                    slope /= divisor
                    divisor = slope * ((line.origin + line.step * column) + line.shift) / divisor
                    pull -= divisor
                    pull_moment -= divisor * column
                total += slope
                moment += slope * column
            if rank == 3:
                matrix[4 * a] += total * block.index[0]
            matrix[4 * a + rank - 2] += total * (block.index[rank - 2] + row)
            matrix[4 * a + rank - 1] += moment
            matrix[4 * a + rank] += total


cdef void gradient_task(const void* context, int64_t task, char* memory) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Program* program = job.program
    cdef Scratch* scratch = <Scratch*>memory
    cdef int64_t first = task % program.tasks_per_item * program.blocks_per_task, number
    cdef int a, k
    for number in range(first, min(first + program.blocks_per_task, program.geometry.blocks)):
        if not place(&program.geometry, &scratch.block, task // program.tasks_per_item, number):
            continue
        locate(&program.geometry, &job.positions, &scratch.block)
        for a in range(program.geometry.rank):
            memset(scratch.sums[a], 0, scratch.block.count * sizeof(double))
            interpolate(job, scratch, 0, a)
            for k in range(scratch.block.specials):  # even a NaN in gy must not show there
                if scratch.block.state[scratch.block.special[k]] & INVALID:
                    scratch.sums[a][scratch.block.special[k]] = 0
        if job.positions.matrices == NULL:
            store_gradient(job, scratch)
        else:
            add_to_matrix(job, scratch, <double*>job.gradient + 16 * task)


cdef inline int band_axis(const Geometry* geometry) noexcept nogil:
    cdef int a = 0
    while a + 1 < geometry.rank and geometry.axes[a].length == 1:
        a += 1
    return a


cdef void bin_task(const void* context, int64_t task, char* memory) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef Block* block = &(<Scratch*>memory).block
    cdef int64_t first = task % program.tasks_per_item * program.blocks_per_task, number
    cdef int64_t item = task // program.tasks_per_item
    cdef int a = band_axis(geometry), i
    cdef int32_t low, high
    for number in range(first, min(first + program.blocks_per_task, geometry.blocks)):
        low, high = INT32_MAX, 0
        if place(geometry, block, item, number):
            locate_axis(geometry, &job.positions, block, a)
            for i in range(block.count):
                low, high = min(low, block.start[a][i]), max(high, block.start[a][i])
            high += geometry.axes[a].window
            for i in range(block.specials):
                if block.state[block.special[i]] & TURNS:
                    low = 0
        job.bins[2 * (item * geometry.blocks + number)] = low
        job.bins[2 * (item * geometry.blocks + number) + 1] = high


cdef void scatter_by_vectors(
    const Job* job, Scratch* scratch, const Odometer* walk, int64_t band_start, int64_t band_stop
) noexcept nogil:
    cdef const Program* program = job.program
    cdef const Geometry* geometry = &program.geometry
    cdef const Kernels* kernels = geometry.kernels
    cdef const Block* block = &scratch.block
    cdef Stencil stencil = stencil_of(geometry, block, -1)
    cdef char* image = job.image + walk.source
    cdef char* values = job.values + walk.target
    cdef int size = kernels.real_size, k, point, c
    if geometry.boundary != Boundary.WRAP and is_one_run(program, block):
        kernels.scatter(&stencil, 1, values, image, band_start, band_stop)
        return
    cdef char* planes = <char*>scratch.gy
    for c in range(program.inner):
        move_values(program, block, Span(0, block.count, c, 1), values, planes + c * PITCH * size, False)
        memset(planes + (c * PITCH + block.count) * size, 0, MAX_LANES * size)
    for k in range(block.specials):
        point = block.special[k]
        if block.state[point] & TURNS:
            for c in range(program.inner):
                set_real(size, scratch.values, c, get_real(size, planes, c * PITCH + point))
                set_real(size, planes, c * PITCH + point, 0)
            list_taps(geometry, block, -1, point, 1, band_start, band_stop, &scratch.listed)
            spread_rows(kernels, &scratch.listed.taps, <char*>scratch.values, 0, image, 1, program.inner)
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
        list_taps(geometry, block, -1, span.first, span.count, band_start, band_stop, &scratch.listed)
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


cdef void scatter_task(const void* context, int64_t task, char* memory) noexcept nogil:
    """A task owns a band of rows, and visits the blocks that touch it in their one order."""
    cdef const Job* job = <const Job*>context
    cdef const Geometry* geometry = &job.program.geometry
    cdef Scratch* scratch = <Scratch*>memory
    cdef int64_t top = job.band_rows[task % job.bands], bottom = job.band_rows[task % job.bands + 1]
    cdef int64_t item = task // job.bands // job.parts, number
    cdef int64_t stride = max(geometry.axes[band_axis(geometry)].stride, 1)
    cdef const int32_t* rows
    for number in range(geometry.blocks if top < bottom else 0):
        if job.bins != NULL:
            rows = job.bins + 2 * (item * geometry.blocks + number)
            if rows[0] >= bottom or rows[1] <= top:
                continue
        if place(geometry, &scratch.block, item, number):
            locate(geometry, &job.positions, &scratch.block)
            scatter_block(job, scratch, task // job.bands % job.parts, top * stride, bottom * stride)


cdef class Sampler:
    """A plan and its blocking, ready to run."""

    cdef Program program
    cdef readonly object blocking  # owns the polynomials
    cdef readonly int64_t blocks, tasks, band_length, scratch

    def __init__(self, plan, blocking) -> None:
        cdef Program* program = &self.program
        cdef int d
        self.blocking, self.scratch = blocking, sizeof(Scratch)
        self.describe(plan, blocking)
        program.image_item, program.values_item = item_of(plan.image_dtype), item_of(plan.values_dtype)
        program.is_complex = plan.is_complex
        program.items, program.item_image_stride, program.item_values_stride = plan.items[:3]
        program.inner, program.inner_values_stride = blocking.inner.length, blocking.inner.values
        program.outer_ndim = len(blocking.outer)
        for d in range(program.outer_ndim):
            program.outer[d] = blocking.outer[d][:3]
        program.window_taps, program.reach = 1, INT64_MAX
        for d in range(program.geometry.rank):
            program.window_taps *= program.geometry.axes[d].window
        if program.image_item % SWAPPED <= F16 or program.inner > 1 or not blocking.reads_runs:
            program.reach = blocking.last_window - OVERREAD
        program.blocks_per_task = blocking.blocks_per_task
        program.tasks_per_item = ceil_div(program.geometry.blocks, program.blocks_per_task)
        self.blocks = program.items * program.geometry.blocks
        self.tasks = program.items * program.tasks_per_item
        self.band_length = program.geometry.axes[band_axis(&program.geometry)].length

    cdef describe(self, plan, blocking):
        cdef Geometry* geometry = &self.program.geometry
        cdef SpatialAxis* axis
        cdef int a, d, w
        rule = plan.sampling
        geometry.kernels = kernels_for(plan.arithmetic)
        geometry.rank, geometry.taps = len(plan.spatial), rule.method.taps
        geometry.kind = (LISTED, GRID, AFFINE, PROJECTIVE)[blocking.kind]
        geometry.snap = 0 if geometry.kind == LISTED else SNAP
        geometry.boundary = <Boundary><int>BOUNDARIES.index(rule.boundary)
        geometry.ties = <Ties><int>TIES.index(rule.ties)
        geometry.is_spline, geometry.has_short_offsets = blocking.is_spline, blocking.has_short_offsets
        geometry.weightings, geometry.slots = len(blocking.weightings[0]), blocking.slots
        geometry.ndim = len(blocking.points)
        geometry.block_rows, geometry.block_columns = blocking.rows, blocking.columns
        geometry.depth = blocking.depth
        geometry.across = ceil_div(blocking.points[geometry.ndim - 1].length, geometry.block_columns)
        geometry.panels = ceil_div(blocking.points[geometry.ndim - 2].length, geometry.block_rows * geometry.depth)
        geometry.blocks = geometry.depth * geometry.across * geometry.panels
        for d in range(geometry.ndim):
            geometry.length[d], geometry.values_stride[d] = blocking.points[d].length, blocking.points[d].values
            geometry.blocks *= geometry.length[d] if d < geometry.ndim - 2 else 1
        for a in range(geometry.rank):
            axis = &geometry.axes[a]
            axis.length, axis.stride = blocking.spatial[a][:2]
            axis.window = min(axis.length, geometry.taps)
            for w in range(geometry.weightings):
                rows, is_linear, total = blocking.weightings[a][w]
                axis.weightings[w] = Weighting(<double*>pointer(rows), rows.shape[1], is_linear, total)
            if plan.coords_dtypes:
                axis.coords_item, axis.coords_item_stride = item_of(plan.coords_dtypes[a]), plan.items.coords[a]
                axis.scale, axis.offset = blocking.grid[a] if blocking.grid else (1, 0)
                for d in range(geometry.ndim):
                    axis.coords_stride[d] = blocking.points[d].coords[a]

    cdef Job job_for(self, image, positions, values, fill) except *:
        """`positions` is a tuple of coordinates, or C-ordered float64 matrices."""
        cdef Job job
        cdef int a
        memset(&job, 0, sizeof(job))
        job.program, job.image, job.values, job.parts = &self.program, pointer(image), pointer(values), 1
        job.fill = fill.real, fill.imag
        if isinstance(positions, tuple):
            for a in range(len(positions)):
                job.positions.coords[a] = pointer(positions[a])
        else:
            job.positions.matrices = <double*>pointer(positions)
        return job

    def gather(self, image, positions, values, fill, picks, int64_t parts, int threads) -> None:
        cdef Job job = self.job_for(image, positions, values, fill)
        job.parts = parts
        job.invalid[0] = job.invalid[1] = job.fill[0] if self.program.values_item % SWAPPED < F16 else NAN
        if picks is not None:
            job.picks = pointer(picks)
        run(gather_task, &job, self.tasks * parts, threads, self.scratch)

    def differentiate(self, image, positions, values, fill, gradient, strides, int threads) -> None:
        """For matrices, `gradient` is a zeroed 4 by 4 float64 sum for each task."""
        cdef Job job = self.job_for(image, positions, values, fill)
        job.gradient, job.gradient_item = pointer(gradient), item_of(gradient.dtype)
        job.gradient_strides = <int64_t*>pointer(strides)
        run(gradient_task, &job, self.tasks, threads, self.scratch)

    def bin(self, positions, bins, int threads) -> None:
        cdef Job job = self.job_for(bins, positions, bins, 0)
        job.bins = <int32_t*>pointer(bins)
        run(bin_task, &job, self.tasks, threads, self.scratch)

    def scatter(self, image, positions, values, int64_t parts, band_rows, bins, int threads) -> None:
        """Adds to `image`."""
        cdef Job job = self.job_for(image, positions, values, 0)
        job.parts, job.bands, job.band_rows = parts, len(band_rows) - 1, <int64_t*>pointer(band_rows)
        if bins is not None:
            job.bins = <int32_t*>pointer(bins)
        run(scatter_task, &job, self.program.items * parts * job.bands, threads, self.scratch)
