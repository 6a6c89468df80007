"""Writes the fill where no tap need be read.

Points that are outside on an axis that is CUT hold the fill, whatever their taps read. `trim`
spares a placed block most of them, and `cut` overwrites the rest once it is gathered.
"""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcpy, memset

from ..common.boundaries cimport CUT
from ..common.formats cimport element_size, real
from ..common.machine cimport BLANKED, TRIMMED, note_route, round_up
from ..common.odometer cimport Odometer, advance
from ..common.positions cimport matrix_sum
from ..common.rows cimport pick_row
from ..common.vector cimport AFFINE, MAX_LANES, PITCH, Patch
from .access cimport walk_channels
from .locate cimport bound_starts, is_lost
from .types cimport Block, Geometry, Job, Program, Scratch


cdef void fill_run(
    const Job* job, const Block* block, int64_t part, int row, int first, int stop
) noexcept nogil:
    """The fill is a number here, and no colour."""
    cdef const Program* program = job.program
    cdef int64_t size = element_size(program.values_format), pixel = program.inner * size, c, done
    cdef int64_t across = program.geometry.column_stride, step = program.inner_values_stride
    cdef bint is_dense = across == pixel and (program.inner == 1 or step == size)
    cdef int64_t n = stop - first
    cdef char* values
    cdef Odometer walk
    if n <= 0:
        return
    walk_channels(job, block, part, &walk)
    while True:
        values = job.values + walk.target + row * program.geometry.row_stride + first * across
        done = min(n, 8) if is_dense else n
        for c in range(program.inner):
            pick_row(job.raw_fills + c % 2 * size, NULL, 0, done, values + c * step, across, size)
        while done < n:
            memcpy(values + done * pixel, values, min(done, n - done) * pixel)
            done *= 2
        if not advance(&walk):
            return


cdef bint fill_if_lost(const Job* job, Block* block, int64_t part) noexcept nogil:
    """For a placed block under an affine matrix. Returns whether it lies wholly in the fill."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef bint starts_inside = True
    cdef int a, row
    for a in range(geometry.rank):
        starts_inside &= (
            -1 < matrix_sum(&block.patch, a, 0, 0) - block.patch.window[a] < geometry.axes[a].length
        )
    if starts_inside:
        return False
    bound_starts(geometry, block)
    if not is_lost(geometry, block):
        return False
    note_route(BLANKED)
    for row in range(block.rows):
        fill_run(job, block, part, row, 0, block.columns)
    return True


cdef inline int first_beyond(
    const Patch* patch, int a, int row, int low, int high, double sign, double limit, bint or_at
) noexcept nogil:
    """The first column from `low` at which `sign` times the position passes `limit`, or `high`.

    Rounding is monotonic, so this is exact.
    """
    cdef int middle = low
    cdef double position
    cdef bint is_first = True
    while low < high:
        position = sign * matrix_sum(patch, a, row, middle)
        if position >= limit if or_at else position > limit:
            high = middle
        else:
            low = middle + 1
        middle, is_first = high - 1 if is_first else (low + high) // 2, False  # mostly an end
    return low


cdef void find_inside(const Geometry* geometry, Scratch* scratch, int row) noexcept nogil:
    cdef const Patch* patch = &scratch.block.patch
    cdef int low = 0, high = patch.columns, a
    cdef double sign, last
    for a in range(geometry.rank):
        if geometry.axes[a].position_map == CUT:
            sign, last = -1 if patch.step[a] < 0 else 1, geometry.axes[a].length - 1
            low = first_beyond(patch, a, row, low, high, sign, min(sign * last, 0), True)
            high = first_beyond(patch, a, row, low, high, sign, max(sign * last, 0), False)
    scratch.inside[row][0], scratch.inside[row][1] = low, high


cdef bint trim(const Job* job, Scratch* scratch, int64_t part) noexcept nogil:
    """Fill the columns that are outside in every row, and drop them. Returns whether any stay."""
    cdef const Geometry* geometry = &job.program.geometry
    cdef Block* block = &scratch.block
    cdef int low = block.columns, high = 0, row
    if geometry.kind != AFFINE:
        return True
    for row in range(block.rows):
        find_inside(geometry, scratch, row)
        if scratch.inside[row][0] < scratch.inside[row][1]:
            low, high = min(low, scratch.inside[row][0]), max(high, scratch.inside[row][1])
    high = min(low + round_up(max(high - low, 0), MAX_LANES), block.columns)
    if high - low == block.columns:
        return True
    note_route(TRIMMED)
    for row in range(block.rows):
        fill_run(job, block, part, row, 0, low)
        fill_run(job, block, part, row, high, block.columns)
        scratch.inside[row][0] = min(max(scratch.inside[row][0], low), high) - low
        scratch.inside[row][1] = min(max(scratch.inside[row][1], low), high) - low
    block.index[geometry.ndim - 1] += low
    block.patch.left += low
    block.columns = block.patch.columns = high - low
    block.count = block.rows * block.columns
    return low < high


cdef inline void mark_outside(const char* values, int n, real last, uint8_t* marks) noexcept nogil:
    cdef real position
    cdef int i
    for i in range(n):
        memcpy(&position, values + i * sizeof(real), sizeof(real))
        marks[i] |= not (0 <= position) & (position <= last)


cdef void cut_listed(const Job* job, const Block* block, int64_t part) noexcept nogil:
    cdef const Geometry* geometry = &job.program.geometry
    cdef uint8_t[PITCH] marks
    cdef const uint8_t* found
    cdef int64_t last
    cdef int a, first, stop = 0, row
    memset(marks, 0, block.count)
    for a in range(geometry.rank):
        last = geometry.axes[a].length - 1
        if geometry.axes[a].position_map != CUT:
            continue
        if block.patch.is_float:
            while last >= 1 << 24 and <int64_t><float>last > geometry.axes[a].length - 1:
                last -= 1
            mark_outside(block.patch.values[a], block.count, <float>last, marks)
        else:
            mark_outside(block.patch.values[a], block.count, <double>last, marks)
    while True:
        found = <const uint8_t*>memchr(marks + stop, 1, block.count - stop)
        if found == NULL:
            return
        stop = first = found - marks
        row = first // block.columns
        while stop < (row + 1) * block.columns and marks[stop]:
            stop += 1
        fill_run(job, block, part, row, first - row * block.columns, stop - row * block.columns)


cdef void cut(const Job* job, Scratch* scratch, int64_t part) noexcept nogil:
    cdef const Block* block = &scratch.block
    cdef int row
    if job.program.geometry.kind != AFFINE:
        cut_listed(job, block, part)
        return
    for row in range(block.rows):
        fill_run(job, block, part, row, 0, scratch.inside[row][0])
        fill_run(job, block, part, row, scratch.inside[row][1], block.columns)
