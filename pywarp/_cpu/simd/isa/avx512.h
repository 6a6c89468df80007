// The vector layer for AVX-512 F and BW. layer.h says what a layer offers.
#pragma once

#include "x86.h"

#define FOR_THIS_ISA(name) pywarp_avx512_##name

namespace {

constexpr int kVectorBytes = 64;

struct Floats {
  __m512 v;
};
struct Doubles {
  __m512d v;
};
struct Words {
  __m512i v;
};

INLINE __m512i join(__m256i low, __m256i high) {
  return _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

INLINE Words load_words(const char* p) { return {_mm512_loadu_si512(p)}; }
INLINE void store_words(char* p, Words a) { _mm512_storeu_si512(p, a.v); }
INLINE Words as_words(Floats a) { return {_mm512_castps_si512(a.v)}; }
INLINE Words as_words(Doubles a) { return {_mm512_castpd_si512(a.v)}; }
INLINE Floats as_floats(Words a) { return {_mm512_castsi512_ps(a.v)}; }
INLINE Doubles as_doubles(Words a) { return {_mm512_castsi512_pd(a.v)}; }

#define REAL_OPERATIONS(V, T, M, s)                                                     \
  INLINE V splat(T x) { return {_mm512_set1_##s(x)}; }                                  \
  INLINE V operator+(V a, V b) { return {_mm512_add_##s(a.v, b.v)}; }                   \
  INLINE V operator-(V a, V b) { return {_mm512_sub_##s(a.v, b.v)}; }                   \
  INLINE V operator*(V a, V b) { return {_mm512_mul_##s(a.v, b.v)}; }                   \
  INLINE V operator/(V a, V b) { return {_mm512_div_##s(a.v, b.v)}; }                   \
  INLINE V fma(V a, V b, V c) { return {_mm512_fmadd_##s(a.v, b.v, c.v)}; }             \
  INLINE V clamp(V a, V low, V high) {                                                  \
    return {_mm512_min_##s(_mm512_max_##s(a.v, low.v), high.v)};                        \
  }                                                                                     \
  INLINE V round_down(V a) { return {_mm512_roundscale_##s(a.v, 9)}; }                  \
  INLINE V round_even(V a) { return {_mm512_roundscale_##s(a.v, 8)}; }                  \
  INLINE M less(V a, V b) { return _mm512_cmp_##s##_mask(a.v, b.v, _CMP_LT_OQ); }       \
  INLINE M less_equal(V a, V b) { return _mm512_cmp_##s##_mask(a.v, b.v, _CMP_LE_OQ); } \
  INLINE M differ(V a, V b) { return _mm512_cmp_##s##_mask(a.v, b.v, _CMP_NEQ_UQ); }    \
  INLINE V keep(M mask, V a) { return {_mm512_maskz_mov_##s(mask, a.v)}; }              \
  INLINE V select(M mask, V a, V b) { return {_mm512_mask_blend_##s(mask, b.v, a.v)}; } \
  INLINE unsigned bits(M mask) { return mask; }                                         \
  INLINE V zip_low(V a, V b) { return {_mm512_unpacklo_##s(a.v, b.v)}; }                \
  INLINE V zip_high(V a, V b) { return {_mm512_unpackhi_##s(a.v, b.v)}; }
REAL_OPERATIONS(Floats, float, __mmask16, ps)
REAL_OPERATIONS(Doubles, double, __mmask8, pd)

INLINE Floats evens(Floats a, Floats b) { return {_mm512_shuffle_ps(a.v, b.v, 0x88)}; }
INLINE Floats odds(Floats a, Floats b) { return {_mm512_shuffle_ps(a.v, b.v, 0xdd)}; }

INLINE Words splat(int32_t x) { return {_mm512_set1_epi32(x)}; }
INLINE Words operator+(Words a, Words b) { return {_mm512_add_epi32(a.v, b.v)}; }
INLINE Words operator*(Words a, Words b) { return {_mm512_mullo_epi32(a.v, b.v)}; }
INLINE Words operator|(Words a, Words b) { return {_mm512_or_si512(a.v, b.v)}; }
INLINE Words operator&(Words a, Words b) { return {_mm512_and_si512(a.v, b.v)}; }
INLINE Words operator-(Words a, Words b) { return {_mm512_sub_epi32(a.v, b.v)}; }
INLINE unsigned bits_equal(Words a, Words b) { return _mm512_cmpeq_epi32_mask(a.v, b.v); }
INLINE Words where_greater(Words a, Words b, Words yes, Words no) {
  return {_mm512_mask_blend_epi32(_mm512_cmpgt_epi32_mask(a.v, b.v), no.v, yes.v)};
}
INLINE Words keep_where_greater(Words a, Words b, Words yes) {
  return {_mm512_maskz_mov_epi32(_mm512_cmpgt_epi32_mask(a.v, b.v), yes.v)};
}
INLINE Words smaller_unsigned(Words a, Words b) { return {_mm512_min_epu32(a.v, b.v)}; }
INLINE Words smaller(Words a, Words b) { return {_mm512_min_epi32(a.v, b.v)}; }
INLINE Words larger(Words a, Words b) { return {_mm512_max_epi32(a.v, b.v)}; }
INLINE Words shift_left(Words a, int n) { return {_mm512_slli_epi32(a.v, n)}; }
INLINE Words shift_right(Words a, int n) { return {_mm512_srli_epi32(a.v, n)}; }
INLINE Words shift_right_signed(Words a, int n) { return {_mm512_srai_epi32(a.v, n)}; }

INLINE Words shuffle_bytes(Words a, __m128i order) {
  return {_mm512_shuffle_epi8(a.v, _mm512_broadcast_i32x4(order))};
}
INLINE Words shuffle_bytes_by(Words a, Words order) { return {_mm512_shuffle_epi8(a.v, order.v)}; }
INLINE Words permute_words(Words a, Words order) {
  return {_mm512_permutexvar_epi32(order.v, a.v)};
}
INLINE Words swap_bytes(Words a, int size) { return shuffle_bytes(a, reversed_bytes(size)); }
INLINE Words byte_of(Words a, int byte) { return shuffle_bytes(a, one_byte_a_word(byte)); }
INLINE Words pack_to_16_bits(Words a, Words b) { return {_mm512_packs_epi32(a.v, b.v)}; }
INLINE Words pack_to_bytes(Words a, Words b) { return {_mm512_packus_epi16(a.v, b.v)}; }
template <int Channels>
INLINE Words zip_two_pixels(Words a) {
  return shuffle_bytes(a, two_pixels_zipped(Channels));
}
template <int N>
INLINE Words pack_low_bytes(Words a) {
  return shuffle_bytes(a, low_bytes(N));
}
INLINE Words zip_low_bytes(Words a, Words b) { return {_mm512_unpacklo_epi8(a.v, b.v)}; }
INLINE Words zip_high_bytes(Words a, Words b) { return {_mm512_unpackhi_epi8(a.v, b.v)}; }
INLINE Words unpair(Words a) {
  return {_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), a.v)};
}
INLINE void join_quarters(Floats* v) {
  const __m512 a = _mm512_shuffle_f32x4(v[0].v, v[1].v, 0x44),
               b = _mm512_shuffle_f32x4(v[2].v, v[3].v, 0x44);
  const __m512 c = _mm512_shuffle_f32x4(v[0].v, v[1].v, 0xee),
               d = _mm512_shuffle_f32x4(v[2].v, v[3].v, 0xee);
  v[0].v = _mm512_shuffle_f32x4(a, b, 0x88), v[1].v = _mm512_shuffle_f32x4(a, b, 0xdd);
  v[2].v = _mm512_shuffle_f32x4(c, d, 0x88), v[3].v = _mm512_shuffle_f32x4(c, d, 0xdd);
}
INLINE void zip_lanes(Words* v) {
  const __m512i a = v[0].v, b = v[1].v;
  v[0].v = _mm512_permutex2var_epi64(a, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), b);
  v[1].v = _mm512_permutex2var_epi64(a, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), b);
}

INLINE Words multiply_pairs(Words a, Words b) { return {_mm512_madd_epi16(a.v, b.v)}; }

INLINE Floats to_floats(Words a) { return {_mm512_cvtepi32_ps(a.v)}; }
INLINE Words to_words(Floats a) { return {_mm512_cvtps_epi32(a.v)}; }
INLINE Doubles load_floats_as_doubles(const char* p) {
  return {_mm512_cvtps_pd(_mm256_castsi256_ps(load_256(p)))};
}
INLINE void store_as_floats(char* p, Doubles a) {
  store_256(p, _mm256_castps_si256(_mm512_cvtpd_ps(a.v)));
}
INLINE Words to_pixels(const Floats* a) { return {_mm512_cvttps_epi32(a->v)}; }
INLINE Words to_pixels(const Doubles* a) {
  return {join(_mm512_cvttpd_epi32(a[0].v), _mm512_cvttpd_epi32(a[1].v))};
}
INLINE void store_as_int64(int64_t* p, Words a) {
  _mm512_storeu_si512(p, _mm512_cvtepi32_epi64(_mm512_castsi512_si256(a.v)));
  _mm512_storeu_si512(p + 8, _mm512_cvtepi32_epi64(_mm512_extracti64x4_epi64(a.v, 1)));
}

INLINE Words load_8_bit(const char* p) { return {_mm512_cvtepu8_epi32(load_128(p))}; }
INLINE Words load_16_bit(const char* p) { return {_mm512_cvtepu16_epi32(load_256(p))}; }
INLINE Words load_32_bit(const char* p) { return {_mm512_cvtepi32_epi64(load_256(p))}; }
INLINE Floats load_float16(const char* p) { return {_mm512_cvtph_ps(load_256(p))}; }
INLINE Floats from_float16(Words a) { return {_mm512_cvtph_ps(_mm512_cvtepi32_epi16(a.v))}; }
INLINE void store_16_bit(char* p, Words a) { store_256(p, _mm512_cvtepi32_epi16(a.v)); }
INLINE void store_float16(char* p, Floats a) { store_256(p, _mm512_cvtps_ph(a.v, 0)); }
INLINE void store_saturated_bytes(char* p, const Floats* a) {
  auto words = [a](int k) { return _mm512_cvtps_epi32(_mm512_min_ps(splat(255.f).v, a[k].v)); };
  __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32(words(0), words(1)),
                                      _mm512_packs_epi32(words(2), words(3)));
  __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_storeu_si512(p, _mm512_permutexvar_epi32(order, bytes));
}

template <class At>
INLINE Words load_lanes(At at) {
  return {join(join(load_128(at(0)), load_128(at(1))), join(load_128(at(2)), load_128(at(3))))};
}
template <class At>
INLINE Words load_half_lanes(At at) {
  return {join(join_64(at(0, 0), at(0, 1), at(1, 0), at(1, 1)),
               join_64(at(2, 0), at(2, 1), at(3, 0), at(3, 1)))};
}
template <int Lane>
INLINE void store_lane(char* p, Words a) {
  store_128(p, Lane ? _mm512_extracti32x4_epi32(a.v, Lane) : _mm512_castsi512_si128(a.v));
}

}  // namespace
