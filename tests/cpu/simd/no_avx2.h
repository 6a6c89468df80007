// Detecting AVX-512 is compiled only beside AVX2, whose kernels the check under Bochs does not
// need.
#pragma once

struct Kernels;
inline void pywarp_avx2(Kernels*) {}
