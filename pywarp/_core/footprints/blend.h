// Sums over taps, and the rules for missing pixels and outputs.

namespace footprints {

constexpr double kHeadroom = 0x1p-64;  // the scale of a second try, if a sum overflows

// With w the weights and f the plain operator: f(w x), f(w) and f(w > 0).
struct Sums {
  double real, imaginary, weight, valid;
};

template <class T>
constexpr bool kIsAny = false;
template <>
constexpr bool kIsAny<Any> = true;

// A weight that is negative or not finite is NaN. Only a GPU meets those.
INLINE double weight_of(const Plan& plan, const char* weight, const char* mask) {
  if (mask && *mask) return 0;
  if (!weight) return 1;
  const double own = load_number(weight, plan.format[kWeights]);
  return own >= 0 && own < infinity() ? own * plan.weight_scale : not_a_number();
}

template <class Pixel>
INLINE Sums value_of(const Plan& plan, const char* pixel) {
  if constexpr (kIsAny<Pixel>) {
    const int format = plan.format[kImage];
    const double imaginary = plan.image_part ? load_number(pixel + plan.image_part, format) : 0;
    return {load_number(pixel, format), imaginary, 1, 1};
  } else {
    return {double(read<Pixel>(pixel)), 0, 1, 1};
  }
}

template <class Pixel>
INLINE Sums weighed(const Plan& plan, const char* pixel, const char* weight, const char* mask) {
  const Sums x = value_of<Pixel>(plan, pixel);
  bool is_nodata = false;
  if (kIsAny<Pixel> && plan.is_wide_integer) {
    is_nodata = plan.has_nodata && load_bits(pixel, plan.format[kImage]) == plan.nodata_bits;
  } else if (plan.has_nodata) {
    is_nodata = plan.nodata[0] != plan.nodata[0]
                    ? x.real != x.real || x.imaginary != x.imaginary
                    : x.real == plan.nodata[0] && x.imaginary == plan.nodata[1];
  }
  const double w = is_nodata ? 0 : weight_of(plan, weight, mask);
  return w == 0 ? Sums{} : Sums{x.real, x.imaginary, w, 1};
}

template <class Pixel, bool Weighs>
struct Blend {
  const Plan& plan;
  const Point& point;
  double scale;
  Sums sums[kGroup];
  bool has_read = false;

  INLINE Blend(const Plan& plan, const Point& point) : plan(plan), point(point) {}

  INLINE void start(double new_scale) {
    scale = new_scale, sums[0] = {};
    for (int c = 1; c < point.channels; ++c) sums[c] = {};
  }

  INLINE void operator()(i64 z, i64 y, double factor, i64 count, const i64* x,
                         const double* weights) {
    const i64* stride = plan.side[2].stride;
    has_read |= count > 0;
    for (int c = 0; c < point.channels; ++c) {
      const char* row = row_of(plan, point, kImage, c, z, y);
      const char* of_weights = Weighs ? row_of(plan, point, kWeights, c, z, y) : nullptr;
      const char* of_mask = Weighs ? row_of(plan, point, kMask, c, z, y) : nullptr;
      Sums own = {};
      for (i64 k = 0; k < count; ++k) {
        const char* pixel = row + x[k] * stride[kImage];
        const Sums tap = Weighs ? weighed<Pixel>(plan, pixel, of_weights + x[k] * stride[kWeights],
                                                 of_mask + x[k] * stride[kMask])
                                : value_of<Pixel>(plan, pixel);
        const double weight = weights[k] * tap.weight;
        const double share = kMayOverflow ? weight * scale : weight;
        own.real += share * tap.real;
        if (kIsAny<Pixel>) own.imaginary += share * tap.imaginary;
        if (Weighs) own.weight += weight, own.valid += weights[k] * tap.valid;
      }
      sums[c].real += factor * own.real;
      if (kIsAny<Pixel>) sums[c].imaginary += factor * own.imaginary;
      if (Weighs) sums[c].weight += factor * own.weight, sums[c].valid += factor * own.valid;
    }
  }

  static constexpr bool kMayOverflow = kIsAny<Pixel> || sizeof(Pixel) == 8;
};

// What rounding alone parts from the largest float is that float.
INLINE double quotient(const Plan& plan, double sum, double divisor, double scale) {
  const double value = scale == 1 ? sum / divisor : sum / divisor / scale;
  if (!(fabs(value) > plan.largest)) return value;
  const double excess = fabs(sum / 2 / divisor / scale) / plan.largest - 0.5;
  return excess < 2e-6 ? (value < 0 ? -plan.largest : plan.largest) : value;
}

INLINE void copy_fill(const Plan& plan, const Point& point, int c) {
  const char* fill = channel_of(plan, point, kFill, c);
  char* target = channel_of(plan, point, kValues, c);
  store_bits(target, plan.format[kValues], load_bits(fill, plan.format[kFill]));
  if (!plan.values_part) return;
  store_bits(target + plan.values_part, plan.format[kValues],
             load_bits(fill + plan.values_part, plan.format[kFill]));
}

// `value` is what was just rounded into `target`.
INLINE void avoid_nodata(const Plan& plan, char* target, double value) {
  if (!plan.avoids || load_bits(target, plan.format[kValues]) != plan.avoided[0]) return;
  const bool is_above = value >= load_number(target, plan.format[kValues]);
  store_bits(target, plan.format[kValues], plan.avoided[1 + is_above]);
}

INLINE void store_value(const Plan& plan, char* target, double real, double imaginary) {
  store_number(target, plan.format[kValues], real);
  if (plan.values_part) store_number(target + plan.values_part, plan.format[kValues], imaginary);
  avoid_nodata(plan, target, real);
}

// For a position that is not a number, where outputs cannot be missing; or for a bad weight.
INLINE void store_undefined(const Plan& plan, const Point& point, int c) {
  if (plan.is_integer_result || plan.fills_undefined) return copy_fill(plan, point, c);
  store_value(plan, channel_of(plan, point, kValues, c), not_a_number(), not_a_number());
}

// Writes an output's coverage and mask, and all of one that is missing. True if it needs a value.
INLINE bool is_covered(const Plan& plan, const Point& point, int c, Sums sums, double total) {
  const bool covered = sums.weight > 0 && sums.valid >= plan.least_valid * total;
  const bool is_bad = sums.weight != sums.weight;
  if (point.at[kCoverage]) {
    const double scale = point.at[kValues] ? plan.weight_scale : 1;  // an adjoint keeps it
    const double coverage = covered || is_bad ? sums.weight / total / scale : 0;
    store_number(channel_of(plan, point, kCoverage, c), plan.format[kCoverage], coverage);
  }
  if (point.at[kMissing]) *channel_of(plan, point, kMissing, c) = !covered;
  if (!point.at[kValues]) return false;
  if (!covered) is_bad ? store_undefined(plan, point, c) : copy_fill(plan, point, c);
  return covered;
}

// The elementwise passes. resize goes through the separable engine between a split and a join.
INLINE void split_point(const Plan& plan, const Point& point, int c) {
  auto at = [&](Operand operand) { return channel_of(plan, point, operand, c); };
  const Sums x = weighed<Any>(plan, at(kImage), at(kWeights), at(kMask));
  const double share = x.weight * plan.factor;
  if (at(kValues)) store_value(plan, at(kValues), share * x.real, share * x.imaginary);
  store_number(at(kCoverage), plan.format[kCoverage], x.weight);
  if (at(kMissing)) store_number(at(kMissing), plan.format[kMissing], x.valid);
}

// The image, the weights and the mask are what a split wrote, resized.
INLINE void join_point(const Plan& plan, const Point& point, int c) {
  auto at = [&](Operand operand) { return channel_of(plan, point, operand, c); };
  Sums sums = at(kImage) ? value_of<Any>(plan, at(kImage)) : Sums{};
  sums.weight = load_number(at(kWeights), plan.format[kWeights]);
  sums.valid = at(kMask) ? load_number(at(kMask), plan.format[kMask]) : sums.weight;
  if (!is_covered(plan, point, c, sums, 1)) return;
  const double divisor = plan.sums ? 1 : sums.weight;
  store_value(plan, at(kValues), quotient(plan, sums.real, divisor, plan.factor),
              plan.values_part ? quotient(plan, sums.imaginary, divisor, plan.factor) : 0);
}

// Multiplied or divided by the weight, or just kept. No weight gives 0.
INLINE void scale_point(const Plan& plan, Pass pass, const Point& point, int c) {
  const Sums x = value_of<Any>(plan, channel_of(plan, point, kImage, c));
  const double weight = weight_of(plan, channel_of(plan, point, kWeights, c), nullptr);
  auto scaled = [&](double value) {
    value = pass == kDivide ? value / weight : pass == kMultiply ? value * weight : value;
    return weight > 0 ? value : 0;
  };
  store_value(plan, channel_of(plan, point, kValues, c), scaled(x.real),
              plan.values_part ? scaled(x.imaginary) : 0);
}

}  // namespace footprints
