// The blocks engine: shift, assemble_2d and their adjoints. Each output is a copy or a zero.

#include "indexing.cuh"
#include "elements.cuh"

constexpr int kShift = 0;
constexpr int kAssemble = 1;
constexpr int kDisassemble = 2;

struct BlockPlan {
  i64 count;  // this and the next three describe the target
  Divisor channels;
  Divisor height;
  Divisor width;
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

INLINE Window window_of(const BlockPlan& plan, i64 plane) {
  const auto [item, channel] = divide(plane, plan.channels);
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
  const i64 h = plan.height.value, w = plan.width.value;
  const i64 dy = clamped((j - plan.down / 2) * plan.dilate[0], -h, h);
  const i64 dx = clamped((i - plan.across.value / 2) * plan.dilate[1], -w, w);
  offset += channel * plan.source[1] - dy * plan.source[2] - dx * plan.source[3];
  return {offset, int(dy), int(least(h + dy, h)), int(dx), int(least(w + dx, w))};
}

template <class Bits>
INLINE u64 pixel_of(const BlockPlan& plan, const char* __restrict__ source, const Window& window,
                    int row, int column) {
  if (row < window.top || row >= window.bottom) return 0;
  if (column < window.left || column >= window.right) return 0;
  i64 offset = window.offset + row * plan.source[2] + column * plan.source[3];
  if (plan.mode == kAssemble) {
    const i64 j = divide(row, plan.tile[0]).quotient, i = divide(column, plan.tile[1]).quotient;
    offset += (j * plan.down + i) * plan.group.value * plan.source[1];
  }
  return fetch<Bits>(source + offset, plan.source_format, plan.target_format);
}

// For a C-ordered target: a thread writes 16 aligned bytes, which may span rows and planes, so
// odd widths and odd shifts cost nothing more.
template <class Bits>
KERNEL_FITTING(4)
move_vectors(ARGUMENT BlockPlan plan, const char* __restrict__ source, Bits* __restrict__ target) {
  constexpr int kRun = 16 / sizeof(Bits);
  const i64 first = thread_number() * kRun;
  if (first >= plan.count) return;
  const int count = int(least<i64>(plan.count - first, kRun));
  const Division line = divide(first, plan.width), plane = divide(line.quotient, plan.height);
  i64 plane_number = plane.quotient;
  int row = int(plane.remainder), column = int(line.remainder);
  Window window = window_of(plan, plane_number);
  Vector<Bits, kRun> run = {};
#pragma unroll
  for (int k = 0; k < kRun; ++k) {
    if (k < count) run.at[k] = Bits(pixel_of<Bits>(plan, source, window, row, column));
    if (k + 1 >= count || ++column < plan.width.value) continue;
    column = 0;
    if (++row < plan.height.value) continue;
    row = 0;
    window = window_of(plan, ++plane_number);
  }
  if (count == kRun) return write(reinterpret_cast<char*>(target + first), run);
#pragma unroll
  for (int k = 0; k < kRun; ++k) {
    if (k < count) target[first + k] = run.at[k];
  }
}

KERNEL move_elements(ARGUMENT BlockPlan plan, const char* __restrict__ source,
                     char* __restrict__ target) {
  if (thread_number() >= plan.count) return;
  const auto [line, column] = divide(thread_number(), plan.width);
  const auto [plane, row] = divide(line, plan.height);
  const auto [item, channel] = divide(plane, plan.channels);
  const i64 offset = item * plan.target[0] + channel * plan.target[1] + row * plan.target[2] +
                     column * plan.target[3];
  const u64 bits = pixel_of<Any>(plan, source, window_of(plan, plane), int(row), int(column));
  deposit<Any>(target + offset, plan.target_format, bits);
}
