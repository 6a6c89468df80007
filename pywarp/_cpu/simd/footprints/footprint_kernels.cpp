// The footprints engine at the points whose windows lie inside the image, or wholly in the fill.
// _core/footprints/ has the rules, and does the other points. Each tap goes through a chunk of
// points in a few short loops. Compiled once per instruction set.
#include "../formats.h"
#include "elements.h"
#include "squares.h"
#include "weights.h"

namespace {

constexpr int kMostAtOnce = 4;  // adjacent taps in one load

template <class T>
struct alignas(kVectorBytes) Chunk {
  int32_t image[CHUNK], weights[CHUNK], mask[CHUNK];     // offsets
  float place[CHUNK];                                    // 1 inside, -1 in the fill, and else 0
  T pixel[kMostAtOnce][CHUNK], own[kMostAtOnce][CHUNK];  // of the taps at hand, with their weights
  T sum[CHUNK], coverage[CHUNK], missing[CHUNK], total[CHUNK];
  T label[CHUNK], sizes[CHUNK];  // under a vote, in which `sum` is that label's lead
};

// Returns whether any window is inside.
template <class T, int Rank>
NOINLINE bool find_offsets(const Footprints& all, int first, int count, Chunk<T>& chunk) {
  const Words zero = splat(int32_t(0)), one = splat(int32_t(1)), reach = splat(all.reach);
  const int32_t* starts[Rank];
  Words last[Rank], stride[Rank], margin[Rank], any = zero;
  UNROLL for (int k = 0, a = 3 - Rank; k < Rank; ++k, ++a) {
    starts[k] = all.start[a] + first, last[k] = splat(all.last[a]);
    stride[k] = splat(all.image.stride[a]);
    margin[k] = splat(all.has_fill[a] ? all.taps[a] - 1 : INT32_MAX);
  }
  auto start = [&](int k, int i) { return load_words((const char*)(starts[k] + i)); };
  auto held = [&](int k, int i) { return smaller(larger(start(k, i), zero), last[k]); };
  for (int i = 0; i < count; i += kStep) {
    Words offset = zero, strays = zero, lost = zero, farthest = zero;
    UNROLL for (int k = 0; k < Rank; ++k) {
      const Words beyond = larger(start(k, i) - held(k, i), held(k, i) - start(k, i));
      offset = offset + held(k, i) * stride[k], strays = strays | beyond;
      lost = lost | keep_where_greater(beyond, margin[k], one);
      farthest =
          larger(farthest, smaller_unsigned(start(k, i) + splat(NEARBY - 1), splat(2 * NEARBY)));
    }
    const Words inside =
        one - smaller_unsigned(strays | keep_where_greater(offset, reach, one), one);
    any = any | inside;
    store_words((char*)(chunk.image + i), smaller(offset, reach));
    lost = keep_where_greater(splat(2 * NEARBY - 1), farthest, lost);
    store(chunk.place + i, to_floats(inside - lost));
  }
  for (int i = 0; i < count && (all.weights.data || all.mask.data); i += kStep) {
    Words weights = zero, mask = zero;
    UNROLL for (int k = 0, a = 3 - Rank; k < Rank; ++k, ++a) {
      weights = weights + held(k, i) * splat(all.weights.stride[a]);
      mask = mask + held(k, i) * splat(all.mask.stride[a]);
    }
    store_words((char*)(chunk.weights + i), weights), store_words((char*)(chunk.mask + i), mask);
  }
  return bits_equal(any, zero) != kWholeStep;
}

template <class T, int Format, int AtOnce>
NOINLINE void read_pixels(const char* base, int64_t ahead, int count, Chunk<T>& chunk) {
  for (int i = 0; i < count; i += kLanes<T>) {
    const int32_t* offset = chunk.image + i;
    if (ahead) {
      UNROLL for (int k = 0; k < kLanes<T>; k += kPointsToPrefetch)
          prefetch(base + ahead + offset[k]);
    }
    Vec<T> pixels[AtOnce];
    read_columns<T, Format, AtOnce>([&](int k) { return base + offset[k]; }, pixels);
    UNROLL for (int k = 0; k < AtOnce; ++k) store(chunk.pixel[k] + i, pixels[k]);
  }
}

// A weight so far from 1 that a product of floats might not hold it becomes NaN.
template <class T>
NOINLINE void read_weights(const char* weights, int format, const char* mask, int count,
                           const Chunk<T>& chunk, T* target) {
  auto read = [&](auto convert) {
    for (int i = 0; i < count; ++i) target[i] = T(convert(weights + chunk.weights[i]));
  };
  if (!weights) {
    read([](const char*) { return 1; });
  } else if (format == BOOL || format == U8) {
    read([most = format == U8 ? 255 : 1](const char* p) {
      return uint8_t(*p) < most ? uint8_t(*p) : most;
    });
  } else {
    format == F32 ? read([](const char* p) { return peek<float>(p); }) : read([](const char* p) {
      const double wide = peek<double>(p);
      return sizeof(T) == 4 && wide > 0 && wide < 0x1p-60 ? 0x1p-60 : wide;
    });
    for (int i = 0; i < count && sizeof(T) == 4; i += kLanes<T>) {
      const Vec<T> own = load<T>(target + i);
      const Vec<T> bounded = unless_zero<T>(own, clamp(own, splat(T(0x1p-40)), splat(T(0x1p60))));
      store(target + i, own + keep(differ(bounded, own), splat(T(NAN))));
    }
  }
  for (int i = 0; i < count && mask; ++i) target[i] *= T(mask[chunk.mask[i]] == 0);
}

// Adds `taps` of a row, from `x` on. A vote is Boyer and Moore's: any other label cancels against
// the one that leads.
template <class T, bool Weighs, bool Votes>
NOINLINE void add_some(const Footprints& all, const Weights<T>& weights, int x, int taps,
                       bool is_first, Chunk<T>& chunk) {
  using V = Vec<T>;
  const V zero = {}, one = splat(T(1)), nodata = splat(T(all.nodata));
  const bool is_nan = all.has_nodata && all.nodata != all.nodata;
  const bool has_layers = all.weights.data || all.mask.data;
  const T *of_column = weights.of_column(x), *of_rows = weights.of_row;
  const int64_t pitch = weights.of_column(x + 1) - of_column;
  weights.each([&](int i) ALWAYS_INLINE {
    auto so_far = [&](const T* sums) { return is_first ? zero : load<T>(sums + i); };
    const V of_row = load<T>(of_rows + i);
    V sum = so_far(chunk.sum), coverage = so_far(chunk.coverage);
    V missing = Weighs ? so_far(chunk.missing) : zero, total = Weighs ? so_far(chunk.total) : zero;
    V label = Votes ? so_far(chunk.label) : zero, sizes = Votes ? so_far(chunk.sizes) : zero;
    UNROLL for (int k = 0; k < kMostAtOnce; ++k) {
      if (k == taps) break;
      const V tap = of_row * load<T>(of_column + k * pitch + i);
      V pixel = load<T>(chunk.pixel[k] + i), share = tap;
      if constexpr (Weighs) {
        V own = has_layers ? load<T>(chunk.own[k] + i) : one;
        own = is_nan ? keep(less_equal(pixel, pixel), own) : keep(differ(pixel, nodata), own);
        share = tap * own, pixel = unless_zero<T>(own, pixel);
        missing = missing + keep(less_equal(own, zero), tap), total = total + tap;
      }
      coverage = coverage + share;
      if constexpr (Votes) {
        const V size = size_of(share), next = select(differ(pixel, label), sum - size, sum + size);
        label = select(less_equal(next, zero), pixel, label);
        sum = size_of(next), sizes = sizes + size;
      } else {
        sum = fma(share, pixel, sum);
      }
    }
    store(chunk.sum + i, sum), store(chunk.coverage + i, coverage);
    if (Weighs) store(chunk.missing + i, missing), store(chunk.total + i, total);
    if (Votes) store(chunk.label + i, label), store(chunk.sizes + i, sizes);
  });
}

template <class T>
NOINLINE void add_taps(const Footprints& all, Weights<T>& weights, Chunk<T>& chunk) {
  const int taps = all.taps[2], count = weights.count;
  int at_once = 1;
  void (*read[kMostAtOnce])(const char*, int64_t, int, Chunk<T>&) = {};  // by how many, less 1
  with_readable<T>(all.image.format, [&](auto tag) {
    constexpr int kFormat = decltype(tag)::value;
    if (all.image.stride[2] == kSize<kFormat>) at_once = kMostAtOnce;
    read[0] = read_pixels<T, kFormat, 1>, read[1] = read_pixels<T, kFormat, 2>;
    read[2] = read[3] = read_pixels<T, kFormat, kMostAtOnce>;
  });
  const auto add = all.votes ? (all.weighs ? add_some<T, true, true> : add_some<T, false, true>)
                             : (all.weighs ? add_some<T, true, false> : add_some<T, false, false>);
  const int64_t ahead = int64_t(all.image.stride[1]) * all.taps[1];
  for (int z = 0; z < all.taps[0]; ++z) {
    for (int y = 0; y < all.taps[1]; ++y) {
      weights.begin_row(z, y);
      for (int x = 0; x < taps; x += at_once) {
        auto at = [&](const Layer& layer, int k) {
          return layer.data + (z * layer.stride[0] + y * layer.stride[1] + k * layer.stride[2]);
        };
        const int some = taps - x < at_once ? taps - x : at_once;
        read[some - 1](at(all.image, x), x % 8 ? 0 : ahead, count, chunk);
        for (int k = 0; k < some && (all.weights.data || all.mask.data); ++k) {
          read_weights(at(all.weights, x + k), all.weights.format, at(all.mask, x + k), count,
                       chunk, chunk.own[k]);
        }
        add(all, weights, x, some, !(z | y | x), chunk);
      }
    }
  }
}

template <class T, bool Weighs, bool Votes>
NOINLINE void finish(const Footprints& all, const Weights<T>& weights, const Chunk<T>& chunk) {
  using V = Vec<T>;
  const V zero = {}, one = splat(T(1)), blank = splat(T(all.blank));
  const V least_valid = splat(T(all.least_valid)), avoided = splat(T(all.avoided));
  const bool sums = all.sums, avoids = all.avoided == all.avoided;
  T *values = (T*)all.values + weights.first, *coverages = (T*)all.coverage;
  uint64_t* doubts = all.doubts + weights.first / 64;
  weights.each([&](int i) ALWAYS_INLINE {
    V place;
    if constexpr (sizeof(T) == 4) {
      place = load<T>(chunk.place + i);
    } else {
      place = load_floats_as_doubles((const char*)(chunk.place + i));
    }
    const V sum = load<T>(chunk.sum + i);
    const V coverage = keep(less(zero, place), load<T>(chunk.coverage + i));
    const V total = Weighs ? load<T>(chunk.total + i) : coverage;
    V kept = coverage, value;
    if (Weighs)
      kept = keep(less_equal(least_valid * total, total - load<T>(chunk.missing + i)), kept);
    const auto is_kept = less(zero, kept);
    unsigned doubt;
    if constexpr (Votes) {
      // Another label has half of what was cancelled at most, and this one has the rest at least.
      const V sizes = load<T>(chunk.sizes + i);
      const V bar = fma(splat(T(1.5)), sizes - sum, splat(T(1e-3)) * sizes);
      value = load<T>(chunk.label + i);
      doubt = ~(bits(less(bar, coverage)) & bits(less(size_of(value), splat(T(0x1p53)))));
    } else {
      value = sums ? sum / total * weights.shape(8, i) : sum / select(is_kept, kept, one);
      // The terms of so small a sum may have underflowed.
      doubt = bits(differ(value - value, zero)) |
              (bits(less(size_of(sum), splat(T(1e-30)))) & bits(differ(sum, zero)));
    }
    if (avoids) doubt |= bits(less(size_of(value - avoided), one));
    doubt = (doubt & bits(is_kept)) | bits(differ(coverage - coverage, zero)) |
            bits(less(place * place, one));
    store(values + i, select(is_kept, value, blank));
    if (coverages) store(coverages + weights.first + i, keep(is_kept, kept / total));
    if (doubt) doubts[i / 64] |= uint64_t(doubt) << i % 64;
  });
}

template <class T>
void blend_footprints(const Footprints* all) {
  Chunk<T> chunk;
  Weights<T> weights(*all);
  const auto find = all->rank == 1   ? find_offsets<T, 1>
                    : all->rank == 2 ? find_offsets<T, 2>
                                     : find_offsets<T, 3>;
  const auto end = all->votes ? (all->weighs ? finish<T, true, true> : finish<T, false, true>)
                              : (all->weighs ? finish<T, true, false> : finish<T, false, false>);
  for (; weights.first < all->count; weights.first += CHUNK) {
    const int left = (all->count - weights.first + kStep - 1) / kStep * kStep;
    weights.count = left < CHUNK ? left : CHUNK;
    if (find(*all, weights.first, weights.count, chunk)) add_taps(*all, weights, chunk);
    end(*all, weights, chunk);
  }
}

}  // namespace

void FOR_THIS_ISA(fill_footprints)(Kernels* kernels) {
  kernels[0].blend_footprints = blend_footprints<float>;
  kernels[0].change_elements = change_elements<float>;
  kernels[1].change_elements = change_elements<double>;
  kernels[0].blend_squares = blend_squares;
  kernels[1].blend_footprints = blend_footprints<double>;
}
