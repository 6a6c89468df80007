// Gathering from a window of taps at each point: one point to a lane.
#pragma once

#include "../formats.h"
#include "stencil.h"

namespace {

// Gathers `Channels` adjacent channels, and reads `Run` adjacent pixels with one load.
template <class T, int Format, int Channels, int Run>
struct Gather {
  template <bool Careful>
  static INLINE Vec<T> term(Vec<T> weight, Vec<T> value) {
    return Careful ? unless_zero<T>(weight, value) : value;
  }

  // Adds taps x to x + Run of one row, which has `weight`.
  template <bool Careful, bool First, bool MayCentre = false>
  static INLINE void add_run(const Stencil& stencil, const char* row, int x, Vec<T> weight,
                             int64_t i, Vec<T>* sums) {
    Vec<T> elements[Run * Channels];
    const int64_t* offset = stencil.offset + i;
    if constexpr (Careful) {
      constexpr int kBytes = Run * Channels * kSize<Format>;
      char copies[kLanes<T> * kBytes + OVERREAD] = {};
      for (int k = 0; k < kLanes<T>; ++k) memcpy(copies + k * kBytes, row + offset[k], kBytes);
      read_columns<T, Format, Run * Channels>([&](int k) { return copies + k * kBytes; }, elements);
    } else {
      read_columns<T, Format, Run * Channels>([=](int k) { return row + offset[k]; }, elements);
    }
    if (MayCentre && stencil.centre) {
      UNROLL for (int k = 0; k < Run * Channels; ++k) {
        elements[k] = elements[k] - load<T>((const T*)stencil.centre + k % Channels * PITCH + i);
      }
    }
    UNROLL for (int c = 0; c < Channels; ++c) {
      Vec<T> factor = weight_of<T>(stencil, 2, x, i);
      Vec<T> sum = factor * term<Careful>(factor, elements[c]);
      UNROLL for (int k = 1; k < Run; ++k) {
        factor = weight_of<T>(stencil, 2, x + k, i);
        sum = fma(factor, term<Careful>(factor, elements[k * Channels + c]), sum);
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
          add_run<Careful, false, true>(stencil, row + x * stencil.stride[2], x, weight, i, sums);
        }
      }
    }
  }

  static INLINE void square_window(const Stencil& stencil, const char* const* rows, int64_t shift,
                                   int64_t i, Vec<T>* sums) {
    add_run<false, true>(stencil, rows[0] + shift, 0, weight_of<T>(stencil, 1, 0, i), i, sums);
    UNROLL for (int y = 1; y < Run; ++y) {
      Vec<T> weight = weight_of<T>(stencil, 1, y, i);
      add_run<false, false>(stencil, opaque(rows[y] + shift), 0, weight, i, sums);
    }
  }

  static INLINE void cube_window(const Stencil& stencil, const char* const* rows, int64_t i,
                                 Vec<T>* sums) {
    UNROLL for (int c = 0; c < Channels; ++c) sums[c] = splat(T(-0.0));
    for (int z = 0; z < Run; ++z) {
      Vec<T> plane[Channels], weight = weight_of<T>(stencil, 0, z, i);
      square_window(stencil, rows, z * stencil.stride[0], i, plane);
      UNROLL for (int c = 0; c < Channels; ++c) sums[c] = fma(weight, plane[c], sums[c]);
    }
  }

  // Reads nothing beyond a window, and takes nothing from a pixel of no weight.
  static NOINLINE void carefully(const Stencil* stencil, const char* image, int64_t i,
                                 char* values) {
    Vec<T> sums[Channels];
    any_window<true>(*stencil, image, i, sums);
    interleave<T, Channels>(sums, values);
  }

  static INLINE bool is_beyond_reach(const Stencil& stencil, int64_t i) {
    bool beyond = false;
    UNROLL for (int k = 0; k < kLanes<T>; ++k) beyond |= stencil.offset[i + k] > stencil.reach;
    return beyond;
  }

  // `Rank` is 0 for any window, or that of one which is `Run` wide on each axis.
  template <int Rank>
  static NOINLINE void points(const Stencil* given, const char* image, char* values) {
    constexpr int64_t kPixel = Channels * sizeof(T);
    const Stencil stencil = *given;
    const char* rows[Run];
    UNROLL for (int y = 0; y < Run; ++y) rows[y] = opaque(image + y * stencil.stride[1]);
    Vec<T> total = splat(T(0));
    for (int64_t i = 0; i < stencil.count; i += kLanes<T>) {
      if (!Rank && stencil.reach != INT64_MAX && is_beyond_reach(stencil, i)) {
        carefully(given, image, i, values + i * kPixel);
        continue;
      }
      Vec<T> sums[Channels];
      prefetch_windows<T>(stencil.next_image + stencil.stride[1], stencil.offset + i);
      UNROLL for (int k = 0; k < Channels * kVectorBytes; k += 64)
          prefetch(stencil.next_values + i * kPixel + k);
      if (Rank == 0) any_window<false>(stencil, image, i, sums);
      if (Rank == 2) square_window(stencil, rows, 0, i, sums);
      if (Rank == 3) cube_window(stencil, rows, i, sums);
      interleave<T, Channels>(sums, values + i * kPixel);
      UNROLL for (int c = 1; c < Channels; ++c) sums[0] = sums[0] + sums[c];
      total = total + sums[0];
    }
    if (!kHasNaN<Format> || !bits(differ(total, total))) return;
    // A NaN may be only a zero weight times a pixel that is not finite.
    for (int64_t i = 0; i < stencil.count; i += kLanes<T>) {
      char *first = values + i * kPixel, next[kVectorBytes];
      total = load<T>(first);
      UNROLL for (int c = 1; c < Channels; ++c) total = total + load<T>(first + c * kVectorBytes);
      if (!bits(differ(total, total))) continue;
      if (Channels > 1) memcpy(next, first + Channels * kVectorBytes, 16);
      carefully(given, image, i, first);
      if (Channels > 1) memcpy(first + Channels * kVectorBytes, next, 16);
    }
  }

  static void run(const Stencil* stencil, const char* image, char* values) {
    const int* taps = stencil->taps;
    const bool is_square =
        taps[1] == Run && taps[2] == Run && stencil->reach == INT64_MAX && !stencil->centre;
    if constexpr (Run > 1) {
      if (is_square && !stencil->weight[0]) return points<2>(stencil, image, values);
    }
    if constexpr (Channels == 1 && (Run == 2 || Run == 4)) {
      if (is_square && taps[0] == Run) return points<3>(stencil, image, values);
    }
    points<0>(stencil, image, values);
  }
};

template <class T, int Format, int Channels>
INLINE void gather_channels(const Stencil* stencil, const char* image, char* values) {
  int taps = stencil->stride[2] == Channels * kSize<Format> ? stencil->taps[2] : 1;
  if constexpr (Channels == 1) {
    if (taps == 4) return Gather<T, Format, 1, 4>::run(stencil, image, values);
    if (taps == 6) return Gather<T, Format, 1, 6>::run(stencil, image, values);
  }
  if constexpr (Channels >= 3 && Format == U8) {  // one load holds the whole row of a window
    if (taps == 4) return Gather<T, Format, Channels, 4>::run(stencil, image, values);
  }
  // Interleaved channels of the rarer formats would only lengthen the build.
  if constexpr (Channels == 1 || Format == U8 || Format == U16 || Format == F32 || Format == F64) {
    if (taps % 2 == 0) return Gather<T, Format, Channels, 2>::run(stencil, image, values);
  }
  Gather<T, Format, Channels, 1>::run(stencil, image, values);
}

// One to four adjacent channels, written interleaved. Beyond one, it writes up to 16 bytes more.
template <class T>
void gather(const Stencil* stencil, int format, int channels, const char* image, char* values) {
  with_readable<T>(format, [&](auto tag) {
    constexpr int kFormat = decltype(tag)::value;
    if (channels == 1) gather_channels<T, kFormat, 1>(stencil, image, values);
    if (channels == 2) gather_channels<T, kFormat, 2>(stencil, image, values);
    if (channels == 3) gather_channels<T, kFormat, 3>(stencil, image, values);
    if (channels == 4) gather_channels<T, kFormat, 4>(stencil, image, values);
  });
}

// Reduces one axis of a window. `part(k)` gives tap k's value and its slopes on the later axes.
template <class T, int Axis, int Taps, class Part>
INLINE void reduce_axis(const Stencil& stencil, const Stencil& slopes, int64_t i, Vec<T>& value,
                        Vec<T>* by, Part part) {
  auto tap = [&](int k) ALWAYS_INLINE {
    auto add = [k](Vec<T>& sum, Vec<T> weight, Vec<T> term)
                   ALWAYS_INLINE { sum = k ? fma(weight, term, sum) : weight * term; };
    Vec<T> own = {}, own_by[3] = {};
    part(k, own, own_by);
    add(value, weight_of<T>(stencil, Axis, k, i), own);
    add(by[Axis], weight_of<T>(slopes, Axis, k, i), own);
    UNROLL for (int a = Axis + 1; a < 3; ++a)
        add(by[a], weight_of<T>(stencil, Axis, k, i), own_by[a]);
  };
  if constexpr (Axis == 0) {
    for (int k = 0; k < Taps; ++k) tap(k);
  } else {
    UNROLL for (int k = 0; k < Taps; ++k) tap(k);
  }
}

// Linear slopes weigh by 1, -1 or 0. Taking those differences first is exact, and needs no centre.
template <class T, int Rank, class Read>
INLINE void linear_slopes(const Stencil& stencil, const Stencil& slopes, int64_t i, Vec<T>* by,
                          Read read) {
  Vec<T> corners[8];  // [z][y][x]
  UNROLL for (int row = 0; row < 1 << (Rank - 1); ++row) read(row / 2, row % 2, corners + 2 * row);
  UNROLL for (int a = 3 - Rank; a < 3; ++a) {
    Vec<T> terms[8];
    UNROLL for (int k = 0; k < 1 << Rank; ++k) terms[k] = corners[k];
    UNROLL for (int turn = 0; turn < Rank; ++turn) {
      const int axis = 3 - Rank + (a - (3 - Rank) + turn) % Rank, bit = 4 >> axis;
      const Stencil& weights = turn ? stencil : slopes;
      UNROLL for (int k = 0; k < 1 << Rank; ++k) {
        if (k & bit) continue;
        terms[k] = fma(weight_of<T>(weights, axis, 1, i), terms[k + bit],
                       weight_of<T>(weights, axis, 0, i) * terms[k]);
      }
    }
    by[a] = terms[0];
  }
}

template <class T, int Rank, int Taps, bool Adjacent>
NOINLINE bool slopes_of_points(const Stencil stencil, const Stencil slopes, const char* image,
                               T* values) {
  Vec<T> total = splat(T(0));
  for (int64_t i = 0; i < stencil.count; i += kLanes<T>) {
    prefetch_windows<T>(stencil.next_image + stencil.stride[1], stencil.offset + i);
    prefetch(stencil.next_values + i * sizeof(T));
    const int64_t* offset = stencil.offset + i;
    auto read = [&](int z, int y, Vec<T>* elements) ALWAYS_INLINE {
      const char* row = opaque(image + z * stencil.stride[0] + y * stencil.stride[1]);
      if constexpr (Adjacent) {
        read_columns<T, kRealFormat<T>, Taps>([=](int k) { return row + offset[k]; }, elements);
      } else {
        UNROLL for (int x = 0; x < Taps; ++x) elements[x] =
            read_each<T>(row + x * stencil.stride[2], offset);
      }
    };
    Vec<T> value = {}, by[3] = {};
    if constexpr (Taps == 2) {
      linear_slopes<T, Rank>(stencil, slopes, i, by, read);
    } else {
      const Vec<T> centre = load<T>((const T*)stencil.centre + i);
      auto plane = [&](int z, Vec<T>& plane_value, Vec<T>* plane_by) ALWAYS_INLINE {
        auto line = [&](int y, Vec<T>& line_value, Vec<T>* line_by) ALWAYS_INLINE {
          Vec<T> elements[Taps];
          read(z, y, elements);
          auto pixel = [&](int x, Vec<T>& own, Vec<T>*)
                           ALWAYS_INLINE { own = elements[x] - centre; };
          reduce_axis<T, 2, Taps>(stencil, slopes, i, line_value, line_by, pixel);
        };
        reduce_axis<T, 1, Taps>(stencil, slopes, i, plane_value, plane_by, line);
      };
      if constexpr (Rank == 2) plane(0, value, by);
      if constexpr (Rank == 3) reduce_axis<T, 0, Taps>(stencil, slopes, i, value, by, plane);
    }
    UNROLL for (int a = 3 - Rank; a < 3; ++a) store(values + a * PITCH + i, by[a]);
    total = total + (Rank == 3 ? by[0] + by[1] + by[2] : by[1] + by[2]);
  }
  return !bits(differ(total, total));
}

template <class T, bool Adjacent>
INLINE auto slopes_for(int taps, bool is_volume) {
  if (is_volume)
    return taps == 2 ? slopes_of_points<T, 3, 2, Adjacent> : slopes_of_points<T, 3, 4, Adjacent>;
  return taps == 2 ? slopes_of_points<T, 2, 2, Adjacent> : slopes_of_points<T, 2, 4, Adjacent>;
}

// Reads each window once for all its slopes, where `gather` would read it once for each.
template <class T>
bool gather_slopes(const Stencil* stencil, const Stencil* slopes, int format, const char* image,
                   void* values) {
  const int taps = stencil->taps[2], is_volume = stencil->weight[0] != nullptr;
  if (format != kRealFormat<T> || (taps != 2 && taps != 4) || stencil->taps[1] != taps ||
      (is_volume && stencil->taps[0] != taps) || (taps == 4) != (stencil->centre != nullptr)) {
    return false;
  }
  auto run = stencil->stride[2] == sizeof(T) ? slopes_for<T, true>(taps, is_volume)
                                             : slopes_for<T, false>(taps, is_volume);
  return run(*stencil, *slopes, image, (T*)values);
}

}  // namespace
