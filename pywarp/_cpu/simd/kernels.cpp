// Compiled once per instruction set, with PYWARP_AVX2, PYWARP_AVX512 or PYWARP_NEON defined.
#include "rows/boxes.h"
#include "rows/bytes.h"
#include "points/direct.h"
#include "points/fold.h"
#include "points/gather.h"
#include "points/locate.h"
#include "rows/products.h"
#include "rows/rows.h"
#include "points/scatter.h"
#include "rows/transpose.h"

namespace {

template <class T>
void fill(Kernels& kernels) {
  kernels.lanes = kLanes<T>;
  for (int format = 0; format < 2 * SWAPPED; ++format) {
    kernels.readable |= uint32_t(with_readable<T>(format, [](auto) {})) << format;
  }
  kernels.load = load_row<T>;
  kernels.store = store_row<T>;
  kernels.transpose = transpose<T>;
  kernels.untranspose = untranspose<T>;
  kernels.add_products = add_products<T>;
  kernels.filter = filter<T>;
  kernels.filter_centred = filter_centred<T>;
  kernels.filter_bytes = filter_bytes;
  kernels.filter_pixels = filter_pixels;
  kernels.spread = spread<T>;
  kernels.resample_box = resample_box<T>;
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

void FILL_KERNELS(Kernels* kernels) {
  fill<float>(kernels[0]);
  fill<double>(kernels[1]);
}
