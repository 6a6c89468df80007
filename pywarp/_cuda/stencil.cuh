// From a position to the offsets and weights of its taps, under any method and boundary.

// In the order of BOUNDARIES and TIES in _backend.py.
enum Boundary { kConstant, kEdge, kSymmetric, kReflect, kWrap };
enum Ties { kUp, kAway, kEven };

constexpr int kMostTaps = 6;
constexpr double kSplinePole = -0.2679491924311227;
// Under "constant" and "edge" nothing changes further out: the pole to this power is 1e-37.
constexpr double kFar = 64;

struct ImageAxis {
  i64 length;
  i64 stride;
  i64 period;  // of the boundaries that repeat
  int order;   // of the derivative
};

// Where the rows of _methods.polynomials lie in their table.
struct Polynomials {
  int start;
  int terms;
};

struct Sampling {
  ImageAxis axis[3];
  Polynomials of_order[3];
  int rank;
  int taps;
  int boundary;
  int ties;
  int is_spline;
  int is_derivative;
};

template <bool Narrow>
struct OffsetType {
  using Type = i64;
};
template <>
struct OffsetType<true> {
  using Type = int;
};

// What a kernel knows when it is compiled. With a Rank and Taps, every loop unrolls, the stencil
// stays in registers, and an image spans less than 2 GB. With zeros, it reads them from the plan.
template <class PixelType, class RealType, int Rank, int Taps>
struct Variant {
  using Pixel = PixelType;
  using Real = RealType;
  using Offset = typename OffsetType<Rank != 0>::Type;
  static constexpr int kAxes = Rank ? Rank : 3;
  static constexpr int kSlots = Taps ? Taps : kMostTaps;
  static constexpr bool kLinear = Taps == 2;

  static INLINE int rank(const Sampling& rule) { return Rank ? Rank : rule.rank; }
  static INLINE int taps(const Sampling& rule) { return Taps ? Taps : rule.taps; }
  // An axis beyond the rank has one tap of weight 1, so that one loop nest serves every rank.
  static INLINE int taps(const Sampling& rule, int a) { return a < rank(rule) ? taps(rule) : 1; }
};

INLINE bool is_defined(const Sampling& rule, double position) {
  return rule.boundary <= kEdge ? position == position : is_finite(position);
}

// An equivalent position within one period of the image. fmod is exact.
INLINE double brought_near(const Sampling& rule, const ImageAxis& axis, double position) {
  if (rule.boundary <= kEdge) return clamped(position, -kFar, double(axis.length) + kFar);
  const double period = double(axis.period);
  return fabs(position) < period ? position : fmod(position, period);
}

// The pixel that an index near the image stands for. Under "constant" that is only safe to read.
INLINE i64 folded(const Sampling& rule, const ImageAxis& axis, i64 index) {
  if (rule.boundary <= kEdge) return clamped<i64>(index, 0, axis.length - 1);
#pragma unroll 1
  while (index < 0) index += axis.period;
#pragma unroll 1
  while (index >= axis.period) index -= axis.period;
  return index < axis.length ? index : axis.period - index - (rule.boundary == kSymmetric);
}

INLINE i64 nearest_index(const Sampling& rule, const ImageAxis& axis, double position) {
  position = brought_near(rule, axis, position);
  if (rule.ties == kAway) return i64(round(position));
  if (rule.ties == kUp) return i64(floor(position)) + (position >= floor(position) + 0.5);
  if (rule.boundary == kSymmetric) {  // the only mirror that changes which pixels are even
    if (position < -0.5) position = -1 - position;
    if (position > double(axis.length) - 0.5) position = double(axis.period - 1) - position;
    if (position < -0.5) position = -1 - position;
  }
  return i64(rint(position));
}

template <class Real>
struct Place {
  i64 first;  // the first tap's index, before the boundary applies
  Real fraction;
  Real complement;  // 1 - fraction, rounded on its own so that a tiny weight is not lost
  bool is_interior;
};

template <class V>
INLINE Place<typename V::Real> place_of(const Sampling& rule, int a, double position) {
  using Real = typename V::Real;
  const ImageAxis& axis = rule.axis[a];
  const int taps = V::taps(rule);
  Place<Real> place = {0, 0, 1, false};
  if (taps == 1) {
    place.first = nearest_index(rule, axis, position);
  } else {
    position = brought_near(rule, axis, position);
    const double whole = floor(position);
    place = {i64(whole) - (taps - 1) / 2, Real(position - whole), Real(whole + 1 - position)};
  }
  place.is_interior = place.first >= 0 && place.first + taps <= axis.length;
  return place;
}

INLINE bool extends_spline(const Sampling& rule) {
  return rule.is_spline && rule.boundary <= kEdge;
}

// Coefficients outside are mixtures of the last two, so the spline's taps slide inside instead.
INLINE i64 spline_start(const ImageAxis& axis, i64 first) {
  return clamped<i64>(first, 0, axis.length > 4 ? axis.length - 4 : 0);
}

// One axis's weights. The taps that fall on `fill` are merged into `beyond`.
template <class V>
struct Weights {
  typename V::Real tap[V::kSlots];
  typename V::Real beyond;
  bool reaches_fill;
};

template <class V, class Real>
INLINE void extend_spline(const Sampling& rule, const ImageAxis& axis, i64 first,
                          Weights<V>& weights) {
  const Real z = Real(kSplinePole);
  const i64 start = spline_start(axis, first), last = axis.length - 1;
  Real slid[4] = {};
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const i64 index = first + k, edge = clamped<i64>(index, 0, last);
    const i64 neighbour = clamped<i64>(index < 0 ? 1 : last - 1, 0, last);
    Real decay = 1;
#pragma unroll 1
    for (int n = int(index < 0 ? -index : index - edge); n > 0; --n) decay *= z;
    const Real weight = weights.tap[k];
    const Real lent = rule.boundary == kEdge ? weight * z * (decay - 1) / (1 - z) : 0;
    const Real kept = rule.boundary == kEdge ? weight - lent : weight * decay;
    if (rule.boundary == kConstant) weights.beyond += weight - kept;
#pragma unroll
    for (int slot = 0; slot < 4; ++slot) {
      slid[slot] += (start + slot == edge ? kept : 0) + (start + slot == neighbour ? lent : 0);
    }
  }
#pragma unroll
  for (int k = 0; k < 4; ++k) weights.tap[k] = slid[k];
  weights.reaches_fill = rule.boundary == kConstant;
}

template <class V, class Real>
INLINE void apply_border(const Sampling& rule, const ImageAxis& axis, i64 first, int order,
                         Weights<V>& weights) {
  const int taps = V::taps(rule);
  if constexpr (V::kSlots >= 4) {
    if (rule.is_spline) {
      const bool is_far = first < -i64(kFar) || first >= axis.length + i64(kFar) - 1;
      // Far out the spline is flat, and the code below makes that exact.
      if (!is_far || (rule.boundary == kEdge && order == 0)) {
        return extend_spline<V, Real>(rule, axis, first, weights);
      }
    }
  }
  const bool on_one_pixel = first + taps <= 1 || first >= axis.length - 1;
#pragma unroll
  for (int k = 0; k < taps; ++k) {
    if (rule.boundary == kEdge) {
      if (on_one_pixel) weights.tap[k] = k == 0 && order == 0;
    } else if (first + k < 0 || first + k >= axis.length) {
      weights.reaches_fill |= weights.tap[k] != 0;
      weights.beyond += weights.tap[k];
      weights.tap[k] = 0;
    }
  }
}

template <class V, class Real>
INLINE Weights<V> weights_at(const Sampling& rule, const Real* __restrict__ table, int a,
                             const Place<Real>& place, int order) {
  Weights<V> weights = {};
  const Real t = place.fraction, u = place.complement;
  if constexpr (V::kLinear) {
    weights.tap[0] = order ? -1 : u;
    weights.tap[1] = order ? 1 : t;
  } else {
    const int terms = rule.of_order[order].terms;
    const Real* rows = table + rule.of_order[order].start;
#pragma unroll 1
    for (int term = terms - 1; term >= 2; --term) {
#pragma unroll
      for (int k = 0; k < V::taps(rule); ++k) {
        weights.tap[k] = weights.tap[k] * t + rows[k * terms + term];
      }
    }
#pragma unroll
    for (int k = 0; k < V::taps(rule); ++k) {
      weights.tap[k] = rows[k * terms] * u + rows[k * terms + 1] * t + t * u * weights.tap[k];
    }
  }
  if (!place.is_interior && rule.boundary <= kEdge) {
    apply_border<V, Real>(rule, rule.axis[a], place.first, order, weights);
  }
  return weights;
}

// Everything about one point that its channels share.
template <class V>
struct Stencil {
  using Real = typename V::Real;

  typename V::Offset offset[3][V::kSlots];
  Weights<V> weights[3];
  int order[3];
  Real fill_weight;
  bool reads_fill;
  bool reads_image;

  INLINE void set_axis(const Sampling& rule, const Real* __restrict__ table, int a,
                       const Place<Real>& place, int axis_order) {
    const ImageAxis& axis = rule.axis[a];
    using Offset = typename V::Offset;
    if (place.is_interior) {
#pragma unroll
      for (int k = 0; k < V::taps(rule); ++k) {
        offset[a][k] = (Offset(place.first) + k) * Offset(axis.stride);
      }
    } else {
      const i64 first = extends_spline(rule) ? spline_start(axis, place.first) : place.first;
#pragma unroll
      for (int k = 0; k < V::taps(rule); ++k) {
        offset[a][k] = Offset(folded(rule, axis, first + k)) * Offset(axis.stride);
      }
    }
    weights[a] = weights_at<V>(rule, table, a, place, axis_order);
    order[a] = axis_order;
  }

  // `by` is an axis to differentiate once, or -1 for the rule's own derivative.
  INLINE void set(const Sampling& rule, const Real* __restrict__ table, const double (&position)[3],
                  int by = -1) {
#pragma unroll
    for (int a = 0; a < 3; ++a) {
      if (a < V::rank(rule)) {
        const int axis_order = by >= 0 ? a == by : V::kLinear ? 0 : rule.axis[a].order;
        set_axis(rule, table, a, place_of<V>(rule, a, position[a]), axis_order);
      } else {
        offset[a][0] = 0;
        weights[a] = {{1}, 0, false};
        order[a] = 0;
      }
    }
    weigh_fill(rule);
  }

  INLINE void weigh_fill(const Sampling& rule) {
    fill_weight = 0;
    reads_image = true;
    reads_fill = weights[0].reaches_fill || weights[1].reaches_fill || weights[2].reaches_fill;
    if (!reads_fill) return;
    Real whole = 1;  // an axis's weights sum to 1, and those of a derivative to 0
#pragma unroll
    for (int a = 0; a < V::kAxes; ++a) {
      bool any = false;
#pragma unroll
      for (int k = 0; k < V::taps(rule, a); ++k) any |= weights[a].tap[k] != 0;
      reads_image &= any;
      reads_fill &= any || weights[a].reaches_fill;
      const Real total = order[a] == 0, beyond = weights[a].beyond;
      fill_weight = beyond * whole + (total - beyond) * fill_weight;
      whole *= total;
    }
    if (!reads_image) fill_weight = whole;
  }

  // Every offset is safe to read, so the loads do not wait on the tests of the weights.
  INLINE Real interpolate(const Sampling& rule, const char* __restrict__ image, int format,
                          Real fill) const {
    Real sum = reads_fill ? fill_weight * fill : 0;
    if (!reads_image) return sum;
#pragma unroll
    for (int i = 0; i < V::taps(rule, 0); ++i) {
      Real plane = 0;
#pragma unroll
      for (int j = 0; j < V::taps(rule, 1); ++j) {
        Real row = 0;
#pragma unroll
        for (int k = 0; k < V::taps(rule, 2); ++k) {
          const char* address = image + (offset[0][i] + offset[1][j] + offset[2][k]);
          row = plus(row, weights[2].tap[k], load<typename V::Pixel, Real>(address, format));
        }
        plane = plus(plane, weights[1].tap[j], row);
      }
      sum = plus(sum, weights[0].tap[i], plane);
    }
    return sum;
  }

  INLINE void spread(const Sampling& rule, char* image, Real value) const {
#pragma unroll
    for (int i = 0; i < V::taps(rule, 0); ++i) {
#pragma unroll
      for (int j = 0; j < V::taps(rule, 1); ++j) {
#pragma unroll
        for (int k = 0; k < V::taps(rule, 2); ++k) {
          const Real u = weights[0].tap[i], v = weights[1].tap[j], w = weights[2].tap[k];
          if (u == 0 || v == 0 || w == 0) continue;
          accumulate(image + (offset[0][i] + offset[1][j] + offset[2][k]), value * u * v * w);
        }
      }
    }
  }

  static INLINE Real plus(Real sum, Real weight, Real value) {
    return weight != 0 ? sum + weight * value : sum;
  }
};
