"""Resizes a few long rows without tables, which would cost many times their one use."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memset
from libcpp.atomic cimport atomic

from ..common.formats cimport element_size, real_size_for
from ..common.machine cimport SIGNALS, ceil_div, floor_div, kernels_for, note_route
from ..common.odometer cimport Odometer, add_dim, advance, start
from ..common.rows cimport Row, load_row, store_row
from ..common.threads cimport DECLINED, run_tasks, threads_for
from ..common.vector cimport MAX_LANES, Kernels, LineTaps
from .dims cimport copy_plan
from .lines cimport inner_outputs
from .plans cimport narrow_to, run_plan
from .types cimport Dim, Line, Plan, Range


cdef enum:
    MOST_ROWS = 5  # more pay for a table
    MOST_STRIDED_ROWS = 3
    LEAST_OUTPUTS = 512  # and so do fewer, since the two ends need theirs anyway
    MOST_TAPS = 120  # whose float32 sum is still good for 16-bit integers
    RUN = 4096  # inputs or outputs of a task, so that both stay in L1
    ROOM = RUN + MOST_TAPS + MAX_LANES * (MOST_TAPS + 1)  # spare lanes read on


cdef struct Job:
    const Plan* plan
    const Kernels* kernels
    int axis
    Range inner  # the outputs whose taps are all inside, counted in the target at hand
    int64_t run
    LineTaps taps
    atomic[int]* flags


cdef int run_by_tables(const Job* job, int64_t first, int64_t stop) noexcept nogil:
    cdef Plan plan
    if first == stop:
        return 0
    copy_plan(job.plan, &plan)
    narrow_to(&plan, job.axis, Range(first, stop - first))
    return run_plan(&plan, False)


cdef void filter_run(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Plan* plan = job.plan
    cdef const Dim* dim = &plan.dims[job.axis]
    cdef const Line* line = dim.line
    cdef LineTaps taps = job.taps
    cdef int64_t first = job.inner.first + task * job.run, size = job.kernels.real_size
    taps.n = min(job.run, job.inner.first + job.inner.count - first)
    cdef int64_t position = (dim.target_start + first) * line.step + line.origin
    cdef int64_t low = floor_div(position - line.reach, line.unit)
    cdef int64_t count = floor_div(
        position + (taps.n - 1) * line.step + line.reach, line.unit
    ) + 2 - low
    cdef char* outputs = scratch + ROOM * size
    cdef Row source = Row(NULL, dim.source_stride, plan.operands.source_format)
    cdef Row target = Row(NULL, dim.target_stride, plan.operands.target_format)
    cdef Odometer walk
    cdef int d
    taps.origin = position - low * line.unit
    memset(scratch + count * size, 0, (MAX_LANES * line.step // line.unit + 4) * size)
    start(&walk)
    for d in range(plan.operands.ndim):
        if d != job.axis:
            add_dim(
                &walk, plan.dims[d].target_length, plan.dims[d].source_stride,
                plan.dims[d].target_stride
            )
    add_dim(
        &walk, 1 + plan.operands.is_complex, element_size(source.format),
        element_size(target.format)
    )
    while True:
        source.data = plan.operands.source + walk.source + (low - dim.source_start) * source.stride
        target.data = plan.operands.target + walk.target + first * target.stride
        load_row(job.kernels, source, count, scratch, 1)
        if not job.kernels.filter_line(&taps, scratch, outputs):
            job.flags.fetch_or(run_by_tables(job, first, first + taps.n))
            return
        store_row(job.kernels, target, taps.n, outputs, 1)
        if not advance(&walk):
            return


cdef LineTaps taps_of(const Line* line) noexcept nogil:
    cdef LineTaps taps
    taps.polynomials = line.polynomials
    taps.pieces, taps.terms, taps.most = line.taps // 2, line.terms, INFINITY
    taps.step, taps.unit, taps.reach = line.step, line.unit, line.reach
    taps.inverse = taps.pieces * taps.unit / taps.reach
    taps.width = 2 * ceil_div(line.reach, line.unit)
    if line.polynomials == NULL:  # two boxes overlap in a trapezium
        taps.most = <double>min(line.step, line.unit) / line.reach
    return taps


cdef int run_signals(const Plan* plan) noexcept nogil:
    """Returns the flags, or else DECLINED with nothing written."""
    cdef atomic[int] flags
    cdef Job job
    cdef double rows = 1 + plan.operands.is_complex
    cdef int d, tapped = 0
    for d in range(plan.operands.ndim):
        if plan.dims[d].line:
            job.axis, tapped = d, tapped + 1
        else:
            rows *= plan.dims[d].target_length
    job.kernels = kernels_for(
        real_size_for(plan.operands.source_format, plan.operands.target_format)
    )
    if tapped != 1 or rows > MOST_ROWS or plan.operands.in_float64 or not job.kernels.lanes:
        return DECLINED
    cdef const Dim* dim = &plan.dims[job.axis]
    cdef const Line* line = dim.line
    if rows > MOST_STRIDED_ROWS and dim.source_stride != element_size(plan.operands.source_format):
        return DECLINED
    if line.is_adjoint or line.taps == 1 or line.sums or not 0 < line.step < MOST_TAPS * line.unit:
        return DECLINED
    cdef Range inner = inner_outputs(line, Range(dim.source_start + 1, dim.source_length - 3))
    job.inner.first = max(inner.first - dim.target_start, 0)
    job.inner.count = min(
        inner.first + inner.count - dim.target_start, dim.target_length
    ) - job.inner.first
    if job.inner.count < LEAST_OUTPUTS or 2 * line.reach > MOST_TAPS * line.unit:
        return DECLINED
    note_route(SIGNALS)
    job.plan, job.taps, job.flags = plan, taps_of(line), &flags
    job.run = (RUN - 4) * line.unit // max(line.step, line.unit) // MAX_LANES * MAX_LANES
    flags.store(
        run_by_tables(&job, 0, job.inner.first)
        | run_by_tables(&job, job.inner.first + job.inner.count, dim.target_length)
    )
    cdef int64_t scratch = (ROOM + RUN) * job.kernels.real_size
    cdef int threads = threads_for(rows * job.inner.count * (1 + job.taps.width / 2.0), scratch, 0)
    return run_tasks(
        filter_run, &job, ceil_div(job.inner.count, job.run), threads, scratch
    ) | flags.load()
