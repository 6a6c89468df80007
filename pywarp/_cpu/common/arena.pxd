# Memory for the tables of one call, freed all at once.

from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc


cdef struct Arena:
    void* newest  # each block begins with the address of the one before
    bint has_failed


cdef inline void* allocate(Arena* arena, int64_t size) noexcept nogil:
    """Starts on a cache line. NULL, and `has_failed`, if there is no room."""
    cdef char* block = <char*>malloc(size + 80)
    if block == NULL:
        arena.has_failed = True
        return NULL
    (<void**>block)[0], arena.newest = arena.newest, block
    return block + 64 + 16 - (<uintptr_t>block + 16) % 64


cdef inline void release(Arena* arena) noexcept nogil:
    cdef void* block
    while arena.newest != NULL:
        block = arena.newest
        arena.newest = (<void**>block)[0]
        free(block)
