// Finds a window for each point of a run, as the vector kernels take them.
#pragma once

#include "runs.h"

// passes.pyx defines this. It moves `count` elements to or from the reals of the kernels.
static void move_reals(const Kernels* kernels, char* data, int64_t stride, int format,
                       int64_t count, char* reals, int stores);

namespace {
namespace footprints {

constexpr double kLeastArea = 1e-5;  // of a polygon whose corners floats can tell apart
constexpr int kWidestTable = 3 * MAX_TAPS;

// What is the same for all runs.
struct Vectors {
  const Kernels *kernels,
      *wide;  // the first is null if they cannot serve; the second is on doubles
  Footprints all;
  bool takes_squares;
  int slot[3];  // in a Stencil, of each axis of the plan
};

struct alignas(64) Stages {
  double weights[3][MAX_TAPS * PITCH], coords[3][PITCH], displaced[3][PITCH];
  double shape[9][PITCH], room[WIDEST_WINDOW * CHUNK], levels[2][WIDEST_WINDOW];
  double values[PITCH], coverage[PITCH];
  Located found;
  u64 doubts[BLOCK / 64];
  // What a task keeps from one line to the next. Each is 0 until then.
  int tabled_taps;     // the tables along its columns have been laid out
  const char* matrix;  // that gave this
  Footprint rigid;
};

INLINE void set_real(const Vectors& vectors, double* reals, i64 k, double value) {
  char* bytes = reinterpret_cast<char*>(reals);
  vectors.kernels->real_size == 4 ? write(bytes + 4 * k, float(value))
                                  : write(bytes + 8 * k, value);
}

INLINE int padded(int count) { return (count + MAX_LANES - 1) / MAX_LANES * MAX_LANES; }

INLINE Patch patch_of(const Plan& plan, const Vectors& vectors, const Matrix& matrix,
                      const Point& point, int count, Stages& stages) {
  const int rank = plan.rank, first = 3 - rank;
  Patch patch = {LISTED, 1, count};
  patch.snap = kNoise;
  if (plan.source == kMapped) {
    patch.kind = matrix.divides ? PROJECTIVE : AFFINE;
    patch.top = double(point.index[1]), patch.left = double(point.index[2]);
    for (int a = 0; a <= rank; ++a) {
      const double* row = matrix.entry[first + a];
      patch.origin[a] = row[0] * double(point.index[0]);
      patch.down[a] = row[1], patch.step[a] = row[2], patch.shift[a] = row[3];
    }
    return patch;
  }
  Field field = {rank, count, count, false, plan.matrix_rows ? rank + matrix.divides : 0};
  for (int a = 0; a < rank; ++a) {
    const int k = kCoords + first + a;
    char* reals = reinterpret_cast<char*>(stages.coords[a]);
    move_reals(vectors.wide, point.at[k], plan.dim[plan.dims - 1].stride[k], plan.format[k], count,
               reals, false);
    memset(stages.coords[a] + count, 0, MAX_LANES * sizeof(double));
    field.values[a] = reals, field.first[a] = double(point.index[first + a]);
    patch.values[a] = plan.source == kField ? reinterpret_cast<char*>(stages.displaced[a]) : reals;
  }
  if (plan.source == kField) {
    for (int a = 0; a <= rank; ++a) {
      for (int k = 0; k <= rank; ++k) field.matrix[a][k] = matrix.entry[first + a][first + k];
    }
    field.snap = kNoise;
    vectors.kernels->displace(&field, stages.displaced[0]);
  }
  return patch;
}

// Each window starts `before` the pixel that its position, less the patch's window, is in.
INLINE void locate(const Plan& plan, const Vectors& vectors, const Patch& patch, int before,
                   Stages& stages, Footprints& all) {
  Frame frame = {plan.rank, plan.taps == 1 ? TIES_UP : ROUND_DOWN, true, before};
  for (int a = 0; a < plan.rank; ++a) {
    const int slot = vectors.slot[3 - plan.rank + a];
    frame.last[a] = int32_t(plan.side[3 - plan.rank + a].length - 1);
    all.start[slot] = stages.found.start[a];
    all.centre[slot] =
        reinterpret_cast<char*>(stages.found.rest[a]) + PITCH * vectors.kernels->real_size;
  }
  vectors.kernels->locate(&frame, &patch, &stages.found);
}

inline void find_plain_windows(const Plan& plan, const Vectors& vectors, const Patch& patch,
                               Stages& stages, Footprints& all) {
  locate(plan, vectors, patch, (plan.taps - 1) / 2, stages, all);
  for (int a = 0; a < plan.rank; ++a) {
    const int slot = vectors.slot[3 - plan.rank + a];
    all.taps[slot] = plan.taps;
    if (plan.taps == 1) continue;
    all.weight[slot] = plan.is_linear ? stages.found.rest[a] : stages.weights[a];
    if (plan.is_linear) continue;
    vectors.kernels->weigh(stages.found.rest[a], all.count, all.polynomials, plan.taps, plan.terms,
                           plan.is_halfway, stages.weights[a]);
  }
}

// Lays out the taps of `count` outputs as [tap][pitch]. Returns their width, or 0 if over `widest`.
inline int lay_out_table(const Plan& plan, const Vectors& vectors, int a, i64 output, int count,
                         int widest, int pitch, int32_t* starts, double* weights) {
  const u64* table = plan.address + kTables + 3 * a;
  const i64 *begin = reinterpret_cast<const i64*>(table[0]) + output,
            *index = reinterpret_cast<const i64*>(table[1]);
  i64 taps = 1;
  for (int i = 0; i < count; ++i) {
    const i64 own = index[begin[i + 1] - 1] + 1 - index[begin[i]];
    taps = own > taps ? own : taps;
  }
  if (taps > widest) return 0;
  memset(weights, 0, taps * pitch * vectors.kernels->real_size);
  for (int i = 0; i < count; ++i) {
    const i64 last = plan.side[a].length - taps;
    starts[i] = int32_t(index[begin[i]] < last ? index[begin[i]] : last);
    for (i64 k = begin[i]; k < begin[i + 1]; ++k) {
      const double weight = reinterpret_cast<const double*>(table[2])[k];
      set_real(vectors, weights, (index[k] - starts[i]) * pitch + i, weight);
    }
  }
  return int(taps);
}

inline bool find_tabled_windows(const Plan& plan, const Vectors& vectors, const Point& point,
                                Stages& stages, Footprints& all) {
  for (int a = 3 - plan.rank; a < 3; ++a) {
    const int slot = vectors.slot[a];
    int32_t* starts = stages.found.start[a];
    double* weights = a < 2 ? stages.levels[a] : reinterpret_cast<double*>(stages.weights);
    if (a < 2) {
      all.taps[slot] =
          lay_out_table(plan, vectors, a, point.index[a], 1, WIDEST_WINDOW, 1, starts, weights);
      for (int i = 1; i < padded(all.count); ++i) starts[i] = starts[0];
    } else if (!(all.taps[slot] = stages.tabled_taps)) {
      all.taps[slot] = stages.tabled_taps = lay_out_table(
          plan, vectors, a, point.index[a], all.count, kWidestTable, PITCH, starts, weights);
    }
    all.start[slot] = starts, all.weight[slot] = weights, all.is_level[slot] = a < 2;
    if (!all.taps[slot]) return false;
  }
  return true;
}

// Entry `i` of the kernels' `shape`. A polygon's corners are counted from `origin`.
INLINE void set_shape(const Plan& plan, const Vectors& vectors, const Footprint& footprint,
                      const double (&origin)[3], int i, Stages& stages) {
  auto set = [&](int k, double value) { set_real(vectors, stages.shape[0], k * PITCH + i, value); };
  for (int a = 3 - plan.rank; a < 3; ++a) {
    const int slot = vectors.slot[a];
    for (int k = 3 - plan.rank; k < 3 && plan.terms; ++k) {
      set(3 * slot + vectors.slot[k], footprint.inverse[a][k]);
    }
    for (int k = 0; k < 4 && !plan.terms; ++k) {
      set(4 * (slot - 1) + k, footprint.corner[a - 1][k] - origin[a]);
    }
  }
  if (!plan.terms) set(8, footprint.area);
}

INLINE bool suits_vectors(const Footprint& footprint) {
  if (footprint.shape == kPolygon) return footprint.area >= kLeastArea;
  return footprint.shape == kWindow || footprint.shape == kSlanted;
}

// Under an affine matrix, every footprint has the shape of the first.
inline bool find_rigid_windows(const Plan& plan, const Vectors& vectors, const Matrix& matrix,
                               const Point& point, Patch patch, Stages& stages, Footprints& all) {
  Footprint& footprint = stages.rigid;
  footprint.is_stretched &= stages.matrix == point.at[kMatrix], stages.matrix = point.at[kMatrix];
  find_footprint(plan, matrix, point, footprint);
  if (!suits_vectors(footprint)) return false;
  const auto& m = matrix.entry;
  footprint.area = fabs(m[1][1] * m[2][2] - m[1][2] * m[2][1]);
  for (int a = 3 - plan.rank; a < 3; ++a) {
    const int slot = vectors.slot[a];
    const double reach = plan.terms ? footprint.reach[a] : (fabs(m[a][1]) + fabs(m[a][2])) / 2;
    if (!(2 * reach + 1 <= WIDEST_WINDOW)) return false;
    all.taps[slot] = int(rounded_up(2 * reach - 1e-13)) + !plan.terms;
    all.lead[slot] = plan.terms ? reach - 1 : reach;
    patch.window[a - 3 + plan.rank] = plan.terms ? reach - 1 : reach - 0.5;
    for (int k = 0; k < 4 && !plan.terms; ++k) {
      footprint.corner[a - 1][k] =
          m[a][1] * (corner_row(k) - 0.5) + m[a][2] * (corner_column(k) - 0.5);
    }
  }
  locate(plan, vectors, patch, 0, stages, all);
  set_shape(plan, vectors, footprint, {}, 0, stages);
  auto repeat = [&](auto real) {
    for (int k = 0; k < 9; ++k) {
      char* row = reinterpret_cast<char*>(stages.shape) + k * PITCH * sizeof real;
      real = read<decltype(real)>(row);
      for (int i = 1; i < MAX_LANES; ++i) write(row + i * sizeof real, real);
    }
  };
  vectors.kernels->real_size == 4 ? repeat(0.f) : repeat(0.0);
  all.is_rigid = true;
  all.kind = !plan.terms ? POLYGON : footprint.shape == kWindow ? STRETCHED : SLANTED;
  return true;
}

// The corners along the top and the bottom of a run, as find_corners has them, plus a half. Those
// that it would have to extend, or that lie beyond a horizon, are NaN.
INLINE void find_corner_rows(const Plan& plan, const Matrix& matrix, const Point& point, int count,
                             double (&corner)[2][2][BLOCK + 1]) {
  const bool is_ahead = position_of(plan, matrix, point, 0, 0, 0).denominator > 0;
  auto checked = [&](Position own) {
    if ((own.denominator > 0) != is_ahead) own.on[1] = not_a_number();
    return own;
  };
  auto near = [&](int y, int x) {
    const bool has_row = u64(point.index[1] + y) < u64(plan.dim[plan.dims - 2].length);
    const bool has = has_row && u64(point.index[2] + x) < u64(plan.dim[plan.dims - 1].length);
    return has ? checked(position_of(plan, matrix, point, 0, y, x)) : Position{{0, not_a_number()}};
  };
  Position left[3];
  for (int y = 0; y < 3 && plan.source != kMapped; ++y) left[y] = near(y - 1, -1);
  for (int i = 0; i <= count; ++i) {
    double pair[3][2];
    for (int y = 0; y < 3 && plan.source != kMapped; ++y) {
      const Position right = near(y - 1, i);
      pair[y][0] = left[y].on[1] + right.on[1], pair[y][1] = left[y].on[2] + right.on[2];
      left[y] = right;
    }
    for (int y = 0; y < 2; ++y) {
      Position own;
      if (plan.source == kMapped) {
        const double index[] = {0, double(point.index[1]) + (y - 0.5),
                                double(point.index[2] + i) - 0.5};
        own = checked(mapped(plan, matrix, index));
      } else {
        for (int a = 0; a < 2; ++a) own.on[1 + a] = snapped((pair[y][a] + pair[y + 1][a]) / 4, 0.5);
      }
      corner[y][0][i] = own.on[1] + 0.5, corner[y][1][i] = own.on[2] + 0.5;
    }
  }
}

// As for_each_footprint, but neighbours share their work. It finds only the convex ones.
template <class Act>
INLINE void for_each_polygon(const Plan& plan, const Matrix& matrix, const Point& point, int count,
                             Act act) {
  double rows[2][2][BLOCK + 1];
  find_corner_rows(plan, matrix, point, count, rows);
  for (int i = 0; i < count; ++i) {
    Footprint footprint;
    for (int a = 0; a < 2; ++a) {
      double (&p)[4] = footprint.corner[a];
      for (int k = 0; k < 4; ++k) p[k] = rows[corner_row(k)][a][i + corner_column(k)];
      footprint.low[a] = lesser(lesser(p[0], p[1]), lesser(p[2], p[3]));
      footprint.high[a] = greater(greater(p[0], p[1]), greater(p[2], p[3]));
    }
    const double area = signed_area(footprint);
    bool is_convex = true;
    for (int k = 0; k < 4; ++k) is_convex &= turn_at(footprint, k) * area > 0;
    footprint.shape = is_convex ? kPolygon : kUndefined, footprint.area = fabs(area);
    act(footprint, point);
  }
}

// The windows are as wide as the widest, but a few far wider than the rest are left out.
inline bool find_varied_windows(const Plan& plan, const Vectors& vectors, const Matrix& matrix,
                                const Point& point, Run run, Stages& stages, Footprints& all) {
  double mean[3] = {};
  int i = 0, suited = 0;
  all.kind = plan.terms ? STRETCHED : POLYGON;
  auto take = [&](const Footprint& footprint, const Point&) {
    double start[3] = {};
    bool suits = suits_vectors(footprint);
    for (int a = 3 - plan.rank; a < 3 && suits; ++a) {
      const double centre = plan.terms ? footprint.centre[a] : 0,
                   reach = plan.terms ? footprint.reach[a] : 0;
      const double low = plan.terms ? centre - reach + 1 : footprint.low[a - 1];
      const double high = plan.terms ? centre + reach : footprint.high[a - 1];
      if (!(suits = fabs(low) < 0x1p30 && high - low < WIDEST_WINDOW - 2)) break;
      start[a] = double(stages.found.start[a][i] = int32_t(rounded_down(low)));
      mean[a] += stages.coords[a][i] = double(rounded_up(high)) - start[a];
      set_real(vectors, stages.displaced[a], i, plan.terms ? centre - start[a] : 0);
    }
    if (suits) set_shape(plan, vectors, footprint, start, i, stages);
    if (suits && footprint.shape == kSlanted) all.kind = SLANTED;
    if (!suits) stages.coords[2][i] = infinity();
    suited += suits, ++i;
  };
  const bool wraps = plan.side[1].boundary == kWrap || plan.side[2].boundary == kWrap;
  if (plan.terms || (wraps && plan.source != kMapped)) {
    for_each_footprint(plan, run, take);
  } else {
    for_each_polygon(plan, matrix, point, all.count, take);
  }
  for (i = 0; i < all.count && suited; ++i) {
    bool suits = true;
    for (int a = 2; a >= 3 - plan.rank && suits; --a)
      suits = stages.coords[a][i] * suited <= 3 * mean[a];
    for (int a = 3 - plan.rank; a < 3; ++a) {
      const int slot = vectors.slot[a];
      if (!suits) stages.found.start[a][i] = INT32_MIN / 2;
      if (suits && stages.coords[a][i] > all.taps[slot]) all.taps[slot] = int(stages.coords[a][i]);
      all.start[slot] = stages.found.start[a], all.centre[slot] = stages.displaced[a];
    }
  }
  return suited;
}

// False if the vector kernels can do nothing.
inline bool find_windows(const Plan& plan, const Vectors& vectors, const Point& point, Run run,
                         Stages& stages, Footprints& all) {
  all.shape = stages.shape, all.room = stages.room;
  if (plan.source == kTabled) return find_tabled_windows(plan, vectors, point, stages, all);
  const Matrix matrix = matrix_at(plan, point);
  const bool is_plain = plan.terms && !plan.stretches;
  // A sum keeps the total to float64's rounding only if neighbours have the very same corners.
  const bool shares_corners = plan.sums && vectors.kernels == vectors.wide;
  if (!is_plain && (plan.source != kMapped || matrix.divides || shares_corners)) {
    return find_varied_windows(plan, vectors, matrix, point, run, stages, all);
  }
  const Patch patch = patch_of(plan, vectors, matrix, point, all.count, stages);
  if (!is_plain) return find_rigid_windows(plan, vectors, matrix, point, patch, stages, all);
  return find_plain_windows(plan, vectors, patch, stages, all), true;
}

}  // namespace footprints
}  // namespace
