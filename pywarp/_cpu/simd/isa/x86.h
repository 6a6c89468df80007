// What the AVX2 and AVX-512 layers share: operations on one 128-bit lane.
#pragma once

#include <immintrin.h>

namespace {

INLINE __m128i load_128(const char* p) { return _mm_loadu_si128((const __m128i*)p); }
INLINE __m128i load_64(const char* p) { return _mm_loadl_epi64((const __m128i*)p); }
INLINE __m256i load_256(const char* p) { return _mm256_loadu_si256((const __m256i*)p); }
INLINE void store_128(char* p, __m128i v) { _mm_storeu_si128((__m128i*)p, v); }
INLINE void store_64(char* p, __m128i v) { _mm_storel_epi64((__m128i*)p, v); }
INLINE void store_256(char* p, __m256i v) { _mm256_storeu_si256((__m256i*)p, v); }

INLINE __m256i join(__m128i low, __m128i high) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
}

// Eight bytes from each of four places. Broadcasts and blends leave the shuffle port free.
INLINE __m256i join_64(const char* a, const char* b, const char* c, const char* d) {
  auto spread = [](const char* p) { return _mm256_set1_epi64x(peek<int64_t>(p)); };
  return _mm256_blend_epi32(_mm256_blend_epi32(spread(a), spread(b), 0x0c),
                            _mm256_blend_epi32(spread(c), spread(d), 0xc0), 0xf0);
}

// Orders for a byte shuffle, in which a negative index gives 0.
INLINE __m128i reversed_bytes(int size) {
  if (size == 8) return _mm_setr_epi8(7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8);
  return size == 2 ? _mm_setr_epi8(1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14)
                   : _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12);
}
INLINE __m128i one_byte_a_word(int byte) {
  return _mm_setr_epi32(byte - 256, byte - 252, byte - 248, byte - 244);
}
INLINE __m128i two_pixels_zipped(int channels) {
  return channels == 3 ? _mm_setr_epi8(0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11, -1, -1, -1, -1)
                       : _mm_setr_epi8(0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15);
}
INLINE __m128i low_bytes(int n) {
  return n == 1 ? _mm_setr_epi8(0, 4, 8, 12, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1)
                : _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1);
}

INLINE void add_16_bytes(char* target, const float* values) {
  __m128 sum = _mm_add_ps(_mm_castsi128_ps(load_128(target)), _mm_loadu_ps(values));
  store_128(target, _mm_castps_si128(sum));
}
INLINE void add_16_bytes(char* target, const double* values) {
  __m128d sum = _mm_add_pd(_mm_castsi128_pd(load_128(target)), _mm_loadu_pd(values));
  store_128(target, _mm_castpd_si128(sum));
}
INLINE void add_8_bytes(char* target, const float* values) {
  __m128 sum =
      _mm_add_ps(_mm_castsi128_ps(load_64(target)), _mm_castsi128_ps(load_64((const char*)values)));
  store_64(target, _mm_castps_si128(sum));
}

INLINE void add_8_bytes_twice(char* first, char* second, const float* values) {
  __m128 sum = _mm_loadh_pi(_mm_castsi128_ps(load_64(first)), (const __m64*)second);
  sum = _mm_add_ps(sum, _mm_loadu_ps(values));
  store_64(first, _mm_castps_si128(sum)), _mm_storeh_pi((__m64*)second, sum);
}

}  // namespace
