// Scattering to a window of taps at each point: the adjoint of gather.h.
#pragma once

#include "stencil.h"

namespace {

// Points scattered at once, so that what they touch stays in L1 through all their passes.
constexpr int kChunk = 256;

INLINE bool is_in_band(int64_t offset, int64_t start, int64_t stop) {
  return uint64_t(offset - start) < uint64_t(stop - start);
}

// Calls add(offset, terms) for each point, whose N terms were zipped within each 128-bit lane.
// Neighbouring windows overlap in part, and loading what a recent store half covers stalls. Taking
// one lane of every vector at a time lets those stores retire first.
template <class T, int N, class Add>
INLINE void each_by_lane(int64_t count, const T* terms, const int64_t* offsets, Add add) {
  for (int lane = 0; lane < kLanes<T>; ++lane) {
    const int k = lane % kQuad<T> * N;
    const T* term = terms + k / kQuad<T> * kLanes<T> + lane / kQuad<T> * kQuad<T> + k % kQuad<T>;
    const int64_t* offset = opaque(offsets + lane);
    if (count == kChunk) {
      UNROLL for (int64_t i = 0; i < kChunk; i += kLanes<T>) add(offset[i], term + i * N);
    } else {
      for (int64_t i = 0; lane + i < count; i += kLanes<T>) add(offset[i], term + i * N);
    }
  }
}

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
    prefetch_windows<T>(next_row, offset + i);
    prefetch(next_values + i * sizeof(T));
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
  image += row + first * sizeof(T);
  each_by_lane<T, kPadded>(count, terms, offset, [&](int64_t at, const T* term) ALWAYS_INLINE {
    if (Banded && !is_in_band(at + row, start, stop)) return;
    if constexpr (N == kQuad<T>) {
      add_16_bytes(image + at, term);
    } else {
      if constexpr (N >= 2) add_8_bytes(image + at, term);
      if constexpr (N % 2) ((T*)(image + at))[N - 1] += term[N - 1];
    }
  });
}

// The same for both rows of a bilinear window of floats, whose four terms fill a lane.
template <bool Banded>
NOINLINE void scatter_squares(const Stencil* stencil, int64_t base, int z, const float* values,
                              char* image, int64_t start, int64_t stop) {
  const Stencil own = *stencil;
  const int64_t *offset = own.offset + base, top = z * own.stride[0];
  const int64_t count = own.count - base < kChunk ? own.count - base : kChunk;
  alignas(kVectorBytes) float terms[kChunk * 4];
  for (int64_t i = 0; i < count; i += kStep) {
    prefetch_windows<float>(own.next_image + top + own.stride[1], offset + i);
    prefetch(own.next_values + (base + i) * 4);
    Floats part[4], value = load<float>(values + base + i);
    UNROLL for (int k = 0; k < 4; ++k) {
      Floats factor =
          row_weight<float>(own, z, k / 2, base + i) * weight_of<float>(own, 2, k % 2, base + i);
      part[k] = unless_zero<float>(factor, factor * value);
    }
    transpose_lanes(part);
    UNROLL for (int k = 0; k < 4; ++k) store(terms + i * 4 + k * kStep, part[k]);
  }
  char *upper = opaque(image + top), *lower = opaque(upper + own.stride[1]);
  each_by_lane<float, 4>(count, terms, offset, [&](int64_t at, const float* term) ALWAYS_INLINE {
    if constexpr (Banded) {
      if (is_in_band(at + top, start, stop)) add_8_bytes(upper + at, term);
      if (is_in_band(at + top + own.stride[1], start, stop)) add_8_bytes(lower + at, term + 2);
    } else {
      add_8_bytes_twice(upper + at, lower + at, term);
    }
  });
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
    bool is_banded = band_stop != INT64_MAX;
    if (is_banded) {  // a block that straddles bands is often in one for a whole chunk
      int64_t low = INT64_MAX, high = 0;
      const int64_t end = stencil->count - base < kChunk ? stencil->count : base + kChunk;
      for (int64_t i = base; i < end; ++i) {
        const int64_t at = stencil->offset[i];
        low = at < low ? at : low, high = at > high ? at : high;
      }
      UNROLL for (int a = 0; a < 2; ++a) high += (stencil->taps[a] - 1) * stencil->stride[a];
      if (high < band_start || low >= band_stop) continue;
      is_banded = low < band_start || high >= band_stop;
    }
    for (int z = 0; z < stencil->taps[0]; ++z) {
      if (sizeof(T) == 4 && channels == 1 && length == 2 && stencil->taps[1] == 2) {
        auto squares = is_banded ? scatter_squares<true> : scatter_squares<false>;
        squares(stencil, base, z, (const float*)values, image, band_start, band_stop);
        continue;
      }
      for (int y = 0; y < stencil->taps[1]; ++y) {
        for (int first = 0; first < length; first += kQuad<T>) {
          auto part = is_banded ? scatter_part_for<T, true>(length - first)
                                : scatter_part_for<T, false>(length - first);
          part(stencil, base, z, y, first, channels, (const T*)values, image, band_start,
               band_stop);
        }
      }
    }
  }
}

}  // namespace
