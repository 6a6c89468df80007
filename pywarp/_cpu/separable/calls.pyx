"""Resizing. An axis too long for one table goes in pieces, each of which makes its own."""

from libc.stdint cimport int64_t
from libcpp.atomic cimport atomic

from ..common.formats cimport real_size_for
from ..common.machine cimport PIECES, ceil_div, note_route
from ..common.odometer cimport MAX_DIMS
from ..common.panels cimport even_parts
from ..common.strided cimport Strided, describe
from ..common.threads cimport DECLINED, checked, run_tasks, threads_for
from .dims cimport add_dim, copy_plan, start_plan
from .lines cimport scale_line, taps_per_target
from .plans cimport narrow_to, run_plan
from .signals cimport run_signals
from .types cimport Dim, Line, Plan, Range

from ..._core.backend import TAPS_PER_TABLE


cdef enum:
    PIECES_PER_TABLE = 8  # so that each stays in L2 between its making and its use
    FEW_ROWS = 1024  # with fewer, threads take whole pieces, and so share the making of tables
    PIECE_SCRATCH = 1024 * 1024

cdef int64_t most_taps = TAPS_PER_TABLE


cdef struct Job:
    const Plan* whole
    int64_t piece[MAX_DIMS]  # outputs
    bint shares
    atomic[int]* flags


cdef void run_piece(const void* context, int64_t index, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Plan plan
    cdef int64_t pieces, first, length
    cdef int d
    copy_plan(job.whole, &plan)
    for d in range(plan.operands.ndim - 1, -1, -1):
        length = plan.dims[d].target_length
        pieces = ceil_div(length, job.piece[d])
        if pieces > 1:
            first, index = index % pieces * job.piece[d], index // pieces
            narrow_to(&plan, d, Range(first, min(job.piece[d], length - first)))
    job.flags.fetch_or(run_plan(&plan, job.shares))


cdef int run_pieces(Plan* plan) noexcept nogil:
    cdef atomic[int] flags
    cdef Job job
    cdef const Dim* dim
    cdef int64_t pieces = 1, taps
    cdef double rows = 1, work = 4
    cdef int d
    for d in range(plan.operands.ndim):
        dim = &plan.dims[d]
        taps, job.piece[d] = taps_per_target(dim.line) if dim.line else 0, dim.target_length
        if <double>taps * dim.target_length > most_taps:
            job.piece[d] = max(most_taps // PIECES_PER_TABLE // taps, min(most_taps // taps, 32))
            job.piece[d] = even_parts(dim.target_length, job.piece[d], 1)
            pieces *= ceil_div(dim.target_length, job.piece[d])
            work *= <double>taps * dim.target_length
        else:
            rows *= max(dim.source_length, dim.target_length)
    if pieces == 1:
        return run_plan(plan, True)
    note_route(PIECES)
    flags.store(0)
    job.whole, job.flags, job.shares = plan, &flags, rows >= FEW_ROWS
    cdef int threads = 1 if job.shares else threads_for(work, PIECE_SCRATCH, 0)
    return run_tasks(run_piece, &job, pieces, threads, 0) | flags.load()


cpdef int resample(scaling, bint adjoint, source, target, parts, bint in_float64) except -1:
    cdef Strided reads, writes
    cdef Plan plan
    cdef Line[MAX_DIMS] lines
    cdef Dim* dim
    cdef int64_t source_length, target_length
    cdef int d, flags
    cdef list totals = []
    describe(source, &reads)
    describe(target, &writes)
    start_plan(&plan, &reads, &writes)
    plan.operands.in_float64 = in_float64
    cdef int real_size = 8 if in_float64 else real_size_for(reads.format, writes.format)
    for d in range(reads.ndim):
        dim = add_dim(&plan, &reads, d, &writes, d)
        source_length, target_length = dim.source_length, dim.target_length
        if parts is not None and d in parts:
            source_length, target_length, dim.source_start, dim.target_start = parts[d]
        if source_length != target_length:
            dim.line = &lines[d]
            totals.append(scale_line(
                &lines[d], scaling, adjoint, source_length, target_length, real_size,
                Range(dim.target_start, dim.target_length),
            ))
    with nogil:
        flags = run_signals(&plan)
        if flags == DECLINED:
            flags = run_pieces(&plan)
    return checked(flags)


def resize(spec, source, target) -> int:
    return resample(spec.scaling, False, source, target, None, False)


def set_piece_taps(int64_t most) -> int:
    """Lets tests cut short axes. Returns the bound that held before."""
    global most_taps
    most_taps, most = most, most_taps
    return most
