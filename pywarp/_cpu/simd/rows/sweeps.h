// The recurrences of a spline's prefilter, for a whole row of lines at a time.
#pragma once

#include "../layer.h"

namespace {

template <class T, int Width>
NOINLINE void sweep_rows(const Sweep sweep, int64_t bytes) {
  const int64_t half = sweep.rows / 2, step = sweep.up ? sweep.pitch : -sweep.pitch;
  char* row = sweep.data + (sweep.up ? 0 : (sweep.length - 1) * sweep.pitch);
  const char *last = row, *earlier = row;  // until there are such rows, their factors are 0
  for (int64_t k = 0; k < sweep.length; ++k, earlier = last, last = row, row += step) {
    int64_t i = sweep.up ? k : sweep.length - 1 - k;
    if (i > half) i = sweep.length - i <= half ? sweep.rows - (sweep.length - i) : half;
    const double* factors = sweep.factors + FACTORS * i;
    const Vec<T> scale = splat(T(sweep.up ? factors[SCALE] : 1));
    factors += sweep.up ? BELOW : ABOVE;
    const Vec<T> first = splat(T(-factors[0])), second = splat(T(-factors[1]));
    for (int64_t x = 0; x < bytes; x += kVectorBytes) {
      prefetch(row + x + sweep.rows_ahead * step);
      Vec<T> sum = scale * load<T>(row + x);
      if (Width > 1) sum = fma(second, load<T>(earlier + x), sum);
      store(row + x, fma(first, load<T>(last + x), sum));
    }
  }
}

template <class T>
int64_t sweep(const Sweep* given, int64_t n) {
  n -= n % kLanes<T>;
  if (n) (given->width > 1 ? sweep_rows<T, 2> : sweep_rows<T, 1>)(*given, n * sizeof(T));
  return n;
}

}  // namespace
