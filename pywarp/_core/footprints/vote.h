// Labels: the value that has the most weight among an output's taps. A label is an element's bits.

namespace footprints {

constexpr int kListedLabels = 8;  // are searched in turn, and only further ones hashed
constexpr double kTie = 1e-6;

// Takes 24 bytes for each of plan.labels. If a footprint has more, and the back end lends no more
// room, it counts a part of them at a time.
struct Tally {
  u64* label;
  double* total;
  u32* slots;  // twice as many as the labels; each is 0, or the number of one
  i64 room;
  i64 count = 0;
  bool has_slots = false, is_full = false;
  u64 part = 0, parts = 1;

  char* borrowed = nullptr;

  INLINE Tally(const Plan& plan, char* scratch) { move_to(scratch, plan.labels); }
  INLINE ~Tally() { give_back(borrowed); }

  INLINE void move_to(char* memory, i64 labels) {
    label = reinterpret_cast<u64*>(memory), total = reinterpret_cast<double*>(memory) + labels;
    slots = reinterpret_cast<u32*>(memory) + 4 * labels, room = labels, has_slots = false;
  }

  INLINE void grow() {
    char* memory = room < 1 << 28 ? borrow(24 * 4 * room) : nullptr;
    if (!memory) return;
    const u64* labels = label;
    const double* totals = total;
    move_to(memory, 4 * room);
    for (i64 k = 0; k < count; ++k) label[k] = labels[k], total[k] = totals[k];
    give_back(borrowed), borrowed = memory;
  }

  static INLINE u64 hashed(u64 bits) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
  }

  INLINE u32& slot_of(u64 bits) {
    u64 k = hashed(bits) >> 8;
    while (slots[k &= 2 * room - 1] && label[slots[k]] != bits) ++k;
    return slots[k];
  }

  OUTLINE void add_hashed(u64 bits, double weight) {
    if (count == room && !is_full) grow();
    for (i64 k = 0; !has_slots && k < 2 * room; ++k) slots[k] = 0;
    for (i64 k = kListedLabels; !has_slots && k < count; ++k) slot_of(label[k]) = u32(k);
    has_slots = true;
    u32& slot = slot_of(bits);
    if (slot) {
      total[slot] += weight;
    } else if (count == room) {
      is_full = true;
    } else {
      slot = u32(count), label[count] = bits, total[count++] = weight;
    }
  }

  INLINE void add(u64 bits, double weight) {
    if (parts > 1 && (hashed(bits) >> 36 & (parts - 1)) != part) return;
    for (i64 k = 0; k < count && k < kListedLabels; ++k) {
      if (label[k] == bits) return void(total[k] += weight);
    }
    if (count >= kListedLabels) return add_hashed(bits, weight);
    label[count] = bits, total[count++] = weight;
  }

  // The last in goes first, so that no chain of slots is broken.
  INLINE void clear() {
    while (count > kListedLabels) slot_of(label[--count]) = 0;
    count = 0, is_full = false;
  }
};

// Both zeros are one label, and so are all NaNs. A single tap is copied as it is.
INLINE u64 label_of(const Plan& plan, u64 bits) {
  if (plan.is_bool) return bits != 0;
  if (!plan.infinite) return bits;
  const u64 size = bits & ~plan.sign;
  return size > plan.infinite ? (plan.infinite | plan.infinite >> 1) : size ? bits : 0;
}

// Orders labels as the numbers that they are.
INLINE u64 rank_of(const Plan& plan, u64 bits) {
  return plan.infinite && bits & plan.sign ? ~bits & (plan.sign - 1) : bits ^ plan.sign;
}

// Neighbouring taps mostly agree, so only a change of label goes to the tally.
template <class Bits, bool Weighs>
struct Vote {
  const Plan& plan;
  const Point& point;
  Tally& tally;
  int c;
  u64 bits = 0;
  Sums run = {}, sums = {};

  INLINE void close_run() {
    const u64 label = label_of(plan, bits);
    if (Weighs && plan.has_nodata && label == plan.nodata_bits) run = {};
    if (run.weight != 0) tally.add(plan.taps == 1 && !plan.is_bool ? bits : label, run.weight);
    sums.weight += run.weight, sums.valid += Weighs ? run.valid : run.weight, run = {};
  }

  INLINE void operator()(i64 z, i64 y, double factor, i64 count, const i64* x,
                         const double* weights) {
    const i64* stride = plan.side[2].stride;
    const char* row = row_of(plan, point, kImage, c, z, y);
    const char* of_weights = Weighs ? row_of(plan, point, kWeights, c, z, y) : nullptr;
    const char* of_mask = Weighs ? row_of(plan, point, kMask, c, z, y) : nullptr;
    double weight = 0, valid = 0;
    auto add_up = [&] {
      run.weight += factor * weight, run.valid += factor * valid, weight = valid = 0;
    };
    for (i64 k = 0; k < count; ++k) {
      u64 own;
      if constexpr (kIsAny<Bits>) {
        own = load_bits(row + x[k] * stride[kImage], plan.format[kImage]);
      } else {
        own = read<Bits>(row + x[k] * stride[kImage]);
      }
      if (own != bits) add_up(), close_run(), bits = own;
      const double w = Weighs ? weight_of(plan, of_weights + x[k] * stride[kWeights],
                                          of_mask + x[k] * stride[kMask])
                              : 1;
      weight += weights[k] * w;
      if (Weighs && w != 0) valid += weights[k];
    }
    add_up();
  }
};

template <class Bits, bool Weighs>
INLINE void vote_channel(const Plan& plan, const Footprint& footprint, const Point& point, int c,
                         Room& room, Tally& tally) {
  double most = -infinity();
  u64 winner = 0;
  bool has_winner = false, knows_most = false;
  Sums sums;
  Totals totals;
  tally.part = 0, tally.parts = 1;
  while (true) {
    Vote<Bits, Weighs> vote = {plan, point, tally, c};
    tally.clear();
    totals = visit(plan, footprint, point, room, vote);
    vote.close_run();
    sums = vote.sums;
    if (!Weighs && totals.outside != 0) {
      const u64 fill = load_bits(channel_of(plan, point, kFill, c), plan.format[kFill]);
      const u64 label = convert_bits(fill, plan.format[kFill], plan.format[kImage]);
      tally.add(label_of(plan, label), totals.outside);
    }
    if (tally.parts == 1 && tally.count == 1) {
      winner = tally.label[0];
      break;
    }
    if (tally.is_full) {
      tally.part = 0, tally.parts *= 2;
      continue;
    }
    for (i64 k = 0; k < tally.count; ++k) most = greater(most, tally.total[k]);
    knows_most |= tally.parts == 1;
    const double mean_weight = Weighs && sums.valid > 0 ? sums.weight / sums.valid : 1;
    const double least = most - kTie * totals.all * mean_weight;
    for (i64 k = 0; k < tally.count && knows_most; ++k) {
      const u64 label = tally.label[k];
      if (tally.total[k] < least) continue;
      if (!has_winner || rank_of(plan, label) < rank_of(plan, winner)) winner = label;
      has_winner = true;
    }
    if (++tally.part < tally.parts) continue;
    if (knows_most) break;
    knows_most = true, tally.part = 0;
  }
  if (Weighs && !is_covered(plan, point, c, sums, totals.all)) return;
  char* target = channel_of(plan, point, kValues, c);
  const int format = plan.format[kValues];
  store_bits(target, format, convert_bits(winner, plan.format[kImage], format));
  if (Weighs) avoid_nodata(plan, target, infinity());
}

}  // namespace footprints
