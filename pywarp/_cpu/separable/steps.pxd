from .types cimport Plan

cdef int run_tiles(Plan* plan, bint shares) noexcept nogil
