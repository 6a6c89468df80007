from libc.stdint cimport int64_t

cdef void gradient_task(const void* context, int64_t task, char* memory) noexcept nogil
