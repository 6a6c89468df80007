"""Makes the tables of a plan's lines, then chooses the fastest way to apply them and runs it."""

from libc.stdint cimport int64_t

from ..common.arena cimport Arena, new_arena, release
from ..common.formats cimport element_size, is_floating, real_size_for
from ..common.machine cimport kernels_for
from ..common.threads cimport DECLINED, NO_MEMORY
from ..common.vector cimport MOST_FLOAT32_TERMS
from .dims cimport arrange_dims
from .lines cimport sources_near
from .picks cimport only_picks, run_picks
from .pixels cimport run_halving, run_pixels
from .steps cimport run_tiles
from .tables cimport build_table, narrow_weights
from .tiling cimport pairs_bytes, plan_tiles
from .types cimport Dim, Plan, Range, Table, terms_of


cdef enum:
    MOST_TAPS_FOR_16_BITS = 128  # longer float32 sums drift by half a unit of such an integer
    WIDEST_JUMP = 16384  # inputs that one output of a warp may span, as it does where it wraps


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
    return run_tiles(plan, shares)


cdef int run_plan(Plan* plan, bint shares) noexcept nogil:
    """Returns the flags. Only a plan that `shares` may use more threads than the present one."""
    cdef Arena arena = new_arena()
    cdef int flags = run_halving(plan, shares)
    if flags == DECLINED:
        flags = run_tables(plan, &arena, shares) if build_tables(plan, &arena) else NO_MEMORY
    release(&arena)
    return flags
