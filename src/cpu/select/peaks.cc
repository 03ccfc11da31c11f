// Finds the elements that equal the maximum of their window. x is cut into strips of consecutive
// elements, whatever its shape. A tap is then a shift in memory, with a mask of the elements for
// which it is in bounds. One pass leaves a bit for each element and a count for each strip, and a
// second turns the bits into rows of coordinates.

#include "cpu/select/peaks.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "core/errors.h"
#include "core/memory.h"
#include "core/types.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/words.h"
#include "cpu/select/coordinates.h"
#include "cpu/select/simd/mask.h"
#include "cpu/select/simd/peaks.h"
#include "cpu/simd/convert.h"

namespace poolkit::cpu {
namespace {

constexpr uint64_t kAllBits = ~uint64_t{0};
// Words that have no candidate left drop out between batches of neighbours.
constexpr int kBatch = 9;
constexpr double kPeakBytesPerCycle = 8;
constexpr double kComparedBytesPerCycle = 48;

constexpr Neighbour kItself = [] {
  Neighbour itself{};
  itself.in_bounds.fill(kAllBits);
  return itself;
}();

// `count` is in [1, 64].
uint64_t lowest_bits(int64_t count) { return kAllBits >> (kWordElements - count); }

// Clears the bits [begin, end), of which there is at least one.
void clear_range(StripBits& bits, uint64_t begin, uint64_t end) {
  uint64_t word = begin / kWordElements;
  uint64_t cleared = kAllBits << begin % kWordElements;
  for (; word < (end - 1) / kWordElements; ++word, cleared = kAllBits) bits[word] &= ~cleared;
  bits[word] &= ~(cleared & kAllBits >> (0 - end) % kWordElements);
}

// Clears the elements that `shift` takes out of their period. The first of `count` is at `phase`.
void clear_edges(StripBits& bits, int64_t count, int64_t phase, int64_t period, int64_t shift) {
  if (shift == 0) return;
  const int64_t width = std::abs(shift);
  const int64_t edge = shift < 0 ? 0 : period - width;
  if (period >= kWordElements) {
    for (int64_t begin = edge - phase; begin < count; begin += period) {
      if (begin + width <= 0) continue;
      clear_range(bits, std::max<int64_t>(begin, 0), std::min(begin + width, count));
    }
    return;
  }
  Word16 edges = Word16{lowest_bits(width)} << edge;
  for (int64_t length = period; length < 2 * kWordElements; length *= 2) edges |= edges << length;
  const int64_t advance = kWordElements % period;
  for (int64_t word = 0; word * kWordElements < count; ++word) {
    bits[word] &= ~static_cast<uint64_t>(edges >> phase);
    phase += phase + advance < period ? advance : advance - period;
  }
}

// Compares a strip's candidates with each tap of their windows, and drops those that are smaller.
class WindowFilter {
 public:
  WindowFilter(const PeakGeometry& geometry, Strip& strip, int64_t count, bool strictly)
      : axes_(geometry.axes), strip_(strip), count_(count), strictly_(strictly) {}

  /// Only with `drops_nan` is an element compared with itself.
  void run(bool drops_nan) {
    if (strip_.live == 0) return;
    for (int level = 0; level < axes_.size(); ++level) {
      phases_[level] = strip_.first % axes_[level].period;
    }
    if (drops_nan) batch_[pending_++] = kItself;
    if (!axes_.empty()) add_taps(0, kItself);
    flush();
  }

 private:
  // The innermost axis has the most edges, so it goes first and they are cleared least often.
  void add_taps(int level, const Neighbour& so_far) {
    const PeakAxis& axis = axes_[level];
    const bool is_last = level + 1 == axes_.size();
    Neighbour partial;
    for (int64_t tap = 0; tap < axis.taps && strip_.live != 0; ++tap) {
      const int64_t shift = so_far.shift + axis.shift(tap);
      if (is_last && shift == 0) continue;
      Neighbour& next = is_last ? batch_[pending_++] : partial;
      next.shift = shift;
      std::copy_n(so_far.in_bounds.begin(), ceil_divide(count_, kWordElements),
                  next.in_bounds.begin());
      clear_edges(next.in_bounds, count_, phases_[level], axis.period, axis.shift(tap));
      if (!is_last) add_taps(level + 1, next);
      if (pending_ == batch_.size()) flush();
    }
  }

  void flush() {
    if (pending_ > 0) keep_maxima(strip_, {batch_.data(), pending_}, strictly_);
    pending_ = 0;
  }

  const SmallVector<PeakAxis, kMaxRank>& axes_;
  Strip& strip_;
  int64_t count_;
  bool strictly_;
  std::array<int64_t, kMaxRank> phases_{};
  std::array<Neighbour, kBatch> batch_;
  size_t pending_ = 0;
};

// An element outside its own window must also equal the greatest in it. The lowest value always
// does, since that is the maximum of a window with no in-bounds element.
void drop_unmatched(const PeakGeometry& geometry, const Strip& strip, int64_t count) {
  alignas(int64_t) std::array<std::byte, sizeof(int64_t)> lowest{};
  fill_identity(Reducer::max, {lowest.data(), geometry.dtype}, {});
  const int64_t words = ceil_divide(count, kWordElements);
  StripBits bits;
  std::copy_n(strip.bits, words, bits.begin());
  Strip unmatched = strip;
  unmatched.bits = bits.data();
  keep_above(unmatched, lowest.data());
  WindowFilter(geometry, unmatched, count, true).run(false);
  for (int64_t word = 0; word < words; ++word) strip.bits[word] &= ~bits[word];
}

// Sets the bits of the peaks among `count` elements, and returns how many there are.
int64_t mark_peaks(const PeakGeometry& geometry, const void* x, const void* threshold,
                   int64_t first, int64_t count, uint64_t* bits) {
  const int64_t words = ceil_divide(count, kWordElements);
  std::fill_n(bits, words, kAllBits);
  bits[words - 1] = lowest_bits(count - (words - 1) * kWordElements);
  Strip strip{geometry.dtype,    static_cast<const std::byte*>(x), geometry.elements, first, bits,
              lowest_bits(words)};
  if (threshold != nullptr) keep_above(strip, threshold);
  WindowFilter(geometry, strip, count, false)
      .run(threshold == nullptr && is_floating(geometry.dtype));
  if (strip.live == 0) return 0;
  if (!geometry.holds_centre) drop_unmatched(geometry, strip, count);
  return count_set_bits({bits, bits + words});
}

double marking_cycles(const PeakGeometry& geometry) {
  double taps = 1;
  for (const PeakAxis& axis : geometry.axes) taps *= static_cast<double>(axis.taps);
  return static_cast<double>(geometry.elements * size_of(geometry.dtype)) *
         (1 / kPeakBytesPerCycle + taps / kComparedBytesPerCycle);
}

}  // namespace

Status find_peaks(const PeakGeometry& geometry, const void* x, const void* threshold,
                  const AllocateRows& allocate, const Override& override, Executor& executor) {
  const int64_t length = overridden_tile(1, {kStripWords}, override)[0] * kWordElements;
  const Tiling strips(1, {{}, {geometry.elements}}, {length});
  const Memory memory =
      allocate_memory(ceil_divide(geometry.elements, kWordElements) * sizeof(uint64_t));
  if (!memory) return out_of_memory();
  const auto bits_of = [&](const Box& strip) {
    return std::span(static_cast<uint64_t*>(memory.get()) + strip.begin[0] / kWordElements,
                     ceil_divide(strip.count[0], kWordElements));
  };

  std::vector<int64_t> first_row(strips.size() + 1);
  const auto mark = [&](const Box& strip, std::byte*) {
    first_row[strip.begin[0] / length + 1] =
        mark_peaks(geometry, x, threshold, strip.begin[0], strip.count[0], bits_of(strip).data());
  };
  POOLKIT_RETURN_IF_ERROR(for_each_tile(
      strips, {overridden_cycles(marking_cycles(geometry), override)}, executor, mark));
  std::partial_sum(first_row.begin(), first_row.end(), first_row.begin());

  const Result<int64_t*> rows = allocate(first_row.back());
  if (!rows.ok() || first_row.back() == 0) return rows.status();
  const int64_t rank = std::ssize(geometry.shape);
  const auto write = [&](const Box& strip, std::byte*) {
    const int64_t number = strip.begin[0] / length;
    if (first_row[number] == first_row[number + 1]) return;
    std::array<uint16_t, kStripWords * kWordElements + kPositionSlack> positions;
    const int64_t found = find_set_bits(bits_of(strip), positions.data());
    write_coordinates(geometry.shape, strip.begin[0], std::span(positions).first(found),
                      *rows + first_row[number] * rank, {rank, 1});
  };
  const double cycles = static_cast<double>(first_row.back()) * static_cast<double>(rank + 1);
  return for_each_tile(strips, {overridden_cycles(cycles, override)}, executor, write);
}

}  // namespace poolkit::cpu
