"""A warp that scales, moves, flips or swaps whole axes is separable, and so is its adjoint."""

from libc.math cimport fabs, signbit
from libc.stdint cimport int64_t
from libc.string cimport memset
from libcpp.atomic cimport atomic

from ..common.formats cimport element_size, read_element, real_size_for
from ..common.machine cimport ALIGNED, note_route
from ..common.specs cimport AxisSpec, Spec, write_fill
from ..common.strided cimport Strided
from ..common.threads cimport DECLINED, checked, run_tasks, threads_for
from .dims cimport add_dim, start_plan
from .lines cimport weigh_by
from .plans cimport run_plan
from .types cimport Line, Plan


cdef enum:
    MOST_TAPS = 262144  # of one axis's table, which bounds it at some megabytes
    LEAST_ITEM = 2048  # elements; planning for each of a stack of smaller ones would cost more
    ITEM_SCRATCH = 1024 * 1024
    LARGE_ITEM = 262144  # and from here on threads share each item, not the stack

cdef double FAR = 2.0**40  # the points engine takes positions that may overflow


cdef struct Job:
    const Strided* image
    const Strided* matrices
    const Strided* values
    int rank, real_size
    int axes[3]
    Line lines[3]  # less what each matrix says
    bint is_adjoint, in_float64, has_channels, shares, interpolates
    double fill[2]
    const char* raw_fill
    atomic[int]* flags


cdef inline double entry(const Strided* matrices, int64_t item, int row, int column) noexcept nogil:
    cdef const int64_t* stride = &matrices.stride[matrices.ndim - 2]
    cdef const char* matrix = matrices.data + item * matrices.stride[0]
    return read_element(matrices.format, matrix + row * stride[0] + column * stride[1])


cdef bint match_axes(const Strided* matrices, int64_t item, int rank, int* columns) noexcept nogil:
    """Find the one output axis that each input axis follows. False if some follow several."""
    cdef int a, k, taken = 0
    for k in range(rank + 1 if matrices.shape[matrices.ndim - 2] > rank else 0):
        if entry(matrices, item, rank, k) != (k == rank):
            return False
    for a in range(rank):
        columns[a] = -1
        for k in range(rank):
            if entry(matrices, item, a, k) != 0:
                if columns[a] >= 0 or taken >> k & 1:
                    return False
                columns[a], taken = k, taken | 1 << k
    for a in range(rank):  # an axis that follows none takes any that is left
        for k in range(rank):
            if columns[a] < 0 and not taken >> (a + k) % rank & 1:
                columns[a] = (a + k) % rank
                taken |= 1 << columns[a]
    return True


cdef int warp_item(const Job* job, int64_t item) noexcept nogil:
    cdef const Strided* source = job.values if job.is_adjoint else job.image
    cdef const Strided* target = job.image if job.is_adjoint else job.values
    cdef bint is_stack = job.matrices.ndim == 3
    cdef Plan plan
    cdef Line[3] lines
    cdef Line* line
    cdef int[3] columns
    cdef int a = 0, d, other
    if not match_axes(job.matrices, item, job.rank, columns):
        return DECLINED
    start_plan(&plan, source, target)
    plan.operands.in_float64, plan.operands.may_decline = job.in_float64, True
    plan.operands.fill = job.fill[0], job.fill[1]
    plan.operands.raw_fill = job.raw_fill
    plan.operands.source += item * source.stride[0] * (source.shape[0] > 1)
    plan.operands.target += item * target.stride[0]
    for d in range(is_stack, source.ndim):
        if a == job.rank or d != job.axes[a]:
            add_dim(&plan, source, d, target, d)
            continue
        line, other = &lines[a], job.axes[columns[a]]
        line[0] = job.lines[a]
        line.outputs, line.first_output = (
            job.values.shape[other], job.lines[columns[a]].first_output
        )
        line.scale = entry(job.matrices, item, a, columns[a])
        line.shift = entry(job.matrices, item, a, job.rank)
        line.repeats = line.scale == 1 and line.taps > 1 and job.real_size == 4
        if (
            not fabs(line.scale) * (line.outputs + line.first_output) + fabs(line.shift) < FAR
            or max(line.outputs * line.taps, line.inputs * job.is_adjoint) > MOST_TAPS
            # Only copies transpose whole pixels fast.
            or other != d and job.has_channels and line.taps > 1 and not (
                job.interpolates and is_whole(line)
            )
        ):
            return DECLINED
        if job.is_adjoint:
            add_dim(&plan, source, other, target, d).line = line
        else:
            add_dim(&plan, source, d, target, other).line = line
        a += 1
    return run_plan(&plan, job.shares)


cdef inline bint is_whole(const Line* line) noexcept nogil:
    return line.scale == <int64_t>line.scale and line.shift == <int64_t>line.shift


cdef void warp_task(const void* context, int64_t item, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    if not job.flags.load() & DECLINED:
        job.flags.fetch_or(warp_item(job, item))


cdef int warp_aligned(
    const Spec* spec, const Strided* image, const Strided* matrices, const Strided* values,
    bint adjoint, bint in_float64,
) except -1:
    """Returns the flags. If it has DECLINED, whatever it wrote must be overwritten."""
    cdef int64_t items = matrices.shape[0] if matrices.ndim == 3 else 1
    cdef int64_t size = values.nbytes // element_size(values.format) // items, points = 1
    cdef int rank = matrices.shape[matrices.ndim - 1] - 1, a, flags
    cdef int[3] columns
    if not match_axes(matrices, 0, rank, columns) or items > 1 and size < LEAST_ITEM:
        return DECLINED
    if spec.has_derivative or spec.has_colour and not adjoint:
        return DECLINED
    if adjoint and items > image.shape[0]:  # they all add to one image
        return DECLINED
    cdef Job job
    cdef char[16] raw_fill
    cdef Line* line
    cdef const AxisSpec* own
    cdef atomic[int] shared_flags
    memset(&job, 0, sizeof(job))
    job.image, job.matrices, job.values, job.rank = image, matrices, values, rank
    job.is_adjoint, job.in_float64, job.flags = adjoint, in_float64, &shared_flags
    job.real_size = 8 if in_float64 else real_size_for(image.format, values.format)
    weigh_by(&job.lines[0], <object>spec.method, job.real_size, False)
    for a in range(rank):
        line = &job.lines[a]
        own = &spec.axes[a]
        line[0], job.axes[a] = job.lines[0], own.axis
        line.inputs, line.is_adjoint, line.snap = own.length, adjoint, spec.snap
        line.boundary, line.position_map, line.tail = own.boundary, own.position_map, own.tail
        line.first_output, line.first_input = own.first_output, own.first_input
        points *= values.shape[own.axis]
    job.has_channels, job.shares = size > points, items == 1 or size >= LARGE_ITEM
    job.interpolates = spec.interpolates
    for a in range(0 if adjoint else 2):
        job.fill[a] = spec.fill[a & values.is_complex]
        write_fill(
            spec, a & values.is_complex, values.format, raw_fill + a * element_size(values.format)
        )
        if job.fill[a] or signbit(job.fill[a]):
            job.raw_fill = &raw_fill[0]
    cdef int threads = 1 if job.shares else threads_for(size * items / 2.0, ITEM_SCRATCH, 0)
    shared_flags.store(0)
    with nogil:
        if items == 1:
            flags = warp_item(&job, 0)
        else:
            flags = run_tasks(warp_task, &job, items, threads, 0)
    flags |= shared_flags.load()
    if not flags & DECLINED:
        note_route(ALIGNED)
    return checked(flags)
