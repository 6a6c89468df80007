from libc.stdint cimport int64_t

cdef void make_tile(const void* context, int64_t index, char* scratch) noexcept nogil
