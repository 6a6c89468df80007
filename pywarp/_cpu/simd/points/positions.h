// From a Patch to the pixels that its points are in, a step of them at a time.
//
// A source of pixels is called as source(axis, i, rest, fraction). It gives the pixels of the step
// from column i on, in the row last given to source.seek. If it rounds down, it also stores their
// fractions, and 1 minus each, as T.
#pragma once

#include "../layer.h"

namespace {

template <class T, class P>
INLINE void store_real(T* target, Vec<P> value) {
  if constexpr (sizeof(T) == sizeof(P)) {
    store(target, value);
  } else {
    store_as_floats((char*)target, value);
  }
}

// `position(axis, i)` gives a vector of P. It snaps to integers, and with `Halves` between them
// too.
template <class T, class P, int Mode, bool Halves, class Position>
struct Rounded {
  static constexpr int32_t kBias = 0;  // what is added to each pixel
  static constexpr bool kMayStep = Position::kIsAffine && Mode == TIES_UP;
  Position position;
  double tolerance;

  INLINE void seek(int row) { position.seek(row); }

  INLINE Words operator()(int axis, int64_t i, T* rest, T* fractions) const {
    const Vec<P> one = splat(P(1)), snap = splat(P(tolerance));
    const P under_half = sizeof(P) == 4 ? P(0x1.fffffep-2) : P(0x1.fffffffffffffp-2);
    Vec<P> pixel[kStep / kLanes<P>];
    UNROLL for (int k = 0; k < kStep / kLanes<P>; ++k) {
      Vec<P> p = position(axis, i + k * kLanes<P>);
      if (Mode == ROUND_DOWN) {
        pixel[k] = round_down(p + snap);
        Vec<P> fraction = p - pixel[k];
        fraction = keep(less(snap, fraction), fraction);
        if (Halves) {
          const Vec<P> half = splat(P(0.5)), beyond = fraction - half;
          fraction = select(less(snap * snap, beyond * beyond), fraction, half);
        }
        store_real<T, P>(rest + k * kLanes<P>, one - fraction);
        store_real<T, P>(fractions + k * kLanes<P>, fraction);
      } else if (Mode == TIES_AWAY) {  // to_pixels truncates
        pixel[k] = p + select(less(p, splat(P(0))), splat(-under_half), splat(under_half));
      } else {
        pixel[k] = round_even(p);
        const Vec<P> tie = splat(under_half - P(tolerance ? Halves * tolerance : 0x1p-54));
        if (Mode == TIES_UP) pixel[k] = pixel[k] + keep(less(tie, p - pixel[k]), one);
      }
    }
    return to_pixels(pixel);
  }
};

// Calls run(source) for the frame's rounding. `Modes` has a bit for each that it may be.
template <class T, class P, bool Halves, int Modes, int Mode = 0, class Position, class Run>
INLINE void with_rounded(Position position, const Frame& frame, const Patch& patch, Run run) {
  if constexpr (Modes >> Mode & 1) {
    if (frame.rounding == Mode)
      return run(Rounded<T, P, Mode, Halves, Position>{position, patch.snap});
  }
  if constexpr (Modes >> Mode > 1) {
    with_rounded<T, P, Halves, Modes, Mode + 1>(position, frame, patch, run);
  }
}

// The numbers of a row's points. In `paired`, two vectors take turns, a 128-bit lane each.
constexpr struct Columns {
  alignas(64) double plain[PITCH] = {}, paired[PITCH] = {};
  alignas(64) float narrow[PITCH] = {};
  constexpr Columns() {
    for (int i = 0; i < PITCH; ++i) {
      int lane = i % kLanes<double>, turn = i / kLanes<double> % 2;
      narrow[i] = float(i), plain[i] = i,
      paired[i] = i / kStep * kStep + lane / 2 * 4 + turn * 2 + lane % 2;
    }
  }
} kColumns;

INLINE double row_origin(const Patch& patch, int axis, int row) {
  return patch.down[axis] * ((patch.top + row) + patch.lead[0]) + patch.origin[axis];
}

INLINE double first_position(const Patch& patch, int axis, int row) {
  const double left = patch.left + patch.lead[1];
  return (row_origin(patch, axis, row) + patch.step[axis] * left) + patch.shift[axis];
}

// A double near this has a whole number in its upper word and a fraction in its lower. Adding 6 in
// the last place, and keeping 24 bits of the fraction, snaps all that is within 1e-9 of a pixel.
constexpr double kFixedPoint = 0x1.8p20 + 6 * 0x1p-32;
constexpr int32_t kFixedPointWord = 0x41380000;

INLINE void store_fraction(Words bits, float* rest, float* fractions) {
  Floats fraction = to_floats(shift_right(bits, 8)) * splat(0x1p-24f);
  store(rest, splat(1.f) - fraction);
  store(fractions, fraction);
}

template <int Rank>
INLINE bool takes_fixed_point(const Frame& frame) {
  bool takes = frame.rounding == ROUND_DOWN;
  UNROLL for (int a = 0; a < Rank; ++a) takes &= frame.last[a] < NEARBY;
  return takes;
}

// Rounds down in a third of the operations, for floats and axes shorter than NEARBY.
template <int Rank, bool Divides>
struct FixedPoint {
  static constexpr int32_t kBias = kFixedPointWord;
  static constexpr bool kMayStep = !Divides;
  const Patch& patch;
  Doubles origin[Rank + Divides] = {}, step[Rank + Divides] = {};

  INLINE void seek(int row) {
    UNROLL for (int a = 0; a < Rank + Divides; ++a) {
      const double first = first_position(patch, a, row);
      origin[a] = splat(Divides ? first : (first - patch.window[a]) + kFixedPoint);
      step[a] = splat(patch.step[a]);
    }
  }

  INLINE Floats words(int axis, int64_t i) const {
    Doubles column = load<double>(kColumns.paired + i), p = fma(step[axis], column, origin[axis]);
    if constexpr (Divides) {
      p = fma(p, splat(1.0) / fma(step[Rank], column, origin[Rank]),
              splat(kFixedPoint - patch.window[axis]));
    }
    return as_floats(as_words(p));
  }

  INLINE Words operator()(int axis, int64_t i, float* rest, float* fractions) const {
    Floats front = words(axis, i), back = words(axis, i + kLanes<double>);
    store_fraction(as_words(evens(front, back)), rest, fractions);
    return as_words(odds(front, back));
  }
};

// No fused multiply-add: which pixel is nearest must be what plain float64 arithmetic says.
template <int Rank, bool Divides>
struct MatrixPositions {
  static constexpr bool kIsAffine = !Divides;
  const Patch& patch;
  Doubles left = {}, origin[Rank + Divides] = {}, step[Rank + Divides] = {},
          shift[Rank + Divides] = {};

  INLINE void seek(int row) {
    left = splat(patch.left);
    UNROLL for (int a = 0; a < Rank + Divides; ++a) {
      origin[a] = splat(row_origin(patch, a, row));
      step[a] = splat(patch.step[a]), shift[a] = splat(patch.shift[a]);
    }
  }

  INLINE Doubles operator()(int axis, int64_t i) const {
    Doubles column = (left + load<double>(kColumns.plain + i)) + splat(patch.lead[1]);
    Doubles p = (origin[axis] + step[axis] * column) + shift[axis];
    if constexpr (Divides) p = p / ((origin[Rank] + step[Rank] * column) + shift[Rank]);
    return p - splat(patch.window[axis]);
  }
};

template <int Rank, class P>
struct ListedPositions {
  static constexpr bool kIsAffine = false;
  const char* values[Rank];

  INLINE explicit ListedPositions(const Patch& patch) {
    UNROLL for (int a = 0; a < Rank; ++a) values[a] = patch.values[a];
  }

  INLINE void seek(int) {}

  INLINE Vec<P> operator()(int axis, int64_t i) const {
    prefetch(values[axis] + i * sizeof(P) + STREAM_AHEAD);
    return load<P>(values[axis] + i * sizeof(P));
  }
};

// With `Fuses` it is faster, but not exactly what plain float64 arithmetic says.
template <int Rank, bool Fuses>
struct GridPositions {
  static constexpr bool kIsAffine = false;
  const char *values[Rank], *next_values;
  Doubles step[Rank], shift[Rank];
  bool is_float;

  INLINE GridPositions(const Patch& patch, double bias)
      : next_values(patch.next_values), is_float(patch.is_float) {
    UNROLL for (int a = 0; a < Rank; ++a) {
      values[a] = patch.values[a], step[a] = splat(patch.step[a]);
      shift[a] = splat((Fuses ? patch.step[a] + patch.shift[a] : patch.shift[a]) + bias);
    }
  }

  INLINE void seek(int) {}

  INLINE Doubles operator()(int axis, int64_t i) const {
    const char* own = values[axis];
    if (axis == 0) prefetch(next_values + i * Rank * (is_float ? 4 : 8));
    Doubles p = is_float ? load_floats_as_doubles(own + 4 * i) : load<double>(own + 8 * i);
    if constexpr (Fuses) return fma(p, step[axis], shift[axis]);
    return (p + splat(1.0)) * step[axis] + shift[axis];
  }
};

template <int Rank>
struct FixedPointGrid {
  static constexpr int32_t kBias = kFixedPointWord;
  static constexpr bool kMayStep = false;
  GridPositions<Rank, true> position;

  INLINE void seek(int) {}

  INLINE Words operator()(int axis, int64_t i, float* rest, float* fractions) const {
    Floats front = as_floats(as_words(position(axis, i)));
    Floats back = as_floats(as_words(position(axis, i + kLanes<double>)));
    store_fraction(unpair(as_words(evens(front, back))), rest, fractions);
    return unpair(as_words(odds(front, back)));
  }
};

// These three call run(source). `Modes` limits what is compiled, as in with_rounded.
template <class T, int Rank, bool Divides, int Modes, class Run>
INLINE void with_matrix(const Frame& frame, const Patch& patch, Run run) {
  if constexpr (sizeof(T) == 4 && Modes >> ROUND_DOWN & 1) {
    if (takes_fixed_point<Rank>(frame)) return run(FixedPoint<Rank, Divides>{patch});
  }
  constexpr int kModes = Modes & (1 << ROUND_DOWN | 1 << TIES_UP);
  with_rounded<T, double, true, kModes>(MatrixPositions<Rank, Divides>{patch}, frame, patch, run);
}

template <class T, int Rank, int Modes, class Run>
INLINE void with_listed(const Frame& frame, const Patch& patch, Run run) {
  constexpr int kModes = Modes & (1 << ROUND_DOWN | 1 << TIES_UP | (Rank == 2) << TIES_AWAY);
  if constexpr (sizeof(T) == 4) {  // floats are listed for no other precision
    ListedPositions<Rank, float> floats(patch);
    if (patch.is_float) return with_rounded<T, float, false, kModes>(floats, frame, patch, run);
  }
  with_rounded<T, double, false, kModes>(ListedPositions<Rank, double>(patch), frame, patch, run);
}

template <class T, int Rank, int Modes, class Run>
INLINE void with_grid(const Frame& frame, const Patch& patch, Run run) {
  if constexpr (sizeof(T) == 4 && Modes >> ROUND_DOWN & 1) {
    if (takes_fixed_point<Rank>(frame)) return run(FixedPointGrid<Rank>{{patch, kFixedPoint}});
  }
  constexpr int kModes = Modes & (1 << ROUND_DOWN | 1 << TIES_EVEN);
  with_rounded<T, double, false, kModes>(GridPositions<Rank, false>(patch, 0), frame, patch, run);
}

}  // namespace
