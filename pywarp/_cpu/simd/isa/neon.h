// The vector layer for 64-bit Arm. layer.h says what a layer offers.
#pragma once

#include <arm_neon.h>

#define FOR_THIS_ISA(name) pywarp_neon_##name

namespace {

constexpr int kVectorBytes = 16;

struct Floats {
  float32x4_t v;
};
struct Doubles {
  float64x2_t v;
};
struct Words {
  int32x4_t v;
};

INLINE uint8x8_t load_64(const char* p) { return vld1_u8((const uint8_t*)p); }
INLINE void store_64(char* p, uint8x8_t v) { vst1_u8((uint8_t*)p, v); }

INLINE Words load_words(const char* p) {
  return {vreinterpretq_s32_u8(vld1q_u8((const uint8_t*)p))};
}
INLINE void store_words(char* p, Words a) { vst1q_u8((uint8_t*)p, vreinterpretq_u8_s32(a.v)); }
INLINE Words as_words(Floats a) { return {vreinterpretq_s32_f32(a.v)}; }
INLINE Words as_words(Doubles a) { return {vreinterpretq_s32_f64(a.v)}; }
INLINE Floats as_floats(Words a) { return {vreinterpretq_f32_s32(a.v)}; }
INLINE Doubles as_doubles(Words a) { return {vreinterpretq_f64_s32(a.v)}; }

// A mask is kept in the vector type that it masks.
#define REAL_OPERATIONS(V, T, f, u)                                                                \
  INLINE V splat(T x) { return {vdupq_n_##f(x)}; }                                                 \
  INLINE V operator+(V a, V b) { return {vaddq_##f(a.v, b.v)}; }                                   \
  INLINE V operator-(V a, V b) { return {vsubq_##f(a.v, b.v)}; }                                   \
  INLINE V operator*(V a, V b) { return {vmulq_##f(a.v, b.v)}; }                                   \
  INLINE V operator/(V a, V b) { return {vdivq_##f(a.v, b.v)}; }                                   \
  INLINE V fma(V a, V b, V c) { return {vfmaq_##f(c.v, a.v, b.v)}; }                               \
  INLINE V clamp(V a, V low, V high) { return {vminq_##f(vmaxq_##f(a.v, low.v), high.v)}; }        \
  INLINE V round_down(V a) { return {vrndmq_##f(a.v)}; }                                           \
  INLINE V round_even(V a) { return {vrndnq_##f(a.v)}; }                                           \
  INLINE V less(V a, V b) { return {vreinterpretq_##f##_##u(vcltq_##f(a.v, b.v))}; }               \
  INLINE V less_equal(V a, V b) { return {vreinterpretq_##f##_##u(vcleq_##f(a.v, b.v))}; }         \
  INLINE V differ(V a, V b) { return {vreinterpretq_##f##_##u(vceqzq_##u(vceqq_##f(a.v, b.v)))}; } \
  INLINE V keep(V mask, V a) {                                                                     \
    return {vreinterpretq_##f##_s32(vandq_s32(as_words(mask).v, as_words(a).v))};                  \
  }                                                                                                \
  INLINE V select(V mask, V a, V b) {                                                              \
    return {vbslq_##f(vreinterpretq_##u##_##f(mask.v), a.v, b.v)};                                 \
  }                                                                                                \
  INLINE V zip_low(V a, V b) { return {vzip1q_##f(a.v, b.v)}; }                                    \
  INLINE V zip_high(V a, V b) { return {vzip2q_##f(a.v, b.v)}; }
REAL_OPERATIONS(Floats, float, f32, u32)
REAL_OPERATIONS(Doubles, double, f64, u64)

INLINE unsigned bits(Floats mask) {
  const int32_t flags[] = {1, 2, 4, 8};
  return unsigned(vaddvq_s32(vandq_s32(as_words(mask).v, vld1q_s32(flags))));
}
INLINE unsigned bits(Doubles mask) {
  const int32_t flags[] = {1, 0, 2, 0};
  return unsigned(vaddvq_s32(vandq_s32(as_words(mask).v, vld1q_s32(flags))));
}
INLINE Floats evens(Floats a, Floats b) { return {vuzp1q_f32(a.v, b.v)}; }
INLINE Floats odds(Floats a, Floats b) { return {vuzp2q_f32(a.v, b.v)}; }

INLINE Words splat(int32_t x) { return {vdupq_n_s32(x)}; }
INLINE Words operator+(Words a, Words b) { return {vaddq_s32(a.v, b.v)}; }
INLINE Words operator*(Words a, Words b) { return {vmulq_s32(a.v, b.v)}; }
INLINE Words operator|(Words a, Words b) { return {vorrq_s32(a.v, b.v)}; }
INLINE Words operator&(Words a, Words b) { return {vandq_s32(a.v, b.v)}; }
INLINE Words operator-(Words a, Words b) { return {vsubq_s32(a.v, b.v)}; }
INLINE unsigned bits_equal(Words a, Words b) {
  return bits(Floats{vreinterpretq_f32_u32(vceqq_s32(a.v, b.v))});
}
INLINE Words where_greater(Words a, Words b, Words yes, Words no) {
  return {vbslq_s32(vcgtq_s32(a.v, b.v), yes.v, no.v)};
}
INLINE Words keep_where_greater(Words a, Words b, Words yes) {
  return yes & Words{vreinterpretq_s32_u32(vcgtq_s32(a.v, b.v))};
}
INLINE Words smaller_unsigned(Words a, Words b) {
  return {vreinterpretq_s32_u32(vminq_u32(vreinterpretq_u32_s32(a.v), vreinterpretq_u32_s32(b.v)))};
}
INLINE Words smaller(Words a, Words b) { return {vminq_s32(a.v, b.v)}; }
INLINE Words larger(Words a, Words b) { return {vmaxq_s32(a.v, b.v)}; }
INLINE Words shift_left(Words a, int n) { return {vshlq_s32(a.v, vdupq_n_s32(n))}; }
INLINE Words shift_right(Words a, int n) {
  return {vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(a.v), vdupq_n_s32(-n)))};
}
INLINE Words shift_right_signed(Words a, int n) { return shift_left(a, -n); }

INLINE uint8x16_t bytes(Words a) { return vreinterpretq_u8_s32(a.v); }
INLINE Words from_bytes(uint8x16_t a) { return {vreinterpretq_s32_u8(a)}; }
INLINE Words shuffle_bytes_by(Words a, Words order) {
  return from_bytes(vqtbl1q_u8(bytes(a), bytes(order)));
}
INLINE Words permute_words(Words a, Words order) {
  return shuffle_bytes_by(a, order * splat(0x04040404) + splat(0x03020100));
}
INLINE Words swap_bytes(Words a, int size) {
  return from_bytes(size == 2   ? vrev16q_u8(bytes(a))
                    : size == 4 ? vrev32q_u8(bytes(a))
                                : vrev64q_u8(bytes(a)));
}
INLINE Words byte_of(Words a, int byte) {
  const int32_t order[] = {byte - 256, byte - 252, byte - 248, byte - 244};
  return from_bytes(vqtbl1q_u8(bytes(a), bytes({vld1q_s32(order)})));
}
INLINE Words pack_to_16_bits(Words a, Words b) {
  return {vreinterpretq_s32_s16(vqmovn_high_s32(vqmovn_s32(a.v), b.v))};
}
INLINE Words pack_to_bytes(Words a, Words b) {
  return from_bytes(
      vqmovun_high_s16(vqmovun_s16(vreinterpretq_s16_s32(a.v)), vreinterpretq_s16_s32(b.v)));
}
template <int Channels>
INLINE Words zip_two_pixels(Words a) {
  const int16x8_t own = vreinterpretq_s16_s32(a.v);
  return {vreinterpretq_s32_s16(vzip1q_s16(own, vextq_s16(own, own, Channels)))};
}
template <int N>
INLINE Words pack_low_bytes(Words a) {
  const uint8_t one[16] = {0, 4, 8, 12}, three[16] = {0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14};
  return from_bytes(vqtbl1q_u8(bytes(a), vld1q_u8(N == 1 ? one : three)));
}
INLINE Words zip_low_bytes(Words a, Words b) { return from_bytes(vzip1q_u8(bytes(a), bytes(b))); }
INLINE Words zip_high_bytes(Words a, Words b) { return from_bytes(vzip2q_u8(bytes(a), bytes(b))); }
INLINE Words unpair(Words a) { return a; }
INLINE void join_quarters(Floats*) {}
INLINE void zip_lanes(Words*) {}

INLINE Words multiply_pairs(Words a, Words b) {
  const int16x8_t x = vreinterpretq_s16_s32(a.v), y = vreinterpretq_s16_s32(b.v);
  return {vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y))};
}

INLINE Floats to_floats(Words a) { return {vcvtq_f32_s32(a.v)}; }
INLINE Words to_words(Floats a) { return {vcvtnq_s32_f32(a.v)}; }
INLINE Doubles load_floats_as_doubles(const char* p) {
  return {vcvt_f64_f32(vreinterpret_f32_u8(load_64(p)))};
}
INLINE void store_as_floats(char* p, Doubles a) {
  store_64(p, vreinterpret_u8_f32(vcvt_f32_f64(a.v)));
}
// NaN would convert to 0. These maxima drop a quiet one, and rounding or adding has made it quiet.
INLINE Words to_pixels(const Floats* a) {
  return {vcvtq_s32_f32(vmaxnmq_f32(a->v, splat(-0x1p31f).v))};
}
INLINE Words to_pixels(const Doubles* a) {
  auto half = [a](int k) {
    return vqmovn_s64(vcvtq_s64_f64(vmaxnmq_f64(a[k].v, splat(-0x1p31).v)));
  };
  return {vcombine_s32(half(0), half(1))};
}
INLINE void store_as_int64(int64_t* p, Words a) {
  vst1q_s64(p, vmovl_s32(vget_low_s32(a.v)));
  vst1q_s64(p + 2, vmovl_high_s32(a.v));
}

INLINE Words load_8_bit(const char* p) {
  uint16x8_t halves = vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(peek<uint32_t>(p))));
  return {vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(halves)))};
}
INLINE Words load_16_bit(const char* p) {
  return {vreinterpretq_s32_u32(vmovl_u16(vreinterpret_u16_u8(load_64(p))))};
}
INLINE Words load_32_bit(const char* p) {
  return {vreinterpretq_s32_s64(vmovl_s32(vreinterpret_s32_u8(load_64(p))))};
}
INLINE Floats load_float16(const char* p) {
  return {vcvt_f32_f16(vreinterpret_f16_u8(load_64(p)))};
}
INLINE Floats from_float16(Words a) { return {vcvt_f32_f16(vreinterpret_f16_s16(vmovn_s32(a.v)))}; }
INLINE void store_16_bit(char* p, Words a) { store_64(p, vreinterpret_u8_s16(vmovn_s32(a.v))); }
INLINE void store_float16(char* p, Floats a) {
  store_64(p, vreinterpret_u8_f16(vcvt_f16_f32(a.v)));
}
INLINE void store_saturated_bytes(char* p, const Floats* a) {
  for (int k = 0; k < 4; k += 2) {
    int16x8_t halves = vcombine_s16(vqmovn_s32(to_words(a[k]).v), vqmovn_s32(to_words(a[k + 1]).v));
    store_64(p + 4 * k, vqmovun_s16(halves));
  }
}

template <class At>
INLINE Words load_lanes(At at) {
  return load_words(at(0));
}
template <class At>
INLINE Words load_half_lanes(At at) {
  return {vreinterpretq_s32_u8(vcombine_u8(load_64(at(0, 0)), load_64(at(0, 1))))};
}
template <int Lane>
INLINE void store_lane(char* p, Words a) {
  store_words(p, a);
}

INLINE void add_16_bytes(char* target, const float* values) {
  store_words(target, as_words(as_floats(load_words(target)) + Floats{vld1q_f32(values)}));
}
INLINE void add_16_bytes(char* target, const double* values) {
  store_words(target, as_words(as_doubles(load_words(target)) + Doubles{vld1q_f64(values)}));
}
INLINE void add_8_bytes(char* target, const float* values) {
  float32x2_t sum = vadd_f32(vreinterpret_f32_u8(load_64(target)), vld1_f32(values));
  store_64(target, vreinterpret_u8_f32(sum));
}

INLINE void add_8_bytes_twice(char* first, char* second, const float* values) {
  add_8_bytes(first, values), add_8_bytes(second, values + 2);
}

}  // namespace
