// Which of the instruction sets that were built this CPU can run. Compiled without their flags.
#pragma once

#include <string.h>

#include "../kernels.h"

#ifdef PYWARP_HAS_AVX2
#ifdef _MSC_VER
#include <intrin.h>
#else
#include <cpuid.h>
#endif

static bool cpuid_has(int leaf, int reg, uint32_t flags) {
  uint32_t r[4] = {0, 0, 0, 0};
#ifdef _MSC_VER
  __cpuid((int*)r, 0);
  if (r[0] < uint32_t(leaf)) return false;
  __cpuidex((int*)r, leaf, 0);
#else
  __get_cpuid_count(leaf, 0, r, r + 1, r + 2, r + 3);
#endif
  return (r[reg] & flags) == flags;
}

static bool system_saves(uint32_t registers) {
#ifdef _MSC_VER
  uint32_t saved = uint32_t(_xgetbv(0));
#else
  uint32_t saved, high;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
#endif
  return (saved & registers) == registers;
}

static bool has_avx2() {
  const uint32_t fma_osxsave_avx_f16c = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29;
  return cpuid_has(1, 2, fma_osxsave_avx_f16c) && cpuid_has(7, 1, 1u << 5) && system_saves(0x06);
}

static bool has_avx512() {
  const uint32_t f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
  return has_avx2() && cpuid_has(7, 1, f_dq_bw_vl) && system_saves(0xe6);
}
#endif

#define FILL(isa)                                                         \
  pywarp_##isa##_fill_rows(kernels), pywarp_##isa##_fill_points(kernels), \
      pywarp_##isa##_fill_cells(kernels), pywarp_##isa##_fill_footprints(kernels)

// Returns false, with the generic tables, if the instruction set cannot run here.
static bool fill_kernels(const char* name, Kernels* kernels) {
  memset(kernels, 0, 2 * sizeof(Kernels));
  kernels[0].real_size = sizeof(float);
  kernels[1].real_size = sizeof(double);
#ifdef PYWARP_HAS_AVX2
  if (!strcmp(name, "avx2") && has_avx2()) return FILL(avx2), true;
#endif
#ifdef PYWARP_HAS_AVX512
  if (!strcmp(name, "avx512") && has_avx512())
    return FILL(avx512), pywarp_avx512_fill_tiles(kernels), true;
#endif
#ifdef PYWARP_HAS_NEON
  if (!strcmp(name, "neon")) return FILL(neon), true;
#endif
  return !strcmp(name, "generic");
}
