// Linear sampling of one float32 volume, or its gradient by position, from positions to results in
// one pass. Compiled once per instruction set.
#include "direct_methods.h"

namespace {

// Floats hold a float32 field's whole part and fraction exactly, and the index is added as a word.
struct Displaced {
  static constexpr int32_t kBias = 0;
  Rounded<float, float, ROUND_DOWN, false, ListedPositions<3, float>> field;
  Words first[3];
  Floats columns, inverse;

  INLINE void seek(int) {}

  INLINE Words operator()(int axis, int64_t i, float* rest, float* fractions) const {
    const Floats number = load<float>(kColumns.narrow + i);
    const Floats row = round_down((number + splat(0.5f)) * inverse);
    const Words start = field(axis, i, rest, fractions) + first[axis];
    return axis ? start + to_words(axis == 1 ? row : number - row * columns) : start;
  }
};

// Of one step, on the stencil's axes.
struct Cells {
  alignas(kVectorBytes) int32_t offset[kStep], start[3][kStep];
  alignas(kVectorBytes) float fraction[3][kStep];
  bool is_inside;
};

// A window that hangs over an edge was read from inside. This gives it the corners that it has.
template <int Axis>
INLINE bool mend_corners(const Frame& frame, const Volume& volume, const Cells& cells,
                         Floats* corners) {
  const int a = volume.axes[Axis], bit = 4 >> Axis;
  const Words start = load_words((const char*)cells.start[a]), last = splat(frame.last[a]);
  if (are_within(start, 0, frame.last[a])) return true;
  const Words zero = splat(int32_t(0)), fill = as_words(splat(volume.fill));
  UNROLL for (int k = 0; k < 8; ++k) {
    if (k & bit) continue;
    const Words low = as_words(corners[k]), high = as_words(corners[k + bit]);
    const Words before = volume.has_fill[a] ? fill : low, after = volume.has_fill[a] ? fill : high;
    const Words early = where_greater(splat(-1), start, before, low);
    const Words late = where_greater(start, last + splat(1), after, high);
    corners[k] =
        as_floats(where_greater(zero, start, before, where_greater(start, last, late, low)));
    corners[k + bit] =
        as_floats(where_greater(zero, start, early, where_greater(start, last, after, high)));
  }
  return are_within(start, -NEARBY, NEARBY);
}

// Equal corners give exactly that value, and so a constant background adds no slope.
INLINE Floats between(Floats a, Floats b, Floats t) { return fma(t, b - a, a); }

INLINE Floats across_face(const Floats* c, Floats outer, Floats inner) {
  return between(between(c[0], c[1], inner), between(c[2], c[3], inner), outer);
}

template <bool Slopes, class Source>
NOINLINE bool sample_cells(Source source, const Frame frame, const Patch& patch,
                           const Volume volume) {
  constexpr int kAtOnce = 4;  // steps, so that their offsets are ready when they are read
  const char* rows[4];
  UNROLL for (int k = 0; k < 4; ++k) {
    rows[k] = opaque(volume.image + k / 2 * frame.stride[volume.axes[0]] +
                     k % 2 * frame.stride[volume.axes[1]]);
  }
  Floats total = splat(0.f);
  Cells some[kAtOnce];
  const int64_t n = patch.columns;
  for (int64_t row = 0; row < patch.rows; ++row) {
    source.seek(int(row));
    for (int64_t first = 0; first < n; first += kAtOnce * kStep) {
      const int64_t stop = first + kAtOnce * kStep < n ? first + kAtOnce * kStep : n;
      Cells* cells = some;
      for (int64_t i = first; i < stop; i += kStep, ++cells) {
        Words offset = splat(int32_t(0));
        unsigned inside = kWholeStep;
        UNROLL for (int a = 0; a < 3; ++a) {
          float unused[kStep];
          const Words start = source(a, i, unused, cells->fraction[a]) - splat(Source::kBias);
          const Words held = smaller(larger(start, splat(int32_t(0))), splat(frame.last[a]));
          store_words((char*)cells->start[a], start);
          offset = offset + held * splat(int32_t(frame.stride[a]));
          inside &= bits_equal(held, start);
        }
        store_words((char*)cells->offset, offset);
        cells->is_inside = inside == kWholeStep;
      }
      cells = some;
      for (int64_t i = row * n + first; i < row * n + stop; i += kStep, ++cells) {
        const int32_t* offset = cells->offset;
        Floats c[8], t[3];
        prefetch(rows[3] + volume.ahead + offset[0]);
        prefetch(rows[3] + volume.ahead + offset[kStep / 2]);
        UNROLL for (int k = 0; k < 8; ++k) {  // half the points at a time, to spare registers
          c[k % 4 * 2 + k / 4] = as_floats(load_half_lanes(
              [&](int lane, int j) { return rows[k % 4] + offset[4 * lane + k / 4 * 2 + j]; }));
        }
        UNROLL for (int k = 0; k < 8; k += 2) {
          const Floats front = c[k], back = c[k + 1];
          c[k] = evens(front, back), c[k + 1] = odds(front, back);
        }
        if (!cells->is_inside && !(mend_corners<0>(frame, volume, *cells, c) &&
                                   mend_corners<1>(frame, volume, *cells, c) &&
                                   mend_corners<2>(frame, volume, *cells, c))) {
          return false;
        }
        UNROLL for (int k = 0; k < 3; ++k) t[k] = load<float>(cells->fraction[volume.axes[k]]);
        auto write = [&](char* target, Floats result) ALWAYS_INLINE {
          prefetch(target + 4 * i + STREAM_AHEAD);
          store(target + 4 * i, result);
          total = total + result;
        };
        if constexpr (Slopes) {
          const Floats gy = load<float>(volume.gy + 4 * i);
          const Floats z[] = {c[4] - c[0], c[5] - c[1], c[6] - c[2], c[7] - c[3]};
          const Floats y[] = {c[2] - c[0], c[3] - c[1], c[6] - c[4], c[7] - c[5]};
          const Floats x[] = {c[1] - c[0], c[3] - c[2], c[5] - c[4], c[7] - c[6]};
          prefetch(volume.gy + 4 * i + STREAM_AHEAD);
          write(volume.results[0], gy * across_face(z, t[1], t[2]));
          write(volume.results[1], gy * across_face(y, t[0], t[2]));
          write(volume.results[2], gy * across_face(x, t[0], t[1]));
        } else {
          write(volume.results[0],
                between(across_face(c, t[1], t[2]), across_face(c + 4, t[1], t[2]), t[0]));
        }
      }
    }
  }
  return !bits(differ(total - total, splat(0.f)));
}

bool sample_volume(const Frame* frame, const Patch* patch, const Field* field,
                   const Volume* volume) {
  bool is_done = false;
  auto run = [&](auto source) {
    is_done = volume->gy ? sample_cells<true>(source, *frame, *patch, *volume)
                         : sample_cells<false>(source, *frame, *patch, *volume);
  };
  auto word = [&](int a) { return splat(int32_t(field->first[a])); };
  if (patch->kind == FIELD) {
    run(Displaced{{ListedPositions<3, float>(*patch), patch->snap},
                  {word(0), word(1), word(2)},
                  splat(float(field->columns)),
                  splat(1.f / field->columns)});
  } else if (patch->kind == GRID || patch->is_rough) {
    run(FixedPointGrid<3>{{*patch, kFixedPoint}});
  } else if (patch->kind == LISTED) {
    with_listed<float, 3, 1 << ROUND_DOWN>(*frame, *patch, run);
  } else if (patch->kind == AFFINE) {
    run(FixedPoint<3, false>{*patch});
  }
  return is_done;
}

}  // namespace

void FOR_THIS_ISA(fill_volumes)(Kernels* kernels) { kernels[0].sample_volume = sample_volume; }
