# Single elements of any type, at any alignment and in either byte order.

from libc.math cimport copysign, fabs
from libc.stdint cimport (
    INT64_MAX, UINT64_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
    uint32_t, uint64_t,
)
from libc.string cimport memcpy

from .vector cimport (
    BOOL, F16, F32, F64, HALVES_AWAY, I8, I16, I32, I64, SWAPPED, U8, U16, U32, U64,
)

cdef extern from *:
    """
    /* Loops are specialised by passing literals to inline functions, so those must be inlined. */
    #if defined(__GNUC__) && defined(__OPTIMIZE__)
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    #elif defined(_MSC_VER)
    #undef CYTHON_INLINE
    #define CYTHON_INLINE __forceinline
    #endif
    """

ctypedef fused real:
    float
    double


cdef union Raw:
    int8_t i8
    uint8_t u8
    int16_t i16
    uint16_t u16
    int32_t i32
    uint32_t u32
    int64_t i64
    uint64_t u64
    float f32
    double f64


cdef inline int element_size(int format) noexcept nogil:
    format &= SWAPPED - 1
    return 1 << (format >> 1 if format < F16 else 0 if format == BOOL else format - F16 + 1)


cdef inline uint32_t _swap32(uint32_t x) noexcept nogil:
    return x << 24 | (x & 0xff00u) << 8 | (x >> 8 & 0xff00u) | x >> 24


cdef inline void copy_element(char* target, const char* source, int size, bint swap) noexcept nogil:
    cdef Raw raw
    if size == 4:
        memcpy(&raw.u32, source, 4)
        if swap:
            raw.u32 = _swap32(raw.u32)
        memcpy(target, &raw.u32, 4)
    elif size == 8:
        memcpy(&raw.u64, source, 8)
        if swap:
            raw.u64 = <uint64_t>_swap32(<uint32_t>raw.u64) << 32 | _swap32(raw.u64 >> 32)
        memcpy(target, &raw.u64, 8)
    elif size == 2:
        memcpy(&raw.u16, source, 2)
        if swap:
            raw.u16 = raw.u16 << 8 | raw.u16 >> 8
        memcpy(target, &raw.u16, 2)
    else:
        target[0] = source[0]


cdef inline float _from_half(uint16_t half) noexcept nogil:
    cdef Raw raw
    cdef uint32_t size = half & 0x7fff
    if size < 0x400:
        raw.f32 = size * <float>(1.0 / 16777216)
    else:
        raw.u32 = (size << 13) + (0x70000000u if size >= 0x7c00 else 0x38000000u)
    raw.u32 |= <uint32_t>(half & 0x8000) << 16
    return raw.f32


cdef inline double round_even(double value) noexcept nogil:
    cdef double magic = 4503599627370496.0  # from 2**52 on, doubles are whole
    if not fabs(value) < magic:
        return value
    magic = copysign(magic, value)
    return (value + magic) - magic


cdef inline uint16_t _to_half(double value) noexcept nogil:
    cdef Raw raw
    raw.f64 = value
    cdef uint16_t sign = raw.u64 >> 48 & 0x8000
    cdef uint64_t size = raw.u64 & INT64_MAX
    if value != value:
        return 0x7e00
    if fabs(value) >= 65520:
        return sign | 0x7c00
    if fabs(value) < 1.0 / 16384:
        return sign | <uint16_t>round_even(fabs(value) * 16777216)
    size += (<uint64_t>1 << 41) - 1 + (size >> 42 & 1)
    return sign | <uint16_t>((size >> 42) - (1008 << 10))


cdef inline double read_element(int format, const char* source) noexcept nogil:
    cdef Raw raw
    cdef bint swap = format >= SWAPPED
    format &= SWAPPED - 1
    if format == F32 or format == I32 or format == U32:
        copy_element(<char*>&raw, source, 4, swap)
        return raw.f32 if format == F32 else <double>raw.i32 if format == I32 else <double>raw.u32
    if format == F64 or format == I64 or format == U64:
        copy_element(<char*>&raw, source, 8, swap)
        return raw.f64 if format == F64 else <double>raw.i64 if format == I64 else <double>raw.u64
    if format == U8 or format == I8:
        return <double>(<const uint8_t*>source)[0] if format == U8 else (<const int8_t*>source)[0]
    if format == BOOL:  # any byte but 0 is true, and Pillow's is 255
        return source[0] != 0
    copy_element(<char*>&raw, source, 2, swap)
    return _from_half(raw.u16) if format == F16 else <double>raw.u16 if format == U16 else raw.i16


cdef inline int64_t _saturated(double value, double lowest, double highest) noexcept nogil:
    return <int64_t>round_even(min(max(value, lowest), highest)) if value == value else 0


cdef inline void write_element(int format, char* target, double value) noexcept nogil:
    """Integers round half to even and saturate, and NaN becomes 0.

    With HALVES_AWAY, halves go away from zero, and a bool is true from a size of 1 on.
    """
    cdef Raw raw
    cdef bint swap = format & SWAPPED
    if format == BOOL + HALVES_AWAY:
        value = fabs(value) >= 1
    elif format & HALVES_AWAY and fabs(value - round_even(value)) == 0.5:
        value += copysign(0.5, value)
    format &= SWAPPED - 1
    if format == F32:
        raw.f32 = <float>value
    elif format == F64:
        raw.f64 = value
    elif format == F16:
        raw.u16 = _to_half(value)
    elif format == U8:
        raw.u8 = _saturated(value, 0, 255)
    elif format == I8:
        raw.i8 = _saturated(value, -128, 127)
    elif format == U16:
        raw.u16 = _saturated(value, 0, 65535)
    elif format == I16:
        raw.i16 = _saturated(value, -32768, 32767)
    elif format == U32:
        raw.u32 = _saturated(value, 0, 4294967295.0)
    elif format == I32:
        raw.i32 = _saturated(value, -2147483648.0, 2147483647.0)
    elif format == I64:
        raw.i64 = INT64_MAX if value >= 2.0**63 else _saturated(value, -2.0**63, 2.0**63)
    elif value >= 2.0**64:
        raw.u64 = UINT64_MAX
    else:
        raw.u64 = <uint64_t>round_even(value) if value > 0 else 0
    copy_element(target, <char*>&raw, element_size(format), swap)


cdef inline double get_real(int size, const void* reals, int64_t i) noexcept nogil:
    """The reals may be a caller's array, and so unaligned."""
    cdef Raw raw
    if size == 4:
        memcpy(&raw.f32, <const char*>reals + 4 * i, 4)
        return raw.f32
    memcpy(&raw.f64, <const char*>reals + 8 * i, 8)
    return raw.f64


cdef inline void set_real(int size, void* reals, int64_t i, double value) noexcept nogil:
    cdef float narrow = <float>value
    if size == 4:
        memcpy(<char*>reals + 4 * i, &narrow, 4)
    else:
        memcpy(<char*>reals + 8 * i, &value, 8)


cdef inline bint is_floating(int format) noexcept nogil:
    return F16 <= format % SWAPPED <= F64


cdef inline int real_size_for(int first, int second) noexcept nogil:
    """4 if float32 holds every value of both formats, else 8."""
    cdef int wide = 1 << I32 | 1 << U32 | 1 << I64 | 1 << U64 | 1 << F64
    return 8 if (wide >> first % SWAPPED | wide >> second % SWAPPED) & 1 else 4


cdef inline bint copies_raw(int source, int target) noexcept nogil:
    """Whether to copy bytes. Between all other formats, arithmetic with a weight of 1 is exact."""
    source, target = source % SWAPPED, target % SWAPPED
    return source == target or source | 1 == target | 1 == U64
