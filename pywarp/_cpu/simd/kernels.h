// The table of vector kernels that the Cython passes call, once per instruction set and precision.
// "Reals" are floats or doubles, as the table says. No pointer needs any alignment.
#pragma once

#if defined(_MSC_VER) && !defined(__clang__) && _MSC_VER < 1930
#error "pywarp needs Visual Studio 2022 or later. Older ones fuse multiply-adds, which moves ties."
#endif

#include <stddef.h>
#include <stdint.h>

enum Format { I8, U8, I16, U16, I32, U32, I64, U64, F16, F32, F64, BOOL, SWAPPED = 16 };
enum { HALVES_AWAY = 32 };  // in the format of a target; no kernel is given one that has it

enum {
  MAX_LANES = 16,
  MAX_TAPS = 6,
  BLOCK = 1024,  // points located at once; with fewer, the cost of starting a block shows
  PITCH = BLOCK + MAX_LANES,  // between a block's arrays, which last vectors may run on into
  NEARBY = 1 << 18,           // pixels; half of what a fixed-point position can hold
  OVERREAD = 16,              // bytes that `gather` may read beyond a pixel
  STREAM_AHEAD = 2048,        // bytes to prefetch; the hardware's own prefetch stops at each page
  FRACTION_BITS = 6,          // of a filtered byte in 16 bits, which leaves room for its overshoot
  PIXEL_ROWS = 16,            // four vectors of the widest kind, with a row in each 128-bit lane
  MOST_PIXEL_TAPS = 64,       // whose rounded weights then err by a quarter of a level at worst
  PIXEL_ROW_BYTES = 8192 + 64 * 5,  // an odd number of cache lines
  WINDOW_ROWS = 4,      // that share one reading of a term, and leave registers for their addresses
  BYTE_PAIR_BITS = 14,  // of a weight's fraction in 16 bits, which leaves room for its overshoot
  CHUNK = 256,          // points whose sums stay in L1 while their taps go by
  WIDEST_WINDOW = 64,
  MOST_FLOAT32_TERMS = 432,  // as in _core/backend.py
};

// Output i sums weight[p] times element index[p] - origin, for p from begin[i] to begin[i + 1].
struct Sparse {
  const int64_t* begin;
  const int64_t* index;
  const void* weight;
  int64_t origin;
  int64_t count;
};

// Output i sums `pairs` pairs of int16 weights, with `bits` of fraction, times the elements from
// first[i] - origin on.
struct FixedTaps {
  const int64_t* first;
  const int16_t* weight;
  int64_t origin, count;
  int pairs, bits;
};

// Taps along a row. Vector v of the outputs sums terms begin[v] to begin[v + 1].
//  - OF_REALS: a term reads a vector at offset[t], and holds the order of its words, then weights.
//  - OF_BYTE_PAIRS: it reads likewise. Byte 1 of each word of its order, less 0x80, is the word to
//    put there. The order then pairs the bytes of each lane as 16-bit integers, for their weights.
//  - OF_BYTES: it reads 16 bytes for each 128-bit lane, at offset[t * lanes + lane], and holds only
//    the order in which to copy them.
enum WindowKind { OF_REALS, OF_BYTE_PAIRS, OF_BYTES };
struct Windows {
  WindowKind kind;
  const int32_t *begin, *offset;  // offsets are in elements, and the rows at hand begin at `origin`
  const char* terms;
  int64_t origin, n;  // it writes `n` elements
};

// Output i lies at (origin + i * step) / unit, all whole numbers. It has `width` taps, an even
// number, from the first that is less than reach / unit away. A tap's distance times `inverse` goes
// into a kernel of `pieces` polynomials, laid out as _core.methods.polynomials has them. With one
// piece, the kernel is a triangle that is cut off at `most`. The weights are then normalised.
struct LineTaps {
  double origin, step, unit, reach, inverse, most;
  const double* polynomials;
  int pieces, terms, width;
  int64_t n;
};

// The rows that a filter reads and writes, of `n` adjacent elements each.
struct Rows {
  const char* source;
  char* target;
  int64_t source_stride, target_stride, n;
  int source_format, target_format;
  int64_t new_rows;  // if not 0, outputs share most of their rows, and each adds about so many
};

// Rows of memory that will be wanted soon. They need not be valid.
struct Region {
  const char* row;
  int64_t row_bytes, stride, rows;
};

// Kernels that work within the cache prefetch these as they go, so that memory is never idle.
struct Ahead {
  const char *at, *end;  // what is left of the present row; both null when all is done
  Region regions[2];
};

// A slope takes each tap less the output's first, so that a constant background adds nothing.
enum BoxPass { BOX_VALUES, BOX_SLOPES, BOX_ADJOINT };

// Outputs that each sum the products of their row's taps and their column's. Indices are in bytes.
struct Box {
  Sparse down, across;
  char *panel, *tile;  // the tile is reals, [row][column][channel]
  int64_t channels;    // adjacent in the panel
  BoxPass pass;
  bool adds;  // to what the tile holds
};

// Step 2 or 3 of System in _core/splines.py, on adjacent lines whose elements are `pitch` apart.
enum { SCALE, PULL, BELOW, ABOVE = 4, CYCLIC = 6, FACTORS = 8 };
struct Sweep {
  char* data;
  int64_t pitch, length;
  const double* factors;
  int64_t rows;
  int width, up, rows_ahead;  // the last is how far to prefetch
};

enum Rounding { ROUND_DOWN, TIES_UP, TIES_AWAY, TIES_EVEN };
enum PatchKind { LISTED, GRID, FIELD, AFFINE, PROJECTIVE };  // most kernels need a FIELD listed

// The positions of a block's points, in rows. Listed ones are a single row. Under a matrix, column
// j of row r is at ((down * (top + r + lead[0]) + origin) + step * (left + j + lead[1])) + shift,
// which PROJECTIVE divides by the same sum at index `rank`.
struct Patch {
  int kind, rows, columns;
  int is_float;             // of `values`; else they are doubles
  int is_rough;             // LISTED, but it may be taken as a GRID, and so as accurately
  const char* values[3];    // LISTED as they are; GRID as (value + 1) * step + shift
  const char* next_values;  // of a grid, to prefetch; it need not be valid
  double top, left, lead[2];
  double down[4], origin[4], step[4], shift[4];
  double window[3];  // under a matrix, where the image at hand begins; it is taken off last
  double snap;       // or 0, as in Positions of _core/specs.py
};

// A block's indices plus a field, taken through the first `matrix_rows` of a matrix. A row gives
// ((m0 * u0 + m1 * u1) + m2 * u2) + m3, and one beyond the rank divides.
struct Field {
  int rank, count, columns, is_float, matrix_rows;
  const char* values[3];  // as those of a LISTED patch
  double first[3];        // the first point's index
  double matrix[4][4], snap;
};

// The windows that fit in an image.
struct Frame {
  int rank, rounding;
  int is_small;     // every offset fits 32 bits
  int32_t before;   // a window starts this far before the pixel that its position is in
  int32_t last[3];  // start; negative if the axis is shorter than a window
  int64_t stride[3];
};

// An offset counts the nearest start that is inside, or 0 if there is none. Where `start` is
// outside, it and `rest` hold only if it is within NEARBY of 0.
struct Located {
  int64_t offset[PITCH];
  double rest[3][2 * PITCH];  // reals: 1 - fraction, with the fraction PITCH further on
  int32_t start[3][PITCH];
  int32_t lowest[3], highest[3];  // bounds on the starts
};

// A window of taps at each point. Axis 2 is the one with the least stride; axes 0 and 1 may be
// absent, with one tap and no weights.
struct Stencil {
  int64_t count;
  const int64_t* offset;  // in bytes; valid, like the weights, up to a whole vector
  const void* weight[3];  // reals, [tap][PITCH]
  const void* centre;     // null, or reals to take from each tap, [channel][PITCH]
  int64_t stride[3];
  int taps[3];
  int64_t reach;  // from a larger offset, nothing beyond the window may be read
  const char *next_image, *next_values;  // to prefetch from; they need not be valid
};

enum Boundary { CONSTANT, EDGE, SYMMETRIC, REFLECT, WRAP };

// A 2-D image whose pixels are adjacent within each row, and the values of the same type.
struct Plane {
  const char* image;
  int format, channels, pixel_bytes;
  Boundary boundary[2];
  char fill[16];  // a pixel
  int rounds_away;
  int64_t values_pitch;
  int64_t ahead;  // bytes from a window to one that will be wanted soon
};

// A float32 plane or volume of lengths from 2 to NEARBY, under CONSTANT or EDGE, whose offsets fit
// 32 bits.
struct Lattice {
  const char* image;
  int axes[3];      // as many as it has, by falling stride; the last is adjacent in memory
  int has_fill[3];  // else the edge goes on
  float fill;
  int64_t ahead;     // as in a Plane
  const char* gy;    // null, or floats as the results are
  char* results[3];  // a float to a point, up to a whole step: the values, or else gy times the
                     // slope on each of `axes`
  bool adds;         // the slopes, to those that are there
};

// An array whose offsets fit 32 bits, on the axes of a Stencil. `data` is null if it is absent.
struct Layer {
  const char* data;
  int format;
  int32_t stride[3];
};

// How a window's taps are weighed. The last three are then normalised.
//  - GIVEN: by `weight`, as in a Stencil; or on an axis that `is_level`, by one real for each tap.
//  - STRETCHED, SLANTED: by the kernel at B times a tap's offset from the centre. `shape` holds B,
//    row by row, which for the first is diagonal.
//  - POLYGON: by the overlap with a quadrilateral. `shape` holds the corners' places from the
//  centre
//    on axis 1, then on axis 2, and then its area. Tap k spans from k to k + 1.
enum WindowShape { GIVEN, STRETCHED, SLANTED, POLYGON };

// One channel at some points, each with a window of its own in which pixels may be missing.
struct Footprints {
  int count, rank, taps[3];  // the axes are those of a Stencil, and the arrays padded likewise
  const int32_t* start[3];
  int32_t last[3];  // start, and not negative
  int has_fill[3];
  WindowShape kind;
  const void* weight[3];
  int is_level[3];
  const void* centre[3];  // reals; with `lead` added, from the window's start
  double lead[3];
  const void* shape;  // reals, [9][PITCH]; if it `is_rigid`, only the first MAX_LANES, all alike
  int is_rigid;
  const double* polynomials;  // as in LineTaps; null for a triangle
  int pieces, terms;
  void* room;                  // for WIDEST_WINDOW * CHUNK reals
  Layer image, weights, mask;  // the weights are U8, BOOL, F32 or F64
  int32_t reach;               // the last offset at which 3 * OVERREAD is safe; some window has it
  int weighs, has_nodata, votes, sums;
  double nodata, least_valid, blank;  // the first is NaN if there is none
  double avoided;                     // a value that the result may not round to, or NaN
  void *values, *coverage;            // reals
  uint64_t* doubts;                   // a bit is set for each point at which those may be wrong
};

// An elementwise pass of _core/footprints/blend.h, in place on whole vectors of reals.
enum ElementPass { SPLIT, JOIN, MULTIPLY, DIVIDE, KEEP };
struct Elements {
  ElementPass pass;
  int count, has_nodata, sums;
  void *values, *weights,
      *shares;  // the last comes as the mask or f(w > 0), and a split gives w > 0
  double nodata, least_valid, blank, avoided;  // as in Footprints
};

enum DirectWays { SAMPLED = 1, BY_STEPPING = 2, BY_CLAMPING = 4 };

// One plane of F32, U8, U16 or I16, whose pixels are adjacent, as those of its values are. With one
// tap, any elements of those sizes are copied, and `fill` begins with the bytes of one.
struct Tiles {
  const char* image;
  const double* polynomials;  // with four terms for four taps; two taps are linear
  int64_t pitch, values_pitch;
  int format, taps, terms;
  int length[2];  // under NEARBY
  int pads[2];    // beyond the axis lies just the fill
  float fill;
};
enum TileOutcome {
  TILED,
  AT_AN_EDGE,  // of an axis that does not pad; nothing was written
  UNSUITED,    // the map is too steep or too far away, a NaN is in doubt, or nearest met a tie
};
// On each axis, a step across and a step down may add up to less than this. Three of each then keep
// a tile's windows within seven pixels.
constexpr double MOST_TILE_STEPS = 1.999;

struct Kernels {
  int real_size;
  int lanes;          // 0 if there are no vector kernels, and the rest is null
  uint32_t readable;  // bit `format` is set for what `transpose`, `filter` and `gather` take

  // These return how many leading elements they did, and touch no others.
  int64_t (*load)(int format, const char* source, int64_t n, void* reals);
  int64_t (*store)(int format, const void* reals, int64_t n, char* target);
  int64_t (*add_products)(const void* gy, const void* y, int64_t n, int64_t width, double* sums);
  int64_t (*sweep)(const Sweep* sweep, int64_t n);

  // These need rows of 16 bytes or more. Each column is `count` reals, `pitch` from the next.
  void (*transpose)(char* const* rows, int format, int count, int64_t n, void* columns,
                    int64_t pitch, Ahead* ahead);
  void (*untranspose)(const void* columns, int64_t pitch, char* const* rows, int count, int64_t n,
                      Ahead* ahead);

  // `filter` needs rows of a vector or more. It writes reals; or, from four vectors of floats or
  // more, U8, U16, I16 or F16. `filter_bytes` needs two vectors of bytes, and writes floats, or I16
  // with FRACTION_BITS. `filter_pixels` goes along `count` rows of the latter, in a scratch of
  // PIXEL_ROWS, to `n` pixels of 3 or 4 bytes; its windows start at even pixels.
  // `spread` does the whole vectors of its rows.
  void (*filter)(const Sparse* taps, const Rows* rows, Ahead* ahead);
  // Takes each tap less the output's centre, if it has one and that is finite. Writes reals.
  void (*filter_centred)(const Sparse* taps, const int64_t* centre, const uint8_t* has_centre,
                         const Rows* rows);
  void (*filter_bytes)(const FixedTaps* taps, const Rows* rows);
  void (*filter_pixels)(const FixedTaps* taps, const Rows* rows, int count, int channels);
  // Writes reals to WINDOW_ROWS rows. These two read only within the whole of each source row.
  void (*filter_along)(const Windows* windows, int format, const char* const* sources,
                       char* const* targets, Ahead* ahead);
  void (*pick_along)(const Windows* windows, const char* source, char* target);
  // Between reals, in whole vectors of floats. False if a result is not finite, and so may be
  // wrong.
  bool (*filter_line)(const LineTaps* taps, const void* source, void* target);
  // The means of 2 by 2 pixels of 1, 2 or 4 bytes, in `count` rows of a vector or more.
  void (*halve)(const Rows* rows, int64_t count, int channels);
  void (*spread)(const Sparse* taps, const char* source, int64_t source_stride, char* target,
                 int64_t target_stride, int64_t n);

  // For whole vectors of channels, in a panel of reals. The adjoint adds to the panel.
  void (*resample_box)(const Box* box, Ahead* ahead);

  // These read and write whole vectors of points.
  void (*displace)(const Field* field, double* positions);  // as [axis][PITCH]
  void (*locate)(const Frame* frame, const Patch* patch, Located* found);
  void (*weigh)(const void* rest, int n, const double* polynomials, int taps, int terms,
                int is_halfway, void* weights);
  int (*list_outside)(const int32_t* start, int n, int32_t low, int32_t high, int32_t* outside);
  // Moves the weights of windows into the image, under CONSTANT or EDGE. `last` is from 0 to
  // NEARBY, and it leaves alone the starts that are not within NEARBY of 0.
  void (*fold)(const int32_t* start, int n, int32_t last, int taps, Boundary boundary, double total,
               void* weights);
  // Locates and gathers at once. Returns the DirectWays that it took, or 0 if it has no kernel for
  // that or a point is wild. For a patch of no rows it only says whether it has one.
  int (*direct)(const Frame* frame, const Patch* patch, const Plane* plane, char* values);
  // Under an affine matrix, at most 256 by 256 points. Null unless the instruction set is AVX-512.
  int (*sample_tiles)(const Patch* patch, const Tiles* tiles, char* values);
  // Linear, for floats. A FIELD must be of floats, with no matrix. False if a point is wild or a
  // result is not finite, and so may be wrong.
  bool (*sample_cells)(const Frame* frame, const Patch* patch, const Field* field,
                       const Lattice* lattice);
  void (*blend_footprints)(const Footprints* footprints);
  // The same for two taps on two axes shorter than NEARBY, at a patch's doubles. Each array's rows
  // are adjacent elements, 3 * OVERREAD bytes or more apart; the weights or else the mask may be
  // BOOL.
  void (*blend_squares)(const Footprints* footprints, const Patch* patch);
  bool (*change_elements)(const Elements* elements);  // false if a join's results may be wrong
  void (*gather)(const Stencil* stencil, int format, int channels, const char* image, char* values);
  // The slope of one channel on each of the stencil's axes, as reals [axis][PITCH]. False if it has
  // no kernel for that, or meets a value that is not finite. Two taps need no centre, and four do.
  bool (*gather_slopes)(const Stencil* stencil, const Stencil* slopes, int format,
                        const char* image, void* values);
  void (*scatter)(const Stencil* stencil, int channels, const void* values, char* image,
                  int64_t band_start, int64_t band_stop);  // 0 and INT64_MAX spare the checks
};

// Each fills kernels[0] for floats and kernels[1] for doubles.
typedef void Filler(Kernels* kernels);
Filler pywarp_avx2_fill_rows, pywarp_avx2_fill_points, pywarp_avx2_fill_cells,
    pywarp_avx2_fill_footprints;
Filler pywarp_avx512_fill_rows, pywarp_avx512_fill_points, pywarp_avx512_fill_cells,
    pywarp_avx512_fill_footprints, pywarp_avx512_fill_tiles;
Filler pywarp_neon_fill_rows, pywarp_neon_fill_points, pywarp_neon_fill_cells,
    pywarp_neon_fill_footprints;
