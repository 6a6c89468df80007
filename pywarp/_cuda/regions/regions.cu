// The regions engine: roi_warping and roi_align, their adjoints and their box gradients.
// A thread takes one bin of one box, for several channels that share its taps.

#include "common/indexing.cuh"
#include "common/elements.cuh"
#include "common/sums.cuh"

constexpr int kChannelsAtOnce = 8;  // a whole 32-byte sector of a channels-last float32 image

struct RegionPlan {
  i64 image[4];  // strides
  i64 values[4];
  i64 rois[2];
  i64 items;
  i64 channels;
  i64 length[2];  // of the image, down and across
  Divisor bins[2];
  Divisor tasks;  // of a box: its bins times its groups of channels
  Divisor parts;  // the blocks that share one box's gradient
  i64 boxes;
  double scale;
  double corner_scale;  // rounded to float32 if the corners are scaled in that
  int sampling_ratio;
  int averages;
  int aligned;
  int round_corners;
  int corner;  // a gather gives the derivative by it, unless it is 0
  int scales_in_float32;
  int image_format;
  int values_format;
  int rois_format;
};

struct Span {
  double start;
  double size;
  bool follows_end;  // false where the size is held at its least
};

struct Box {
  Span span[2];
  i64 item;
  bool is_valid;
};

INLINE Box box_of(const RegionPlan& plan, const char* __restrict__ rois, i64 number) {
  double row[5];
#pragma unroll
  for (int k = 0; k < 5; ++k) {
    row[k] = load<Any, double>(rois + number * plan.rois[0] + k * plan.rois[1], plan.rois_format);
  }
  Box box;
  box.is_valid = row[0] >= 0 && row[0] < double(plan.items) && row[0] == floor(row[0]);
  box.item = box.is_valid ? i64(row[0]) : 0;
#pragma unroll
  for (int k = 1; k < 5; ++k) {
    row[k] = __dmul_rn(row[k], plan.corner_scale);
    if (plan.scales_in_float32) row[k] = float(row[k]);
    if (plan.round_corners) row[k] = round(row[k]);
    if (plan.aligned) row[k] -= 0.5;
    box.is_valid &= is_finite(row[k]);
  }
  const double smallest = !plan.averages ? 0 : plan.aligned ? -infinity() : 1;
#pragma unroll
  for (int a = 0; a < 2; ++a) {
    const double start = row[2 - a], size = row[4 - a] - start;
    box.span[a] = {start, size < smallest ? smallest : size, size >= smallest};
  }
  return box;
}

// A pixel's weight in a bin, and that weight's derivatives by the two ends of the box.
struct BinTap {
  double weight;
  double by_start;
  double by_end;

  // The weight, or by which end.
  INLINE double chosen(int end) const { return end == 0 ? weight : end == 1 ? by_start : by_end; }
};

// Yields the pixels that one bin reads along one axis, ascending and each once. Samples that fall
// between the same pixels are merged, and those outside the image are never visited.
struct Walk {
  double origin;  // sample k lies at origin + (k + 0.5) * extent / count
  double extent;
  double count;
  double share;           // 1 / count
  double margin;          // how far outside the image a sample still counts
  double last;            // the last pixel
  double first_fraction;  // how far along the box the bin starts, and how much of it it covers
  double bin_fraction;
  double k;
  i64 left;  // samples not yet looked at

  bool has_sample;
  double position;
  double to_end;
  bool has_carry;  // for the pixel after the one last yielded
  BinTap carry;
  int pixel;

  INLINE Walk(const RegionPlan& plan, const Span& span, int a, i64 bin) {
    const double bins = double(plan.bins[a].value);
    last = double(plan.length[a] - 1);
    first_fraction = span.follows_end ? double(bin) / bins : 0;
    if (plan.averages) {
      extent = span.size / bins;
      origin = __dadd_rn(span.start, __dmul_rn(double(bin), extent));
      count = plan.sampling_ratio ? plan.sampling_ratio : ceil(extent);
      bin_fraction = span.follows_end ? 1 / bins : 0;
      margin = 1;
    } else {
      origin = span.start + (bin ? double(bin) * span.size / bins : 0);
      extent = bin_fraction = 0;
      count = 1;
      margin = 0.5;
    }
    share = 1 / count;
    choose_samples();
    has_carry = false;
    carry = {};
    pixel = 0;
    advance();
  }

  INLINE void choose_samples() {
    double low = 0, high = count - 1;
    // Only an adaptive count can be vast. Its samples are then more than half a pixel apart.
    if (count > 8 && extent > count / 2) {
      const double density = count / extent;
      low = fmax(floor((-margin - origin) * density) - 2, low);
      high = fmin(ceil((last + margin - origin) * density) + 2, high);
      high = fmin(high, low + 2 * last + 16);
    }
    const bool any = is_finite(origin) && is_finite(extent) && high >= low;
    left = any ? i64(high - low) + 1 : 0;
    k = extent < 0 ? high : low;
  }

  INLINE void advance() {
    has_sample = false;
    while (left > 0 && !has_sample) {
      const double reach = __dmul_rn(k + 0.5, extent);
      position = __dadd_rn(origin, count > 2 ? reach / count : __dmul_rn(reach, share));
      to_end = first_fraction + (k + 0.5) * share * bin_fraction;
      has_sample = position >= -margin && position <= last + margin;
      if (fabs(position - rint(position)) <= kSnap) position = rint(position);
      k += extent < 0 ? -1 : 1;
      --left;
    }
  }

  INLINE bool next(BinTap& tap) {
    if (!has_carry && !has_sample) return false;
    pixel = has_carry ? pixel + 1 : int(clamped(position, 0.0, last));
    tap = carry;
    carry = {};
    has_carry = false;
    while (has_sample && int(clamped(position, 0.0, last)) == pixel) {
      if (position >= 0 && position < last) {
        const double by_end = share * to_end, by_start = share - by_end;
        tap.weight += share * (pixel + 1 - position);
        tap.by_start -= by_start;
        tap.by_end -= by_end;
        carry.weight += share * (position - pixel);
        carry.by_start += by_start;
        carry.by_end += by_end;
        has_carry = true;
      } else {
        tap.weight += share;
      }
      advance();
    }
    return true;
  }
};

struct Task {
  i64 bin[2];
  i64 image;  // offsets of its first channel
  i64 values;
  int channels;
};

INLINE Task task_of(const RegionPlan& plan, const Box& box, i64 box_number, i64 number) {
  const auto [line, column] = divide(number, plan.bins[1]);
  const auto [group, row] = divide(line, plan.bins[0]);
  const i64 channel = group * kChannelsAtOnce;
  const i64* strides = plan.values;
  return {{row, column},
          box.item * plan.image[0] + channel * plan.image[1],
          box_number * strides[0] + channel * strides[1] + row * strides[2] + column * strides[3],
          int(least<i64>(plan.channels - channel, kChannelsAtOnce))};
}

// Calls visit(offset in the image, tap down, tap across) for each pixel of the task's bin.
template <class Visit>
INLINE void for_each_pixel(const RegionPlan& plan, const Box& box, const Task& task, Visit visit) {
  const Walk first_across(plan, box.span[1], 1, task.bin[1]);
  if (!first_across.has_sample) return;
  Walk down(plan, box.span[0], 0, task.bin[0]);
  for (BinTap y; down.next(y);) {
    Walk across = first_across;
    const i64 row = task.image + down.pixel * plan.image[2];
    for (BinTap x; across.next(x);) visit(row + across.pixel * plan.image[3], y, x);
  }
}

template <class Pixel, class Real>
INLINE void load_channels(const char* __restrict__ first, i64 stride, int format, int count,
                          Real (&channels)[kChannelsAtOnce]) {
#pragma unroll
  for (int c = 0; c < kChannelsAtOnce; ++c) {
    channels[c] = c < count ? load<Pixel, Real>(first + c * stride, format) : 0;
  }
}

template <class Pixel, class Real>
KERNEL gather_regions(ARGUMENT RegionPlan plan, const char* __restrict__ image,
                      const char* __restrict__ rois, char* __restrict__ values) {
  const Division number = divide(thread_number(), plan.tasks);
  if (number.quotient >= plan.boxes) return;
  const Box box = box_of(plan, rois, number.quotient);
  const Task task = task_of(plan, box, number.quotient, number.remainder);
  double sums[kChannelsAtOnce] = {};  // a bin may hold millions of pixels
  constexpr double kRoom = sizeof(Real) == 8 ? kHeadroom : 1;
  if (box.is_valid) {
    const int end = kSame<Pixel, Any> ? (plan.corner + 1) / 2 : 0;
    for_each_pixel(plan, box, task, [&](i64 offset, const BinTap& y, const BinTap& x) {
      const double down = y.chosen(plan.corner % 2 ? 0 : end);
      const double across = x.chosen(plan.corner % 2 ? end : 0);
      if (down == 0 || across == 0) return;
      Real pixels[kChannelsAtOnce];
      load_channels<Pixel>(image + offset, plan.image[1], plan.image_format, task.channels, pixels);
      const double weight = down * across / kRoom;
#pragma unroll
      for (int c = 0; c < kChannelsAtOnce; ++c) sums[c] += weight * to_double(pixels[c]);
    });
  }
#pragma unroll
  for (int c = 0; c < kChannelsAtOnce; ++c) {
    if (c >= task.channels) continue;
    const double sum = kRoom > 1 ? restored(sums[c], kRoom) : sums[c];
    const Real value = narrowed<Real>(box.is_valid ? sum : not_a_number());
    store<Pixel>(values + task.values + c * plan.values[1], plan.values_format, value);
  }
}

// Adds to `image`, which holds doubles. Pixel is the type of the values.
template <class Pixel, class Real>
KERNEL scatter_regions(ARGUMENT RegionPlan plan, char* __restrict__ image,
                       const char* __restrict__ rois, const char* __restrict__ values, i64 ledger) {
  const Division number = divide(thread_number(), plan.tasks);
  if (number.quotient >= plan.boxes) return;
  const Box box = box_of(plan, rois, number.quotient);
  if (!box.is_valid) return;
  const Task task = task_of(plan, box, number.quotient, number.remainder);
  Real gy[kChannelsAtOnce];
  load_channels<Pixel>(values + task.values, plan.values[1], plan.values_format, task.channels, gy);
  for_each_pixel(plan, box, task, [&](i64 offset, const BinTap& y, const BinTap& x) {
    if (y.weight == 0 || x.weight == 0) return;
    const Real weight = Real(y.weight * x.weight);
#pragma unroll
    for (int c = 0; c < kChannelsAtOnce; ++c) {
      if (gy[c] != 0) accumulate<Pixel>(image + offset + c * plan.image[1], weight * gy[c], ledger);
    }
  });
}

// Each block writes one row of five partial sums.
template <class Pixel, class Real>
KERNEL_FITTING(1)
differentiate_regions(ARGUMENT RegionPlan plan, const char* __restrict__ image,
                      const char* __restrict__ rois, const char* __restrict__ values,
                      double* __restrict__ partial) {
  const Division block = divide(blockIdx.x, plan.parts);
  const Box box = box_of(plan, rois, block.quotient);
  const i64 end = box.is_valid ? plan.tasks.value : 0, step = plan.parts.value * kThreads;
  constexpr double kRoom = 0x1p20;  // for a gy of up to 60,000 times the largest double
  double sums[5] = {};
  for (i64 number = block.remainder * kThreads + threadIdx.x; number < end; number += step) {
    const Task task = task_of(plan, box, block.quotient, number);
    Real gy[kChannelsAtOnce];
    const char* first = values + task.values;
    load_channels<Pixel>(first, plan.values[1], plan.values_format, task.channels, gy);
    // A slope's factors sum to zero, so taking its first product from each keeps a background out.
    double centres[4] = {};
    bool has_centre[4] = {};
    for_each_pixel(plan, box, task, [&](i64 offset, const BinTap& y, const BinTap& x) {
      Real pixels[kChannelsAtOnce];
      load_channels<Pixel>(image + offset, plan.image[1], plan.image_format, task.channels, pixels);
      double product = 0;  // neighbours' products cancel, so float32 would lose digits here
#pragma unroll
      for (int c = 0; c < kChannelsAtOnce; ++c) {
        if (gy[c] != 0) product += double(gy[c]) / kRoom * double(pixels[c]);
      }
      const double factors[4] = {x.by_start * y.weight, y.by_start * x.weight, x.by_end * y.weight,
                                 y.by_end * x.weight};
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        if (factors[k] == 0) continue;
        if (!has_centre[k] && is_finite(product)) centres[k] = product;
        has_centre[k] = true;
        sums[k + 1] += factors[k] * (product - centres[k]);
      }
    });
  }
  const double sum = sum_block(sums);
  if (threadIdx.x < 5) partial[i64(blockIdx.x) * 5 + threadIdx.x] = sum * plan.scale * kRoom;
}
