// The cubic B-spline prefilter, in place. `Prefilter` in _core/backend.py states the recurrences.

#include "common/indexing.cuh"

constexpr int kMostFactors = 260;  // 65 rows of Factors
constexpr int kBatch = 8;          // loads in flight before the recurrence needs the first

struct Factors {
  double scale;
  double below;
  double above;
  double cyclic;
};

struct SplinePlan {
  double factors[kMostFactors];
  double bias[2];
  i64 lines;
  i64 length;
  Divisor inner;
  int rows;
  int cyclic;
};

template <class Real>
struct SplineLine {
  const SplinePlan& plan;
  Real* start;
  Real bias;

  INLINE SplineLine(const SplinePlan& plan, Real* array, i64 number) : plan(plan) {
    const auto [outer, inner] = divide(number, plan.inner);
    start = array + outer * plan.length * plan.inner.value + inner;
    bias = Real(plan.bias[inner % 2]);
  }

  INLINE Real& operator[](i64 i) const { return start[i * plan.inner.value]; }

  INLINE Factors factors(i64 i) const {
    const i64 half = plan.rows / 2, from_end = plan.length - i;
    if (plan.rows < plan.length && i > half) i = from_end <= half ? plan.rows - from_end : half;
    const double* row = plan.factors + 4 * i;
    return {row[0], row[1], row[2], row[3]};
  }

  // Either sweep is x[i] = term + gain * (the element before it in that sweep).
  INLINE i64 index(i64 step, bool up) const { return up ? step : plan.length - 1 - step; }

  INLINE Real gain(i64 i, bool up) const { return -Real(up ? factors(i).below : factors(i).above); }

  INLINE Real term(i64 i, bool up) const {
    Real value = (*this)[i];
    if (!up) return value;
    if (i == 0) value += bias;
    if (i == plan.length - 1) value += bias;
    return Real(factors(i).scale) * value;
  }
};

// A thread for each line. Neighbouring lines are neighbours in memory.
template <class Real>
KERNEL prefilter_across(ARGUMENT SplinePlan plan, Real* array) {
  if (thread_number() >= plan.lines) return;
  const SplineLine<Real> x(plan, array, thread_number());
#pragma unroll
  for (int sweep = 0; sweep < 2; ++sweep) {
    const bool up = sweep == 0;
    Real last = 0;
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
        x[i] = last = terms[k] + x.gain(i, up) * last;
      }
    }
  }
  if (!plan.cyclic) return;
  const Real gap = x[0] - x[plan.length - 1];
  for (i64 i = 0; i < plan.length; ++i) x[i] += Real(x.factors(i).cyclic) * gap;
}

// A warp for each line, where the line itself runs along memory: it scans 32 elements at a time.
template <class Real>
KERNEL prefilter_along(ARGUMENT SplinePlan plan, Real* array) {
  if (thread_number() / kWarp >= plan.lines) return;
  const SplineLine<Real> x(plan, array, thread_number() / kWarp);
  const int lane = threadIdx.x % kWarp;
#pragma unroll
  for (int sweep = 0; sweep < 2; ++sweep) {
    const bool up = sweep == 0;
    Real last = 0;
    for (i64 first = 0; first < plan.length; first += kWarp) {
      const bool active = first + lane < plan.length;
      const i64 i = x.index(first + lane, up);
      Real term = active ? x.term(i, up) : 0, gain = active ? x.gain(i, up) : 0;
#pragma unroll
      for (int step = 1; step < kWarp; step *= 2) {
        const Real earlier_term = __shfl_up_sync(~0u, term, step);
        const Real earlier_gain = __shfl_up_sync(~0u, gain, step);
        if (lane < step) continue;
        term += gain * earlier_term;
        gain *= earlier_gain;
      }
      term += gain * last;
      if (active) x[i] = term;
      last = __shfl_sync(~0u, term, kWarp - 1);
    }
    __syncwarp();
  }
  if (!plan.cyclic) return;
  const Real gap = x[0] - x[plan.length - 1];
  __syncwarp();
  for (i64 i = lane; i < plan.length; i += kWarp) x[i] += Real(x.factors(i).cyclic) * gap;
}
