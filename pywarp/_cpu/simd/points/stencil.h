// The weights of a Stencil. Boundaries are already folded into them, so every window lies inside
// the image.
#pragma once

#include "../layer.h"

namespace {

template <class T>
INLINE Vec<T> weight_of(const Stencil& stencil, int axis, int tap, int64_t i) {
  return load<T>((const T*)stencil.weight[axis] + tap * PITCH + i);
}

template <class T>
INLINE Vec<T> row_weight(const Stencil& stencil, int z, int y, int64_t i) {
  if (!stencil.weight[1]) return splat(T(1));
  Vec<T> weight = weight_of<T>(stencil, 1, y, i);
  return stencil.weight[0] ? weight * weight_of<T>(stencil, 0, z, i) : weight;
}

// A vector of windows crosses a row of the image for every few points, under a moderate turn.
template <class T>
INLINE void prefetch_windows(const char* row, const int64_t* offset) {
  UNROLL for (int k = 0; k < kLanes<T>; k += kPointsToPrefetch) prefetch(row + offset[k]);
}

}  // namespace
