"""The separable engine's exact copies: nearest-neighbour resizing, by item size."""

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..common.formats cimport element_size
from ..common.machine cimport ceil_div, format_of, pointer, run
from ..common.odometer cimport MAX_DIMS
from ..common.rows cimport Row, pick_row, retype_row
from ..common.vector cimport BOOL


cdef enum:
    TASK_PIECES = 16384  # about ten microseconds of work


cdef struct Dim:
    int64_t length, source_stride, target_stride
    const int64_t* offset  # into the source; NULL on a dimension that is carried through


cdef struct Program:
    int ndim, source_format, target_format
    int64_t size  # of a piece: an item, or all the adjacent channels of a pixel
    int64_t rows, rows_per_task, columns_per_task
    Dim dims[MAX_DIMS]  # rows run along the last


cdef struct Job:
    const Program* program
    char* source
    char* target


cdef inline int64_t source_offset(const Dim* dim, int64_t i) noexcept nogil:
    return i * dim.source_stride if dim.offset == NULL else dim.offset[i]


cdef void pick_rows(const void* context, int64_t task, char* scratch) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Program* program = job.program
    cdef const Dim* last = &program.dims[program.ndim - 1]
    cdef int64_t parts = ceil_div(last.length, program.columns_per_task)
    cdef int64_t x = task % parts * program.columns_per_task
    cdef int64_t n = min(program.columns_per_task, last.length - x)
    cdef int64_t first = task // parts * program.rows_per_task, row, rest, i
    cdef char* source
    cdef char* target
    cdef char* previous_source = NULL
    cdef char* previous_target = NULL
    cdef int d
    for row in range(first, min(first + program.rows_per_task, program.rows)):
        source, target, rest = job.source, job.target + x * last.target_stride, row
        for d in range(program.ndim - 2, -1, -1):
            i = rest % program.dims[d].length
            rest //= program.dims[d].length
            source += source_offset(&program.dims[d], i)
            target += i * program.dims[d].target_stride
        if source == previous_source and last.target_stride == program.size:
            memcpy(target, previous_target, n * program.size)
            continue
        previous_source, previous_target = source, target
        if last.offset == NULL:
            source += x * last.source_stride
            pick_row(source, NULL, last.source_stride, n, target, last.target_stride, program.size)
        else:
            pick_row(source, last.offset + x, 0, n, target, last.target_stride, program.size)
        retype_row(Row(target, last.target_stride, program.target_format), n, program.source_format)


cdef class Picker:
    """A plan whose outputs are copies of inputs, ready to run."""

    cdef Program program
    cdef list offsets
    cdef int64_t tasks
    cdef readonly int64_t scratch
    cdef readonly double work

    def __init__(self, plan) -> None:
        cdef Program* program = &self.program
        cdef Dim* dim = NULL
        program.source_format = format_of(plan.source_dtype)
        program.target_format = format_of(plan.target_dtype)
        program.size = element_size(program.source_format)
        axes = list(plan.axes)
        pixel = axes[len(axes) - 1]
        if (
            len(axes) > 1
            and not pixel.taps
            and program.source_format == program.target_format != BOOL
            and pixel.source_stride == pixel.target_stride == program.size
        ):
            program.size *= axes.pop().target_length
        if axes[len(axes) - 1].target_length < 8:  # too short for a row
            axes.sort(key=lambda axis: axis.target_length)
        self.offsets, program.ndim, program.rows = [], len(axes), 1
        for d, axis in enumerate(axes):
            dim = &program.dims[<int>d]
            dim[0] = Dim(axis.target_length, axis.source_stride, axis.target_stride, NULL)
            if axis.taps:
                offset = axis.taps.index.astype(np.int64) * axis.source_stride
                self.offsets.append(offset)
                dim.offset = <int64_t*>pointer(offset)
            program.rows *= dim.length
        cdef int64_t cost = ceil_div(program.size, 16)
        self.work = program.rows * cost / 2.0
        program.rows //= dim.length
        program.columns_per_task = min(dim.length, ceil_div(TASK_PIECES, cost))
        program.rows_per_task = ceil_div(TASK_PIECES, program.columns_per_task * cost)
        self.tasks = ceil_div(program.rows, program.rows_per_task)
        self.tasks *= ceil_div(dim.length, program.columns_per_task)

    def __call__(self, source, target, int threads) -> int:
        cdef Job job = Job(&self.program, pointer(source), pointer(target))
        return run(pick_rows, &job, self.tasks, threads, 0)
