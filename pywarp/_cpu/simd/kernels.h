// The table of vector kernels that the Cython passes call, once per instruction set and precision.
// "Reals" are floats or doubles, as the table says. No pointer needs any alignment.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum Item { I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, SWAPPED = 16 };

enum {
  MAX_LANES = 16,
  MAX_TAPS = 6,
  BLOCK = 512,  // points located at once: their offsets and linear weights fill half of a 32 KB L1
  PITCH = BLOCK + MAX_LANES,  // between a block's arrays, which last vectors may run on into
  OVERREAD = 16,              // bytes that `gather` may read beyond a pixel
};

// Output i sums weight[p] times element index[p] - origin, for p from begin[i] to begin[i + 1].
struct Sparse {
  const int64_t* begin;
  const int64_t* index;
  const void* weight;
  int64_t origin;
  int64_t count;
};

enum Rounding { ROUND_DOWN, TIES_UP, TIES_EVEN };
enum LineKind { LISTED, GRID, AFFINE, PROJECTIVE };

// The positions of consecutive points on one axis.
struct Line {
  int kind;
  int is_float;        // of `values`; else they are doubles
  const char* values;  // LISTED as they are; GRID as (value + 1) * step + shift
  double first;        // AFFINE: point j is at (origin + step * (first + j)) + shift
  double origin, step, shift;
  double divisor_origin, divisor_step, divisor_shift;  // PROJECTIVE divides by a second such line
  double snap;
};

// What `locate` finds for one axis. A point is inside if lowest <= its pixel <= highest.
struct Located {
  int rounding;
  double lowest, highest;
  int32_t* start;  // pixel - lowest, for a point inside
  void* rest;      // reals: 1 - fraction, with the fraction PITCH further on
  int32_t* outside;
};

// A window of taps at each point. Axis 2 is the one with the least stride; axes 0 and 1 may be
// absent, with one tap and no weights.
struct Stencil {
  int64_t count;
  const int64_t* offset;  // in bytes; valid, like the weights, up to a whole vector
  const void* weight[3];  // reals, [tap][PITCH]
  int64_t stride[3];
  int taps[3];
};

struct Kernels {
  int real_size;
  int lanes;          // 0 if there are no vector kernels, and the rest is null
  uint32_t readable;  // bit `item` is set for what `filter` and `gather` take

  // These return how many leading elements they did, and touch no others.
  int64_t (*load)(int item, const char* source, int64_t n, void* reals);
  int64_t (*store)(int item, const void* reals, int64_t n, char* target);
  int64_t (*transpose)(char* const* rows, int count, int64_t n, void* columns);
  int64_t (*untranspose)(const void* columns, char* const* rows, int count, int64_t n);
  int64_t (*add_products)(const void* gy, const void* y, int64_t n, double* sums);

  // `filter` needs rows of n >= lanes elements. `spread` does their whole vectors.
  void (*filter)(const Sparse* taps, int item, const char* source, int64_t source_stride,
                 char* target, int64_t target_stride, int64_t n);
  void (*spread)(const Sparse* taps, const char* source, int64_t source_stride, char* target,
                 int64_t target_stride, int64_t n);

  // These read and write whole vectors of points. `locate` returns how many are outside.
  int (*locate)(const Line* line, int n, const Located* found);
  void (*weigh)(const void* rest, int n, const double* polynomials, int taps, int terms,
                void* weights);
  int64_t (*offsets)(int32_t* const* start, const int64_t* stride, int rank, int n,
                     int64_t* offset);
  void (*gather)(const Stencil* stencil, int item, int channels, const char* image, char* values);
  void (*scatter)(const Stencil* stencil, int channels, const void* values, char* image,
                  int64_t band_start, int64_t band_stop);
};

// Each fills kernels[0] for floats and kernels[1] for doubles.
void pywarp_avx2(Kernels* kernels);
void pywarp_avx512(Kernels* kernels);
void pywarp_neon(Kernels* kernels);
