"""Gradients by positions: a gather with the slopes' weights, then the chain rule."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from ..common.formats cimport real
from ..common.machine cimport double_kernels
from ..common.positions cimport matrix_sum
from .gather cimport interpolate
from .locate cimport begin_task, locate, place, weigh
from .types cimport INVALID, Block, Geometry, Job, Program, Scratch
from ..common.rows cimport Row, move_row
from ..common.vector cimport F32, GRID, PROJECTIVE, Patch


cdef inline void store_grid_points(
    const Geometry* geometry, const Scratch* scratch, int first, int n, real* target, int rank
) noexcept nogil:
    """A grid has its axes last, and reversed. A literal `rank` lets the compiler vectorise."""
    cdef double[3] scale
    cdef int64_t i
    cdef int a
    for a in range(rank):
        scale[a] = geometry.axes[rank - 1 - a].scale
    for i in range(n):
        for a in range(rank):
            target[i * rank + a] = <real>(scratch.sums[rank - 1 - a][first + i] * scale[a])


cdef void store_grid_row(
    const Geometry* geometry, const Scratch* scratch, int row, real* first_axis
) noexcept nogil:
    cdef int n = scratch.block.columns
    if geometry.rank == 2:
        store_grid_points(geometry, scratch, row * n, n, first_axis - 1, 2)
    else:
        store_grid_points(geometry, scratch, row * n, n, first_axis - 2, 3)


cdef void store_gradient(const Job* job, Scratch* scratch) noexcept nogil:
    cdef const Geometry* geometry = &job.program.geometry
    cdef const Block* block = &scratch.block
    cdef const int64_t* strides = job.gradient_strides + 2
    cdef char* corner = job.gradient + block.item * job.gradient_strides[1]
    cdef int a, i, last = geometry.ndim - 1
    for a in range(geometry.ndim):
        corner += block.index[a] * strides[a]
    if geometry.kind == GRID:
        for i in range(block.rows):
            if job.gradient_format == F32:
                store_grid_row(geometry, scratch, i, <float*>(corner + i * strides[last - 1]))
            else:
                store_grid_row(geometry, scratch, i, <double*>(corner + i * strides[last - 1]))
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


cdef void divide_slopes(const Geometry* geometry, Scratch* scratch) noexcept nogil:
    """From slopes by a projection's positions to those by its numerators and its denominator."""
    cdef const Patch* patch = &scratch.block.patch
    cdef int rank = geometry.rank, row, column, a, i
    cdef double divisor, slope, pull
    for row in range(patch.rows):
        for column in range(patch.columns):
            i, divisor, pull = row * patch.columns + column, matrix_sum(patch, rank, row, column), 0
            for a in range(rank):
                slope = scratch.sums[a][i] if divisor != 0 else 0
                if slope != 0:
                    slope /= divisor
                    pull -= slope * matrix_sum(patch, a, row, column) / divisor
                scratch.sums[a][i] = slope
            scratch.sums[rank][i] = pull


cdef void add_to_matrix(const Geometry* geometry, Scratch* scratch, double* matrix) noexcept nogil:
    """The chain rule from each row's sum to the entries of a ``[4][4]`` matrix."""
    cdef const Block* block = &scratch.block
    cdef int rank = geometry.rank, row, a, i, k
    cdef double[4] totals, moments, columns  # several, so that the additions need not wait
    cdef const double* slopes
    cdef double total, moment
    for a in range(rank + (geometry.kind == PROJECTIVE)):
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
        locate(&program.geometry, &scratch.block)
        for a in range(program.geometry.rank):
            memset(scratch.sums[a], 0, scratch.block.count * sizeof(double))
        weigh(&program.geometry, &scratch.block)
        interpolate(job, scratch, 0, True)
        for a in range(program.geometry.rank):
            for k in range(scratch.block.specials):  # even a NaN in gy must not show there
                if scratch.block.state[scratch.block.special[k]] & INVALID:
                    scratch.sums[a][scratch.block.special[k]] = 0
        if job.positions.matrices == NULL:
            store_gradient(job, scratch)
        else:
            if program.geometry.kind == PROJECTIVE:
                divide_slopes(&program.geometry, scratch)
            add_to_matrix(&program.geometry, scratch, matrix)
