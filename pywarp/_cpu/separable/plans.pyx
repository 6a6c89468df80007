"""Makes the tables of a plan's lines, then chooses the fastest way to apply them and runs it."""

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from ..common.arena cimport Arena, allocate, new_arena, release
from ..common.formats cimport element_size, is_floating, real_size_for
from ..common.machine cimport TWO_STEPS, kernels_for, note_route
from ..common.strided cimport Strided
from ..common.threads cimport DECLINED, NO_MEMORY, run_tasks, threads_for
from ..common.vector cimport MOST_FLOAT32_TERMS, real_format
from .lines cimport sources_near
from .passes cimport make_tile
from .picks cimport only_picks, run_picks
from .pixels cimport run_halving, run_pixels
from .tables cimport build_table, narrow_weights
from .tiling cimport pairs_bytes, plan_tiles
from .types cimport Dim, Operands, Plan, Range, Table, terms_of


cdef enum:
    MOST_TAPS_FOR_16_BITS = 128  # longer float32 sums drift by half a unit of such an integer
    FEW_TASKS = 8  # with fewer tiles than this, and much work, the first pass runs by itself
    MUCH_WORK = 1_000_000
    MOST_INTERMEDIATE = 16 * 1024 * 1024  # bytes
    WIDEST_JUMP = 16384  # inputs that one output of a warp may span, as it does where it wraps


cdef void start_plan(Plan* plan, const Strided* source, const Strided* target) noexcept nogil:
    cdef Operands* operands = &plan.operands
    operands.source, operands.source_format = source.data, source.format
    operands.target, operands.target_format = target.data, target.format
    operands.is_complex, operands.in_float64, operands.may_decline = source.is_complex, False, False
    operands.raw_fill = NULL
    operands.ndim = 0


cdef inline Dim* append(Plan* plan, int64_t length, int64_t source, int64_t target) noexcept nogil:
    cdef Dim* dim = &plan.dims[plan.operands.ndim]
    plan.operands.ndim += 1
    dim.source_length = dim.target_length = length
    dim.source_stride, dim.target_stride = source, target
    dim.source_start = dim.target_start = 0
    dim.line = NULL
    dim.windows.begin = NULL
    return dim


cdef Dim* add_dim(
    Plan* plan, const Strided* source, int source_axis, const Strided* target, int target_axis
) noexcept nogil:
    """It is carried through, until it is given a line."""
    cdef Dim* dim = append(
        plan, target.shape[target_axis], source.stride[source_axis], target.stride[target_axis]
    )
    dim.source_length = source.shape[source_axis]
    return dim


cdef void copy_plan(const Plan* plan, Plan* copy) noexcept nogil:
    copy.operands = plan.operands
    memcpy(copy.dims, plan.dims, plan.operands.ndim * sizeof(Dim))


cdef void narrow_to(Plan* plan, int d, Range targets) noexcept nogil:
    """Keep only some outputs of a dimension that has a line, and the inputs near them."""
    cdef Dim* dim = &plan.dims[d]
    plan.operands.target += targets.first * dim.target_stride
    dim.target_start, dim.target_length = dim.target_start + targets.first, targets.count
    cdef Range near = sources_near(dim.line, Range(dim.target_start, dim.target_length))
    cdef int64_t first = min(max(near.first - dim.source_start, 0), dim.source_length - 1)
    cdef int64_t stop = min(near.first + near.count - dim.source_start, dim.source_length)
    plan.operands.source += first * dim.source_stride
    dim.source_start, dim.source_length = dim.source_start + first, max(stop - first, 1)


cdef bint only_moves(const Table* table) noexcept nogil:
    """Whether the outputs are consecutive inputs, so that the axis needs no pass."""
    cdef int64_t i
    if table.widest != 1 or table.taps.begin[table.taps.count] != table.taps.count:
        return False
    for i in range(table.taps.count):
        if table.taps.index[i] != table.taps.index[0] + i or (<double*>table.taps.weight)[i] != 1:
            return False
    return True


cdef bint build_tables(Plan* plan, Arena* arena) noexcept nogil:
    cdef Dim* dim
    cdef int d
    for d in range(plan.operands.ndim):
        dim = &plan.dims[d]
        if not dim.line:
            continue
        if not build_table(
            dim.line, Range(dim.target_start, dim.target_length),
            Range(dim.source_start, dim.source_length), arena, &dim.table,
        ):
            return False
        if only_moves(&dim.table):
            plan.operands.source += dim.table.taps.index[0] * dim.source_stride
            dim.source_length = dim.target_length
            dim.line = NULL
    return True


cdef bint source_is_larger(const Plan* plan) noexcept nogil:
    cdef double ratio = 1
    cdef int d
    for d in range(plan.operands.ndim):
        if plan.dims[d].source_stride == 0:  # it takes no memory there
            return False
        ratio *= <double>plan.dims[d].source_length / plan.dims[d].target_length
    return ratio >= 1


cdef void arrange_dims(Plan* plan, bint by_source) noexcept nogil:
    """Follow one array's memory, and merge the dimensions that are regular together in both."""
    cdef Dim* dims = plan.dims
    cdef Dim* outer
    cdef int ndim = plan.operands.ndim, d, k
    for d in range(1, ndim):
        for k in range(d, 0, -1):
            if (
                llabs(dims[k - 1].source_stride) >= llabs(dims[k].source_stride) if by_source
                else llabs(dims[k - 1].target_stride) >= llabs(dims[k].target_stride)
            ):
                break
            dims[k - 1], dims[k] = dims[k], dims[k - 1]
    if plan.operands.is_complex or not ndim:
        append(
            plan, 1 + plan.operands.is_complex, element_size(plan.operands.source_format),
            element_size(plan.operands.target_format),
        )
    k = 0
    for d in range(plan.operands.ndim):
        if not dims[d].line and dims[d].target_length == 1 and (k or d + 1 < plan.operands.ndim):
            continue
        outer = &dims[max(k - 1, 0)]
        if (
            k and not outer.line and not dims[d].line
            and outer.source_stride == dims[d].source_stride * dims[d].target_length
            and outer.target_stride == dims[d].target_stride * dims[d].target_length
        ):
            dims[d].target_length *= outer.target_length
            dims[d].source_length = dims[d].target_length
            k -= 1
        if k < d:
            dims[k] = dims[d]
        k += 1
    plan.operands.ndim = k


cdef void choose_arithmetic(Plan* plan) noexcept nogil:
    cdef int source = plan.operands.source_format, target = plan.operands.target_format, d
    cdef int64_t taps = 0, most = MOST_FLOAT32_TERMS
    if element_size(target) == 2 and not is_floating(target):
        most = MOST_TAPS_FOR_16_BITS
    for d in range(plan.operands.ndim):
        taps += terms_of(&plan.dims[d].table) if plan.dims[d].line else 0
    plan.kernels = kernels_for(
        8 if plan.operands.in_float64 or taps > most else real_size_for(source, target)
    )
    for d in range(plan.operands.ndim if plan.kernels.real_size == 4 else 0):
        if plan.dims[d].line:
            narrow_weights(&plan.dims[d].table)


cdef double work_by_points(const Plan* plan) noexcept nogil:
    """What the points engine would take, in the nanoseconds of Plan.work; 0 if it must be taken."""
    cdef double points = 1, channels = 1, taps = 1
    cdef const Dim* dim
    cdef int d
    for d in range(plan.operands.ndim):
        dim = &plan.dims[d]
        if not dim.line:
            channels *= dim.target_length
        elif dim.table.window > WIDEST_JUMP:
            return 0
        else:
            points *= dim.source_length if dim.line.is_adjoint else dim.target_length
            taps *= dim.line.taps * (1.5 if dim.line.is_adjoint else 1)
    return 2000 + points * channels * (1 + 0.25 * taps)


cdef int run_tiles(Plan* plan, Arena* arena, bint shares) noexcept nogil:
    cdef int64_t size = element_size(plan.operands.target_format)
    cdef int d
    for d in range(plan.operands.ndim):
        size *= plan.dims[d].target_length
    cdef int threads = threads_for(plan.work, plan.scratch, size) if shares else 1
    return run_tasks(make_tile, plan, plan.tasks, threads, plan.scratch)


cdef int run_in_two_steps(Plan* plan, Arena* arena, bint shares) noexcept nogil:
    """Wide kernels make tiles so large that threads would idle. Declines if there is no room."""
    cdef Plan first
    cdef int64_t size = plan.kernels.real_size
    cdef int d, axis = plan.order[0]
    copy_plan(plan, &first)
    for d in range(plan.operands.ndim - 1, -1, -1):
        first.dims[d].target_stride = size
        first.dims[d].windows.begin = NULL
        if d != axis:
            first.dims[d].target_length = first.dims[d].source_length
            first.dims[d].line = NULL
        size *= first.dims[d].target_length
        if size > MOST_INTERMEDIATE:
            return DECLINED
    first.operands.target = plan.operands.source = <char*>allocate(arena, size)
    if first.operands.target == NULL:
        return NO_MEMORY
    first.operands.target_format = plan.operands.source_format = real_format(plan.kernels)
    first.kernels = plan.kernels
    for d in range(plan.operands.ndim):
        plan.dims[d].source_stride = first.dims[d].target_stride
        plan.dims[d].windows.begin = NULL
    plan.dims[axis].source_length = plan.dims[axis].target_length
    plan.dims[axis].line = NULL
    note_route(TWO_STEPS)
    first.operands.is_complex = plan.operands.is_complex = False  # the parts have a dimension now
    arrange_dims(&first, True)
    arrange_dims(plan, True)
    plan_tiles(&first, arena)
    plan_tiles(plan, arena)
    cdef int flags = run_tiles(&first, arena, shares)
    return flags if flags & NO_MEMORY else flags | run_tiles(plan, arena, shares)


cdef int run_tables(Plan* plan, Arena* arena, bint shares) noexcept nogil:
    cdef bint picks = only_picks(plan)
    cdef int flags = DECLINED
    arrange_dims(plan, not picks and source_is_larger(plan))
    if picks:
        return run_picks(plan, arena, shares)
    choose_arithmetic(plan)
    if not pairs_bytes(plan, arena) and not plan.operands.may_decline:
        flags = run_pixels(plan, arena, shares)
    if flags != DECLINED:
        return flags
    plan_tiles(plan, arena)
    if plan.operands.may_decline and plan.work > work_by_points(plan):
        return DECLINED
    if (
        plan.tasks < FEW_TASKS and plan.work > MUCH_WORK and plan.passes > 1
        and not plan.operands.raw_fill
    ):
        flags = run_in_two_steps(plan, arena, shares)
    return run_tiles(plan, arena, shares) if flags == DECLINED else flags


cdef int run_plan(Plan* plan, bint shares) noexcept nogil:
    """Returns the flags. Only a plan that `shares` may use more threads than the present one."""
    cdef Arena arena = new_arena()
    cdef int flags = run_halving(plan, shares)
    if flags == DECLINED:
        flags = run_tables(plan, &arena, shares) if build_tables(plan, &arena) else NO_MEMORY
    release(&arena)
    return flags
