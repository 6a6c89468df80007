from libc.stdint cimport int64_t

from .types cimport Block, Job, Scratch

cdef bint fill_if_lost(const Job* job, Block* block, int64_t part) noexcept nogil
cdef bint trim(const Job* job, Scratch* scratch, int64_t part) noexcept nogil
cdef void cut(const Job* job, Scratch* scratch, int64_t part) noexcept nogil
