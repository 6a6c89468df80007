// Reading and writing vectors of the item types.
#pragma once

#include "layer.h"

namespace {

template <int Item>
constexpr int kSize = Item == F64             ? 8
                      : Item % SWAPPED == F32 ? 4
                      : Item == U8            ? 1
                                              : 2;
template <int Item>
constexpr bool kHasNaN = Item % SWAPPED >= F16;

// The items that kernels on T read without a separate pass. The swapped ones are those of FITS.
template <class T, class Run>
INLINE bool with_readable(int item, Run run) {
  if constexpr (sizeof(T) == 8) {
    return item == F64 && (run(Constant<F64>()), true);
  } else {
    switch (item) {
      case U8:
        return run(Constant<U8>()), true;
      case U16:
        return run(Constant<U16>()), true;
      case I16:
        return run(Constant<I16>()), true;
      case I16 + SWAPPED:
        return run(Constant<I16 + SWAPPED>()), true;
      case F16:
        return run(Constant<F16>()), true;
      case F32:
        return run(Constant<F32>()), true;
      case F32 + SWAPPED:
        return run(Constant<F32 + SWAPPED>()), true;
    }
    return false;
  }
}

// The item that starts `byte` bytes into each word.
template <int Item>
INLINE Floats unpack(Words words, int byte) {
  constexpr int kBits = 8 * kSize<Item>;
  if constexpr (Item >= SWAPPED) words = swap_bytes(words, kSize<Item>);
  if constexpr (kBits == 32) {
    return as_floats(words);
  } else if constexpr (Item % SWAPPED == I16) {
    return to_floats(shift_right_signed(byte ? words : shift_left(words, 16), 16));
  } else if constexpr (Item == U8) {
    return to_floats(byte_of(words, byte));
  } else {
    if (byte) words = shift_right(words, 8 * byte);
    if constexpr (Item == F16) return from_float16(words);
    return to_floats(8 * byte + kBits == 32 ? words : words & splat((1 << kBits) - 1));
  }
}

// One vector of consecutive items.
template <int Item>
INLINE auto read(const char* p) {
  if constexpr (Item == F64) {
    return load<double>(p);
  } else if constexpr (Item == U8) {
    return to_floats(load_8_bit(p));
  } else if constexpr (Item == U16) {
    return to_floats(load_16_bit(p));
  } else if constexpr (Item == F16) {
    return load_float16(p);
  } else {
    return unpack<Item>(kSize<Item> == 2 ? load_16_bit(p) : load_words(p), 0);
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

// N consecutive items at each at(i), as N vectors. Reads less than OVERREAD bytes beyond them.
template <class T, int Item, int N, class At>
INLINE void read_columns(At at, Vec<T>* columns) {
  constexpr int kBytes = N * kSize<Item>;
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
      columns[k] = unpack<Item>(as_words(words[k * kSize<Item> / 4]), k * kSize<Item> % 4);
    } else {
      columns[k] = words[k];
    }
  }
}

template <class T>
int64_t load_row(int item, const char* source, int64_t n, void* reals) {
  int64_t done = 0;
  with_readable<float>(item, [&](auto tag) {
    constexpr int kItem = decltype(tag)::value;
    int64_t i = 0;
    for (T* target = (T*)reals; i + kStep <= n; i += kStep) {
      Floats values = read<kItem>(source + i * kSize<kItem>);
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
  return done;
}

// N vectors of consecutive items; for U8, a multiple of 4. Integers round half to even and
// saturate, and NaN becomes 0.
template <int Item, int N, class V>
INLINE void write(char* p, const V* values) {
  UNROLL for (int k = 0; k < N; ++k, p += sizeof(V) / (Item == F64 ? 8 : 4) * kSize<Item>) {
    if constexpr (Item == U8) {
      if (k % 4 == 0) store_saturated_bytes(p, values + k);
    } else if constexpr (Item == U16 || Item % SWAPPED == I16) {
      const Floats low = splat(Item == U16 ? 0.f : -32768.f), high = low + splat(65535.f);
      Words words = to_words(clamp(keep(less_equal(values[k], values[k]), values[k]), low, high));
      store_16_bit(p, Item >= SWAPPED ? swap_bytes(words, 2) : words);
    } else if constexpr (Item == F16) {
      store_float16(p, values[k]);
    } else {
      store_words(p, Item >= SWAPPED ? swap_bytes(as_words(values[k]), 4) : as_words(values[k]));
    }
  }
}

int64_t store_floats(int item, const void* reals, int64_t n, char* target) {
  int64_t done = 0;
  with_readable<float>(item, [&](auto tag) {
    constexpr int kItem = decltype(tag)::value, kVectors = kItem == U8 ? 4 : 1;
    constexpr int kItems = kVectors * kStep;
    auto step = [=](int64_t i) ALWAYS_INLINE {
      Floats values[kVectors];
      UNROLL for (int k = 0; k < kVectors; ++k) values[k] =
          load<float>((const float*)reals + i + k * kStep);
      write<kItem, kVectors>(target + i * kSize<kItem>, values);
    };
    if (n < kItems) return;
    for (int64_t i = 0; i + kItems < n; i += kItems) step(i);
    step(n - kItems);
    done = n;
  });
  return done;
}

int64_t store_doubles(int item, const void* reals, int64_t n, char* target) {
  int64_t i = 0;
  for (; item == F32 && i + kLanes<double> <= n; i += kLanes<double>) {
    store_as_floats(target + 4 * i, load<double>((const double*)reals + i));
  }
  return i;
}

}  // namespace
