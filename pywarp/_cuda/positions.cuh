// Which points and channels a thread takes, and where those points lie.

constexpr double kSnap = 1e-9;

struct PointDim {
  Divisor length;
  i64 values;
  i64 coords[3];
};

// A block takes `rounds` runs of points, in one item and one group of channels. Each point has
// 2**lane_bits neighbouring threads, which take its channels in turn.
struct PointPlan {
  Sampling rule;
  PointDim items;
  PointDim points[kMaxDims];  // innermost first
  Dims channels;              // from the image to the values
  i64 item_stride;            // of the image
  i64 point_count;
  i64 channel_count;
  i64 group_channels;
  Divisor tiles;
  Divisor groups;
  i64 rounds;
  int lane_bits;
  int point_dims;
  int is_complex;
  int image_format;
  int values_format;
  int coords_format[3];
};

// What may change between two calls with one plan.
struct PointCall {
  u64 coords[3];
  double grid_scale[3];
  double grid_offset[3];
  double fill[2];
  u64 fill_bits[2];   // as an element of the values
  u64 blank_bits[2];  // likewise, for a position that is not defined
  double host_matrix[16];
  u64 matrix;  // on the device, or 0 for host_matrix
  i64 matrix_strides[3];
  int matrix_format;
  int matrix_rows;  // 0 where there are coordinates instead
  int is_grid;
};

struct Point {
  double position[3];
  double index[3];     // under a matrix, the output's
  double denominator;  // likewise
  i64 values;          // the offset of its first channel
  bool is_defined;
};

INLINE double snapped(double position) {
  const double whole = rint(position);
  return fabs(position - whole) <= kSnap ? whole : position;
}

// Every thread of the block must construct it.
template <class V>
struct Share {
  const PointPlan& plan;
  const PointCall& call;
  const double* matrix;
  bool matrix_is_finite = true;
  int lanes;
  i64 item;
  i64 first_point;
  i64 first_channel;
  i64 end_channel;

  INLINE Share(const PointPlan& plan, const PointCall& call) : plan(plan), call(call) {
    __shared__ double entries[16];
    const Division tile = divide(blockIdx.x, plan.tiles);
    const Division group = divide(tile.quotient, plan.groups);
    matrix = entries;
    lanes = 1 << plan.lane_bits;
    item = group.quotient;
    first_point = tile.remainder * plan.rounds * (kThreads >> plan.lane_bits);
    first_point += threadIdx.x >> plan.lane_bits;
    first_channel = group.remainder * plan.group_channels;
    end_channel = least(first_channel + plan.group_channels, plan.channel_count);
    first_channel += threadIdx.x & (lanes - 1);
    if (!call.matrix_rows) return;

    const int columns = V::rank(plan.rule) + 1, k = threadIdx.x;
    bool is_bad = false;
    if (k < call.matrix_rows * columns) {
      entries[k] = call.matrix ? device_entry(k / columns, k % columns) : call.host_matrix[k];
      is_bad = !is_finite(entries[k]);
    }
    matrix_is_finite = !__syncthreads_or(is_bad);
  }

  INLINE double device_entry(int row, int column) const {
    const i64* strides = call.matrix_strides;
    const i64 offset = item * strides[0] + row * strides[1] + column * strides[2];
    return load<Any, double>(reinterpret_cast<const char*>(call.matrix) + offset,
                             call.matrix_format);
  }

  INLINE i64 number(i64 round) const { return first_point + round * (kThreads >> plan.lane_bits); }

  INLINE bool is_projective() const { return call.matrix_rows > V::rank(plan.rule); }

  // Which half of a complex number a channel is.
  INLINE int part(i64 channel) const { return int(channel) & plan.is_complex; }

  INLINE Point point(i64 number) const {
    Point point = {};
    point.values = item * plan.items.values;
    if (call.matrix_rows) {
      transform(number, point);
    } else {
      look_up(number, point);
    }
    point.is_defined = matrix_is_finite;
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) point.is_defined &= is_defined(plan.rule, point.position[a]);
    return point;
  }

  INLINE void look_up(i64 number, Point& point) const {
    i64 offset[V::kAxes];
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) offset[a] = item * plan.items.coords[a];
#pragma unroll 1
    for (int d = 0; d < plan.point_dims; ++d) {
      const PointDim& dim = plan.points[d];
      const Division split =
          d + 1 < plan.point_dims ? divide(number, dim.length) : Division{0, number};
      point.values += split.remainder * dim.values;
#pragma unroll
      for (int a = 0; a < V::kAxes; ++a) offset[a] += split.remainder * dim.coords[a];
      number = split.quotient;
    }
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) {
      if (a >= V::rank(plan.rule)) continue;
      const char* address = reinterpret_cast<const char*>(call.coords[a]) + offset[a];
      double value = load<Any, double>(address, plan.coords_format[a]);
      if (call.is_grid && is_finite(value)) {  // a scale of 0 must not turn inf into NaN
        value = snapped(__dadd_rn(__dmul_rn(value + 1, call.grid_scale[a]), call.grid_offset[a]));
      }
      point.position[a] = value;
    }
  }

  // Unfused, so that nearest indices are those of the CPU.
  INLINE double row_times(int row, const double (&index)[3]) const {
    const int rank = V::rank(plan.rule);
    const double* m = matrix + row * (rank + 1);
    double sum = __dadd_rn(__dmul_rn(m[0], index[0]), __dmul_rn(m[1], index[1]));
    if (rank == 3) sum = __dadd_rn(sum, __dmul_rn(m[2], index[2]));
    return __dadd_rn(sum, m[rank]);
  }

  INLINE void transform(i64 number, Point& point) const {
    const int rank = V::rank(plan.rule);
#pragma unroll
    for (int a = V::kAxes - 1; a >= 0; --a) {
      if (a >= rank) continue;
      const PointDim& dim = plan.points[rank - 1 - a];
      const Division split = a ? divide(number, dim.length) : Division{0, number};
      point.index[a] = int(split.remainder);
      point.values += split.remainder * dim.values;
      number = split.quotient;
    }
    point.denominator = is_projective() ? row_times(rank, point.index) : 1;
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) {
      if (a >= rank) continue;
      double value = row_times(a, point.index);
      if (is_projective()) value = point.denominator != 0 ? value / point.denominator : infinity();
      point.position[a] = snapped(value);
    }
  }
};
