#include "cpu/window/filter/chord_plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "core/arithmetic.h"
#include "cpu/window/filter/footprint.h"

namespace poolkit::cpu {
namespace {

constexpr int kHole = -1;
constexpr int64_t kStoreCost = 2;
constexpr int64_t kWideningCost = WidenedTable::kWidening + kStoreCost;

// A part of the footprint in which the axes inside a stage's are fixed. For each tap along the
// stage's axis it holds a slice of the stage before, or a hole.
using Slice = std::vector<int>;

struct TapRun {
  int table;
  int64_t first;
  int64_t length;
};

// The width of the table from which a run is best taken.
int64_t width_for(int64_t length) {
  int64_t width = 1;
  while (ceil_divide(length, width) >
         kWideningCost + ceil_divide(length, width * WidenedTable::kWidening)) {
    width *= WidenedTable::kWidening;
  }
  return width;
}

// The runs of `slice` that `known` does not have.
std::vector<TapRun> runs_beyond(const Slice& slice, const Slice* known) {
  std::vector<TapRun> runs;
  for (int64_t tap = 0; tap < std::ssize(slice); ++tap) {
    if (slice[tap] == kHole || (known != nullptr && (*known)[tap] == slice[tap])) continue;
    if (runs.empty() || runs.back().table != slice[tap] ||
        runs.back().first + runs.back().length != tap) {
      runs.push_back({slice[tap], tap, 0});
    }
    ++runs.back().length;
  }
  return runs;
}

int64_t loads_of(const std::vector<TapRun>& runs) {
  int64_t loads = 0;
  for (const TapRun& run : runs) loads += ceil_divide(run.length, width_for(run.length));
  return loads;
}

class ChordPlanner {
 public:
  explicit ChordPlanner(const FilterProblem& problem)
      : problem_(problem), tap_stride_(dense_strides(problem.rank(), problem.window)) {
    for (const uint8_t is_tap : problem.footprint) grid_.push_back(is_tap != 0 ? 0 : kHole);
  }

  ChordStage next_stage(int axis) {
    const int sources = static_cast<int>(sizes_.size());
    cut_slices(problem_.window[axis]);
    const std::vector<Slice>& slices = slices_.back();
    ChordStage stage{axis, sources};
    // From a table and a width to the table of its maxima of that width.
    std::map<std::pair<int, int64_t>, int> widened;
    for (int i = 0; i < std::ssize(slices); ++i) {
      std::vector<TapRun> runs = runs_beyond(slices[i], nullptr);
      bool restarts = true;
      if (i > 0 && includes(std::ssize(slices_) - 1, i, i - 1)) {
        std::vector<TapRun> added = runs_beyond(slices[i], &slices[i - 1]);
        restarts = loads_of(runs) < loads_of(added);
        if (!restarts) runs = std::move(added);
      }
      for (const TapRun& run : runs) {
        const int64_t width = width_for(run.length);
        int table = run.table;
        for (int64_t narrow = 1; narrow < width; narrow *= WidenedTable::kWidening) {
          // A box needs only its widest table, so two take turns.
          const int made = static_cast<int>(stage.widened.size());
          const int next = sources + (problem_.footprint.empty() ? made % 2 : made);
          const auto [entry, is_new] = widened.try_emplace({run.table, narrow}, next);
          if (is_new) stage.widened.push_back({table, next, narrow * tap_stride_[axis]});
          table = entry->second;
          stage.tables = std::max(stage.tables, table + 1);
        }
        for (int64_t done = 0; done < run.length; done += width) {
          const int64_t tap = run.first + std::min(done, run.length - width);
          stage.taps.push_back({table, tap * tap_stride_[axis]});
        }
      }
      stage.steps.push_back({loads_of(runs), restarts});
    }
    return stage;
  }

 private:
  // Finds the distinct slices along the grid's outermost axis, numbers them from the smallest, and
  // leaves the grid of their numbers.
  void cut_slices(int64_t window) {
    if (problem_.footprint.empty()) return slices_.push_back({Slice(window, 0)});
    const int64_t count = std::ssize(grid_) / window;
    std::map<std::pair<int64_t, Slice>, std::vector<int64_t>> places;
    for (int64_t place = 0; place < count; ++place) {
      Slice slice(window);
      int64_t size = 0;
      for (int64_t tap = 0; tap < window; ++tap) {
        slice[tap] = grid_[tap * count + place];
        size += slice[tap] == kHole ? 0 : sizes_[slice[tap]];
      }
      if (size > 0) places[{size, std::move(slice)}].push_back(place);
    }
    grid_.assign(count, kHole);
    sizes_.clear();
    slices_.emplace_back();
    for (const auto& [sized, where] : places) {
      for (const int64_t place : where) grid_[place] = static_cast<int>(sizes_.size());
      sizes_.push_back(sized.first);
      slices_.back().push_back(sized.second);
    }
  }

  bool includes(int64_t stage, int whole, int part) const {
    if (part == kHole || part == whole) return true;
    if (whole == kHole) return false;
    return std::ranges::equal(slices_[stage][whole], slices_[stage][part],
                              [&](int a, int b) { return includes(stage - 1, a, b); });
  }

  const FilterProblem& problem_;
  Index tap_stride_;
  // The footprint over the axes that have no stage yet, in terms of the last stage's slices.
  std::vector<int> grid_;
  std::vector<std::vector<Slice>> slices_;
  // The taps in each of the last stage's slices.
  std::vector<int64_t> sizes_{1};
};

}  // namespace

ChordPlan staged_plan(const FilterProblem& problem) {
  ChordPlanner planner(problem);
  ChordPlan plan;
  const int last = chord_axis(problem);
  for (int axis = 0; axis <= last; ++axis) {
    if (problem.window[axis] > 1 || axis == last) plan.push_back(planner.next_stage(axis));
  }
  return plan;
}

ChordPlan direct_plan(const FilterProblem& problem) {
  ChordStage stage{.axis = chord_axis(problem), .steps = {{problem.taps, true}}};
  for (const Chord& chord : chords_of(problem)) {
    for (int64_t tap = 0; tap < chord.length; ++tap)
      stage.taps.push_back({0, chord.position + tap});
  }
  return {std::move(stage)};
}

int64_t memory_operations(const ChordPlan& plan) {
  int64_t operations = 0;
  for (const ChordStage& stage : plan) {
    operations += std::ssize(stage.taps) + kStoreCost * std::ssize(stage.steps) +
                  kWideningCost * std::ssize(stage.widened);
  }
  return operations;
}

}  // namespace poolkit::cpu
