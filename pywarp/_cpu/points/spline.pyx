"""The spline's prefilter: a tridiagonal solve along one axis, for many lines at once."""

from libc.stdint cimport int64_t

from ..common.formats cimport real
from ..common.machine cimport ceil_div, kernels_for, pointer, round_up
from ..common.threads cimport run, threads_for
from ..common.rows cimport MAX_ROWS, Row, ahead_of, move_columns
from ..common.vector cimport Ahead, Kernels, Region, real_format


cdef enum:
    COLUMNS = 256  # per task: the way back then finds up to 512 rows of floats still in L2
    SHORT_RUN = 16  # with fewer reals to a row, the solve waits on itself unless transposed
    MOST_TRANSPOSED = 16384  # elements of a line; this bounds the scratch at 4 MB


cdef struct Job:
    const Kernels* kernels
    char* data
    int64_t outer, length, inner, rows
    const double* factors
    double bias[2]
    bint cyclic


cdef inline const double* factors_at(const Job* job, int64_t i) noexcept nogil:
    cdef int64_t half = job.rows // 2
    if job.rows < job.length:
        i = min(i, half) + max(i - (job.length - 1 - half), 0)
    return job.factors + 4 * i


cdef void solve(
    const Job* job, real* data, int64_t pitch, int64_t n, int64_t repeat
) noexcept nogil:
    """Solve `n` adjacent columns. Every `repeat` of them are one part of a complex number."""
    cdef real* last = data + (job.length - 1) * pitch
    cdef real* row
    cdef real scale, factor
    cdef real[SHORT_RUN * MAX_ROWS] gap
    cdef int64_t i, x
    if job.bias[0] != 0 or job.bias[1] != 0:
        for x in range(n):
            data[x] += <real>job.bias[x // repeat % 2]
            last[x] += <real>job.bias[x // repeat % 2]
    for x in range(n):
        data[x] *= <real>job.factors[0]
    for i in range(1, job.length):
        row, scale, factor = data + i * pitch, factors_at(job, i)[0], factors_at(job, i)[1]
        for x in range(n):
            row[x] = scale * row[x] - factor * row[x - pitch]
    for i in range(job.length - 2, -1, -1):
        row, factor = data + i * pitch, factors_at(job, i)[2]
        for x in range(n):
            row[x] -= factor * row[x + pitch]
    if not job.cyclic:
        return
    for x in range(n):
        gap[x] = data[x] - last[x]
    for i in range(job.length):
        if min(i, job.length - 1 - i) <= job.rows // 2:
            row, factor = data + i * pitch, factors_at(job, i)[3]
            for x in range(n):
                row[x] += factor * gap[x]


cdef void solve_any(
    const Job* job, char* data, int64_t pitch, int64_t n, int64_t repeat
) noexcept nogil:
    if job.kernels.real_size == 4:
        solve(job, <float*>data, pitch, n, repeat)
    else:
        solve(job, <double*>data, pitch, n, repeat)


cdef void solve_columns(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef int64_t parts = ceil_div(job.inner, COLUMNS), x = task % parts * COLUMNS
    cdef int64_t first = task // parts * job.length * job.inner + x
    solve_any(
        job, job.data + first * job.kernels.real_size, job.inner, min(job.inner - x, COLUMNS), 1
    )


cdef void solve_rows(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Kernels* kernels = job.kernels
    cdef Row like = Row(NULL, kernels.real_size, real_format(kernels))
    cdef int64_t n = job.length * job.inner
    cdef int r, count = min(job.outer - task * MAX_ROWS, MAX_ROWS)
    cdef int width = round_up(count, max(kernels.lanes, 1))
    cdef char* rows[MAX_ROWS]
    cdef int64_t size = n * kernels.real_size * count
    cdef Ahead ahead = ahead_of(Region(job.data + (task + 1) * size, size, 0, 1))
    for r in range(count):
        rows[r] = job.data + (task * MAX_ROWS + r) * n * kernels.real_size
    move_columns(kernels, rows, count, like, n, scratch, width, width, False, &ahead)
    solve_any(job, scratch, job.inner * width, job.inner * width, width)
    move_columns(kernels, rows, count, like, n, scratch, width, width, True, &ahead)


def prefilter(plan, array) -> int:
    cdef Job job
    job.kernels, job.data = kernels_for(plan.dtype.itemsize), pointer(array)
    job.outer, job.length, job.inner = plan.outer, plan.length, plan.inner
    job.rows, job.factors = len(plan.factors), <double*>pointer(plan.factors)
    job.bias, job.cyclic = plan.bias, plan.cyclic
    cdef int64_t line = job.length * job.inner, scratch = line * MAX_ROWS * job.kernels.real_size
    if job.inner < SHORT_RUN and job.outer >= 4 and line <= MOST_TRANSPOSED:
        threads = threads_for(job.outer * line / 2, scratch, 0)
        return run(solve_rows, &job, ceil_div(job.outer, MAX_ROWS), threads, scratch)
    threads = threads_for(job.outer * line / 2, 0, 0)
    return run(solve_columns, &job, job.outer * ceil_div(job.inner, COLUMNS), threads, 0)
