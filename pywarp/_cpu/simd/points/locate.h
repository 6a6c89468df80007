// From positions to pixels, weights and offsets. points/locate.pyx does the same point by point.
#pragma once

#include "positions.h"

namespace {

// The offsets of a large image need 64 bits, and are made from the starts afterwards.
INLINE void make_large_offsets(const Frame* frame, int64_t stop, Located* found) {
  for (int64_t i = 0; i < stop; ++i) found->offset[i] = 0;
  for (int a = 0; a < frame->rank; ++a) {
    const int64_t stride = frame->stride[a];
    const int32_t last = frame->last[a] > 0 ? frame->last[a] : 0;
    for (int64_t i = 0; i < stop; ++i) {
      const int32_t start = found->start[a][i];
      found->offset[i] += (start < 0 ? 0 : start < last ? start : last) * stride;
    }
  }
}

template <class T, int Rank, class Source>
NOINLINE void locate_steps(Source source, const Frame* frame, int rows, int64_t n, Located* found) {
  const Words before = splat(Source::kBias + frame->before), zero = splat(int32_t(0));
  Words last[Rank], stride[Rank], low[Rank], high[Rank];
  UNROLL for (int a = 0; a < Rank; ++a) {
    low[a] = splat(int32_t(INT32_MAX)), high[a] = splat(int32_t(INT32_MIN));
    last[a] = splat(frame->last[a] > 0 ? frame->last[a] : 0);
    stride[a] = splat(int32_t(frame->stride[a]));
  }
  for (int64_t row = 0, first = 0; row < rows; ++row, first += n) {
    source.seek(int(row));
    T* rests = (T*)found->rest + first;
    int32_t* starts = found->start[0] + first;
    int64_t* offsets = found->offset + first;
    for (int64_t i = 0; i < n; i += kStep) {
      Words offset = zero;
      UNROLL for (int a = 0; a < Rank; ++a) {
        T* rest = rests + a * sizeof found->rest[0] / sizeof(T) + i;
        const Words start = source(a, i, rest, rest + PITCH) - before;
        store_words((char*)starts + a * sizeof found->start[0] + i * 4, start);
        low[a] = smaller(low[a], start), high[a] = larger(high[a], start);
        offset = offset + smaller(larger(start, zero), last[a]) * stride[a];
      }
      store_as_int64(offsets + i, offset);
    }
  }
  UNROLL for (int a = 0; a < Rank; ++a) {
    int32_t lows[kStep], highs[kStep], least = INT32_MAX, most = INT32_MIN;
    store_words((char*)lows, low[a]), store_words((char*)highs, high[a]);
    for (int k = 0; k < kStep; ++k) {
      least = lows[k] < least ? lows[k] : least, most = highs[k] > most ? highs[k] : most;
    }
    found->lowest[a] = least, found->highest[a] = most;
  }
}

template <class T, int Rank>
void locate_rank(const Frame* frame, const Patch* patch, Located* found) {
  auto run = [=](auto source) {
    locate_steps<T, Rank>(source, frame, patch->rows, patch->columns, found);
  };
  if constexpr (Rank > 1 && sizeof(T) == 4) {
    if (patch->is_rough && takes_fixed_point<Rank>(*frame)) {
      return run(FixedPointGrid<Rank>{{*patch, kFixedPoint}});
    }
  }
  if (patch->kind == LISTED) return with_listed<T, Rank, ~0>(*frame, *patch, run);
  if constexpr (Rank > 1) {
    if (patch->kind == GRID) return with_grid<T, Rank, ~0>(*frame, *patch, run);
  }
  if (patch->kind == AFFINE) return with_matrix<T, Rank, false, ~0>(*frame, *patch, run);
  with_matrix<T, Rank, true, ~0>(*frame, *patch, run);
}

template <class T>
void locate(const Frame* frame, const Patch* patch, Located* found) {
  int rank = frame->rank;
  auto run = rank == 1 ? locate_rank<T, 1> : rank == 2 ? locate_rank<T, 2> : locate_rank<T, 3>;
  run(frame, patch, found);
  if (!frame->is_small) make_large_offsets(frame, patch->rows * patch->columns, found);
}

// The polynomials are laid out as in _core.methods.polynomials.
template <class T, int Taps>
INLINE void weigh_taps(const T* rest, int n, const double* polynomials, int terms, T* weights) {
  T table[32][Taps];
  for (int k = 0; k < Taps; ++k) {
    for (int term = 0; term < terms; ++term) table[term][k] = T(polynomials[k * terms + term]);
  }
  // Twelve chains of multiply-adds keep the processor busy.
  constexpr int kVectors = Taps == 6 ? 2 : 1;
  for (int i = 0; i < n; i += kVectors * kLanes<T>) {
    Vec<T> t[kVectors], inner[kVectors][Taps];
    auto each = [&](auto body) ALWAYS_INLINE {
      UNROLL for (int k = 0; k < Taps * kVectors; ++k) body(k % kVectors, k / kVectors);
    };
    each([&](int v, int k) {
      t[v] = load<T>(rest + PITCH + i + v * kLanes<T>);
      inner[v][k] = splat(terms > 2 ? table[terms - 1][k] : T(0));
    });
    for (int term = terms - 2; term >= 2; --term) {
      each([&](int v, int k) { inner[v][k] = fma(inner[v][k], t[v], splat(table[term][k])); });
    }
    each([&](int v, int k) {
      Vec<T> left = fma(inner[v][k], t[v], splat(table[0][k]));
      Vec<T> s = load<T>(rest + i + v * kLanes<T>);
      store(weights + k * PITCH + i + v * kLanes<T>, fma(left, s, splat(table[1][k]) * t[v]));
    });
  }
}

template <class T, int Taps>
NOINLINE void weigh_halfway(const T* rest, int n, const double* polynomials, int terms,
                            T* weights) {
  const Vec<T> half = splat(T(0.5)), zero = splat(T(0));
  T table[Taps][Taps] = {};
  for (int k = 0; k < Taps; ++k) {
    for (int term = 0; term < terms; ++term) table[term][k] = T(polynomials[k * terms + term]);
  }
  for (int i = 0; i < n; i += kLanes<T>) {
    const Vec<T> fraction = load<T>(rest + PITCH + i);
    const auto is_early = less(fraction, half);
    const Vec<T> t = select(is_early, fraction + half, fraction - half);
    const Vec<T> s = select(is_early, half, splat(T(1.5))) - fraction;
    Vec<T> before = zero;
    UNROLL for (int k = 0; k < Taps - 1; ++k) {
      Vec<T> inner = splat(table[Taps - 2][k]);
      UNROLL for (int term = Taps - 3; term >= 2; --term) inner =
          fma(inner, t, splat(table[term][k]));
      const Vec<T> own = fma(fma(inner, t, splat(table[0][k])), s, splat(table[1][k]) * t);
      store(weights + k * PITCH + i, select(is_early, own, before));
      before = own;
    }
    store(weights + (Taps - 1) * PITCH + i, select(is_early, zero, before));
  }
}

template <class T>
void weigh(const void* rest, int n, const double* polynomials, int taps, int terms, int is_halfway,
           void* weights) {
  if (is_halfway) {
    auto run = taps == 4 ? weigh_halfway<T, 4> : weigh_halfway<T, 6>;
    return run((const T*)rest, n, polynomials, terms, (T*)weights);
  }
  if (taps == 2) weigh_taps<T, 2>((const T*)rest, n, polynomials, terms, (T*)weights);
  if (taps == 4 && terms == 4)
    return weigh_taps<T, 4>((const T*)rest, n, polynomials, 4, (T*)weights);
  if (taps == 4) weigh_taps<T, 4>((const T*)rest, n, polynomials, terms, (T*)weights);
  if (taps == 6) weigh_taps<T, 6>((const T*)rest, n, polynomials, terms, (T*)weights);
}

}  // namespace
