// Turning a thread's number into byte offsets, and sums across threads.
//
// Python reads the `constexpr int` constants and the plain structs of these files (kernels.py),
// so a struct that it fills has one field a line.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#define INLINE __device__ __forceinline__
// Told how many blocks must fit an SM, ptxas stops spilling registers in the hope of one more.
#define KERNEL_FITTING(blocks) __global__ void __launch_bounds__(kThreads, blocks)
#define KERNEL KERNEL_FITTING(2)
// Without __grid_constant__, indexing an argument copies it to each thread's stack.
#define ARGUMENT const __grid_constant__

constexpr int kThreads = 256;  // of every block
constexpr int kWarp = 32;
constexpr double kSnap = 1e-9;  // a position this close to an integer is that integer
constexpr int kMaxDims = 33;    // a result's 32 axes, and a complex number's two parts

template <class T>
INLINE T least(T a, T b) {
  return a < b ? a : b;
}

template <class T>
INLINE T clamped(T value, T low, T high) {
  return value < low ? low : least(value, high);
}

INLINE i64 thread_number() { return i64(blockIdx.x) * kThreads + threadIdx.x; }

struct Divisor {
  i64 value;
  u64 reciprocal;  // (2**64 - 1) // value
};

template <class Index>
struct Division {
  Index quotient;
  Index remainder;
};

// A GPU has no integer divider. The product is the quotient or one less, for any n >= 0.
// Where both numbers fit an int, asking for that takes a quarter of the instructions.
template <class Index = i64>
INLINE Division<Index> divide(i64 n, const Divisor& divisor) {
  const Index value = Index(divisor.value);
  const Index quotient = sizeof(Index) == 4 ? __umulhi(u32(n), u32(divisor.reciprocal >> 32))
                                            : __umul64hi(n, divisor.reciprocal);
  const Index remainder = Index(n) - quotient * value;
  if (remainder >= value) return {quotient + 1, remainder - value};
  return {quotient, remainder};
}

struct Dim {
  Divisor length;
  i64 source;  // strides in bytes
  i64 target;
};

struct Dims {
  int count;          // at least 1
  Dim dim[kMaxDims];  // innermost first
};

struct Location {
  i64 source;
  i64 target;
};

INLINE Location locate(const Dims& dims, i64 number) {
  Location at = {0, 0};
#pragma unroll 1
  for (int d = 0; d + 1 < dims.count; ++d) {
    const auto [rest, index] = divide(number, dims.dim[d].length);
    at = {at.source + index * dims.dim[d].source, at.target + index * dims.dim[d].target};
    number = rest;
  }
  const Dim& last = dims.dim[dims.count - 1];
  return {at.source + number * last.source, at.target + number * last.target};
}

// A block takes part of `tile_lines` lines: so part of one large plane, or many small ones alike.
struct Tiles {
  i64 lines;
  i64 columns;
  Divisor across;  // the tiles along a line
  int tile_lines;  // at most kThreads
  int tile_columns;
};

struct Tile {
  i64 first_line;
  i64 first_column;
  int lines;
  int columns;
  int across;  // which tile of its lines this is
};

INLINE Tile tile_of(const Tiles& tiles) {
  const auto [down, across] = divide<int>(blockIdx.x, tiles.across);
  const i64 line = i64(down) * tiles.tile_lines, column = i64(across) * tiles.tile_columns;
  return {line, column, int(least<i64>(tiles.lines - line, tiles.tile_lines)),
          int(least<i64>(tiles.columns - column, tiles.tile_columns)), across};
}

// Sums over aligned groups of `lanes` threads, in a fixed order. The whole warp must call it.
template <class Real>
INLINE Real sum_lanes(Real value, int lanes) {
  for (int step = lanes / 2; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

// Thread k < Count gets the block's sum of values[k], added in a fixed order. Call it once.
template <int Count>
INLINE double sum_block(const double (&values)[Count]) {
  __shared__ double of_warp[kThreads / kWarp][Count];
#pragma unroll
  for (int k = 0; k < Count; ++k) {
    const double sum = sum_lanes(values[k], kWarp);
    if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp][k] = sum;
  }
  __syncthreads();
  double sum = 0;
  if (threadIdx.x < Count) {
    for (int warp = 0; warp < kThreads / kWarp; ++warp) sum += of_warp[warp][threadIdx.x];
  }
  return sum;
}
