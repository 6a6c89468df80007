// Which points and channels a thread takes, and where those points lie.

struct PointDim {
  Divisor length;
  i64 values;
  i64 coords[3];
};

// A block takes a tile of points, in one item and one group of channels. The tile is `rounds`
// patches, and each point of a patch has 2**lane_bits neighbouring threads, which take its channels
// in turn. Neighbouring lines read the same pixels, so a patch has several.
struct PointPlan {
  Sampling rule;
  PointDim items;
  PointDim points[kMaxDims];  // the columns, then at least one that counts lines
  Tiles tiles;
  Divisor tiles_down;
  Dim run;          // the innermost channels, from the image to the values
  Dims runs;        // the others
  Divisor groups;   // of a run
  Divisor shares;   // of the runs: one for each, or else one for all
  i64 run_count;    // of a share
  Location turn;    // from one of a thread's channels to its next
  i64 item_stride;  // of the image
  i64 group_channels;
  int rounds;
  int round_lines;  // how far each patch lies from the one before
  int round_columns;
  int column_bits;  // a patch has 2**column_bits columns
  int lane_bits;
  int point_dims;
  int image_format;
  int values_format;
  int coords_format[3];
};

struct Fill {
  double value;
  u64 bits;  // as an element of the values
};

// What may change between two calls with one plan.
struct PointCall {
  u64 coords[3];
  double grid_scale[3];  // never 0, which would turn inf into NaN
  double grid_slope[3];  // the true scale
  double grid_offset[3];
  double lead[3];  // what is added to the output's index, under a matrix
  Fill fills[2];   // of even and odd channels
  u64 colours;     // 0, or the Fill of each channel, counted through all items
  u64 blank_bits;  // for a position that is not defined, unless it gets the fill
  int fills_undefined;
  double host_matrix[16];
  u64 matrix;  // on the device, or 0 for host_matrix
  i64 matrix_strides[3];
  int matrix_format;
  int matrix_rows;  // 0 if there is none
  int is_grid;
  int is_field;          // which `coords` then holds
  int has_float_coords;  // all are float32, aligned and native
};

struct Point {
  double position[3];
  double index[3];     // what a matrix takes: the output's, plus any field
  double denominator;  // likewise
  i64 values;          // the offset of its first channel
};

// Every thread of the block must construct it.
template <class V>
struct Share {
  using Index = typename V::Index;
  static constexpr int kPointDims = sizeof(Index) == 4 ? 3 : kMaxDims;

  const PointPlan& plan;
  const PointCall& call;
  const double* matrix;  // all NaN unless all finite; then whether its last row divides
  const u64* coords;     // of the item
  int item;
  Index line;
  Index column;
  Location first_channel;  // the offsets of this thread's
  i64 first_number;        // and its number
  Index turns;             // how many channels of a run it takes

  INLINE Share(const PointPlan& plan, const PointCall& call) : plan(plan), call(call) {
    __shared__ double entries[17];
    __shared__ u64 starts[3];
    matrix = entries;
    coords = starts;
    const auto across = divide<int>(blockIdx.x, plan.tiles.across);
    const auto down = divide<int>(across.quotient, plan.tiles_down);
    const auto group = divide<int>(down.quotient, plan.groups);
    const auto share = divide<int>(group.quotient, plan.shares);
    const int patch = threadIdx.x >> plan.lane_bits, k = threadIdx.x;
    item = share.quotient;
    line = Index(down.remainder) * plan.tiles.tile_lines + (patch >> plan.column_bits);
    column = Index(across.remainder) * plan.tiles.tile_columns;
    column += patch & ((1 << plan.column_bits) - 1);

    const Index first = group.remainder * Index(plan.group_channels);
    const Index count = least(Index(plan.group_channels), Index(plan.run.length.value) - first);
    const Location run = share.remainder ? locate(plan.runs, share.remainder) : Location{};
    turns = (count - lane() + lanes() - 1) >> plan.lane_bits;
    first_channel = {run.source + item * plan.item_stride + (first + lane()) * plan.run.source,
                     run.target + item * plan.items.values + (first + lane()) * plan.run.target};
    first_number =
        (i64(item) * plan.shares.value * plan.run_count + share.remainder) * plan.run.length.value +
        first + lane();

    if (call.matrix_rows) {
      const int columns = V::rank(plan.rule) + 1;
      double entry = 0;
      if (k < call.matrix_rows * columns) {
        entry = call.matrix ? device_entry(k / columns, k % columns) : call.host_matrix[k];
      }
      if (call.matrix && __syncthreads_or(!is_finite(entry))) entry = not_a_number();
      if (k < 16) entries[k] = entry;
      const int place = k - (columns - 1) * columns;  // in that row
      const bool divides =
          is_projective() && __syncthreads_or(place >= 0 && entry != (place == columns - 1));
      if (k == 0) entries[16] = divides;
    }
    if (k < 3) starts[k] = call.coords[k] + item * plan.items.coords[k];
    __syncthreads();
  }

  INLINE double device_entry(int row, int column) const {
    const i64* strides = call.matrix_strides;
    const i64 offset = item * strides[0] + row * strides[1] + column * strides[2];
    return load<Any, double>(reinterpret_cast<const char*>(call.matrix) + offset,
                             call.matrix_format);
  }

  INLINE int lanes() const { return 1 << plan.lane_bits; }

  INLINE int lane() const { return threadIdx.x & (lanes() - 1); }

  INLINE bool has_point() const {
    return line < Index(plan.tiles.lines) && column < Index(plan.tiles.columns);
  }

  INLINE void next_round() {
    line += plan.round_lines;
    column += plan.round_columns;
  }

  INLINE bool is_projective() const { return call.matrix_rows > V::rank(plan.rule); }

  INLINE Point point() const {
    Point point = {};
    if (!call.matrix_rows || call.is_field) look_up(point);
    if (call.matrix_rows || call.is_field) find_index(point);
    if (call.matrix_rows) transform(point);
    return point;
  }

  static INLINE i64 times(Index index, i64 stride) { return i64(index) * Index(stride); }

  INLINE void look_up(Point& point) const {
    const char* address[V::kAxes];
    auto add = [&](const PointDim& dim, Index index) {
      point.values += times(index, dim.values);
#pragma unroll
      for (int a = 0; a < V::kAxes; ++a) address[a] += times(index, dim.coords[a]);
    };
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) address[a] = reinterpret_cast<const char*>(coords[a]);
    add(plan.points[0], column);
    Index rest = line;
    for (int d = 1; d < kPointDims; ++d) {
      if (d + 1 == kPointDims || d + 1 == plan.point_dims) {
        add(plan.points[d], rest);
        break;
      }
      const auto split = divide<Index>(rest, plan.points[d].length);
      add(plan.points[d], split.remainder);
      rest = split.quotient;
    }
    if (call.has_float_coords) {
      float values[V::kAxes] = {};
#pragma unroll
      for (int a = 0; a < V::rank(plan.rule); ++a) values[a] = read_only<float>(address[a]);
#pragma unroll
      for (int a = 0; a < V::kAxes; ++a) point.position[a] = to_double(values[a]);
    } else {
#pragma unroll
      for (int a = 0; a < V::rank(plan.rule); ++a) {
        point.position[a] = load<Any, double>(address[a], plan.coords_format[a]);
      }
    }
    if (!call.is_grid) return;
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) {
      const double scaled = __dmul_rn(point.position[a] + 1, call.grid_scale[a]);
      point.position[a] = __dadd_rn(scaled, call.grid_offset[a]);
    }
  }

  // Unfused, so that nearest indices are those of the CPU.
  INLINE double row_times(int row, const double (&index)[3]) const {
    const int rank = V::rank(plan.rule);
    const double* m = matrix + row * (rank + 1);
    double sum = __dmul_rn(m[0], index[0]);
    if (!plan.rule.snap) sum = __dadd_rn(m[rank], sum);
    if (rank > 1) sum = __dadd_rn(sum, __dmul_rn(m[1], index[1]));
    if (rank > 2) sum = __dadd_rn(sum, __dmul_rn(m[2], index[2]));
    return plan.rule.snap ? __dadd_rn(sum, m[rank]) : sum;
  }

  INLINE void find_index(Point& point) const {
    const int rank = V::rank(plan.rule);
    Index row = line;
    point.values = times(column, plan.points[0].values);
    if (rank == 3) {
      const auto split = divide<Index>(line, plan.points[1].length);
      row = split.remainder;
      point.values += times(split.quotient, plan.points[2].values);
      point.index[0] = int(split.quotient);
      point.index[1] = int(row);
      point.index[2] = int(column);
    } else {
      point.index[0] = int(rank == 2 ? row : column);
      point.index[1] = int(column);
    }
#pragma unroll
    for (int a = 0; a < rank; ++a) {
      point.position[a] = point.index[a] += call.is_field ? point.position[a] : call.lead[a];
    }
    point.values += times(row, plan.points[1].values);
  }

  // From slopes by the position to those by each row of the matrix; the last is the denominator's.
  INLINE void slopes_by_rows(const Point& point, const double (&slope)[3],
                             double (&by_row)[V::kAxes + 1]) const {
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) {
      if (slope[a] == 0 || point.denominator == 0) continue;  // its position may have overflowed
      by_row[a] = point.denominator != 1 ? slope[a] / point.denominator : slope[a];
      by_row[V::kAxes] -= by_row[a] * point.position[a];
    }
  }

  // And on to those by the field.
  INLINE void turn_slopes(double (&slope)[3]) const {
    const int rank = V::rank(plan.rule);
    double by_row[V::kAxes + 1] = {};
    slopes_by_rows(point(), slope, by_row);
#pragma unroll
    for (int k = 0; k < rank; ++k) {
      auto term = [&](int row, double by) {
        const double entry = matrix[row * (rank + 1) + k];
        return entry != 0 && by != 0 ? entry * by : 0;
      };
      slope[k] = is_projective() ? term(rank, by_row[V::kAxes]) : 0;
#pragma unroll
      for (int a = 0; a < rank; ++a) slope[k] += term(a, by_row[a]);
    }
  }

  INLINE void transform(Point& point) const {
    const int rank = V::rank(plan.rule);
#pragma unroll
    for (int a = 0; a < rank; ++a) point.position[a] = row_times(a, point.index);
    point.denominator = 1;
    if (matrix[16] != 0) {
      point.denominator = row_times(rank, point.index);
#pragma unroll
      for (int a = 0; a < rank; ++a) {
        point.position[a] =
            point.denominator != 0 ? point.position[a] / point.denominator : infinity();
      }
    }
#pragma unroll
    for (int a = 0; a < rank; ++a) {
      constexpr double kRounder = 0x1.8p51;  // adding this rounds to a multiple of 0.5
      const double half = __dadd_rn(point.position[a], kRounder) - kRounder;
      if (fabs(point.position[a] - half) <= plan.rule.snap) point.position[a] = half;
    }
  }
};

// Steps through a thread's channels at one point.
template <class V, class Image, class Values>
struct Channels {
  const PointPlan& plan;
  const PointCall& call;
  Image* image;
  Values* values;
  typename V::Index left;
  i64 number;

  INLINE Channels(const Share<V>& share, const Point& point, Image* image, Values* values)
      : plan(share.plan),
        call(share.call),
        image(image),
        values(values + point.values),
        left(share.turns),
        number(share.first_number) {}

  // Only the general variants are given fills that differ.
  INLINE Fill fill() const {
    if (V::kIsUnrolled) return call.fills[0];
    return call.colours ? reinterpret_cast<const Fill*>(call.colours)[number]
                        : call.fills[number & 1];
  }

  INLINE void next() {
    image += plan.turn.source;
    values += plan.turn.target;
    number += 1 << plan.lane_bits;
    --left;
  }
};
