from ..common.arena cimport Arena
from .types cimport Plan

cdef int run_halving(const Plan* plan, bint shares) noexcept nogil
cdef int run_pixels(const Plan* plan, Arena* arena, bint shares) noexcept nogil
