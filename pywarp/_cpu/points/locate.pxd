from libc.stdint cimport int64_t

from .types cimport Block, Geometry, Positions


cdef void begin_task(Block* block, bint notes_fill) noexcept nogil
cdef bint place(
    const Geometry* geometry, const Positions* positions, Block* block, int64_t item, int64_t number
) noexcept nogil
cdef void displace(const Geometry* geometry, Block* block) noexcept nogil
cdef void list_field(const Geometry* geometry, Block* block) noexcept nogil
cdef void locate(const Geometry* geometry, Block* block) noexcept nogil
cdef void bound_starts(const Geometry* geometry, Block* block) noexcept nogil
cdef bint is_lost(const Geometry* geometry, const Block* block) noexcept nogil
cdef void weigh(const Geometry* geometry, Block* block) noexcept nogil
