// Resizing one long row, where a table would be used only once: weights are made as they are used.
#pragma once

#include "../formats.h"

namespace {

// The kernel at distances from 0 on. With `Pieces` of 1 it is a triangle, cut off at `most`.
template <class T, int Pieces>
struct Weigher {
  T terms[32][Pieces];  // by distance
  int count;
  Vec<T> most;

  INLINE explicit Weigher(const LineTaps& taps) : count(taps.terms), most(splat(T(taps.most))) {
    for (int k = 0; k < Pieces * count && Pieces > 1; ++k) {
      terms[k % count][Pieces - 1 - k / count] = T(taps.polynomials[k]);
    }
  }

  INLINE Vec<T> operator()(Vec<T> distance) const {
    const Vec<T> zero = splat(T(0)), one = splat(T(1));
    if constexpr (Pieces == 1) return clamp(one - distance, zero, most);
    const Vec<T> piece = clamp(round_down(distance), zero, splat(T(Pieces - 1)));
    const Vec<T> t = clamp(distance - piece, zero, one);
    const auto is_first = less(piece, one), is_second = less(piece, one + one);
    auto term = [&](int k) {
      Vec<T> chosen = splat(terms[k][Pieces - 1]);
      if constexpr (Pieces == 3) chosen = select(is_second, splat(terms[k][1]), chosen);
      return select(is_first, splat(terms[k][0]), chosen);
    };
    Vec<T> inner = term(count - 1);
    for (int k = count - 2; k >= 2; --k) inner = fma(inner, t, term(k));
    return fma(fma(inner, t, term(0)), one - t, term(1) * t);
  }
};

template <class T, int Pieces>
NOINLINE bool filter_line_of(const LineTaps taps, const T* source, T* target) {
  const Weigher<T, Pieces> weigh(taps);
  const Vec<T> inverse = splat(T(taps.inverse)), zero = splat(T(0));
  const Doubles step = splat(taps.step), origin = splat(taps.origin), unit = splat(taps.unit);
  // Half a step keeps the rounding of a product from moving a tap.
  const Doubles reach = splat(taps.reach - 0.5), per_unit = splat(1 / taps.unit);
  double numbers[kStep];
  for (int k = 0; k < kStep; ++k) numbers[k] = k;
  Vec<T> all = zero;
  for (int64_t i = 0; i < taps.n; i += kStep) {
    Doubles first[2];
    T behind[kStep];  // how far each output lies beyond its first tap
    int32_t index[kStep];
    UNROLL for (int h = 0; h < 2; ++h) {
      const Doubles number = load<double>(numbers + h * kLanes<double>) + splat(double(i));
      const Doubles position = fma(number, step, origin);  // exact, as whole numbers
      first[h] = round_down((position - reach) * per_unit) + splat(1.0);
      const Doubles beyond = position - first[h] * unit;
      if constexpr (sizeof(T) == 4) {
        store_as_floats((char*)(behind + h * kLanes<double>), beyond * per_unit);
      } else {
        store(behind + h * kLanes<double>, beyond / unit);
      }
    }
    store_words((char*)index, to_pixels(first));
    UNROLL for (int h = 0; h < kStep; h += kLanes<T>) {
      const Vec<T> beyond = load<T>(behind + h);
      Vec<T> sum = zero, total = zero, tap = zero;
      for (int j = 0; j < taps.width; j += 2) {
        Vec<T> values[2];
        auto at = [&](int k) { return (const char*)(source + j + index[h + k]); };
        read_columns<T, kRealFormat<T>, 2>(at, values);
        UNROLL for (int k = 0; k < 2; ++k, tap = tap + splat(T(1))) {
          const Vec<T> offset = (beyond - tap) * inverse;
          const Vec<T> weight = weigh(clamp(offset, zero - offset, splat(T(Pieces))));
          sum = fma(weight, values[k], sum), total = total + weight;
        }
      }
      store(target + i + h, sum / total);
      all = all + (sum - sum);
    }
  }
  return !bits(differ(all, all));
}

template <class T>
bool filter_line(const LineTaps* taps, const void* source, void* target) {
  auto run = taps->pieces == 1   ? filter_line_of<T, 1>
             : taps->pieces == 2 ? filter_line_of<T, 2>
                                 : filter_line_of<T, 3>;
  return run(*taps, (const T*)source, (T*)target);
}

}  // namespace
