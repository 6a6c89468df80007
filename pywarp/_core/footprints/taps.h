// Streams a footprint's taps to a sink, as sink(z, y, factor, count, columns, weights). The sink
// sees only pixels of the image, and only weights that are not zero. They are not normalised.

namespace footprints {

constexpr double kLeastOffset = 1e-11;  // from a zero of the kernel; less is rounding

struct Totals {
  double all, outside;  // the latter is the weight of the fill
};

struct Room {
  i64 index[3][kMostLine];
  double weight[3][kMostLine];
};

// The pixel that stands at an index, or -1 for the fill.
INLINE i64 pixel_at(const Side& side, i64 index) {
  if (u64(index) < u64(side.length)) return index;
  if (!side.period) return side.boundary == kConstant ? -1 : index < 0 ? 0 : side.length - 1;
  index %= side.period;
  index += index < 0 ? side.period : 0;
  return index < side.length ? index : side.period - index - (side.boundary == kSymmetric);
}

// At a position less a pixel's index. _core.methods.polynomials explains the table.
INLINE double kernel_at(const Plan& plan, double offset) {
  if (plan.is_linear) return fabs(offset) < 1 - kLeastOffset ? 1 - fabs(offset) : 0;
  offset += 0.5 * plan.is_halfway;
  const i64 whole = rounded_down(offset + kLeastOffset), tap = (plan.taps - 1) / 2 - whole;
  if (u64(tap) >= u64(plan.taps)) return 0;
  const double* row = reinterpret_cast<const double*>(plan.address[kPolynomials]);
  row += tap * plan.terms;
  const double t = offset - double(whole) > kLeastOffset ? offset - double(whole) : 0;
  double inner = 0;
  for (int term = plan.terms - 1; term > 1; --term) inner = (inner + row[term]) * t;
  return (inner + row[0]) * (1 - t) + row[1] * t;
}

// The taps of one axis.
struct Line {
  const i64* index;
  const double* weight;
  i64 count;
  Totals totals;
};

// Merges the taps that fall on one pixel, so that a wide kernel costs no more than the image.
OUTLINE Line folded_line(const Plan& plan, const Side& side, double centre, double inverse,
                         i64 first, i64 last, i64* index, double* weight) {
  Line line = {index, weight, 0, {0, 0}};
  i64 slots = 0;
  for (i64 i = first; i <= last; ++i) {
    const double own = kernel_at(plan, (centre - double(i)) * inverse);
    const i64 pixel = pixel_at(side, i);
    line.totals.all += own;
    if (pixel < 0) {
      line.totals.outside += own;
    } else if (side.period ? slots == side.period : slots && index[slots - 1] == pixel) {
      weight[side.period ? (i - first) % slots : slots - 1] += own;
    } else {
      index[slots] = pixel, weight[slots++] = own;
    }
  }
  for (i64 k = 0; k < slots; ++k) {
    index[line.count] = index[k], weight[line.count] = weight[k];
    line.count += weight[k] != 0;
  }
  return line;
}

INLINE Line line_of(const Plan& plan, const Footprint& footprint, const Point& point, int a,
                    Room& room) {
  const Side& side = plan.side[a];
  i64* index = room.index[a];
  double* weight = room.weight[a];
  if (a < 3 - plan.rank) return *index = 0, *weight = 1, Line{index, weight, 1, {1, 0}};
  if (footprint.shape == kTable) {
    const u64* table = plan.address + kTables + 3 * a;
    const i64* begin = reinterpret_cast<const i64*>(table[0]) + point.index[a];
    return {reinterpret_cast<const i64*>(table[1]) + *begin,
            reinterpret_cast<const double*>(table[2]) + *begin,
            begin[1] - *begin,
            {1, 0}};
  }
  const double centre = footprint.centre[a];
  const i64 whole = rounded_down(centre);
  if (footprint.shape == kDot) {
    *index = pixel_at(side, whole + (centre >= double(whole) + 0.5)), *weight = 1;
    return {index, weight, *index >= 0, {1, double(*index < 0)}};
  }
  const double reach = footprint.reach[a], inverse = footprint.inverse[a][a];
  if (plan.is_linear && inverse == 1 && u64(whole) < u64(side.length - 1)) {
    index[0] = whole, index[1] = whole + 1;
    weight[1] = centre - double(whole), weight[0] = 1 - weight[1];
    return {index, weight, 1 + (weight[1] != 0), {1, 0}};
  }
  const i64 first = rounded_up(centre - reach), last = rounded_down(centre + reach);
  if (first < 0 || last >= side.length) {
    return folded_line(plan, side, centre, inverse, first, last, index, weight);
  }
  Line line = {index, weight, 0, {0, 0}};
  for (i64 i = first; i <= last; ++i) {
    const double own = kernel_at(plan, (centre - double(i)) * inverse);
    index[line.count] = i, weight[line.count] = own;
    line.count += own != 0, line.totals.all += own;
  }
  return line;
}

template <class Sink>
INLINE Totals visit_lines(const Plan& plan, const Footprint& footprint, const Point& point,
                          Room& room, Sink& sink) {
  const Line z = line_of(plan, footprint, point, 0, room);
  const Line y = line_of(plan, footprint, point, 1, room);
  const Line x = line_of(plan, footprint, point, 2, room);
  for (i64 i = 0; i < z.count; ++i) {
    for (i64 j = 0; j < y.count; ++j) {
      sink(z.index[i], y.index[j], z.weight[i] * y.weight[j], x.count, x.index, x.weight);
    }
  }
  auto joined = [](Totals a, Totals b) {
    return Totals{a.all * b.all, a.outside * b.all + (a.all - a.outside) * b.outside};
  };
  return joined(joined(z.totals, y.totals), x.totals);
}

// Collects the taps of a row, for a shape that works them out one by one.
template <class Sink>
struct Batch {
  Sink& sink;
  Room& room;
  i64 z = 0, y = 0, count = 0;
  Totals totals = {0, 0};

  INLINE void add(i64 x, double weight) {
    totals.all += weight;
    if ((z | y | x) < 0) {
      totals.outside += weight;
      return;
    }
    room.index[0][count] = x, room.weight[0][count] = weight;
    count += weight != 0;
    if (count == kMostLine) flush();
  }

  OUTLINE void flush() {
    sink(z, y, 1, count, room.index[0], room.weight[0]);
    count = 0;
  }
};

template <class Sink>
OUTLINE Totals visit_slanted(const Plan& plan, const Footprint& footprint, Room& room, Sink& sink) {
  const double* centre = footprint.centre;
  const double radius = plan.taps / 2;
  const int real = 3 - plan.rank;
  i64 first[3] = {}, last[3] = {};
  double along[3];
  for (int a = real; a < 3; ++a) {
    first[a] = rounded_up(centre[a] - footprint.reach[a]);
    last[a] = rounded_down(centre[a] + footprint.reach[a]);
    const Side& side = plan.side[a];
    if (side.boundary == kConstant && (last[a] < 0 || first[a] >= side.length)) return {1, 1};
    along[a] = fabs(footprint.inverse[a][2]) > 1e-9 ? 1 / footprint.inverse[a][2] : 0;
  }
  Batch<Sink> batch = {sink, room};
  for (i64 z = first[0]; z <= last[0]; ++z) {
    for (i64 y = first[1]; y <= last[1]; ++y) {
      batch.z = pixel_at(plan.side[0], z), batch.y = pixel_at(plan.side[1], y);
      double offset[3], low = double(first[2]), high = double(last[2]);
      for (int a = real; a < 3; ++a) {
        const double* row = footprint.inverse[a];
        offset[a] = row[0] * (centre[0] - double(z)) + row[1] * (centre[1] - double(y));
        if (along[a] == 0) continue;
        const double middle = centre[2] + offset[a] * along[a], half = radius * fabs(along[a]);
        low = greater(low, middle - half), high = lesser(high, middle + half);
      }
      if (low > high) continue;
      for (i64 x = rounded_up(low), end = rounded_down(high); x <= end; ++x) {
        double weight = 1;
        for (int a = real; a < 3; ++a) {
          weight *= kernel_at(plan, offset[a] + footprint.inverse[a][2] * (centre[2] - double(x)));
        }
        batch.add(pixel_at(plan.side[2], x), weight);
      }
      if (batch.count) batch.flush();
    }
  }
  return batch.totals;
}

// The cells of an axis from `low` to `high`. Beyond an end that does not repeat there is only one.
struct Cells {
  i64 first, last;
};

INLINE Cells cells_of(const Side& side, double low, double high) {
  if (!side.period) {
    const double beyond = side.boundary == kConstant, end = double(side.length) + beyond;
    low = between(low, -beyond, end - 1), high = between(high, 1 - beyond, end);
  }
  const i64 first = rounded_down(low), last = rounded_up(high) - 1;
  return {first, last > first ? last : first};
}

// A polygon this long counts as covering a repeating axis evenly, which bounds its cost.
INLINE bool is_even(const Side& side, double extent) {
  return side.period && extent > greater(16 * double(side.period), 1024);
}

// By Green's theorem, a cell's area within the polygon is a sum over the four edges: the edge's
// signed height within the row, times the mean width of the cell that lies to its right.
template <class Sink>
OUTLINE Totals visit_polygon(const Plan& plan, const Footprint& footprint, Room& room, Sink& sink) {
  const Side &down = plan.side[1], &across = plan.side[2];
  const double (&cy)[4] = footprint.corner[0];
  const double (&cx)[4] = footprint.corner[1];
  double top[4], bottom[4], start[4], slope[4], sign[4], wedge[4];
  for (int e = 0; e < 4; ++e) {  // each runs downwards, so that both its polygons round it alike
    const int next = (e + 1) & 3;
    const bool descends = cy[e] < cy[next];
    top[e] = lesser(cy[e], cy[next]), bottom[e] = greater(cy[e], cy[next]);
    start[e] = cx[descends ? e : next];
    sign[e] = (2 * descends - 1) * footprint.orientation;
    const double height = bottom[e] - top[e], width = cx[descends ? next : e] - start[e];
    slope[e] = height != 0 ? width / height : 0;
    wedge[e] = width != 0 ? sign[e] * height / (2 * fabs(width)) : 0;
  }
  const bool even_rows = is_even(down, footprint.high[0] - footprint.low[0]);
  const double breadth = footprint.high[1] - footprint.low[1];
  const bool is_upright = slope[0] == 0 && slope[1] == 0 && slope[2] == 0 && slope[3] == 0;
  const bool even_columns = is_even(across, breadth) && (!is_upright || breadth > 0x1p40);
  const Cells rows =
      even_rows ? Cells{0, down.period - 1} : cells_of(down, footprint.low[0], footprint.high[0]);
  const double row_share = even_rows ? 1 / double(down.period) : 1;
  Batch<Sink> batch = {sink, room};
  for (i64 y = rows.first; y <= rows.last; ++y) {
    const double y0 = even_rows || y == rows.first ? footprint.low[0] : double(y);
    const double y1 = even_rows || y == rows.last ? footprint.high[0] : double(y + 1);
    double height[4], low[4], high[4], left = infinity(), right = -infinity();
    for (int e = 0; e < 4; ++e) {
      const double a = between(y0, top[e], bottom[e]), b = between(y1, top[e], bottom[e]);
      const double p = start[e] + slope[e] * (a - top[e]), q = start[e] + slope[e] * (b - top[e]);
      height[e] = sign[e] * (b - a), low[e] = lesser(p, q), high[e] = greater(p, q);
    }
    for (int e = 0; e < 4; ++e) {
      const double never = height[e] != 0 ? 0 : infinity();
      left = lesser(left, low[e] + never), right = greater(right, high[e] - never);
    }
    if (!(left < right)) continue;
    const double noise = 0x1p-49 * (y1 - y0);
    auto area = [&](double x0, double x1) {
      double term[4];
      for (int e = 0; e < 4; ++e) {
        const double a = between(x0, low[e], high[e]), b = between(x1, low[e], high[e]);
        term[e] = height[e] * (x1 - between(high[e], x0, x1)) +
                  wedge[e] * (b - a) * ((b - low[e]) + (a - low[e]));
      }
      const double sum = (term[0] + term[2]) + (term[1] + term[3]);
      return sum > noise * greater(x1 - x0, 1) ? sum * row_share : 0;
    };
    batch.y = pixel_at(down, y);
    const Cells columns =
        even_columns ? Cells{0, across.period - 1} : cells_of(across, left, right);
    double weight = even_columns ? area(left, right) / double(across.period) : 0;
    double same_until = even_columns ? infinity() : -infinity();
    for (i64 x = columns.first; x <= columns.last; ++x) {
      const double x0 = x == columns.first ? left : double(x);
      const double x1 = x == columns.last ? right : double(x + 1);
      if (x1 > same_until || (x == columns.last && !even_columns)) {
        weight = area(x0, x1);
        if (x > columns.first && columns.last - x > 2) {  // it stays so until the next edge
          same_until = infinity();
          for (int e = 0; e < 4; ++e) {
            if (height[e] != 0 && high[e] > x0) same_until = lesser(same_until, low[e]);
          }
          const i64 flat = i64(between(same_until, x0, double(columns.last))) - x;
          if (across.period && flat >= 2 * across.period) {  // whole periods add up
            const i64 periods = flat / across.period;
            for (i64 k = 0; k < across.period; ++k)
              batch.add(pixel_at(across, k), weight * double(periods));
            x += periods * across.period - 1;
            continue;
          }
        }
      }
      batch.add(pixel_at(across, x), weight);
    }
    if (batch.count) batch.flush();
  }
  return batch.totals;
}

template <class Sink>
INLINE Totals visit(const Plan& plan, const Footprint& footprint, const Point& point, Room& room,
                    Sink& sink) {
  if (footprint.shape == kPolygon) return visit_polygon(plan, footprint, room, sink);
  if (footprint.shape == kSlanted) return visit_slanted(plan, footprint, room, sink);
  return visit_lines(plan, footprint, point, room, sink);
}

// Where a row of the image, the weights or the mask begins.
INLINE const char* row_of(const Plan& plan, const Point& point, Operand operand, int c, i64 z,
                          i64 y) {
  const i64 offset = z * plan.side[0].stride[operand] + y * plan.side[1].stride[operand];
  return channel_of(plan, point, operand, c) + offset;
}

}  // namespace footprints
