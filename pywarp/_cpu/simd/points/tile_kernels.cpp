// Affine warps of one plane, four by four outputs to a vector.
//
// Unless the map shrinks by much, such a tile reads within eight by eight pixels. Those take eight
// loads, and each tap is then a permutation of registers, where the other kernels load each window.
// Only AVX-512 permutes widely enough for that to pay.
#include "../formats.h"
#include "positions.h"

#ifdef PYWARP_AVX512
namespace {

// A lane's place in its tile's window has 3 whole bits and 28 of fraction.
constexpr int kFractionBits = 28;
// Nearest adds half of 2**-22 to a place, and trusts it if its fraction then reaches 2**-22.
constexpr int32_t kBeyondDoubt = 0x0fffffc0;

// Nearest keeps a pixel's bits in the low end of its lane, and so is `Raw`.
template <int Format, bool Raw>
INLINE Floats widen(__m256i pixels) {
  const Words words = {Format == U8    ? _mm512_cvtepu8_epi32(_mm256_castsi256_si128(pixels))
                       : Format == U16 ? _mm512_cvtepu16_epi32(pixels)
                                       : _mm512_cvtepi16_epi32(pixels)};
  return Raw ? as_floats(words) : to_floats(words);
}

// Eight pixels of each of two rows. With `Masked`, only those of `mask` are read.
template <int Format, bool Raw, bool Masked>
INLINE Floats two_rows(uintptr_t upper, uintptr_t lower, unsigned mask) {
  auto eight = [](uintptr_t at, __mmask8 own) ALWAYS_INLINE {
    const char* p = (const char*)at;
    if constexpr (Format == F32) {
      return Masked ? _mm256_maskz_loadu_epi32(own, p) : load_256(p);
    } else if constexpr (Format == U8) {
      return Masked ? _mm_maskz_loadu_epi8(own, p) : _mm_cvtsi64_si128(peek<int64_t>(p));
    } else {
      return Masked ? _mm_maskz_loadu_epi16(own, p) : load_128(p);
    }
  };
  const auto a = eight(upper, __mmask8(mask)), b = eight(lower, __mmask8(mask >> 8));
  if constexpr (Format == F32) {
    return as_floats({join(a, b)});
  } else if constexpr (Format == U8) {
    return widen<U8, Raw>(_mm256_castsi128_si256(_mm_unpacklo_epi64(a, b)));
  } else {
    return widen<Format, Raw>(join(a, b));
  }
}

// The pixels of `mask` among sixteen of one row.
template <int Format>
INLINE Floats one_row(uintptr_t at, __mmask16 mask) {
  const char* p = (const char*)at;
  if constexpr (Format == F32) return {_mm512_maskz_loadu_ps(mask, p)};
  if constexpr (Format == U8)
    return widen<U8, false>(_mm256_castsi128_si256(_mm_maskz_loadu_epi8(mask, p)));
  return widen<Format, false>(_mm256_maskz_loadu_epi16(mask, p));
}

template <int Format, bool Raw>
INLINE void store_row(char* p, Floats row, __mmask16 mask) {
  if constexpr (Format == F32) {
    mask == kWholeStep ? store(p, row) : _mm512_mask_storeu_ps(p, mask, row.v);
  } else {
    constexpr float kLow = Format == I16 ? -32768 : 0, kHigh = kLow + (Format == U8 ? 255 : 65535);
    const Words words = Raw ? as_words(row) : to_words(within(row, kLow, kHigh));
    Format == U8 ? _mm_mask_storeu_epi8(p, mask, _mm512_cvtepi32_epi8(words.v))
                 : _mm256_mask_storeu_epi16(p, mask, _mm512_cvtepi32_epi16(words.v));
  }
}

// One of the 64 pixels of four pairs of rows for each lane. Bit 5 of an index is `is_low`.
INLINE Floats pick(const Floats* pairs, Words index, __mmask16 is_low) {
  const __m512 high = _mm512_mask2_permutex2var_ps(pairs[0].v, index.v, ~is_low, pairs[1].v);
  return {_mm512_mask2_permutex2var_ps(pairs[2].v, _mm512_castps_si512(high), is_low, pairs[3].v)};
}

// A bit for each of `count` pixels from `first` on, which is set if it is in `length`.
INLINE unsigned inside_bits(int first, int count, int length) {
  auto within = [=](int k) { return k < 0 ? 0 : k < count ? k : count; };
  return (1u << within(length - first)) - (1u << within(-first));
}

template <int Format, int Taps>
struct Tiler {
  static constexpr int kSide = 6 + Taps + Taps % 2, kPixel = kSize<Format>;  // of a window
  Words lanes[2];
  Floats fill;
  uintptr_t image;
  int64_t pitch;
  int length[2], terms;
  float table[Taps == 6 ? 32 : 4][Taps];
  __mmask16 sure = kWholeStep;  // the lanes in which no result has been in doubt

  INLINE void weigh(Words place, Floats* weights) const {
    const Floats t = to_floats(place & splat(0x0ffffff0)) * splat(0x1p-28f), s = splat(1.f) - t;
    if constexpr (Taps == 2) {
      weights[0] = s, weights[1] = t;
    } else {  // as weigh_taps does
      const int count = Taps == 4 ? 4 : terms;
      UNROLL for (int k = 0; k < Taps; ++k) weights[k] = splat(table[count - 1][k]);
      for (int term = count - 2; term >= 2; --term) {
        UNROLL for (int k = 0; k < Taps; ++k) weights[k] =
            fma(weights[k], t, splat(table[term][k]));
      }
      UNROLL for (int k = 0; k < Taps; ++k) {
        weights[k] = fma(fma(weights[k], t, splat(table[0][k])), s, splat(table[1][k]) * t);
      }
    }
  }

  INLINE Words place(int64_t corner, int a) const {
    return splat(int32_t(uint32_t(corner) >> 4)) + lanes[a];
  }

  // A NaN is the right result unless a zero weight let it in, or made it of an infinity.
  INLINE void doubt_zero_weights(int64_t corner, int a) {
    Floats weights[Taps];
    weigh(place(corner, a), weights);
    UNROLL for (int k = 0; k < Taps; ++k) sure &= __mmask16(bits(differ(weights[k], splat(0.f))));
  }

  // `corner` is where the window begins, with 32 bits of fraction.
  template <bool AtEdge>
  INLINE Floats tile(int64_t corner_y, int64_t corner_x) {
    const int y = int(corner_y >> 32), x = int(corner_x >> 32);
    if (AtEdge && (y <= -kSide || y > length[0] || x <= -kSide || x > length[1])) return fill;
    const Words down = place(corner_y, 0), across = place(corner_x, 1);
    const Words column = shift_right(across, kFractionBits);
    Words index[2][2];
    index[0][0] = (shift_right(down, kFractionBits - 3) & splat(0x38)) | column;
    index[1][0] = index[0][0] + splat(8);
    UNROLL for (int r = 0; r < 2; ++r) index[r][1] = index[r][0] + splat(1);
    const __mmask16 is_low[] = {_mm512_test_epi32_mask(index[0][0].v, splat(32).v),
                                _mm512_test_epi32_mask(index[1][0].v, splat(32).v)};
    const unsigned rows = AtEdge ? inside_bits(y, kSide, length[0]) : 0;
    const unsigned columns = AtEdge ? inside_bits(x, kSide, length[1]) : 0;
    const uintptr_t first = image + uintptr_t(y * pitch + x * kPixel);
    Floats pairs[kSide / 2], weights[2][Taps], sums[Taps];
    auto read_window = [&](int left) ALWAYS_INLINE {
      UNROLL for (int p = 0; p < kSide / 2; ++p) {
        const unsigned both = rows >> 2 * p,
                       mask = (columns >> left & 0xff) * ((both & 1) | (both & 2) << 7);
        const uintptr_t upper = first + uintptr_t(2 * p * pitch + left * kPixel);
        pairs[p] = two_rows<Format, Taps == 1, AtEdge>(upper, upper + uintptr_t(pitch), mask);
        if (AtEdge) pairs[p] = select(__mmask16(mask), pairs[p], fill);
      }
    };
    if constexpr (Taps == 1) {
      sure = _mm512_mask_test_epi32_mask(sure, down.v, splat(kBeyondDoubt).v);
      sure = _mm512_mask_test_epi32_mask(sure, across.v, splat(kBeyondDoubt).v);
      read_window(0);
      return pick(pairs, index[0][0], is_low[0]);
    }
    weigh(down, weights[0]), weigh(across, weights[1]);
    // Two by two taps share a window. The next two have the same, moved by two pixels.
    UNROLL for (int left = 0; left + 1 < Taps; left += 2) {
      read_window(left);
      UNROLL for (int r = 0; r < Taps; ++r) {
        UNROLL for (int k = 0; k < 2; ++k) {
          const Floats pixel = pick(pairs + r / 2, index[r % 2][k], is_low[r % 2]);
          const Floats weight = weights[1][left + k];
          sums[r] = left + k ? fma(weight, pixel, sums[r]) : weight * pixel;
        }
      }
    }
    Floats sum = weights[0][0] * sums[0];
    UNROLL for (int r = 1; r < Taps; ++r) sum = fma(weights[0][r], sums[r], sum);
    if (!AtEdge) return sum;
    auto reads = [&](Words start, int a) {  // else it must be the fill exactly
      return _mm512_cmplt_epu32_mask((start + splat(Taps - 1)).v, splat(length[a] + Taps - 1).v);
    };
    const Words row = shift_right(down, kFractionBits);
    return select(__mmask16(reads(row + splat(y), 0) & reads(column + splat(x), 1)), sum, fill);
  }

  // Four rows of sixteen under a map that only moves, where every point has the same `weights`.
  template <bool AtEdge>
  INLINE void moved(int y, int x, const Floats (&weights)[2][Taps], Floats* four) const {
    const unsigned rows = AtEdge ? inside_bits(y, Taps + 3, length[0]) : ~0u;
    const unsigned columns = AtEdge ? inside_bits(x, Taps + kStep - 1, length[1]) : ~0u;
    Floats sums[Taps + 3];
    unsigned reads = 0;
    UNROLL for (int r = 0; r < Taps + 3; ++r) {
      const uintptr_t first = image + uintptr_t((y + r) * pitch + x * kPixel);
      if (r >= Taps - 1) _mm_prefetch((const char*)(first + uintptr_t(4 * pitch)), _MM_HINT_T1);
      UNROLL for (int k = 0; k < Taps; ++k) {
        const __mmask16 mask = __mmask16(rows >> r & 1 ? columns >> k : 0);
        const Floats pixel = select(mask, one_row<Format>(first + k * kPixel, mask), fill);
        sums[r] = k ? fma(weights[1][k], pixel, sums[r]) : weights[1][k] * pixel;
        reads |= columns >> k;
      }
    }
    UNROLL for (int r = 0; r < 4; ++r) {
      four[r] = weights[0][0] * sums[r];
      UNROLL for (int k = 1; k < Taps; ++k) four[r] = fma(weights[0][k], sums[r + k], four[r]);
      if (AtEdge)
        four[r] = select(__mmask16(rows >> r & ((1 << Taps) - 1) ? reads : 0), four[r], fill);
    }
  }
};

INLINE int64_t fixed(double value) { return llrint(value * 0x1p32); }

// Bounds the terms that make up a position, whose steps are under 2.
INLINE double largest_term(const Patch& patch, int a) {
  return fabs(patch.origin[a]) + fabs(patch.shift[a]) + fabs(patch.window[a]) +
         2 * (patch.top + fabs(patch.lead[0]) + patch.left + fabs(patch.lead[1]));
}

template <int Format, int Taps>
NOINLINE int sample_tiles(const Patch& patch, const Tiles& tiles, char* values) {
  using Own = Tiler<Format, Taps>;
  Own own = {{},
             splat(tiles.fill),
             uintptr_t(tiles.image),
             tiles.pitch,
             {tiles.length[0], tiles.length[1]},
             tiles.terms};
  for (int k = 0; k < Taps * tiles.terms && Taps > 2; ++k) {
    own.table[k % tiles.terms][k / tiles.terms] = float(tiles.polynomials[k]);
  }
  int64_t start[2], across[2], down[2];
  for (int a = 0; a < 2; ++a) {
    const double step = patch.step[a], drop = patch.down[a];
    const double first = first_position(patch, a, 0) - patch.window[a] - (Taps - 2) / 2.0;
    const double wide = step * (patch.columns - 1), high = drop * (patch.rows - 1);
    const double centre = first + (wide + high) / 2, reach = (fabs(wide) + fabs(high)) / 2 + 1e-6;
    if (!(fabs(step) + fabs(drop) < MOST_TILE_STEPS && fabs(centre) + reach < NEARBY))
      return UNSUITED;
    if (Taps == 1 && !(largest_term(patch, a) < 0x1p24)) return UNSUITED;  // as float64 rounds it
    const double rim = Taps == 1 ? 0.5 : 0;  // which SciPy's modes count as outside
    const bool is_inside =
        centre - reach > rim && centre + reach < tiles.length[a] - Taps + 1 - rim;
    if (!is_inside && !tiles.pads[a]) return AT_AN_EDGE;
    const double least = 3 * ((step < 0 ? step : 0) + (drop < 0 ? drop : 0));
    alignas(kVectorBytes) int32_t lanes[kStep];
    for (int k = 0; k < kStep; ++k) {
      lanes[k] = int32_t((k % 4 * step + k / 4 * drop - least) * 0x1p28 + 0.5);
    }
    own.lanes[a] = load_words((const char*)lanes);
    // The roundings err by 2**-26 at most. Starting twice that further on keeps the snapping.
    start[a] = fixed(first + least + (Taps == 1 ? 0x1p-23 : 0x1p-25));
    across[a] = fixed(4 * step), down[a] = fixed(4 * drop);
  }
  // Where the corner of the first of four tiles must lie, for all their windows to be inside.
  int64_t low[2], room[2];
  for (int a = 0; a < 2; ++a) {
    low[a] = across[a] < 0 ? -3 * across[a] : 0;
    room[a] = int64_t(tiles.length[a] - Own::kSide + 1) * (int64_t(1) << 32) -
              3 * (across[a] < 0 ? -across[a] : across[a]);
    room[a] = room[a] > 0 ? room[a] : 0;
  }
  const int64_t values_pitch = tiles.values_pitch;
  // `make(y, x, four)` gives four rows of sixteen outputs, from the corner of their first window.
  auto cover = [&](auto make) ALWAYS_INLINE {
    for (int top = 0; top < patch.rows; top += 4, start[0] += down[0], start[1] += down[1]) {
      int64_t y = start[0], x = start[1];
      const int count = patch.rows - top;
      char* target = values + top * values_pitch;
      for (int left = patch.columns; left > 0; left -= kStep, target += kStep * Own::kPixel) {
        Floats four[4];
        make(y, x, four);
        if constexpr (kHasNaN<Format> && Taps > 1) {
          const Floats total = (four[0] + four[1]) + (four[2] + four[3]);
          if (bits(differ(total, total))) {
            if (fabsf(tiles.fill) == INFINITY) return UNSUITED;  // its taps must be merged first
            for (int k = 0; k < 4; ++k) {
              own.doubt_zero_weights(y + k * across[0], 0);
              own.doubt_zero_weights(x + k * across[1], 1);
            }
          }
        }
        y += 4 * across[0], x += 4 * across[1];
        const __mmask16 mask = __mmask16(left < kStep ? (1u << left) - 1 : kWholeStep);
        UNROLL for (int r = 0; r < 4; ++r) {
          prefetch(target + r * values_pitch + 3 * kVectorBytes);
          if (r < count) store_row<Format, Taps == 1>(target + r * values_pitch, four[r], mask);
        }
      }
      if (own.sure != kWholeStep) return UNSUITED;
    }
    return TILED;
  };
  if (Taps > 1 && patch.down[0] == 1 && patch.step[0] == 0 && patch.down[1] == 0 &&
      patch.step[1] == 1) {
    Floats weights[2][Taps];
    for (int a = 0; a < 2; ++a) own.weigh(splat(int32_t(uint32_t(start[a]) >> 4)), weights[a]);
    return cover([&](int64_t corner_y, int64_t corner_x, Floats* four) ALWAYS_INLINE {
      const int y = int(corner_y >> 32), x = int(corner_x >> 32);
      const bool is_inside =
          (y | x | (own.length[0] - Taps - 3 - y) | (own.length[1] - Taps - kStep + 1 - x)) >= 0;
      is_inside ? own.template moved<false>(y, x, weights, four)
                : own.template moved<true>(y, x, weights, four);
    });
  }
  // From a window to the one two tiles further down.
  const int64_t ahead = (down[0] >> 31) * own.pitch + (down[1] >> 31) * Own::kPixel;
  return cover([&](int64_t y, int64_t x, Floats* four) ALWAYS_INLINE {
    if (uint64_t(y - low[0]) < uint64_t(room[0]) && uint64_t(x - low[1]) < uint64_t(room[1])) {
      const uintptr_t next =
          own.image + uintptr_t((y >> 32) * own.pitch + (x >> 32) * Own::kPixel + ahead);
      UNROLL for (int k = 0; k < 4; ++k) {
        // Into L2 only, since rows a power of two apart would push each other out of L1.
        _mm_prefetch((const char*)(next + uintptr_t((k + Taps) * own.pitch)), _MM_HINT_T1);
        four[k] = own.template tile<false>(y + k * across[0], x + k * across[1]);
      }
    } else {
      for (int k = 0; k < 4; ++k)
        four[k] = own.template tile<true>(y + k * across[0], x + k * across[1]);
    }
    join_quarters(four);
  });
}

int sample_any_tiles(const Patch* patch, const Tiles* tiles, char* values) {
  int outcome = UNSUITED;
  with_one_of<F32, U8, U16, I16>(tiles->format, [&](auto tag) {
    constexpr int kFormat = decltype(tag)::value;
    constexpr int kUnsigned = kFormat == I16 ? U16 : kFormat;
    auto run = tiles->taps == 1   ? sample_tiles<kUnsigned, 1>
               : tiles->taps == 2 ? sample_tiles<kFormat, 2>
               : tiles->taps == 4 ? sample_tiles<kFormat, 4>
                                  : sample_tiles<kFormat, 6>;
    outcome = run(*patch, *tiles, values);
  });
  return outcome;
}

}  // namespace

void pywarp_avx512_fill_tiles(Kernels* kernels) {
  kernels[0].sample_tiles = kernels[1].sample_tiles = sample_any_tiles;
}
#endif
