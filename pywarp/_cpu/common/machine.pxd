from libc.stdint cimport int64_t

from .vector cimport Kernels

ctypedef void (*Task)(const void* job, int64_t index, char* scratch) noexcept nogil

cdef const Kernels* kernels_for(dtype) except NULL
cdef int format_of(dtype) except -1
cdef char* pointer(array) except? NULL
cdef int run(Task task, const void* job, int64_t count, int threads, int64_t scratch) except -1


cdef inline int64_t ceil_div(int64_t a, int64_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline int64_t round_up(int64_t a, int64_t b) noexcept nogil:
    return ceil_div(a, b) * b


cdef inline const Kernels* double_kernels(const Kernels* kernels) noexcept nogil:
    return kernels + (kernels.real_size == 4)
