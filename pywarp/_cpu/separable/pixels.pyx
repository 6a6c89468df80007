"""Images of bytes that are resized on both axes in integers alone. Each way may decline a plan."""

from libc.stdint cimport int64_t

from ..common.arena cimport Arena
from ..common.machine cimport HALVING, PIXELS, ceil_div, kernels_for, note_route
from ..common.panels cimport even_parts
from ..common.threads cimport DECLINED, run_tasks, threads_for
from ..common.vector cimport (
    I16, MOST_PIXEL_TAPS, PIXEL_ROW_BYTES, PIXEL_ROWS, U8, FixedTaps, Kernels, Rows,
)
from .fixed cimport build_fixed, some_of
from .types cimport Dim, Line, Plan


cdef enum:
    MOST_GROWTH = 3  # beyond this, it is faster to go along the rows first, as floats
    HALVING_TASK = 32768  # bytes of the target


cdef struct Job:
    const Kernels* kernels
    const char* source
    char* target
    const Dim* rows
    const Dim* columns
    int64_t items, source_stride, target_stride  # the images of a batch
    int64_t channels, strip, strips, panel, panels
    FixedTaps down, across


cdef bint describe_images(const Plan* plan, Job* job) noexcept nogil:
    """False unless there are taps on just the two axes of images with up to four channels."""
    cdef int ndim = plan.operands.ndim
    cdef const Dim* last = &plan.dims[max(ndim - 1, 0)]
    job.channels = 1
    if ndim and not last.line and last.source_stride == last.target_stride == 1:
        job.channels, ndim = last.target_length, ndim - 1
    if not (2 <= ndim <= 3 and job.channels <= 4) or plan.operands.raw_fill:
        return False
    job.kernels, job.source, job.target = kernels_for(4), plan.operands.source, plan.operands.target
    job.rows = &plan.dims[ndim - 2]
    job.columns = job.rows + 1
    job.items = plan.dims[0].target_length if ndim == 3 else 1
    job.source_stride, job.target_stride = plan.dims[0].source_stride, plan.dims[0].target_stride
    return (
        job.kernels.lanes and not plan.operands.in_float64
        and plan.operands.source_format == plan.operands.target_format == U8
        and job.rows.line and job.columns.line and not (ndim == 3 and plan.dims[0].line)
        and job.columns.source_stride == job.columns.target_stride == job.channels
    )


cdef bint halves(const Dim* dim) noexcept nogil:
    """Whether each output is the mean of the next two inputs."""
    cdef const Line* line = dim.line
    return (
        line.unit != 0 and not line.is_adjoint and line.taps == 2
        and line.step == 2 * line.unit and 2 * line.origin == line.unit
        and (line.polynomials == NULL or not line.is_stretched)
        and dim.source_start == 2 * dim.target_start and dim.source_length >= 2 * dim.target_length
    )


cdef void halve_panel(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef int64_t top = task % job.panels * job.panel, item = task // job.panels
    cdef Rows rows = Rows(
        job.source + item * job.source_stride + 2 * top * job.rows.source_stride,
        job.target + item * job.target_stride + top * job.rows.target_stride,
        job.rows.source_stride, job.rows.target_stride, job.columns.target_length * job.channels,
        U8, U8, 0,
    )
    job.kernels.halve(&rows, min(job.panel, job.rows.target_length - top), job.channels)


cdef int run_halving(const Plan* plan, bint shares) noexcept nogil:
    """It needs no tables, and takes the dimensions in the order that they have."""
    cdef Job job
    if not (describe_images(plan, &job) and halves(job.rows) and halves(job.columns)):
        return DECLINED
    cdef int64_t row = job.columns.target_length * job.channels
    if row < 4 * job.kernels.lanes or job.channels == 3:
        return DECLINED
    job.panel = ceil_div(HALVING_TASK, row)
    job.panels = ceil_div(job.rows.target_length, job.panel)
    cdef double work = 0.25 * job.items * job.rows.target_length * row
    note_route(HALVING)
    return run_tasks(
        halve_panel, &job, job.items * job.panels, threads_for(work, 0, 0) if shares else 1, 0
    )


cdef void make_tile(const void* context, int64_t task, char* scratch) noexcept nogil:
    """Down the rows into 16 bits, then along them."""
    cdef const Job* job = <const Job*>context
    cdef int64_t left = task % job.strips * job.strip
    cdef int64_t top = task // job.strips % job.panels * PIXEL_ROWS
    cdef int64_t item = task // job.strips // job.panels
    cdef FixedTaps down = some_of(job.down, top, PIXEL_ROWS)
    cdef FixedTaps across = some_of(job.across, left, job.strip)
    cdef int64_t stop = across.first[across.count - 1] + 2 * across.pairs
    cdef int64_t least = ceil_div(8 * job.kernels.lanes, job.channels)
    stop = min(stop, job.columns.source_length)
    across.origin = max(min(across.first[0], stop - least), 0)
    stop = max(stop, least)
    cdef Rows rows = Rows(
        job.source + item * job.source_stride + across.origin * job.channels, scratch,
        job.rows.source_stride, PIXEL_ROW_BYTES, (stop - across.origin) * job.channels, U8, I16, 0,
    )
    job.kernels.filter_bytes(&down, &rows)
    rows.target = job.target + item * job.target_stride + top * job.rows.target_stride
    rows = Rows(
        scratch, rows.target + left * job.channels, PIXEL_ROW_BYTES, job.rows.target_stride,
        across.count, I16, U8, 0,
    )
    job.kernels.filter_pixels(&across, &rows, down.count, job.channels)


cdef int64_t longest_strip(const FixedTaps* across, int64_t channels) noexcept nogil:
    """A strip's sources must fit a row of the scratch, with room for the last vector."""
    cdef int64_t room = (PIXEL_ROW_BYTES - 16) // (2 * channels) - 2 * across.pairs
    cdef int64_t fitting = across.count, i
    for i in range(across.count):
        while (
            i + fitting <= across.count and across.first[i + fitting - 1] > across.first[i] + room
        ):
            fitting -= 1
    return min(even_parts(across.count, fitting, 4), fitting)


cdef int run_pixels(const Plan* plan, Arena* arena, bint shares) noexcept nogil:
    """For RGB and RGBA, if neither axis grows much."""
    cdef Job job
    if not (
        describe_images(plan, &job)
        and plan.kernels.real_size == 4
        and job.channels >= 3
        and job.columns.source_length * job.channels >= 8 * job.kernels.lanes + job.channels
        and job.rows.target_length <= MOST_GROWTH * job.rows.source_length
        and job.columns.target_length <= MOST_GROWTH * job.columns.source_length
        and job.columns.table.window <= MOST_PIXEL_TAPS
        and job.columns.table.direction > 0
        and build_fixed(job.rows, False, arena, &job.down)
        and build_fixed(job.columns, True, arena, &job.across)
    ):
        return DECLINED
    job.strip = longest_strip(&job.across, job.channels)
    job.strips = ceil_div(job.across.count, job.strip)
    job.panels = ceil_div(job.down.count, PIXEL_ROWS)
    cdef int64_t scratch = PIXEL_ROWS * PIXEL_ROW_BYTES
    cdef double work = job.down.pairs * job.columns.source_length
    work = (
        (work + job.across.pairs * job.across.count) * job.channels * job.down.count * job.items / 8
    )
    note_route(PIXELS)
    return run_tasks(
        make_tile, &job, job.items * job.panels * job.strips,
        threads_for(work, scratch, 0) if shares else 1, scratch,
    )
