// Asks for a cache line. The address need not be valid.
#pragma once

#ifdef __GNUC__
static inline __attribute__((always_inline)) void prefetch(const char* p) { __builtin_prefetch(p); }
#elif defined(_M_ARM64)
#include <intrin.h>
static inline void prefetch(const char* p) { __prefetch(p); }
#else
#include <xmmintrin.h>
static inline void prefetch(const char* p) { _mm_prefetch(p, _MM_HINT_T0); }
#endif
