// The points engine: sample, warp and grid_sample, their adjoints and their gradients.
// A thread works out a point's taps once, and uses them for all of its channels.

#include "indexing.cuh"
#include "elements.cuh"
#include "stencil.cuh"
#include "positions.cuh"

// Nearest, copied exactly.
template <class Bits>
KERNEL pick_points(ARGUMENT PointPlan plan, ARGUMENT PointCall call, const char* __restrict__ image,
                   char* __restrict__ values) {
  const Share<Variant<Bits, double, 0, 1>> share(plan, call);
  const Sampling& rule = plan.rule;
  for (i64 round = 0; round < plan.rounds && share.number(round) < plan.point_count; ++round) {
    const Point point = share.point(share.number(round));
    i64 offset = share.item * plan.item_stride;
    bool is_inside = point.is_defined;
#pragma unroll
    for (int a = 0; a < 3; ++a) {
      if (a >= rule.rank || !is_inside) continue;
      const i64 index = nearest_index(rule, rule.axis[a], point.position[a]);
      const i64 pixel = folded(rule, rule.axis[a], index);
      is_inside = pixel == index || rule.boundary != kConstant;
      offset += pixel * rule.axis[a].stride;
    }
    const u64* otherwise = point.is_defined ? call.fill_bits : call.blank_bits;
    for (i64 c = share.first_channel; c < share.end_channel; c += share.lanes) {
      const Location at = locate(plan.channels, c);
      const char* address = image + offset + at.source;
      const u64 bits = is_inside ? fetch<Bits>(address, plan.image_format, plan.values_format)
                                 : otherwise[share.part(c)];
      deposit<Bits>(values + point.values + at.target, plan.values_format, bits);
    }
  }
}

template <class Pixel, class Real, int Rank, int Taps>
KERNEL_FITTING(Rank* Taps == 4     ? 4
               : Rank * Taps == 12 ? 1
                                   : 2)
gather_points(ARGUMENT PointPlan plan, ARGUMENT PointCall call, const char* __restrict__ image,
              char* __restrict__ values, const Real* __restrict__ table) {
  using V = Variant<Pixel, Real, Rank, Taps>;
  const Share<V> share(plan, call);
  image += share.item * plan.item_stride;
  for (i64 round = 0; round < plan.rounds && share.number(round) < plan.point_count; ++round) {
    const Point point = share.point(share.number(round));
    Stencil<V> stencil;
    if (point.is_defined) stencil.set(plan.rule, table, point.position);
    if (!point.is_defined || (!stencil.reads_image && !plan.rule.is_derivative)) {
      const u64* bits = point.is_defined ? call.fill_bits : call.blank_bits;
      for (i64 c = share.first_channel; c < share.end_channel; c += share.lanes) {
        char* address = values + point.values + locate(plan.channels, c).target;
        store_bits(address, plan.values_format, bits[share.part(c)]);
      }
      continue;
    }
    for (i64 c = share.first_channel; c < share.end_channel; c += share.lanes) {
      const Location at = locate(plan.channels, c);
      const Real fill = stencil.reads_fill ? Real(call.fill[share.part(c)]) : 0;
      const Real value = stencil.interpolate(plan.rule, image + at.source, plan.image_format, fill);
      store<Pixel>(values + point.values + at.target, plan.values_format, value);
    }
  }
}

// Adds to `image`, which holds Real. Pixel is the type of the values.
template <class Pixel, class Real, int Rank, int Taps>
KERNEL scatter_points(ARGUMENT PointPlan plan, ARGUMENT PointCall call, char* __restrict__ image,
                      const char* __restrict__ values, const Real* __restrict__ table) {
  using V = Variant<Pixel, Real, Rank, Taps>;
  const Share<V> share(plan, call);
  image += share.item * plan.item_stride;
  for (i64 round = 0; round < plan.rounds && share.number(round) < plan.point_count; ++round) {
    const Point point = share.point(share.number(round));
    if (!point.is_defined) continue;
    Stencil<V> stencil;
    stencil.set(plan.rule, table, point.position);
    if (!stencil.reads_image) continue;
    for (i64 c = share.first_channel; c < share.end_channel; c += share.lanes) {
      const Location at = locate(plan.channels, c);
      const Real value = load<Pixel, Real>(values + point.values + at.target, plan.values_format);
      if (value != 0) stencil.spread(plan.rule, image + at.source, value);
    }
  }
}

// Adds the gradient by the position, over this thread's channels, to `slope`.
template <class V, class Real>
INLINE void add_slopes(const Share<V>& share, const Point& point, const char* __restrict__ image,
                       const char* __restrict__ values, const Real* __restrict__ table,
                       double (&slope)[3]) {
  const PointPlan& plan = share.plan;
  Stencil<V> by[V::kAxes];  // unrolled, the compiler shares their offsets and most weights
#pragma unroll
  for (int a = 0; a < V::rank(plan.rule); ++a) by[a].set(plan.rule, table, point.position, a);
  image += share.item * plan.item_stride;
  for (i64 c = share.first_channel; c < share.end_channel; c += share.lanes) {
    const Location at = locate(plan.channels, c);
    const char* address = values + point.values + at.target;
    const Real gy = load<typename V::Pixel, Real>(address, plan.values_format);
    if (gy == 0) continue;
    const Real fill = Real(share.call.fill[share.part(c)]);
#pragma unroll
    for (int a = 0; a < V::rank(plan.rule); ++a) {
      const Real change = by[a].interpolate(plan.rule, image + at.source, plan.image_format, fill);
      slope[a] += double(gy) * double(change);
    }
  }
}

template <class Pixel, class Real, int Rank, int Taps>
KERNEL_FITTING(Rank* Taps == 4 ? 2 : 1)
differentiate_coords(ARGUMENT PointPlan plan, ARGUMENT PointCall call,
                     const char* __restrict__ image, const char* __restrict__ values,
                     const Real* __restrict__ table, char* __restrict__ gradient,
                     i64 gradient_size) {
  using V = Variant<Pixel, Real, Rank, Taps>;
  const Share<V> share(plan, call);
  const int rank = V::rank(plan.rule);
  for (i64 round = 0; round < plan.rounds; ++round) {
    const i64 number = share.number(round);
    double slope[3] = {};
    if (number < plan.point_count) {
      const Point point = share.point(number);
      if (point.is_defined) add_slopes(share, point, image, values, table, slope);
    }
#pragma unroll
    for (int a = 0; a < rank; ++a) {
      double sum = sum_lanes(slope[a], share.lanes);
      if (number >= plan.point_count || share.first_channel) continue;
      i64 element = a * plan.point_count + number;
      if (call.is_grid) {
        sum *= call.grid_scale[a];
        element = (share.item * plan.point_count + number) * rank + rank - 1 - a;
      }
      char* address = gradient + element * gradient_size;
      gradient_size == 4 ? write(address, float(sum)) : write(address, sum);
    }
  }
}

// Each block writes one matrix of partial sums.
template <class Pixel, class Real, int Rank, int Taps>
KERNEL_FITTING(1)
differentiate_matrix(ARGUMENT PointPlan plan, ARGUMENT PointCall call,
                     const char* __restrict__ image, const char* __restrict__ values,
                     const Real* __restrict__ table, double* __restrict__ partial) {
  using V = Variant<Pixel, Real, Rank, Taps>;
  constexpr int kSide = V::kAxes + 1;  // the last row and column are the projective and constant
  const Share<V> share(plan, call);
  double sums[kSide * kSide] = {};
  for (i64 round = 0; round < plan.rounds && share.number(round) < plan.point_count; ++round) {
    const Point point = share.point(share.number(round));
    if (!point.is_defined || point.denominator == 0) continue;
    double slope[3] = {}, by_row[kSide] = {};
    add_slopes(share, point, image, values, table, slope);
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) {
      if (slope[a] == 0) continue;  // its position may have overflowed
      by_row[a] = share.is_projective() ? slope[a] / point.denominator : slope[a];
      by_row[V::kAxes] -= by_row[a] * point.position[a];
    }
#pragma unroll
    for (int row = 0; row < kSide; ++row) {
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
