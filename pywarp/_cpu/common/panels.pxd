# The panel-lines heuristic, which sets how many output rows a task makes.

from libc.stdint cimport int64_t

from .machine cimport ceil_div


cdef enum:
    PANEL_BUDGET = 131072  # elements, so 512 KB of float32: the L2 of the smaller current CPUs


cdef inline int64_t panel_lines(int64_t lines, double line, double budget) noexcept nogil:
    """All the lines if they fit `budget`, else a power of two that does.

    `line` is the working set of one: its share of the source, and its outputs times their taps.
    """
    cdef int64_t fitting = 1
    if lines * line <= budget:
        return lines
    while 2 * fitting * line <= budget:
        fitting *= 2
    return fitting


cdef inline int64_t even_parts(int64_t length, int64_t most, int64_t multiple) noexcept nogil:
    """The size that cuts `length` into the fewest parts of about `most`, with none left tiny."""
    cdef int64_t parts = ceil_div(length, max(most, 1))
    return min(ceil_div(length, parts * multiple) * multiple, length)
