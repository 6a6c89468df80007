// The part of the image that an output draws on.

namespace footprints {

constexpr double kMostStretch = 64;
constexpr double kFar = 1024;  // beyond the reach of any stretched kernel

// A window is separable, and a slanted one is not. A dot is the nearest pixel.
enum Shape { kUndefined, kDot, kWindow, kSlanted, kPolygon, kTable };

struct Footprint {
  Shape shape;
  double centre[3];      // brought near the image
  double reach[3];       // of the kernel, from there
  double inverse[3][3];  // of its stretch
  double corner[2][4];   // plus a half, so that a pixel spans from its index to the next
  double low[2], high[2];
  double area, orientation;
  bool is_stretched = false;  // by an affine matrix, so that the next point's stretch is the same
};

// Turns rows until they are orthogonal (Hestenes), which unlike J J' keeps the small lengths.
INLINE void make_orthogonal(int first, double (&rows)[3][3], double (&turned)[3][3]) {
  for (int sweep = 0, changes = 1; sweep < 12 && changes; ++sweep) {
    changes = 0;
    for (int i = first; i < 2; ++i) {
      for (int j = i + 1; j < 3; ++j) {
        double a = 0, b = 0, cross = 0;
        for (int k = 0; k < 3; ++k) {
          a += rows[i][k] * rows[i][k], b += rows[j][k] * rows[j][k];
          cross += rows[i][k] * rows[j][k];
        }
        if (!(cross * cross > 1e-30 * a * b)) continue;
        const double half = (b - a) / 2, root = sqrt(half * half + cross * cross);
        const double tangent = cross / (half < 0 ? half - root : half + root);
        const double cosine = 1 / sqrt(1 + tangent * tangent), sine = cosine * tangent;
        auto turn = [&](double& p, double& q) {
          const double old = p;
          p = cosine * old - sine * q, q = sine * old + cosine * q;
        };
        for (int k = 0; k < 3; ++k) turn(rows[i][k], rows[j][k]), turn(turned[i][k], turned[j][k]);
        changes += first == 0;  // two rows need one turn
      }
    }
  }
}

// The stretch is the symmetric root of J J', with its eigenvalues clipped.
OUTLINE Shape stretch(const Plan& plan, double (&jacobian)[3][3], Footprint& footprint) {
  double size = 0, turned[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, scale[3];
  for (int k = 0; k < 9; ++k) size += fabs(jacobian[k / 3][k % 3]) / 16;
  if (!is_number(size)) return kUndefined;
  const double unit = size > 1e60 ? size * 1e-60 : 1;  // so that no fourth power overflows
  for (int k = 0; k < 9 && unit > 1; ++k) jacobian[k / 3][k % 3] /= unit;
  make_orthogonal(3 - plan.rank, jacobian, turned);
  double shrink[3];
  for (int k = 0; k < 3; ++k) {
    const double* row = jacobian[k];
    const double length = unit * sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2]);
    scale[k] = length < 1 + kNoise ? 1 : lesser(length, kMostStretch), shrink[k] = 1 / scale[k];
  }
  Shape shape = kWindow;
  for (int a = 0; a < 3; ++a) {
    footprint.reach[a] = 0;
    for (int b = 0; b < 3; ++b) {
      double forward = a == b, inverse = a == b;
      for (int k = 0; k < 3; ++k) {
        forward += (scale[k] - 1) * turned[k][a] * turned[k][b];
        inverse += (shrink[k] - 1) * turned[k][a] * turned[k][b];
      }
      if (a != b && fabs(inverse) < 1e-14) forward = inverse = 0;
      if (a != b && inverse != 0) shape = kSlanted;
      footprint.inverse[a][b] = inverse, footprint.reach[a] += fabs(forward) * (plan.taps / 2);
    }
    if (2 * footprint.reach[a] + 2 > kMostLine) shape = kSlanted;
  }
  return shape;
}

INLINE double signed_area(const Footprint& footprint) {
  const double *y = footprint.corner[0], *x = footprint.corner[1];
  return ((y[2] - y[0]) * (x[3] - x[1]) - (x[2] - x[0]) * (y[3] - y[1])) / 2;
}

// It has the sign of the area, unless the corner points inwards.
INLINE double turn_at(const Footprint& footprint, int k) {
  const double *y = footprint.corner[0], *x = footprint.corner[1];
  const int next = (k + 1) & 3, last = (k + 3) & 3;
  return (y[next] - y[k]) * (x[last] - x[k]) - (x[next] - x[k]) * (y[last] - y[k]);
}

INLINE Shape outline(const Plan& plan, Footprint& footprint) {
  double extent = 0, size = 0;
  for (int a = 0; a < 2; ++a) {
    double (&p)[4] = footprint.corner[a];
    const double period = double(plan.side[1 + a].period), first = p[0];
    const bool is_far = period != 0 && fabs(first) > 0x1p32;
    const double near = is_far ? fmod(first, period) : 0;
    for (int k = 0; k < 4; ++k) p[k] = (is_far ? p[k] - first + near : p[k]) + 0.5;
    footprint.low[a] = lesser(lesser(p[0], p[1]), lesser(p[2], p[3]));
    footprint.high[a] = greater(greater(p[0], p[1]), greater(p[2], p[3]));
    extent += footprint.high[a] - footprint.low[a], size += fabs(first);
  }
  const double area = signed_area(footprint);
  extent = plan.rank > 1 ? extent : 1;
  const double noise = extent * (2 * kNoise + 0x1p-50 * (plan.rank > 1 ? size + extent : 0));
  if (!is_number(area)) return kUndefined;
  int lefts = 0, rights = 0;
  for (int k = 0; k < 4 && plan.source != kMapped; ++k) {  // a matrix keeps it convex
    const double turn = turn_at(footprint, k);
    lefts += turn > noise, rights += turn < -noise;
  }
  footprint.area = fabs(area), footprint.orientation = area > 0 ? 1 : -1;
  if (lefts == 2 && rights == 2) return kUndefined;  // it crosses itself
  return fabs(area) > noise ? kPolygon : kDot;
}

INLINE void find_footprint(const Plan& plan, const Matrix& matrix, const Point& point,
                           Footprint& footprint) {
  if (plan.source == kTabled) {
    footprint.shape = kTable;
    return;
  }
  const Position centre = position_of(plan, matrix, point, 0, 0, 0);
  if (!plan.terms) {
    const bool is_whole = find_corners(plan, matrix, point, centre, footprint.corner);
    footprint.shape = is_whole ? outline(plan, footprint) : kUndefined;
    if (footprint.shape != kDot) return;
  } else if (!plan.stretches) {
    footprint.shape = plan.taps == 1 ? kDot : kWindow;
    for (int a = 0; a < 3; ++a) footprint.reach[a] = plan.taps / 2, footprint.inverse[a][a] = 1;
  } else if (!footprint.is_stretched) {
    double jacobian[3][3] = {};
    find_jacobian(plan, matrix, point, centre, jacobian);
    footprint.shape = stretch(plan, jacobian, footprint);
    footprint.is_stretched = plan.source == kMapped && !matrix.divides;
  }
  for (int a = 0; a < 3; ++a) {
    const Side& side = plan.side[a];
    double own = centre.on[a];
    if (!(fabs(own) < double(side.length) + kFar)) {
      own = side.period  ? fmod(own, double(side.period))
            : own == own ? between(own, -kFar, double(side.length) + kFar)
                         : own;
      if (own != own) footprint.shape = kUndefined, footprint.is_stretched = false;
    }
    footprint.centre[a] = footprint.shape == kDot ? own : snapped(own, 1);
  }
}

// Bounds on the pixels that it has weight on, as they are numbered in C order.
struct Bounds {
  i64 first, last;
};

INLINE Bounds bounds_of(const Plan& plan, const Footprint& footprint) {
  if (footprint.shape == kUndefined) return {1, 0};
  Bounds bounds = {0, 0};
  for (int a = 3 - plan.rank; a < 3; ++a) {
    const Side& side = plan.side[a];
    const double last = double(side.length - 1);
    double low, high;
    if (footprint.shape == kPolygon) {
      low = footprint.low[a - 1] - 1, high = footprint.high[a - 1];
    } else {
      const double reach = footprint.shape == kDot ? 1 : footprint.reach[a];
      low = footprint.centre[a] - reach, high = footprint.centre[a] + reach;
    }
    if (side.boundary == kConstant && (high < 0 || low > last)) return {1, 0};
    if (side.period && (low < 0 || high > last)) low = 0, high = last;
    bounds.first = bounds.first * side.length + i64(between(low, 0, last));
    bounds.last = bounds.last * side.length + rounded_up(between(high, 0, last));
  }
  return bounds;
}

}  // namespace footprints
