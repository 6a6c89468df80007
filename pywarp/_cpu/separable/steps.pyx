"""Runs a plan's tiles. Where they would be few, or repeat much work, its first pass goes alone."""

from libc.stdint cimport int64_t

from ..common.arena cimport Arena, allocate, new_arena, release
from ..common.formats cimport element_size
from ..common.machine cimport TWO_STEPS, note_route
from ..common.threads cimport NO_MEMORY, run_tasks, threads_for
from ..common.vector cimport real_format
from .dims cimport arrange_dims, copy_plan
from .passes cimport make_tile
from .tiling cimport plan_tiles
from .types cimport Dim, Plan


cdef enum:
    FEW_TASKS = 8
    MUCH_WORK = 1_000_000
    MOST_BETWEEN = 16 * 1024 * 1024  # bytes between two steps; a step within them gets a quarter


cdef inline bint can_be_cut(const Plan* plan, int d) noexcept nogil:
    """Without repeating any of the first pass."""
    return d == plan.order[0] or not plan.dims[d].line


cdef double bytes_between(const Plan* plan, bint at_least) noexcept nogil:
    """What the first pass makes: all of it, or the least that the others can do without."""
    cdef double size = plan.kernels.real_size
    cdef int d
    for d in range(plan.operands.ndim):
        if not can_be_cut(plan, d):
            size *= plan.dims[d].source_length
        elif not at_least:
            size *= plan.dims[d].target_length
    return size


cdef void keep_outputs(Plan* plan, int d, int64_t first, int64_t count) noexcept nogil:
    cdef Dim* dim = &plan.dims[d]
    plan.operands.target += first * dim.target_stride
    dim.target_length = count
    if dim.line:
        dim.table.taps.begin, dim.table.taps.count = dim.table.taps.begin + first, count
        dim.table.low, dim.table.high = dim.table.low + first, dim.table.high + first
    else:
        plan.operands.source += first * dim.source_stride
        dim.source_length = count


cdef int run_step(Plan* plan, int64_t room, bint shares, Arena* arena) noexcept nogil:
    cdef int d
    for d in range(plan.operands.ndim):
        plan.dims[d].windows.begin = NULL
    plan.operands.is_complex = False  # the parts have a dimension now
    arrange_dims(plan, True)
    plan_tiles(plan, arena)
    return run_within(plan, room, shares)


cdef int run_both_steps(Plan* plan, int64_t room, bint shares, Arena* arena) noexcept nogil:
    cdef Plan first
    cdef int64_t size = plan.kernels.real_size
    cdef int d, axis = plan.order[0]
    copy_plan(plan, &first)
    for d in range(plan.operands.ndim - 1, -1, -1):
        if d != axis:
            first.dims[d].target_length = first.dims[d].source_length
            first.dims[d].line = NULL
        first.dims[d].target_stride = plan.dims[d].source_stride = size
        size *= first.dims[d].target_length
    first.operands.target = plan.operands.source = <char*>allocate(arena, size)
    if first.operands.target == NULL:
        return NO_MEMORY
    first.operands.target_format = plan.operands.source_format = real_format(plan.kernels)
    first.kernels = plan.kernels
    plan.dims[axis].source_length = plan.dims[axis].target_length
    plan.dims[axis].line = NULL
    cdef int flags = run_step(&first, 0, shares, arena)
    return flags if flags & NO_MEMORY else flags | run_step(plan, room // 4, shares, arena)


cdef int run_slabs(Plan* plan, int64_t room, bint shares) noexcept nogil:
    """In halves, until what lies between the steps fits `room`."""
    cdef Arena arena = new_arena()
    cdef Plan half
    cdef int d = -1, flags = 0, k
    if bytes_between(plan, False) <= room:
        flags = run_both_steps(plan, room, shares, &arena)
        release(&arena)
        return flags
    for k in range(plan.operands.ndim):
        if d < 0 and can_be_cut(plan, k) and plan.dims[k].target_length > 1:
            d = k
    cdef int64_t length = plan.dims[d].target_length
    for k in range(2):
        copy_plan(plan, &half)
        half.kernels, half.order[0] = plan.kernels, plan.order[0]
        keep_outputs(&half, d, k * (length // 2), (length + k) // 2)
        flags |= run_slabs(&half, room, shares)
    return flags


cdef int run_within(Plan* plan, int64_t room, bint shares) noexcept nogil:
    cdef int64_t size = element_size(plan.operands.target_format)
    cdef int d
    if plan.passes > 1 and plan.work > MUCH_WORK and (
        plan.is_cramped and bytes_between(plan, True) <= room
        or plan.tasks < FEW_TASKS and bytes_between(plan, False) <= room
    ):
        note_route(TWO_STEPS)
        return run_slabs(plan, room, shares)
    for d in range(plan.operands.ndim):
        size *= plan.dims[d].target_length
    cdef int threads = threads_for(plan.work, plan.scratch, size) if shares else 1
    return run_tasks(make_tile, plan, plan.tasks, threads, plan.scratch)


cdef int run_tiles(Plan* plan, bint shares) noexcept nogil:
    return run_within(plan, 0 if plan.operands.raw_fill else MOST_BETWEEN, shares)
