// The vector layer for AVX2 with FMA and F16C. layer.h says what a layer offers.
#pragma once

#include "x86.h"

#define FOR_THIS_ISA(name) pywarp_avx2_##name

namespace {

constexpr int kVectorBytes = 32;

struct Floats {
  __m256 v;
};
struct Doubles {
  __m256d v;
};
struct Words {
  __m256i v;
};

INLINE Words load_words(const char* p) { return {load_256(p)}; }
INLINE void store_words(char* p, Words a) { store_256(p, a.v); }
INLINE Words as_words(Floats a) { return {_mm256_castps_si256(a.v)}; }
INLINE Words as_words(Doubles a) { return {_mm256_castpd_si256(a.v)}; }
INLINE Floats as_floats(Words a) { return {_mm256_castsi256_ps(a.v)}; }
INLINE Doubles as_doubles(Words a) { return {_mm256_castsi256_pd(a.v)}; }

#define REAL_OPERATIONS(V, T, s)                                                      \
  INLINE V splat(T x) { return {_mm256_set1_##s(x)}; }                                \
  INLINE V operator+(V a, V b) { return {_mm256_add_##s(a.v, b.v)}; }                 \
  INLINE V operator-(V a, V b) { return {_mm256_sub_##s(a.v, b.v)}; }                 \
  INLINE V operator*(V a, V b) { return {_mm256_mul_##s(a.v, b.v)}; }                 \
  INLINE V operator/(V a, V b) { return {_mm256_div_##s(a.v, b.v)}; }                 \
  INLINE V fma(V a, V b, V c) { return {_mm256_fmadd_##s(a.v, b.v, c.v)}; }           \
  INLINE V clamp(V a, V low, V high) {                                                \
    return {_mm256_min_##s(_mm256_max_##s(a.v, low.v), high.v)};                      \
  }                                                                                   \
  INLINE V round_down(V a) { return {_mm256_floor_##s(a.v)}; }                        \
  INLINE V round_even(V a) { return {_mm256_round_##s(a.v, 8)}; }                     \
  INLINE V less(V a, V b) { return {_mm256_cmp_##s(a.v, b.v, _CMP_LT_OQ)}; }          \
  INLINE V less_equal(V a, V b) { return {_mm256_cmp_##s(a.v, b.v, _CMP_LE_OQ)}; }    \
  INLINE V differ(V a, V b) { return {_mm256_cmp_##s(a.v, b.v, _CMP_NEQ_UQ)}; }       \
  INLINE V keep(V mask, V a) { return {_mm256_and_##s(mask.v, a.v)}; }                \
  INLINE V select(V mask, V a, V b) { return {_mm256_blendv_##s(b.v, a.v, mask.v)}; } \
  INLINE unsigned bits(V mask) { return unsigned(_mm256_movemask_##s(mask.v)); }      \
  INLINE V zip_low(V a, V b) { return {_mm256_unpacklo_##s(a.v, b.v)}; }              \
  INLINE V zip_high(V a, V b) { return {_mm256_unpackhi_##s(a.v, b.v)}; }
REAL_OPERATIONS(Floats, float, ps)
REAL_OPERATIONS(Doubles, double, pd)

INLINE Floats evens(Floats a, Floats b) { return {_mm256_shuffle_ps(a.v, b.v, 0x88)}; }
INLINE Floats odds(Floats a, Floats b) { return {_mm256_shuffle_ps(a.v, b.v, 0xdd)}; }

INLINE Words splat(int32_t x) { return {_mm256_set1_epi32(x)}; }
INLINE Words operator+(Words a, Words b) { return {_mm256_add_epi32(a.v, b.v)}; }
INLINE Words operator*(Words a, Words b) { return {_mm256_mullo_epi32(a.v, b.v)}; }
INLINE Words operator|(Words a, Words b) { return {_mm256_or_si256(a.v, b.v)}; }
INLINE Words operator&(Words a, Words b) { return {_mm256_and_si256(a.v, b.v)}; }
INLINE Words operator-(Words a, Words b) { return {_mm256_sub_epi32(a.v, b.v)}; }
INLINE unsigned bits_equal(Words a, Words b) {
  return bits(as_floats({_mm256_cmpeq_epi32(a.v, b.v)}));
}
INLINE Words where_greater(Words a, Words b, Words yes, Words no) {
  return {_mm256_blendv_epi8(no.v, yes.v, _mm256_cmpgt_epi32(a.v, b.v))};
}
INLINE Words keep_where_greater(Words a, Words b, Words yes) {
  return yes & Words{_mm256_cmpgt_epi32(a.v, b.v)};
}
INLINE Words smaller_unsigned(Words a, Words b) { return {_mm256_min_epu32(a.v, b.v)}; }
INLINE Words smaller(Words a, Words b) { return {_mm256_min_epi32(a.v, b.v)}; }
INLINE Words larger(Words a, Words b) { return {_mm256_max_epi32(a.v, b.v)}; }
INLINE Words shift_left(Words a, int n) { return {_mm256_slli_epi32(a.v, n)}; }
INLINE Words shift_right(Words a, int n) { return {_mm256_srli_epi32(a.v, n)}; }
INLINE Words shift_right_signed(Words a, int n) { return {_mm256_srai_epi32(a.v, n)}; }
INLINE Words shuffle_bytes(Words a, __m128i order) {
  return {_mm256_shuffle_epi8(a.v, join(order, order))};
}
INLINE Words shuffle_bytes_by(Words a, Words order) { return {_mm256_shuffle_epi8(a.v, order.v)}; }
INLINE Words permute_words(Words a, Words order) {
  return {_mm256_permutevar8x32_epi32(a.v, order.v)};
}
INLINE Words swap_bytes(Words a, int size) { return shuffle_bytes(a, reversed_bytes(size)); }
INLINE Words zip_low_bytes(Words a, Words b) { return {_mm256_unpacklo_epi8(a.v, b.v)}; }
INLINE Words zip_high_bytes(Words a, Words b) { return {_mm256_unpackhi_epi8(a.v, b.v)}; }

INLINE Words multiply_pairs(Words a, Words b) { return {_mm256_madd_epi16(a.v, b.v)}; }

INLINE Words unpair(Words a) { return {_mm256_permute4x64_epi64(a.v, 0xd8)}; }
INLINE void join_quarters(Floats* v) {
  const __m256 a = v[0].v, b = v[1].v, c = v[2].v, d = v[3].v;
  v[0].v = _mm256_permute2f128_ps(a, b, 0x20), v[1].v = _mm256_permute2f128_ps(c, d, 0x20);
  v[2].v = _mm256_permute2f128_ps(a, b, 0x31), v[3].v = _mm256_permute2f128_ps(c, d, 0x31);
}
INLINE void zip_lanes(Words* v) {
  const __m256i a = v[0].v, b = v[1].v;
  v[0].v = _mm256_permute2x128_si256(a, b, 0x20), v[1].v = _mm256_permute2x128_si256(a, b, 0x31);
}
INLINE Words byte_of(Words a, int byte) { return shuffle_bytes(a, one_byte_a_word(byte)); }
INLINE Words pack_to_16_bits(Words a, Words b) { return {_mm256_packs_epi32(a.v, b.v)}; }
INLINE Words pack_to_bytes(Words a, Words b) { return {_mm256_packus_epi16(a.v, b.v)}; }
template <int Channels>
INLINE Words zip_two_pixels(Words a) {
  return shuffle_bytes(a, two_pixels_zipped(Channels));
}
template <int N>
INLINE Words pack_low_bytes(Words a) {
  return shuffle_bytes(a, low_bytes(N));
}

INLINE Floats to_floats(Words a) { return {_mm256_cvtepi32_ps(a.v)}; }
INLINE Words to_words(Floats a) { return {_mm256_cvtps_epi32(a.v)}; }
INLINE Doubles load_floats_as_doubles(const char* p) {
  return {_mm256_cvtps_pd(_mm_castsi128_ps(load_128(p)))};
}
INLINE void store_as_floats(char* p, Doubles a) {
  store_128(p, _mm_castps_si128(_mm256_cvtpd_ps(a.v)));
}
INLINE Words to_pixels(const Floats* a) { return {_mm256_cvttps_epi32(a->v)}; }
INLINE Words to_pixels(const Doubles* a) {
  return {join(_mm256_cvttpd_epi32(a[0].v), _mm256_cvttpd_epi32(a[1].v))};
}
INLINE void store_as_int64(int64_t* p, Words a) {
  store_256((char*)p, _mm256_cvtepi32_epi64(_mm256_castsi256_si128(a.v)));
  store_256((char*)(p + 4), _mm256_cvtepi32_epi64(_mm256_extracti128_si256(a.v, 1)));
}

INLINE __m128i low_halves(Words a) {
  __m256i low = (a & splat(0xffff)).v;
  return _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
}
INLINE Words load_8_bit(const char* p) { return {_mm256_cvtepu8_epi32(load_64(p))}; }
INLINE Words load_16_bit(const char* p) { return {_mm256_cvtepu16_epi32(load_128(p))}; }
INLINE Words load_32_bit(const char* p) { return {_mm256_cvtepi32_epi64(load_128(p))}; }
INLINE Floats load_float16(const char* p) { return {_mm256_cvtph_ps(load_128(p))}; }
INLINE Floats from_float16(Words a) { return {_mm256_cvtph_ps(low_halves(a))}; }
INLINE void store_16_bit(char* p, Words a) { store_128(p, low_halves(a)); }
INLINE void store_float16(char* p, Floats a) { store_128(p, _mm256_cvtps_ph(a.v, 0)); }
INLINE void store_saturated_bytes(char* p, const Floats* a) {
  auto words = [a](int k) { return _mm256_cvtps_epi32(_mm256_min_ps(splat(255.f).v, a[k].v)); };
  __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(words(0), words(1)),
                                      _mm256_packs_epi32(words(2), words(3)));
  store_256(p, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}

template <class At>
INLINE Words load_lanes(At at) {
  return {join(load_128(at(0)), load_128(at(1)))};
}
template <class At>
INLINE Words load_half_lanes(At at) {
  return {join_64(at(0, 0), at(0, 1), at(1, 0), at(1, 1))};
}
template <int Lane>
INLINE void store_lane(char* p, Words a) {
  store_128(p, Lane ? _mm256_extracti128_si256(a.v, 1) : _mm256_castsi256_si128(a.v));
}

}  // namespace
