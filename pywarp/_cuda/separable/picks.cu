// The separable engine's exact copies: nearest, and changes of layout or dtype.

#include "common/indexing.cuh"
#include "common/elements.cuh"

// The first `inner` dimensions make the columns of a line, and the others count the lines.
struct PickPlan {
  Dims dims;
  Tiles tiles;
  i64 table[kMaxDims];  // where each dimension's indices start, or -1
  int inner;
  int column_bits;  // a tile has 2**column_bits columns
  int source_format;
  int target_format;
};

INLINE Location locate_pick(const PickPlan& plan, const int* __restrict__ indices, int first,
                            int end, i64 number) {
  Location at = {0, 0};
#pragma unroll 1
  for (int d = first; d < end; ++d) {
    const Dim& dim = plan.dims.dim[d];
    const auto [rest, index] = divide(number, dim.length);
    at.source += (plan.table[d] < 0 ? index : indices[plan.table[d] + index]) * dim.source;
    at.target += index * dim.target;
    number = rest;
  }
  return at;
}

// A thread finds its place along the line once, and takes it from many lines.
template <class Bits>
KERNEL_FITTING(6)
pick(ARGUMENT PickPlan plan, const char* __restrict__ source, char* __restrict__ target,
     const int* __restrict__ indices) {
  __shared__ Location lines[kThreads];
  const Tile tile = tile_of(plan.tiles);
  if (threadIdx.x < tile.lines) {
    const i64 line = tile.first_line + threadIdx.x;
    lines[threadIdx.x] = locate_pick(plan, indices, plan.inner, plan.dims.count, line);
  }
  const int x = threadIdx.x & ((1 << plan.column_bits) - 1), step = kThreads >> plan.column_bits;
  const i64 column = tile.first_column + least(x, tile.columns - 1);
  const Location at = locate_pick(plan, indices, 0, plan.inner, column);
  __syncthreads();
  if (x >= tile.columns) return;
  for (int first = threadIdx.x >> plan.column_bits; first < tile.lines; first += kInFlight * step) {
    u64 bits[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const char* from = source + at.source + lines[least(first + k * step, tile.lines - 1)].source;
      bits[k] = fetch<Bits>(from, plan.source_format, plan.target_format);
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const int y = first + k * step;
      if (y >= tile.lines) continue;
      deposit<Bits>(target + at.target + lines[y].target, plan.target_format, bits[k]);
    }
  }
}
