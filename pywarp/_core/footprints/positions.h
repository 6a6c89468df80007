// Where an output and its neighbours lie, by the rules of Positions in _core/specs.py.

namespace footprints {

constexpr double kNoise = 1e-9;  // SNAP

// Padded to three axes. All NaN unless all finite.
struct Matrix {
  double entry[4][4];
  bool divides;
};

OUTLINE Matrix matrix_at(const Plan& plan, const Point& point) {
  Matrix matrix = {};
  const int first = 3 - plan.rank;
  bool is_finite = true;
  for (int row = 0; row < plan.matrix_rows; ++row) {
    for (int k = 0; k <= plan.rank; ++k) {
      const i64 offset = row * plan.matrix_stride[0] + k * plan.matrix_stride[1];
      const double entry = load_number(point.at[kMatrix] + offset, plan.format[kMatrix]);
      matrix.entry[first + row][first + k] = entry;
      matrix.divides |= row == plan.rank && entry != (k == row);
      is_finite &= is_number(entry);
    }
  }
  for (int row = 0; row < 4 && !is_finite; ++row) matrix.entry[row][3] = not_a_number();
  return matrix;
}

INLINE double snapped(double position, double unit) {
  const double rounder = 0x1.8p52 * unit;  // adding this rounds to a multiple of the unit
  const double multiple = (position + rounder) - rounder;
  return fabs(position - multiple) <= kNoise ? multiple : position;
}

struct Position {
  double on[3];
  double denominator;
};

INLINE Position mapped(const Plan& plan, const Matrix& matrix, const double (&index)[3]) {
  auto row = [&](int a) {
    const double* m = matrix.entry[a];
    return ((times(m[0], index[0]) + times(m[1], index[1])) + times(m[2], index[2])) + m[3];
  };
  Position position = {{0, 0, 0}, matrix.divides ? row(3) : 1};
  for (int a = 0; a < 3; ++a) {
    if (a < 3 - plan.rank) continue;
    double own = row(a);
    if (matrix.divides) own = position.denominator != 0 ? own / position.denominator : infinity();
    position.on[a] = snapped(own, 0.5);
  }
  return position;
}

// Of the output that is `z`, `y` and `x` steps from a point.
INLINE Position position_of(const Plan& plan, const Matrix& matrix, const Point& point, int z,
                            int y, int x) {
  double own[] = {double(point.index[0] + z), double(point.index[1] + y),
                  double(point.index[2] + x)};
  const Extent* dim = plan.dim + plan.dims - 3;
  for (int a = 0; a < 3 && plan.source != kMapped; ++a) {
    if (a < 3 - plan.rank) {
      own[a] = 0;
      continue;
    }
    const int k = kCoords + a;
    const i64 offset = z * dim[0].stride[k] + y * dim[1].stride[k] + x * dim[2].stride[k];
    const double value = load_number(point.at[k] + offset, plan.format[k]);
    own[a] = plan.source == kField ? own[a] + value : value;
  }
  return plan.matrix_rows ? mapped(plan, matrix, own) : Position{{own[0], own[1], own[2]}, 1};
}

// Moved by whole periods, to within half of one from its neighbour.
INLINE double unwrapped(const Side& side, double position, double neighbour) {
  const double period = double(side.period);
  if (side.boundary != kWrap || !(fabs(position - neighbour) > period / 2)) return position;
  return position - period * rint((position - neighbour) / period);
}

// jacobian[a][k] is the slope of the position on axis `a` by the output's index on axis `k`.
INLINE void find_jacobian(const Plan& plan, const Matrix& matrix, const Point& point,
                          const Position& centre, double (&jacobian)[3][3]) {
  for (int k = 3 - plan.rank; k < 3; ++k) {
    if (plan.source == kMapped) {
      for (int a = 3 - plan.rank; a < 3; ++a) {
        const double bend = matrix.divides ? centre.on[a] * matrix.entry[3][k] : 0;
        jacobian[a][k] = (matrix.entry[a][k] - bend) / centre.denominator;
      }
      continue;
    }
    const int back = point.index[k] > 0;
    const int on = point.index[k] + 1 < plan.dim[plan.dims - 3 + k].length;
    for (int step = -back; step <= on; ++step) {
      if (!step) continue;
      const Position next =
          position_of(plan, matrix, point, step * (k == 0), step * (k == 1), step * (k == 2));
      for (int a = 3 - plan.rank; a < 3; ++a) {
        const double change = unwrapped(plan.side[a], next.on[a], centre.on[a]) - centre.on[a];
        jacobian[a][k] += step * change / (back + on);
      }
    }
  }
}

// The corners of a pixel in turn, as steps of one from its top left.
INLINE int corner_row(int k) { return k >> 1; }
INLINE int corner_column(int k) { return (k ^ k >> 1) & 1; }

// Each corner is the mean of the four positions around it. False if they span a horizon.
OUTLINE bool average_corners(const Plan& plan, const Matrix& matrix, const Point& point,
                             const Position& centre, double (&corner)[2][4]) {
  double near[2][3][3];
  bool has[2][3], is_whole = true;
  for (int a = 0; a < 2; ++a) {
    has[a][0] = point.index[1 + a] > 0, has[a][1] = true;
    has[a][2] = point.index[1 + a] + 1 < plan.dim[plan.dims - 2 + a].length;
  }
  for (int turn = 0; turn < 9; ++turn) {  // the middle of each row first, and the middle row first
    const int y = (turn / 3 + 1) % 3, x = (turn + 1) % 3;
    if (!has[0][y] || !has[1][x]) continue;
    const Position own = turn ? position_of(plan, matrix, point, 0, y - 1, x - 1) : centre;
    is_whole &= (own.denominator > 0) == (centre.denominator > 0);
    for (int a = 0; a < 2; ++a) {
      const double neighbour = x == 1 ? centre.on[1 + a] : near[a][y][1];
      near[a][y][x] = unwrapped(plan.side[1 + a], own.on[1 + a], neighbour);
    }
  }
  for (int a = 0; a < 2; ++a) {
    auto& p = near[a];
    for (int y = 0; y < 3; ++y) {
      for (int x = 0; x < 3; x += 2) {
        if (has[0][y] && !has[1][x]) p[y][x] = 2 * p[y][1] - p[y][2 - x];
      }
    }
    for (int y = 0; y < 3; y += 2) {
      for (int x = 0; x < 3 && !has[0][y]; ++x) {
        p[y][x] = plan.rank == 1 ? p[1][x] : 2 * p[1][x] - p[2 - y][x];
      }
    }
    for (int k = 0; k < 4; ++k) {
      const int y = corner_row(k), x = corner_column(k);
      corner[a][k] = snapped(((p[y][x] + p[y][x + 1]) + (p[y + 1][x] + p[y + 1][x + 1])) / 4, 0.5);
    }
  }
  return is_whole;
}

// As corner[axis][k], on the last two axes. False if the pixel spans a horizon.
INLINE bool find_corners(const Plan& plan, const Matrix& matrix, const Point& point,
                         const Position& centre, double (&corner)[2][4]) {
  bool is_whole = true;
  for (int k = 0; k < 4 && plan.source == kMapped; ++k) {
    const double index[] = {0, double(point.index[1]) + (corner_row(k) - 0.5),
                            double(point.index[2]) + (corner_column(k) - 0.5)};
    const Position own = mapped(plan, matrix, index);
    is_whole &= (own.denominator > 0) == (centre.denominator > 0);
    corner[0][k] = own.on[1], corner[1][k] = own.on[2];
  }
  if (plan.source != kMapped) is_whole = average_corners(plan, matrix, point, centre, corner);
  for (int k = 0; k < 4 && plan.rank == 1; ++k) corner[0][k] = corner_row(k) - 0.5;
  return is_whole;
}

}  // namespace footprints
