// Compiled once per instruction set, with PYWARP_AVX2, PYWARP_AVX512 or PYWARP_NEON defined.
#include "boxes.h"
#include "bytes.h"
#include "line.h"
#include "products.h"
#include "rows.h"
#include "sweeps.h"
#include "transpose.h"
#include "windows.h"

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
  kernels.sweep = sweep<T>;
  kernels.filter = filter<T>;
  kernels.filter_centred = filter_centred<T>;
  kernels.filter_bytes = filter_bytes;
  kernels.filter_pixels = filter_pixels;
  kernels.filter_along = filter_along<T>;
  kernels.pick_along = pick_along;
  kernels.filter_line = filter_line<T>;
  kernels.halve = halve;
  kernels.spread = spread<T>;
  kernels.resample_box = resample_box<T>;
}

}  // namespace

void FOR_THIS_ISA(fill_rows)(Kernels* kernels) {
  fill<float>(kernels[0]);
  fill<double>(kernels[1]);
}
