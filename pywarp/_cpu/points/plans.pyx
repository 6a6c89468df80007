"""From a spec and its arrays to blocks and panels of points. None of it depends on threads."""

from libc.math cimport ceil, fabs
from libc.stdint cimport INT32_MAX, INT64_MAX, int64_t
from libc.stdlib cimport llabs
from libc.string cimport memset

from ..common.boundaries cimport CUT
from ..common.formats cimport copies_raw, element_size, is_floating, read_element, real_size_for
from ..common.machine cimport Kernel, ceil_div, describe_kernel, kernels_for, pointer
from ..common.panels cimport PANEL_BUDGET, even_parts, panel_lines
from ..common.specs cimport AxisSpec, Spec, describe_spec, write_fill
from ..common.strided cimport Strided, describe, write_number
from ..common.vector cimport (
    AFFINE, BLOCK, BOOL, EDGE, F16, F32, FIELD, GRID, HALVES_AWAY, I16, MOST_TILE_STEPS, NEARBY,
    OVERREAD, PROJECTIVE, ROUND_DOWN, STREAM_AHEAD, SWAPPED, TIES_UP, U8, U16,
)
from .types cimport Channels, Geometry, Job, Program, SpatialAxis, Weighting, changes_taps

import numpy as np

from ..._core import fills


cdef enum:
    WORK_PER_TASK = 20_000
    MOST_SUMS = 4096  # about so many tasks at most share an item's gradient, each with its own sum
    TILE_COLUMNS = 256  # narrower tiles gain under a steep turn, and lose more under none
    SCATTER_COLUMNS = 128  # longer blocks straddle more bands, each of which must locate them
    ALIASING_PITCH = 2048  # bytes; such rows share two sets of L1, which hold 16 to 24 of them
    STAGED_COLUMNS = 32  # a square block copies the least
    TILED_ROWS = 64
    LEAST_TILED = 8192  # pixels
    LEAST_BLENDED = 100  # pixels along a side. On fewer, too many steps touch an edge
    ROWS_AHEAD = 3  # the best of a broad optimum
    MOST_DIRECT_CHANNELS = 4  # with more planes, it pays to locate each point only once

cdef double STEEP = 0.45  # rows of the image to a column of the output


cdef int describe_operands(spec, image, geometry, values, Operands* operands) except -1:
    cdef int a
    describe(image, &operands.image)
    describe(values, &operands.values)
    describe_spec(spec, &operands.spec)
    cdef int listed = operands.spec.rank * (operands.spec.kind < AFFINE)
    for a in range(listed):
        describe(geometry[a], &operands.coords[a])
    operands.matrices.data = NULL
    if len(geometry) > listed:
        describe(geometry[listed], &operands.matrices)
    if operands.spec.rounds_away and not is_floating(operands.values.format):
        operands.values.format += HALVES_AWAY
    return 0


cdef object describe_fill(points, image, Operands* operands, Job* job):
    """Returns what must outlive the job."""
    cdef const Spec* spec = &operands.spec
    cdef int format = operands.values.format, size = element_size(format), k
    cdef int64_t i
    job.fills_invalid = spec.fills_undefined > 0 or spec.fills_undefined and not is_floating(format)
    if not spec.has_colour:
        job.fills, job.raw_fills, job.fill_mask = &operands.fills[0], &operands.raw_fills[0], 1
        for k in range(2):
            operands.fills[k] = spec.fill[k & operands.image.is_complex]
            write_fill(spec, k & operands.image.is_complex, format, operands.raw_fills + k * size)
        job.has_fill = operands.fills[0] != 0 or operands.fills[1] != 0
        return None
    parts = fills.by_channel(points.fill, image, points.axes, points.items)
    reals, raw = parts.astype(np.float64), np.empty(len(parts) * size, np.uint8)
    job.fills, job.raw_fills = <const double*>pointer(reals), pointer(raw)
    job.fill_mask, job.has_fill = -1, True
    for i, part in enumerate(parts.tolist()):
        write_number(format, <char*>job.raw_fills + i * size, part)
    return reals, raw


cdef int describe_axes(const Operands* operands, Program* program) except -1:
    cdef Geometry* geometry = &program.geometry
    cdef const Spec* spec = &operands.spec
    cdef const AxisSpec* own
    cdef SpatialAxis* axis
    cdef Kernel kernel
    cdef int a, d, order
    geometry.frame.rounding = ROUND_DOWN if geometry.taps > 1 else TIES_UP + spec.ties
    geometry.snap, geometry.is_cut = spec.snap, False
    for a in range(geometry.rank):
        axis = &geometry.axes[a]
        own = &spec.axes[a]
        axis.length, axis.window = own.length, min(own.length, geometry.taps)
        axis.stride = operands.image.stride[own.axis] if axis.length > 1 else 0
        axis.boundary, axis.position_map, axis.tail = own.boundary, own.position_map, own.tail
        axis.scale, axis.offset = own.scale, own.offset
        axis.first_output, axis.first_input = own.first_output, own.first_input
        geometry.is_cut |= axis.position_map == CUT
        geometry.frame.last[a], geometry.frame.stride[a] = axis.length - geometry.taps, axis.stride
        for d in range(geometry.weightings):
            order = 1 if d else own.order
            describe_kernel(<object>spec.method, order, geometry.kernels.real_size, False, &kernel)
            axis.weightings[d] = Weighting(
                kernel.polynomials, kernel.terms, kernel.is_linear, order == 0
            )
            geometry.is_halfway = kernel.is_halfway
    return 0


cdef inline int64_t stride_from_end(const Strided* array, int back) noexcept nogil:
    """As NumPy broadcasts."""
    cdef int d = array.ndim - back
    return array.stride[d] if d >= 0 and array.shape[d] > 1 else 0


cdef void add_points(
    Geometry* geometry, int64_t length, int64_t values, const int64_t* coords
) noexcept nogil:
    """Listed points merge where they are regular in every array."""
    cdef int d = geometry.ndim, a
    cdef bint is_listed = geometry.kind <= GRID
    cdef bint merges = is_listed and d and geometry.values_stride[d - 1] == values * length
    if is_listed and length == 1:
        return
    for a in range(geometry.rank if merges else 0):
        merges &= geometry.axes[a].coords_stride[d - 1] == coords[a] * length
    d -= merges
    geometry.length[d] = length * geometry.length[d] if merges else length
    geometry.values_stride[d], geometry.ndim = values, d + 1
    for a in range(geometry.rank):
        geometry.axes[a].coords_stride[d] = coords[a]


cdef void describe_points(const Operands* operands, Program* program) noexcept nogil:
    cdef Geometry* geometry = &program.geometry
    cdef bint per_item = operands.spec.per_item
    cdef int count = operands.spec.point_count, a, d, k
    cdef int listed = geometry.rank * (geometry.kind < AFFINE)
    cdef int64_t[3] coords = [0, 0, 0]
    program.items = operands.values.shape[0] if per_item else 1
    program.images = operands.image.shape[0] if per_item else 1
    program.item_image_stride = operands.image.stride[0] * (program.images > 1)
    program.item_values_stride = operands.values.stride[0] * per_item
    for a in range(listed):
        geometry.axes[a].coords_format = operands.coords[a].format
        geometry.axes[a].coords_item_stride = stride_from_end(&operands.coords[a], count + 1)
    geometry.ndim = 0
    for k in range(count):
        d = operands.spec.point_axes[k]
        for a in range(listed):
            coords[a] = stride_from_end(&operands.coords[a], count - k)
        add_points(geometry, operands.values.shape[d], operands.values.stride[d], coords)
    while geometry.ndim < 2:  # a block has rows and columns
        for d in range(geometry.ndim, -1, -1):
            geometry.length[d] = geometry.length[d - 1] if d else 1
            geometry.values_stride[d] = geometry.values_stride[d - 1] if d else 0
            for a in range(listed):
                geometry.axes[a].coords_stride[d] = (
                    geometry.axes[a].coords_stride[d - 1] if d else 0
                )
        geometry.ndim += 1
    geometry.row_stride = geometry.values_stride[geometry.ndim - 2]
    geometry.column_stride = geometry.values_stride[geometry.ndim - 1]


cdef void describe_channels(const Operands* operands, Program* program) noexcept nogil:
    """Outermost in the image first. Those that are adjacent there are the inner ones."""
    cdef const Strided* image = &operands.image
    cdef Channels* outer = program.outer
    cdef Channels dim
    cdef int size = element_size(image.format), count = 0, d, k
    cdef int first = operands.spec.per_item, in_values = first
    cdef int64_t spatial = 0, points = 0
    for d in range(operands.spec.rank):
        spatial |= <int64_t>1 << operands.spec.axes[d].axis
    for d in range(operands.spec.point_count):
        points |= <int64_t>1 << operands.spec.point_axes[d]
    for d in range(first, image.ndim):
        if spatial >> d & 1:
            continue
        while points >> in_values & 1:
            in_values += 1
        dim = Channels(image.shape[d], image.stride[d], operands.values.stride[in_values])
        in_values, k = in_values + 1, count
        if dim.length > 1:
            while k and llabs(outer[k - 1].image) < llabs(dim.image):
                outer[k], k = outer[k - 1], k - 1
            outer[k], count = dim, count + 1
    if image.is_complex:
        outer[count], count = Channels(2, size, element_size(operands.values.format)), count + 1
    k = 0
    for d in range(count):
        dim = outer[d]
        if k and outer[k - 1].image == dim.image * dim.length and (
            outer[k - 1].values == dim.values * dim.length
        ):
            k -= 1
            dim.length *= outer[k].length
        outer[k], k = dim, k + 1
    program.inner, program.inner_values_stride = 1, 0
    if k and outer[k - 1].image == size:
        k -= 1
        program.inner, program.inner_values_stride = outer[k].length, outer[k].values
    if not k:
        outer[0], k = Channels(1, 0, 0), 1
    program.outer_ndim = k


cdef void order_axes(Program* program) noexcept nogil:
    """A stencil's last slot is the axis of least stride, and the reach depends on what it reads."""
    cdef Geometry* geometry = &program.geometry
    cdef const SpatialAxis* axes = geometry.axes
    cdef int* slots = geometry.slots
    cdef int size = element_size(program.image_format), a, k
    cdef int64_t span = 0
    slots[0] = slots[1] = slots[2] = -1
    program.window_taps, program.last_start, program.reach = 1, 0, INT64_MAX
    for a in range(geometry.rank):
        k = 3 - geometry.rank + a
        while k > 3 - geometry.rank and 0 < llabs(axes[slots[k - 1]].stride) < (
            llabs(axes[a].stride) or INT64_MAX
        ):
            slots[k], k = slots[k - 1], k - 1
        slots[k] = a
        program.window_taps *= axes[a].window
        program.last_start += max(axes[a].stride * (axes[a].length - axes[a].window), 0)
        span += llabs(axes[a].stride) * axes[a].length
    geometry.frame.is_small = span <= INT32_MAX
    # The vector kernels read even runs of floats whole, and so nothing beyond them.
    cdef bint reads_runs = axes[slots[2]].stride == size and axes[slots[2]].window % 2 == 0
    if program.image_format % SWAPPED <= F16 or program.inner > 1 or not reads_runs:
        program.reach = max(program.item_image_stride * (program.items - 1), 0)
        program.reach += program.last_start - OVERREAD


cdef bint can_be_direct(const Program* program, int64_t channels) noexcept nogil:
    """Whether the arrays are laid out as the fused kernels need."""
    cdef const Geometry* geometry = &program.geometry
    cdef const SpatialAxis* down = &geometry.axes[0]
    cdef const SpatialAxis* across = &geometry.axes[1]
    cdef int64_t size = element_size(program.image_format), pixel = program.inner * size
    cdef int64_t width = geometry.length[geometry.ndim - 1]
    cdef int a
    if geometry.rank != 2 or not geometry.kernels.lanes:
        return False
    if geometry.kind == GRID and channels > 1:  # it is costly to locate for each plane
        return False
    for a in range(2):
        if changes_taps(geometry, a):
            return False
    return (
        (not geometry.weightings or down.weightings[0].is_linear and across.weightings[0].is_linear)
        and program.image_format == program.values_format % HALVES_AWAY
        and channels <= MOST_DIRECT_CHANNELS
        and across.stride == geometry.column_stride == pixel <= 16
        and (program.inner == 1 or program.inner_values_stride == size)
        and (  # listed points are taken as one row
            geometry.kind >= AFFINE or geometry.length[geometry.ndim - 2] == 1
            or geometry.row_stride == width * pixel
        )
        and width >= 16
        and min(down.length, across.length) >= (LEAST_BLENDED if geometry.weightings else 16)
        and across.length * pixel <= down.stride < 2**30 // down.length
    )


cdef bint can_be_tiled(const Program* program, const Strided* matrices) noexcept nogil:
    """Whether the arrays are Tiles of simd/kernels.h. The first matrix speaks for them all."""
    cdef const Geometry* geometry = &program.geometry
    cdef int format = program.image_format, a
    cdef const char* row
    if geometry.kind != AFFINE or geometry.rank != 2 or geometry.kernels.sample_tiles == NULL:
        return False
    for a in range(2):
        row = matrices.data + a * stride_from_end(matrices, 2)
        if geometry.axes[a].length >= NEARBY or changes_taps(geometry, a) or not (
            fabs(read_element(matrices.format, row))
            + fabs(read_element(matrices.format, row + stride_from_end(matrices, 1)))
            < MOST_TILE_STEPS
        ):
            return False
    return (
        (
            geometry.taps > 1 and not geometry.is_halfway and format in (F32, U8, U16, I16)
            and geometry.kernels.real_size == 4
            if geometry.weightings else element_size(format) <= 4 and format != BOOL
        )
        and format == program.values_format and program.inner == 1
        and geometry.axes[1].stride == geometry.column_stride == element_size(format)
        and geometry.length[0] >= 3 and geometry.length[1] >= 8
    )


cdef bint can_be_by_cells(const Program* program) noexcept nogil:
    """Whether the image is a Lattice of simd/kernels.h."""
    cdef const Geometry* geometry = &program.geometry
    cdef const SpatialAxis* axis
    cdef int a
    if geometry.rank == 1 or geometry.kernels.sample_cells == NULL or not geometry.weightings:
        return False
    for a in range(geometry.rank):
        axis = &geometry.axes[a]
        if not (
            axis.weightings[0].is_linear and 2 <= axis.length < NEARBY
            and (axis.boundary <= EDGE or axis.position_map == CUT)
            and (geometry.kind != FIELD or geometry.length[a] < NEARBY)
        ):
            return False
    return (
        program.image_format == F32 and geometry.axes[geometry.slots[2]].stride == 4
        and geometry.frame.is_small and program.inner == 1 and geometry.kind != PROJECTIVE
    )


cdef void cut_blocks(Program* program, Purpose purpose, bint is_steep) noexcept nogil:
    cdef Geometry* geometry = &program.geometry
    cdef const SpatialAxis* last = &geometry.axes[geometry.rank - 1]
    cdef int64_t height = geometry.length[geometry.ndim - 2]
    cdef int64_t width = geometry.length[geometry.ndim - 1]
    cdef int64_t channels = program.inner, most_columns = BLOCK, others = 1, steepest = 0, panels
    cdef int d
    for d in range(program.outer_ndim):
        channels *= program.outer[d].length
    for d in range(geometry.ndim - 2):
        others *= geometry.length[d]
    # Tiles find their positions anew for each plane, which many small planes do not repay.
    program.is_tiled &= (
        channels <= MOST_DIRECT_CHANNELS or last.length * geometry.axes[0].length >= LEAST_TILED
    )
    program.is_direct = purpose == GATHERING and can_be_direct(program, channels)
    cdef bint is_fused = program.is_direct and geometry.kind >= AFFINE
    program.is_by_cells = (
        not is_fused and channels <= MOST_DIRECT_CHANNELS and can_be_by_cells(program)
    )
    program.is_staged = is_fused and is_steep and geometry.axes[0].stride % ALIASING_PITCH == 0
    if is_fused or program.is_tiled:
        most_columns = STAGED_COLUMNS if program.is_staged else TILE_COLUMNS
    elif purpose == SCATTERING and geometry.kind >= AFFINE:
        most_columns = SCATTER_COLUMNS
    geometry.block_columns = even_parts(width, most_columns, 16)
    geometry.block_rows = min(BLOCK // geometry.block_columns, height)
    cdef double plane = last.length * (last[-1].length if geometry.rank > 1 else 1)
    cdef double line = channels * (plane / height + <double>geometry.taps * geometry.taps * width)
    geometry.depth = 1 if is_fused else max(
        panel_lines(height, line, PANEL_BUDGET) // geometry.block_rows, 1
    )
    if program.is_tiled:  # a task is then one column of blocks, which the kernel tries whole
        geometry.block_rows = BLOCK // geometry.block_columns // 4 * 4
        # An even number of equal panels, so that two threads can share a small image.
        panels = 2 * ceil_div(height, 2 * TILED_ROWS) if height > TILED_ROWS else 1
        geometry.depth = ceil_div(height, panels * geometry.block_rows)
    # Blocks of a volume follow one another along the axis that is adjacent in the image.
    geometry.planes_first = geometry.kind > GRID and geometry.rank == 3 and geometry.slots[2] == 0
    geometry.across = ceil_div(width, geometry.block_columns)
    geometry.panels = ceil_div(height, geometry.block_rows * geometry.depth)
    geometry.blocks = geometry.depth * geometry.across * geometry.panels * others
    for d in range(geometry.rank):
        if llabs(geometry.axes[d].stride) > llabs(steepest):
            steepest = geometry.axes[d].stride
    program.image_ahead, program.values_ahead = ROWS_AHEAD * steepest, STREAM_AHEAD
    d = program.outer_ndim - 1
    if program.outer[d].length > 1:
        program.image_ahead, program.values_ahead = program.outer[d].image, program.outer[d].values
    cdef double each = geometry.rank + channels * (0.3 + 0.2 * program.window_taps)
    cdef double least_task = WORK_PER_TASK
    program.item_points = others * height * width
    if purpose == DIFFERENTIATING:
        each *= 3
        least_task = max(least_task, each * program.item_points / MOST_SUMS)
    program.blocks_per_task = <int64_t>ceil(
        least_task / (each * geometry.block_rows * geometry.block_columns)
    )
    if program.is_tiled:
        program.blocks_per_task = geometry.depth
        each = 0.1 * channels * max(program.window_taps, 3)
    program.tasks_per_item = ceil_div(geometry.blocks, program.blocks_per_task)
    program.work = each * program.items * program.item_points


cdef bint divides(const Strided* matrices, int64_t items) noexcept nogil:
    """Whether any has a last row that matters."""
    cdef int rank = matrices.shape[matrices.ndim - 1] - 1, k
    cdef const char* row = matrices.data + rank * stride_from_end(matrices, 2)
    cdef int64_t _
    for _ in range(items if matrices.shape[matrices.ndim - 2] > rank else 0):
        for k in range(rank + 1):
            if read_element(matrices.format, row + k * stride_from_end(matrices, 1)) != (k == rank):
                return True
        row += stride_from_end(matrices, 3)
    return False


cdef int plan_points(
    const Operands* operands, Purpose purpose, bint in_float64, Program* program, Job* job
) except -1:
    cdef Geometry* geometry = &program.geometry
    cdef const Strided* matrices = &operands.matrices
    cdef int image = operands.image.format, values = operands.values.format, a
    cdef const Spec* spec = &operands.spec
    cdef bint is_steep = False
    geometry.kernels = kernels_for(8 if in_float64 else real_size_for(image, values))
    geometry.rank, geometry.taps, geometry.kind = spec.rank, spec.taps, spec.kind
    geometry.frame.rank, geometry.frame.before = geometry.rank, (geometry.taps - 1) // 2
    geometry.weightings = 1 + (purpose == DIFFERENTIATING)
    if purpose == GATHERING and geometry.taps == 1 and not spec.has_derivative:
        geometry.weightings = not copies_raw(image, values)
        values = values if geometry.weightings else values % HALVES_AWAY
    program.image_format, program.values_format = image, values
    program.is_complex = operands.image.is_complex
    program.is_centred = (purpose == DIFFERENTIATING or spec.has_derivative) and spec.is_normalised
    describe_axes(operands, program)
    describe_points(operands, program)
    describe_channels(operands, program)
    order_axes(program)

    memset(job, 0, sizeof(Job))
    job.program, job.image, job.values, job.parts = (
        program, operands.image.data, operands.values.data, 1
    )
    for a in range(geometry.rank if geometry.kind < AFFINE else 0):
        job.positions.coords[a] = operands.coords[a].data
    geometry.matrix_rows, geometry.divides = 0, False
    if matrices.data != NULL:
        geometry.matrix_rows = matrices.shape[matrices.ndim - 2]
        geometry.divides = divides(matrices, program.items)
        if geometry.kind == PROJECTIVE and not geometry.divides:
            geometry.kind = AFFINE
        job.positions.matrices, job.positions.matrix_format = matrices.data, matrices.format
        for a in range(3):
            job.positions.matrix_strides[a] = stride_from_end(matrices, 3 - a)
        # Each item may have its own matrix, but the first must speak for them all.
        is_steep = geometry.kind == AFFINE and STEEP < fabs(
            read_element(matrices.format, matrices.data + job.positions.matrix_strides[2])
        )
    program.is_tiled = (
        purpose == GATHERING and not spec.has_derivative and can_be_tiled(program, matrices)
    )
    cut_blocks(program, purpose, is_steep and not program.is_tiled)
    return 0
