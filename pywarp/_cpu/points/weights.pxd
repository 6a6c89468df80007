from .types cimport Block, Geometry

cdef void weigh_and_fold(const Geometry* geometry, Block* block, int a) noexcept nogil
cdef double fill_weight(
    const Geometry* geometry, const Block* block, int slope, int point
) noexcept nogil
