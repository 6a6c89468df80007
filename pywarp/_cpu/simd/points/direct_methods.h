// One step of nearest or linear sampling: `inside` the image, or `anywhere` near it.
#pragma once

#include "../formats.h"
#include "positions.h"

namespace {

template <class T>
struct StepWindows {
  alignas(kVectorBytes) T weight[2][2][kStep];  // [axis][tap]
  alignas(kVectorBytes) int32_t start[2][kStep];
};

constexpr int32_t kLost = -(1 << 30);  // the offset of the fill: the sum of two is still negative

INLINE bool are_within(Words a, int32_t low, int32_t high) {
  a = a - splat(low);
  return bits_equal(smaller_unsigned(a, splat(high - low)), a) == kWholeStep;
}

// Where tap `tap` of each window reads on an axis. False if one is beyond the image's first copies.
INLINE bool fold_taps(const Frame& frame, Boundary boundary, int taps, int axis, int tap,
                      const int32_t* start, int32_t* offset) {
  const int32_t last = frame.last[axis] + taps - 1, stride = int32_t(frame.stride[axis]);
  const int32_t sign = boundary == WRAP ? 1 : boundary > EDGE ? -1 : 0, gap = boundary == SYMMETRIC;
  const int32_t low = boundary == WRAP ? last + 1 : -gap;
  const int32_t high = boundary == WRAP ? -last - 1 : boundary > EDGE ? 2 * last + gap : last;
  const Words own = load_words((const char*)start) + splat(tap), moved = own * splat(sign);
  Words pixel = where_greater(splat(0), own, splat(low) + moved, own);
  pixel = where_greater(own, splat(last), splat(high) + moved, pixel);
  Words bytes = pixel * splat(stride);
  if (boundary == CONSTANT) {
    bytes = where_greater(splat(0), own, splat(kLost), bytes);
    bytes = where_greater(own, splat(last), splat(kLost), bytes);
  }
  store_words((char*)offset, bytes);
  return are_within(pixel, 0, last) && are_within(own, -NEARBY, NEARBY);
}

// Whether every window lies wholly beyond one end of an axis.
INLINE bool are_lost(const Frame& frame, int taps, int axis, Words start) {
  return are_within(start, -NEARBY, -taps) ||
         are_within(start, frame.last[axis] + taps, frame.last[axis] + NEARBY);
}

INLINE const char* pixel_at(const Plane& plane, int32_t offset) {
  return offset < 0 ? plane.fill : plane.image + offset;
}

template <int Bytes>
struct Nearest {
  static constexpr int kTaps = 1, kPixel = Bytes, kWritesBeyond = 0, kModes = ~(1 << ROUND_DOWN);
  static constexpr bool kReadsBeyond = false, kMayBeNaN = false;

  template <class Fractions>
  static INLINE Floats inside(const char* image, const char*, const uint32_t* offset, Fractions&,
                              int, char* values) {
    if constexpr (Bytes == 4) {  // with fewer stores waiting, more loads can be in flight
      store(values, read_each<float>(image, offset));
    } else {
      UNROLL for (int k = 0; k < kStep; ++k) memcpy(values + k * Bytes, image + offset[k], Bytes);
    }
    return splat(0.f);
  }

  template <class T>
  static NOINLINE bool anywhere(const Frame& frame, const Plane& plane, StepWindows<T>& windows,
                                char* values) {
    int32_t offset[2][kStep];
    UNROLL for (int a = 0; a < 2; ++a) {
      if (!fold_taps(frame, plane.boundary[a], 1, a, 0, windows.start[a], offset[a])) return false;
    }
    UNROLL for (int k = 0; k < kStep; ++k) {
      memcpy(values + k * Bytes, pixel_at(plane, offset[0][k] + offset[1][k]), Bytes);
    }
    return true;
  }
};

struct Unchanged {
  template <class V>
  INLINE V operator()(int, V sum) const {
    return sum;
  }
};

template <class T, int Format, int Channels>
struct Linear {
  static constexpr int kFormat = Format, kChannels = Channels;
  static constexpr int kTaps = 2, kPixel = Channels * kSize<Format>, kModes = 1 << ROUND_DOWN;
  static constexpr int kWritesBeyond = kPixel % 2 ? 12 : Channels == 3 ? 4 : 0;
  static constexpr bool kReadsBeyond = kPixel % 4, kMayBeNaN = kHasNaN<Format>;

  // These weights cannot overshoot, so integers need no saturation. Setting a float's last bit
  // moves a half away from zero, and nothing else across one.
  static INLINE void write_pixels(const Vec<T>* sums, int rounds_away, char* values) {
    if constexpr (kHasNaN<Format>) {
      interleave<T, Channels>(sums, values);
    } else {
      auto rounded = [=](Floats sum) {
        return to_words(as_floats(as_words(sum) | splat(int32_t(rounds_away))));
      };
      Words pixels = rounded(sums[0]);
      UNROLL for (int c = 1; c < Channels; ++c) pixels =
          pixels + shift_left(rounded(sums[c]), 8 * c);
      if constexpr (kPixel == 4) store_words(values, pixels);
      if constexpr (kPixel == 2) store_16_bit(values, pixels);
      if constexpr (kPixel % 2) store_low_bytes<kPixel>(values, pixels);
    }
  }

  // `at(y, k)` is row y of window k. Returns a sum in which any NaN among the values shows.
  template <bool Careful, class At, class Weight, class Finish = Unchanged>
  static INLINE Vec<T> blend(At at, Weight weight, int rounds_away, char* values,
                             Finish finish = {}) {
    Vec<T> total = splat(T(-0.0));
    UNROLL for (int i = 0; i < kStep; i += kLanes<T>) {
      auto mix = [&](int axis, Vec<T> a, Vec<T> b) {
        Vec<T> s = weight(axis, 0, i), t = weight(axis, 1, i);
        if (Careful) a = unless_zero<T>(s, a), b = unless_zero<T>(t, b);
        return fma(t, b, s * a);
      };
      Vec<T> elements[2 * Channels], sums[Channels];
      read_columns<T, Format, 2 * Channels>([&](int k) { return at(0, i + k); }, elements);
      UNROLL for (int c = 0; c < Channels; ++c) sums[c] =
          mix(1, elements[c], elements[Channels + c]);
      read_columns<T, Format, 2 * Channels>([&](int k) { return at(1, i + k); }, elements);
      UNROLL for (int c = 0; c < Channels; ++c) {
        sums[c] = finish(c, mix(0, sums[c], mix(1, elements[c], elements[Channels + c])));
      }
      write_pixels(sums, rounds_away, values + i * kPixel);
      UNROLL for (int c = 0; c < Channels; ++c) total = total + sums[c];
    }
    return total;
  }

  template <class Fractions>
  static INLINE Vec<T> inside(const char* upper, const char* lower, const uint32_t* offset,
                              Fractions& fractions, int rounds_away, char* values) {
    auto weight = [&](int axis, int tap, int i) {
      const Vec<T> fraction = fractions(axis, i), rest = splat(T(1)) - fraction;
      return tap ? fraction : rest;
    };
    return blend<false>([=](int y, int k) { return (y ? lower : upper) + offset[k]; }, weight,
                        rounds_away, values);
  }

  // Under CONSTANT and EDGE, a window near the image slides inside, and its weights follow. False,
  // with nothing written, if one is not near, or if it would read beyond `reach`.
  static INLINE bool clamped(const Frame& frame, const Plane& plane, const Words* start,
                             const Floats* fraction, const Floats* fills, int32_t reach,
                             char* values) {
    const Words zero = splat(int32_t(0)), one = as_words(splat(1.f));
    Words offset = zero, farthest = zero;
    Floats weight[2][2], kept = splat(1.f);
    UNROLL for (int a = 0; a < 2; ++a) {
      const Words last = splat(frame.last[a]), own = start[a];
      const Words t = as_words(fraction[a]), s = as_words(splat(1.f) - fraction[a]);
      Words before = one, after = one;  // what the edge pixel weighs, for a window that hangs over
      if (plane.boundary[a] == CONSTANT) {
        before = keep_where_greater(own, splat(-2), t);
        after = keep_where_greater(last + splat(2), own, s);
      }
      weight[a][0] = as_floats(where_greater(zero, own, before, where_greater(own, last, zero, s)));
      weight[a][1] = as_floats(where_greater(zero, own, zero, where_greater(own, last, after, t)));
      const Words total = where_greater(zero, own, before, where_greater(own, last, after, one));
      kept = kept * as_floats(total);
      offset = offset + smaller(larger(own, zero), last) * splat(int32_t(frame.stride[a]));
      farthest = larger(farthest, smaller_unsigned(own + splat(NEARBY), splat(2 * NEARBY + 1)));
    }
    offset = keep_where_greater(as_words(kept), zero, offset);
    if (!are_within(farthest, 0, 2 * NEARBY)) return false;
    if (kReadsBeyond && !are_within(offset, 0, reach)) return false;
    alignas(kVectorBytes) uint32_t offsets[kStep];
    store_words((char*)offsets, offset);
    const char *upper = plane.image, *lower = opaque(upper + frame.stride[0]);
    const Floats lost = splat(1.f) - kept;
    blend<kMayBeNaN>(
        [&](int y, int k) { return (y ? lower : upper) + offsets[k]; },
        [&](int axis, int tap, int) { return weight[axis][tap]; }, plane.rounds_away, values,
        [&](int c, Floats sum) { return fma(lost, unless_zero<T>(lost, fills[c]), sum); });
    return true;
  }

  static NOINLINE bool anywhere(const Frame& frame, const Plane& plane, StepWindows<T>& windows,
                                char* values) {
    int32_t offset[2][2][kStep];
    UNROLL for (int a = 0; a < 2; ++a) {
      UNROLL for (int tap = 0; tap < 2; ++tap) {
        if (!fold_taps(frame, plane.boundary[a], 2, a, tap, windows.start[a], offset[a][tap])) {
          return false;
        }
      }
      auto taps = [&](int tap) { return load_words((const char*)offset[a][tap]); };
      unsigned same = bits_equal(taps(0), taps(1));
      if (!same) continue;
      for (int k = 0; k < kStep; ++k) {  // two taps on one pixel must give exactly that pixel
        if (same >> k & 1) windows.weight[a][0][k] = 1, windows.weight[a][1][k] = 0;
      }
    }
    char copies[2][kStep * 2 * kPixel + OVERREAD];
    UNROLL for (int y = 0; y < 2; ++y) {
      memset(copies[y] + kStep * 2 * kPixel, 0, OVERREAD);
      UNROLL for (int k = 0; k < 2 * kStep; ++k) {
        const char* pixel = pixel_at(plane, offset[0][y][k / 2] + offset[1][k % 2][k / 2]);
        memcpy(copies[y] + k * kPixel, pixel, kPixel);
      }
    }
    blend<kMayBeNaN>(
        [&](int y, int k) { return copies[y] + k * 2 * kPixel; },
        [&](int axis, int tap, int i) { return load<T>(windows.weight[axis][tap] + i); },
        plane.rounds_away, values);
    return true;
  }
};

}  // namespace
