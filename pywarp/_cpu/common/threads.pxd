from libc.stdint cimport int64_t

ctypedef void (*Task)(const void* job, int64_t index, char* scratch) noexcept nogil


cdef enum:  # the flags that passes return; the first two are those of _core/backend.py
    OVERFLOWED = 1
    PILED = 2
    NO_MEMORY = 4
    DECLINED = 8  # another engine would be faster


cdef int threads_for(double work, int64_t scratch, int64_t result_bytes) noexcept nogil
cdef int run_tasks(
    Task task, const void* job, int64_t count, int threads, int64_t scratch
) noexcept nogil
cdef int run(Task task, const void* job, int64_t count, int threads, int64_t scratch) except -1


cdef inline int checked(int flags) except -1:
    if flags & NO_MEMORY:
        raise MemoryError("no room for pywarp's scratch")
    return flags
