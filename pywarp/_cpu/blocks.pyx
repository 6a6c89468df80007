"""The blocks engine: each plane of the target is zero but for rectangles copied from the source."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .common.batch cimport Batch, batch_of
from .common.machine cimport ceil_div, pointer
from .common.panels cimport PANEL_BUDGET, panel_lines
from .common.rows cimport Row, pick_row, retype_row
from .common.threads cimport run, threads_for
from .common.vector cimport prefetch


cdef enum Kind:
    SHIFT, ASSEMBLE, DISASSEMBLE


cdef struct Job:
    Kind kind
    Batch source, target
    int64_t size, lines
    int64_t kh, kw, dy, dx


cdef struct Panel:
    const char* source  # one image of the batch
    char* target  # one plane
    int64_t top, bottom


cdef struct Rectangle:
    int64_t channel  # of the source
    int64_t top, bottom, left, right  # in the target
    int64_t down, across  # how far it moves


cdef void clear(
    const Job* job, const Panel* panel, int64_t top, int64_t bottom, int64_t left, int64_t right
) noexcept nogil:
    cdef int64_t down = job.target.stride[2], across = job.target.stride[3], y, zero = 0
    top, bottom = max(top, panel.top), min(bottom, panel.bottom)
    if top >= bottom or left >= right:
        return
    cdef char* corner = panel.target + top * down + left * across
    if across == job.size and down == (right - left) * across:
        memset(corner, 0, (bottom - top) * down)
    elif right - left < 4:
        for y in range(right - left):
            pick_row(<char*>&zero, NULL, 0, bottom - top, corner + y * across, down, job.size)
    else:
        for y in range(bottom - top):
            if across == job.size:
                memset(corner + y * down, 0, (right - left) * across)
            else:
                pick_row(<char*>&zero, NULL, 0, right - left, corner + y * down, across, job.size)


cdef void copy(const Job* job, const Panel* panel, Rectangle box) noexcept nogil:
    cdef const int64_t* reads = &job.source.stride[1]
    cdef const int64_t* writes = &job.target.stride[1]
    cdef int64_t top = max(box.top, panel.top), rows = min(box.bottom, panel.bottom) - top
    cdef int64_t columns = box.right - box.left, y
    if rows <= 0 or columns <= 0:
        return
    cdef const char* source = panel.source + box.channel * reads[0]
    source += (top - box.down) * reads[1] + (box.left - box.across) * reads[2]
    cdef char* target = panel.target + top * writes[1] + box.left * writes[2]
    if reads[2] == writes[2] == job.size and job.source.format == job.target.format:
        if job.kind == SHIFT and reads[1] == writes[1] == job.target.shape[3] * job.size:
            # One long copy beats many short ones. What it drags along is cleared afterwards.
            memcpy(target, source, (rows - 1) * writes[1] + columns * job.size)
        else:
            # The hardware cannot foresee short rows. The next task wants the next channel's.
            for y in range(rows if columns * job.size <= 256 else 0):
                prefetch(source + reads[0] + y * reads[1])
                prefetch(source + reads[0] + y * reads[1] + columns * job.size - 1)
            pick_row(source, NULL, reads[1], rows, target, writes[1], columns * job.size)
        return
    for y in range(rows):
        pick_row(source + y * reads[1], NULL, reads[2], columns, target, writes[2], job.size)
        retype_row(Row(target, writes[2], job.target.format), columns, job.source.format)
        target += writes[1]


cdef void clear_around(const Job* job, const Panel* panel, Rectangle box) noexcept nogil:
    cdef int64_t height = job.target.shape[2], width = job.target.shape[3]
    if box.top >= box.bottom or box.left >= box.right:
        box.top = box.bottom = 0
    clear(job, panel, 0, box.top, 0, width)
    clear(job, panel, box.top, box.bottom, 0, box.left)
    clear(job, panel, box.top, box.bottom, box.right, width)
    clear(job, panel, box.bottom, height, 0, width)


cdef Rectangle shifted(const Job* job, int64_t channel) noexcept nogil:
    cdef int64_t height = job.target.shape[2], width = job.target.shape[3]
    cdef int64_t last = job.kh * job.kw - 1
    cdef int64_t group = min(channel // (job.target.shape[1] // (last + 1)), last)
    group = last // 2 if group == last else last if group == last // 2 else group
    cdef int64_t down = (group // job.kw - job.kh // 2) * job.dy
    cdef int64_t across = (group % job.kw - job.kw // 2) * job.dx
    return Rectangle(
        channel, max(down, 0), height + min(down, 0), max(across, 0), width + min(across, 0), down,
        across,
    )


cdef Rectangle tile(const Job* job, int64_t number, int64_t channel) noexcept nogil:
    cdef int64_t height = job.target.shape[2] // job.kh, width = job.target.shape[3] // job.kw
    cdef int64_t top = number // job.kw * height, left = number % job.kw * width
    return Rectangle(channel, top, top + height, left, left + width, 0, 0)


cdef void make_panel(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef int64_t height = job.target.shape[2], panels = ceil_div(height, job.lines)
    cdef int64_t plane = task // panels, top = task % panels * job.lines, number
    cdef int64_t image = plane // job.target.shape[1], channel = plane % job.target.shape[1]
    cdef Panel panel = Panel(
        job.source.data + image * job.source.stride[0],
        job.target.data + image * job.target.stride[0] + channel * job.target.stride[1],
        top, min(top + job.lines, height),
    )
    cdef Rectangle box = Rectangle(0, 0, 0, 0, 0, 0, 0)
    if job.kind == ASSEMBLE:
        for number in range(job.kh * job.kw):
            box = tile(job, number, number * job.target.shape[1] + channel)
            copy(job, &panel, box)
        box.top = box.left = 0
    else:
        if job.kind == SHIFT:
            box = shifted(job, channel)
        elif channel < job.kh * job.kw * job.source.shape[1]:
            box = tile(job, channel // job.source.shape[1], channel % job.source.shape[1])
        copy(job, &panel, box)
    clear_around(job, &panel, box)


cdef run_job(Job job, source, target, double work):
    job.source, job.target, job.size = batch_of(source), batch_of(target), target.itemsize
    job.lines = panel_lines(job.target.shape[2], 2.0 * job.target.shape[3], PANEL_BUDGET)
    cdef int threads = threads_for(work, 0, 0)
    cdef int64_t planes = job.target.shape[0] * job.target.shape[1]
    run(make_panel, &job, planes * ceil_div(job.target.shape[2], job.lines), threads, 0)


def shift(source, target, ksize, dilate) -> None:
    cdef Job job
    job.kind = SHIFT
    job.kh, job.kw = ksize
    job.dy, job.dx = dilate
    run_job(job, source, target, target.nbytes / 8)


def assemble(source, target, int64_t ksize, bint adjoint) -> None:
    cdef Job job
    job.kind = DISASSEMBLE if adjoint else ASSEMBLE
    job.kh = job.kw = ksize
    job.dy = job.dx = 0
    run_job(job, source, target, target.nbytes / 4)


cdef enum:
    ZERO_BYTES = 262144  # per task


cdef struct Span:
    char* data
    int64_t size


cdef void zero_part(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Span* span = <const Span*>context
    memset(span.data + task * ZERO_BYTES, 0, min(span.size - task * ZERO_BYTES, ZERO_BYTES))


def zero(array) -> None:
    """Clear a contiguous array."""
    cdef Span span = Span(pointer(array), array.nbytes)
    run(zero_part, &span, ceil_div(span.size, ZERO_BYTES), threads_for(span.size / 16.0, 0, 0), 0)
