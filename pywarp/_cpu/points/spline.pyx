"""The spline's prefilter: a banded solve along each axis, for many lines at once.

System in _core/splines.py states the steps.
"""

from libc.stdint cimport int64_t

from ..common.formats cimport element_size, get_real, real, set_real
from ..common.machine cimport SWEEPS, ceil_div, kernels_for, note_route, pointer, round_up
from ..common.rows cimport MAX_ROWS, Row, ahead_of, move_columns
from ..common.strided cimport Strided, describe, split
from ..common.threads cimport run, threads_for
from ..common.vector cimport (
    ABOVE, BELOW, CYCLIC, FACTORS, PULL, SCALE, Ahead, Kernels, Region, Sweep, real_format,
)

import numpy as np

from ..._core import fills
from ..._core.specs import UNSCALED
from ..separable.calls import resample


cdef enum:
    STRIP_BYTES = 400_000  # of a task's lines, so that the way back finds them in L2
    SHORTEST_ROW = 1024  # bytes; a strip of shorter rows would wait for each
    LONGEST_ROW = 4096  # bytes, where the strip cannot stay cached anyway
    SHORT_RUN = 16  # with fewer reals to a row, the solve waits on itself unless transposed
    MOST_TRANSPOSED = 16384  # elements of a line; this bounds the scratch at 4 MB


cdef struct Job:
    const Kernels* kernels
    Row source  # C-ordered, as the target is, which it may be
    char* data
    int64_t outer, length, inner, columns
    const double* factors
    int64_t rows
    int width
    bint is_cyclic
    const double* fills
    int64_t fill_mask  # from the number of a line to that of its fill


cdef inline const double* factors_at(const Sweep* sweep, int64_t i) noexcept nogil:
    cdef int64_t half = sweep.rows // 2
    if i > half:
        i = max(sweep.rows - (sweep.length - i), half)
    return sweep.factors + FACTORS * i


cdef void sweep_line(const Sweep* sweep, char* line, real like) noexcept nogil:
    cdef real last = 0, earlier = 0
    cdef real* element
    cdef const double* factors
    cdef int64_t i, k
    cdef int side = BELOW if sweep.up else ABOVE
    for k in range(sweep.length):
        i = k if sweep.up else sweep.length - 1 - k
        element, factors = <real*>(line + i * sweep.pitch), factors_at(sweep, i)
        like = element[0] * <real>factors[SCALE] if sweep.up else element[0]
        like = (like - <real>factors[side + 1] * earlier) - <real>factors[side] * last
        element[0], last, earlier = like, like, last


cdef void sweep_generic(const Sweep* sweep, int64_t done, int64_t n, real like) noexcept nogil:
    cdef real* row
    cdef real* last = NULL
    cdef real* earlier = NULL
    cdef real scale, first, second
    cdef const double* factors
    cdef int64_t i, k, x
    cdef int side = BELOW if sweep.up else ABOVE
    if n - done == 1:
        sweep_line(sweep, sweep.data + done * sizeof(real), like)
        return
    for k in range(sweep.length if done < n else 0):
        i = k if sweep.up else sweep.length - 1 - k
        row, factors = <real*>(sweep.data + i * sweep.pitch), factors_at(sweep, i)
        if k == 0:
            last = earlier = row
        scale, first, second = factors[SCALE] if sweep.up else 1, factors[side], factors[side + 1]
        for x in range(done, n):
            row[x] = (scale * row[x] - second * earlier[x]) - first * last[x]
        earlier, last = last, row


cdef void close_cycle(const Sweep* sweep, int64_t n, real like) noexcept nogil:
    cdef real[2][LONGEST_ROW >> 2] gaps
    cdef real* row
    cdef real* other
    cdef real first, second
    cdef int64_t i = 0, k, x, half = sweep.rows // 2
    for k in range(2):
        row = <real*>(sweep.data + min(k, sweep.length - 1) * sweep.pitch)
        other = <real*>(sweep.data + max(sweep.length - 1 - k, 0) * sweep.pitch)
        for x in range(n):
            gaps[k][x] = row[x] - other[x]
    while i < sweep.length:
        row = <real*>(sweep.data + i * sweep.pitch)
        first, second = factors_at(sweep, i)[CYCLIC], factors_at(sweep, i)[CYCLIC + 1]
        for x in range(n):
            row[x] += first * gaps[0][x] + second * gaps[1][x]
        i = max(i + 1, sweep.length - half) if i == half else i + 1


cdef void solve(const Job* job, char* data, int64_t pitch, int64_t n, int ahead) noexcept nogil:
    """For `n` adjacent lines."""
    cdef const Kernels* kernels = job.kernels
    cdef Sweep sweep = Sweep(
        data, pitch * kernels.real_size, job.length, job.factors, job.rows, job.width, True, ahead
    )
    cdef int64_t done
    cdef int way
    for way in range(2):
        sweep.up = way == 0
        done = kernels.sweep(&sweep, n) if kernels.lanes else 0
        if kernels.real_size == 4:
            sweep_generic(&sweep, done, n, <float>0)
        else:
            sweep_generic(&sweep, done, n, <double>0)
    if done:
        note_route(SWEEPS)
    if job.is_cyclic and kernels.real_size == 4:
        close_cycle(&sweep, n, <float>0)
    elif job.is_cyclic:
        close_cycle(&sweep, n, <double>0)


cdef void pull_ends(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef int size = job.kernels.real_size
    cdef int64_t outer, row, x, i, first
    cdef double pull
    for row in range(job.rows):
        pull = job.factors[FACTORS * row + PULL]
        i = row if row <= job.rows // 2 else job.length - (job.rows - row)
        for outer in range(job.outer if pull else 0):
            first = (outer * job.length + i) * job.inner
            for x in range(job.inner):
                set_real(
                    size, job.data, first + x, get_real(size, job.data, first + x)
                    + pull * job.fills[outer * job.inner + x & job.fill_mask],
                )


cdef void solve_columns(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef int64_t parts = ceil_div(job.inner, job.columns), x = task % parts * job.columns
    cdef int64_t first = task // parts * job.length * job.inner + x
    cdef int64_t n = min(job.inner - x, job.columns), size = job.kernels.real_size
    solve(job, job.data + first * size, job.inner, n, ceil_div(LONGEST_ROW, n * size))


cdef void solve_rows(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Kernels* kernels = job.kernels
    cdef Row source = job.source, target = Row(job.data, kernels.real_size, real_format(kernels))
    cdef int64_t n = job.length * job.inner, first = task * job.columns
    cdef int r, count = min(job.outer - first, job.columns)
    cdef int width = round_up(count, max(kernels.lanes, 1))
    cdef char* rows[MAX_ROWS]
    cdef int64_t size = n * source.stride * count
    cdef Ahead ahead = ahead_of(Region(source.data + first * n * source.stride + size, size, 0, 1))
    for r in range(count):
        rows[r] = source.data + (first + r) * n * source.stride
    move_columns(kernels, rows, count, source, n, scratch, width, width, False, &ahead)
    solve(job, scratch, job.inner * width, job.inner * width, 0)
    for r in range(count):
        rows[r] = target.data + (first + r) * n * target.stride
    move_columns(kernels, rows, count, target, n, scratch, width, width, True, &ahead)


cdef inline bint transposes(const Job* job) noexcept nogil:
    return job.inner < SHORT_RUN and job.outer >= 4 and job.length * job.inner <= MOST_TRANSPOSED


cdef int solve_axis(Job* job) except -1:
    cdef int64_t line = job.length * job.inner, size = job.kernels.real_size, scratch = 0, tasks
    if transposes(job):
        job.columns = MAX_ROWS if line * size * MAX_ROWS <= STRIP_BYTES // 2 else MAX_ROWS // 2
        scratch, tasks = line * job.columns * size, ceil_div(job.outer, job.columns)
        return run(solve_rows, job, tasks, threads_for(job.outer * line / 2, scratch, 0), scratch)
    cdef int64_t row = STRIP_BYTES // job.length
    job.columns = (row if SHORTEST_ROW <= row < LONGEST_ROW else LONGEST_ROW) // size
    job.columns = round_up(ceil_div(job.inner, ceil_div(job.inner, job.columns // 16 * 16)), 16)
    tasks = job.outer * ceil_div(job.inner, job.columns)
    return run(solve_columns, job, tasks, threads_for(job.outer * line / 3, 0, 0), 0)


def prefilter(dict systems, source, target, fill, bint for_points) -> int:
    """The last axis goes first, since its pass can convert the source as it reads."""
    cdef Job job
    cdef Strided reads, writes
    cdef double[2] parts
    cdef int flags = 0, axis, d
    cdef bint is_colour = type(fill) is np.ndarray, is_first = source is not target, pulls
    describe(source, &reads)
    describe(target, &writes)
    job.kernels, job.data = kernels_for(element_size(writes.format)), writes.data
    parts[0], parts[1] = split(1 if is_colour else fill)
    parts[1] = parts[1] if writes.is_complex else parts[0]
    for axis in reversed(systems):
        system = systems[axis]
        job.outer, job.length, job.inner = 1, writes.shape[axis], 1 + writes.is_complex
        for d in range(writes.ndim):
            job.outer *= writes.shape[d] if d < axis else 1
            job.inner *= writes.shape[d] if d > axis else 1
        job.rows, job.factors = len(system.factors), <double*>pointer(system.factors)
        job.width, job.is_cyclic = system.width, system.is_cyclic
        job.source = Row(writes.data, job.kernels.real_size, writes.format)
        pulls = (parts[0] != 0 or parts[1] != 0) and system.pulls
        if is_first and transposes(&job) and not pulls and source.flags.c_contiguous:
            job.source = Row(reads.data, element_size(reads.format), reads.format)
        elif is_first:
            resample(UNSCALED, False, source, target, None, False)
        if pulls:
            job.fills, job.fill_mask = &parts[0], 1
            if is_colour:
                colours = fills.in_parts(fill, target.shape, (axis,), target.dtype).astype("d")
                job.fills, job.fill_mask = <const double*>pointer(colours), -1
            flags |= run(pull_ends, &job, 1, 1, 0)
        flags, is_first = flags | solve_axis(&job), False
    return flags
