from ..common.arena cimport Arena
from .types cimport Plan

cdef bint only_picks(const Plan* plan) noexcept nogil
cdef int run_picks(Plan* plan, Arena* arena, bint shares) noexcept nogil
