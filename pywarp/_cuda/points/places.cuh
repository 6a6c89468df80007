// From a position to the pixel and fraction at which it lies, under any boundary.

// As in _core/boundaries.py and _core/specs.py.
enum Boundary { kConstant, kEdge, kSymmetric, kReflect, kWrap };
enum PositionMap { kUnmapped, kMirrored, kFolded, kShortWrap, kCut };
enum Ties { kUp, kFromZero, kEven, kSummed };  // the last is floor(position + 0.5), as rounded

constexpr int kMostTaps = 6;
constexpr int kTailReach = 48;  // as in _core/splines.py
constexpr int kTailPixels = 3;
constexpr int kFar = 64;  // under "constant" and "edge" nothing changes further out

struct ImageAxis {
  i64 length;
  i64 stride;
  i64 period;  // of the boundaries that repeat
  u64 starts;  // how many windows of taps fit inside, less the margins
  int order;   // of the derivative
  int boundary;
  int position_map;
  int margin;  // starts at each end that do not count as inside, since a position may not be
  int tail;    // where a spline's tail lies in the table, or 0
};

// Where the columns of _core.methods.polynomials lie in their table.
struct Polynomials {
  int start;
  int terms;
};

struct Sampling {
  ImageAxis axis[3];
  Polynomials of_order[3];
  double snap;
  int rank;
  int taps;
  int ties;
  int is_spline;
  int is_halfway;
  int is_derivative;
  int is_centred;  // it takes derivatives, whose weights sum to zero
};

// What a kernel knows when it is compiled. With a Rank and Taps, every loop unrolls, the stencil
// stays in registers, and an int holds any index and any stride between pixels or points. With
// zeros, it reads them from the plan.
template <class PixelType, class RealType, int Rank, int Taps>
struct Variant {
  using Pixel = PixelType;
  using Real = RealType;
  using Index = Either<Rank != 0, int, i64>;
  static constexpr bool kIsUnrolled = Rank != 0;
  static constexpr int kAxes = Rank ? Rank : 3;
  static constexpr int kTaps = Taps;
  static constexpr int kSlots = Taps ? Taps : kMostTaps;

  static INLINE int rank(const Sampling& rule) { return Rank ? Rank : rule.rank; }
  static INLINE int taps(const Sampling& rule) { return Taps ? Taps : rule.taps; }
  // An axis beyond the rank has one tap of weight 1, so that one loop nest serves every rank.
  static INLINE int taps(const Sampling& rule, int a) { return a < rank(rule) ? taps(rule) : 1; }
};

INLINE bool is_defined(const ImageAxis& axis, double position) {
  if (axis.position_map == kCut) return position >= 0 && position <= double(axis.length - 1);
  return axis.boundary <= kEdge ? position == position : is_finite(position);
}

// An equivalent position within one period of the image. fmod is exact.
INLINE double brought_near(const ImageAxis& axis, double position) {
  if (axis.boundary <= kEdge) return clamped<double>(position, -kFar, axis.length + kFar);
  const double length = double(axis.length);
  const bool is_short = axis.position_map == kShortWrap;
  if (position >= 0 && position <= length - 1) return position;
  const double period = is_short ? length - (length > 1) : double(axis.period);
  const bool is_before = position < 0;
  if (!(fabs(position) < period)) position = fmod(position, period);
  if (axis.position_map < kFolded) return position;
  const double rest = fabs(position);
  if (is_short || axis.boundary == kWrap) return is_before ? period - rest : rest;
  if (axis.boundary == kReflect) return rest >= length - is_before ? period - rest : rest;
  if (is_before) return rest > length ? period - rest : rest - 1;
  return rest >= length ? period - 1 - rest : rest;
}

// The pixel that an index near the image stands for. Under "constant" that is only safe to read.
template <class Index>
INLINE Index folded(const ImageAxis& axis, Index index) {
  const Index length = Index(axis.length), period = Index(axis.period);
  if (axis.boundary <= kEdge) return clamped<Index>(index, 0, length - 1);
#pragma unroll 1
  while (index < 0) index += period;
#pragma unroll 1
  while (index >= period) index -= period;
  return index < length ? index : period - index - (axis.boundary == kSymmetric);
}

INLINE double nearest_pixel(const Sampling& rule, const ImageAxis& axis, double position) {
  if (rule.ties == kFromZero) return round(position);
  if (rule.ties == kSummed) return floor(position + 0.5);
  if (rule.ties == kUp) return floor(position) + (position >= floor(position) + 0.5);
  if (axis.position_map == kMirrored &&
      axis.boundary == kSymmetric) {  // the only mirror that changes which pixels are even
    if (position < -0.5) position = -1 - position;
    if (position > double(axis.length) - 0.5) position = double(axis.period - 1) - position;
    if (position < -0.5) position = -1 - position;
  }
  return rint(position);
}

template <class V>
struct Place {
  typename V::Index first;  // the first tap's index, before the boundary applies
  typename V::Real fraction;
  typename V::Real complement;  // 1 - fraction, rounded apart so that no tiny weight is lost
  bool is_interior;  // else the rest holds only for a position near the image, and for no tie
};

// A position within `snap` of an integer is that integer.
template <class V>
INLINE Place<V> place_of(const Sampling& rule, const ImageAxis& axis, double position,
                         double snap) {
  using Real = typename V::Real;
  using Index = typename V::Index;
  // Adding this leaves the integer in the low bits, several times faster than a conversion.
  constexpr double kRounder = 0x1.8p52;
  const int taps = V::taps(rule);
  const double sum = __dadd_rd(position + snap, kRounder), whole = sum - kRounder;
  const double fraction = position - whole;
  u64 first = u64(__double_as_longlong(sum)) - u64(__double_as_longlong(kRounder));
  if (taps == 1) {
    first += fraction > 0.5;
    return {Index(first), 0, 1, first - axis.margin < axis.starts && fraction != 0.5};
  }
  first -= (taps - 1) / 2;
  const bool is_whole = fraction <= snap;
  return {Index(first), is_whole ? 0 : narrowed<Real>(fraction),
          sizeof(Real) == 8 && is_whole ? 1 : narrowed<Real>(whole + 1 - position),
          first < axis.starts};
}

template <class V>
struct Places {
  Place<V> on[3];
  bool are_interior = true;
  bool are_defined = true;

  INLINE Places(const Sampling& rule, const double (&position)[3], double snap) {
#pragma unroll
    for (int a = 0; a < V::rank(rule); ++a) {
      on[a] = place_of<V>(rule, rule.axis[a], position[a], snap);
      are_interior &= on[a].is_interior;
    }
    if (are_interior) return;
#pragma unroll
    for (int a = 0; a < V::rank(rule); ++a) {
      are_defined &= is_defined(rule.axis[a], position[a]);
      if (on[a].is_interior || !are_defined) continue;
      double near = brought_near(rule.axis[a], position[a]);
      if (V::taps(rule) == 1) near = nearest_pixel(rule, rule.axis[a], near);
      on[a] = place_of<V>(rule, rule.axis[a], near, snap);
    }
  }
};
