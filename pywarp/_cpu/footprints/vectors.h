// Gives a run's points to the vector kernels first, and those that they doubt to runs.h.
#pragma once

#include "windows.h"

namespace {
namespace footprints {

inline bool can_serve(const Plan& plan, int pass, const Kernels* kernels) {
  if (!kernels->lanes || plan.image_part || plan.values_part || plan.weight_scale != 1)
    return false;
  if (plan.is_wide_integer && plan.has_nodata && !(fabs(plan.nodata[0]) < 0x1p53)) return false;
  if (pass > kScatter) return plan.factor == 1 && !plan.dim[plan.dims - 1].stride[kFill];
  const int weights = plan.address[kWeights] ? plan.format[kWeights] : BOOL;
  if (!(kernels->readable >> plan.format[kImage] & 1)) return false;
  if (weights != BOOL && weights != U8 && weights != F32 && weights != F64) return false;
  // Under negative lobes, floats cannot divide by a coverage that nearly cancels.
  if (plan.weighs && plan.taps > 2 && plan.least_valid < 0.24 && kernels->real_size == 4)
    return false;
  for (int k = kImage; k <= kMask; ++k) {
    i64 span = 0;
    for (const Side& side : plan.side) span += llabs(side.stride[k]) * side.length;
    if (span > INT32_MAX) return false;
  }
  return plan.terms || plan.source == kTabled || plan.rank == 2;
}

inline bool takes_squares(const Plan& plan, int pass, const Kernels* kernels) {
  if (pass != kBlend || !kernels->blend_squares || plan.rank != 2 || !plan.is_linear) return false;
  if (plan.stretches ||
      (plan.address[kWeights] && (plan.address[kMask] || plan.format[kWeights] != BOOL))) {
    return false;
  }
  const Side &down = plan.side[1], &across = plan.side[2];
  for (int k = kImage; k <= kMask; ++k) {
    const int format = plan.format[k] % SWAPPED, size = format == F32                    ? 4
                                                        : format <= U8 || format == BOOL ? 1
                                                                                         : 2;
    if (plan.address[k] && (across.stride[k] != size || down.stride[k] < 3 * OVERREAD))
      return false;
  }
  return down.length > 2 && across.length > 1 && down.length < NEARBY && across.length < NEARBY;
}

inline Vectors vectors_for(const Plan* plan, int pass, const Kernels* kernels) {
  Vectors vectors = {can_serve(*plan, pass, kernels) ? kernels : nullptr,
                     kernels + (kernels->real_size == 4)};
  Footprints& all = vectors.all;
  Layer* layers[] = {&all.image, &all.weights, &all.mask};
  int closest = 2;
  for (int a = 3 - plan->rank; a < 2; ++a) {
    const Side* side = plan->side;
    if (llabs(side[a].stride[kImage]) < llabs(side[closest].stride[kImage])) closest = a;
  }
  for (int a = 0; a < 3; ++a) {
    const Side& side = plan->side[a];
    const int slot = vectors.slot[a] = a == closest ? 2 : a - (a > closest);
    all.taps[slot] = 1, all.has_fill[slot] = side.boundary == kConstant;
    for (int k = kImage; k <= kMask; ++k) {
      layers[k]->format = plan->format[k], layers[k]->stride[slot] = int32_t(side.stride[k]);
    }
  }
  vectors.takes_squares = takes_squares(*plan, pass, kernels);
  all.rank = plan->rank, all.pieces = plan->taps / 2, all.terms = plan->terms;
  all.polynomials = reinterpret_cast<const double*>(plan->address[kPolynomials]);
  all.weighs = plan->weighs, all.votes = pass == kVote, all.sums = plan->sums;
  all.has_nodata = plan->has_nodata, all.nodata = plan->has_nodata ? plan->nodata[0] : NAN;
  all.least_valid = plan->least_valid, all.avoided = NAN;
  if (plan->avoids) {
    char element[8];
    store_bits(element, plan->format[kValues], plan->avoided[0]);
    all.avoided = load_number(element, plan->format[kValues]);
  }
  return vectors;
}

// False if no window fits the image.
INLINE bool fit_windows(const Plan& plan, const Vectors& vectors, Footprints& all) {
  i64 lowest = 0, highest = 0;
  for (int a = 0; a < 3; ++a) {
    const int slot = vectors.slot[a];
    all.last[slot] = int32_t(plan.side[a].length - all.taps[slot]);
    if (all.last[slot] < 0) return false;
    const i64 extent = all.last[slot] * plan.side[a].stride[kImage];
    (extent < 0 ? lowest : highest) += extent;
  }
  // Where only the coverage is wanted, the image is a few zeros with no strides.
  all.reach = plan.address[kValues] ? int32_t(highest - 3 * OVERREAD) : 0;
  return all.reach >= lowest;
}

INLINE void mark_missing(const Plan& plan, const Point& point, int c, int real_size, int count,
                         const Stages& stages) {
  const char* coverage = reinterpret_cast<const char*>(stages.coverage);
  char* mask = channel_of(plan, point, kMissing, c);
  for (i64 k = 0, step = plan.dim[plan.dims - 1].stride[kMissing]; k < count && mask; ++k) {
    mask[k * step] =
        real_size == 4 ? read<float>(coverage + 4 * k) == 0 : read<double>(coverage + 8 * k) == 0;
  }
}

// False if every point is still to be done.
inline bool blend_by_vectors(const Plan& plan, const Vectors& vectors, Run run, Stages& stages) {
  const Kernels* kernels = vectors.kernels;
  const Point point = point_at(plan, run.line, run.column);
  Footprints all = vectors.all;
  Patch patch;
  all.count = int(run.count), all.doubts = stages.doubts;
  if (vectors.takes_squares) {
    patch = patch_of(plan, vectors, matrix_at(plan, point), point, all.count, stages);
    for (int a = 1; a < 3; ++a) all.last[a] = int32_t(plan.side[a].length - 2);
  } else if (!find_windows(plan, vectors, point, run, stages, all) ||
             !fit_windows(plan, vectors, all)) {
    return false;
  }
  all.coverage = point.at[kCoverage] || point.at[kMissing] ? stages.coverage : nullptr;
  memset(stages.doubts, 0, sizeof stages.doubts);
  const i64* steps = plan.dim[plan.dims - 1].stride;
  const bool is_dense = steps[kValues] == kernels->real_size && run.count % MAX_LANES == 0 &&
                        plan.format[kValues] == (kernels->real_size == 4 ? F32 : F64);
  for (int c = 0; c < point.channels; ++c) {
    auto at = [&](Operand operand) { return channel_of(plan, point, operand, c); };
    all.image.data = at(kImage), all.weights.data = at(kWeights), all.mask.data = at(kMask);
    all.blank = load_number(at(kFill), plan.format[kFill]);
    const bool is_inexact = plan.is_integer_result && !(fabs(all.blank) < 0x1p53);
    if (is_inexact ||
        (plan.sums && !plan.weighs && all.blank != 0)) {  // not what the outside gives
      all.has_fill[0] = all.has_fill[1] = all.has_fill[2] = false;
      if (plan.weighs) return false;
    }
    all.values = is_dense ? static_cast<void*>(at(kValues)) : stages.values;
    vectors.takes_squares ? kernels->blend_squares(&all, &patch) : kernels->blend_footprints(&all);
    auto write_out = [&](Operand operand, double* reals) {
      if (!at(operand)) return;
      move_reals(kernels, at(operand), steps[operand], plan.format[operand], run.count,
                 reinterpret_cast<char*>(reals), true);
    };
    if (!is_dense) write_out(kValues, stages.values);
    write_out(kCoverage, stages.coverage);
    mark_missing(plan, point, c, kernels->real_size, all.count, stages);
  }
  return true;
}

// False if the whole run is still to be done. A join never works in place.
inline bool change_by_vectors(const Plan& plan, int pass, const Vectors& vectors, Run run,
                              Stages& stages) {
  const Kernels* kernels = vectors.kernels;
  const Footprints& all = vectors.all;
  const Point point = point_at(plan, run.line, run.column);
  const int count = int(run.count), size = kernels->real_size;
  Elements elements = {ElementPass(pass - kSplit),
                       count,
                       all.has_nodata,
                       all.sums,
                       stages.values,
                       stages.coverage,
                       stages.coords[0],
                       all.nodata,
                       all.least_valid,
                       0,
                       all.avoided};
  for (int c = 0; c < point.channels; ++c) {
    auto move = [&](Operand operand, void* reals, bool stores) {
      char* data = channel_of(plan, point, operand, c);
      if (data) {
        move_reals(kernels, data, plan.dim[plan.dims - 1].stride[operand], plan.format[operand],
                   count, static_cast<char*>(reals), stores);
      }
      if (!stores)
        memset(static_cast<char*>(reals) + (data ? count * size : 0), 0,
               (MAX_LANES + (data ? 0 : count)) * size);
      return data;
    };
    move(kImage, elements.values, false);
    if (!move(kWeights, elements.weights, false)) {
      for (int i = 0; i < count; ++i) set_real(vectors, stages.coverage, i, 1);
    }
    if (pass == kJoin && !point.at[kMask]) {
      elements.shares = elements.weights;
    } else if (pass <= kJoin) {
      move(kMask, elements.shares, false);
    }
    if (pass == kJoin)
      elements.blank = load_number(channel_of(plan, point, kFill, c), plan.format[kFill]);
    if (plan.is_integer_result && !(fabs(elements.blank) < 0x1p53)) return false;
    if (!kernels->change_elements(&elements)) return false;
    move(kValues, elements.values, true), move(kCoverage, elements.weights, true);
    if (pass == kSplit) move(kMissing, elements.shares, true);
    if (pass == kJoin) mark_missing(plan, point, c, size, count, stages);
  }
  return true;
}

inline void change_run(const Plan* plan, int pass, const Vectors* vectors, Run run, char* scratch) {
  Stages& stages = *reinterpret_cast<Stages*>(scratch);
  if (vectors->kernels && change_by_vectors(*plan, pass, *vectors, run, stages)) return;
  change_plainly(*plan, pass, run);
}

// `scratch` holds Stages, and then a Tally. A run is a BLOCK at most. Returns whether the vector
// kernels took part.
inline bool gather_runs(const Plan* plan, int pass, const Vectors* vectors, Run run, i64 lines,
                        char* scratch) {
  Stages& stages = *reinterpret_cast<Stages*>(scratch);
  Tally tally(*plan, scratch + sizeof(Stages));
  bool has_any = false;
  stages.tabled_taps = 0, stages.matrix = nullptr, stages.rigid.is_stretched = false;
  for (; lines--; ++run.line) {
    const bool has_some = vectors->kernels && blend_by_vectors(*plan, *vectors, run, stages);
    const Run rest = {run.line, run.column, run.count, has_some ? stages.doubts : nullptr};
    u64 doubts = !has_some;
    for (int k = 0; k < BLOCK / 64 && has_some; ++k) doubts |= stages.doubts[k];
    if (doubts) pass == kVote ? vote_run(*plan, rest, tally) : blend_run(*plan, rest);
    has_any |= has_some;
  }
  return has_any;
}

}  // namespace footprints
}  // namespace
