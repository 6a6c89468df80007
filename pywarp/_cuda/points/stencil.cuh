// From a position to the offsets and weights of its taps, under any method and boundary.

constexpr int kTermPitch = 8;  // each term of the polynomials has a whole number of vectors of taps

// Coefficients outside are mixtures of the last few, so the spline's taps slide inside instead.
template <class Index>
INLINE Index spline_start(const ImageAxis& axis, Index first, int taps) {
  return clamped<Index>(first, 0, Index(axis.length) > taps ? Index(axis.length) - taps : 0);
}

// One axis's weights. The taps that fall on `fill` are merged into `beyond`.
template <class V>
struct Weights {
  typename V::Real tap[V::kSlots];
  typename V::Real beyond;
  bool reaches_fill;
};

template <class V, class Real, class Index>
INLINE void extend_spline(const ImageAxis& axis, const Real* __restrict__ table, int taps,
                          Index first, Weights<V>& weights) {
  const Index start = spline_start(axis, first, taps), last = Index(axis.length) - 1;
  Real slid[V::kSlots] = {};
#pragma unroll 1
  for (int k = 0; k < taps; ++k) {
    const Index index = first + k, edge = clamped<Index>(index, 0, last);
    const int beyond = least(int(index < 0 ? -index : index - edge), kTailReach);
    const Real* tail = table + axis.tail + beyond * (kTailPixels + 1);  // row 0 is the pixel itself
    const Real weight = weights.tap[0];
    weights.beyond += weight * tail[kTailPixels];
#pragma unroll
    for (int slot = 0; slot < V::kSlots; ++slot) {
      const Index inwards = index < 0 ? start + slot : edge - start - slot;
      if (inwards >= 0 && inwards < kTailPixels) slid[slot] += weight * tail[inwards];
      if (slot) weights.tap[slot - 1] = weights.tap[slot];
    }
  }
#pragma unroll
  for (int k = 0; k < V::kSlots; ++k) weights.tap[k] = slid[k];
  weights.reaches_fill = axis.boundary == kConstant;
}

template <class V, class Real, class Index>
INLINE void apply_border(const Sampling& rule, const ImageAxis& axis,
                         const Real* __restrict__ table, Index first, int order,
                         Weights<V>& weights) {
  const int taps = V::taps(rule);
  const Index length = Index(axis.length);
  if constexpr (V::kSlots >= 4) {
    if (axis.tail) {
      const bool is_far = first + taps <= -kTailReach || first >= length + kTailReach;
      // Far out the spline is flat, and the code below makes that exact.
      if (!is_far || (axis.boundary == kEdge && order == 0)) {
        return extend_spline(axis, table, taps, first, weights);
      }
    }
  }
  const bool on_one_pixel = first + taps <= 1 || first >= length - 1;
#pragma unroll
  for (int k = 0; k < taps; ++k) {
    if (axis.boundary == kEdge) {
      if (on_one_pixel) weights.tap[k] = k == 0 && order == 0;
    } else if (first + k < 0 || first + k >= length) {
      weights.reaches_fill |= weights.tap[k] != 0;
      weights.beyond += weights.tap[k];
      weights.tap[k] = 0;
    }
  }
}

// The weights of an interior point.
template <class V, class Real>
INLINE Weights<V> weights_at(const Sampling& rule, const Real* __restrict__ table,
                             const Place<V>& place, int order) {
  Weights<V> weights = {};
  Real t = place.fraction, u = place.complement;
  if constexpr (V::kTaps == 2) {
    weights.tap[0] = order ? -1 : u;
    weights.tap[1] = order ? 1 : t;
  } else {
    const bool is_late = rule.is_halfway && t >= Real(0.5);
    if (rule.is_halfway) u = Real(is_late ? 1.5 : 0.5) - t, t += Real(is_late ? -0.5 : 0.5);
    using Term = Vector<Real, V::kSlots <= 4 ? 4 : kTermPitch>;
    const Real* terms = table + rule.of_order[order].start;
    auto term = [=](int n) { return *reinterpret_cast<const Term*>(terms + n * kTermPitch); };
    // Terms come in pairs, and the unrolled cubics have four.
    for (int n = V::kTaps == 4 ? 2 : rule.of_order[order].terms - 2; n >= 2; n -= 2) {
      const Term low = term(n), high = term(n + 1);
#pragma unroll
      for (int k = 0; k < V::kSlots; ++k) {
        weights.tap[k] =
            (V::kTaps == 4 ? high.at[k] : weights.tap[k] * t + high.at[k]) * t + low.at[k];
      }
    }
    const Term at_0 = term(0), at_1 = term(1);
#pragma unroll
    for (int k = 0; k < V::kSlots; ++k) {
      weights.tap[k] = at_0.at[k] * u + at_1.at[k] * t + t * u * weights.tap[k];
    }
    if (is_late) {
#pragma unroll
      for (int k = V::kSlots - 1; k >= 0; --k) weights.tap[k] = k ? weights.tap[k - 1] : 0;
    }
  }
  return weights;
}

// Everything about one point that its channels share, in an image of Element.
template <class V, class Element>
struct Stencil {
  using Real = typename V::Real;
  using Index = typename V::Index;

  Index offset[3][V::kSlots];  // in Elements, which makes each address one instruction
  Weights<V> weights[3];
  int order[3];
  Index centre = 0;  // the offset of the pixel that a derivative takes from each tap
  Real fill_weight = 0;
  Real fill = 0;  // where it has weight
  bool reads_fill = false;
  bool reads_image = true;

  static INLINE Index stride(const ImageAxis& axis) {
    return V::kTaps ? Index(axis.stride) / Index(sizeof(Element)) : axis.stride;
  }

  template <class Byte>
  INLINE Byte* address(Byte* image, int i, int j, int k) const {
    return image +
           i64(offset[0][i] + offset[1][j] + offset[2][k]) * (V::kTaps ? sizeof(Element) : 1);
  }

  // As if the point were in the interior.
  INLINE void set_interior(const Sampling& rule, const Real* __restrict__ table,
                           const Place<V> (&places)[3], int by) {
#pragma unroll
    for (int a = 0; a < 3; ++a) {
      offset[a][0] = 0;
      weights[a] = {{1}, 0, false};
      order[a] = 0;
      if (a >= V::rank(rule)) continue;
      order[a] = by >= 0 ? a == by : V::kTaps ? 0 : rule.axis[a].order;
      weights[a] = weights_at(rule, table, places[a], order[a]);
#pragma unroll
      for (int k = 0; k < V::taps(rule); ++k) {  // unsigned, since outside it may overflow
        offset[a][k] = Index((u64(places[a].first) + k) * u64(stride(rule.axis[a])));
      }
    }
  }

  INLINE void mend_border(const Sampling& rule, const Real* __restrict__ table,
                          const Place<V> (&places)[3], double value) {
#pragma unroll
    for (int a = 0; a < V::rank(rule); ++a) {
      if (places[a].is_interior) continue;
      const ImageAxis& axis = rule.axis[a];
      Index first = places[a].first;
      if (axis.boundary <= kEdge) apply_border(rule, axis, table, first, order[a], weights[a]);
      if (V::kSlots >= 4 && axis.tail) first = spline_start(axis, first, V::taps(rule));
#pragma unroll
      for (int k = 0; k < V::taps(rule); ++k) {
        offset[a][k] = folded<Index>(axis, first + k) * stride(axis);
      }
    }
    weigh_fill(rule);
    take_fill(rule, value);
  }

  // For the rule's own derivative.
  INLINE void set(const Sampling& rule, const Real* __restrict__ table, const Places<V>& places,
                  double value) {
    set_interior(rule, table, places.on, -1);
    if (!places.are_interior) mend_border(rule, table, places.on, value);
  }

  // The pixel of the greatest weight. `first` has the weights to go by on axis 0.
  INLINE void find_centre(const Sampling& rule, const Stencil& first) {
#pragma unroll
    for (int a = 0; a < V::rank(rule); ++a) {
      const Weights<V>& own = a ? weights[a] : first.weights[0];
      Index heaviest = offset[a][0];
      Real greatest = own.tap[0] * own.tap[0];
#pragma unroll
      for (int k = 1; k < V::taps(rule); ++k) {
        const Real size = own.tap[k] * own.tap[k];
        if (size > greatest) heaviest = offset[a][k], greatest = size;
      }
      centre += heaviest;
    }
  }

  // by[a] differentiates once by axis a.
  static INLINE void set_slopes(const Sampling& rule, const Real* __restrict__ table,
                                const Places<V>& places, double value, Stencil (&by)[V::kAxes]) {
#pragma unroll
    for (int a = 0; a < V::rank(rule); ++a) by[a].set_interior(rule, table, places.on, a);
    if (!places.are_interior) {
#pragma unroll
      for (int a = 0; a < V::rank(rule); ++a) by[a].mend_border(rule, table, places.on, value);
    }
    // These are equal already, but the compiler cannot tell.
#pragma unroll
    for (int a = 1; a < V::rank(rule); ++a) {
#pragma unroll
      for (int b = 0; b < V::rank(rule); ++b) {
#pragma unroll
        for (int k = 0; k < V::taps(rule); ++k) by[a].offset[b][k] = by[0].offset[b][k];
        if (b && b != a) by[a].weights[b] = by[0].weights[b];
      }
    }
    by[0].find_centre(rule, V::rank(rule) > 1 ? by[1] : by[0]);
#pragma unroll
    for (int a = 1; a < V::rank(rule); ++a) by[a].centre = by[0].centre;
  }

  INLINE void weigh_fill(const Sampling& rule) {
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

  INLINE void take_fill(const Sampling& rule, double value) {
    const double scale = V::kSlots >= 4 && rule.is_spline ? 1.0 / kSplineHeadroom : 1;
    if (reads_fill) fill = narrowed<Real>(value * scale);
  }

  // Every offset is safe to read. Only with `Careful` does a zero weight keep out a NaN, so a
  // result must go through `mended`. A derivative's rounded weights do not quite sum to zero, so
  // with `MayCentre` it keeps a constant background out by taking the centre from each tap.
  template <bool Careful, bool MayCentre>
  INLINE Real interpolate(const Sampling& rule, const char* __restrict__ image, int format,
                          Real scale = 1) const {
    auto plus = [](Real sum, Real weight, Real value) {
      return !Careful || weight != 0 ? sum + weight * value : sum;
    };
    Real middle = 0;
    if (MayCentre && (V::kTaps || rule.is_centred)) {
      middle = load<Element, Real>(image + i64(centre) * (V::kTaps ? sizeof(Element) : 1), format);
      middle = is_finite(middle) ? middle * scale : 0;
    }
    auto scaled = [=](Real value) { return MayCentre ? value * scale - middle : value * scale; };
    Real sum = fill_weight * scaled(fill);
#pragma unroll
    for (int i = 0; i < V::taps(rule, 0); ++i) {
      Real plane = 0;
#pragma unroll
      for (int j = 0; j < V::taps(rule, 1); ++j) {
        Real row = 0;
#pragma unroll
        for (int k = 0; k < V::taps(rule, 2); ++k) {
          const Real pixel = scaled(load<Element, Real>(address(image, i, j, k), format));
          row = V::kAxes == 2 ? pixel : plus(row, weights[2].tap[k], pixel);
        }
        plane = plus(plane, weights[1].tap[j], row);
      }
      sum = plus(sum, weights[0].tap[i], plane);
    }
    return sum;
  }

  // What is not finite may be a zero weight times a NaN, or an overflow on the way.
  template <bool MayCentre>
  INLINE Real mended(const Sampling& rule, Real value, const char* __restrict__ image,
                     int format) const {
    if (V::kSlots >= 4 && rule.is_spline) return restored<Real>(value, kSplineHeadroom);
    if (is_finite(value)) return value;
    constexpr Real kRoom = 16 * kHeadroom;  // second derivatives have larger weights
    return restored(interpolate<true, MayCentre>(rule, image, format, 1 / kRoom), kRoom);
  }

  INLINE void spread(const Sampling& rule, char* image, Real value, i64 ledger) const {
#pragma unroll
    for (int i = 0; i < V::taps(rule, 0); ++i) {
#pragma unroll
      for (int j = 0; j < V::taps(rule, 1); ++j) {
#pragma unroll
        for (int k = 0; k < V::taps(rule, 2); ++k) {
          const Real u = weights[0].tap[i], v = weights[1].tap[j], w = weights[2].tap[k];
          if (u == 0 || v == 0 || w == 0) continue;
          accumulate<typename V::Pixel>(address(image, i, j, k), value * u * v * w, ledger);
        }
      }
    }
  }
};
