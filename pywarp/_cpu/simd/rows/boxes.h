// A box's outputs from a panel whose pixels are whole vectors of channels, and the adjoint.
#pragma once

#include "../layer.h"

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

template <class T, int N, BoxPass Pass>
NOINLINE void resample_vectors(const Box box, Ahead* ahead) {
  constexpr bool kAdjoint = Pass == BOX_ADJOINT;
  Prefetcher fetch{*ahead};
  char* output = box.tile;
  for (int64_t j = 0; j < box.down.count; ++j) {
    for (int64_t i = 0; i < box.across.count; ++i, output += box.channels * sizeof(T)) {
      Vec<T> values[N] = {}, centres[N] = {};
      fetch();
      if (kAdjoint || !LIKELY(!box.adds)) {
        UNROLL for (int k = 0; k < N; ++k) values[k] = load<T>(output + k * kVectorBytes);
      }
      const int64_t p = box.down.begin[j], q = box.across.begin[i];
      if (Pass == BOX_SLOPES && p < box.down.begin[j + 1] && q < box.across.begin[i + 1]) {
        const char* first = box.panel + box.down.index[p] + box.across.index[q];
        UNROLL for (int k = 0; k < N; ++k) centres[k] =
            finite_or_zero(load<T>(first + k * kVectorBytes));
      }
      each_tap<T>(box, j, i, [&](Vec<T> weight, char* pixel) ALWAYS_INLINE {
        UNROLL for (int k = 0; k < N; ++k, pixel += kVectorBytes) {
          const Vec<T> value = Pass == BOX_SLOPES ? load<T>(pixel) - centres[k] : load<T>(pixel);
          if (kAdjoint) store(pixel, fma(weight, values[k], value));
          if (!kAdjoint) values[k] = fma(weight, value, values[k]);
        }
      });
      UNROLL for (int k = 0; k < (kAdjoint ? 0 : N); ++k)
          store(output + k * kVectorBytes, values[k]);
    }
  }
}

template <class T, int N = 32 / kLanes<T> < 8 ? 32 / kLanes<T> : 8>
INLINE void resample_channels(Box box, int64_t vectors, Ahead* ahead) {
  auto run = box.pass == BOX_VALUES   ? resample_vectors<T, N, BOX_VALUES>
             : box.pass == BOX_SLOPES ? resample_vectors<T, N, BOX_SLOPES>
                                      : resample_vectors<T, N, BOX_ADJOINT>;
  for (; vectors >= N; vectors -= N, box.panel += N * kVectorBytes, box.tile += N * kVectorBytes) {
    run(box, ahead);
  }
  if constexpr (N > 1) resample_channels<T, N / 2>(box, vectors, ahead);
}

template <class T>
void resample_box(const Box* box, Ahead* ahead) {
  resample_channels<T>(*box, box->channels / kLanes<T>, ahead);
}

}  // namespace
