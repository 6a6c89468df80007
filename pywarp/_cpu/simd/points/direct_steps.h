// Where the windows of direct.h lie.
#pragma once

#include "positions.h"

namespace {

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
  static constexpr bool kIsStored = true;
  const T* step;

  INLINE Vec<T> operator()(int axis, int i) const { return load<T>(step + axis * kStep + i); }
  INLINE void next_step() { step += 2 * kStep; }
  INLINE void next_row() {}
};

// Under an affine matrix, fractions of 32 bits advance by additions that wrap around.
struct SteppedFractions {
  static constexpr bool kIsStored = false;
  Words step[2], row[2], across[2], down[2];

  INLINE Floats operator()(int axis, int) const {
    return to_floats(shift_right(step[axis], 8)) * splat(0x1p-24f);
  }
  INLINE void next_step() { step[0] = step[0] + across[0], step[1] = step[1] + across[1]; }
  INLINE void next_row() {
    step[0] = row[0] = row[0] + down[0], step[1] = row[1] = row[1] + down[1];
  }
};

// The offsets of an affine patch, by additions alone. False unless it is well inside. If it
// `Rounds` to the nearest pixel, also if a position is so near a tie that only exact arithmetic can
// tell.
template <bool Rounds>
INLINE bool step_through(const Frame& frame, const Patch& patch, int last_row, uint32_t* offsets,
                         SteppedFractions& fractions) {
  const int across = (patch.columns + kStep - 1) / kStep;
  Words row_offset = splat(int32_t(0)), stride[2], low[2], offset_by[2] = {row_offset, row_offset};
  for (int a = 0; a < 2; ++a) {
    const double first = first_position(patch, a, 0) - patch.window[a] + Rounds * 0.5;
    const double by[] = {patch.step[a] * kStep, patch.rows > 1 ? patch.down[a] : 0};
    const double wide = patch.step[a] * (across * kStep - 1), high = by[1] * (patch.rows - 1);
    const double centre = first + (wide + high) / 2, reach = (fabs(wide) + fabs(high)) / 2 + 1e-6;
    if (!(centre - reach > 0 && centre + reach < (a ? frame.last[1] : last_row) + 1)) return false;
    const double left = fabs(patch.step[a]) * (patch.left + fabs(patch.lead[1]));
    const double terms =
        fabs(patch.shift[a]) + fabs(patch.window[a]) + fabs(patch.origin[a]) + left;
    if (Rounds && !(terms < NEARBY)) return false;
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
  Words least = splat(int32_t(INT32_MAX));
  for (int row = 0, step = 0; row < patch.rows; ++row) {
    Words fraction[] = {low[0], low[1]}, offset = row_offset;
    for (int stop = step + across; step < stop; ++step) {
      store_words((char*)(offsets + step * kStep), offset);
      if (Rounds) least = smaller(least, smaller(fraction[0], fraction[1]));
      offset = advance(fraction, fractions.across, offset, offset_by[0]);
    }
    row_offset = advance(low, fractions.down, row_offset, offset_by[1]);
  }
  const Words doubt = splat(int32_t(INT32_MIN + 512));  // four times the head start
  return !Rounds || bits_equal(smaller(least, doubt), doubt) == kWholeStep;
}

// Returns how many steps are doubtful.
template <class T, class Source>
NOINLINE int find_steps(Source source, const Frame& frame, const Patch& patch, int last_row,
                        Steps<T>& steps) {
  const Words last[] = {splat(last_row), splat(frame.last[1])};
  const Words stride[] = {splat(int32_t(frame.stride[0])), splat(int32_t(frame.stride[1]))};
  uint8_t is_inside[Steps<T>::kMost];
  unsigned all_inside = kWholeStep;
  int64_t step = 0;
  for (int64_t row = 0; row < patch.rows; ++row) {
    source.seek(int(row));
    for (int64_t i = 0, n = patch.columns; i < n; i += kStep, ++step) {
      Words start[2], held[2];
      UNROLL for (int a = 0; a < 2; ++a) {
        T unused[kStep];
        start[a] = source(a, i, unused, steps.fraction[step][a]) - splat(Source::kBias);
        held[a] = smaller_unsigned(start[a], last[a]);
      }
      store_words((char*)steps.offset[step], held[0] * stride[0] + held[1] * stride[1]);
      const unsigned inside = bits_equal(held[0], start[0]) & bits_equal(held[1], start[1]);
      is_inside[step] = uint8_t((inside + 1) >> kStep), all_inside &= inside;
    }
  }
  if (all_inside == kWholeStep) return 0;
  int doubts = 0;
  for (int k = 0; k < step; ++k) steps.doubtful[doubts] = int16_t(k), doubts += !is_inside[k];
  return doubts;
}

}  // namespace
