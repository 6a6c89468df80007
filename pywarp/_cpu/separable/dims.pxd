# A plan's dimensions, from those of its two arrays.

from libc.stdint cimport int64_t
from libc.stdlib cimport llabs
from libc.string cimport memcpy

from ..common.formats cimport element_size
from ..common.strided cimport Strided
from .types cimport Dim, Operands, Plan


cdef inline void start_plan(
    Plan* plan, const Strided* source, const Strided* target
) noexcept nogil:
    cdef Operands* operands = &plan.operands
    operands.source, operands.source_format = source.data, source.format
    operands.target, operands.target_format = target.data, target.format
    operands.is_complex, operands.in_float64, operands.may_decline = source.is_complex, False, False
    operands.raw_fill = NULL
    operands.ndim = 0


cdef inline Dim* append(Plan* plan, int64_t length, int64_t source, int64_t target) noexcept nogil:
    cdef Dim* dim = &plan.dims[plan.operands.ndim]
    plan.operands.ndim += 1
    dim.source_length = dim.target_length = length
    dim.source_stride, dim.target_stride = source, target
    dim.source_start = dim.target_start = 0
    dim.line = NULL
    dim.windows.begin = NULL
    return dim


cdef inline Dim* add_dim(
    Plan* plan, const Strided* source, int source_axis, const Strided* target, int target_axis
) noexcept nogil:
    """It is carried through, until it is given a line."""
    cdef Dim* dim = append(
        plan, target.shape[target_axis], source.stride[source_axis], target.stride[target_axis]
    )
    dim.source_length = source.shape[source_axis]
    return dim


cdef inline void copy_plan(const Plan* plan, Plan* copy) noexcept nogil:
    copy.operands = plan.operands
    memcpy(copy.dims, plan.dims, plan.operands.ndim * sizeof(Dim))


cdef inline void arrange_dims(Plan* plan, bint by_source) noexcept nogil:
    """Follow one array's memory, and merge the dimensions that are regular together in both."""
    cdef Dim* dims = plan.dims
    cdef Dim* outer
    cdef int ndim = plan.operands.ndim, d, k
    for d in range(1, ndim):
        for k in range(d, 0, -1):
            if (
                llabs(dims[k - 1].source_stride) >= llabs(dims[k].source_stride) if by_source
                else llabs(dims[k - 1].target_stride) >= llabs(dims[k].target_stride)
            ):
                break
            dims[k - 1], dims[k] = dims[k], dims[k - 1]
    if plan.operands.is_complex or not ndim:
        append(
            plan, 1 + plan.operands.is_complex, element_size(plan.operands.source_format),
            element_size(plan.operands.target_format),
        )
    k = 0
    for d in range(plan.operands.ndim):
        if not dims[d].line and dims[d].target_length == 1 and (k or d + 1 < plan.operands.ndim):
            continue
        outer = &dims[max(k - 1, 0)]
        if (
            k and not outer.line and not dims[d].line
            and outer.source_stride == dims[d].source_stride * dims[d].target_length
            and outer.target_stride == dims[d].target_stride * dims[d].target_length
        ):
            dims[d].target_length *= outer.target_length
            dims[d].source_length = dims[d].target_length
            k -= 1
        if k < d:
            dims[k] = dims[d]
        k += 1
    plan.operands.ndim = k
