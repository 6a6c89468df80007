// Filtering and picking along rows with no transposition: a term loads a window of the row, and
// shuffles it into place.
#pragma once

#include "../formats.h"

namespace {

INLINE void store_some(char* target, Words words, int64_t bytes) {
  if (LIKELY(bytes >= kVectorBytes)) return store_words(target, words);
  char spare[kVectorBytes];
  store_words(spare, words);
  memcpy(target, spare, bytes);
}

// `add(sums, rows, t)` adds term t of each row, and `finish(sum)` gives the reals.
template <class T, class Sum, class Add, class Finish>
INLINE void each_vector(const Windows windows, int size, const char* const* sources,
                        char* const* targets, Ahead* ahead, Sum start, Add add, Finish finish) {
  const char* rows[WINDOW_ROWS];
  char* writes[WINDOW_ROWS];
  UNROLL for (int r = 0; r < WINDOW_ROWS; ++r) {
    rows[r] = sources[r] - windows.origin * size, writes[r] = targets[r];
  }
  Prefetcher fetch{*ahead};
  const int64_t bytes = windows.n * sizeof(T);
  const int32_t* begin = windows.begin;
  for (int64_t x = 0, t = *begin; x < bytes; x += kVectorBytes) {
    const int64_t end = *++begin;
    const Sum first = t < end ? start : Sum{};
    Sum sums[WINDOW_ROWS] = {first, first, first, first};
    fetch(), fetch();
    for (; t < end; ++t) add(sums, rows, t);
    if (LIKELY(x + kVectorBytes <= bytes)) {
      UNROLL for (int r = 0; r < WINDOW_ROWS; ++r) store(writes[r] + x, finish(sums[r]));
    } else {
      UNROLL for (int r = 0; r < WINDOW_ROWS; ++r) {
        store_some(writes[r] + x, as_words(finish(sums[r])), bytes - x);
      }
    }
  }
}

template <class T, int Format>
NOINLINE void filter_reals_along(const Windows windows, const char* const* sources,
                                 char* const* targets, Ahead* ahead) {
  auto add = [&](Vec<T>* sums, const char* const* rows, int64_t t) ALWAYS_INLINE {
    const char* term = windows.terms + t * 2 * kVectorBytes;
    const Words order = load_words(term);
    const Vec<T> weight = load<T>(term + kVectorBytes);
    const int64_t at = int64_t(windows.offset[t]) * kSize<Format>;
    UNROLL for (int r = 0; r < WINDOW_ROWS; ++r) {
      const Vec<T> values = as<T>(permute_words(as_words(read<Format>(rows[r] + at)), order));
      sums[r] = fma(weight, unless_zero<T>(weight, values), sums[r]);
    }
  };
  each_vector<T>(windows, kSize<Format>, sources, targets, ahead, splat(T(-0.0)), add,
                 [](Vec<T> sum) { return sum; });
}

// The bytes that term t takes from a row, where each 128-bit lane has a window of its own.
INLINE Words bytes_of(const int32_t* offset, int64_t t, const char* row, Words order) {
  offset += t * (kVectorBytes / 16);
  return shuffle_bytes_by(load_lanes([=](int lane) { return row + offset[lane]; }), order);
}

NOINLINE void filter_pairs_along(const Windows windows, const char* const* sources,
                                 char* const* targets, Ahead* ahead) {
  auto add = [&](Sums* sums, const char* const* rows, int64_t t) ALWAYS_INLINE {
    const char* term = windows.terms + t * 2 * kVectorBytes;
    const Words order = load_words(term), weights = load_words(term + kVectorBytes);
    UNROLL for (int r = 0; r < WINDOW_ROWS; ++r) {
      sums[r] = add_pairs(sums[r], bytes_of(windows.offset, t, rows[r], order), weights);
    }
  };
  const Floats unit = splat(1.f / (1 << BYTE_PAIR_BITS));
  each_vector<float>(windows, 1, sources, targets, ahead, Sums{}, add,
                     [=](Sums sum) { return to_floats(as_words(sum)) * unit; });
}

template <class T>
void filter_along(const Windows* windows, int format, const char* const* sources,
                  char* const* targets, Ahead* ahead) {
  if (windows->kind == OF_BYTE_PAIRS) return filter_pairs_along(*windows, sources, targets, ahead);
  with_readable<T>(format, [&](auto tag) {
    filter_reals_along<T, decltype(tag)::value>(*windows, sources, targets, ahead);
  });
}

void pick_along(const Windows* shared, const char* source, char* target) {
  const Windows windows = *shared;
  const int32_t* begin = windows.begin;
  for (int64_t x = 0, t = *begin; x < windows.n; x += kVectorBytes) {
    Words bytes = splat(int32_t(0));
    for (const int64_t end = *++begin; t < end; ++t) {
      const Words order = load_words(windows.terms + t * kVectorBytes);
      bytes = bytes + bytes_of(windows.offset, t, source, order);  // each byte comes from one term
    }
    store_some(target + x, bytes, windows.n - x);
  }
}

}  // namespace
