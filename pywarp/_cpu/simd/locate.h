// From positions to pixels, weights and offsets. stencil.pyx does the same point by point, and
// must agree to the bit on which pixel a position is in: hence no fused multiply-add on positions.
#pragma once

#include "layer.h"

namespace {

template <class T, class P>
INLINE void store_real(T* target, Vec<P> value) {
  if constexpr (sizeof(T) == sizeof(P)) {
    store(target, value);
  } else {
    store_as_floats((char*)target, value);
  }
}

// `position(i)` gives a vector of P. The results are stored as T.
template <class T, class P, int Mode, bool Snaps, class Position>
INLINE int locate_points(Position position, double tolerance, int n, const Located& found) {
  constexpr unsigned kAll = (1u << kLanes<P>)-1;
  // Beyond 2**24 a float cannot hold the limit, so those points count as outside.
  double limit = sizeof(P) == 4 && found.highest > 0x1p24 ? 0x1p24 : found.highest;
  const Vec<P> lowest = splat(P(found.lowest)), highest = splat(P(limit));
  const Vec<P> one = splat(P(1)), snap = splat(P(tolerance));
  int32_t *start = found.start, *outside = found.outside;
  T* rest = (T*)found.rest;
  int count = 0;
  for (int i = 0; i < n; i += kLanes<P>) {
    Vec<P> p = position(i), pixel = Mode == TIES_EVEN ? round_even(p) : round_down(p);
    if (Mode == ROUND_DOWN) {
      if (Snaps) pixel = round_down(p + snap);
      Vec<P> fraction = p - pixel;
      fraction = keep(less(snap, fraction), fraction);
      store_real<T, P>(rest + i, one - fraction);
      store_real<T, P>(rest + PITCH + i, fraction);
    } else if (Mode == TIES_UP) {
      pixel = pixel + keep(less_equal(splat(P(0.5)), p - pixel), one);
    }
    if constexpr (sizeof(P) == 4) {
      store_words((char*)(start + i), to_words(pixel - lowest));
    } else {
      store_as_words((char*)(start + i), pixel - lowest);
    }
    unsigned inside = bits(both(less_equal(lowest, pixel), less_equal(pixel, highest)));
    if (inside == kAll) continue;
    for (int lane = 0; lane < kLanes<P> && i + lane < n; ++lane) {
      outside[count] = i + lane;
      count += ~inside >> lane & 1;
    }
  }
  return count;
}

template <class T, class P, bool Snaps, class Position>
INLINE int locate_with(Position position, double snap, int n, const Located& found) {
  switch (found.rounding) {
    case ROUND_DOWN:
      return locate_points<T, P, ROUND_DOWN, Snaps>(position, snap, n, found);
    case TIES_UP:
      return locate_points<T, P, TIES_UP, false>(position, snap, n, found);
    default:
      return locate_points<T, P, TIES_EVEN, false>(position, snap, n, found);
  }
}

// Floats are listed only for T = float.
template <class T>
int locate(const Line* given, int n, const Located* found) {
  const Line line = *given;
  const Doubles step = splat(line.step), shift = splat(line.shift), origin = splat(line.origin);
  auto listed = [&](int i) {
    return line.is_float ? load_floats_as_doubles(line.values + 4 * i)
                         : load<double>(line.values + 8 * i);
  };
  if (line.kind == LISTED) {
    if constexpr (sizeof(T) == 4) {
      auto floats = [&](int i) { return load<float>(line.values + 4 * i); };
      if (line.is_float) return locate_with<T, float, false>(floats, 0, n, *found);
    }
    return locate_with<T, double, false>(listed, 0, n, *found);
  }
  if (line.kind == GRID) {
    auto scaled = [&](int i) { return (listed(i) + splat(1.0)) * step + shift; };
    return locate_with<T, double, true>(scaled, line.snap, n, *found);
  }
  static const double kLaneNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const Doubles width = splat(double(kLanes<double>));
  Doubles column = load<double>(kLaneNumbers) + splat(line.first) - width;
  auto affine = [&](int) {
    column = column + width;
    return (origin + step * column) + shift;
  };
  if (line.kind == AFFINE) return locate_with<T, double, true>(affine, line.snap, n, *found);
  auto projective = [&](int i) {
    Doubles dividend = affine(i);
    Doubles divisor = (splat(line.divisor_origin) + splat(line.divisor_step) * column) +
                      splat(line.divisor_shift);
    return select(differ(divisor, splat(0.0)), dividend / divisor, splat(double(HUGE_VAL)));
  };
  return locate_with<T, double, true>(projective, line.snap, n, *found);
}

// The polynomials are laid out as in pywarp._methods.polynomials.
template <class T, int Taps>
INLINE void weigh_taps(const T* rest, int n, const double* polynomials, int terms, T* weights) {
  T table[32][Taps];
  for (int k = 0; k < Taps; ++k) {
    for (int term = 0; term < terms; ++term) table[term][k] = T(polynomials[k * terms + term]);
  }
  for (int i = 0; i < n; i += kLanes<T>) {
    Vec<T> s = load<T>(rest + i), t = load<T>(rest + PITCH + i), inner[Taps];
    UNROLL for (int k = 0; k < Taps; ++k) inner[k] = splat(terms > 2 ? table[terms - 1][k] : T(0));
    for (int term = terms - 2; term >= 2; --term) {
      UNROLL for (int k = 0; k < Taps; ++k) inner[k] = fma(inner[k], t, splat(table[term][k]));
    }
    UNROLL for (int k = 0; k < Taps; ++k) {
      Vec<T> left = fma(inner[k], t, splat(table[0][k]));
      store(weights + k * PITCH + i, fma(left, s, splat(table[1][k]) * t));
    }
  }
}

template <class T>
void weigh(const void* rest, int n, const double* polynomials, int taps, int terms, void* weights) {
  if (taps == 2) weigh_taps<T, 2>((const T*)rest, n, polynomials, terms, (T*)weights);
  if (taps == 4) weigh_taps<T, 4>((const T*)rest, n, polynomials, terms, (T*)weights);
  if (taps == 6) weigh_taps<T, 6>((const T*)rest, n, polynomials, terms, (T*)weights);
}

template <int Rank>
INLINE Words offsets_of_rank(int32_t* const* starts, const int64_t* strides, int n,
                             int64_t* offset) {
  const int32_t* start[Rank];
  Words stride[Rank], largest = splat(int32_t(INT32_MIN));
  UNROLL for (int a = 0; a < Rank; ++a) start[a] = starts[a],
                                        stride[a] = splat(int32_t(strides[a]));
  for (int i = 0; i < n; i += kLanes<float>) {
    Words sum = load_words((const char*)(start[0] + i)) * stride[0];
    UNROLL for (int a = 1; a < Rank; ++a) {
      sum = sum + load_words((const char*)(start[a] + i)) * stride[a];
    }
    largest = larger(largest, sum);
    store_as_int64(offset + i, sum);
  }
  return largest;
}

// For images whose offsets fit 32 bits. Returns the largest.
int64_t offsets(int32_t* const* start, const int64_t* stride, int rank, int n, int64_t* offset) {
  int32_t lanes[kLanes<float>], largest = INT32_MIN;
  store_words((char*)lanes, rank == 1   ? offsets_of_rank<1>(start, stride, n, offset)
                            : rank == 2 ? offsets_of_rank<2>(start, stride, n, offset)
                                        : offsets_of_rank<3>(start, stride, n, offset));
  for (int32_t lane : lanes) largest = lane > largest ? lane : largest;
  return largest;
}

}  // namespace
