from ..common.batch cimport Batch
from ..common.vector cimport Box, Kernels

cdef bint resample_by_rows(
    const Kernels* kernels, const Box* box, const Batch* image
) noexcept nogil
