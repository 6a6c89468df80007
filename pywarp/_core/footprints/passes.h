// What each pass does at one point, given its footprint.

namespace footprints {

INLINE void leave_undefined(const Plan& plan, const Point& point) {
  for (int c = 0; c < point.channels; ++c) {
    plan.weighs ? void(is_covered(plan, point, c, {}, 1)) : store_undefined(plan, point, c);
  }
}

template <class Pixel, bool Weighs>
INLINE void blend_point(const Plan& plan, const Footprint& footprint, const Point& point,
                        Room& room) {
  if (footprint.shape == kUndefined) return leave_undefined(plan, point);
  Blend<Pixel, Weighs> blend(plan, point);
  Totals totals;
  for (blend.start(1);; blend.start(kHeadroom)) {
    totals = visit(plan, footprint, point, room, blend);
    double all = 0;
    for (int c = 0; c < point.channels; ++c) {
      Sums& sums = blend.sums[c];
      if (!Weighs && totals.outside != 0) {
        const char* fill = channel_of(plan, point, kFill, c);
        const double share = totals.outside * blend.scale;
        sums.real += share * load_number(fill, plan.format[kFill]);
        if (plan.values_part) {
          sums.imaginary += share * load_number(fill + plan.values_part, plan.format[kFill]);
        }
      }
      all += sums.real + sums.imaginary;
    }
    if (!blend.kMayOverflow || blend.scale != 1 || is_number(all)) break;
  }
  for (int c = 0; c < point.channels; ++c) {
    Sums sums = blend.sums[c];
    if (Weighs && !is_covered(plan, point, c, sums, totals.all)) continue;
    if (plan.sums && footprint.shape == kDot) {
      sums = {};
    } else if (!Weighs && !plan.sums && !blend.has_read) {
      copy_fill(plan, point, c);  // exactly
      continue;
    }
    const double divisor = plan.sums ? 1 : Weighs ? sums.weight : totals.all;
    store_value(plan, channel_of(plan, point, kValues, c),
                quotient(plan, sums.real, divisor, blend.scale),
                plan.values_part ? quotient(plan, sums.imaginary, divisor, blend.scale) : 0);
  }
}

template <class Bits, bool Weighs>
INLINE void vote_point(const Plan& plan, const Footprint& footprint, const Point& point, Room& room,
                       Tally& tally) {
  if (footprint.shape == kUndefined) return leave_undefined(plan, point);
  for (int c = 0; c < point.channels; ++c) {
    vote_channel<Bits, Weighs>(plan, footprint, point, c, room, tally);
  }
}

// Doubles for the pixels of `bounds`. The first is at `sums`, and a complex one's parts are
// adjacent.
struct Canvas {
  char* sums;
  Bounds bounds;
  i64 stride[3], channel_stride;
  i64 ledger;  // for a GPU's add_to
};

struct Spread {
  const Plan& plan;
  const Canvas& canvas;
  int channels;
  double value[kGroup][2];

  INLINE void operator()(i64 z, i64 y, double factor, i64 count, const i64* x,
                         const double* weights) {
    const i64 row = (z * plan.side[1].length + y) * plan.side[2].length;
    const i64 offset = z * canvas.stride[0] + y * canvas.stride[1];
    for (i64 k = 0; k < count; ++k) {
      if (row + x[k] < canvas.bounds.first || row + x[k] > canvas.bounds.last) continue;
      char* pixel = canvas.sums + (offset + (x[k] - canvas.bounds.first) * canvas.stride[2]);
      for (int c = 0; c < channels; ++c, pixel += canvas.channel_stride) {
        add_to(pixel, factor * weights[k] * value[c][0], canvas.ledger);
        if (plan.values_part) add_to(pixel + 8, factor * weights[k] * value[c][1], canvas.ledger);
      }
    }
  }
};

struct Unseen {
  INLINE void operator()(i64, i64, double, i64, const i64*, const double*) {}
};

INLINE void scatter_point(const Plan& plan, const Footprint& footprint, const Point& point,
                          Room& room, const Canvas& canvas) {
  const Bounds own = bounds_of(plan, footprint);
  if (own.first > own.last || own.last < canvas.bounds.first || own.first > canvas.bounds.last) {
    return;
  }
  if (plan.sums && footprint.shape == kDot) return;
  Unseen unseen;
  // Only then do the rounded overlaps sum to the area.
  const bool is_modest =
      footprint.shape == kPolygon && footprint.area > 0.01 && footprint.area < 1e6;
  const double total = plan.sums   ? 1
                       : is_modest ? footprint.area
                                   : visit(plan, footprint, point, room, unseen).all;
  Spread spread = {plan, canvas, point.channels};
  for (int c = 0; c < point.channels; ++c) {
    const char* value = channel_of(plan, point, kValues, c);
    spread.value[c][0] = load_number(value, plan.format[kValues]) / total;
    if (!plan.values_part) continue;
    spread.value[c][1] = load_number(value + plan.values_part, plan.format[kValues]) / total;
  }
  visit(plan, footprint, point, room, spread);
}

INLINE void change_point(const Plan& plan, Pass pass, const Point& point) {
  for (int c = 0; c < point.channels; ++c) {
    if (pass == kSplit) {
      split_point(plan, point, c);
    } else if (pass == kJoin) {
      join_point(plan, point, c);
    } else {
      scale_point(plan, pass, point, c);
    }
  }
}

}  // namespace footprints
