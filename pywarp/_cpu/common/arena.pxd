# Memory for the tables of one call, freed all at once.

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

cdef extern from *:
    """
    /* Bytes that hold all the tables of a small call. Sharing would hide overruns from ASan. */
    #ifdef __SANITIZE_ADDRESS__
    #define LEAST_BLOCK 0
    #else
    #define LEAST_BLOCK 32768
    #endif
    """
    int64_t LEAST_BLOCK


cdef struct Arena:
    void* newest  # each block begins with the address of the one before
    bint has_failed
    uintptr_t rest, end  # of the newest block


cdef inline Arena new_arena() noexcept nogil:
    return Arena(NULL, False, 0, 0)


cdef inline void* allocate(Arena* arena, int64_t size) noexcept nogil:
    """Starts on a cache line. NULL, and `has_failed`, if there is no room."""
    cdef uintptr_t start = (arena.rest + 63) // 64 * 64
    cdef void** block
    if start + size >= arena.end:
        block = <void**>malloc(max(size, LEAST_BLOCK) + 80)
        if block == NULL:
            arena.has_failed = True
            return NULL
        block[0], arena.newest = arena.newest, block
        start = (<uintptr_t>block + 80) // 64 * 64
        arena.end = start + max(size, LEAST_BLOCK)
    arena.rest = start + size
    return <void*>start


cdef inline void release(Arena* arena) noexcept nogil:
    cdef void* block
    while arena.newest != NULL:
        block = arena.newest
        arena.newest = (<void**>block)[0]
        free(block)
