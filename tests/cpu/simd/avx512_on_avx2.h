// AVX-512 intrinsics for a CPU with AVX2: SIMDe's, and the conversions that it lacks.
// If a new intrinsic fails with "target specific option mismatch", add it here.
#pragma once

#include <immintrin.h>
#include <string.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

namespace emulated {

template <class Half, class Whole>
inline Half half(const Whole& whole, int k) {
  static_assert(sizeof(Whole) == 2 * sizeof(Half));
  Half result;
  memcpy(&result, (const char*)&whole + k * sizeof result, sizeof result);
  return result;
}

// Each half goes through the real AVX2 instruction, which rounds and overflows as AVX-512 does.
template <class Result, class Half, class Whole, class Operation>
inline Result by_halves(const Whole& whole, Operation operation) {
  auto low = operation(half<Half>(whole, 0)), high = operation(half<Half>(whole, 1));
  static_assert(sizeof(Result) == 2 * sizeof low);
  Result result;
  memcpy(&result, &low, sizeof low);
  memcpy((char*)&result + sizeof low, &high, sizeof high);
  return result;
}

// Truncates, without saturating.
inline __m128i low_16_bits(__m256i a) {
  a = _mm256_and_si256(a, _mm256_set1_epi32(0xffff));
  return _mm_packus_epi32(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1));
}

inline __m256i widen_bytes(int64_t a) { return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(a)); }

// Two 128-bit lanes of `a`, then two of `b`.
inline __m512 shuffle_lanes(const __m512& a, const __m512& b, int order) {
  __m512 result;
  for (int k = 0; k < 4; ++k) {
    memcpy((char*)&result + 16 * k, (const char*)(k < 2 ? &a : &b) + 16 * (order >> 2 * k & 3), 16);
  }
  return result;
}

// Neither of these touches an element that is masked off.
template <class Vector, size_t Size>
inline Vector load_some(uint64_t mask, const void* p) {
  Vector result = {};
  for (size_t k = 0; k < sizeof result; k += Size) {
    if (mask >> k / Size & 1) memcpy((char*)&result + k, (const char*)p + k, Size);
  }
  return result;
}

template <size_t Size, class Vector>
inline void store_some(void* p, uint64_t mask, const Vector& a) {
  for (size_t k = 0; k < sizeof a; k += Size) {
    if (mask >> k / Size & 1) memcpy((char*)p + k, (const char*)&a + k, Size);
  }
}

inline __m128i low_8_bits(const __m512i& a) {
  __m128i result;
  for (int k = 0; k < 16; ++k) memcpy((char*)&result + k, (const char*)&a + 4 * k, 1);
  return result;
}

}  // namespace emulated

#define BY_HALVES(Result, Half, a, ...) \
  (emulated::by_halves<Result, Half>(a, [&](Half h) { return __VA_ARGS__; }))

#undef _mm512_cvtepi32_ps
#define _mm512_cvtepi32_ps(a) BY_HALVES(__m512, __m256i, a, _mm256_cvtepi32_ps(h))
#undef _mm512_cvtps_epi32
#define _mm512_cvtps_epi32(a) BY_HALVES(__m512i, __m256, a, _mm256_cvtps_epi32(h))
#undef _mm512_cvtps_pd
#define _mm512_cvtps_pd(a) BY_HALVES(__m512d, __m128, a, _mm256_cvtps_pd(h))
#undef _mm512_cvtpd_ps
#define _mm512_cvtpd_ps(a) BY_HALVES(__m256, __m256d, a, _mm256_cvtpd_ps(h))
#undef _mm512_cvttps_epi32
#define _mm512_cvttps_epi32(a) BY_HALVES(__m512i, __m256, a, _mm256_cvttps_epi32(h))
#undef _mm512_cvttpd_epi32
#define _mm512_cvttpd_epi32(a) BY_HALVES(__m256i, __m256d, a, _mm256_cvttpd_epi32(h))
#undef _mm512_cvtepi32_epi64
#define _mm512_cvtepi32_epi64(a) BY_HALVES(__m512i, __m128i, a, _mm256_cvtepi32_epi64(h))
#undef _mm512_cvtepi32_epi16
#define _mm512_cvtepi32_epi16(a) BY_HALVES(__m256i, __m256i, a, emulated::low_16_bits(h))
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32(a) BY_HALVES(__m512i, int64_t, a, emulated::widen_bytes(h))
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32(a) BY_HALVES(__m512i, __m128i, a, _mm256_cvtepu16_epi32(h))
#undef _mm512_cvtph_ps
#define _mm512_cvtph_ps(a) BY_HALVES(__m512, __m128i, a, _mm256_cvtph_ps(h))
#undef _mm512_cvtps_ph
#define _mm512_cvtps_ph(a, mode) BY_HALVES(__m256i, __m256, a, _mm256_cvtps_ph(h, mode))
#undef _mm512_srai_epi32
#define _mm512_srai_epi32(a, n) BY_HALVES(__m512i, __m256i, a, _mm256_srai_epi32(h, n))
#undef _mm512_madd_epi16  // SIMDe's alias takes the wrong arguments
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_shuffle_f32x4
#define _mm512_shuffle_f32x4 emulated::shuffle_lanes
#undef _mm512_cvtepi16_epi32
#define _mm512_cvtepi16_epi32(a) BY_HALVES(__m512i, __m128i, a, _mm256_cvtepi16_epi32(h))
#undef _mm512_cvtepi32_epi8
#define _mm512_cvtepi32_epi8 emulated::low_8_bits
#undef _mm512_cmplt_epu32_mask
#define _mm512_cmplt_epu32_mask(a, b) __mmask16(~simde_mm512_cmpge_epu32_mask(a, b))
#undef _mm512_maskz_loadu_ps
#define _mm512_maskz_loadu_ps emulated::load_some<__m512, 4>
#undef _mm256_maskz_loadu_epi32
#define _mm256_maskz_loadu_epi32 emulated::load_some<__m256i, 4>
#undef _mm256_maskz_loadu_epi16
#define _mm256_maskz_loadu_epi16 emulated::load_some<__m256i, 2>
#undef _mm_maskz_loadu_epi16
#define _mm_maskz_loadu_epi16 emulated::load_some<__m128i, 2>
#undef _mm_maskz_loadu_epi8
#define _mm_maskz_loadu_epi8 emulated::load_some<__m128i, 1>
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps emulated::store_some<4>
#undef _mm256_mask_storeu_epi16
#define _mm256_mask_storeu_epi16 emulated::store_some<2>
#undef _mm_mask_storeu_epi8
#define _mm_mask_storeu_epi8 emulated::store_some<1>
// With a scale of zero, which is all that the layer asks for.
#undef _mm512_roundscale_ps
#define _mm512_roundscale_ps(a, mode) BY_HALVES(__m512, __m256, a, _mm256_round_ps(h, mode))
#undef _mm512_roundscale_pd
#define _mm512_roundscale_pd(a, mode) BY_HALVES(__m512d, __m256d, a, _mm256_round_pd(h, mode))
