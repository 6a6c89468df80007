from ..common.odometer cimport MAX_DIMS
from ..common.vector cimport Ahead
from .types cimport Plan, Range, View


cdef struct Tile:
    Range targets[MAX_DIMS]
    Range sources[MAX_DIMS]
    Ahead ahead


cdef void filter_axis(
    const Plan* plan, Tile* tile, int axis, const View* source, const View* target, char* scratch
) noexcept nogil
