// From a Field to listed positions. common/positions.pxd does the same point by point.
#pragma once

#include "positions.h"

namespace {

template <int Rank, int Rows>
NOINLINE void displace_by(const Field field, double* positions) {
  const Doubles columns = splat(double(field.columns)), inverse = splat(1.0 / field.columns);
  const Doubles half = splat(0.5), zero = splat(0.0);
  const int64_t size = field.is_float ? 4 : 8;
  const int64_t stop = (field.count + kStep - 1) / kStep * kStep;
  for (int64_t i = 0; i < stop; i += kLanes<double>) {
    const Doubles number = load<double>(kColumns.plain + i);
    const Doubles row = round_down((number + half) * inverse);
    Doubles moved[Rank];
    UNROLL for (int a = 0; a < Rank; ++a) {
      const char* at = field.values[a] + i * size;
      Doubles index = splat(field.first[a]);
      if (a == Rank - 2) index = index + row;
      if (a == Rank - 1) index = index + (number - row * columns);
      prefetch(at + STREAM_AHEAD);
      moved[a] = index + (field.is_float ? load_floats_as_doubles(at) : load<double>(at));
    }
    auto row_sum = [&](int a) ALWAYS_INLINE {
      Doubles sum = splat(field.matrix[a][0]) * moved[0];
      UNROLL for (int k = 1; k < Rank; ++k) sum = sum + splat(field.matrix[a][k]) * moved[k];
      return sum + splat(field.matrix[a][Rank]);
    };
    UNROLL for (int a = 0; a < Rank; ++a) {
      Doubles p = Rows ? row_sum(a) : moved[a];
      if constexpr (Rows > Rank) {
        p = select(differ(row_sum(Rank), zero), p / row_sum(Rank), splat(double(INFINITY)));
      }
      if constexpr (Rows > 0) {
        const Doubles near = round_even(p + p) * half, off = p - near;
        p = select(less_equal(off * off, splat(field.snap * field.snap)), near, p);
      }
      store(positions + a * PITCH + i, p);
    }
  }
}

template <int Rank>
void displace_rank(const Field* field, double* positions) {
  if (field->matrix_rows == 0) return displace_by<Rank, 0>(*field, positions);
  if (field->matrix_rows == Rank) return displace_by<Rank, Rank>(*field, positions);
  displace_by<Rank, Rank + 1>(*field, positions);
}

void displace(const Field* field, double* positions) {
  const int rank = field->rank;
  (rank == 1   ? displace_rank<1>
   : rank == 2 ? displace_rank<2>
               : displace_rank<3>)(field, positions);
}

}  // namespace
