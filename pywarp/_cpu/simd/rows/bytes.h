// Filters of bytes in fixed point, where a multiply-add takes twice as many taps as one of floats.
#pragma once

#include "../formats.h"

namespace {

// Stores each 128-bit lane at at(lane).
template <int Lane = 0, class At>
INLINE void store_lanes(At at, Words a) {
  store_lane<Lane>(at(Lane), a);
  if constexpr (16 * (Lane + 1) < kVectorBytes) store_lanes<Lane + 1>(at, a);
}

// `Pairs` may be 0 for any.
template <int Result, int Pairs>
NOINLINE void filter_bytes_to(const FixedTaps taps, const Rows rows) {
  constexpr int kVectors = 2, kBytes = kVectors * kVectorBytes;
  const int64_t stride = rows.source_stride;
  const int shift = taps.bits - FRACTION_BITS;
  const Floats unit = splat(1.f / float(1 << taps.bits));
  const Words zero = splat(int32_t(0));
  const Sums start = as_sums(Result == I16 ? splat(int32_t(1 << (shift - 1))) : zero);
  auto step = [&](const char* row, const int16_t* weight, char* target, int64_t x,
                  int64_t ahead) ALWAYS_INLINE {
    Sums sums[kVectors][4];
    UNROLL for (int k = 0; k < 4 * kVectors; ++k) sums[k / 4][k % 4] = start;
    for (int p = 0; p < (Pairs ? Pairs : taps.pairs); ++p, weight += 2, row += 2 * stride) {
      const Words pair = splat(peek<int32_t>((const char*)weight));
      UNROLL for (int k = 0; k < kBytes; k += 64) prefetch(row + ahead + k),
          prefetch(row + stride + ahead + k);
      UNROLL for (int k = 0; k < kVectors; ++k) {
        Words a = load_words(row + k * kVectorBytes),
              b = load_words(row + stride + k * kVectorBytes);
        Words halves[] = {zip_low_bytes(a, b), zip_high_bytes(a, b)};
        UNROLL for (int h = 0; h < 2; ++h) {
          sums[k][2 * h] = add_pairs(sums[k][2 * h], zip_low_bytes(halves[h], zero), pair);
          sums[k][2 * h + 1] = add_pairs(sums[k][2 * h + 1], zip_high_bytes(halves[h], zero), pair);
        }
      }
    }
    UNROLL for (int k = 0; k < kVectors; ++k) {
      char* first = target + kSize<Result> * (x + k * kVectorBytes);
      if constexpr (Result == F32) {
        Floats quarters[4];
        UNROLL for (int q = 0; q < 4; ++q) quarters[q] = to_floats(as_words(sums[k][q])) * unit;
        join_quarters(quarters);
        write<F32, 4>(first, quarters);
      } else {
        auto quarter = [&](int q) { return shift_right_signed(as_words(sums[k][q]), shift); };
        Words halves[] = {pack_to_16_bits(quarter(0), quarter(1)),
                          pack_to_16_bits(quarter(2), quarter(3))};
        zip_lanes(halves);
        store_words(first, halves[0]), store_words(first + kVectorBytes, halves[1]);
      }
    }
  };
  for (int64_t i = 0; i < taps.count; ++i) {
    const char* top = rows.source + (taps.first[i] - taps.origin) * stride;
    const int64_t ahead = i + 1 < taps.count ? (taps.first[i + 1] - taps.first[i]) * stride : 0;
    char* target = rows.target + i * rows.target_stride;
    for (int64_t next = 0; next < rows.n; next += kBytes) {
      const int64_t x = next + kBytes > rows.n ? rows.n - kBytes : next;
      step(top + x, taps.weight + 2 * taps.pairs * i, target, x, ahead);
    }
  }
}

void filter_bytes(const FixedTaps* taps, const Rows* rows) {
  auto run = rows->target_format != I16 ? filter_bytes_to<F32, 0>
             : taps->pairs == 1         ? filter_bytes_to<I16, 1>
             : taps->pairs == 2         ? filter_bytes_to<I16, 2>
                                        : filter_bytes_to<I16, 0>;
  run(*taps, *rows);
}

// Each 128-bit lane holds the channels of one pixel, of a row of its own. `Pairs` may be 0 for any.
template <int Channels, int Pairs>
NOINLINE void filter_pixels_of(const FixedTaps taps, const Rows rows, int count) {
  constexpr int kRowsInVector = kVectorBytes / 16, kVectors = 4, kPixels = 4;
  const Floats unit = splat(1.f / float(1 << (taps.bits + FRACTION_BITS)));
  const Floats whole = splat(0x1.8p23f);
  const int pairs = Pairs ? Pairs : taps.pairs;
  // Outputs share their pairs of pixels, so each is gathered from its rows once, into a ring.
  constexpr int kRing = MOST_PIXEL_TAPS;
  Words ring[kRing][kVectors];
  const int64_t stop = taps.first[rows.n - 1] / 2 + pairs;
  for (int top = 0; top < count; top += kVectors * kRowsInVector) {
    const char* source = rows.source + top * rows.source_stride;
    int64_t gathered = 0;
    auto gather_from = [&](int64_t first) {
      const int64_t end = first + kRing < stop ? first + kRing : stop;
      for (int64_t p = first > gathered ? first : gathered; p < end; ++p) {
        const char* pair = source + (2 * p - taps.origin) * Channels * 2;
        UNROLL for (int k = 0; k < kVectors; ++k) {
          auto at = [=](int lane) { return pair + (k * kRowsInVector + lane) * PIXEL_ROW_BYTES; };
          ring[p & (kRing - 1)][k] = zip_two_pixels<Channels>(load_lanes(at));
        }
      }
      gathered = end;
    };
    for (int64_t x = 0; x < rows.n; x += kPixels) {
      Words pixels[kPixels][kVectors];
      UNROLL for (int i = 0; i < kPixels; ++i) {
        const int64_t output = x + i < rows.n ? x + i : rows.n - 1, first = taps.first[output] >> 1;
        const char* weight = (const char*)(taps.weight + 2 * pairs * output);
        if (!LIKELY(first + pairs <= gathered)) gather_from(first);
        Sums sums[kVectors] = {};
        for (int p = 0; p < pairs; ++p) {
          const Words weights = splat(peek<int32_t>(weight + 4 * p));
          const Words* pair = ring[(first + p) & (kRing - 1)];
          UNROLL for (int k = 0; k < kVectors; ++k) sums[k] = add_pairs(sums[k], pair[k], weights);
        }
        // By way of floats, so that ties round to even.
        UNROLL for (int k = 0; k < kVectors; ++k) {
          pixels[i][k] = as_words(fma(to_floats(as_words(sums[k])), unit, whole)) - as_words(whole);
        }
      }
      const bool has_room =
          (rows.n - x) * Channels >= 16 && top + kVectors * kRowsInVector <= count;
      UNROLL for (int k = 0; k < kVectors; ++k) {
        Words bytes = pack_to_bytes(pack_to_16_bits(pixels[0][k], pixels[1][k]),
                                    pack_to_16_bits(pixels[2][k], pixels[3][k]));
        if (Channels == 3) bytes = pack_low_bytes<3>(bytes);
        const int row = top + k * kRowsInVector;
        auto at = [&](int lane) {
          return rows.target + (row + lane) * rows.target_stride + x * Channels;
        };
        if (LIKELY(has_room)) {
          store_lanes(at, bytes);
          continue;
        }
        char spare[kVectorBytes];
        store_words(spare, bytes);
        for (int lane = 0; lane < kRowsInVector && row + lane < count; ++lane) {
          memcpy(at(lane), spare + 16 * lane,
                 (rows.n - x < kPixels ? rows.n - x : kPixels) * Channels);
        }
      }
    }
  }
}

template <int Channels>
INLINE auto filter_pixels_for(int pairs) {
  return pairs == 2   ? filter_pixels_of<Channels, 2>
         : pairs == 3 ? filter_pixels_of<Channels, 3>
         : pairs == 4 ? filter_pixels_of<Channels, 4>
                      : filter_pixels_of<Channels, 0>;
}

void filter_pixels(const FixedTaps* taps, const Rows* rows, int count, int channels) {
  auto run = channels == 3 ? filter_pixels_for<3>(taps->pairs) : filter_pixels_for<4>(taps->pairs);
  run(*taps, *rows, count);
}

// Sums lie in 16 bits each, where additions of whole words cannot carry from one to the next.
void halve(const Rows* shared, int64_t count, int channels) {
  const Rows rows = *shared;
  char neighbours[kVectorBytes];  // puts the same channel of two pixels side by side
  for (int k = 0; k < kVectorBytes; ++k) {
    neighbours[k] =
        char(k % 16 / (2 * channels) * 2 * channels + k / 2 % channels + k % 2 * channels);
  }
  const Words order = load_words(neighbours), low = splat(0x00ff00ff), one = splat(0x00010001);
  auto pairs = [&](const char* p) {
    prefetch(p + 4 * rows.source_stride);
    const Words bytes = shuffle_bytes_by(load_words(p), order);
    return (bytes & low) + (shift_right(bytes, 8) & low);
  };
  auto means = [&](const char* p) {
    const Words sums = pairs(p) + pairs(p + rows.source_stride);
    return shift_right(sums + one + (shift_right(sums, 2) & one), 2) & low;  // ties go to even
  };
  for (int64_t y = 0; y < count; ++y) {
    const char* source = rows.source + 2 * y * rows.source_stride;
    for (int64_t next = 0; next < rows.n; next += kVectorBytes) {
      const int64_t x = next + kVectorBytes > rows.n ? rows.n - kVectorBytes : next;
      const Words bytes =
          pack_to_bytes(means(source + 2 * x), means(source + 2 * x + kVectorBytes));
      store_words(rows.target + y * rows.target_stride + x, unpair(bytes));
    }
  }
}

}  // namespace
