// A box's outputs from a panel whose pixels are whole vectors of channels, and the adjoint.
#pragma once

#include "layer.h"

namespace {

// Calls tap(weight, pixel) for each tap of the output in row j and column i.
template <class T, class Tap>
INLINE void each_tap(const Box& box, int64_t j, int64_t i, Tap tap) {
  const int64_t first = box.across.begin[i], stop = box.across.begin[i + 1];
  for (int64_t p = box.down.begin[j], end = box.down.begin[j + 1]; p < end; ++p) {
    char* row = box.panel + box.down.index[p];
    const Vec<T> row_weight = splat(((const T*)box.down.weight)[p]);
    for (int64_t q = first; q < stop; ++q) {
      tap(row_weight * splat(((const T*)box.across.weight)[q]), row + box.across.index[q]);
    }
  }
}

template <class T, int N, bool Adjoint>
NOINLINE void resample_vectors(const Box box, Ahead* ahead) {
  Prefetcher fetch{*ahead};
  char* output = box.tile;
  for (int64_t j = 0; j < box.down.count; ++j) {
    for (int64_t i = 0; i < box.across.count; ++i, output += box.channels * sizeof(T)) {
      Vec<T> values[N];
      fetch();
      UNROLL for (int k = 0; k < N; ++k) values[k] =
          Adjoint ? load<T>(output + k * kVectorBytes) : splat(T(0));
      each_tap<T>(box, j, i, [&](Vec<T> weight, char* pixel) ALWAYS_INLINE {
        UNROLL for (int k = 0; k < N; ++k, pixel += kVectorBytes) {
          if (Adjoint) store(pixel, fma(weight, values[k], load<T>(pixel)));
          if (!Adjoint) values[k] = fma(weight, load<T>(pixel), values[k]);
        }
      });
      UNROLL for (int k = 0; k < (Adjoint ? 0 : N); ++k)
          store(output + k * kVectorBytes, values[k]);
    }
  }
}

template <class T, int N = 32 / kLanes<T> < 8 ? 32 / kLanes<T> : 8>
INLINE void resample_channels(Box box, int64_t vectors, bool adjoint, Ahead* ahead) {
  for (; vectors >= N; vectors -= N, box.panel += N * kVectorBytes, box.tile += N * kVectorBytes) {
    adjoint ? resample_vectors<T, N, true>(box, ahead) : resample_vectors<T, N, false>(box, ahead);
  }
  if constexpr (N > 1) resample_channels<T, N / 2>(box, vectors, adjoint, ahead);
}

template <class T>
void resample_box(const Box* box, bool adjoint, Ahead* ahead) {
  resample_channels<T>(*box, box->channels / kLanes<T>, adjoint, ahead);
}

}  // namespace
