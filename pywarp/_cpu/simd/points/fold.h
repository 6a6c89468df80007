// Windows that hang over the ends of an axis, a vector of points at a time.
#pragma once

#include "../formats.h"

namespace {

// Lists the points whose window starts before `low` or after `high`. Returns how many.
int list_outside(const int32_t* start, int n, int32_t low, int32_t high, int32_t* outside) {
  const Words least = splat(low), width = splat(int32_t(uint32_t(high) - uint32_t(low)));
  int count = 0;
  for (int i = 0; i < n; i += kStep) {
    const Words beyond = load_words((const char*)(start + i)) - least;
    const unsigned inside = high < low ? 0 : bits_equal(smaller_unsigned(beyond, width), beyond);
    if (inside == kWholeStep) continue;
    for (int lane = 0; lane < kStep && i + lane < n; ++lane) {
      outside[count] = i + lane;
      count += ~inside >> lane & 1;
    }
  }
  return count;
}

template <class T>
INLINE Vec<T> read_starts(const int32_t* start) {
  if constexpr (sizeof(T) == 4) {
    return to_floats(load_words((const char*)start));
  } else {
    return read<I32>((const char*)start);
  }
}

template <class T, int Taps, bool Edge>
NOINLINE void fold_taps(const int32_t* start, int n, int32_t last, T total, T* weights) {
  const Vec<T> zero = splat(T(0)), end = splat(T(Taps - 1));
  for (int i = 0; i < n; i += kLanes<T>) {
    // How far the window must move to lie inside.
    const Vec<T> first = read_starts<T>(start + i);
    Vec<T> move = clamp(first, zero, splat(T(last))) - first;
    if (LIKELY(!bits(differ(move, zero)))) continue;
    move = keep(less(first * first, splat(T(NEARBY) * T(NEARBY))), move);
    Vec<T> folded[Taps] = {};
    if (Edge || bits(less_equal(move * move, end * end))) {
      UNROLL for (int j = 0; j < Taps; ++j) {
        const Vec<T> weight = load<T>(weights + j * PITCH + i), slot = splat(T(j)) - move;
        UNROLL for (int k = 0; k < Taps; ++k) {
          const Vec<T> own = splat(T(k));
          Vec<T> share = weight;
          if (!Edge || k > 0) share = keep(less_equal(own, slot), share);
          if (!Edge || k < Taps - 1) share = keep(less_equal(slot, own), share);
          folded[k] = folded[k] + share;
        }
      }
    }
    if (Edge) {  // the nominal total gives exactly the pixel that all the taps read
      folded[0] = select(less_equal(end, move), splat(total), folded[0]);
      folded[Taps - 1] = select(less_equal(move, zero - end), splat(total), folded[Taps - 1]);
    }
    UNROLL for (int k = 0; k < Taps; ++k) store(weights + k * PITCH + i, folded[k]);
  }
}

template <class T, int Taps>
INLINE auto fold_for(Boundary boundary) {
  return boundary == EDGE ? fold_taps<T, Taps, true> : fold_taps<T, Taps, false>;
}

template <class T>
void fold(const int32_t* start, int n, int32_t last, int taps, Boundary boundary, double total,
          void* weights) {
  if (taps == 1 && boundary == EDGE) return;
  auto run = taps == 1   ? fold_taps<T, 1, false>
             : taps == 2 ? fold_for<T, 2>(boundary)
             : taps == 4 ? fold_for<T, 4>(boundary)
                         : fold_for<T, 6>(boundary);
  run(start, n, last, T(total), (T*)weights);
}

}  // namespace
