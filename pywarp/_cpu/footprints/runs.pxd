# What the passes use of vectors.h, runs.h and _core/footprints/.

from libc.stdint cimport int64_t, uint64_t

from ..common.vector cimport Kernels


cdef extern from "footprints/vectors.h" namespace "footprints" nogil:
    enum:
        kArrays, kGroup, kImage, kValues, kWeights, kCoverage, kVote, kScatter

    ctypedef struct Extent:
        int64_t length
        int64_t* stride

    ctypedef struct Side:
        int64_t length
        int64_t* stride

    ctypedef struct Plan:
        Extent* dim
        Extent channel
        Side* side
        uint64_t* address
        int* format
        int64_t owners, labels
        int dims, rank, taps, values_part

    ctypedef struct Point:
        char** at
        int channels

    ctypedef struct Run:
        int64_t line, column, count
        const uint64_t* wanted

    ctypedef struct Vectors:
        pass

    ctypedef struct Stages:
        pass

    ctypedef struct Bounds:
        int64_t first, last

    ctypedef struct Canvas:
        char* sums
        Bounds bounds
        int64_t stride[3]
        int64_t channel_stride

    Point point_at(const Plan& plan, int64_t line, int64_t column)
    Vectors vectors_for(const Plan* plan, int kind, const Kernels* kernels)
    bint gather_runs(
        const Plan* plan, int kind, const Vectors* vectors, Run run, int64_t lines, char* scratch
    )
    Bounds bound_run(const Plan* plan, Run run)
    void scatter_run(const Plan* plan, Run run, const Canvas* canvas)
    void change_run(const Plan* plan, int kind, const Vectors* vectors, Run run, char* scratch)
