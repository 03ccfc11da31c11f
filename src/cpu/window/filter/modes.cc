// The mode of a sliding window. Each step moves the two ends of each chord in a histogram, which is
// searched only when its commonest key has lost elements and has no majority.

#include <algorithm>
#include <span>

#include "cpu/base/nest_tiles.h"
#include "cpu/base/scratch.h"
#include "cpu/base/words.h"
#include "cpu/window/axis.h"
#include "cpu/window/filter/footprint.h"
#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/key_numbers.h"
#include "cpu/window/filter/numbers.h"

namespace poolkit::cpu {
namespace {

// The offsets of a chord's first key, and of the one after its last.
struct ChordEnds {
  int64_t first;
  int64_t end;
};

// The histogram of one window, over the numbers of a tile's keys.
class SlidingHistogram {
 public:
  // The highest key is numbered 0. Skipped elements have it too, so it stays out of the contest.
  SlidingHistogram(KeyNumbers& numbers, std::span<const ChordEnds> chords, int64_t step,
                   int64_t taps)
      : numbers_(numbers), chords_(chords), step_(step), taps_(taps) {
    numbers.counts[0] = INT32_MIN;
  }

  void start_at(const uint32_t* corner) {
    corner_ = corner;
    for_each_tap([&](uint32_t number) { ++numbers_.counts[number]; });
    search();
  }
  void clear() {
    for_each_tap([&](uint32_t number) { --numbers_.counts[number]; });
  }

  void slide() {
    int32_t* counts = numbers_.counts;
    const int32_t before = counts[best_];
    for (const ChordEnds& chord : chords_) {
      const uint32_t leaving = corner_[chord.first];
      const uint32_t entering = corner_[chord.end];
      if (leaving == entering) continue;
      --counts[leaving];
      ++counts[entering];
    }
    corner_ += step_;
    if (counts[best_] > taps_ / 2) return;
    if (counts[best_] < before) return search();
    for (const ChordEnds& chord : chords_) consider(corner_[chord.end - step_]);
  }

  uint64_t mode(int64_t valid) const {
    const int64_t highest = int64_t{numbers_.counts[0]} - INT32_MIN - (taps_ - valid);
    return numbers_.keys[highest > numbers_.counts[best_] ? 0 : best_];
  }

 private:
  template <class Visit>
  void for_each_tap(const Visit& visit) const {
    for (const ChordEnds& chord : chords_) {
      for (int64_t at = chord.first; at < chord.end; at += step_) visit(corner_[at]);
    }
  }

  void consider(uint32_t number) {
    if (numbers_.is_commoner(number, best_)) best_ = number;
  }

  void search() {
    best_ = numbers_.size <= taps_ ? numbers_.commonest() : 0;
    if (numbers_.size > taps_) for_each_tap([&](uint32_t number) { consider(number); });
  }

  KeyNumbers& numbers_;
  std::span<const ChordEnds> chords_;
  int64_t step_;
  int64_t taps_;
  const uint32_t* corner_ = nullptr;
  uint32_t best_ = 0;
};

class SlidingMode final : public Selection {
 public:
  explicit SlidingMode(const FilterProblem& problem)
      : problem_(problem),
        chords_(chords_of(problem)),
        tile_(sliding_tile(problem, {.channels = 4, .row = 256, .keys = 1 << 14})) {}

  Index tile() const override { return tile_; }
  void shrink_to(const Index& tile) override { tile_ = tile; }
  size_t scratch_bytes() const override {
    const auto keys =
        static_cast<int64_t>(std::min(real_volume(problem_.rank(), problem_.reach(tile_)), 0x1p40));
    return cpu::scratch_bytes(keys, DType::uint32) +
           cpu::scratch_bytes(2 * std::ssize(chords_), DType::int64) +
           KeyNumbers::bytes_for(most_distinct(keys));
  }
  double cycles_per_output() const override { return 20 + 4 * static_cast<double>(chords_.size()); }
  bool needs_dense_keys() const override { return true; }

  void run(const KeyTile& tile) const override {
    const int rank = problem_.rank();
    const int axis = chord_axis(problem_);
    const int64_t step = tile.key_stride[axis];
    const int64_t keys = volume(rank, problem_.reach(tile.outputs));
    Scratch scratch(tile.scratch);
    auto* numbered = scratch.take(keys, DType::uint32).as<uint32_t>();
    const std::span ends(scratch.take(2 * std::ssize(chords_), DType::int64).as<ChordEnds>(),
                         chords_.size());
    std::ranges::transform(chords_, ends.begin(), [&](const Chord& chord) {
      const int64_t first = offset_in_window(problem_, chord.position, tile.key_stride);
      return ChordEnds{first, first + chord.length * step};
    });
    KeyNumbers numbers(most_distinct(keys), scratch.rest());
    numbers.number_of(ElementFormat(problem_.desc).ones);
    const TypedPointer source{const_cast<std::byte*>(tile.keys), problem_.desc.dtype};
    for (int64_t i = 0; i < keys; ++i) numbered[i] = numbers.number_of(load_element(source, i));

    SlidingHistogram histogram(numbers, ends, step, problem_.taps);
    const TypedPointer results{tile.low, problem_.desc.dtype};
    const Index dense = dense_strides(rank, tile.outputs);
    Box starts{{}, tile.outputs};
    starts.count[axis] = 1;
    Index at{};
    StopPoller poller;
    do {
      const int64_t first_count = dot(rank, at, dense);
      const int64_t first_result = dot(rank, at, tile.result_stride);
      histogram.start_at(numbered + dot(rank, at, tile.key_stride));
      for (int64_t i = 0; i < tile.outputs[axis]; ++i) {
        if (poller.stops_after(problem_.taps)) return;
        if (i > 0) histogram.slide();
        const int64_t valid =
            tile.counts == nullptr ? problem_.taps : tile.counts[first_count + i * dense[axis]];
        store_element(histogram.mode(valid), results, first_result + i * tile.result_stride[axis]);
      }
      histogram.clear();
    } while (advance(rank, starts, at));
  }

 private:
  int64_t most_distinct(int64_t keys) const {
    const int bytes = size_of(problem_.desc.dtype);
    return bytes > 2 ? keys + 1 : std::min<int64_t>(keys + 1, 1 << (8 * bytes));
  }

  const FilterProblem& problem_;
  std::vector<Chord> chords_;
  Index tile_;
};

}  // namespace

std::unique_ptr<FilterKernel> modes_kernel(const FilterProblem& problem) {
  // Up to here, sorting across lanes beats a histogram.
  constexpr int64_t kMaxSortedBytes = 72;
  if (problem.desc.statistic != Statistic::mode || is_blocks(problem) || !can_list_taps(problem)) {
    return nullptr;
  }
  std::unique_ptr<Selection> selection;
  if (problem.taps * size_of(problem.desc.dtype) <= kMaxSortedBytes) {
    selection = sorting_selection(problem);
  }
  if (!selection) selection = std::make_unique<SlidingMode>(problem);
  return selecting(problem, std::move(selection));
}

}  // namespace poolkit::cpu
