from libc.stdint cimport int64_t

from .types cimport Job, Scratch

cdef void interpolate(const Job* job, Scratch* scratch, int64_t part, bint slopes) noexcept nogil
cdef void gather_task(const void* context, int64_t task, char* memory) noexcept nogil
cdef bint describe_plane(Job* job) noexcept nogil
