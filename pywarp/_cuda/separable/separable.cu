// The separable engine's filters: resizing, its adjoint, and copies that convert. They gather.

#include "common/indexing.cuh"
#include "common/elements.cuh"

constexpr int kTileBytes = 24576;  // more would leave too little first-level cache
constexpr int kTileTaps = 512;     // of all the lines of a tile
constexpr int kBand = 4;           // lines that a thread takes together, as one vector

// Narrow types need no room above their sums.
template <class Source>
constexpr int kRoom = kSame<Source, Any> || sizeof(Source) >= 4 ? kHeadroom : 1;

template <class Real>
struct alignas(2 * sizeof(Real)) Tap {
  int index;
  Real weight;
};

// A resampled dimension of some Dims, in which its source stride is 0.
struct TappedAxis {
  Divisor inner;  // the elements of the dimensions inside it
  Divisor length;
  i64 stride;  // of the source
};

struct TapRange {
  int first;
  int end;
};

// A table starts with each output's TapRange, which counts from the start of the table.
template <class Real>
INLINE TapRange range_of(const Tap<Real>* __restrict__ table, i64 output) {
  const auto range = read<Vector<int, 2>>(reinterpret_cast<const char*>(table) + 8 * output);
  return {range.at[0], range.at[1]};
}

INLINE i64 index_on(const TappedAxis& axis, i64 number) {
  return divide(divide(number, axis.inner).quotient, axis.length).remainder;
}

// A line is one row of the target in any plane. Along it run columns of `channels` elements.
struct LinePlan {
  Dims lines;
  Tiles tiles;
  TappedAxis planes;
  TappedAxis rows;
  i64 source_step;    // between the elements of a source line
  i64 source_length;  // of a source line, in elements
  i64 column_stride;  // of the target
  i64 channel_stride;
  Divisor channels;
  Divisor quads;  // the most groups of four source elements that a line of a tile reads; even
  Divisor width;  // of a tile of the target, in elements
  int line_taps;  // the most source rows that a line reads
  int source_format;
  int target_format;
};

// One source row for each line of a band. A weight of zero stands for none.
template <class Real>
struct BandTap {
  Vector<i64, kBand> offset;
  Vector<Real, kBand> weight;
};

// Where an element of a band lies in shared memory. The gaps keep strides of 2, 4 and 8 from
// falling on the same banks.
INLINE u32 slot_of(u32 element) { return element + element / 8; }

// Lists the source rows of a line, which is number k of its band.
template <class Source, class Real>
INLINE void list_rows(const LinePlan& plan, i64 line, i64 offset,
                      const Tap<Real>* __restrict__ plane_taps,
                      const Tap<Real>* __restrict__ row_taps, BandTap<Real>* listed, int k) {
  const TapRange planes =
      plane_taps ? range_of(plane_taps, index_on(plan.planes, line)) : TapRange{0, 1};
  const TapRange rows = row_taps ? range_of(row_taps, index_on(plan.rows, line)) : TapRange{0, 1};
  int n = 0;
#pragma unroll 1
  for (int p = planes.first; p < planes.end; ++p) {
    const Tap<Real> plane = plane_taps ? plane_taps[p] : Tap<Real>{0, 1};
#pragma unroll 2
    for (int r = rows.first; r < rows.end; ++r, ++n) {
      const Tap<Real> row = row_taps ? row_taps[r] : Tap<Real>{0, 1};
      listed[n].offset.at[k] =
          offset + plane.index * plan.planes.stride + row.index * plan.rows.stride;
      listed[n].weight.at[k] = plane.weight * row.weight * (Real(1) / kRoom<Source>);
    }
  }
#pragma unroll 1
  for (; n < plan.line_taps; ++n) listed[n].weight.at[k] = 0;
}

// Only the general variant takes elements that are not adjacent.
template <class Source>
INLINE i64 step_of(const LinePlan& plan) {
  return kSame<Source, Any> ? plan.source_step : sizeof(Source);
}

// Adds to sums[e].at[k], for element e of line k. With `Whole`, the elements are one aligned
// vector; else there are `count` of them.
template <class Source, bool Whole, class Real>
INLINE void filter_down(const LinePlan& plan, const char* __restrict__ source,
                        const BandTap<Real>* taps, int count, Vector<Real, kBand> (&sums)[4]) {
#pragma unroll 1
  for (int p = 0; p < plan.line_taps; ++p) {
    const BandTap<Real> tap = taps[p];
    Vector<Stored<Source, Real>, 4> quads[kBand] = {};
#pragma unroll
    for (int k = 0; k < kBand; ++k) {
      if constexpr (Whole) {
        if (tap.weight.at[k] != 0) quads[k] = read<Vector<Source, 4>>(source + tap.offset.at[k]);
      } else {
#pragma unroll
        for (int e = 0; e < 4; ++e) {
          if (tap.weight.at[k] == 0 || e >= count) continue;
          const char* address = source + tap.offset.at[k] + e * step_of<Source>(plan);
          quads[k].at[e] = load_stored<Source, Real>(address, plan.source_format);
        }
      }
    }
#pragma unroll
    for (int k = 0; k < kBand; ++k) {
#pragma unroll
      for (int e = 0; e < 4; ++e) sums[e].at[k] += tap.weight.at[k] * widened<Real>(quads[k].at[e]);
    }
  }
}

// Up to three passes in one: across the planes and down the rows into shared memory, then along
// the rows. A null table stands for an axis that is carried through. `windows` has the source
// columns that each tile reads.
template <class Source, class Target, class Real>
KERNEL_FITTING((kSame<Source, Any> || sizeof(Real) == 8 ? 2 : 4))
filter_lines(ARGUMENT LinePlan plan, const char* __restrict__ source, char* __restrict__ target,
             const Tap<Real>* __restrict__ plane_taps, const Tap<Real>* __restrict__ row_taps,
             const Tap<Real>* __restrict__ column_taps, const int* __restrict__ windows,
             i64 vectors) {
  using Band = Vector<Real, kBand>;
  __shared__ Band held[kTileBytes / sizeof(Band) / 8 * 9];
  __shared__ BandTap<Real> listed[kTileTaps / kBand];
  __shared__ Vector<i64, kBand> targets[kThreads / kBand];

  const Tile tile = tile_of(plan.tiles);
  const int bands = (tile.lines + kBand - 1) / kBand, channels = int(plan.channels.value);
  if (threadIdx.x < bands * kBand) {  // copies of the last line fill up its band
    const int band = threadIdx.x / kBand, k = threadIdx.x % kBand;
    const i64 line = tile.first_line + least<int>(threadIdx.x, tile.lines - 1);
    const Location at = locate(plan.lines, line);
    targets[band].at[k] = at.target;
    list_rows<Source>(plan, line, at.source, plane_taps, row_taps, listed + band * plan.line_taps,
                      k);
  }
  const i64 low = column_taps ? windows[2 * tile.across] : tile.first_column;
  const i64 high = column_taps ? windows[2 * tile.across + 1] : tile.first_column + tile.columns;
  const i64 origin = low * channels & ~3ll;
  const int quads = int(high * channels - origin + 3) / 4, pitch = 4 * int(plan.quads.value);
  const int available = int(least<i64>(plan.source_length - origin, 4 * quads));
  source += origin * step_of<Source>(plan);
  __syncthreads();

  for (int i = threadIdx.x; i < bands * int(plan.quads.value); i += kThreads) {
    const auto [band, quad] = divide<int>(i, plan.quads);
    if (quad >= quads) continue;
    const int first = 4 * quad, count = available - first;
    Band sums[4] = {};
    const char* top = source + u32(first) * step_of<Source>(plan);
    const BandTap<Real>* taps = listed + band * plan.line_taps;
    if (!kSame<Source, Any> && vectors && count >= 4) {
      filter_down<Source, !kSame<Source, Any>>(plan, top, taps, 4, sums);
    } else {
      filter_down<Source, false>(plan, top, taps, count, sums);
    }
#pragma unroll
    for (int e = 0; e < 4; ++e) held[slot_of(band * pitch + first) + e] = sums[e];
  }
  __syncthreads();

  // Two bands at once share the cost of finding a column and its taps.
  for (int i = threadIdx.x; i < (bands + 1) / 2 * int(plan.width.value); i += kThreads) {
    const auto [pair, element] = divide<int>(i, plan.width);
    const auto [x, channel] = divide<int>(element, plan.channels);
    if (x >= tile.columns) continue;
    const u32 column = u32(tile.first_column) + x;
    const u32 start = 2 * pair * pitch + channel - u32(origin);
    const bool has_second = 2 * pair + 1 < bands;
    const Band* const from[] = {held, held + has_second * slot_of(pitch)};
    const TapRange range = column_taps ? range_of(column_taps, column) : TapRange{0, 1};
    Band sums[2] = {};
#pragma unroll 1
    for (int p = range.first; p < range.end; ++p) {
      const Tap<Real> tap = column_taps ? column_taps[p] : Tap<Real>{int(column), 1};
#pragma unroll
      for (int b = 0; b < 2; ++b) {
        const Band values = from[b][slot_of(start + u32(tap.index) * channels)];
#pragma unroll
        for (int k = 0; k < kBand; ++k) sums[b].at[k] += tap.weight * values.at[k];
      }
    }
    char* first = target + column * plan.column_stride + u32(channel) * plan.channel_stride;
#pragma unroll
    for (int b = 0; b < 2; ++b) {
      if (b && !has_second) continue;
      const Vector<i64, kBand> offsets = targets[2 * pair + b];
#pragma unroll
      for (int k = 0; k < kBand; ++k) {
        const Real sum =
            kRoom<Source> > 1 ? restored<Real>(sums[b].at[k], kHeadroom) : sums[b].at[k];
        store<Target>(first + offsets.at[k], plan.target_format, sum);
      }
    }
  }
}

struct AxisPlan {
  Dims outputs;
  TappedAxis axis;
  i64 count;
  int lane_bits;  // 2**lane_bits threads share an output's taps
  int source_format;
  int target_format;
};

// One axis of any layout, with any number of taps.
template <class Real>
KERNEL filter_axis(ARGUMENT AxisPlan plan, const char* __restrict__ source,
                   char* __restrict__ target, const Tap<Real>* __restrict__ taps) {
  const i64 number = thread_number() >> plan.lane_bits;
  const int lanes = 1 << plan.lane_bits, lane = threadIdx.x & (lanes - 1);
  const bool active = number < plan.count;
  const Location at = locate(plan.outputs, active ? number : 0);
  const TapRange range = active ? range_of(taps, index_on(plan.axis, number)) : TapRange{};
  Real sum = 0;
  for (int p = range.first + lane; p < range.end; p += lanes) {
    const char* address = source + at.source + taps[p].index * plan.axis.stride;
    sum += taps[p].weight * (Real(1) / kHeadroom) * load<Any, Real>(address, plan.source_format);
  }
  sum = restored<Real>(sum_lanes(sum, lanes), kHeadroom);
  if (active && lane == 0) store<Any>(target + at.target, plan.target_format, sum);
}
