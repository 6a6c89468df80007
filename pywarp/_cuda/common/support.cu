// Small kernels that every engine uses.

#include "common/indexing.cuh"
#include "common/elements.cuh"
#include "common/sums.cuh"

constexpr int kParcelWords = 504;  // a kernel's arguments may take 4,096 bytes in all

struct Parcel {
  u64 words[kParcelWords];
};

// Host data travels as an argument: unlike a copy, that never waits and can be captured.
KERNEL unpack(ARGUMENT Parcel parcel, u64* target, i64 words) {
  for (int k = threadIdx.x; k < words; k += kThreads) target[k] = parcel.words[k];
}

// Zeroes `count` aligned pieces of `size` bytes, which is a power of two up to 16.
KERNEL clear(ARGUMENT Dims pieces, char* target, i64 count, i64 size) {
  if (thread_number() >= count) return;
  char* address = target + locate(pieces, thread_number()).target;
  if (size == 16) {
    write(address, Vector<u32, 4>{});
  } else {
    store_bits(address, int(size), 0);
  }
}

// From (items, parts, width) to (items, width), with a warp for each sum and in a fixed order.
KERNEL sum_parts(const double* partial, char* target, i64 format, i64 sums, i64 parts, i64 width) {
  const i64 number = thread_number() / kWarp;
  if (number >= sums) return;
  const double* column = partial + number / width * parts * width + number % width;
  double sum = 0;
  for (i64 part = threadIdx.x % kWarp; part < parts; part += kWarp) sum += column[part * width];
  sum = sum_lanes(sum, kWarp);
  if (threadIdx.x % kWarp == 0) store<Any>(target + number * (format & kSizeMask), format, sum);
}

// From the three planes of a ledger to doubles.
KERNEL settle(const i64* ledger, double* sums, i64 count) {
  const i64 k = thread_number();
  if (k < count) sums[k] = balance(u64(ledger[k]), ledger[count + k], ledger[2 * count + k]);
}
