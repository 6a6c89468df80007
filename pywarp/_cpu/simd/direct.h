// Nearest and linear sampling of one plane: the commonest calls, spared the generality of `locate`
// and `gather`. Every window is first treated as inside. Steps for which that was untrue are
// redone.
#pragma once

#include "items.h"
#include "positions.h"

namespace {

template <class T>
struct Windows {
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
                              char* values) {
    UNROLL for (int k = 0; k < kStep; ++k) memcpy(values + k * Bytes, image + offset[k], Bytes);
    return splat(0.f);
  }

  template <class T>
  static NOINLINE bool anywhere(const Frame& frame, const Plane& plane, Windows<T>& windows,
                                char* values) {
    int32_t offset[2][kStep];
    UNROLL for (int a = 0; a < 2; ++a) {
      if (!fold_taps(frame, plane.boundary, 1, a, 0, windows.start[a], offset[a])) return false;
    }
    UNROLL for (int k = 0; k < kStep; ++k) {
      memcpy(values + k * Bytes, pixel_at(plane, offset[0][k] + offset[1][k]), Bytes);
    }
    return true;
  }
};

template <class T, int Item, int Channels>
struct Linear {
  static constexpr int kTaps = 2, kPixel = Channels * kSize<Item>, kModes = 1 << ROUND_DOWN;
  static constexpr int kWritesBeyond = kPixel % 2 ? 12 : Channels == 3 ? 4 : 0;
  static constexpr bool kReadsBeyond = kPixel % 4, kMayBeNaN = kHasNaN<Item>;

  // These weights cannot overshoot, so integers need no saturation.
  static INLINE void write_pixels(const Vec<T>* sums, char* values) {
    if constexpr (kHasNaN<Item>) {
      interleave<T, Channels>(sums, values);
    } else {
      Words pixels = to_words(sums[0]);
      UNROLL for (int c = 1; c < Channels; ++c) pixels =
          pixels + shift_left(to_words(sums[c]), 8 * c);
      if constexpr (kPixel == 4) store_words(values, pixels);
      if constexpr (kPixel == 2) store_16_bit(values, pixels);
      if constexpr (kPixel % 2) store_low_bytes<kPixel>(values, pixels);
    }
  }

  // `at(y, k)` is row y of window k. Returns a sum in which any NaN among the values shows.
  template <bool Careful, class At, class Weight>
  static INLINE Vec<T> blend(At at, Weight weight, char* values) {
    Vec<T> total = splat(T(-0.0));
    UNROLL for (int i = 0; i < kStep; i += kLanes<T>) {
      auto mix = [&](int axis, Vec<T> a, Vec<T> b) {
        Vec<T> s = weight(axis, 0, i), t = weight(axis, 1, i);
        if (Careful) a = unless_zero<T>(s, a), b = unless_zero<T>(t, b);
        return fma(t, b, s * a);
      };
      Vec<T> items[2 * Channels], sums[Channels];
      read_columns<T, Item, 2 * Channels>([&](int k) { return at(0, i + k); }, items);
      UNROLL for (int c = 0; c < Channels; ++c) sums[c] = mix(1, items[c], items[Channels + c]);
      read_columns<T, Item, 2 * Channels>([&](int k) { return at(1, i + k); }, items);
      UNROLL for (int c = 0; c < Channels; ++c) {
        sums[c] = mix(0, sums[c], mix(1, items[c], items[Channels + c]));
      }
      write_pixels(sums, values + i * kPixel);
      UNROLL for (int c = 0; c < Channels; ++c) total = total + sums[c];
    }
    return total;
  }

  template <class Fractions>
  static INLINE Vec<T> inside(const char* upper, const char* lower, const uint32_t* offset,
                              Fractions& fractions, char* values) {
    auto weight = [&](int axis, int tap, int i) {
      return tap ? fractions(axis, i) : splat(T(1)) - fractions(axis, i);
    };
    return blend<false>([=](int y, int k) { return (y ? lower : upper) + offset[k]; }, weight,
                        values);
  }

  static NOINLINE bool anywhere(const Frame& frame, const Plane& plane, Windows<T>& windows,
                                char* values) {
    int32_t offset[2][2][kStep];
    UNROLL for (int a = 0; a < 2; ++a) {
      UNROLL for (int tap = 0; tap < 2; ++tap) {
        if (!fold_taps(frame, plane.boundary, 2, a, tap, windows.start[a], offset[a][tap])) {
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
        [&](int axis, int tap, int i) { return load<T>(windows.weight[axis][tap] + i); }, values);
    return true;
  }
};

// A patch's windows, a step at a time. Each row starts a new step.
template <class T>
struct Steps {
  static constexpr int kMost = 2 * BLOCK / kStep;
  alignas(kVectorBytes) T fraction[kMost][2][kStep];
  alignas(kVectorBytes) uint32_t offset[kMost][kStep];
  int16_t doubtful[kMost + 1];
};

template <class T>
struct StoredFractions {
  const T* step;

  INLINE Vec<T> operator()(int axis, int i) const { return load<T>(step + axis * kStep + i); }
  INLINE void next_step() { step += 2 * kStep; }
  INLINE void next_row() {}
};

// Under an affine matrix, fractions of 32 bits advance by additions that wrap around.
struct SteppedFractions {
  Words step[2], row[2], across[2], down[2];

  INLINE Floats operator()(int axis, int) const {
    return to_floats(shift_right(step[axis], 8)) * splat(0x1p-24f);
  }
  INLINE void next_step() { step[0] = step[0] + across[0], step[1] = step[1] + across[1]; }
  INLINE void next_row() {
    step[0] = row[0] = row[0] + down[0], step[1] = row[1] = row[1] + down[1];
  }
};

// The offsets of an affine patch, by additions alone. False unless it is well inside.
INLINE bool step_through(const Frame& frame, const Patch& patch, int last_row, Steps<float>& steps,
                         SteppedFractions& fractions) {
  const int across = (patch.columns + kStep - 1) / kStep;
  Words row_offset = splat(int32_t(0)), stride[2], low[2], offset_by[2] = {row_offset, row_offset};
  for (int a = 0; a < 2; ++a) {
    const double first = first_position(patch, a, 0);
    const double by[] = {patch.step[a] * kStep, patch.rows > 1 ? patch.down[a] : 0};
    const double wide = patch.step[a] * (across * kStep - 1), high = by[1] * (patch.rows - 1);
    const double centre = first + (wide + high) / 2, reach = (fabs(wide) + fabs(high)) / 2 + 1e-6;
    if (!(centre - reach > 0 && centre + reach < (a ? frame.last[1] : last_row) + 1)) return false;
    stride[a] = splat(int32_t(frame.stride[a]));
    // Up to 128 additions err by 2**-26 at most. Starting twice that further on keeps the snapping.
    auto words = [&](int i) {
      Doubles origin = splat(first + (kFixedPoint + 0x1p-25));
      return as_floats(
          as_words(fma(splat(patch.step[a]), load<double>(kColumns.paired + i), origin)));
    };
    fractions.step[a] = fractions.row[a] = as_words(evens(words(0), words(kLanes<double>)));
    Words pixel = as_words(odds(words(0), words(kLanes<double>))) - splat(kFixedPointWord);
    row_offset = row_offset + pixel * stride[a];
    low[a] = fractions.row[a] + splat(int32_t(INT32_MIN));  // so that signed comparisons order them
    for (int k = 0; k < 2; ++k) {
      const int64_t fixed = llrint(by[k] * 0x1p32);
      (k ? fractions.down : fractions.across)[a] = splat(int32_t(fixed));
      offset_by[k] = offset_by[k] + splat(int32_t(fixed >> 32)) * stride[a];
    }
  }
  auto advance = [&](Words* fraction, const Words* by, Words offset, Words whole) {
    UNROLL for (int a = 0; a < 2; ++a) {
      Words before = fraction[a];
      fraction[a] = before + by[a];
      whole = whole + keep_where_greater(before, fraction[a], stride[a]);
    }
    return offset + whole;
  };
  for (int row = 0, step = 0; row < patch.rows; ++row) {
    Words fraction[] = {low[0], low[1]}, offset = row_offset;
    for (int stop = step + across; step < stop; ++step) {
      store_words((char*)steps.offset[step], offset);
      offset = advance(fraction, fractions.across, offset, offset_by[0]);
    }
    row_offset = advance(low, fractions.down, row_offset, offset_by[1]);
  }
  return true;
}

// Returns how many steps are doubtful.
template <class T, class Source>
NOINLINE int find_steps(Source source, const Frame& frame, const Patch& patch, int last_row,
                        Steps<T>& steps) {
  const Words last[] = {splat(last_row), splat(frame.last[1])};
  const Words stride[] = {splat(int32_t(frame.stride[0])), splat(int32_t(frame.stride[1]))};
  int64_t doubts = 0;
  for (int64_t row = 0, step = 0; row < patch.rows; ++row) {
    source.seek(int(row));
    for (int64_t i = 0, n = patch.columns; i < n; i += kStep, ++step) {
      Words offset = splat(int32_t(0));
      unsigned inside = kWholeStep;
      UNROLL for (int a = 0; a < 2; ++a) {
        T unused[kStep];
        Words start = source(a, i, unused, steps.fraction[step][a]) - splat(Source::kBias);
        Words held = smaller_unsigned(start, last[a]);
        inside &= bits_equal(held, start), offset = offset + held * stride[a];
      }
      store_words((char*)steps.offset[step], offset);
      steps.doubtful[doubts] = int16_t(step), doubts += inside != kWholeStep;
    }
  }
  return int(doubts);
}

template <int Bytes>
INLINE void copy_step(char* values, const char* step, int64_t points) {
  points >= kStep ? memcpy(values, step, kStep * Bytes) : memcpy(values, step, points * Bytes);
}

// Returns whether any value may be NaN.
template <class Method, class Fractions>
NOINLINE bool read_steps(const Plane& plane, int64_t pitch, const Patch& patch,
                         const uint32_t* offset, Fractions fractions, char* values) {
  constexpr int kPixel = Method::kPixel, kBytes = kStep * kPixel;
  const char *upper = plane.image, *lower = opaque(upper + pitch);
  // The last steps of a row may not be whole, or may write beyond themselves.
  const int64_t n = patch.columns, safe = (n * kPixel - Method::kWritesBeyond) / kBytes;
  const int64_t values_ahead = patch.rows > 1 ? 2 * n * kPixel : kStreamAhead;
  decltype(Method::inside(upper, lower, offset, fractions, values)) total = {};
  for (int row = 0; row < patch.rows; ++row, values += plane.values_pitch, fractions.next_row()) {
    const char* ahead = upper + plane.ahead;
    auto read = [&, lane = (row + int(patch.top)) % kStep](char* target) ALWAYS_INLINE {
      prefetch(ahead + offset[lane]);
      auto sum = Method::inside(upper, lower, offset, fractions, target);
      if (Method::kMayBeNaN) total = total + sum;
      offset += kStep, fractions.next_step();
    };
    for (char* target = values; target < values + safe * kBytes; target += kBytes) {
      UNROLL for (int k = 0; k < kBytes; k += 64) prefetch(target + k + values_ahead);
      read(target);
    }
    for (int64_t i = safe * kStep; i < n; i += kStep) {
      char spare[kBytes + 16];
      read(spare);
      copy_step<kPixel>(values + i * kPixel, spare, n - i);
    }
  }
  return bits(differ(total, total));
}

// A NaN may be only a zero weight times a pixel that is not finite.
template <class T>
INLINE bool may_hold_nan(const char* values, int bytes) {
  Vec<T> total = splat(T(0));
  for (int k = 0; k < bytes; k += kVectorBytes) total = total + load<T>(values + k);
  return bits(differ(total, total));
}

template <class T, class Method, class Source>
NOINLINE bool sample_patch(Source source, const Frame& frame, const Patch& patch,
                           const Plane& plane, char* values) {
  constexpr int kPixel = Method::kPixel;
  // What is read beyond a window then lies in the next row.
  const int last_row = frame.last[0] - Method::kReadsBeyond;
  const int across = (patch.columns + kStep - 1) / kStep;
  Steps<T> steps;
  auto read = [&](auto fractions) {
    return read_steps<Method>(plane, frame.stride[0], patch, steps.offset[0], fractions, values);
  };
  bool is_stepped = false, has_nan = false;
  int doubts = 0;
  if constexpr (Source::kBias != 0) {
    SteppedFractions fractions;
    is_stepped = step_through(frame, patch, last_row, steps, fractions);
    if (is_stepped) has_nan = read(fractions);
  }
  if (!is_stepped) {
    doubts = find_steps(source, frame, patch, last_row, steps);
    if (doubts < across * patch.rows) has_nan = read(StoredFractions<T>{steps.fraction[0][0]});
  }
  if (!doubts && !has_nan) return true;
  char fills[kStep * kPixel];
  UNROLL for (int k = 0; k < kStep; ++k) memcpy(fills + k * kPixel, plane.fill, kPixel);
  auto redo = [&](int i, char* target) ALWAYS_INLINE {
    Windows<T> windows;
    char spare[kStep * kPixel + 16];
    UNROLL for (int a = 0; a < 2; ++a) {
      Words start = source(a, i, windows.weight[a][0], windows.weight[a][1]) - splat(Source::kBias);
      store_words((char*)windows.start[a], start);
    }
    auto is_lost = [&](int a) {
      return are_lost(frame, Method::kTaps, a, load_words((const char*)windows.start[a]));
    };
    // A position that is not a number is never near, and must not pass for the fill.
    auto is_near = [&](int a) {
      return are_within(load_words((const char*)windows.start[a]), -NEARBY, NEARBY);
    };
    if (plane.boundary == CONSTANT && ((is_lost(0) && is_near(1)) || (is_lost(1) && is_near(0)))) {
      return copy_step<kPixel>(target, fills, patch.columns - i), true;
    }
    if (!Method::anywhere(frame, plane, windows, spare)) return false;
    return copy_step<kPixel>(target, spare, patch.columns - i), true;
  };
  steps.doubtful[doubts] = Steps<T>::kMost;
  const int16_t* doubtful = steps.doubtful;
  for (int row = 0, first = 0; row < patch.rows; ++row, first += across) {
    source.seek(row);
    for (int step = has_nan ? first : *doubtful; step < first + across;
         step = has_nan ? step + 1 : *doubtful) {
      const int i = (step - first) * kStep;
      char* target = values + row * plane.values_pitch + i * kPixel;
      if (step == *doubtful) {
        ++doubtful;
      } else if (i + kStep <= patch.columns && !may_hold_nan<T>(target, kStep * kPixel)) {
        continue;
      }
      if (!redo(i, target)) return false;
    }
  }
  return true;
}

template <class T, class Method>
bool sample_with(const Frame& frame, const Patch& patch, const Plane& plane, char* values) {
  bool done = false;
  auto run = [&](auto source) {
    done = patch.rows == 0 || sample_patch<T, Method>(source, frame, patch, plane, values);
  };
  if (patch.kind == LISTED) with_listed<T, 2, Method::kModes>(frame, patch, run);
  if (patch.kind == AFFINE) with_matrix<T, 2, false, Method::kModes>(frame, patch, run);
  return done;
}

template <class T>
bool direct(const Frame* frame, const Patch* patch, const Plane* plane, char* values) {
  auto run = [&](auto method) {
    return sample_with<T, decltype(method)>(*frame, *patch, *plane, values);
  };
  const int bytes = plane->pixel_bytes;
  auto is = [&](int item, int channels) {
    return plane->item == item && plane->channels == channels;
  };
  if (frame->rounding != ROUND_DOWN) {
    if (bytes == 4) return run(Nearest<4>());
    if (bytes == 8) return run(Nearest<8>());
    if constexpr (sizeof(T) == 4) {
      if (bytes == 1) return run(Nearest<1>());
      if (bytes == 2) return run(Nearest<2>());
      if (bytes == 3) return run(Nearest<3>());
    }
  } else if constexpr (sizeof(T) == 4) {
    if (is(F32, 1)) return run(Linear<T, F32, 1>());
    if (is(F32, 3)) return run(Linear<T, F32, 3>());
    if (is(U8, 1)) return run(Linear<T, U8, 1>());
    if (is(U8, 3)) return run(Linear<T, U8, 3>());
    if (is(U8, 4)) return run(Linear<T, U8, 4>());
    if (is(U16, 1)) return run(Linear<T, U16, 1>());
  } else if (is(F64, 1)) {
    return run(Linear<T, F64, 1>());
  }
  return false;
}

}  // namespace
