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

// `term(t)` gives a function that adds that term of a row to a sum, and `finish` gives its reals.
template <class T, class Sum, class Term, class Finish>
INLINE void each_vector(const Windows windows, int size, const char* const* sources,
                        char* const* targets, Ahead* ahead, Sum start, Term term, Finish finish) {
  const char* rows[WINDOW_ROWS];
  char* writes[WINDOW_ROWS];
  UNROLL for (int r = 0; r < WINDOW_ROWS; ++r) {
    rows[r] = sources[r] - windows.origin * size, writes[r] = targets[r];
  }
  Prefetcher fetch{*ahead};
  const int32_t* begin = windows.begin;
  int64_t t = *begin, x = 0;
  auto step = [&](auto write) ALWAYS_INLINE {
    const int64_t end = *++begin;
    Sum sums[WINDOW_ROWS] = {};
    auto add = [&](bool is_first) ALWAYS_INLINE {
      const int64_t at = int64_t(windows.offset[t]) * size;
      const auto plus = term(windows.terms + t++ * 2 * kVectorBytes);
      UNROLL for (int r = 0; r < WINDOW_ROWS; ++r) sums[r] =
          plus(is_first ? start : sums[r], rows[r] + at);
    };
    if (LIKELY(t < end)) add(true);
    while (t < end) add(false);
    UNROLL for (int r = 0; r < WINDOW_ROWS; ++r) write(writes[r] + x, as_words(finish(sums[r])));
  };
  const int64_t bytes = windows.n * sizeof(T);
  for (; x + kVectorBytes <= bytes; x = opaque(x + kVectorBytes)) {
    fetch();
    if (size >= 4) fetch();
    step([](char* p, Words words) { store_words(p, words); });
  }
  if (x < bytes) step([&](char* p, Words words) { store_some(p, words, bytes - x); });
}

template <class T, int Format>
NOINLINE void filter_reals_along(const Windows windows, const char* const* sources,
                                 char* const* targets, Ahead* ahead) {
  auto term = [](const char* held) ALWAYS_INLINE {
    const Words order = load_words(held);
    const Vec<T> weight = load<T>(held + kVectorBytes);
    return [=](Vec<T> sum, const char* window) ALWAYS_INLINE {
      const Vec<T> values = as<T>(permute_words(as_words(read<Format>(window)), order));
      return fma(weight, unless_zero<T>(weight, values), sum);
    };
  };
  each_vector<T>(windows, kSize<Format>, sources, targets, ahead, splat(T(-0.0)), term,
                 [](Vec<T> sum) { return sum; });
}

NOINLINE void filter_pairs_along(const Windows windows, const char* const* sources,
                                 char* const* targets, Ahead* ahead) {
  auto term = [](const char* held) ALWAYS_INLINE {
    const Words order = load_words(held), words = shift_right(order, 8);
    const Words weights = load_words(held + kVectorBytes);
    return [=](Sums sum, const char* window) ALWAYS_INLINE {
      Words bytes = load_words(window);
      if (kVectorBytes > 16) bytes = permute_words(bytes, words);
      return add_pairs(sum, shuffle_bytes_by(bytes, order), weights);
    };
  };
  const Floats unit = splat(1.f / (1 << BYTE_PAIR_BITS));
  each_vector<float>(windows, 1, sources, targets, ahead, Sums{}, term,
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
      const int32_t* offset = windows.offset + t * (kVectorBytes / 16);
      const Words lanes = load_lanes([=](int lane) { return source + offset[lane]; });
      bytes = bytes + shuffle_bytes_by(lanes, order);  // each byte comes from one term
    }
    store_some(target + x, bytes, windows.n - x);
  }
}

}  // namespace
