from libc.stdint cimport int64_t

cdef void bin_task(const void* context, int64_t task, char* memory) noexcept nogil
cdef void scatter_task(const void* context, int64_t task, char* memory) noexcept nogil
