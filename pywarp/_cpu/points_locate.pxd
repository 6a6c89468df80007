from libc.stdint cimport int64_t

from .points_types cimport Block, Geometry, Positions
from .vector cimport Line

cdef bint place(const Geometry* geometry, Block* block, int64_t item, int64_t number) noexcept nogil
cdef Line matrix_line(
    const Geometry* geometry, const Positions* positions, const Block* block, int axis, int row
) noexcept nogil
cdef void locate_axis(
    const Geometry* geometry, const Positions* positions, Block* block, int a
) noexcept nogil
cdef void locate(const Geometry* geometry, const Positions* positions, Block* block) noexcept nogil
