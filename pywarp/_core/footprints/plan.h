// A pass of the footprints engine, as _engines/plans.py fills it in.
//
// The files of this folder hold what happens at one point. Both back ends compile them, in the
// order plan, positions, shapes, taps, blend, vote, passes. A back end first defines i64, u64, u32,
// INLINE, OUTLINE, kMostLine, Any, and these:
//  - load_number, store_number, load_bits, store_bits and convert_bits, in formats of its own;
//  - read<T>, of a native element, and add_to, by which a scatter adds;
//  - times, a product that is never fused with a sum; not_a_number and infinity;
//  - borrow, which gives memory or null, and give_back.

namespace footprints {

constexpr int kArrays = 11;
constexpr int kAddresses = 21;  // those, the polynomials, and three tables for each axis
constexpr int kMostDims = 35;   // a result's 32 axes, its groups of channels, and two of padding
constexpr int kGroup = 8;       // channels that share the working out of a footprint

enum Operand { kImage, kWeights, kMask, kValues, kCoverage, kMissing, kFill, kMatrix, kCoords };
enum { kPolynomials = kArrays, kTables };
enum Boundary { kConstant, kEdge, kSymmetric, kReflect, kWrap };
enum Source { kListed, kField, kMapped, kTabled };  // of the positions; the last has taps instead
enum Pass { kBlend, kVote, kScatter, kSplit, kJoin, kMultiply, kDivide, kKeep };

struct Extent {
  i64 length;
  i64 stride[kArrays];
};

// A spatial axis of the image. There are always three; those before the real ones have length 1.
struct Side {
  i64 length;
  i64 period;     // 0 unless the boundary repeats
  i64 stride[3];  // of the image, the weights and the mask
  i64 boundary;
};

struct Plan {
  Extent dim[kMostDims];  // the groups of channels first, and the axes of the points last
  Extent channel;
  Side side[3];
  u64 address[kAddresses];  // 0 if absent, and its strides are then 0
  i64 matrix_stride[2];
  i64 owners;  // in a scatter, how many of the leading dimensions have pixels of their own
  i64 labels;  // the most that a tally holds, a power of two
  u64 sign;    // of the image's elements: the sign bit if any, and the bits of infinity if any
  u64 infinite;
  u64 nodata_bits;  // as the image holds it
  u64 avoided[3];   // the same in an integer result; then what stands for it from below and above
  double nodata[2];
  double least_valid;
  double weight_scale;  // a power of two
  double largest;       // of a floating result, or infinity
  double factor;        // by which a split scales the values, and a join scales them back
  int format[kArrays];
  int dims;
  int rank;
  int source;
  int matrix_rows;
  int taps;
  int terms;  // 0 for "area" and "sum"
  int is_linear;
  int is_halfway;
  int stretches;
  int sums;
  int weighs;  // pixels and outputs may be missing
  int has_nodata;
  int avoids;
  int is_bool;
  int is_wide_integer;  // a double may not hold it
  int is_integer_result;
  int fills_undefined;  // as an integer result always does
  int image_part;       // the bytes from a real part to its imaginary one, or 0
  int values_part;
};

// One output, or a group of its channels.
struct Point {
  char* at[kArrays];
  i64 index[3];
  int channels;
};

// A line is an index of all dimensions but the last.
INLINE Point point_at(const Plan& plan, i64 line, i64 column) {
  Point point;
  for (int k = 0; k < kArrays; ++k) point.at[k] = reinterpret_cast<char*>(plan.address[k]);
  i64 index = column;
  for (int d = plan.dims - 1; d >= 0; --d) {
    const Extent& dim = plan.dim[d];
    if (d < plan.dims - 1) {
      const i64 rest = dim.length == 1 ? line : line < dim.length ? 0 : line / dim.length;
      index = line - rest * dim.length, line = rest;
    }
    if (d >= plan.dims - 3) point.index[d + 3 - plan.dims] = index;
    for (int k = 0; k < kArrays && index; ++k) point.at[k] += index * dim.stride[k];
  }
  const i64 left = plan.channel.length - index * kGroup;
  point.channels = int(left < kGroup ? left : kGroup);
  return point;
}

INLINE void step_on(const Plan& plan, Point& point, i64 columns = 1) {
  for (int k = 0; k < kArrays; ++k) point.at[k] += columns * plan.dim[plan.dims - 1].stride[k];
  point.index[2] += columns;
}

INLINE char* channel_of(const Plan& plan, const Point& point, Operand operand, int c) {
  return point.at[operand] + c * plan.channel.stride[operand];
}

INLINE double lesser(double a, double b) { return a < b ? a : b; }
INLINE double greater(double a, double b) { return a > b ? a : b; }
INLINE double between(double a, double low, double high) { return lesser(greater(a, low), high); }
INLINE bool is_number(double a) { return fabs(a) < infinity(); }
INLINE i64 rounded_down(double a) { return i64(a) - (double(i64(a)) > a); }
INLINE i64 rounded_up(double a) { return i64(a) + (double(i64(a)) < a); }

}  // namespace footprints
