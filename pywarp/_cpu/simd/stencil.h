// Gathering from, and scattering to, a window of taps at each point: one point to a lane.
// Boundaries are already folded into the weights, so every window lies inside the image.
#pragma once

#include "items.h"

namespace {

template <class T>
INLINE Vec<T> weight_of(const Stencil& stencil, int axis, int tap, int64_t i) {
  return load<T>((const T*)stencil.weight[axis] + tap * PITCH + i);
}

template <class T>
INLINE Vec<T> row_weight(const Stencil& stencil, int z, int y, int64_t i) {
  if (!stencil.weight[1]) return splat(T(1));
  Vec<T> weight = weight_of<T>(stencil, 1, y, i);
  return stencil.weight[0] ? weight * weight_of<T>(stencil, 0, z, i) : weight;
}

// Gathers `Channels` adjacent channels, and reads `Run` adjacent pixels with one load.
template <class T, int Item, int Channels, int Run>
struct Gather {
  template <bool Careful>
  static INLINE Vec<T> term(Vec<T> weight, Vec<T> value) {
    return Careful ? unless_zero<T>(weight, value) : value;
  }

  // Adds taps x to x + Run of one row, which has `weight`.
  template <bool Careful, bool First>
  static INLINE void add_run(const Stencil& stencil, const char* row, int x, Vec<T> weight,
                             int64_t i, Vec<T>* sums) {
    Vec<T> items[Run * Channels];
    const int64_t* offset = stencil.offset + i;
    read_columns<T, Item, Run * Channels>([=](int lane) { return row + offset[lane]; }, items);
    UNROLL for (int c = 0; c < Channels; ++c) {
      Vec<T> factor = weight_of<T>(stencil, 2, x, i);
      Vec<T> sum = factor * term<Careful>(factor, items[c]);
      UNROLL for (int k = 1; k < Run; ++k) {
        factor = weight_of<T>(stencil, 2, x + k, i);
        sum = fma(factor, term<Careful>(factor, items[k * Channels + c]), sum);
      }
      sum = term<Careful>(weight, sum);
      sums[c] = First ? weight * sum : fma(weight, sum, sums[c]);
    }
  }

  template <bool Careful>
  static INLINE void any_window(const Stencil& stencil, const char* image, int64_t i,
                                Vec<T>* sums) {
    UNROLL for (int c = 0; c < Channels; ++c) sums[c] = splat(T(-0.0));
    for (int z = 0; z < stencil.taps[0]; ++z) {
      for (int y = 0; y < stencil.taps[1]; ++y) {
        const char* row = image + z * stencil.stride[0] + y * stencil.stride[1];
        Vec<T> weight = row_weight<T>(stencil, z, y, i);
        for (int x = 0; x < (Run > 2 ? Run : stencil.taps[2]); x += Run) {
          add_run<Careful, false>(stencil, row + x * stencil.stride[2], x, weight, i, sums);
        }
      }
    }
  }

  static INLINE void square_window(const Stencil& stencil, const char* image, int64_t i,
                                   Vec<T>* sums) {
    add_run<false, true>(stencil, image, 0, weight_of<T>(stencil, 1, 0, i), i, sums);
    UNROLL for (int y = 1; y < Run; ++y) {
      Vec<T> weight = weight_of<T>(stencil, 1, y, i);
      add_run<false, false>(stencil, image + y * stencil.stride[1], 0, weight, i, sums);
    }
  }

  static INLINE void interleave(const Vec<T>* sums, char* values) {
    if constexpr (Channels == 1) {
      store(values, sums[0]);
    } else {
      // Last channels first: what a store writes beyond its pixel is then overwritten.
      UNROLL for (int c = (Channels - 1) / kQuad<T> * kQuad<T>; c >= 0; c -= kQuad<T>) {
        Vec<T> part[kQuad<T>];
        UNROLL for (int k = 0; k < kQuad<T>; ++k) part[k] = sums[c + k < Channels ? c + k : c];
        store_columns<T>([=](int i) { return values + (i * Channels + c) * sizeof(T); }, part);
      }
    }
  }

  // A NaN may be only a zero weight times a pixel that is not finite.
  static NOINLINE void redo(const Stencil* stencil, const char* image, int64_t i, char* values) {
    Vec<T> sums[Channels];
    any_window<true>(*stencil, image, i, sums);
    interleave(sums, values);
  }

  template <bool Square>
  static NOINLINE void points(const Stencil* given, const char* image, char* values) {
    const Stencil stencil = *given;
    for (int64_t i = 0; i < stencil.count; i += kLanes<T>, values += Channels * kVectorBytes) {
      Vec<T> sums[Channels];
      Square ? square_window(stencil, image, i, sums) : any_window<false>(stencil, image, i, sums);
      interleave(sums, values);
      if constexpr (kHasNaN<Item>) {
        UNROLL for (int c = 1; c < Channels; ++c) sums[0] = sums[0] + sums[c];
        if (bits(differ(sums[0], sums[0]))) redo(given, image, i, values);
      }
    }
  }

  static void run(const Stencil* stencil, const char* image, char* values) {
    if constexpr (Run == 2 || Run == 4) {  // bilinear and bicubic are worth unrolling
      bool is_square = !stencil->weight[0] && stencil->taps[1] == Run && stencil->taps[2] == Run;
      if (is_square) return points<true>(stencil, image, values);
    }
    points<false>(stencil, image, values);
  }
};

template <class T, int Item, int Channels>
INLINE void gather_channels(const Stencil* stencil, const char* image, char* values) {
  int taps = stencil->stride[2] == Channels * kSize<Item> ? stencil->taps[2] : 1;
  if constexpr (Channels == 1) {
    if (taps == 4) return Gather<T, Item, 1, 4>::run(stencil, image, values);
    if (taps == 6) return Gather<T, Item, 1, 6>::run(stencil, image, values);
  }
  // Interleaved channels of the rarer items would only lengthen the build.
  if constexpr (Channels == 1 || Item == U8 || Item == U16 || Item == F32 || Item == F64) {
    if (taps % 2 == 0) return Gather<T, Item, Channels, 2>::run(stencil, image, values);
  }
  Gather<T, Item, Channels, 1>::run(stencil, image, values);
}

// One to four adjacent channels, written interleaved. Beyond one, it writes up to 16 bytes more.
template <class T>
void gather(const Stencil* stencil, int item, int channels, const char* image, char* values) {
  with_readable<T>(item, [&](auto tag) {
    constexpr int kItem = decltype(tag)::value;
    if (channels == 1) gather_channels<T, kItem, 1>(stencil, image, values);
    if (channels == 2) gather_channels<T, kItem, 2>(stencil, image, values);
    if (channels == 3) gather_channels<T, kItem, 3>(stencil, image, values);
    if (channels == 4) gather_channels<T, kItem, 4>(stencil, image, values);
  });
}

// Neighbouring windows overlap in part, and loading what a recent store half covers stalls.
// Visiting every kPhases-th point lets those stores retire first.
constexpr int kPhases = 8;

// Adds N reals of each point's 16 bytes of `terms`, where its offset is from `start` to `stop`.
template <class T, int N>
INLINE void add_terms(const Stencil& stencil, const T* terms, char* image, int64_t start,
                      int64_t stop) {
  const int64_t *offset = stencil.offset, count = stencil.count;
  for (int phase = 0; phase < kPhases; ++phase) {
    for (int64_t i = phase; i < count; i += kPhases) {
      if (uint64_t(offset[i] - start) >= uint64_t(stop - start)) continue;
      char* target = image + offset[i];
      const T* term = terms + i * kQuad<T>;
      if constexpr (N == kQuad<T>) {
        add_16_bytes(target, term);
      } else {
        if constexpr (N >= 2) add_8_bytes(target, term);
        if constexpr (N % 2) ((T*)target)[N - 1] += term[N - 1];
      }
    }
  }
}

// Adds elements `first` to `first + N` of one row of each window.
template <class T, int N>
NOINLINE void scatter_part(const Stencil* given, int z, int y, int first, int channels,
                           const T* values, char* image, int64_t start, int64_t stop) {
  const Stencil stencil = *given;
  T terms[PITCH * kQuad<T>];
  const T *weight[N], *value[N];
  UNROLL for (int k = 0; k < N; ++k) {
    weight[k] = (const T*)stencil.weight[2] + (first + k) / channels * PITCH;
    value[k] = values + (first + k) % channels * PITCH;
  }
  for (int64_t i = 0; i < stencil.count; i += kLanes<T>) {
    Vec<T> row = row_weight<T>(stencil, z, y, i), part[kQuad<T>];
    UNROLL for (int k = 0; k < N; ++k) {
      Vec<T> factor = row * load<T>(weight[k] + i);
      part[k] = unless_zero<T>(factor, factor * load<T>(value[k] + i));
    }
    UNROLL for (int k = N; k < kQuad<T>; ++k) part[k] = part[0];
    store_columns<T>([&](int lane) { return (char*)(terms + (i + lane) * kQuad<T>); }, part);
  }
  int64_t row = z * stencil.stride[0] + y * stencil.stride[1];
  add_terms<T, N>(stencil, terms, image + row + first * sizeof(T), start - row, stop - row);
}

// `values` is [channel][PITCH]. In the image a row's taps and channels are adjacent. Only rows that
// start within the band are touched, and the order of each pixel's sum does not depend on it.
template <class T>
void scatter(const Stencil* stencil, int channels, const void* values, char* image,
             int64_t band_start, int64_t band_stop) {
  const int length = stencil->taps[2] * channels;
  for (int z = 0; z < stencil->taps[0]; ++z) {
    for (int y = 0; y < stencil->taps[1]; ++y) {
      for (int first = 0; first < length; first += kQuad<T>) {
        auto part = length - first == 1 ? scatter_part<T, 1> : scatter_part<T, kQuad<T>>;
        if constexpr (sizeof(T) == 4) {
          if (length - first == 2) part = scatter_part<T, 2>;
          if (length - first == 3) part = scatter_part<T, 3>;
        }
        part(stencil, z, y, first, channels, (const T*)values, image, band_start, band_stop);
      }
    }
  }
}

}  // namespace
