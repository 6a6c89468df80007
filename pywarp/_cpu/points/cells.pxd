# Linear sampling of float32 planes and volumes, fused. If the kernel gives up, the stages go on.

from libc.stdint cimport int64_t
from libc.string cimport memset

from ..common.boundaries cimport CUT
from ..common.machine cimport CELLS, note_route
from ..common.odometer cimport Odometer, advance
from ..common.vector cimport CONSTANT, MAX_LANES, Lattice
from .access cimport first_channel, is_one_run, move_values, walk_channels
from .locate cimport list_field
from .types cimport Block, Geometry, Job, Scratch, Span


cdef inline bint has_whole_steps(const Block* block) noexcept nogil:
    """Whether the kernel stays within the block's points."""
    return block.patch.columns % MAX_LANES == 0


cdef inline bint run_kernel(
    const Job* job, Block* block, const Odometer* walk, int64_t channel, Lattice* lattice
) noexcept nogil:
    cdef const Geometry* geometry = &job.program.geometry
    cdef int a
    if geometry.matrix_rows or not block.patch.is_float:
        list_field(geometry, block)
    lattice.image, lattice.ahead = job.image + walk.source, job.program.image_ahead
    lattice.fill = job.fills[channel & job.fill_mask]
    for a in range(geometry.rank):
        lattice.axes[a] = geometry.slots[3 - geometry.rank + a]
        lattice.has_fill[a] = (
            geometry.axes[a].boundary == CONSTANT and geometry.axes[a].position_map != CUT
        )
    if not geometry.kernels.sample_cells(&geometry.frame, &block.patch, &block.field, lattice):
        return False
    note_route(CELLS)
    return True


cdef inline bint sample_cells(const Job* job, Scratch* scratch) noexcept nogil:
    cdef Block* block = &scratch.block
    cdef bint in_place = is_one_run(job.program, block) and has_whole_steps(block)
    cdef int64_t channel = first_channel(job, block, 0)
    cdef Lattice lattice
    cdef Odometer walk
    lattice.gy = NULL
    walk_channels(job, block, 0, &walk)
    while True:
        lattice.results[0] = job.values + walk.target if in_place else <char*>scratch.values
        if not run_kernel(job, block, &walk, channel, &lattice):
            return False
        if not in_place:
            move_values(
                job.program, block, Span(0, block.count, 0, 1), job.values + walk.target,
                lattice.results[0], True,
            )
        channel += 1
        if not advance(&walk):
            return True


cdef inline bint slope_cells(const Job* job, Scratch* scratch, char** slopes) noexcept nogil:
    """Writes floats for each axis, up to a whole step."""
    cdef Block* block = &scratch.block
    cdef bint in_place = is_one_run(job.program, block) and has_whole_steps(block)
    cdef int64_t channel = first_channel(job, block, 0)
    cdef Lattice lattice
    cdef Odometer walk
    cdef int rank = job.program.geometry.rank, k
    for k in range(rank):
        lattice.results[k] = slopes[job.program.geometry.slots[3 - rank + k]]
    lattice.adds = False
    walk_channels(job, block, 0, &walk)
    while True:
        lattice.gy = job.values + walk.target if in_place else <char*>scratch.gy
        if not in_place:
            move_values(
                job.program, block, Span(0, block.count, 0, 1), job.values + walk.target,
                <char*>scratch.gy, False,
            )
            memset(<float*>scratch.gy + block.count, 0, MAX_LANES * sizeof(float))
        if not run_kernel(job, block, &walk, channel, &lattice):
            return False
        channel, lattice.adds = channel + 1, True
        if not advance(&walk):
            return True
