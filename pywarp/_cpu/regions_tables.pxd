from libc.stdint cimport int64_t

from .batch cimport Batch
from .vector cimport Ahead, Kernels, Sparse


cdef enum Pass:
    GATHER, SCATTER, DIFFERENTIATE


cdef enum Weights:
    VALUE, BY_START, BY_END


cdef struct Table:
    Sparse taps
    int64_t* begin
    int64_t* index
    double* weight
    void* reals  # the same weights, as the kernels take them


cdef struct Job:
    const Kernels* kernels
    Pass kind
    Batch image, values
    bint averages, aligned
    int64_t sampling_ratio
    const double* corners  # [box][x1, y1, x2, y2], scaled
    const int64_t* boxes  # sorted by image
    const int64_t* images  # those that have boxes
    const int64_t* first_box  # of each of those
    int64_t width  # channels in a panel; 1 without a panel
    int64_t group, groups  # channels per task
    int64_t splits  # of an image's boxes, or for a scatter of its rows
    int64_t lines, tiles  # output rows made at once
    int64_t room  # entries in a table
    double* sums  # [group][box][tile][corner]


cdef struct Scratch:
    Table across[3]
    Table down[3]
    Ahead ahead
    char* tile
    char* gy
    char* panel


cdef struct Slot:
    # One tile of one box, and the channels and rows that a task has of the image.
    int64_t image, box, first, lines, channel, channels, top, bottom


cdef void make_table(
    const Job* job, Table* table, int axis, int64_t box, int64_t first, int64_t count, Weights kind,
    int64_t stride, int64_t top, int64_t bottom,
) noexcept nogil
