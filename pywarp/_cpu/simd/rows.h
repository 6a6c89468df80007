// Kernels on whole rows: a sparse filter, its adjoint, and transposition.
// Filtering along a row is transposing, filtering across rows, and transposing back.
#pragma once

#include "items.h"

namespace {

// N vectors of one output. The first tap is a product, so that a lone weight of 1 copies exactly.
template <class T, int Item, int N>
INLINE void filter_vectors(const int64_t* index, const T* weight, int64_t taps, int64_t origin,
                           const char* source, int64_t stride, char* target) {
  constexpr int kStride = kLanes<T> * kSize<Item>;
  Vec<T> sums[N], factor = splat(weight[0]);
  const char* row = source + (index[0] - origin) * stride;
  UNROLL for (int k = 0; k < N; ++k) sums[k] = factor * read<Item>(row + k * kStride);
  for (int64_t p = 1; p < taps; ++p) {
    factor = splat(weight[p]), row = source + (index[p] - origin) * stride;
    UNROLL for (int k = 0; k < N; ++k) sums[k] = fma(factor, read<Item>(row + k * kStride), sums[k]);
  }
  UNROLL for (int k = 0; k < N; ++k) store(target + k * kVectorBytes, sums[k]);
}

// Rows of at least N vectors. The last step overlaps the one before.
template <class T, int Item, int N>
NOINLINE void filter_rows(const Sparse taps, const char* source, int64_t source_stride,
                          char* target, int64_t target_stride, int64_t n) {
  constexpr int kStride = N * kLanes<T>;
  for (int64_t i = 0; i < taps.count; ++i, target += target_stride) {
    int64_t p = taps.begin[i], count = taps.begin[i + 1] - p;
    auto step = [&](auto vectors, int64_t x) {
      filter_vectors<T, Item, decltype(vectors)::value>(
          taps.index + p, (const T*)taps.weight + p, count, taps.origin, source + x * kSize<Item>,
          source_stride, target + x * sizeof(T));
    };
    if (count == 0) {
      for (int64_t x = 0; x + kLanes<T> < n; x += kLanes<T>) store((T*)target + x, splat(T(0)));
      store((T*)target + n - kLanes<T>, splat(T(0)));
      continue;
    }
    int64_t x = 0;
    for (; x + kStride <= n; x += kStride) step(Constant<N>(), x);
    if (x == n) continue;
    if (n - x > kStride / 2) {
      step(Constant<N>(), n - kStride);
    } else {
      step(Constant<(N + 1) / 2>(), n - (N + 1) / 2 * kLanes<T>);
    }
  }
}

template <class T>
void filter(const Sparse* taps, int item, const char* source, int64_t source_stride, char* target,
            int64_t target_stride, int64_t n) {
  with_readable<T>(item, [&](auto tag) {
    constexpr int kItem = decltype(tag)::value;
    // Eight sums hide the latency of two multiply-adds a cycle.
    auto run = n >= 8 * kLanes<T>   ? filter_rows<T, kItem, 8>
               : n >= 4 * kLanes<T> ? filter_rows<T, kItem, 4>
               : n >= 2 * kLanes<T> ? filter_rows<T, kItem, 2>
                                    : filter_rows<T, kItem, 1>;
    run(*taps, source, source_stride, target, target_stride, n);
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

// Calls move(at, column) for each 16 bytes of each vector of rows; `count` is a multiple of lanes.
template <class T, class Move>
INLINE int64_t each_square(char* const* rows, int count, int64_t n, Move move) {
  if (n < kQuad<T>) return 0;
  for (int r = 0; r < count; r += kLanes<T>) {
    char* row[kLanes<T>];
    UNROLL for (int i = 0; i < kLanes<T>; ++i) row[i] = rows[r + i];
    auto square = [&](int64_t x) {
      move([&](int i) { return row[i] + x * sizeof(T); }, x * count + r);
    };
    for (int64_t x = 0; x + kQuad<T> <= n; x += kQuad<T>) square(x);
    if (n % kQuad<T>) square(n - kQuad<T>);
  }
  return n;
}

template <class T>
int64_t transpose(char* const* rows, int count, int64_t n, void* columns) {
  return each_square<T>(rows, count, n, [=](auto at, int64_t first) {
    Vec<T> v[kQuad<T>];
    load_columns<T>(at, v);
    UNROLL for (int k = 0; k < kQuad<T>; ++k) store((T*)columns + first + k * count, v[k]);
  });
}

template <class T>
int64_t untranspose(const void* columns, char* const* rows, int count, int64_t n) {
  return each_square<T>(rows, count, n, [=](auto at, int64_t first) {
    Vec<T> v[kQuad<T>];
    UNROLL for (int k = 0; k < kQuad<T>; ++k) v[k] = load<T>((const T*)columns + first + k * count);
    store_columns<T>(at, v);
  });
}

// sums[i] += gy[i] * y[i], in double, unless gy[i] is zero.
template <class T>
int64_t add_products(const void* gy, const void* y, int64_t n, double* sums) {
  int64_t i = 0;
  for (; i + kLanes<double> <= n; i += kLanes<double>) {
    auto widened = [i](const void* p) {
      const char* at = (const char*)p + i * sizeof(T);
      return sizeof(T) == 4 ? load_floats_as_doubles(at) : load<double>(at);
    };
    Doubles factor = widened(gy);
    store(sums + i, fma(factor, unless_zero<double>(factor, widened(y)), load<double>(sums + i)));
  }
  return i;
}

}  // namespace
