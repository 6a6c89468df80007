# The data that the parts of the separable engine share.

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t

from ..common.odometer cimport MAX_DIMS
from ..common.vector cimport Boundary, FixedTaps, Kernels, Sparse, Windows


cdef struct Range:
    int64_t first, count


cdef struct Line:
    # Where the outputs of one axis lie among its inputs, and how they weigh them.
    int64_t inputs, outputs
    bint is_adjoint  # the source is then the outputs, and the target the inputs
    # Output i lies exactly at (i * step + origin) / unit, and its taps under reach / unit away.
    int64_t step, origin, unit, reach
    # Or, if `unit` is 0, at scale * (i + first_output) + shift - first_input, snapped.
    double scale, shift, first_output, first_input, snap
    bint repeats  # it only shifts, and float32 cannot tell the fractions of its positions apart
    const double* polynomials  # as _core.methods.polynomials makes them; NULL for a box
    int taps, terms
    bint is_halfway
    Boundary boundary
    int position_map
    const double* tail  # NULL, or how a spline's coefficients go on; see _core/splines.py
    bint renormalises  # the weight of the taps outside is shared among the rest
    bint is_stretched  # the kernel spans `reach`, which may be more than `taps`
    bint sums  # a box whose weights are shares of an input, and not of the output
    bint is_pinned  # the first and last outputs copy the pixel that they lie on
    const double* totals  # NULL, or the sum of each output's weights from `first_total` on
    int64_t first_total


cdef struct Table:
    # Indices ascend within an output. No weight is zero, so a NaN reaches only what weighs it.
    Sparse taps
    double* lost  # NULL, or each output's weight on the fill
    int32_t* low  # bounds on the indices; see `sources_of`
    int32_t* high
    int direction  # in which the outputs move through the source, or 0 if they jump
    int64_t widest  # the most taps of an output
    int64_t window  # and the most inputs from its `low` to its `high`


cdef struct Dim:
    int64_t source_length, target_length, source_stride, target_stride
    const Line* line  # NULL on a dimension that is carried through
    int64_t source_start, target_start  # on the line
    Table table
    int pass_number  # -1 if it is carried
    int64_t tile  # outputs to a task
    int64_t strip  # if not 0, the pass may transpose, about this many outputs at a time
    int strip_rows
    Windows windows  # `begin` is NULL unless the pass goes along rows with them


cdef struct Operands:
    char* source
    char* target
    int source_format, target_format
    bint is_complex  # odd indices of the last dimension are imaginary parts
    bint in_float64
    bint may_decline  # in favour of the points engine
    double fill[2]
    const char* raw_fill  # NULL for zeros, or two elements of the target
    int ndim


cdef struct Plan:
    Operands operands
    Dim dims[MAX_DIMS]  # outermost first
    const Kernels* kernels
    int passes
    int order[MAX_DIMS]  # the dimension of each pass
    bint stages_source, stages_target  # by way of a buffer of reals
    bint is_cramped  # a buffer holds so few outputs of the first pass that work is repeated
    int crossing  # -1, or a dimension that is adjacent only in the array that is staged
    FixedTaps fixed  # for a first pass from bytes to bytes; else it has no pairs
    int64_t new_rows  # of the first pass, as in Rows
    bint skips_rows  # the first pass leaves many of its inputs unread
    const uint8_t* is_read  # NULL, or which inputs of the second pass have any weight
    # The reals of the buffer that each pass reads, and its place in the scratch. After the last
    # pass comes one more, which stores.
    int64_t room[MAX_DIMS]
    int64_t place[MAX_DIMS]
    int64_t strip_bytes, scratch, tasks
    double work


cdef struct View:
    char* data
    int format
    int64_t length[MAX_DIMS]
    int64_t stride[MAX_DIMS]


cdef inline Range sources_of(const Table* table, Range outputs) noexcept nogil:
    """Inputs, at least one, that include all those which the outputs read."""
    cdef int64_t last = outputs.first + outputs.count - 1, i
    cdef int32_t low = table.low[last if table.direction < 0 else outputs.first]
    cdef int32_t high = table.high[outputs.first if table.direction < 0 else last]
    for i in range(outputs.first, last + 1 if table.direction == 0 else 0):
        low, high = min(low, table.low[i]), max(high, table.high[i])
    return Range(low, high - low) if low < high else Range(0 if low == INT32_MAX else low, 1)


cdef enum:
    LONG_SUM = 128  # taps; a table with more is summed a block of inputs at a time
    SUM_BLOCK = 32


cdef inline int64_t terms_of(const Table* table) noexcept nogil:
    """The most additions that rounding errors pile up over."""
    if table.widest <= LONG_SUM:
        return table.widest
    return SUM_BLOCK + min(table.window // SUM_BLOCK + 2, table.widest)


cdef inline int64_t padded(int64_t count) noexcept nogil:
    """Rows of a buffer start on a cache line, and not all in the same few sets of the cache."""
    count = (count + 15) // 16 * 16
    return count + 16 * (count % 256 == 0)


cdef enum:
    PADDED_RUN = 128  # reals; padding then adds a quarter at most


cdef inline int64_t lay_out(View* view, int ndim, int real_size) noexcept nogil:
    """Give a buffer strides for its lengths. Returns its size in reals."""
    cdef int64_t count = 1
    cdef bint is_padded = False
    cdef int d
    for d in range(ndim - 1, -1, -1):
        if count >= PADDED_RUN and not is_padded:
            count, is_padded = padded(count), True
        view.stride[d] = count * real_size
        count = min(count, INT32_MAX) * min(view.length[d], INT32_MAX)
    return count
