// Between rows and columns. Filtering along a row is transposing, filtering across rows, and
// transposing back.
#pragma once

#include "../formats.h"

namespace {

// Calls move(at, column) for each 16 bytes of each vector of rows; `count` is a multiple of lanes.
template <class T, int Size, class Move>
INLINE void each_square(char* const* rows, int64_t count, int64_t n, int64_t pitch, Ahead* ahead,
                        Move move) {
  constexpr int kElements = 16 / Size;
  Prefetcher fetch{*ahead};
  for (int r = 0; r < count; r += kLanes<T>) {
    char* row[kLanes<T>];
    UNROLL for (int i = 0; i < kLanes<T>; ++i) row[i] = rows[r + i];
    auto square = [&](int64_t x) ALWAYS_INLINE {
      fetch();
      move([&](int i) { return row[i] + x * Size; }, x * pitch + r);
    };
    for (int64_t x = 0; x + kElements <= n; x = opaque(x + kElements)) square(x);
    if (n % kElements) square(n - kElements);
  }
}

template <class T>
void transpose(char* const* rows, int format, int count, int64_t n, void* columns, int64_t pitch,
               Ahead* ahead) {
  with_readable<T>(format, [=](auto tag) {
    constexpr int kFormat = decltype(tag)::value, kElements = 16 / kSize<kFormat>;
    each_square<T, kSize<kFormat>>(
        rows, count, n, pitch, ahead, [=](auto at, int64_t first) ALWAYS_INLINE {
          Vec<T> v[kElements];
          read_columns<T, kFormat, kElements>(at, v);
          T* column = (T*)columns + first;
          UNROLL for (int k = 0; k < kElements; ++k, column = opaque(column + pitch))
              store(column, v[k]);
        });
  });
}

template <class T>
void untranspose(const void* columns, int64_t pitch, char* const* rows, int count, int64_t n,
                 Ahead* ahead) {
  each_square<T, sizeof(T)>(
      rows, count, n, pitch, ahead, [=](auto at, int64_t first) ALWAYS_INLINE {
        Vec<T> v[kQuad<T>];
        const T* column = (const T*)columns + first;
        UNROLL for (int k = 0; k < kQuad<T>; ++k, column = opaque(column + pitch)) v[k] =
            load<T>(column);
        store_columns<T>(at, v);
      });
}

}  // namespace
