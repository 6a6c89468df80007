// Compiled once per instruction set, with PYWARP_AVX2, PYWARP_AVX512 or PYWARP_NEON defined.
#include "direct.h"
#include "displace.h"
#include "fold.h"
#include "gather.h"
#include "locate.h"
#include "scatter.h"

namespace {

template <class T>
void fill(Kernels& kernels) {
  kernels.displace = displace;
  kernels.locate = locate<T>;
  kernels.weigh = weigh<T>;
  kernels.list_outside = list_outside;
  kernels.fold = fold<T>;
  kernels.direct = direct<T>;
  kernels.gather = gather<T>;
  kernels.gather_slopes = gather_slopes<T>;
  kernels.scatter = scatter<T>;
}

}  // namespace

void FOR_THIS_ISA(fill_points)(Kernels* kernels) {
  fill<float>(kernels[0]);
  fill<double>(kernels[1]);
}
