// The blocks engine: shift, assemble_2d and their adjoints. Each output is a copy or a zero.

#include "common/indexing.cuh"
#include "common/elements.cuh"

constexpr int kShift = 0;
constexpr int kAssemble = 1;
constexpr int kDisassemble = 2;

struct BlockPlan {
  Tiles tiles;  // this and the next three describe the target
  Divisor tile_columns;
  Divisor channels;
  Divisor height;
  i64 source[4];  // strides
  i64 target[4];
  Divisor group;   // the channels of a group
  Divisor across;  // the groups in a row of the kernel
  i64 down;
  Divisor tile[2];  // assemble only
  i64 dilate[2];    // shift only
  int mode;
  int source_format;
  int target_format;
};

// The rectangle of a target plane that is copied, and the source offset of the plane's corner.
struct Window {
  i64 offset;
  int top;
  int bottom;
  int left;
  int right;
};

INLINE Window window_of(const BlockPlan& plan, i64 item, i64 channel) {
  const auto [group, member] = divide(channel, plan.group);
  const i64 groups = plan.down * plan.across.value;
  const i64 tile_h = plan.tile[0].value, tile_w = plan.tile[1].value;
  i64 offset = item * plan.source[0];
  if (plan.mode == kAssemble) {
    offset += channel * plan.source[1];
    return {offset, 0, int(plan.down * tile_h), 0, int(plan.down * tile_w)};
  }
  if (plan.mode == kDisassemble) {
    if (group >= groups) return {};
    const auto [j, i] = divide(group, plan.across);
    offset += member * plan.source[1];
    return {offset, int(j * tile_h), int((j + 1) * tile_h), int(i * tile_w), int((i + 1) * tile_w)};
  }
  const i64 direction = group >= groups - 1 ? groups / 2 : group == groups / 2 ? groups - 1 : group;
  const auto [j, i] = divide(direction, plan.across);
  const i64 h = plan.height.value, w = plan.tiles.columns;
  const i64 dy = clamped((j - plan.down / 2) * plan.dilate[0], -h, h);
  const i64 dx = clamped((i - plan.across.value / 2) * plan.dilate[1], -w, w);
  offset += channel * plan.source[1] - dy * plan.source[2] - dx * plan.source[3];
  return {offset, int(dy), int(least(h + dy, h)), int(dx), int(least(w + dx, w))};
}

// Where a row starts in each array, and which of its columns are copied.
struct Line {
  Location start;
  int left;
  int right;
};

INLINE Line line_of(const BlockPlan& plan, i64 number) {
  const auto [plane, row] = divide(number, plan.height);
  const auto [item, channel] = divide(plane, plan.channels);
  const i64 target = item * plan.target[0] + channel * plan.target[1] + row * plan.target[2];
  const Window window = window_of(plan, item, channel);
  if (row < window.top || row >= window.bottom) return {{0, target}, 0, 0};
  i64 source = window.offset + row * plan.source[2];
  if (plan.mode == kAssemble) {
    source += divide(row, plan.tile[0]).quotient * plan.down * plan.group.value * plan.source[1];
  }
  return {{source, target}, window.left, window.right};
}

// Threads run on from one row into the next, so odd widths and odd shifts cost nothing more.
template <class Bits>
KERNEL_FITTING(6)
move(ARGUMENT BlockPlan plan, const char* __restrict__ source, char* __restrict__ target) {
  __shared__ Line lines[kThreads];
  const Tile tile = tile_of(plan.tiles);
  if (threadIdx.x < tile.lines) lines[threadIdx.x] = line_of(plan, tile.first_line + threadIdx.x);
  __syncthreads();
  const i64 next_tile = plan.group.value * plan.source[1];
  const int count = tile.lines * int(plan.tile_columns.value);
  for (int first = threadIdx.x; first < count; first += kInFlight * kThreads) {
    u64 bits[kInFlight];
    char* to[kInFlight];
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      const auto [y, x] = divide<int>(least(first + k * kThreads, count - 1), plan.tile_columns);
      const Line line = lines[y];
      const int column = int(tile.first_column) + least(x, tile.columns - 1);
      const char* from = source + line.start.source + u32(column) * plan.source[3];
      if (plan.mode == kAssemble) {
        from += u32(divide<int>(column, plan.tile[1]).quotient) * next_tile;
      }
      const bool is_copied = column >= line.left && column < line.right;
      bits[k] = is_copied ? fetch<Bits>(from, plan.source_format, plan.target_format) : 0;
      to[k] = target + line.start.target + u32(column) * plan.target[3];
      if (first + k * kThreads >= count || x >= tile.columns) to[k] = nullptr;
    }
#pragma unroll
    for (int k = 0; k < kInFlight; ++k) {
      if (to[k]) deposit<Bits>(to[k], plan.target_format, bits[k]);
    }
  }
}
