from libc.stdint cimport int64_t

from ..common.specs cimport Spec
from ..common.strided cimport Strided
from .types cimport Job, Program


cdef enum Purpose:
    GATHERING, SCATTERING, DIFFERENTIATING


cdef struct Operands:
    Strided image, values
    Strided coords[3]  # or the field, on each axis
    Strided matrices  # `data` is NULL if there are none
    Spec spec
    double fills[2]
    char raw_fills[16]


cdef int describe_operands(spec, image, geometry, values, Operands* operands) except -1
cdef object describe_fill(spec, image, Operands* operands, Job* job)
cdef int plan_points(
    const Operands* operands, Purpose purpose, bint in_float64, Program* program, Job* job
) except -1
