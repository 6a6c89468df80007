// Dot products of gy with slopes, in double. A term whose gy is zero counts for nothing.
#pragma once

#include "../layer.h"

namespace {

template <class T>
struct Products {
  const char *gy, *y;

  INLINE Doubles add_vector(int64_t i, Doubles sum) const {
    auto widened = [i](const char* p) {
      return sizeof(T) == 4 ? load_floats_as_doubles(p + 4 * i) : load<double>(p + 8 * i);
    };
    const Doubles factor = widened(gy);
    return fma(factor, unless_zero<double>(factor, widened(y)), sum);
  }

  INLINE double sum_of(int64_t first, int64_t stop) const {
    double sum = 0;
    for (int64_t i = first; i < stop; ++i) {
      const double factor = peek<T>(gy + i * sizeof(T));
      if (factor != 0) sum += factor * peek<T>(y + i * sizeof(T));
    }
    return sum;
  }
};

// `Width` may be 0 for any that is under two vectors.
template <class T, int Width>
NOINLINE int64_t add_short_products(Products<T> terms, int64_t n, int64_t given, double* sums) {
  constexpr int kPoints = kLanes<double>, kMostTerms = 2 * kPoints * kPoints;
  const int64_t width = Width ? Width : given;
  int64_t i = 0;
  for (; i + kPoints <= n; i += kPoints) {
    if constexpr (Width == 1) {
      store(sums + i, terms.add_vector(i, load<double>(sums + i)));
      continue;
    }
    double products[Width ? Width * kPoints : kMostTerms];
    for (int64_t k = 0; k < width * kPoints; k += kPoints) {
      store(products + k, terms.add_vector(i * width + k, splat(0.0)));
    }
    UNROLL for (int k = 0; k < kPoints; ++k) {
      double sum = sums[i + k];
      for (int64_t c = 0; c < width; ++c) sum += products[k * width + c];
      sums[i + k] = sum;
    }
  }
  return i;
}

template <class T>
int64_t add_products(const void* gy, const void* y, int64_t n, int64_t width, double* sums) {
  constexpr int kVector = kLanes<double>;
  const Products<T> terms = {(const char*)gy, (const char*)y};
  if (width == 1) return add_short_products<T, 1>(terms, n, width, sums);
  if (width == 2) return add_short_products<T, 2>(terms, n, width, sums);
  if (width == 3) return add_short_products<T, 3>(terms, n, width, sums);
  if (width == 4) return add_short_products<T, 4>(terms, n, width, sums);
  if (width < 2 * kVector) return add_short_products<T, 0>(terms, n, width, sums);
  for (int64_t i = 0; i < n; ++i) {
    Doubles even = splat(0.0), odd = even;
    int64_t at = i * width;
    const int64_t stop = at + width;
    for (; at + 2 * kVector <= stop; at += 2 * kVector) {
      even = terms.add_vector(at, even), odd = terms.add_vector(at + kVector, odd);
    }
    if (at + kVector <= stop) even = terms.add_vector(at, even), at += kVector;
    double lanes[kVector], sum = terms.sum_of(at, stop);
    store(lanes, even + odd);
    UNROLL for (int k = 0; k < kVector; ++k) sum += lanes[k];
    sums[i] += sum;
  }
  return n;
}

}  // namespace
