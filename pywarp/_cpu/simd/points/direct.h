// Nearest and linear sampling of one plane: the commonest calls, spared the generality of `locate`
// and `gather`. Every window is first treated as inside. Steps for which that was untrue are
// redone.
#pragma once

#include "direct_methods.h"
#include "direct_steps.h"

namespace {

template <int Bytes>
INLINE void copy_step(char* values, const char* step, int64_t points) {
  points >= kStep ? memcpy(values, step, kStep * Bytes) : memcpy(values, step, points * Bytes);
}

// Returns whether any value may be NaN.
template <class Method, class Fractions>
NOINLINE bool read_steps(const Plane& plane, int64_t pitch, const Patch& patch,
                         const uint32_t* offset, Fractions fractions, char* values) {
  constexpr int kPixel = Method::kPixel, kBytes = kStep * kPixel;
  // Listed points of small pixels are short of time, and wait mostly for their coordinates.
  constexpr int kSharing =
      kPointsToPrefetch * (Fractions::kIsStored && kPixel <= 4 && kStep > 4 ? 2 : 1);
  const char *upper = plane.image, *lower = opaque(upper + pitch);
  // The last steps of a row may not be whole, or may write beyond themselves.
  const int64_t n = patch.columns, room = n * kPixel - Method::kWritesBeyond;
  const int64_t safe = room > 0 ? room / kBytes : 0;
  const int64_t values_ahead = patch.rows > 1 ? 2 * n * kPixel : STREAM_AHEAD;
  // Finding the steps waits for memory, and this has time to fetch one axis of the next patch.
  const int64_t size = patch.kind == LISTED ? (patch.is_float ? 4 : 8) : 0;
  const char* coords = size ? patch.values[1] + n * size + STREAM_AHEAD : upper;
  const int rounds_away = plane.rounds_away;
  decltype(Method::inside(upper, lower, offset, fractions, 0, values)) total = {};
  for (int row = 0; row < patch.rows; ++row, values += plane.values_pitch, fractions.next_row()) {
    const char* ahead = upper + plane.ahead;
    auto read = [&, lane = (row + int(patch.top)) % kSharing](char* target) ALWAYS_INLINE {
      UNROLL for (int k = 0; k < kStep; k += kSharing) prefetch(ahead + offset[lane + k]);
      if (Fractions::kIsStored) prefetch(coords), coords += size * kStep;
      auto sum = Method::inside(upper, lower, offset, fractions, rounds_away, target);
      if (Method::kMayBeNaN) total = total + sum;
      offset += kStep, fractions.next_step();
    };
    for (char* target = values; target < values + safe * kBytes; target += kBytes) {
      UNROLL for (int k = 0; k < kBytes; k += 64) prefetch(target + k + values_ahead);
      read(target);
    }
    for (int64_t i = safe * kStep; i < n; i += kStep) {
      char spare[kBytes + 16];
      read(spare);
      copy_step<kPixel>(values + i * kPixel, spare, n - i);
    }
  }
  return bits(differ(total, total));
}

// A NaN may be only a zero weight times a pixel that is not finite.
template <class T>
INLINE bool may_hold_nan(const char* values, int bytes) {
  Vec<T> total = splat(T(0));
  for (int k = 0; k < bytes; k += kVectorBytes) total = total + load<T>(values + k);
  return bits(differ(total, total));
}

// Makes again the steps that are listed in `doubtful`, and with `has_nan` all that may hold one.
// Returns the DirectWays that it took, or 0 if a point is wild.
template <class T, class Method, class Source>
NOINLINE int redo_steps(Source source, const Frame& frame, const Patch& patch, const Plane& plane,
                        const int16_t* doubtful, bool has_nan, char* values) {
  constexpr int kPixel = Method::kPixel, kBytes = kStep * kPixel;
  constexpr bool kMayClamp = Method::kTaps == 2 && sizeof(T) == 4;
  [[maybe_unused]] const bool clamps = plane.boundary[0] <= EDGE && plane.boundary[1] <= EDGE;
  const int64_t reach = frame.last[0] * frame.stride[0] + frame.last[1] * kPixel - OVERREAD;
  const int across = (patch.columns + kStep - 1) / kStep;
  int ways = SAMPLED;
  char fills[kBytes + OVERREAD] = {};
  UNROLL for (int k = 0; k < kStep; ++k) memcpy(fills + k * kPixel, plane.fill, kPixel);
  Vec<T> fill_channels[4];
  if constexpr (kMayClamp) {
    read_columns<T, Method::kFormat, Method::kChannels>([&](int) { return fills; }, fill_channels);
  }
  StepWindows<T> windows;
  char spare[kBytes + 16];
  auto redo = [&](int i, char* target) ALWAYS_INLINE {
    Words start[2];
    UNROLL for (int a = 0; a < 2; ++a) {
      start[a] = source(a, i, windows.weight[a][0], windows.weight[a][1]) - splat(Source::kBias);
    }
    auto is_lost = [&](int a) {
      return plane.boundary[a] == CONSTANT && are_lost(frame, Method::kTaps, a, start[a]);
    };
    // A position that is not a number is never near, and must not pass for the fill.
    auto is_near = [&](int a) { return are_within(start[a], -NEARBY, NEARBY); };
    if ((is_lost(0) && is_near(1)) || (is_lost(1) && is_near(0))) {
      return copy_step<kPixel>(target, fills, patch.columns - i), true;
    }
    if constexpr (kMayClamp) {
      const Floats fraction[] = {load<T>(windows.weight[0][1]), load<T>(windows.weight[1][1])};
      const bool in_place = !Method::kWritesBeyond && i + kStep <= patch.columns;
      if (clamps && Method::clamped(frame, plane, start, fraction, fill_channels, int32_t(reach),
                                    in_place ? target : spare)) {
        if (!in_place) copy_step<kPixel>(target, spare, patch.columns - i);
        return ways |= BY_CLAMPING, true;
      }
    }
    UNROLL for (int a = 0; a < 2; ++a) store_words((char*)windows.start[a], start[a]);
    if (!Method::anywhere(frame, plane, windows, spare)) return false;
    return copy_step<kPixel>(target, spare, patch.columns - i), true;
  };
  for (int row = 0, first = 0; row < patch.rows; ++row, first += across) {
    source.seek(row);
    for (int step = has_nan ? first : *doubtful; step < first + across;
         step = has_nan ? step + 1 : *doubtful) {
      const int i = (step - first) * kStep;
      char* target = values + row * plane.values_pitch + i * kPixel;
      if (step == *doubtful) {
        ++doubtful;
      } else if (i + kStep <= patch.columns && !may_hold_nan<T>(target, kBytes)) {
        continue;
      }
      if (!redo(i, target)) return 0;
    }
  }
  return ways;
}

template <class T, class Method, class Source>
NOINLINE int sample_patch(Source source, const Frame& frame, const Patch& patch, const Plane& plane,
                          char* values) {
  // What is read beyond a window then lies in the next row.
  const int last_row = frame.last[0] - Method::kReadsBeyond;
  const int count = (patch.columns + kStep - 1) / kStep * patch.rows;
  Steps<T> steps;
  auto read = [&](auto fractions) {
    return read_steps<Method>(plane, frame.stride[0], patch, steps.offset[0], fractions, values);
  };
  bool is_stepped = false, has_nan = false;
  int doubts = 0;
  if constexpr (Source::kMayStep && (Method::kTaps == 1 || sizeof(T) == 4)) {
    SteppedFractions fractions;
    is_stepped =
        frame.last[0] < NEARBY && frame.last[1] < NEARBY &&
        step_through<Method::kTaps == 1>(frame, patch, last_row, steps.offset[0], fractions);
    if (is_stepped) has_nan = read(fractions);
  }
  if (!is_stepped) {
    doubts = find_steps(source, frame, patch, last_row, steps);
    if (doubts < count) has_nan = read(StoredFractions<T>{steps.fraction[0][0]});
  }
  if (!doubts && !has_nan) return is_stepped ? SAMPLED | BY_STEPPING : SAMPLED;
  steps.doubtful[doubts] = Steps<T>::kMost;
  return redo_steps<T, Method>(source, frame, patch, plane, steps.doubtful, has_nan, values);
}

template <class T, class Method>
int sample_with(const Frame& frame, const Patch& patch, const Plane& plane, char* values) {
  int ways = 0;
  auto run = [&](auto source) {
    ways = patch.rows ? sample_patch<T, Method>(source, frame, patch, plane, values) : SAMPLED;
  };
  if (patch.kind == LISTED) with_listed<T, 2, Method::kModes>(frame, patch, run);
  if (patch.kind == AFFINE) with_matrix<T, 2, false, Method::kModes>(frame, patch, run);
  if constexpr (Method::kTaps == 2 && sizeof(T) == 4) {
    if (patch.kind == PROJECTIVE && takes_fixed_point<2>(frame)) run(FixedPoint<2, true>{patch});
  }
  if constexpr (Method::kPixel == sizeof(T)) {
    if (patch.kind == GRID) with_grid<T, 2, Method::kModes>(frame, patch, run);
  }
  return ways;
}

template <class T>
int direct(const Frame* frame, const Patch* patch, const Plane* plane, char* values) {
  auto run = [&](auto method) {
    return sample_with<T, decltype(method)>(*frame, *patch, *plane, values);
  };
  const int bytes = plane->pixel_bytes;
  auto is = [&](int format, int channels) {
    return plane->format == format && plane->channels == channels;
  };
  if (frame->rounding != ROUND_DOWN) {
    if (bytes == 4) return run(Nearest<4>());
    if (bytes == 8) return run(Nearest<8>());
    if constexpr (sizeof(T) == 4) {
      if (bytes == 1) return run(Nearest<1>());
      if (bytes == 2) return run(Nearest<2>());
      if (bytes == 3) return run(Nearest<3>());
    }
  } else if constexpr (sizeof(T) == 4) {
    if (is(F32, 1)) return run(Linear<T, F32, 1>());
    if (is(F32, 3)) return run(Linear<T, F32, 3>());
    if (is(U8, 1)) return run(Linear<T, U8, 1>());
    if (is(U8, 3)) return run(Linear<T, U8, 3>());
    if (is(U8, 4)) return run(Linear<T, U8, 4>());
    if (is(U16, 1)) return run(Linear<T, U16, 1>());
    if (is(I16, 1)) return run(Linear<T, I16, 1>());
  } else if (is(F64, 1)) {
    return run(Linear<T, F64, 1>());
  }
  return 0;
}

}  // namespace
