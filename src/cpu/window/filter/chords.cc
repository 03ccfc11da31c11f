// Maxima and minima over sliding windows of any shape. It runs a plan of chord_plan.h on each tile.

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/base/nest_tiles.h"
#include "cpu/base/scratch.h"
#include "cpu/window/axis.h"
#include "cpu/window/filter/footprint.h"
#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/numbers.h"
#include "cpu/window/filter/selection.h"
#include "cpu/window/filter/simd/maxima.h"

namespace poolkit::cpu {
namespace {

// The rows under a window stay in L1 and the tile in L2, unless rows would be too short.
Index chord_tile(const FilterProblem& problem) {
  constexpr double kWindowBytes = 24 << 10;
  constexpr double kTileBytes = 96 << 10;
  const double key_bytes = size_of(problem.desc.dtype);
  const double rows = real_volume(chord_axis(problem), problem.window);
  const double window = real_volume(problem.rank(), problem.window);
  return sliding_tile(problem,
                      {.channels = std::clamp(kTileBytes / 4 / window, 128.0, 8192.0) / key_bytes,
                       .row = std::clamp(kWindowBytes / rows, 1024.0, 8192.0) / key_bytes,
                       .keys = kTileBytes / key_bytes});
}

class ChordMaximum final : public Selection {
 public:
  ChordMaximum(const FilterProblem& problem, ChordPlan plan)
      : problem_(problem),
        plan_(std::move(plan)),
        key_bytes_(size_of(problem.desc.dtype)),
        tile_(chord_tile(problem)),
        kernel_(maxima_kernel(size_of(problem.desc.dtype))) {}

  Index tile() const override { return tile_; }
  void shrink_to(const Index& tile) override { tile_ = tile; }
  double cycles_per_output() const override {
    return static_cast<double>(memory_operations(plan_) * key_bytes_) / 48;
  }
  // Most taps of a direct plan are in the middle column. Stages load whole rows.
  std::optional<int64_t> aligned_column() const override {
    const int last = problem_.rank() - 1;
    if (plan_.back().axis != last || tile_[last] * key_bytes_ < kMinAlignedRow) return std::nullopt;
    return needs_dense_keys() ? 0 : problem_.window[last] / 2;
  }
  bool can_decode() const override { return true; }
  bool needs_dense_keys() const override { return plan_.size() > 1 || !plan_[0].widened.empty(); }

  size_t scratch_bytes() const override {
    double bytes = 0;
    for (size_t i = 0; i < plan_.size(); ++i) {
      const double table = most_table_keys(i) * static_cast<double>(key_bytes_) + kTableSlack;
      bytes += static_cast<double>(stored_tables(i)) * table + static_cast<double>(list_bytes(i));
    }
    return static_cast<size_t>(std::min(bytes, 0x1p60));
  }

  void run(const KeyTile& tile) const override {
    std::array<Placed, kMaxRank> stages;
    std::byte* memory = tile.scratch;
    for (size_t i = 0; i < plan_.size(); ++i) place(i, tile, memory, stages[i]);
    StopPoller poller;
    run_stage(0, stages, tile.low, poller);
  }

 private:
  static constexpr int64_t kMinAlignedRow = 2 * kCacheLine;
  static constexpr int64_t kTableSlack = 3 * kCacheLine;

  // A stage in the memory of one tile. Distances are in bytes.
  struct Placed {
    std::byte* table(int number) const { return tables + (number - first_stored) * pitch; }

    // Its tables in scratch, each `length` long. The keys are not among them.
    std::byte* tables;
    int first_stored;
    int64_t pitch;
    int64_t length;
    // First the taps of each widened table, then those of the steps.
    const std::byte** taps;
    // Its outputs, and the bytes that each call makes.
    Nest rows;
    int64_t row_length;
    uint64_t flip = 0;
    uint64_t magnitude = 0;
  };

  // The tables that a stage reads span the axes inside that of the stage before.
  int first_axis(size_t stage) const { return stage == 0 ? 0 : plan_[stage - 1].axis + 1; }
  double most_table_keys(size_t stage) const {
    Index reach = problem_.reach(tile_);
    if (plan_.back().axis + 1 == problem_.rank()) {
      reach[plan_.back().axis] += static_cast<int64_t>(kCacheLine) / key_bytes_;
    }
    std::fill_n(reach.begin(), first_axis(stage), 1);
    return real_volume(problem_.rank(), reach);
  }
  int64_t stored_tables(size_t stage) const { return plan_[stage].tables - (stage == 0 ? 1 : 0); }
  size_t list_bytes(size_t stage) const {
    const size_t taps =
        plan_[stage].taps.size() + plan_[stage].widened.size() * WidenedTable::kWidening;
    return ceil_divide(taps * sizeof(std::byte*), kCacheLine) * kCacheLine;
  }

  void place(size_t number, const KeyTile& tile, std::byte*& memory, Placed& placed) const {
    const ChordStage& stage = plan_[number];
    placed.taps = reinterpret_cast<const std::byte**>(memory);
    placed.tables = memory + list_bytes(number);
    placed.first_stored = number == 0 ? 1 : 0;
    placed.length = key_bytes_ *
                    (number > 0 ? tile.key_stride[first_axis(number) - 1]
                                : reach_of(problem_.axes[0], tile.outputs[0]) * tile.key_stride[0]);
    // An odd number of cache lines keeps the tables from meeting in the same sets.
    placed.pitch = static_cast<int64_t>(((placed.length / kCacheLine + 2) | 1) * kCacheLine);
    memory = placed.tables + stored_tables(number) * placed.pitch;

    const std::byte** next = placed.taps;
    const auto list = [&](int table, int64_t position) {
      *next++ = (table < placed.first_stored ? tile.keys : placed.table(table)) +
                offset_in_window(problem_, position, tile.key_stride) * key_bytes_;
    };
    for (const WidenedTable& table : stage.widened) {
      for (int i = 0; i < WidenedTable::kWidening; ++i) list(table.source, i * table.spacing);
    }
    for (const TableTap& tap : stage.taps) list(tap.table, tap.position);

    // The last stage stores results, in rows that are as long as both sides are dense.
    int end = stage.axis + 1;
    placed.row_length = tile.key_stride[stage.axis] * key_bytes_;
    if (number + 1 == plan_.size()) {
      int64_t keys = 1;
      for (end = problem_.rank(); end > first_axis(number) && tile.key_stride[end - 1] == keys &&
                                  tile.result_stride[end - 1] == keys;) {
        keys *= tile.outputs[--end];
      }
      placed.row_length = keys * key_bytes_;
      if (tile.decodes) {
        const ElementFormat format(problem_.desc);
        placed.flip = format.flip;
        placed.magnitude = format.is_float() ? format.sign - 1 : 0;
      }
    }
    for (int i = first_axis(number); i < end; ++i) {
      placed.rows.add(tile.outputs[i],
                      Offsets{tile.key_stride[i], tile.result_stride[i]} * key_bytes_);
    }
  }

  void run_stage(size_t number, const std::array<Placed, kMaxRank>& stages, std::byte* results,
                 StopPoller& poller) const {
    static constexpr std::array kWiden{TableStep{WidenedTable::kWidening, true}};
    const ChordStage& stage = plan_[number];
    const Placed& placed = stages[number];
    const std::byte* const* taps = placed.taps;
    for (const WidenedTable& table : stage.widened) {
      const int64_t length = placed.length - (taps[WidenedTable::kWidening - 1] - taps[0]);
      kernel_({kWiden, taps, 0, length, placed.table(table.target)});
      taps += WidenedTable::kWidening;
    }
    const int64_t work = std::ssize(stage.taps) * (placed.row_length / 128 + 1);
    const Placed* next = number + 1 < plan_.size() ? &stages[number + 1] : nullptr;
    MaximaCall call{stage.steps, taps, 0,           placed.row_length,
                    results,     0,    placed.flip, placed.magnitude};
    const auto run_row = [&](const Offsets& at) {
      if (poller.stops_after(work)) return;
      call.shift = at.source;
      call.target = next == nullptr ? results + at.target : next->tables;
      call.target_pitch = next == nullptr ? 0 : next->pitch;
      kernel_(call);
      if (next != nullptr) run_stage(number + 1, stages, results + at.target, poller);
    };
    if (placed.rows.depth() == 0) return run_row({});
    for_each_point(placed.rows, run_row);
  }

  const FilterProblem& problem_;
  ChordPlan plan_;
  int64_t key_bytes_;
  Index tile_;
  MaximaKernel* kernel_;
};

}  // namespace

std::unique_ptr<FilterKernel> chords_kernel(const FilterProblem& problem) {
  // Longer windows along one axis would leave a tile within the bound on scratch all halo.
  const int64_t longest = slides_along_one_axis(problem) ? kMaxListedTaps / 4 : 4 * kMaxListedTaps;
  if (!is_extreme(problem.desc) || is_blocks(problem) ||
      std::ranges::max(problem.window) > longest || problem.taps > INT32_MAX ||
      (!problem.footprint.empty() && !can_list_taps(problem))) {
    return nullptr;
  }
  ChordPlan plan = staged_plan(problem);
  if (memory_operations(plan) < problem.taps) {
    auto kernel = selecting(problem, std::make_unique<ChordMaximum>(problem, std::move(plan)));
    // A ragged footprint may have too many distinct slices to keep a table for each.
    if (kernel || problem.footprint.empty()) return kernel;
  }
  return selecting(problem, std::make_unique<ChordMaximum>(problem, direct_plan(problem)));
}

}  // namespace poolkit::cpu
