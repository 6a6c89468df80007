"""Plans whose outputs are exact copies of an input, or of the fill: bytes are moved as they are."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy, memset

from ..common.arena cimport Arena, allocate
from ..common.formats cimport copies_raw, element_size
from ..common.machine cimport BYTE_PICKS, ceil_div, kernels_for, note_route, round_up
from ..common.odometer cimport MAX_DIMS
from ..common.rows cimport Row, pick_row, retype_row
from ..common.threads cimport NO_MEMORY, run_tasks, threads_for
from ..common.vector cimport BOOL, HALVES_AWAY, OF_BYTES, Kernels, Windows, prefetch
from .windows cimport build_windows, from_vector
from .types cimport Dim, Plan, Range, Table


cdef enum:
    TASK_PIECES = 16384  # about ten microseconds of work
    TILE = 128  # columns of a transposing copy, whose lines of the source then stay in L1
    FILL_RUN = 64  # elements of the fill that are laid side by side
    LEAST_WINDOW_ROWS = 48  # that pay for making windows


cdef struct Axis:
    int64_t length, source_stride, target_stride
    const int64_t* offset  # into the source; NULL if the stride says it


cdef struct Job:
    const Kernels* kernels
    const char* source
    char* target
    int ndim, source_format, target_format
    int64_t size  # of a piece: an element, or all the adjacent channels of a pixel
    int64_t rows, rows_per_task, columns_per_task
    bint transposes
    Windows windows
    Axis axes[MAX_DIMS]  # rows run along the last


cdef Range copied_outputs(const Table* table) noexcept nogil:
    """Those from the first that has a tap, if each has one."""
    cdef int64_t first = 0
    while first < table.taps.count and not table.taps.begin[first + 1]:
        first += 1
    return Range(first, table.taps.begin[table.taps.count])


cdef bint only_picks(const Plan* plan) noexcept nogil:
    cdef const Table* table
    cdef Range copied
    cdef int64_t p
    cdef int d
    for d in range(plan.operands.ndim):
        table = &plan.dims[d].table
        if not plan.dims[d].line:
            continue
        copied = copied_outputs(table)
        if table.widest > 1 or table.taps.begin[copied.first + copied.count] != copied.count:
            return False
        for p in range(copied.count):
            if (<const double*>table.taps.weight)[p] != 1:
                return False
    return copies_raw(plan.operands.source_format, plan.operands.target_format)


cdef inline int64_t source_offset(const Axis* axis, int64_t i) noexcept nogil:
    return i * axis.source_stride if axis.offset == NULL else axis.offset[i]


cdef inline int64_t prefetch_tile(
    const Job* job, const char* source, const char* target, int64_t n, int64_t column
) noexcept nogil:
    """Neither array is walked in its order. The columns take turns, from `column` on."""
    cdef const Axis* last = &job.axes[job.ndim - 1]
    cdef int64_t onward = 128 if last[-1].source_stride > 0 else -128, k
    for k in range(n * job.size // 64 + 1):
        prefetch(target + 4 * last[-1].target_stride + 64 * k)
        prefetch(source + column * last.source_stride + onward)
        column = column + 1 if column + 1 < n else 0
    return column


cdef void pick_rows(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Axis* last = &job.axes[job.ndim - 1]
    cdef const Axis* down = last - 1
    cdef int64_t parts = ceil_div(last.length, job.columns_per_task), size = job.size
    cdef int64_t x = task % parts * job.columns_per_task, n = min(
        job.columns_per_task, last.length - x
    )
    cdef int64_t first = task // parts * job.rows_per_task, row, rest, i
    cdef int64_t y = down.length, column = 0
    cdef Windows windows = job.windows
    cdef const char* plane = NULL
    cdef const char* source
    cdef const char* previous_source = NULL
    cdef char* target = NULL
    cdef char* previous_target = NULL
    cdef int d
    if windows.begin:
        windows = from_vector(windows, x * size // (4 * job.kernels.lanes), n * size)
    for row in range(first, min(first + job.rows_per_task, job.rows)):
        if y == down.length:
            y, rest = row % down.length, row // down.length
            plane, target = job.source, job.target + x * last.target_stride + y * down.target_stride
            for d in range(job.ndim - 3, -1, -1):
                i, rest = rest % job.axes[d].length, rest // job.axes[d].length
                plane += source_offset(&job.axes[d], i)
                target += i * job.axes[d].target_stride
        source = plane + source_offset(down, y)
        if job.transposes:
            column = prefetch_tile(job, source + x * last.source_stride, target, n, column)
        if source == previous_source and last.target_stride == size:
            memcpy(target, previous_target, n * size)
        else:
            if windows.begin:
                job.kernels.pick_along(&windows, source, target)
            elif last.offset:
                pick_row(source, last.offset + x, 0, n, target, last.target_stride, size)
            else:
                pick_row(
                    source + x * last.source_stride, NULL, last.source_stride, n, target,
                    last.target_stride, size,
                )
            retype_row(Row(target, last.target_stride, job.target_format), n, job.source_format)
            previous_source, previous_target = source, target
        y, target = y + 1, target + down.target_stride


cdef inline void move_axis(Job* job, int d, int place) noexcept nogil:
    for d in range(d, place):
        job.axes[d], job.axes[d + 1] = job.axes[d + 1], job.axes[d]


cdef void join_channels(Job* job) noexcept nogil:
    cdef const Axis* last = &job.axes[job.ndim - 1]
    job.size = element_size(job.target_format)
    if (
        job.ndim > 2
        and not last.offset
        and job.source_format == job.target_format != BOOL
        and last.source_stride == last.target_stride == job.size
        and last.length * job.size < 1024
    ):
        job.size *= last.length
        job.ndim -= 1


cdef int run_job(Job* job, bint shares) noexcept nogil:
    cdef int last = job.ndim - 1, d, longest = last, closest = last
    for d in range(1, last):
        longest = d if job.axes[d].length > job.axes[longest].length else longest
    if job.axes[last].length < 8 and not job.windows.begin:  # too short for a row
        move_axis(job, longest, last)
    for d in range(1, last):
        if job.axes[d].length >= 8 and 0 < llabs(job.axes[d].source_stride) <= 2 * job.size:
            closest = d
    job.transposes = closest < last and llabs(job.axes[last].source_stride) >= 64
    if job.transposes:
        move_axis(job, closest, last - 1)
    job.rows = 1
    for d in range(last):
        job.rows *= job.axes[d].length
    cdef const Axis* row = &job.axes[last]
    cdef double cost = ceil_div(job.size, 16) / 2.0  # nanoseconds a piece
    if job.windows.begin or not row.offset and row.source_stride == row.target_stride == job.size:
        cost = job.size / 12.0
    job.columns_per_task = min(row.length, round_up(<int64_t>(TASK_PIECES / 2 / cost) + 1, TILE))
    if job.transposes:
        job.columns_per_task = min(row.length, TILE)
    job.rows_per_task = <int64_t>(TASK_PIECES / 2 / (job.columns_per_task * cost)) + 1
    cdef int64_t tasks = ceil_div(job.rows, job.rows_per_task)
    tasks *= ceil_div(row.length, job.columns_per_task)
    cdef int threads = threads_for(cost * job.rows * row.length, 0, 0) if shares else 1
    return run_tasks(pick_rows, job, tasks, threads, 0)


cdef void start_job(const Plan* plan, const Range* box, Job* job) noexcept nogil:
    """For a box of the target. A first axis of length 1 gives every job its rows."""
    cdef int d
    job.kernels = kernels_for(4)
    job.windows.begin = NULL
    job.source, job.target = plan.operands.source, plan.operands.target
    job.source_format = plan.operands.source_format
    job.target_format = plan.operands.target_format % HALVES_AWAY
    job.ndim, job.axes[0] = plan.operands.ndim + 1, Axis(1, 0, 0, NULL)
    for d in range(plan.operands.ndim):
        job.axes[d + 1] = Axis(box[d].count, 0, plan.dims[d].target_stride, NULL)
        job.target += box[d].first * plan.dims[d].target_stride


cdef int write_fill(const Plan* plan, const Range* box, bint shares) noexcept nogil:
    cdef Job job
    cdef char[8 * FILL_RUN] fills
    cdef int size = element_size(plan.operands.target_format), last = plan.operands.ndim, k
    cdef int64_t length = box[last - 1].count
    start_job(plan, box, &job)
    memset(fills, 0, sizeof(fills))
    for k in range(FILL_RUN if plan.operands.raw_fill else 0):
        memcpy(fills + k * size, plan.operands.raw_fill + k % 2 * size, size)
    job.source, job.source_format = fills, job.target_format
    if plan.operands.is_complex and length > FILL_RUN:
        job.axes[last].length, job.axes[last].target_stride = length // 2, 2 * size
        job.axes[last + 1], job.ndim = Axis(2, size, size, NULL), job.ndim + 1
    elif length <= FILL_RUN:
        job.axes[last].source_stride = size
    join_channels(&job)
    return run_job(&job, shares)


cdef bint aim_axis(Dim* dim, Axis* axis, const char** source, Arena* arena) noexcept nogil:
    """Evenly spaced picks need only a stride. Returns False if there is no room for offsets."""
    cdef const int64_t* index = dim.table.taps.index
    cdef int64_t step = index[1] - index[0] if axis.length > 1 else 1, i = 1
    while i < axis.length and index[i] - index[i - 1] == step:
        i += 1
    if i == axis.length:
        source[0] += index[0] * dim.source_stride
        axis.source_stride *= step
        return True
    cdef int64_t* offset = <int64_t*>allocate(arena, 8 * axis.length)
    for i in range(axis.length if offset else 0):
        offset[i] = index[i] * dim.source_stride
    axis.offset = offset
    return offset != NULL


cdef int write_copies(Plan* plan, const Range* box, Arena* arena, bint shares) noexcept nogil:
    cdef Job job
    cdef Dim* dim
    cdef double rows = 1
    cdef int d
    start_job(plan, box, &job)
    for d in range(plan.operands.ndim):
        job.axes[d + 1].source_stride = plan.dims[d].source_stride
        if plan.dims[d].line and not aim_axis(&plan.dims[d], &job.axes[d + 1], &job.source, arena):
            return NO_MEMORY
    join_channels(&job)
    for d in range(job.ndim - 2):
        rows *= min(box[d].count, plan.dims[d].source_length)
    d = job.ndim - 2
    dim = &plan.dims[d]
    cdef const Axis* row = &job.axes[d + 1]
    if (
        dim.line != NULL and job.kernels.lanes and job.size <= 6 and rows >= LEAST_WINDOW_ROWS
        and dim.source_stride == dim.target_stride == job.size
        and (row.offset != NULL or row.source_stride != job.size)
    ):
        dim.table.taps.begin, dim.table.taps.count = dim.table.taps.begin + box[d].first, row.length
        if build_windows(job.kernels, dim, OF_BYTES, job.size, min(12 // job.size, 6), arena):
            job.windows = dim.windows
            job.source -= 0 if row.offset else dim.table.taps.index[0] * job.size
            note_route(BYTE_PICKS)
    return run_job(&job, shares)


cdef int run_picks(Plan* plan, Arena* arena, bint shares) noexcept nogil:
    """Each axis in turn leaves the outputs at its two ends to the fill."""
    cdef Range[MAX_DIMS] box
    cdef Range copied
    cdef int d, end, flags = 0
    for d in range(plan.operands.ndim):
        box[d] = Range(0, plan.dims[d].target_length)
    for d in range(plan.operands.ndim):
        if not plan.dims[d].line:
            continue
        copied = copied_outputs(&plan.dims[d].table)
        for end in range(2):
            box[d].first = end * (copied.first + copied.count)
            box[d].count = plan.dims[d].target_length - box[d].first if end else copied.first
            if box[d].count:
                flags |= write_fill(plan, box, shares)
        if not copied.count:
            return flags
        box[d] = copied
    return flags | write_copies(plan, box, arena, shares)
