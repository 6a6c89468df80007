from ..common.specs cimport Spec
from ..common.strided cimport Strided

cdef int warp_aligned(
    const Spec* spec, const Strided* image, const Strided* matrices, const Strided* values,
    bint adjoint, bint in_float64,
) except -1
