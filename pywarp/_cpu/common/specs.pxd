# Points, of _core/specs.py, in C's terms. It is valid for as long as the caller holds the spec.

from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t

from .formats cimport copy_element, write_element
from .odometer cimport MAX_DIMS
from .vector cimport SWAPPED, U64, Boundary


cdef struct AxisSpec:
    int axis  # of the image
    int64_t length
    Boundary boundary
    int position_map, order
    const double* tail  # NULL, or how a spline's coefficients go on; see _core/splines.py
    double scale, offset  # of a grid
    double first_output, first_input  # under a matrix, where the arrays at hand begin


cdef struct Spec:
    PyObject* method
    int rank, kind, taps, ties, point_count
    bint per_item, has_derivative, is_normalised, interpolates, rounds_away
    int fills_undefined  # or -1 for the default
    double snap
    AxisSpec axes[3]
    unsigned char point_axes[MAX_DIMS]
    bint has_colour, has_whole_fill
    double fill[2]  # its real and imaginary part; 0 for a colour
    uint64_t whole_fill


cdef int describe_spec(points, Spec* spec) except -1


cdef inline void write_fill(const Spec* spec, int part, int format, char* target) noexcept nogil:
    if spec.has_whole_fill and format % SWAPPED | 1 == U64:
        copy_element(target, <const char*>&spec.whole_fill, 8, format & SWAPPED)
    else:
        write_element(format, target, spec.fill[part])
