// The footprints engine: a thread takes a point at a time. _core/footprints/ says what it does
// there.

#include "common/indexing.cuh"
#include "common/elements.cuh"
#include "common/sums.cuh"

#define OUTLINE __device__ __noinline__

constexpr int kMostLine = 26;  // taps in a thread's own memory: Lanczos that shrinks by four

INLINE double load_number(const char* address, int format) {
  return load<Any, double>(address, format);
}
INLINE void store_number(char* address, int format, double value) {
  store_bits(address, format, encode(value, format));
}
INLINE void add_to(char* address, double term, i64 ledger) {
  accumulate<Any>(address, term, ledger);
}
INLINE char* borrow(i64) { return nullptr; }
INLINE void give_back(char*) {}
INLINE double times(double a, double b) { return __dmul_rn(a, b); }

#include "../_core/footprints/plan.h"
#include "../_core/footprints/positions.h"
#include "../_core/footprints/shapes.h"
#include "../_core/footprints/taps.h"
#include "../_core/footprints/blend.h"
#include "../_core/footprints/vote.h"
#include "../_core/footprints/passes.h"

using footprints::Footprint;
using footprints::Plan;
using footprints::Point;
using footprints::Room;

INLINE Point numbered(const Plan& plan, i64 number) {
  const i64 columns = plan.dim[plan.dims - 1].length;
  return footprints::point_at(plan, number / columns, number % columns);
}

INLINE Footprint footprint_at(const Plan& plan, const Point& point) {
  Footprint footprint;
  find_footprint(plan, matrix_at(plan, point), point, footprint);
  return footprint;
}

template <class Pixel, bool Weighs>
KERNEL blend_footprints(ARGUMENT Plan plan, i64 count) {
  if (thread_number() >= count) return;
  const Point point = numbered(plan, thread_number());
  Room room;
  footprints::blend_point<Pixel, Weighs>(plan, footprint_at(plan, point), point, room);
}

// Each of `threads` has a tally in `scratch`.
template <class Bits, bool Weighs>
KERNEL vote_footprints(ARGUMENT Plan plan, i64 count, i64 threads, char* scratch) {
  if (thread_number() >= threads) return;
  footprints::Tally tally(plan, scratch + thread_number() * 24 * plan.labels);
  Room room;
  for (i64 number = thread_number(); number < count; number += threads) {
    const Point point = numbered(plan, number);
    footprints::vote_point<Bits, Weighs>(plan, footprint_at(plan, point), point, room, tally);
  }
}

// Adds to an image of doubles.
template <class Pixel>
KERNEL scatter_footprints(ARGUMENT Plan plan, i64 count, i64 ledger) {
  if (thread_number() >= count) return;
  const Point point = numbered(plan, thread_number());
  constexpr int kImage = footprints::kImage;
  footprints::Canvas canvas = {point.at[kImage], {0, i64(~0ull >> 1)}};
  for (int a = 0; a < 3; ++a) canvas.stride[a] = plan.side[a].stride[kImage];
  canvas.channel_stride = plan.channel.stride[kImage];
  canvas.ledger = ledger;
  Room room;
  scatter_point(plan, footprint_at(plan, point), point, room, canvas);
}

template <class Pixel>
KERNEL change_elements(ARGUMENT Plan plan, i64 count, i64 pass) {
  if (thread_number() >= count) return;
  footprints::change_point(plan, footprints::Pass(pass), numbered(plan, thread_number()));
}
