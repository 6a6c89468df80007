"""Gradients by positions: a gather with the slopes' weights, then the chain rule."""

from libc.stdint cimport int64_t
from libc.string cimport memset

from .machine cimport double_kernels
from .points_gather cimport interpolate
from .points_locate cimport begin_task, locate, matrix_sum, place
from .points_types cimport INVALID, Block, Geometry, Job, Program, Scratch
from .rows cimport Row, move_row
from .vector cimport GRID, PROJECTIVE, Patch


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
                Row(
                    corner + a * job.gradient_strides[0] + i * strides[last - 1], strides[last],
                    job.gradient_item,
                ),
                block.columns, <char*>(scratch.sums[a] + i * block.columns), 1, True,
            )


cdef void add_to_matrix(const Job* job, Scratch* scratch, double* matrix) noexcept nogil:
    """The chain rule from positions to the entries of a ``[4][4]`` matrix."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef const Block* block = &scratch.block
    cdef int rank = geometry.rank, row, a, i
    cdef double total, moment, pull, pull_moment, column, slope, divisor
    cdef const Patch* patch = &block.patch
    for row in range(block.rows):
        pull = pull_moment = 0
        for a in range(rank + 1):
            total, moment = (0.0, 0.0) if a < rank else (pull, pull_moment)
            for i in range(block.columns if a < rank else 0):
                slope, column = scratch.sums[a][row * block.columns + i], patch.left + i
                if geometry.kind == PROJECTIVE and slope != 0:
                    divisor = matrix_sum(patch, rank, row, i)
                    if divisor == 0:
                        continue
                    slope /= divisor
                    divisor = slope * matrix_sum(patch, a, row, i) / divisor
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
    cdef int64_t item = task // program.tasks_per_item
    cdef int a, k
    begin_task(&scratch.block, job.fill[0] != 0 or job.fill[1] != 0)
    for number in range(first, min(first + program.blocks_per_task, program.geometry.blocks)):
        if not place(&program.geometry, &job.positions, &scratch.block, item, number):
            continue
        locate(&program.geometry, &scratch.block)
        for a in range(program.geometry.rank):
            memset(scratch.sums[a], 0, scratch.block.count * sizeof(double))
        interpolate(job, scratch, 0, True)
        for a in range(program.geometry.rank):
            for k in range(scratch.block.specials):  # even a NaN in gy must not show there
                if scratch.block.state[scratch.block.special[k]] & INVALID:
                    scratch.sums[a][scratch.block.special[k]] = 0
        if job.positions.matrices == NULL:
            store_gradient(job, scratch)
        else:
            add_to_matrix(job, scratch, <double*>job.gradient + 16 * task)
