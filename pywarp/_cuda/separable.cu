// The separable engine: resizing, its adjoint, and copies that convert. All of them gather.

#include "indexing.cuh"
#include "elements.cuh"

constexpr int kTileBytes = 24576;  // so that registers, not this, limit the blocks on an SM
constexpr int kMostLines = 128;
constexpr int kLinesAtOnce = 4;  // they share each horizontal tap, and overlap their latencies

template <class Real>
struct alignas(2 * sizeof(Real)) Tap {
  int index;
  Real weight;
};

// A line is one row of the target in any plane, so a block takes part of a large plane or many
// small ones alike. Along it run `columns` pixels of `channels` elements.
struct LinePlan {
  Dims lines;
  i64 line_count;
  i64 row_stride;     // of the source, along the tapped dimension of `lines`
  i64 source_step;    // between the elements of a source line
  i64 source_length;  // of a source line, in elements
  i64 columns;
  i64 column_stride;  // of the target
  i64 channel_stride;
  Divisor tiles;  // along a line
  int channels;
  int tile_lines;
  int tile_columns;
  int source_format;
  int target_format;
};

struct Line {
  i64 source;
  i64 target;
  int first_tap;
  int end_tap;
};

// Four neighbouring elements of a line, filtered vertically.
template <class Source, class Real>
INLINE Vector<Real, 4> filter_down(const LinePlan& plan, const char* __restrict__ source,
                                   const Line& line, const Tap<Real>* __restrict__ taps,
                                   i64 element, bool vectors) {
  Vector<Real, 4> sum = {};
  const char* top = source + line.source + element * plan.source_step;
  const int count = int(least<i64>(plan.source_length - element, 4));
  if constexpr (!kSame<Source, Any>) {
    if (vectors && count == 4) {
#pragma unroll 4
      for (int p = line.first_tap; p < line.end_tap; ++p) {
        const Tap<Real> tap = taps ? taps[p] : Tap<Real>{0, 1};
        const auto quad = read<Vector<Source, 4>>(top + tap.index * plan.row_stride);
#pragma unroll
        for (int k = 0; k < 4; ++k) sum.at[k] += tap.weight * widened<Real>(quad.at[k]);
      }
      return sum;
    }
  }
  for (int p = line.first_tap; p < line.end_tap; ++p) {
    const Tap<Real> tap = taps ? taps[p] : Tap<Real>{0, 1};
    const char* row = top + tap.index * plan.row_stride;
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (k >= count) continue;
      sum.at[k] += tap.weight * load<Source, Real>(row + k * plan.source_step, plan.source_format);
    }
  }
  return sum;
}

// Two passes in one: down the rows into shared memory, then along them. Either table may be null,
// for an axis that is carried through. `windows` has the source columns that each tile reads.
template <class Source, class Target, class Real>
KERNEL_FITTING((kSame<Source, Half> ? 3 : 4))
filter_lines(ARGUMENT LinePlan plan, const char* __restrict__ source, char* __restrict__ target,
             const Tap<Real>* __restrict__ row_taps, const int* __restrict__ row_begin,
             const Tap<Real>* __restrict__ column_taps, const int* __restrict__ column_begin,
             const int* __restrict__ windows, i64 vectors) {
  __shared__ Vector<Real, 4> tile[kTileBytes / sizeof(Vector<Real, 4>)];
  __shared__ Line lines[kMostLines];

  const Division block = divide(blockIdx.x, plan.tiles);
  const i64 first_line = block.quotient * plan.tile_lines;
  const u32 height = u32(least<i64>(plan.line_count - first_line, plan.tile_lines));
  if (threadIdx.x < height) {
    const Location at = locate(plan.lines, first_line + threadIdx.x);
    lines[threadIdx.x] = {at.source, at.target, row_taps ? row_begin[at.row] : 0,
                          row_taps ? row_begin[at.row + 1] : 1};
  }
  const i64 first_column = block.remainder * plan.tile_columns;
  const u32 columns = u32(least<i64>(plan.columns - first_column, plan.tile_columns));
  const i64 low = column_taps ? windows[2 * block.remainder] : first_column;
  const i64 high = column_taps ? windows[2 * block.remainder + 1] : first_column + columns;
  const i64 origin = low * plan.channels & ~3ll;
  const u32 quads = u32(high * plan.channels - origin + 3) / 4;
  __syncthreads();

  for (u32 i = threadIdx.x; i < height * quads; i += kThreads) {
    const i64 element = origin + i % quads * 4;
    tile[i] = filter_down<Source>(plan, source, lines[i / quads], row_taps, element, vectors);
  }
  __syncthreads();

  const u32 width = columns * plan.channels;
  const u32 bands = (height + kLinesAtOnce - 1) / kLinesAtOnce;
  const int pitch = 4 * quads;
  for (u32 i = threadIdx.x; i < bands * width; i += kThreads) {
    const u32 top = i / width * kLinesAtOnce;
    const u32 channel = i % width % plan.channels;
    const i64 column = first_column + i % width / plan.channels;
    const Real* band = reinterpret_cast<const Real*>(tile) + top * pitch + channel;
    const int end_tap = column_taps ? column_begin[column + 1] : 1;
    Real sums[kLinesAtOnce] = {};
    for (int p = column_taps ? column_begin[column] : 0; p < end_tap; ++p) {
      const Tap<Real> tap = column_taps ? column_taps[p] : Tap<Real>{0, 1};
      const int element = int((column_taps ? tap.index : column) * plan.channels - origin);
#pragma unroll
      for (int k = 0; k < kLinesAtOnce; ++k) sums[k] += tap.weight * band[k * pitch + element];
    }
    const i64 offset = column * plan.column_stride + channel * plan.channel_stride;
#pragma unroll
    for (int k = 0; k < kLinesAtOnce; ++k) {
      if (top + k >= height) continue;
      store<Target>(target + lines[top + k].target + offset, plan.target_format, sums[k]);
    }
  }
}

struct AxisPlan {
  Dims outputs;
  i64 count;
  int lane_bits;  // 2**lane_bits threads share an output's taps
  int source_format;
  int target_format;
};

// One axis of any layout, with any number of taps.
template <class Real>
KERNEL filter_axis(ARGUMENT AxisPlan plan, const char* __restrict__ source,
                   char* __restrict__ target, const Tap<Real>* __restrict__ taps,
                   const int* __restrict__ begin) {
  const i64 number = thread_number() >> plan.lane_bits;
  const int lanes = 1 << plan.lane_bits, lane = threadIdx.x & (lanes - 1);
  const bool active = number < plan.count;
  const Location at = locate(plan.outputs, active ? number : 0);
  const i64 stride = plan.outputs.dim[plan.outputs.tapped].source;
  const int end = active ? begin[at.row + 1] : 0;
  Real sum = 0;
  for (int p = begin[at.row] + lane; p < end; p += lanes) {
    const Tap<Real> tap = taps[p];
    sum +=
        tap.weight * load<Any, Real>(source + at.source + tap.index * stride, plan.source_format);
  }
  sum = sum_lanes(sum, lanes);
  if (active && lane == 0) store<Any>(target + at.target, plan.target_format, sum);
}

// The first `inner` dimensions make a line of `width` elements, and the others count the lines.
struct PickPlan {
  Dims dims;
  i64 table[kMaxDims];  // where each dimension's indices start, or -1
  i64 line_count;
  i64 width;
  Divisor tiles;  // along a line
  int inner;
  int width_bits;  // a tile is 2**width_bits elements wide
  int tile_lines;
  int source_format;
  int target_format;
};

INLINE Location locate_pick(const PickPlan& plan, const int* __restrict__ indices, int first,
                            int end, i64 number) {
  Location at = {0, 0, 0};
#pragma unroll 1
  for (int d = first; d < end; ++d) {
    const Dim& dim = plan.dims.dim[d];
    const Division split = divide(number, dim.length);
    const i64 index = split.remainder;
    at.source += (plan.table[d] < 0 ? index : indices[plan.table[d] + index]) * dim.source;
    at.target += index * dim.target;
    number = split.quotient;
  }
  return at;
}

// Copies exactly. A thread finds its place along the line once, and takes it from many lines.
template <class Bits>
KERNEL_FITTING(4)
pick(ARGUMENT PickPlan plan, const char* __restrict__ source, char* __restrict__ target,
     const int* __restrict__ indices) {
  __shared__ Location lines[kMostLines];
  const Division block = divide(blockIdx.x, plan.tiles);
  const i64 first_line = block.quotient * plan.tile_lines;
  const u32 height = u32(least<i64>(plan.line_count - first_line, plan.tile_lines));
  if (threadIdx.x < height) {
    const i64 line = first_line + threadIdx.x;
    lines[threadIdx.x] = locate_pick(plan, indices, plan.inner, plan.dims.count, line);
  }
  __syncthreads();
  const u32 across = threadIdx.x & ((1 << plan.width_bits) - 1);
  const i64 element = (block.remainder << plan.width_bits) + across;
  if (element >= plan.width) return;
  const Location at = locate_pick(plan, indices, 0, plan.inner, element);
#pragma unroll 4
  for (u32 k = threadIdx.x >> plan.width_bits; k < height; k += kThreads >> plan.width_bits) {
    const char* from = source + lines[k].source + at.source;
    const u64 bits = fetch<Bits>(from, plan.source_format, plan.target_format);
    deposit<Bits>(target + lines[k].target + at.target, plan.target_format, bits);
  }
}
