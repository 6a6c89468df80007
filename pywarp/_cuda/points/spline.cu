// A spline's prefilter, in place. `System` in _core/splines.py states the steps.

#include "common/indexing.cuh"
#include "common/elements.cuh"

enum Factor { kScale, kPull, kBelow, kAbove = 4, kCyclic = 6, kFactors = 8 };
constexpr int kBatch = 8;  // loads in flight before the recurrence needs the first

struct SplinePlan {
  double fills[2];  // of even and odd lines, unless each has a colour
  double scale;     // of the elements, as they are first read
  i64 lines;
  i64 length;
  Divisor inner;
  int rows;
  int is_cyclic;
  int restores;
};

template <class Real, int Width>
struct SplineLine {
  const SplinePlan& plan;
  const Real* __restrict__ table;
  Real* start;
  Real fill;

  INLINE SplineLine(const SplinePlan& plan, Real* array, const Real* table, const double* colours,
                    i64 number)
      : plan(plan), table(table) {
    const auto [outer, inner] = divide(number, plan.inner);
    start = array + outer * plan.length * plan.inner.value + inner;
    fill = Real((colours ? colours[number] : plan.fills[number % 2]) / kSplineHeadroom);
  }

  INLINE Real& operator[](i64 i) const { return start[i * plan.inner.value]; }

  INLINE const Real* factors(i64 i) const {
    const i64 half = plan.rows / 2, from_end = plan.length - i;
    if (i > half) i = from_end <= half ? plan.rows - from_end : half;
    return table + kFactors * i;
  }

  // Either sweep is x[i] = term + the sum of gain(k) times the element k + 1 before it in that
  // sweep.
  INLINE i64 index(i64 step, bool up) const { return up ? step : plan.length - 1 - step; }

  INLINE Real gain(i64 i, bool up, int k) const { return -factors(i)[(up ? kBelow : kAbove) + k]; }

  INLINE Real term(i64 i, bool up) const {
    if (!up) return (*this)[i];
    return factors(i)[kScale] * ((*this)[i] * Real(plan.scale) + factors(i)[kPull] * fill);
  }

  // Step 4, for every `Threads`-th element. All those threads must call it.
  template <int Threads>
  INLINE void finish(int first) const {
    if (!plan.is_cyclic && !plan.restores) return;
    Real gaps[Width] = {};
#pragma unroll
    for (int k = 0; k < Width; ++k) {
      if (plan.is_cyclic && k < plan.length) gaps[k] = (*this)[k] - (*this)[plan.length - 1 - k];
    }
    if (Threads > 1) __syncwarp();
    for (i64 i = first; i < plan.length; i += Threads) {
      Real value = (*this)[i];
#pragma unroll
      for (int k = 0; k < Width; ++k) value += factors(i)[kCyclic + k] * gaps[k];
      (*this)[i] = plan.restores ? restored<Real>(value, kSplineHeadroom) : value;
    }
  }
};

// A thread for each line. Neighbouring lines are neighbours in memory.
template <class Real, int Width>
KERNEL prefilter_across(ARGUMENT SplinePlan plan, Real* array, const Real* table,
                        const double* colours) {
  if (thread_number() >= plan.lines) return;
  const SplineLine<Real, Width> x(plan, array, table, colours, thread_number());
#pragma unroll
  for (int sweep = 0; sweep < 2; ++sweep) {
    const bool up = sweep == 0;
    Real last = 0, earlier = 0;
    for (i64 first = 0; first < plan.length; first += kBatch) {
      Real terms[kBatch] = {};
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (first + k < plan.length) terms[k] = x.term(x.index(first + k, up), up);
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        if (first + k >= plan.length) continue;
        const i64 i = x.index(first + k, up);
        if (Width > 1) terms[k] += x.gain(i, up, 1) * earlier, earlier = last;
        x[i] = last = terms[k] + x.gain(i, up, 0) * last;
      }
    }
  }
  x.template finish<1>(0);
}

// What a run of elements makes of the `Width` before it: row r gives the r-th from its end, from
// those before and from 1.
template <class Real, int Width>
struct Run {
  Real row[Width][Width + 1];

  // Becomes the run that starts with that of the lane `step` before, if there is one.
  INLINE void extend(int step, int lane) {
    Real earlier[Width][Width + 1];
#pragma unroll
    for (int k = 0; k < Width * (Width + 1); ++k) {
      earlier[k % Width][k / Width] = __shfl_up_sync(~0u, row[k % Width][k / Width], step);
    }
    if (lane < step) return;
#pragma unroll
    for (int r = 0; r < Width; ++r) {
      Real joined[Width + 1] = {};
      joined[Width] = row[r][Width];
#pragma unroll
      for (int k = 0; k < Width * (Width + 1); ++k) {
        joined[k / Width] += row[r][k % Width] * earlier[k % Width][k / Width];
      }
#pragma unroll
      for (int c = 0; c <= Width; ++c) row[r][c] = joined[c];
    }
  }
};

// A warp for each line, where the line itself runs along memory: it scans 32 elements at a time.
template <class Real, int Width>
KERNEL prefilter_along(ARGUMENT SplinePlan plan, Real* array, const Real* table,
                       const double* colours) {
  if (thread_number() / kWarp >= plan.lines) return;
  const SplineLine<Real, Width> x(plan, array, table, colours, thread_number() / kWarp);
  const int lane = threadIdx.x % kWarp;
#pragma unroll
  for (int sweep = 0; sweep < 2; ++sweep) {
    const bool up = sweep == 0;
    Real before[Width] = {};
    for (i64 first = 0; first < plan.length; first += kWarp) {
      const bool active = first + lane < plan.length;
      const i64 i = x.index(first + lane, up);
      Run<Real, Width> run = {};
      run.row[0][Width] = active ? x.term(i, up) : 0;
#pragma unroll
      for (int k = 0; k < Width; ++k) run.row[0][k] = active ? x.gain(i, up, k) : 0;
      if constexpr (Width > 1) run.row[1][0] = 1;
#pragma unroll
      for (int step = 1; step < kWarp; step *= 2) run.extend(step, lane);
      Real value = run.row[0][Width];
#pragma unroll
      for (int k = 0; k < Width; ++k) value += run.row[0][k] * before[k];
      if (active) x[i] = value;
#pragma unroll
      for (int k = 0; k < Width; ++k) before[k] = __shfl_sync(~0u, value, kWarp - 1 - k);
    }
    __syncwarp();
  }
  x.template finish<kWarp>(lane);
}
