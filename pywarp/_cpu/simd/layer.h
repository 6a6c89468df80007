// Picks the vector layer, and builds on it what is the same for every instruction set.
//
// A layer offers Floats, Doubles and Words (32-bit integers) of kVectorBytes each, with:
//  - arithmetic, rounding, and comparisons that give a mask for keep, select and bits;
//  - zip_low, zip_high, evens, odds and the byte shuffles, which work within each 128-bit lane;
//  - shuffle_bytes_by, in which an index of 0x80 gives 0, and permute_words, which crosses lanes
//    and, where there are several, heeds only the low bits of an index;
//  - conversions, and loads and stores that widen or narrow. to_pixels truncates, and gives the
//    least or the greatest word for NaN and for what is out of range;
//  - multiply_pairs, which gives each word the sum of two products of 16-bit integers;
//  - zip_two_pixels, which pairs the 16-bit channels of the first two pixels of each lane;
//  - pack_to_16_bits and pack_to_bytes, which saturate, and join the lanes of two vectors;
//  - unpair, which puts the first half of every lane before all the second halves;
//  - join_quarters, which gathers lane k of four vectors into vector k;
//  - zip_lanes, in which the lanes of two vectors come to take turns;
//  - load_lanes, load_half_lanes and store_lane, which give each 128-bit lane its own address.
//
// Everything is in an anonymous namespace and free of std:: templates. Otherwise the linker could
// merge copies built for different instruction sets, and run AVX code on a CPU without it.
#pragma once

#include <math.h>
#include <string.h>

#include "kernels.h"
#include "prefetch.h"

#ifdef _MSC_VER
#define INLINE __forceinline
#define NOINLINE __declspec(noinline)
#define ALWAYS_INLINE
#define UNROLL
#define LIKELY(x) (x)
#elif defined(__SANITIZE_ADDRESS__)  // which would take minutes to compile with all of it unrolled
#define INLINE inline
#define NOINLINE
#define ALWAYS_INLINE
#define UNROLL
#define LIKELY(x) (x)
#else
#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define LIKELY(x) __builtin_expect(x, 1)
#endif

namespace {

// Keeps an address in one register, where GCC would derive several from it and run out of them.
template <class Address>
INLINE Address opaque(Address p) {
#ifdef __GNUC__
  __asm__("" : "+r"(p));
#endif
  return p;
}

template <class T>
INLINE T peek(const char* p) {
  T value;
  memcpy(&value, p, sizeof value);
  return value;
}

}  // namespace

#if defined(PYWARP_AVX512)
#include "isa/avx512.h"
#elif defined(PYWARP_AVX2)
#include "isa/avx2.h"
#elif defined(PYWARP_NEON)
#include "isa/neon.h"
#endif

namespace {

#ifdef __GNUC__  // GCC copies each sum at each turn of a loop, unless it is typed as 32-bit
using Sums = int32_t __attribute__((vector_size(kVectorBytes)));
INLINE Sums as_sums(Words a) { return Sums(a.v); }
INLINE Words as_words(Sums a) { return {decltype(Words::v)(a)}; }
#else
using Sums = Words;
INLINE Sums as_sums(Words a) { return a; }
INLINE Words as_words(Sums a) { return a; }
#endif
INLINE Sums add_pairs(Sums sum, Words a, Words b) { return sum + as_sums(multiply_pairs(a, b)); }

constexpr int kPointsToPrefetch = 4;  // that share one prefetch of their windows

template <int N>
struct Constant {
  static constexpr int value = N;
};

template <class T>
using Vec = decltype(splat(T()));
template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);
constexpr int kStep = kLanes<float>;  // the words of a vector
constexpr unsigned kWholeStep = (1u << kStep) - 1;
template <class T>
constexpr int kQuad = 16 / sizeof(T);  // the elements of one 128-bit lane

template <class T>
INLINE Vec<T> as(Words a) {
  if constexpr (sizeof(T) == 4) {
    return as_floats(a);
  } else {
    return as_doubles(a);
  }
}

template <class T>
INLINE Vec<T> load(const void* p) {
  return as<T>(load_words((const char*)p));
}

template <class V>
INLINE void store(void* p, V a) {
  store_words((char*)p, as_words(a));
}

// Works through an Ahead, a little at each call.
struct Prefetcher {
  Ahead& ahead;
  const char *at = ahead.at, *end = ahead.end;

  INLINE ~Prefetcher() { ahead.at = at, ahead.end = end; }

  INLINE void operator()() {
    if (LIKELY(at < end)) {
      prefetch(at), prefetch(at + 64), at += 128;
    } else if (at) {
      Region& region = ahead.regions[ahead.regions[0].rows <= 0];
      at = region.rows-- > 0 ? region.row : nullptr, end = at ? at + region.row_bytes : at;
      region.row += region.stride;
    }
  }
};

// A zero weight gives zero, even with a value that is not finite.
template <class T>
INLINE Vec<T> unless_zero(Vec<T> weight, Vec<T> value) {
  return keep(differ(weight, splat(T(0))), value);
}

template <class V>
INLINE V finite_or_zero(V value) {
  return keep(less_equal(value - value, V{}), value);
}

INLINE void transpose_lanes(Doubles* v) {
  Doubles low = zip_low(v[0], v[1]);
  v[1] = zip_high(v[0], v[1]);
  v[0] = low;
}

INLINE void transpose_lanes(Floats* v) {
  Floats a = evens(v[0], v[1]), b = odds(v[0], v[1]);
  Floats c = evens(v[2], v[3]), d = odds(v[2], v[3]);
  v[0] = evens(a, c), v[1] = evens(b, d), v[2] = odds(a, c), v[3] = odds(b, d);
}

// Reads 16 bytes at each at(i). Element i of columns[k] is the k-th value there.
template <class T, class At>
INLINE void load_columns(At at, Vec<T>* columns) {
  UNROLL for (int k = 0; k < kQuad<T>; ++k) {
    columns[k] = as<T>(load_lanes([&](int lane) { return at(lane * kQuad<T> + k); }));
  }
  transpose_lanes(columns);
}

// The same for 8 bytes.
template <class At>
INLINE void load_two_columns(At at, Floats* columns) {
  Floats a = as_floats(load_half_lanes([&](int lane, int k) { return at(4 * lane + k); }));
  Floats b = as_floats(load_half_lanes([&](int lane, int k) { return at(4 * lane + 2 + k); }));
  columns[0] = evens(a, b), columns[1] = odds(a, b);
}

// Stores the low N bytes of each word, for N of 1 or 3, and up to 12 bytes more.
template <int N, int Lane = 0>
INLINE void store_low_bytes(char* p, Words a) {
  if (Lane == 0) a = pack_low_bytes<N>(a);
  store_lane<Lane>(p + 4 * N * Lane, a);
  if constexpr (16 * (Lane + 1) < kVectorBytes) store_low_bytes<N, Lane + 1>(p, a);
}

// The reverse of load_columns. It writes in ascending i, so each may overwrite the one before.
template <class T, int Lane = 0, class At>
INLINE void store_columns(At at, Vec<T>* columns) {
  if (Lane == 0) transpose_lanes(columns);
  UNROLL for (int k = 0; k < kQuad<T>; ++k) {
    store_lane<Lane>(at(Lane * kQuad<T> + k), as_words(columns[k]));
  }
  if constexpr (16 * (Lane + 1) < kVectorBytes) store_columns<T, Lane + 1>(at, columns);
}

}  // namespace
