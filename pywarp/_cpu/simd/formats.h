// Reading and writing vectors of elements, in each format.
#pragma once

#include "layer.h"

namespace {

template <int Format>
constexpr int kSize =
    Format % SWAPPED < F16 ? 1 << Format % SWAPPED / 2 : 2 << (Format % SWAPPED - F16);
template <int Format>
constexpr bool kHasNaN = Format % SWAPPED >= F16;
template <class T>
constexpr int kRealFormat = sizeof(T) == 4 ? F32 : F64;
template <int Format>
constexpr bool kNeedsDouble = kSize<Format> >= 4 && Format % SWAPPED != F32;

template <int... Formats, class Run>
INLINE bool with_one_of(int format, Run run) {
  return ((format == Formats && (run(Constant<Formats>()), true)) || ...);
}

// The formats that kernels on T read without a separate pass. The swapped ones are those of FITS.
template <class T, class Run>
INLINE bool with_readable(int format, Run run) {
  if constexpr (sizeof(T) == 8) {
    return with_one_of<F64, F64 + SWAPPED, I32, I32 + SWAPPED, U32, I64>(format, run);
  } else {
    return with_one_of<U8, I8, U16, I16, I16 + SWAPPED, F16, F32, F32 + SWAPPED>(format, run);
  }
}

// A double from 2**52 to 2**53 holds a whole number in its low bits.
constexpr double kWhole = 0x1p52;

// The low or high 32-bit integer in each 64 bits.
template <bool Signed>
INLINE Doubles half_as_doubles(Words words, bool is_high) {
  const Floats own = as_floats(Signed ? words + splat(int32_t(INT32_MIN)) : words);
  const Floats chosen = is_high ? odds(own, own) : evens(own, own);
  const Words exponent = splat(int32_t(0x43300000));
  return as_doubles(as_words(zip_low(chosen, as_floats(exponent)))) -
         splat(kWhole + Signed * 0x1p31);
}

// The element that starts `byte` bytes into each 64 bits.
template <int Format>
INLINE Doubles unpack_wide(Words words, int byte) {
  if constexpr (Format >= SWAPPED) words = swap_bytes(words, kSize<Format>);
  if constexpr (Format % SWAPPED == F64) {
    return as_doubles(words);
  } else if constexpr (Format == I64) {
    return fma(half_as_doubles<true>(words, true), splat(0x1p32),
               half_as_doubles<false>(words, false));
  } else {
    return half_as_doubles<Format != U32>(words, byte);
  }
}

// The element that starts `byte` bytes into each word.
template <int Format>
INLINE Floats unpack(Words words, int byte) {
  constexpr int kBits = 8 * kSize<Format>;
  if constexpr (Format >= SWAPPED) words = swap_bytes(words, kSize<Format>);
  if constexpr (kBits == 32) {
    return as_floats(words);
  } else if constexpr (Format % SWAPPED == I16 || Format == I8) {
    if (kBits + 8 * byte < 32) words = shift_left(words, 32 - kBits - 8 * byte);
    return to_floats(shift_right_signed(words, 32 - kBits));
  } else if constexpr (Format == U8) {
    return to_floats(byte_of(words, byte));
  } else {
    if (byte) words = shift_right(words, 8 * byte);
    if constexpr (Format == F16) return from_float16(words);
    return to_floats(8 * byte + kBits == 32 ? words : words & splat((1 << kBits) - 1));
  }
}

// One vector of consecutive elements.
template <int Format>
INLINE auto read(const char* p) {
  if constexpr (kNeedsDouble<Format>) {
    return unpack_wide<Format>(kSize<Format> == 4 ? load_32_bit(p) : load_words(p), 0);
  } else if constexpr (Format == U8) {
    return to_floats(load_8_bit(p));
  } else if constexpr (Format == I8) {
    return unpack<I8>(load_8_bit(p), 0);
  } else if constexpr (Format == U16) {
    return to_floats(load_16_bit(p));
  } else if constexpr (Format == F16) {
    return load_float16(p);
  } else {
    return unpack<Format>(kSize<Format> == 2 ? load_16_bit(p) : load_words(p), 0);
  }
}

// Writes a vector of pixels from a vector of each channel. It may write up to 16 bytes more.
template <class T, int Channels>
INLINE void interleave(const Vec<T>* channels, char* pixels) {
  if constexpr (Channels == 1) {
    store(pixels, channels[0]);
  } else {
    // Last channels first: what a store writes beyond its pixel is then overwritten.
    UNROLL for (int c = (Channels - 1) / kQuad<T> * kQuad<T>; c >= 0; c -= kQuad<T>) {
      Vec<T> part[kQuad<T>];
      UNROLL for (int k = 0; k < kQuad<T>; ++k) part[k] = channels[c + k < Channels ? c + k : c];
      store_columns<T>([=](int i) { return pixels + (i * Channels + c) * sizeof(T); }, part);
    }
  }
}

// N consecutive elements at each at(i), as N vectors. Reads less than OVERREAD bytes beyond them.
template <class T, int Format, int N, class At>
INLINE void read_columns(At at, Vec<T>* columns) {
  constexpr int kBytes = N * kSize<Format>;
  Vec<T> words[(kBytes + 15) / 16 * kQuad<T>];
  UNROLL for (int start = 0; start < kBytes; start += 16) {
    auto part = [&](int i) { return at(i) + start; };
    if constexpr (sizeof(T) == 4) {
      Floats* quad = words + start / 4;
      kBytes - start <= 8 ? load_two_columns(part, quad) : load_columns<T>(part, quad);
    } else {
      load_columns<T>(part, words + start / 8);
    }
  }
  UNROLL for (int k = 0; k < N; ++k) {
    if constexpr (sizeof(T) == 4) {
      columns[k] = unpack<Format>(as_words(words[k * kSize<Format> / 4]), k * kSize<Format> % 4);
    } else {
      columns[k] =
          unpack_wide<Format>(as_words(words[k * kSize<Format> / 8]), k * kSize<Format> % 8);
    }
  }
}

// The real at each offset, and not a byte more.
template <class T, class Offset>
INLINE Vec<T> read_each(const char* base, const Offset* offset) {
  T elements[kLanes<T>];
  base = opaque(base);
  UNROLL for (int k = 0; k < kLanes<T>; ++k) elements[k] = peek<T>(base + offset[k]);
  return load<T>(elements);
}

template <class T>
int64_t load_row(int format, const char* source, int64_t n, void* reals) {
  int64_t done = 0;
  with_readable<float>(format, [&](auto tag) {
    constexpr int kFormat = decltype(tag)::value;
    int64_t i = 0;
    for (T* target = (T*)reals; i + kStep <= n; i += kStep) {
      Floats values = read<kFormat>(source + i * kSize<kFormat>);
      if constexpr (sizeof(T) == 4) {
        store(target + i, values);
      } else {
        char narrow[kVectorBytes];
        store(narrow, values);
        store(target + i, load_floats_as_doubles(narrow));
        store(target + i + kStep / 2, load_floats_as_doubles(narrow + kVectorBytes / 2));
      }
    }
    done = i;
  });
  if constexpr (sizeof(T) == 8) {
    with_readable<double>(format, [&](auto tag) {
      constexpr int kFormat = decltype(tag)::value;
      int64_t i = 0;
      for (; i + kLanes<T> <= n; i += kLanes<T>) {
        store((T*)reals + i, read<kFormat>(source + i * kSize<kFormat>));
      }
      done = i;
    });
  }
  return done;
}

// NaN becomes 0.
template <class T>
INLINE Vec<T> within(Vec<T> value, T low, T high) {
  return clamp(keep(less_equal(value, value), value), splat(low), splat(high));
}

// Rounds to 32 bits. Each 128-bit lane gets the two of `a`, then the two of `b`.
INLINE Floats low_words(Doubles a, Doubles b) {
  auto words = [](Doubles x) { return as_floats(as_words(x + splat(1.5 * kWhole))); };
  return evens(words(a), words(b));
}

INLINE Words to_int64(Doubles value) {
  const Doubles whole = round_even(within(value, -0x1p63, 0x1p63));
  const Doubles high = clamp(round_down(whole * splat(0x1p-32)), splat(-0x1p31), splat(0x1p31 - 1));
  const Doubles low = clamp(fma(high, splat(-0x1p32), whole), splat(0.0), splat(0x1p32 - 1));
  return as_words(zip_low(low_words(low, low), low_words(high, high)));
}

// The vectors that are written together.
template <int Format>
constexpr int kWritten = kSize<Format> == 1                           ? 4
                         : kSize<Format> == 4 && kNeedsDouble<Format> ? 2
                                                                      : 1;

// N vectors of consecutive elements, a multiple of kWritten. Integers round half to even and
// saturate, and NaN becomes 0.
template <int Format, int N, class V>
INLINE void write(char* p, const V* values) {
  constexpr int kBytes =
      kWritten<Format> * sizeof(V) / (kNeedsDouble<Format> ? 8 : 4) * kSize<Format>;
  auto ordered = [](Words words) {
    return Format >= SWAPPED ? swap_bytes(words, kSize<Format>) : words;
  };
  UNROLL for (int k = 0; k < N; k += kWritten<Format>, p += kBytes) {
    if constexpr (Format == U8) {
      store_saturated_bytes(p, values + k);
    } else if constexpr (Format == I8) {  // as the unsigned bytes with the same bits
      Floats wrapped[4];
      UNROLL for (int q = 0; q < 4; ++q) {
        wrapped[q] = to_floats(to_words(within(values[k + q], -128.f, 127.f)) & splat(255));
      }
      store_saturated_bytes(p, wrapped);
    } else if constexpr (Format == U16 || Format % SWAPPED == I16) {
      constexpr float kLow = Format == U16 ? 0 : -32768;
      store_16_bit(p, ordered(to_words(within(values[k], kLow, kLow + 65535))));
    } else if constexpr (Format == U32 || Format % SWAPPED == I32) {
      auto held = [&](int q) {
        constexpr double kLow = Format == U32 ? 0 : -0x1p31;
        return within(values[k + q], kLow, kLow + 0x1p32 - 1);
      };
      store_words(p, ordered(unpair(as_words(low_words(held(0), held(1))))));
    } else if constexpr (Format == I64) {
      store_words(p, to_int64(values[k]));
    } else if constexpr (Format == F16) {
      store_float16(p, values[k]);
    } else {
      store_words(p, ordered(as_words(values[k])));
    }
  }
}

template <class T>
int64_t store_row(int format, const void* reals, int64_t n, char* target) {
  int64_t done = 0;
  for (; sizeof(T) == 8 && format == F32 && done + kLanes<T> <= n; done += kLanes<T>) {
    store_as_floats(target + 4 * done, load<double>((const double*)reals + done));
  }
  with_readable<T>(format, [&](auto tag) {
    constexpr int kFormat = decltype(tag)::value, kVectors = kWritten<kFormat>;
    constexpr int kElements = kVectors * kLanes<T>;
    auto step = [=](int64_t i) ALWAYS_INLINE {
      Vec<T> values[kVectors];
      UNROLL for (int k = 0; k < kVectors; ++k) values[k] =
          load<T>((const T*)reals + i + k * kLanes<T>);
      write<kFormat, kVectors>(target + i * kSize<kFormat>, values);
    };
    if (n < kElements) return;
    for (int64_t i = 0; i + kElements < n; i += kElements) step(i);
    step(n - kElements);
    done = n;
  });
  return done;
}

}  // namespace
