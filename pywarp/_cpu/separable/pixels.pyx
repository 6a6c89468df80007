"""Resizes RGB and RGBA bytes in fixed point: down the rows into 16 bits, then along them."""

from libc.stdint cimport int64_t

from .fixed_taps cimport fixed_taps, some_of
from ..common.machine cimport ceil_div, kernels_for, pointer, run
from ..common.vector cimport I16, MOST_PIXEL_TAPS, PIXEL_ROW_BYTES, PIXEL_ROWS, U8, FixedTaps, Kernels, Rows

ROW_BYTES = PIXEL_ROW_BYTES
MOST_TAPS = MOST_PIXEL_TAPS


cdef struct Job:
    const Kernels* kernels
    const char* source
    char* target
    int64_t source_stride[2]  # by item, and by row
    int64_t target_stride[2]
    int64_t channels, width, strip, strips, panels
    FixedTaps down, across


cdef void make_tile(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef int64_t left = task % job.strips * job.strip
    cdef int64_t top = task // job.strips % job.panels * PIXEL_ROWS
    cdef int64_t item = task // job.strips // job.panels
    cdef FixedTaps down = some_of(job.down, top, PIXEL_ROWS)
    cdef FixedTaps across = some_of(job.across, left, job.strip)
    cdef int64_t stop = min(across.first[across.count - 1] + 2 * across.pairs, job.width)
    cdef int64_t least = ceil_div(8 * job.kernels.lanes, job.channels)
    across.origin = max(min(across.first[0], stop - least), 0)
    stop = max(stop, least)
    cdef Rows rows = Rows(
        job.source + item * job.source_stride[0] + across.origin * job.channels, scratch,
        job.source_stride[1], PIXEL_ROW_BYTES, (stop - across.origin) * job.channels, U8, I16,
        0,
    )
    job.kernels.filter_bytes(&down, &rows)
    rows.target = job.target + item * job.target_stride[0] + top * job.target_stride[1]
    rows = Rows(
        scratch, rows.target + left * job.channels, PIXEL_ROW_BYTES, job.target_stride[1],
        across.count, I16, U8, 0,
    )
    job.kernels.filter_pixels(&across, &rows, down.count, job.channels)


cdef class PixelResampler:
    """A plan and its tables, ready to run."""

    cdef Job job
    cdef object tables
    cdef int64_t tasks
    cdef readonly int64_t scratch
    cdef readonly double work

    def __init__(self, plan, tables) -> None:
        cdef Job* job = &self.job
        *outer, row, column, channel = plan.axes
        job.kernels = kernels_for(plan.arithmetic)
        job.source_stride = outer[0].source_stride if outer else 0, row.source_stride
        job.target_stride = outer[0].target_stride if outer else 0, row.target_stride
        job.channels, job.strip = channel.target_length, tables.strip
        job.width = column.source_length
        job.strips = ceil_div(column.target_length, job.strip)
        job.panels = ceil_div(row.target_length, PIXEL_ROWS)
        job.down, job.across = fixed_taps(tables.down), fixed_taps(tables.across)
        items = outer[0].target_length if outer else 1
        self.tasks, self.tables = items * job.panels * job.strips, tables
        self.scratch = PIXEL_ROWS * PIXEL_ROW_BYTES
        self.work = items * tables.down.weight.size * column.source_length * job.channels / 16

    def __call__(self, source, target, int threads) -> int:
        cdef Job job = self.job
        job.source, job.target = pointer(source), pointer(target)
        return run(make_tile, &job, self.tasks, threads, self.scratch)
