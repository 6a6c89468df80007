from libc.stdint cimport int64_t

from .types cimport Job, Scratch

cdef bint trim(const Job* job, Scratch* scratch, int64_t part) noexcept nogil
cdef void cut(const Job* job, Scratch* scratch, int64_t part) noexcept nogil
