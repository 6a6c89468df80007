// The rules of _core/footprints/, applied to a run of points along a line.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../simd/kernels.h"

#ifdef _MSC_VER
#define INLINE __forceinline
#define OUTLINE __declspec(noinline) inline
#elif defined(__SANITIZE_ADDRESS__)  // which would take minutes to compile with all of it inlined
#define INLINE inline
#define OUTLINE
#else
#define INLINE inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))
#endif

// passes.pyx defines these.
static double load_any(const char* address, int format);
static void store_any(char* address, int format, double value);
static uint64_t load_bits(const char* address, int format);
static void store_bits(char* address, int format, uint64_t bits);
static uint64_t convert_bits(uint64_t bits, int from, int to);

namespace {

using i64 = int64_t;
using u64 = uint64_t;
using u32 = uint32_t;
struct Any {};

constexpr int kMostLine = 6 * 64 + 3;  // the widest kernel at its widest

template <class T>
INLINE T read(const char* address) {
  T value;
  memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
INLINE void write(char* address, T value) {
  memcpy(address, &value, sizeof value);
}

INLINE double load_number(const char* address, int format) {
  if (format == F32) return read<float>(address);
  if (format == F64) return read<double>(address);
  return format == BOOL ? *address != 0 : load_any(address, format);
}

INLINE void store_number(char* address, int format, double value) {
  if (format == F32) return write(address, float(value));
  format == F64 ? write(address, value) : store_any(address, format, value);
}

INLINE void add_to(char* address, double term, i64) {
  write(address, read<double>(address) + term);
}
INLINE double times(double a, double b) { return a * b; }
INLINE char* borrow(i64 bytes) { return static_cast<char*>(malloc(bytes)); }
INLINE void give_back(char* memory) { free(memory); }
INLINE double not_a_number() { return NAN; }
INLINE double infinity() { return INFINITY; }

// clang-format off
#include "../../_core/footprints/plan.h"
#include "../../_core/footprints/positions.h"
#include "../../_core/footprints/shapes.h"
#include "../../_core/footprints/taps.h"
#include "../../_core/footprints/blend.h"
#include "../../_core/footprints/vote.h"
#include "../../_core/footprints/passes.h"
// clang-format on

namespace footprints {

struct Run {
  i64 line, column, count;
  const u64* wanted;  // a bit for each point, or null for all
};

template <class Act>
INLINE void for_each_footprint(const Plan& plan, Run run, Act act) {
  Point point = point_at(plan, run.line, run.column);
  const Matrix matrix = matrix_at(plan, point);
  Footprint footprint;
  for (i64 k = 0, at = 0; k < run.count; at = k++) {
    while (run.wanted && !(run.wanted[k / 64] >> k % 64 & 1)) {
      k = run.wanted[k / 64] >> k % 64 ? k + 1 : (k | 63) + 1;
      if (k >= run.count) return;
    }
    step_on(plan, point, k - at);
    find_footprint(plan, matrix, point, footprint);
    act(footprint, point);
  }
}

template <class Pixel, bool Weighs>
OUTLINE void blend_as(const Plan& plan, Run run) {
  Room room;
  for_each_footprint(plan, run, [&](const Footprint& footprint, const Point& point) {
    blend_point<Pixel, Weighs>(plan, footprint, point, room);
  });
}

template <class Bits, bool Weighs>
OUTLINE void vote_as(const Plan& plan, Run run, Tally& tally) {
  Room room;
  for_each_footprint(plan, run, [&](const Footprint& footprint, const Point& point) {
    vote_point<Bits, Weighs>(plan, footprint, point, room, tally);
  });
}

// Calls act(Pixel()), with Any for all but the commonest.
template <class Act>
INLINE void with_pixel(const Plan& plan, Act act) {
  const int format = plan.values_part ? -1 : plan.format[kImage];
  if (format == F32) return act(float());
  if (format == F64) return act(double());
  if (format == U8) return act(uint8_t());
  format == U16 ? act(uint16_t()) : format == I16 ? act(int16_t()) : act(Any());
}

inline void blend_run(const Plan& plan, Run run) {
  with_pixel(plan, [&](auto pixel) {
    using Pixel = decltype(pixel);
    plan.weighs ? blend_as<Pixel, true>(plan, run) : blend_as<Pixel, false>(plan, run);
  });
}

inline void vote_run(const Plan& plan, Run run, Tally& tally) {
  auto act = [&](auto bits) {
    using Bits = decltype(bits);
    plan.weighs ? vote_as<Bits, true>(plan, run, tally) : vote_as<Bits, false>(plan, run, tally);
  };
  const int format = plan.format[kImage];
  if (format <= U8 || format == BOOL) return act(uint8_t());
  format <= U16 ? act(uint16_t()) : format <= U32 ? act(uint32_t()) : act(Any());
}

inline Bounds bound_run(const Plan* plan, Run run) {
  Bounds all = {INT64_MAX, -1};
  for_each_footprint(*plan, run, [&](const Footprint& footprint, const Point&) {
    const Bounds own = bounds_of(*plan, footprint);
    if (own.first > own.last) return;
    all = {own.first < all.first ? own.first : all.first,
           own.last > all.last ? own.last : all.last};
  });
  return all;
}

inline void scatter_run(const Plan* plan, Run run, const Canvas* canvas) {
  Room room;
  for_each_footprint(*plan, run, [&](const Footprint& footprint, const Point& point) {
    scatter_point(*plan, footprint, point, room, *canvas);
  });
}

inline void change_plainly(const Plan& plan, int pass, Run run) {
  Point point = point_at(plan, run.line, run.column);
  for (i64 k = 0; k < run.count; ++k, step_on(plan, point)) change_point(plan, Pass(pass), point);
}

}  // namespace footprints
}  // namespace
