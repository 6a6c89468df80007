// The one way in which an adjoint scatters. Millions of terms may fall on a pixel, so it is double.
//
// Floating sums depend on the order of their terms. Repeatable ones are kept in a ledger instead:
// three planes of 64-bit words, `ledger` bytes apart. A first pass finds each pixel's largest term.
// A second adds the terms as integers, in two limbs that reach 61 bits below that one, and have
// room for 2**33 terms. Where a term is not finite, the first limb collects the signs of those.

constexpr int kFindsLargest = -1;  // for `ledger`, which is 0 where there is none
constexpr int kHighBits = 30;
constexpr double kLowUnits = 0x1p31;
constexpr u64 kInfiniteBits = 0x7ffull << 52;

INLINE int exponent_of(u64 bits) { return int(bits >> 52) - 1022; }

INLINE void enter(char* address, double term, i64 ledger) {
  auto word = [&](int plane) { return reinterpret_cast<u64*>(address + plane * ledger); };
  const u64 size = u64(__double_as_longlong(term)) << 1 >> 1;
  if (ledger == kFindsLargest) {
    atomicMax(word(0), size);
  } else if (size >= kInfiniteBits) {
    atomicOr(word(1), u64(term > 0 ? 1 : term < 0 ? 2 : 3));
  } else if (*word(0) < kInfiniteBits) {
    const double scaled = ldexp(term, kHighBits - exponent_of(*word(0))), high = rint(scaled);
    atomicAdd(word(1), u64(i64(high)));
    atomicAdd(word(2), u64(i64(rint((scaled - high) * kLowUnits))));
  }
}

INLINE double balance(u64 largest, i64 high, i64 low) {
  if (largest >= kInfiniteBits) {
    return high == 3 ? not_a_number() : high == 1 ? infinity() : -infinity();
  }
  return ldexp(double(high) + double(low) / kLowUnits, exponent_of(largest) - kHighBits);
}

// Only the general kernels keep a ledger, so that the others pay nothing for it.
template <class Pixel, class Real>
INLINE void accumulate(char* address, Real term, i64 ledger) {
  if (kSame<Pixel, Any> && ledger) return enter(address, to_double(term), ledger);
  atomicAdd(reinterpret_cast<double*>(address), to_double(term));
}
