from libc.stdint cimport int64_t

from .points_types cimport Job, Scratch

cdef void interpolate(const Job* job, Scratch* scratch, int64_t part, int slope) noexcept nogil
cdef void gather_task(const void* context, int64_t task, char* memory) noexcept nogil
