// Medians, ranks and modes of windows that are each taken on their own.

#include <algorithm>
#include <array>

#include "cpu/base/scratch.h"
#include "cpu/base/tiling.h"
#include "cpu/window/filter/footprint.h"
#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/key_numbers.h"
#include "cpu/window/filter/simd/blocks.h"

namespace poolkit::cpu {
namespace {

// About 64 KB of keys, or one window.
Index block_tile(const FilterProblem& problem) {
  constexpr double kTileBytes = 64 << 10;
  const double window_bytes = static_cast<double>(problem.taps) * size_of(problem.desc.dtype);
  return fill_tile(problem.rank(), problem.output, kTileBytes / window_bytes);
}

class SortedWindows final : public Selection {
 public:
  explicit SortedWindows(const FilterProblem& problem)
      : problem_(problem), chords_(chords_of(problem)) {
    for_each_comparator(static_cast<int>(problem.taps),
                        [&](Comparator comparator) { network_.push_back(comparator); });
  }

  Index tile() const override {
    if (is_blocks(problem_)) return block_tile(problem_);
    return sliding_tile(problem_, {.channels = 256, .row = 1024, .keys = 1 << 15});
  }
  size_t scratch_bytes() const override { return 0; }
  double cycles_per_output() const override {
    return static_cast<double>((std::ssize(network_) + problem_.taps) *
                               size_of(problem_.desc.dtype)) /
           16;
  }

  void run(const KeyTile& tile) const override {
    std::array<int64_t, kMaxSortedTaps> offsets;
    list_taps(problem_, chords_, tile.key_stride, offsets.data());
    sort_across_lanes({problem_, tile, std::span(offsets).first(problem_.taps)}, network_);
  }

 private:
  const FilterProblem& problem_;
  std::vector<Chord> chords_;
  std::vector<Comparator> network_;
};

class SearchedBlocks final : public Selection {
 public:
  explicit SearchedBlocks(const FilterProblem& problem)
      : problem_(problem), run_(problem.window[problem.rank() - 1]), runs_(problem.taps / run_) {}

  Index tile() const override { return block_tile(problem_); }
  size_t scratch_bytes() const override {
    return cpu::scratch_bytes(runs_, DType::int64) +
           cpu::scratch_bytes(problem_.taps, problem_.desc.dtype) +
           (problem_.desc.statistic == Statistic::mode ? KeyNumbers::bytes_for(problem_.taps) : 0);
  }
  double cycles_per_output() const override { return 2 * static_cast<double>(problem_.taps); }

  void run(const KeyTile& tile) const override {
    Scratch scratch(tile.scratch);
    const std::span offsets(scratch.take(runs_, DType::int64).as<int64_t>(), runs_);
    int64_t* next = offsets.data();
    for_each_point(copy_nest(problem_.rank() - 1, problem_.window, tile.key_stride, {}),
                   [&](const Offsets& at) { *next++ = at.source; });
    std::byte* keys = scratch.take(problem_.taps, problem_.desc.dtype).data;
    search_each_window({problem_, tile, offsets, run_}, keys, scratch.rest());
  }

 private:
  const FilterProblem& problem_;
  int64_t run_;
  int64_t runs_;
};

}  // namespace

std::unique_ptr<Selection> sorting_selection(const FilterProblem& problem) {
  if (problem.taps > kMaxSortedTaps || !can_list_taps(problem)) return nullptr;
  return std::make_unique<SortedWindows>(problem);
}

std::unique_ptr<FilterKernel> blocks_kernel(const FilterProblem& problem) {
  // From here on, counting a few labels beats sorting them.
  constexpr int64_t kMinSearchedModeBytes = 128;
  // The search of one window cannot be interrupted.
  constexpr int64_t kMaxSearchedTaps = 1 << 22;
  const Statistic statistic = problem.desc.statistic;
  const bool is_mode = statistic == Statistic::mode;
  const bool has_rank = statistic == Statistic::median || statistic == Statistic::rank;
  if (!is_blocks(problem) || problem.taps > kMaxSearchedTaps ||
      !(is_mode || has_rank || is_extreme(problem.desc))) {
    return nullptr;
  }
  const bool searches =
      problem.taps > kMaxSortedTaps ||
      (is_mode && problem.taps * size_of(problem.desc.dtype) > kMinSearchedModeBytes);
  return selecting(
      problem, searches ? std::make_unique<SearchedBlocks>(problem) : sorting_selection(problem));
}

}  // namespace poolkit::cpu
