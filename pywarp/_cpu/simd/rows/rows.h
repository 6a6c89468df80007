// Kernels on whole rows: a sparse filter across them, and its adjoint.
#pragma once

#include "../formats.h"

namespace {

// The taps of one output of a filter.
struct Output {
  const int64_t* index;
  const char* source;
  int64_t stride, number, first, taps;

  INLINE const char* row(int64_t tap, int64_t byte) const {
    return opaque(source + byte) + index[first + tap] * stride;
  }
};

// Calls step(output, vectors, x, target) to cover each row, whose last step overlaps the one
// before. Rows hold at least N vectors of `Lanes`, and an output with no taps is `Size` zero bytes
// each.
template <int N, int Least, int Lanes, int Size, class Step>
INLINE void each_step(const Sparse taps, const Rows rows, Step step) {
  Output output = {
      taps.index, rows.source - taps.origin * rows.source_stride, rows.source_stride, 0, 0, 0};
  char* target = rows.target;
  for (int64_t i = 0; i < taps.count; ++i, target += rows.target_stride) {
    output.number = i, output.first = taps.begin[i], output.taps = taps.begin[i + 1] - output.first;
    if (output.taps == 0) {
      memset(target, 0, rows.n * Size);
      continue;
    }
    int64_t x = 0;
    for (; x + N * Lanes <= rows.n; x += N * Lanes) step(output, Constant<N>(), x, target);
    if (x == rows.n) continue;
    constexpr int kHalf = N / 2 < Least ? Least : N / 2;
    if (rows.n - x > kHalf * Lanes) {
      step(output, Constant<N>(), rows.n - N * Lanes, target);
    } else {
      step(output, Constant<kHalf>(), rows.n - kHalf * Lanes, target);
    }
  }
}

// The first tap is a product, so that a lone weight of 1 copies exactly.
template <class T, int Format, int Result, int N>
NOINLINE void filter_rows(const Sparse* taps, const Rows* rows, Ahead* ahead) {
  const T* weights = (const T*)taps->weight;
  Prefetcher fetch{*ahead};
  auto step = [&](const Output& output, auto vectors, int64_t x, char* target) ALWAYS_INLINE {
    constexpr int kVectors = decltype(vectors)::value, kBytes = kLanes<T> * kSize<Format>;
    fetch();
    Vec<T> sums[kVectors], factor = splat(weights[output.first]);
    const char* row = output.row(0, x * kSize<Format>);
    UNROLL for (int k = 0; k < kVectors; ++k) sums[k] = factor * read<Format>(row + k * kBytes);
    for (int64_t p = 1; p < output.taps; ++p) {
      factor = splat(weights[output.first + p]), row = output.row(p, x * kSize<Format>);
      UNROLL for (int k = 0; k < kVectors; ++k) sums[k] =
          fma(factor, read<Format>(row + k * kBytes), sums[k]);
    }
    write<Result, kVectors>(target + x * kSize<Result>, sums);
  };
  each_step<N, Result == U8 ? 4 : 1, kLanes<T>, kSize<Result>>(*taps, *rows, step);
}

// Three outputs from one reading of the rows that they share. False, with some of them wrong, if
// the rows are too many or a zero weight may have met what is not finite.
template <class T, int Format>
NOINLINE bool filter_three(const Sparse taps, const Rows rows, Ahead* ahead) {
  constexpr int kMostRows = 512, kVectors = 4, kBytes = kLanes<T> * kSize<Format>;
  const int64_t* begin = taps.begin;
  int64_t low = INT64_MAX, high = 0;
  for (int o = 0; o < 3; ++o) {
    if (begin[o] == begin[o + 1]) return false;
    low = taps.index[begin[o]] < low ? taps.index[begin[o]] : low;
    high = taps.index[begin[o + 1] - 1] > high ? taps.index[begin[o + 1] - 1] : high;
  }
  const int64_t count = high - low + 1;
  if (count > kMostRows) return false;
  T weights[kMostRows][3];
  memset(weights, 0, count * sizeof weights[0]);
  for (int o = 0; o < 3; ++o) {
    for (int64_t p = begin[o]; p < begin[o + 1]; ++p) {
      weights[taps.index[p] - low][o] = ((const T*)taps.weight)[p];
    }
  }
  const char* top = rows.source + (low - taps.origin) * rows.source_stride;
  Prefetcher fetch{*ahead};
  unsigned nans = 0;
  // The next three outputs' new rows are fetched in the order of memory, which suits it best.
  const char *next_row = top + count * rows.source_stride, *at = next_row;
  const int64_t wanted = (3 * rows.new_rows * kVectors * kBytes + 63) / 64;
  const int64_t lines = wanted < count ? wanted : count;
  for (int64_t next = 0; next < rows.n; next += kVectors * kLanes<T>) {
    const int64_t x = next + kVectors * kLanes<T> > rows.n ? rows.n - kVectors * kLanes<T> : next;
    const char* row = top + x * kSize<Format>;
    Vec<T> sums[3][kVectors] = {};
    fetch();
    for (int64_t r = 0; r < count; ++r, row += rows.source_stride) {
      const Vec<T> factors[] = {splat(weights[r][0]), splat(weights[r][1]), splat(weights[r][2])};
      if (r < lines) prefetch(at + r * 64);
      UNROLL for (int k = 0; k < kVectors; ++k) {
        const Vec<T> value = read<Format>(row + k * kBytes);
        UNROLL for (int o = 0; o < 3; ++o) sums[o][k] = fma(factors[o], value, sums[o][k]);
      }
    }
    at += lines * 64;
    if (at >= next_row + rows.n * kSize<Format>) at = next_row += rows.source_stride;
    UNROLL for (int k = 0; k < kVectors; ++k) {
      UNROLL for (int o = 0; o < 3; ++o) {
        store(rows.target + o * rows.target_stride + (x + k * kLanes<T>)*sizeof(T), sums[o][k]);
      }
      const Vec<T> total = sums[0][k] + sums[1][k] + sums[2][k];
      if (kHasNaN<Format>) nans |= bits(differ(total, total));
    }
  }
  return !nans;
}

template <class T, int Format>
void filter_by_threes(const Sparse* taps, const Rows* rows, Ahead* ahead) {
  Sparse some = *taps;
  Rows part = *rows;
  for (int64_t left = taps->count; left > 0; left -= 3) {
    some.count = left < 3 ? left : 3;
    if (left < 3 || !filter_three<T, Format>(some, part, ahead)) {
      filter_rows<T, Format, kRealFormat<T>, 8>(&some, &part, ahead);
    }
    some.begin += 3, part.target += 3 * part.target_stride;
  }
}

template <class T>
void filter(const Sparse* taps, const Rows* rows, Ahead* ahead) {
  constexpr int kReal = kRealFormat<T>;
  // Eight sums hide the latency of two multiply-adds a cycle.
  const int64_t vectors = rows->n / kLanes<T>;
  if constexpr (sizeof(T) == 4) {
    if (with_one_of<U8, U16, I16, F16>(rows->target_format, [&](auto tag) {
          constexpr int kResult = decltype(tag)::value;
          (vectors >= 8 ? filter_rows<T, F32, kResult, 8>
                        : filter_rows<T, F32, kResult, 4>)(taps, rows, ahead);
        })) {
      return;
    }
  }
  with_readable<T>(rows->source_format, [&](auto tag) {
    constexpr int kFormat = decltype(tag)::value;
    auto run = vectors >= 8   ? filter_rows<T, kFormat, kReal, 8>
               : vectors >= 4 ? filter_rows<T, kFormat, kReal, 4>
               : vectors >= 2 ? filter_rows<T, kFormat, kReal, 2>
                              : filter_rows<T, kFormat, kReal, 1>;
    if constexpr (kFormat == kReal) {  // transposed pixels of three channels
      if (vectors == 3) run = filter_rows<T, kFormat, kReal, 3>;
      if (vectors == 6) run = filter_rows<T, kFormat, kReal, 6>;
      if (vectors == 12) run = filter_rows<T, kFormat, kReal, 12>;
    }
    if (vectors >= 8 && rows->new_rows) run = filter_by_threes<T, kFormat>;
    run(taps, rows, ahead);
  });
}

template <class T, int Format, int N>
NOINLINE void filter_centred_rows(const Sparse* taps, const int64_t* centre,
                                  const uint8_t* has_centre, const Rows* rows) {
  const T* weights = (const T*)taps->weight;
  auto step = [&](const Output& output, auto vectors, int64_t x, char* target) ALWAYS_INLINE {
    constexpr int kVectors = decltype(vectors)::value, kBytes = kLanes<T> * kSize<Format>;
    Vec<T> sums[kVectors] = {}, centres[kVectors] = {};
    if (has_centre[output.number]) {
      const char* row = rows->source + centre[output.number] + x * kSize<Format>;
      UNROLL for (int k = 0; k < kVectors; ++k) centres[k] =
          finite_or_zero(read<Format>(row + k * kBytes));
    }
    for (int64_t p = 0; p < output.taps; ++p) {
      const Vec<T> factor = splat(weights[output.first + p]);
      const char* row = output.row(p, x * kSize<Format>);
      UNROLL for (int k = 0; k < kVectors; ++k) sums[k] =
          fma(factor, read<Format>(row + k * kBytes) - centres[k], sums[k]);
    }
    write<kRealFormat<T>, kVectors>(target + x * sizeof(T), sums);
  };
  each_step<N, 1, kLanes<T>, sizeof(T)>(*taps, *rows, step);
}

template <class T>
void filter_centred(const Sparse* taps, const int64_t* centre, const uint8_t* has_centre,
                    const Rows* rows) {
  with_readable<T>(rows->source_format, [&](auto tag) {
    constexpr int kFormat = decltype(tag)::value;
    auto run = filter_centred_rows<T, kFormat, 1>;
    if constexpr (kFormat == kRealFormat<T>) {
      if (rows->n >= 3 * kLanes<T>) run = filter_centred_rows<T, kFormat, 3>;
    }
    run(taps, centre, has_centre, rows);
  });
}

template <class T, int N>
INLINE int64_t spread_columns(const Sparse& taps, const char* source, int64_t source_stride,
                              char* target, int64_t target_stride, int64_t x, int64_t n) {
  for (; x + N * kLanes<T> <= n; x += N * kLanes<T>) {
    for (int64_t i = 0; i < taps.count; ++i) {
      const char* from = source + i * source_stride + x * sizeof(T);
      Vec<T> values[N];
      UNROLL for (int k = 0; k < N; ++k) values[k] = load<T>(from + k * kVectorBytes);
      for (int64_t p = taps.begin[i], end = taps.begin[i + 1]; p < end; ++p) {
        Vec<T> factor = splat(((const T*)taps.weight)[p]);
        char* to = target + (taps.index[p] - taps.origin) * target_stride + x * sizeof(T);
        UNROLL for (int k = 0; k < N; ++k) {
          store(to + k * kVectorBytes, fma(factor, values[k], load<T>(to + k * kVectorBytes)));
        }
      }
    }
  }
  return x;
}

// The adjoint of filter, added to the target. It does the whole vectors of each row.
template <class T>
void spread(const Sparse* table, const char* source, int64_t source_stride, char* target,
            int64_t target_stride, int64_t n) {
  const Sparse taps = *table;
  int64_t x = spread_columns<T, 8>(taps, source, source_stride, target, target_stride, 0, n);
  x = spread_columns<T, 4>(taps, source, source_stride, target, target_stride, x, n);
  x = spread_columns<T, 2>(taps, source, source_stride, target, target_stride, x, n);
  spread_columns<T, 1>(taps, source, source_stride, target, target_stride, x, n);
}

}  // namespace
