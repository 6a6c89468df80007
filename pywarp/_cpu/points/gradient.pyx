"""Gradients by positions: a gather with the slopes' weights, then the chain rule."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ..common.formats cimport real
from ..common.machine cimport double_kernels
from ..common.positions cimport matrix_sum, row_sum
from .cells cimport has_whole_steps, slope_cells
from .gather cimport interpolate
from .locate cimport begin_task, displace, locate, place, weigh
from .types cimport INVALID, Block, Geometry, Job, Program, Scratch
from ..common.rows cimport Row, load_row, move_row
from ..common.vector cimport F32, FIELD, GRID, PITCH, Patch


cdef inline bint has_whole_rows(const Geometry* geometry, const Block* block) noexcept nogil:
    """So that its gradient is one run."""
    return block.rows == 1 or block.columns == geometry.length[geometry.ndim - 1]


ctypedef fused slope:  # which may be another type than `real`
    float
    double


cdef inline void store_grid_points(
    const Geometry* geometry, const slope* slopes, int n, real* target, int rank
) noexcept nogil:
    """A grid has its axes last, and reversed. A literal `rank` lets the compiler vectorise."""
    cdef slope[3] scale
    cdef int64_t pitch = PITCH * sizeof(double) // sizeof(slope), i
    cdef int a
    for a in range(rank):
        scale[a] = <slope>geometry.axes[rank - 1 - a].scale
    for i in range(n):
        for a in range(rank):
            target[i * rank + a] = <real>(slopes[(rank - 1 - a) * pitch + i] * scale[a])


cdef void store_grid(
    const Job* job, const Block* block, const slope* slopes, real* first_axis
) noexcept nogil:
    """`slopes` has the room of PITCH doubles for each axis."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef int rows = 1 if has_whole_rows(geometry, block) else block.rows, row
    cdef int n = block.count // rows
    for row in range(rows):
        if geometry.rank == 2:
            store_grid_points(geometry, slopes + row * n, n, first_axis - 1, 2)
        else:
            store_grid_points(geometry, slopes + row * n, n, first_axis - 2, 3)
        first_axis = <real*>(<char*>first_axis + job.gradient_strides[geometry.ndim])


cdef inline char* gradient_at(const Job* job, const Block* block) noexcept nogil:
    cdef char* corner = job.gradient + block.item * job.gradient_strides[1]
    cdef int d
    for d in range(job.program.geometry.ndim):
        corner += block.index[d] * job.gradient_strides[2 + d]
    return corner


cdef void store_gradient(const Job* job, Scratch* scratch) noexcept nogil:
    cdef const Geometry* geometry = &job.program.geometry
    cdef const Block* block = &scratch.block
    cdef const int64_t* strides = job.gradient_strides + 2
    cdef char* corner = gradient_at(job, block)
    cdef int a, i, last = geometry.ndim - 1
    if geometry.kind == GRID:
        if job.gradient_format == F32:
            store_grid(job, block, <double*>scratch.sums, <float*>corner)
        else:
            store_grid(job, block, <double*>scratch.sums, <double*>corner)
        return
    for a in range(geometry.rank):
        for i in range(block.rows):
            move_row(
                double_kernels(geometry.kernels),
                Row(
                    corner + a * job.gradient_strides[0] + i * strides[last - 1], strides[last],
                    job.gradient_format,
                ),
                block.columns, <char*>(scratch.sums[a] + i * block.columns), 1, True,
            )


cdef void apply_row(
    const Geometry* geometry, const Block* block, int a, double* sums
) noexcept nogil:
    """A row of the matrix at each point. Under a field, `displaced` must hold what it takes."""
    cdef Patch patch = block.patch
    cdef int row, i
    if geometry.kind == FIELD:
        for i in range(block.count):
            sums[i] = row_sum(block.field.matrix[a], &block.displaced[0][i], PITCH, geometry.rank)
        return
    for row in range(patch.rows):
        for i in range(patch.columns):
            sums[i] = matrix_sum(&patch, a, row, i)
        sums += patch.columns


cdef void divide_slopes(const Geometry* geometry, Scratch* scratch) noexcept nogil:
    """From slopes by a projection's positions to those by its numerators and its denominator."""
    cdef double[PITCH] divisors, positions
    cdef double* pulls = scratch.sums[geometry.rank]
    cdef double* slopes
    cdef int n = scratch.block.count, a, i
    cdef double pull
    memset(pulls, 0, n * sizeof(double))
    if geometry.divides:
        apply_row(geometry, &scratch.block, geometry.rank, divisors)
    for a in range(geometry.rank):
        slopes = scratch.sums[a]
        apply_row(geometry, &scratch.block, a, positions)
        for i in range(n if geometry.divides else 0):
            slopes[i] = slopes[i] / divisors[i] if slopes[i] != 0 and divisors[i] != 0 else 0
            positions[i] /= divisors[i]
        for i in range(n):
            pull = positions[i]
            pulls[i] -= slopes[i] * (pull if slopes[i] != 0 else 0)  # it may have overflowed


cdef void turn_slopes(const Geometry* geometry, Scratch* scratch) noexcept nogil:
    """From slopes by the matrix's rows to those by the field."""
    cdef double[3][PITCH] turned
    cdef int n = scratch.block.count, a, k, i
    cdef double entry
    for k in range(geometry.rank):
        memset(turned[k], 0, n * sizeof(double))
        for a in range(geometry.rank + geometry.divides):
            entry = scratch.block.field.matrix[a][k]
            for i in range(n if entry != 0 else 0):
                turned[k][i] += entry * scratch.sums[a][i]
    for k in range(geometry.rank):
        memcpy(scratch.sums[k], turned[k], n * sizeof(double))


cdef void add_displaced(const Geometry* geometry, Scratch* scratch, double* matrix) noexcept nogil:
    """As add_to_matrix, under a field."""
    cdef int n = scratch.block.count, rank = geometry.rank, a, k, i, j
    cdef double[8] totals  # several, so that the additions need not wait
    cdef double[PITCH] levers
    cdef double lever
    for a in range(geometry.matrix_rows):
        memset(scratch.sums[a] + n, 0, sizeof(totals))
    memset(&levers[n], 0, sizeof(totals))
    for k in range(rank + 1):
        for i in range(n):
            lever = scratch.block.displaced[k][i] if k < rank else 1
            levers[i] = lever if lever - lever == 0 else 0  # such a point has no slope
        for a in range(geometry.matrix_rows):
            memset(totals, 0, sizeof(totals))
            for i in range((n + 7) >> 3):
                for j in range(8):
                    totals[j] += scratch.sums[a][8 * i + j] * levers[8 * i + j]
            for j in range(8):
                matrix[4 * a + k] += totals[j]


cdef void add_to_matrix(const Geometry* geometry, Scratch* scratch, double* matrix) noexcept nogil:
    """The chain rule from each row's sum to the entries of a ``[4][4]`` matrix."""
    cdef const Block* block = &scratch.block
    cdef int rank = geometry.rank, row, a, i, k
    cdef double[4] totals, moments, columns  # several, so that the additions need not wait
    cdef const double* slopes
    cdef double total, moment
    for a in range(geometry.matrix_rows):
        for row in range(block.rows):
            slopes = scratch.sums[a] + row * block.columns
            for k in range(4):
                totals[k], moments[k], columns[k] = 0, 0, k
            for i in range(block.columns // 4):
                for k in range(4):
                    totals[k] += slopes[4 * i + k]
                    moments[k] += slopes[4 * i + k] * columns[k]
                    columns[k] += 4
            total = (totals[0] + totals[1]) + (totals[2] + totals[3])
            moment = (moments[0] + moments[1]) + (moments[2] + moments[3])
            for i in range(block.columns // 4 * 4, block.columns):
                total += slopes[i]
                moment += slopes[i] * i
            if rank == 3:
                matrix[4 * a] += total * block.index[0]
            if rank > 1:
                matrix[4 * a + rank - 2] += total * (block.patch.top + row)
            matrix[4 * a + rank - 1] += moment + total * block.patch.left
            matrix[4 * a + rank] += total


cdef void chain(const Job* job, Scratch* scratch, double* matrix) noexcept nogil:
    """From the slopes by a block's positions to the gradient by the geometry."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef bint is_field = geometry.kind == FIELD
    if is_field and (job.by_matrix or geometry.divides):
        scratch.block.field.matrix_rows = 0
        displace(geometry, &scratch.block)
    if geometry.divides or job.by_matrix and geometry.matrix_rows > geometry.rank:
        divide_slopes(geometry, scratch)
    if not job.by_matrix:
        if geometry.matrix_rows:
            turn_slopes(geometry, scratch)
        store_gradient(job, scratch)
    elif is_field:
        add_displaced(geometry, scratch, matrix)
    else:
        add_to_matrix(geometry, scratch, matrix)


cdef bint differentiate_cells(const Job* job, Scratch* scratch, double* matrix) noexcept nogil:
    cdef const Geometry* geometry = &job.program.geometry
    cdef const Block* block = &scratch.block
    cdef bint stays_narrow = not geometry.matrix_rows and job.gradient_format == F32
    cdef bint in_place = (
        stays_narrow and geometry.kind != GRID and has_whole_steps(block)
        and has_whole_rows(geometry, block)
    )
    cdef char* slopes[3]
    cdef int a
    for a in range(geometry.rank):
        slopes[a] = <char*>scratch.centres[a]
        if in_place:
            slopes[a] = gradient_at(job, block) + a * job.gradient_strides[0]
    if not slope_cells(job, scratch, slopes):
        return False
    if stays_narrow and geometry.kind == GRID:
        store_grid(job, block, <float*>scratch.centres, <float*>gradient_at(job, block))
    elif not in_place:
        for a in range(geometry.rank):
            load_row(
                double_kernels(geometry.kernels), Row(slopes[a], 4, F32), block.count,
                <char*>scratch.sums[a], 1,
            )
        chain(job, scratch, matrix)
    return True


cdef void gradient_task(const void* context, int64_t task, char* memory) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Program* program = job.program
    cdef Scratch* scratch = <Scratch*>memory
    cdef double* matrix = <double*>job.gradient + 16 * task
    task += job.first_task
    cdef int64_t first = task % program.tasks_per_item * program.blocks_per_task, number
    cdef int64_t item = task // program.tasks_per_item
    cdef int a, k
    begin_task(&scratch.block, job.has_fill)
    for number in range(first, min(first + program.blocks_per_task, program.geometry.blocks)):
        if not place(&program.geometry, &job.positions, &scratch.block, item, number):
            continue
        if program.is_by_cells and differentiate_cells(job, scratch, matrix):
            continue
        locate(&program.geometry, &scratch.block)
        for a in range(program.geometry.rank):
            memset(scratch.sums[a], 0, scratch.block.count * sizeof(double))
        weigh(&program.geometry, &scratch.block)
        interpolate(job, scratch, 0, True)
        for a in range(program.geometry.rank):
            for k in range(scratch.block.specials):  # even a NaN in gy must not show there
                if scratch.block.state[scratch.block.special[k]] & INVALID:
                    scratch.sums[a][scratch.block.special[k]] = 0
        chain(job, scratch, matrix)
