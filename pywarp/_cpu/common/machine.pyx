"""What every pass needs of the machine: kernels, addresses, and the one parallel loop."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cython.parallel cimport prange, threadid
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc

from .vector cimport BOOL, F16, SWAPPED, Kernels


cdef extern from "simd/isa/dispatch.h":
    bint fill_kernels(const char* name, Kernels* kernels)

cdef extern from "<fenv.h>" nogil:
    int FE_OVERFLOW
    int fetestexcept(int)
    int feclearexcept(int)

cdef extern from "common/openmp.h":
    int PYWARP_OPENMP
    int pywarp_threads_are_unsafe
    int pywarp_max_threads()
    void pywarp_guard_fork()

cdef enum:
    # Cache lines come in pairs, which threads must not share.
    SCRATCH_ALIGNMENT = 128

cdef tuple isa_names = ("generic", "neon", "avx2", "avx512")
cdef Kernels[4][2] tables
cdef tuple runnable = tuple(
    [name for i, name in enumerate(isa_names) if fill_kernels(name.encode(), tables[<int>i])]
)
cdef int chosen = isa_names.index(runnable[len(runnable) - 1])

pywarp_guard_fork()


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
    return kernels_for(dtype).lanes


def reads_directly(arithmetic, dtype) -> bool:
    """Whether vector kernels that compute in `arithmetic` take `dtype` as it is."""
    return bool(kernels_for(arithmetic).readable >> format_of(dtype) & 1)


def openmp_version() -> int:
    return PYWARP_OPENMP


def openmp_threads() -> int:
    """OpenMP's present limit, or 0 if threads cannot be used."""
    return pywarp_max_threads() if PYWARP_OPENMP and not pywarp_threads_are_unsafe else 0


def address(array) -> int:
    return <uintptr_t>pointer(array)


cdef const Kernels* kernels_for(dtype) except NULL:
    return &tables[chosen][<int>dtype.itemsize == 8]


cdef int format_of(dtype) except -1:
    cdef int size = dtype.itemsize
    cdef int order = (size > 1) + (size > 2) + (size > 4)
    kind = dtype.kind
    if kind == "b":
        return BOOL
    cdef int format = F16 + order - 1 if kind == "f" else 2 * order + (kind != "i")
    return format if dtype.isnative else format + SWAPPED


cdef char* pointer(array) except? NULL:
    """Valid for as long as the caller holds the array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef char* data = <char*>view.buf
    PyBuffer_Release(&view)
    return data


cdef inline bint take_overflow() noexcept nogil:
    """Read and clear this thread's flag, which costs the loops nothing."""
    return fetestexcept(FE_OVERFLOW) and not feclearexcept(FE_OVERFLOW)


cdef int run(Task task, const void* job, int64_t count, int threads, int64_t scratch) except -1:
    """Run `count` tasks without the GIL. Each thread has `scratch` bytes of its own.

    Returns OVERFLOWED, which is 1, if any operation did.
    """
    cdef int64_t index
    cdef int overflows = 0
    threads = <int>max(min(<int64_t>threads, count), 1)
    scratch = round_up(scratch, SCRATCH_ALIGNMENT)
    cdef char* memory = <char*>malloc(threads * scratch + SCRATCH_ALIGNMENT)
    if memory == NULL:
        raise MemoryError(f"no room for {threads * scratch} bytes of scratch")
    cdef char* first = memory + (-<uintptr_t>memory) % SCRATCH_ALIGNMENT
    with nogil:
        take_overflow()
        if threads == 1:
            for index in range(count):
                task(job, index, first)
            overflows = take_overflow()
        else:
            # Guided: neighbouring tasks share rows, so they go to one thread until the end nears.
            for index in prange(count, num_threads=threads, schedule="guided"):
                task(job, index, first + threadid() * scratch)
                overflows |= take_overflow()
    free(memory)
    return overflows
