"""What every pass needs of the machine: its kernels, and methods and arrays in C's terms."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t
from libcpp.atomic cimport atomic

from .vector cimport BOOL, F16, SWAPPED, Kernels

from ..._core.dtypes import FLOAT32, FLOAT64
from ..._core.methods import polynomials


cdef extern from "simd/isa/dispatch.h":
    bint fill_kernels(const char* name, Kernels* kernels)

ROUTES = (
    "windows", "byte pairs", "byte picks", "transposed", "short rows", "shared rows", "fixed rows",
    "pixels", "halving", "crossed", "pieces", "signals", "long sums", "two steps", "aligned",
    "direct", "stepped", "clamped", "staged", "panels", "box rows", "sweeps", "trimmed", "blanked",
    "cells", "footprints", "tiles",
)

cdef atomic[int] routes
cdef dict formats = {}, lasting = {}
cdef list last_methods = [None] * 12
cdef Kernel[12] last_kernels
cdef tuple isa_names = ("generic", "neon", "avx2", "avx512")
cdef Kernels[4][2] tables
cdef tuple runnable = tuple(
    [name for i, name in enumerate(isa_names) if fill_kernels(name.encode(), tables[<int>i])]
)
cdef int chosen = isa_names.index(runnable[len(runnable) - 1])


def available_isas() -> tuple:
    """The instruction sets that this build can run on this CPU, slowest first."""
    return runnable


def current_isa() -> str:
    return isa_names[chosen]


def use_isa(name: str) -> None:
    global chosen
    if name not in runnable:
        raise ValueError(f"this CPU and build of pywarp offer {', '.join(runnable)}, not {name!r}")
    chosen = isa_names.index(name)


def lanes(dtype) -> int:
    """How many of `dtype` fill a vector, or 0 without vector kernels."""
    return kernels_for(dtype.itemsize).lanes


def take_routes() -> set:
    """The fast paths that ran since this was last asked. No result shows them, so tests ask."""
    cdef int taken = routes.exchange(0)
    return {name for k, name in enumerate(ROUTES) if taken >> k & 1}


cdef void note_route(Route route) noexcept nogil:
    if not routes.load() >> <int>route & 1:  # threads would fight over a line that they all wrote
        routes.fetch_or(1 << <int>route)


def address(array) -> int:
    return <uintptr_t>pointer(array)


cdef const Kernels* kernels_for(int real_size) noexcept nogil:
    return &tables[chosen][real_size == 8]


cdef int describe_kernel(method, int order, int real_size, bint raw, Kernel* kernel) except -1:
    """The last is kept, since asking for the polynomials takes a microsecond."""
    cdef int slot = 4 * order + 2 * raw + (real_size == 8)
    cdef const double* p
    if method is last_methods[slot]:
        kernel[0] = last_kernels[slot]
        return 0
    kernel[0] = Kernel(NULL, method.taps, 0, method.is_halfway, False)
    if method.weights is not None:
        rows = polynomials(method, order, FLOAT32 if real_size == 4 else FLOAT64, raw)
        kernel.polynomials = p = lasting_pointer(rows)
        kernel.terms = rows.shape[1]
        kernel.is_linear = rows.shape == (2, 2) and p[0] == p[3] == 1 and p[1] == p[2] == 0
    last_kernels[slot], last_methods[slot] = kernel[0], method
    return 0


cdef int format_of(dtype) except -1:
    """Of one part, if the dtype is complex."""
    known = formats.get(dtype)
    if known is not None:
        return known
    kind = dtype.kind
    cdef int size = dtype.itemsize // (2 if kind == "c" else 1)
    cdef int order = (size > 1) + (size > 2) + (size > 4)
    cdef int format = F16 + order - 1 if kind in "fc" else 2 * order + (kind != "i")
    formats[dtype] = BOOL if kind == "b" else format if dtype.isnative else format + SWAPPED
    return formats[dtype]


cdef char* pointer(array) except? NULL:
    """Valid for as long as the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef char* data = <char*>view.buf
    PyBuffer_Release(&view)
    return data


cdef const double* lasting_pointer(table) except? NULL:
    """To a cached table. A cache that several threads fill at once keeps only one of theirs."""
    lasting[id(table)] = table
    return <const double*>pointer(table)
