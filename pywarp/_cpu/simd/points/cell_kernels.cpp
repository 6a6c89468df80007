// Linear sampling of one float32 plane or volume, or its gradient by position, from positions to
// results in one pass. Compiled once per instruction set.
#include "direct_methods.h"

namespace {

// Floats hold a float32 field's whole part and fraction exactly, and the index is added as a word.
template <int Rank>
struct Displaced {
  static constexpr int32_t kBias = 0;
  Rounded<float, float, ROUND_DOWN, false, ListedPositions<Rank, float>> field;
  Words first[3];
  Floats columns, inverse;

  INLINE void seek(int) {}

  INLINE Words operator()(int axis, int64_t i, float* rest, float* fractions) const {
    const Floats number = load<float>(kColumns.narrow + i);
    const Floats row = round_down((number + splat(0.5f)) * inverse);
    const Words start = field(axis, i, rest, fractions) + first[axis];
    return axis < Rank - 2 ? start
                           : start + to_words(axis < Rank - 1 ? row : number - row * columns);
  }
};

// Of one step.
struct Cells {
  alignas(kVectorBytes) int32_t offset[kStep], start[3][kStep];
  alignas(kVectorBytes) float fraction[3][kStep];
  bool is_inside;
};

// A window that hangs over an edge was read from inside. This gives it the corners that it has.
template <int Rank, int Axis = 0>
INLINE bool mend_corners(const Frame& frame, const Lattice& lattice, const Cells& cells,
                         Floats* corners) {
  if constexpr (Axis + 1 < Rank) {
    if (!mend_corners<Rank, Axis + 1>(frame, lattice, cells, corners)) return false;
  }
  const int a = lattice.axes[Axis], bit = 1 << (Rank - 1 - Axis);
  const Words start = load_words((const char*)cells.start[a]), last = splat(frame.last[a]);
  if (are_within(start, 0, frame.last[a])) return true;
  const Words zero = splat(int32_t(0)), fill = as_words(splat(lattice.fill));
  UNROLL for (int k = 0; k < 1 << Rank; ++k) {
    if (k & bit) continue;
    const Words low = as_words(corners[k]), high = as_words(corners[k + bit]);
    const Words before = lattice.has_fill[a] ? fill : low,
                after = lattice.has_fill[a] ? fill : high;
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

// The value within a cell of `Rank` axes, from its corners.
template <int Rank>
INLINE Floats across(const Floats* corners, const Floats* t) {
  if constexpr (Rank == 0) {
    return corners[0];
  } else {
    return between(across<Rank - 1>(corners, t + 1),
                   across<Rank - 1>(corners + (1 << (Rank - 1)), t + 1), t[0]);
  }
}

template <int Rank>
INLINE Floats slope(const Floats* corners, const Floats* t, int axis) {
  const int bit = 1 << (Rank - 1 - axis);
  Floats rises[1 << (Rank - 1)], others[Rank - 1];
  UNROLL for (int k = 0; k < 1 << (Rank - 1); ++k) {
    const int low = k / bit * 2 * bit + k % bit;
    rises[k] = corners[low + bit] - corners[low];
  }
  UNROLL for (int k = 0; k < Rank - 1; ++k) others[k] = t[k + (k >= axis)];
  return across<Rank - 1>(rises, others);
}

template <int Rank, bool Slopes, class Source>
NOINLINE bool read_cells(Source source, const Frame frame, const Patch& patch,
                         const Lattice lattice) {
  constexpr int kAtOnce = 4;  // steps, so that their offsets are ready when they are read
  constexpr int kRows = 1 << (Rank - 1);
  const char* rows[kRows];
  UNROLL for (int k = 0; k < kRows; ++k) {
    rows[k] = opaque(lattice.image + k / 2 * frame.stride[lattice.axes[0]] +
                     k % 2 * frame.stride[lattice.axes[Rank - 2]]);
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
        UNROLL for (int a = 0; a < Rank; ++a) {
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
        Floats c[2 * kRows], t[Rank];
        prefetch(rows[kRows - 1] + lattice.ahead + offset[0]);
        prefetch(rows[kRows - 1] + lattice.ahead + offset[kStep / 2]);
        UNROLL for (int k = 0; k < 2 * kRows;
                    ++k) {  // half the points at a time, to spare registers
          c[k % kRows * 2 + k / kRows] = as_floats(load_half_lanes([&](int lane, int j) {
            return rows[k % kRows] + offset[4 * lane + k / kRows * 2 + j];
          }));
        }
        UNROLL for (int k = 0; k < 2 * kRows; k += 2) {
          const Floats front = c[k], back = c[k + 1];
          c[k] = evens(front, back), c[k + 1] = odds(front, back);
        }
        if (!cells->is_inside && !mend_corners<Rank>(frame, lattice, *cells, c)) return false;
        UNROLL for (int k = 0; k < Rank; ++k) t[k] = load<float>(cells->fraction[lattice.axes[k]]);
        auto write = [&](char* target, Floats result) ALWAYS_INLINE {
          prefetch(target + 4 * i + STREAM_AHEAD);
          if (Slopes && lattice.adds) {  // a row's last step may reach into the next row
            const auto is_own = less(load<float>(kColumns.narrow + i - row * n), splat(float(n)));
            result = keep(is_own, result) + load<float>(target + 4 * i);
          }
          store(target + 4 * i, result);
          total = total + result;
        };
        if constexpr (Slopes) {
          const Floats gy = load<float>(lattice.gy + 4 * i);
          prefetch(lattice.gy + 4 * i + STREAM_AHEAD);
          UNROLL for (int k = 0; k < Rank; ++k)
              write(lattice.results[k], gy * slope<Rank>(c, t, k));
        } else {
          write(lattice.results[0], across<Rank>(c, t));
        }
      }
    }
  }
  return !bits(differ(total - total, splat(0.f)));
}

template <int Rank>
bool sample_rank(const Frame* frame, const Patch* patch, const Field* field,
                 const Lattice* lattice) {
  bool is_done = false;
  auto run = [&](auto source) {
    is_done = lattice->gy ? read_cells<Rank, true>(source, *frame, *patch, *lattice)
                          : read_cells<Rank, false>(source, *frame, *patch, *lattice);
  };
  auto word = [&](int a) { return splat(int32_t(a < Rank ? field->first[a] : 0)); };
  if (patch->kind == FIELD) {
    run(Displaced<Rank>{{ListedPositions<Rank, float>(*patch), patch->snap},
                        {word(0), word(1), word(2)},
                        splat(float(field->columns)),
                        splat(1.f / field->columns)});
  } else if (patch->kind == GRID || patch->is_rough) {
    run(FixedPointGrid<Rank>{{*patch, kFixedPoint}});
  } else if (patch->kind == LISTED) {
    with_listed<float, Rank, 1 << ROUND_DOWN>(*frame, *patch, run);
  } else if (patch->kind == AFFINE) {
    run(FixedPoint<Rank, false>{*patch});
  }
  return is_done;
}

bool sample_cells(const Frame* frame, const Patch* patch, const Field* field,
                  const Lattice* lattice) {
  return (frame->rank == 2 ? sample_rank<2> : sample_rank<3>)(frame, patch, field, lattice);
}

}  // namespace

void FOR_THIS_ISA(fill_cells)(Kernels* kernels) { kernels[0].sample_cells = sample_cells; }
