// The commonest Footprints, from positions to results at once: linear, on a plane of floats or
// narrower, with nodata and perhaps one boolean layer.
#pragma once

#include "../formats.h"
#include "../points/positions.h"
#include "weights.h"

namespace {

struct alignas(kVectorBytes) Squares {
  int32_t image[PITCH], gate[PITCH];  // offsets
  float fraction[2][PITCH];
  uint16_t inside[BLOCK / kStep];  // a bit for each point
};

// The last row of windows is left in doubt, so that reading beyond a window is safe.
template <class Source>
NOINLINE void find_squares(Source source, const Footprints& all, const Layer& gate,
                           Squares& squares) {
  const Words last[] = {splat(all.last[1] - 1), splat(all.last[2])};
  const Words pitch = splat(all.image.stride[1]), pixel = splat(all.image.stride[2]);
  const Words gate_pitch = splat(gate.stride[1]);
  source.seek(0);
  for (int i = 0, n = all.count; i < n; i += kStep) {
    Words start[2], held[2];
    UNROLL for (int a = 0; a < 2; ++a) {
      float unused[kStep];
      start[a] = source(a, i, unused, squares.fraction[a] + i) - splat(Source::kBias);
      held[a] = smaller_unsigned(start[a], last[a]);
    }
    store_words((char*)(squares.image + i), held[0] * pitch + held[1] * pixel);
    if (gate.data) store_words((char*)(squares.gate + i), held[0] * gate_pitch + held[1]);
    const unsigned inside = bits_equal(held[0], start[0]) & bits_equal(held[1], start[1]);
    squares.inside[i / kStep] = uint16_t(inside);
    if (inside == kWholeStep) continue;
    unsigned lost = 0, near = kWholeStep;
    UNROLL for (int a = 0; a < 2; ++a) {
      auto is_within = [&](int32_t low, int32_t high) {
        const Words own = start[a] - splat(low);
        return bits_equal(smaller_unsigned(own, splat(high - low)), own);
      };
      near &= is_within(-NEARBY, NEARBY);
      if (all.has_fill[1 + a]) lost |= ~is_within(-1, all.last[1 + a] + 1);
    }
    all.doubts[i / 64] |= uint64_t(kWholeStep & ~inside & ~(lost & near)) << i % 64;
  }
}

template <int Format, bool HasGate>
NOINLINE void blend_squares_of(const Footprints all, const Layer gate, const Squares& squares) {
  const Floats zero = {}, one = splat(1.f), blank = splat(float(all.blank));
  const Floats nodata = splat(float(all.nodata)), avoided = splat(float(all.avoided));
  const Floats least = splat(float(all.least_valid > 1e-30 ? all.least_valid : 1e-30));
  const bool is_nan = all.has_nodata && all.nodata != all.nodata, hides = all.mask.data;
  const char* rows[] = {all.image.data, opaque(all.image.data + all.image.stride[1])};
  const char* ahead = rows[0] + 3 * int64_t(all.image.stride[1]);
  for (int i = 0; i < all.count; i += kStep) {
    const unsigned inside = squares.inside[i / kStep];
    Floats sum = zero, coverage = zero;
    if (inside) {
      const Floats down = load<float>(squares.fraction[0] + i);
      const Floats across = load<float>(squares.fraction[1] + i), back = one - across;
      UNROLL for (int k = 0; k < kStep; k += kPointsToPrefetch)
          prefetch(ahead + squares.image[i + k]);
      UNROLL for (int y = 0; y < 2; ++y) {
        Floats pixel[2], flags[2], weight[] = {back, across};
        const int32_t* offset = opaque(squares.image + i);
        read_columns<float, Format, 2>([&](int k) { return rows[y] + offset[k]; }, pixel);
        if constexpr (HasGate) {
          const char* row = opaque(gate.data + y * gate.stride[1]);
          read_columns<float, U8, 2>([&](int k) { return row + squares.gate[i + k]; }, flags);
        }
        UNROLL for (int x = 0; x < 2; ++x) {
          Floats& own = weight[x];
          own = is_nan ? keep(less_equal(pixel[x], pixel[x]), own)
                       : keep(differ(pixel[x], nodata), own);
          if (HasGate)
            own = hides ? keep(less(flags[x], one), own) : unless_zero<float>(flags[x], own);
          pixel[x] = unless_zero<float>(own, pixel[x]);
        }
        const Floats share = y ? down : one - down;
        sum = fma(share, fma(weight[0], pixel[0], weight[1] * pixel[1]), sum);
        coverage = fma(share, weight[0] + weight[1], coverage);
      }
      if (inside != kWholeStep) {
        float flags[kStep];
        UNROLL for (int k = 0; k < kStep; ++k) flags[k] = float(inside >> k & 1);
        coverage = coverage * load<float>(flags);
      }
    }
    const auto is_kept = less_equal(least, coverage);
    const Floats value = sum / select(is_kept, coverage, one);
    const unsigned doubt = kHasNaN<Format> ? bits(differ(value - value, zero)) : 0;
    if (const unsigned own = (doubt | bits(less(size_of(value - avoided), one))) & bits(is_kept)) {
      all.doubts[i / 64] |= uint64_t(own) << i % 64;
    }
    prefetch((char*)all.values + 4 * i + STREAM_AHEAD);
    store((float*)all.values + i, select(is_kept, value, blank));
    if (all.coverage) store((float*)all.coverage + i, keep(is_kept, coverage));
  }
}

void blend_squares(const Footprints* all, const Patch* patch) {
  const Layer& gate = all->mask.data ? all->mask : all->weights;
  Squares squares;
  if (patch->kind == LISTED) {
    Patch rough = *patch;
    rough.step[0] = rough.step[1] = 1, rough.shift[0] = rough.shift[1] = -1;
    find_squares(FixedPointGrid<2>{{rough, kFixedPoint}}, *all, gate, squares);
  } else if (patch->kind == AFFINE) {
    find_squares(FixedPoint<2, false>{*patch}, *all, gate, squares);
  } else {
    find_squares(FixedPoint<2, true>{*patch}, *all, gate, squares);
  }
  with_readable<float>(all->image.format, [&](auto tag) {
    constexpr int kFormat = decltype(tag)::value;
    (gate.data ? blend_squares_of<kFormat, true> : blend_squares_of<kFormat, false>)(*all, gate,
                                                                                     squares);
  });
}

}  // namespace
