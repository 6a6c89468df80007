// Scattering to a window of taps at each point: the adjoint of gather.h.
#pragma once

#include "stencil.h"

namespace {

// Points scattered at once, so that what they touch stays in L1 through all their passes.
constexpr int kChunk = 256;

// Adds elements `first` to `first + N` of one row of each window, for a chunk of points from
// `base`.
template <class T, int N, bool Banded>
NOINLINE void scatter_part(const Stencil* stencil, int64_t base, int z, int y, int first,
                           int channels, const T* values, char* image, int64_t start,
                           int64_t stop) {
  constexpr int kPadded = N == 3 ? 4 : N;
  const int64_t* offset = stencil->offset + base;
  const int64_t count = stencil->count - base < kChunk ? stencil->count - base : kChunk;
  const int64_t row = z * stencil->stride[0] + y * stencil->stride[1];
  const char *next_row = stencil->next_image + row,
             *next_values = stencil->next_values + base * sizeof(T);
  alignas(kVectorBytes) T terms[kChunk * kPadded];
  const T *weight[N], *value[N];
  UNROLL for (int k = 0; k < N; ++k) {
    weight[k] = (const T*)stencil->weight[2] + (first + k) / channels * PITCH + base;
    value[k] = values + (first + k) % channels * PITCH + base;
  }
  const Stencil own = *stencil;
  for (int64_t i = 0; i < count; i += kLanes<T>) {
    Vec<T> row_factor = row_weight<T>(own, z, y, base + i), part[kPadded];
    prefetch(next_row + offset[i]), prefetch(next_values + i * sizeof(T));
    UNROLL for (int k = 0; k < N; ++k) {
      Vec<T> factor = row_factor * load<T>(weight[k] + i);
      part[k] = unless_zero<T>(factor, factor * load<T>(value[k] + i));
    }
    if constexpr (N == 3) part[3] = part[0];
    if constexpr (kPadded == kQuad<T>) {
      transpose_lanes(part);
    } else if constexpr (N == 2) {
      Vec<T> low = zip_low(part[0], part[1]);
      part[1] = zip_high(part[0], part[1]), part[0] = low;
    }
    UNROLL for (int k = 0; k < kPadded; ++k) store(terms + i * kPadded + k * kLanes<T>, part[k]);
  }
  // Neighbouring windows overlap in part, and loading what a recent store half covers stalls.
  // Taking one lane of every vector at a time lets those stores retire first.
  image += row + first * sizeof(T);
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    const int within = lane % kQuad<T> * kPadded;
    const T* term =
        terms + within / kQuad<T> * kLanes<T> + lane / kQuad<T> * kQuad<T> + within % kQuad<T>;
    auto add = [&](int64_t i) ALWAYS_INLINE {
      if (Banded && uint64_t(offset[lane + i] + row - start) >= uint64_t(stop - start)) return;
      char* target = image + offset[lane + i];
      if constexpr (N == kQuad<T>) {
        add_16_bytes(target, term + i * kPadded);
      } else {
        if constexpr (N >= 2) add_8_bytes(target, term + i * kPadded);
        if constexpr (N % 2) ((T*)target)[N - 1] += term[i * kPadded + N - 1];
      }
    };
    if (count == kChunk) {
      UNROLL for (int64_t i = 0; i < kChunk; i += kLanes<T>) add(i);
    } else {
      for (int64_t i = 0; lane + i < count; i += kLanes<T>) add(i);
    }
  }
}

template <class T, bool Banded>
INLINE auto scatter_part_for(int elements) {
  if constexpr (sizeof(T) == 4) {
    if (elements == 2) return scatter_part<T, 2, Banded>;
    if (elements == 3) return scatter_part<T, 3, Banded>;
  }
  return elements == 1 ? scatter_part<T, 1, Banded> : scatter_part<T, kQuad<T>, Banded>;
}

// `values` is [channel][PITCH]. In the image a row's taps and channels are adjacent. Only rows that
// start within the band are touched, and the order of each pixel's sum does not depend on it.
template <class T>
void scatter(const Stencil* stencil, int channels, const void* values, char* image,
             int64_t band_start, int64_t band_stop) {
  const int length = stencil->taps[2] * channels;
  for (int64_t base = 0; base < stencil->count; base += kChunk) {
    for (int z = 0; z < stencil->taps[0]; ++z) {
      for (int y = 0; y < stencil->taps[1]; ++y) {
        for (int first = 0; first < length; first += kQuad<T>) {
          auto part = band_stop == INT64_MAX ? scatter_part_for<T, false>(length - first)
                                             : scatter_part_for<T, true>(length - first);
          part(stencil, base, z, y, first, channels, (const T*)values, image, band_start,
               band_stop);
        }
      }
    }
  }
}

}  // namespace
