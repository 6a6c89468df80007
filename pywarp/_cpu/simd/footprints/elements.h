// The elementwise passes around a resize with missing data, and around an adjoint under weights.
#pragma once

#include "weights.h"

namespace {

template <class T>
bool change_elements(const Elements* elements) {
  using V = Vec<T>;
  const Elements all = *elements;
  const V zero = {}, one = splat(T(1)), nodata = splat(T(all.nodata)), blank = splat(T(all.blank));
  const V least_valid = splat(T(all.least_valid)), avoided = splat(T(all.avoided));
  const bool is_nan = all.has_nodata && all.nodata != all.nodata;
  T *values = (T*)all.values, *weights = (T*)all.weights, *shares = (T*)all.shares;
  unsigned doubts = 0;
  for (int i = 0; i < all.count; i += kLanes<T>) {
    V x = load<T>(values + i), w = load<T>(weights + i);
    if (all.pass == SPLIT) {
      w = keep(less(load<T>(shares + i), one), w);
      w = is_nan ? keep(less_equal(x, x), w) : keep(differ(x, nodata), w);
      x = w * unless_zero<T>(w, x);
      store(shares + i, unless_zero<T>(w, one));
    } else if (all.pass == JOIN) {
      w = keep(less_equal(least_valid, load<T>(shares + i)), keep(less(zero, w), w));
      const auto is_kept = less(zero, w);
      x = all.sums ? x : x / select(is_kept, w, one);
      doubts |= (bits(differ(x - x, zero)) | bits(less(size_of(x - avoided), one))) & bits(is_kept);
      x = select(is_kept, x, blank);
    } else {
      x = keep(less(zero, w), all.pass == MULTIPLY ? x * w : all.pass == DIVIDE ? x / w : x);
    }
    store(values + i, x), store(weights + i, w);
  }
  return !doubts;
}

}  // namespace
