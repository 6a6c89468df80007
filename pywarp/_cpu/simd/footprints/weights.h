// The weights of a chunk of Footprints, a row of taps at a time.
#pragma once

#include "../layer.h"

namespace {

template <class V>
INLINE V lesser(V a, V b) {
  return select(less(a, b), a, b);
}

template <class V>
INLINE V greater(V a, V b) {
  return select(less(a, b), b, a);
}

INLINE Floats size_of(Floats a) { return as_floats(as_words(a) & splat(int32_t(INT32_MAX))); }
INLINE Doubles size_of(Doubles a) { return greater(a, Doubles{} - a); }

// A smaller weight is taken for rounding.
template <class T>
constexpr T kNoise = sizeof(T) == 4 ? 0x1p-22 : 0x1p-50;

template <class T>
struct Kernel {
  using V = Vec<T>;
  const double* polynomials;
  int pieces, terms;
  V reach;

  INLINE explicit Kernel(const Footprints& all)
      : polynomials(all.polynomials),
        pieces(all.pieces),
        terms(all.terms),
        reach(splat(pieces * (1 - 4 * kNoise<T>))) {}

  INLINE V operator()(V distance) const {
    const V one = splat(T(1)), d = size_of(distance);
    if (!polynomials) return keep(less(d, reach), one - d);
    const V piece = round_down(d), t = d - piece;
    auto coefficient = [&](int term) ALWAYS_INLINE {
      auto of = [&](int k) { return splat(T(polynomials[k * terms + term])); };
      const V outer = pieces > 2 ? select(less(one, piece), of(0), of(1)) : of(0);
      return select(less(piece, one), of(pieces - 1), outer);
    };
    V inner = {};
    for (int term = terms - 1; term > 1; --term) inner = (inner + coefficient(term)) * t;
    return keep(less(d, reach), fma(inner + coefficient(0), one - t, coefficient(1) * t));
  }
};

template <class T>
struct Weights {
  using V = Vec<T>;
  const Footprints& all;
  int first = 0, count;
  const T* of_row;
  alignas(kVectorBytes) T ones[CHUNK], products[CHUNK];

  INLINE explicit Weights(const Footprints& all) : all(all) {}

  template <class Body>
  INLINE void each(Body body) const {
    for (int i = 0, n = count; i < n; i += kLanes<T>) body(i);
  }

  // A tap weighs this times `of_row`.
  INLINE const T* of_column(int x) const {
    if (is_given(2)) return given(2, x);
    return (T*)all.room + x * CHUNK;
  }

  NOINLINE void begin_row(int z, int y) {
    const bool is_first = !z && !y;
    if (is_first) each([&](int i) { store(ones + i, splat(T(1))); });
    of_row = ones;
    if (all.kind == SLANTED) return weigh_slanted(z, y);
    if (all.kind == POLYGON) return weigh_polygon(y);
    for (int x = 0; x < all.taps[2] && is_first && !is_given(2); ++x) {
      multiply(2, x, ones, (T*)all.room + x * CHUNK);
    }
    if (all.rank > 1) of_row = is_given(1) ? given(1, y) : multiply(1, y, ones, products);
    if (all.rank > 2) of_row = multiply(0, z, of_row, products);
  }

  INLINE bool is_given(int a) const { return all.weight[a] && !all.is_level[a]; }

  INLINE const T* given(int a, int tap) const {
    return (const T*)all.weight[a] + tap * PITCH + first;
  }

  INLINE V shape(int k, int i) const {
    return load<T>((const T*)all.shape + k * PITCH + (all.is_rigid ? 0 : first + i));
  }

  INLINE V offset(int a, int tap, int i) const {
    return load<T>((const T*)all.centre[a] + first + i) + splat(T(all.lead[a] - tap));
  }

  NOINLINE const T* multiply(int a, int tap, const T* source, T* target) const {
    auto by = [&](auto weight) ALWAYS_INLINE {
      each([&](int i) ALWAYS_INLINE { store(target + i, load<T>(source + i) * weight(i)); });
    };
    if (all.kind == STRETCHED) {
      const Kernel<T> kernel(all);
      const V lead = splat(T(all.lead[a] - tap));
      const T *centre = (const T*)all.centre[a] + first,
              *scale = (const T*)all.shape + 4 * a * PITCH;
      by([=, first = first, moves = !all.is_rigid](int i) ALWAYS_INLINE {
        return kernel((load<T>(centre + i) + lead) * load<T>(scale + (moves ? first + i : 0)));
      });
    } else if (is_given(a)) {
      by([own = given(a, tap)](int i) { return load<T>(own + i); });
    } else {
      by([level = splat(all.weight[a] ? ((const T*)all.weight[a])[tap] : T(1))](int) {
        return level;
      });
    }
    return target;
  }

  NOINLINE void weigh_slanted(int z, int y) const {
    const Kernel<T> kernel(all);
    const int real = 3 - all.rank, taps = all.taps[2];
    T* room = (T*)all.room;
    each([&](int i) ALWAYS_INLINE {
      for (int a = real; a < 3; ++a) {
        const V step = shape(3 * a + 2, i);
        V start = step * offset(2, 0, i);
        if (real < 2) start = fma(shape(3 * a + 1, i), offset(1, y, i), start);
        if (real < 1) start = fma(shape(3 * a, i), offset(0, z, i), start);
        for (int x = 0; x < taps; ++x) {
          const V weight = kernel(fma(splat(T(-x)), step, start));
          T* target = room + x * CHUNK + i;
          store(target, a == real ? weight : weight * load<T>(target));
        }
      }
    });
  }

  // As visit_polygon does, in _core/footprints/taps.h.
  NOINLINE void weigh_polygon(int y) const {
    const int taps = all.taps[2];
    const V zero = {}, y0 = splat(T(y)), y1 = splat(T(y + 1));
    const V noise = splat(kNoise<T> * (taps + all.taps[1]));
    T* room = (T*)all.room;
    each([&](int i) ALWAYS_INLINE {
      V cy[4], cx[4], height[4], low[4], high[4], wedge[4], span = zero;
      UNROLL for (int e = 0; e < 4; ++e) {
        cy[e] = shape(e, i) + offset(1, 0, i), cx[e] = shape(4 + e, i) + offset(2, 0, i);
      }
      UNROLL for (int e = 0; e < 4; ++e) {
        const V rise = cy[(e + 1) & 3] - cy[e], width = cx[(e + 1) & 3] - cx[e];
        const V a = clamp(cy[e], y0, y1), b = clamp(cy[(e + 1) & 3], y0, y1);
        height[e] = b - a, span = greater(span, size_of(height[e]));
        const V slope = unless_zero<T>(height[e], width / rise);
        const V p = fma(slope, a - cy[e], cx[e]), q = fma(slope, b - cy[e], cx[e]);
        low[e] = lesser(p, q), high[e] = greater(p, q);
        const V run = high[e] - low[e];
        wedge[e] = unless_zero<T>(run, height[e] / (run + run));
      }
      const V right = greater(greater(high[0], high[1]), greater(high[2], high[3]));
      const V least = noise * span;
      for (int x = 0; x < taps; ++x) {
        const V x0 = splat(T(x)), x1 = clamp(right, x0, splat(T(x + 1)));
        V sum = zero;
        UNROLL for (int e = 0; e < 4; ++e) {
          const V a = clamp(x0, low[e], high[e]), b = clamp(x1, low[e], high[e]);
          sum = fma(height[e], x1 - clamp(high[e], x0, x1), sum);
          sum = fma(wedge[e] * (b - a), (b - low[e]) + (a - low[e]), sum);
        }
        sum = size_of(sum);
        store(room + x * CHUNK + i, keep(less(least, sum), sum));
      }
    });
  }
};

}  // namespace
