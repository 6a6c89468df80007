// The points engine: sample, warp, deform and grid_sample, their adjoints and their gradients.
// A thread works out a point's taps once, and uses them for all of its channels.

#include "common/indexing.cuh"
#include "common/elements.cuh"
#include "common/sums.cuh"
#include "points/places.cuh"
#include "points/stencil.cuh"
#include "points/positions.cuh"

// How many blocks fit an SM without spills. Loads wait on one another here, so more are faster.
template <class Real, int Rank, int Taps>
constexpr int kFitting = Rank == 3 && Taps == 4                       ? 1
                         : Rank == 0 || Taps > 4 || sizeof(Real) == 8 ? 2
                         : Taps == 4                                  ? 3
                                                                      : 7 - Rank;

template <class Bits, class V>
INLINE void blank(Channels<V, const char, char> channel, bool is_defined) {
  const bool fills = is_defined || channel.call.fills_undefined;
#pragma unroll 1
  for (; channel.left > 0; channel.next()) {
    deposit<Bits>(channel.values, channel.plan.values_format,
                  fills ? channel.fill().bits : channel.call.blank_bits);
  }
}

// Nearest, copied exactly.
template <class Bits, int Rank>
KERNEL_FITTING(Rank == 2 ? 5
               : Rank    ? 4
                         : 2)
pick_points(ARGUMENT PointPlan plan, ARGUMENT PointCall call, const char* __restrict__ image,
            char* __restrict__ values) {
  using V = Variant<Bits, double, Rank, 1>;
  using Index = typename V::Index;
  Share<V> share(plan, call);
  const Sampling& rule = plan.rule;
  image += share.first_channel.source;
  values += share.first_channel.target;
  for (int round = 0; round < plan.rounds && share.has_point(); ++round, share.next_round()) {
    const Point point = share.point();
    const Places<V> places(rule, point.position, 0);
    Index offset = 0;
    bool is_inside = places.are_defined;
#pragma unroll
    for (int a = 0; a < V::rank(rule); ++a) {
      Index pixel = places.on[a].first;
      if (!places.are_interior) {
        pixel = is_inside ? folded(rule.axis[a], pixel) : 0;
        is_inside &= pixel == places.on[a].first || rule.axis[a].boundary != kConstant;
      }
      offset += pixel * Stencil<V, Bits>::stride(rule.axis[a]);
    }
    Channels channel(share, point, image + i64(offset) * (Rank ? sizeof(Bits) : 1), values);
    if (!is_inside) {
      blank<Bits>(channel, places.are_defined);
      continue;
    }
#pragma unroll 1
    for (; channel.left > 0; channel.next()) {
      const u64 bits = fetch<Bits>(channel.image, plan.image_format, plan.values_format);
      deposit<Bits>(channel.values, plan.values_format, bits);
    }
  }
}

// Takes channels `Count` at a time, so that their loads overlap.
template <int Count, class V, class Pixel>
INLINE void gather_channels(Stencil<V, Pixel>& stencil, Channels<V, const char, char>& channel) {
  const PointPlan& plan = channel.plan;
#pragma unroll 1
  while (channel.left >= Count) {
    typename V::Real value[Count];
    if (!V::kIsUnrolled) stencil.take_fill(plan.rule, channel.fill().value);
#pragma unroll
    for (int k = 0; k < Count; ++k) {
      value[k] = stencil.template interpolate<!V::kTaps, !V::kTaps>(
          plan.rule, channel.image + k * plan.turn.source, plan.image_format);
    }
#pragma unroll
    for (int k = 0; k < Count; ++k, channel.next()) {
      if (kHoldsNaN<Pixel>) {  // as a spline's coefficients do
        value[k] = stencil.template mended<!V::kTaps>(plan.rule, value[k], channel.image,
                                                      plan.image_format);
      }
      store<Pixel>(channel.values, plan.values_format, value[k]);
    }
  }
}

template <class Pixel, class Real, int Rank, int Taps>
KERNEL_FITTING((kFitting<Real, Rank, Taps>))
gather_points(ARGUMENT PointPlan plan, ARGUMENT PointCall call, const char* __restrict__ image,
              char* __restrict__ values, const Real* __restrict__ table) {
  using V = Variant<Pixel, Real, Rank, Taps>;
  Share<V> share(plan, call);
  image += share.first_channel.source;
  values += share.first_channel.target;
  for (int round = 0; round < plan.rounds && share.has_point(); ++round, share.next_round()) {
    const Point point = share.point();
    const Places<V> places(plan.rule, point.position, plan.rule.snap);
    Channels channel(share, point, image, values);
    if (!places.are_defined) {
      blank<BitsOf<Pixel>>(channel, false);
      continue;
    }
    Stencil<V, Pixel> stencil;
    stencil.set(plan.rule, table, places, call.fills[0].value);
    if (!V::kTaps && plan.rule.is_centred) stencil.find_centre(plan.rule, stencil);
    if (!stencil.reads_image && !plan.rule.is_derivative) {
      blank<BitsOf<Pixel>>(channel, true);
      continue;
    }
    if constexpr (Rank * Taps == 4) gather_channels<2>(stencil, channel);
    gather_channels<1>(stencil, channel);
  }
}

// Adds to `image`, which holds doubles. Pixel is the type of the values.
template <class Pixel, class Real, int Rank, int Taps>
KERNEL_FITTING((kFitting<Real, Rank, Taps>))
scatter_points(ARGUMENT PointPlan plan, ARGUMENT PointCall call, char* __restrict__ image,
               const char* __restrict__ values, const Real* __restrict__ table, i64 ledger) {
  using V = Variant<Pixel, Real, Rank, Taps>;
  Share<V> share(plan, call);
  image += share.first_channel.source;
  values += share.first_channel.target;
  for (int round = 0; round < plan.rounds && share.has_point(); ++round, share.next_round()) {
    const Point point = share.point();
    Channels channel(share, point, image, values);
    // Each value is loaded a step before it is wanted.
    auto peek = [&] {
      return channel.left > 0 ? load<Pixel, Real>(channel.values, plan.values_format) : 0;
    };
    Real value = peek();
    const Places<V> places(plan.rule, point.position, plan.rule.snap);
    if (!places.are_defined) continue;
    Stencil<V, double> stencil;
    stencil.set(plan.rule, table, places, call.fills[0].value);
    if (!stencil.reads_image) continue;
#pragma unroll 1
    while (channel.left > 0) {
      char* plane = channel.image;
      channel.next();
      const Real following = peek();
      if (value != 0) stencil.spread(plan.rule, plane, value, ledger);
      value = following;
    }
  }
}

// Adds the gradient by the position, over this thread's channels, to `slope`.
template <class V, class Real>
INLINE void add_slopes(const Share<V>& share, const Point& point, const char* __restrict__ image,
                       const char* __restrict__ values, const Real* __restrict__ table,
                       double (&slope)[3]) {
  using Pixel = typename V::Pixel;
  const PointPlan& plan = share.plan;
  const Places<V> places(plan.rule, point.position, plan.rule.snap);
  if (!places.are_defined) return;
  Stencil<V, Pixel> by[V::kAxes];
  Stencil<V, Pixel>::set_slopes(plan.rule, table, places, share.call.fills[0].value, by);
  for (i64 run = 0; run < plan.run_count; ++run) {
    const Location start = run ? locate(plan.runs, run) : Location{};
    Channels channel(share, point, image + start.source, values + start.target);
    channel.number += run * plan.run.length.value;
#pragma unroll 1
    for (; channel.left > 0; channel.next()) {
      const Real gy = load<Pixel, Real>(channel.values, plan.values_format);
      Real change[V::kAxes] = {}, sum = 0;
#pragma unroll
      for (int a = 0; a < V::rank(plan.rule); ++a) {  // unrolled, they share their loads
        if (!V::kIsUnrolled) by[a].take_fill(plan.rule, channel.fill().value);
        sum += change[a] = by[a].template interpolate<!V::kTaps, true>(plan.rule, channel.image,
                                                                       plan.image_format);
      }
      if (!is_finite(sum) || (V::kSlots >= 4 && plan.rule.is_spline)) {
#pragma unroll
        for (int a = 0; a < V::rank(plan.rule); ++a) {
          change[a] =
              by[a].template mended<true>(plan.rule, change[a], channel.image, plan.image_format);
          if (gy == 0) change[a] = 0;
        }
      }
#pragma unroll
      for (int a = 0; a < V::rank(plan.rule); ++a) slope[a] += to_double(gy) * to_double(change[a]);
    }
  }
}

template <class Pixel, class Real, int Rank, int Taps>
KERNEL_FITTING(Rank* Taps == 4 ? (sizeof(Real) == 4 ? 4 : 2)
               : Rank * Taps   ? 2
                               : 1)
differentiate_coords(ARGUMENT PointPlan plan, ARGUMENT PointCall call,
                     const char* __restrict__ image, const char* __restrict__ values,
                     const Real* __restrict__ table, char* __restrict__ gradient,
                     i64 gradient_size) {
  using V = Variant<Pixel, Real, Rank, Taps>;
  Share<V> share(plan, call);
  const int rank = V::rank(plan.rule);
  image += share.first_channel.source;
  values += share.first_channel.target;
  for (int round = 0; round < plan.rounds; ++round, share.next_round()) {
    double slope[3] = {};
    if (share.has_point()) add_slopes(share, share.point(), image, values, table, slope);
#pragma unroll
    for (int a = 0; a < rank; ++a) slope[a] = sum_lanes(slope[a], share.lanes());
    if (!share.has_point() || share.lane()) continue;
    if (call.matrix_rows) share.turn_slopes(slope);
    const i64 count = plan.tiles.lines * plan.tiles.columns;
    const i64 number = share.times(share.line, plan.tiles.columns) + share.column;
    const i64 first = share.item * count * rank + (call.is_grid ? (number + 1) * rank - 1 : number);
#pragma unroll
    for (int a = 0; a < rank; ++a) {
      const double sum = call.is_grid ? slope[a] * call.grid_slope[a] : slope[a];
      const i64 element = first + a * (call.is_grid ? -1 : count);
      gradient_size == 4 ? write(gradient + 4 * element, to_float(sum))
                         : write(gradient + 8 * element, sum);
    }
  }
}

// Each block writes one matrix of partial sums.
template <class Pixel, class Real, int Rank, int Taps>
KERNEL_FITTING(Rank* Taps == 4 ? 2 : 1)
differentiate_matrix(ARGUMENT PointPlan plan, ARGUMENT PointCall call,
                     const char* __restrict__ image, const char* __restrict__ values,
                     const Real* __restrict__ table, double* __restrict__ partial) {
  using V = Variant<Pixel, Real, Rank, Taps>;
  constexpr int kSide = V::kAxes + 1;  // the last row and column are the projective and constant
  Share<V> share(plan, call);
  image += share.first_channel.source;
  values += share.first_channel.target;
  double sums[kSide * kSide] = {};
  for (int round = 0; round < plan.rounds && share.has_point(); ++round, share.next_round()) {
    const Point point = share.point();
    if (point.denominator == 0) continue;
    double slope[3] = {}, by_row[kSide] = {};
    add_slopes(share, point, image, values, table, slope);
    share.slopes_by_rows(point, slope, by_row);
#pragma unroll
    for (int row = 0; row < kSide; ++row) {
      if (by_row[row] == 0) continue;  // a field may not be finite there
#pragma unroll
      for (int a = 0; a < V::kAxes; ++a) sums[row * kSide + a] += by_row[row] * point.index[a];
      sums[row * kSide + V::kAxes] += by_row[row];
    }
  }
  const double sum = sum_block(sums);
  const int rank = V::rank(plan.rule), row = threadIdx.x / kSide, column = threadIdx.x % kSide;
  const bool has_row = row < rank || (row == V::kAxes && share.is_projective());
  if (has_row && (column < rank || column == V::kAxes)) {
    const i64 first_row = i64(blockIdx.x) * call.matrix_rows;
    partial[(first_row + least(row, rank)) * (rank + 1) + least(column, rank)] = sum;
  }
}
