from ..common.arena cimport Arena
from .types cimport Line, Range, Table

cdef bint build_table(
    const Line* line, Range targets, Range sources, Arena* arena, Table* table
) noexcept nogil
cdef void narrow_weights(Table* table) noexcept nogil
