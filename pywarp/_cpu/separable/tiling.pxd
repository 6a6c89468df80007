from ..common.arena cimport Arena
from .types cimport Plan

cdef void plan_tiles(Plan* plan, Arena* arena) noexcept nogil
cdef bint pairs_bytes(Plan* plan, Arena* arena) noexcept nogil
