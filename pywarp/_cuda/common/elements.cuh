// Reading and writing elements. A hot kernel names its element type, and gets aligned, native
// memory. `Any` stands for every other case, and follows a `format` known at run time.

// A format is the size in bytes, plus these flags.
constexpr int kSizeMask = 15;
constexpr int kSigned = 16;
constexpr int kFloating = 32;
constexpr int kSwapped = 64;
constexpr int kBool = 128;  // any byte but 0 is true, and is read as 1
constexpr int kAway = 256;  // halves are rounded away from zero, and a bool is true from 1 on

struct Any {};

struct Half {
  u16 bits;
};

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

template <bool First, class A, class B>
struct Choice {
  using Type = B;
};
template <class A, class B>
struct Choice<true, A, B> {
  using Type = A;
};
template <bool First, class A, class B>
using Either = typename Choice<First, A, B>::Type;

template <class T>
constexpr bool kHoldsNaN = !kSame<T, u8> && !kSame<T, u16>;

template <class T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) Vector {
  T at[Count];
};

// Three instructions spare every compilation the parsing of cuda_fp16.h.
#ifdef __CUDACC__
INLINE float half_to_float(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

INLINE u16 to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

INLINE u16 to_half(double value) {
  u16 bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  return bits;
}

// CuPy's flushing of denormals would make a plain conversion five instructions.
INLINE float to_float(double value) {
  float narrow;
  asm("cvt.rn.f32.f64 %0, %1;" : "=f"(narrow) : "d"(value));
  return narrow;
}

INLINE double to_double(float value) {
  double wide;
  asm("cvt.f64.f32 %0, %1;" : "=d"(wide) : "f"(value));
  return wide;
}
#endif

INLINE double to_double(double value) { return value; }

template <class Real>
INLINE Real narrowed(double value) {
  return sizeof(Real) == 4 ? to_float(value) : value;
}

INLINE double not_a_number() { return __longlong_as_double(0x7ff8000000000000); }
INLINE double infinity() { return __longlong_as_double(0x7ff0000000000000); }
INLINE bool is_finite(double value) { return fabs(value) < infinity(); }
INLINE bool is_finite(float value) { return fabsf(value) < __uint_as_float(0x7f800000); }

// Sums of the largest floats would overflow on the way, so they are made this many times smaller.
// It is more than the summed sizes of any method's weights on three axes.
constexpr int kHeadroom = 4;

constexpr int kSplineHeadroom = 512;  // likewise for coefficients, which may be 422 times a pixel

// Undoes that. What rounding alone parts from the largest float is that float.
template <class Real>
INLINE Real restored(Real value, Real factor) {
  const Real largest = sizeof(Real) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
  const Real limit = largest / factor, rounding = sizeof(Real) == 4 ? 0x1p-19 : 0x1p-47;
  const Real gap = (value < 0 ? -value : value) - limit;
  if (gap < limit * rounding && gap > -limit * rounding) return value < 0 ? -largest : largest;
  return value * factor;
}

template <class T>
INLINE T read(const char* address) {
  return *reinterpret_cast<const T*>(address);
}

// For an address that the compiler cannot trace to a kernel's argument.
template <class T>
INLINE T read_only(const char* address) {
  return __ldg(reinterpret_cast<const T*>(address));
}

template <class T>
INLINE void write(char* address, T value) {
  *reinterpret_cast<T*>(address) = value;
}

INLINE bool is_plain(const char* address, int format) {
  return !(format & kSwapped) && !(u64(address) & ((format & kSizeMask) - 1));
}

INLINE u64 load_bits(const char* address, int format) {
  const int size = format & kSizeMask;
  if (format & kBool) return *address != 0;
  if (is_plain(address, format)) {
    if (size == 4) return read<u32>(address);
    if (size == 8) return read<u64>(address);
    return size == 2 ? read<u16>(address) : read<u8>(address);
  }
  u64 bits = 0;
#pragma unroll 1
  for (int k = 0; k < size; ++k) {
    bits = bits << 8 | u8(address[format & kSwapped ? k : size - 1 - k]);
  }
  return bits;
}

INLINE void store_bits(char* address, int format, u64 bits) {
  const int size = format & kSizeMask;
  if (is_plain(address, format)) {
    if (size == 4) return write(address, u32(bits));
    if (size == 8) return write(address, bits);
    return size == 2 ? write(address, u16(bits)) : write(address, u8(bits));
  }
#pragma unroll 1
  for (int k = 0; k < size; ++k, bits >>= 8) {
    address[format & kSwapped ? size - 1 - k : k] = char(bits);
  }
}

INLINE int unused_bits(int format) { return 64 - 8 * (format & kSizeMask); }
INLINE u64 largest_integer(int format) {
  return ~0ull >> (unused_bits(format) + (format & kSigned ? 1 : 0));
}
INLINE i64 sign_extended(u64 bits, int format) {
  return i64(bits << unused_bits(format)) >> unused_bits(format);
}

INLINE double decode(u64 bits, int format) {
  const int size = format & kSizeMask;
  if (format & kFloating) {
    if (size == 4) return __uint_as_float(u32(bits));
    return size == 8 ? __longlong_as_double(i64(bits)) : half_to_float(u16(bits));
  }
  return format & kSigned ? double(sign_extended(bits, format)) : double(bits);
}

// Integers round half to even and saturate, and NaN becomes 0.
INLINE u64 encode(double value, int format) {
  const int size = format & kSizeMask;
  if (format & kFloating) {
    if (size == 4) return __float_as_uint(float(value));
    return size == 8 ? u64(__double_as_longlong(value)) : to_half(value);
  }
  if (format & kBool) return fabs(value) >= 1;
  const u64 largest = largest_integer(format);
  value = format & kAway ? round(value) : rint(value);
  if (value >= double(largest)) return largest;
  if (value >= 0) return u64(value);
  if (!(format & kSigned) || value != value) return 0;
  return value < -double(largest) ? ~largest : u64(i64(value));
}

// Integers never pass through a double, which would round those beyond 2**53.
INLINE u64 convert_bits(u64 bits, int from, int to) {
  if ((from | kSwapped | kAway) == (to | kSwapped | kAway)) return bits;
  if ((from | to) & kFloating || to & kBool) return encode(decode(bits, from), to);
  const u64 largest = largest_integer(to);
  const i64 value = sign_extended(bits, from);
  if (!(from & kSigned) || value >= 0) return least(bits, largest);
  return to & kSigned ? clamped<i64>(value, i64(~largest), 0) : 0;
}

template <class Real, class T>
INLINE Real widened(T element) {
  if constexpr (kSame<T, Half>) {
    return half_to_float(element.bits);
  } else if constexpr (kSame<T, u8> || kSame<T, u16>) {  // faster than the conversion unit
    return __uint_as_float(0x4b000000 | element) - 0x1p23f;
  } else {
    return Real(element);
  }
}

// What a load leaves in a register. Widening it would wait for the load.
template <class T, class Real>
using Stored = Either<kSame<T, Any>, Real, T>;

template <class T, class Real>
INLINE Stored<T, Real> load_stored(const char* address, int format) {
  if constexpr (kSame<T, Any>) {
    return Real(decode(load_bits(address, format), format));
  } else {
    return read<T>(address);
  }
}

template <class T, class Real>
INLINE Real load(const char* address, int format) {
  return widened<Real>(load_stored<T, Real>(address, format));
}

template <class T, class Real>
INLINE void store(char* address, int format, Real value) {
  if constexpr (kSame<T, Any>) {
    constexpr double kRounding = sizeof(Real) == 4 ? 0x1p-17 : 0x1p-44;  // of a sum of weights
    store_bits(address, format, encode(format & kBool ? value * (1 + kRounding) : value, format));
  } else if constexpr (kSame<T, Half>) {
    write(address, to_half(value));
  } else if constexpr (kSame<T, u8> || kSame<T, u16>) {
    // Setting the last bit moves a half upwards, and nothing else across one. The sum rounds.
    const u32 bits = __float_as_uint(fminf(fmaxf(value, 0), T(-1))) | u32(format) / kAway;
    write(address, T(__float_as_uint(__uint_as_float(bits) + 0x1p23f)));
  } else {
    write(address, T(value));
  }
}

constexpr int kInFlight = 4;  // loads of a copying thread, before it stores the first

template <class T>
using BitsOf = Either<kSame<T, Any> || kSame<T, u8>, T,
                      Either<sizeof(T) == 2, u16, Either<sizeof(T) == 4, u32, u64>>>;

// Exact copies. `Bits` is Any, or the unsigned type as wide as both elements.
template <class Bits>
INLINE u64 fetch(const char* address, int from, int to) {
  if constexpr (kSame<Bits, Any>) {
    return convert_bits(load_bits(address, from), from, to);
  } else {
    return read<Bits>(address);
  }
}

template <class Bits>
INLINE void deposit(char* address, int format, u64 bits) {
  if constexpr (kSame<Bits, Any>) {
    store_bits(address, format, bits);
  } else {
    write(address, Bits(bits));
  }
}
