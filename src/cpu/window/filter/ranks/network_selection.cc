// A network serves a group of neighbouring windows, and each lane of a vector is another group. So
// a tile is first split into its phases: one plane for each position within a group. There an input
// of the network is a fixed offset, and strips run through the plane whatever its rank and rows.

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "cpu/window/filter/ranks/network.h"
#include "cpu/window/filter/ranks/ranks.h"
#include "cpu/window/filter/ranks/simd/interpreter.h"
#include "cpu/window/filter/ranks/simd/phases.h"
#include "cpu/window/filter/ranks/sliding.h"

namespace poolkit::cpu {
namespace {

// No network beats the other selections on a larger window.
constexpr int64_t kMaxWindowVolume = 1024;
// The keys of a tile. With its planes and results it stays in L2.
constexpr int64_t kTileBytes = 96 << 10;

// Each bit of a window's number in its group, from the lowest, stands for a step along some axis.
// A group grows to between a third and two thirds of the window, beyond which little is shared.
AxisList axes_of_bits(const FilterProblem& problem) {
  // With several axes, the largest groups would leave a tile too few of them.
  const int max_windows = kMaxGroupWindows / (windowed_axes(problem).size() > 1 ? 2 : 1);
  AxisList axes;
  for (int64_t step = 1; step < max_windows; step *= 2) {
    for (int axis = 0; axis < problem.rank(); ++axis) {
      if (3 * step <= problem.window[axis] && step < problem.output[axis] &&
          1 << axes.size() < max_windows) {
        axes.push_back(axis);
      }
    }
  }
  return axes;
}

// The ranks that windows with enough valid elements can want, if that depends on their count.
std::optional<Ranks> ranks_of_partial_windows(const FilterProblem& problem) {
  const FilterDesc& desc = problem.desc;
  const Ranks fewest = ranks_among(desc, std::min(min_valid_elements(desc), problem.taps));
  const Ranks whole = ranks_among(desc, problem.taps);
  if (!has_partial_windows(problem) || (fewest.low == whole.low && fewest.high == whole.high))
    return std::nullopt;
  return Ranks{fewest.low, whole.high};
}

// For an output, given the vectors that its networks store. A store takes a cycle, on the 32 bytes
// of most processors, and a comparison of 64-bit keys about twice that.
double network_cycles(const FilterProblem& problem, double stores, int windows) {
  constexpr double kCyclesToBuild = 100;
  const int key_bytes = size_of(problem.desc.dtype);
  const double lanes = key_bytes == 8 ? 3 : 32 / key_bytes;
  const auto outputs = static_cast<double>(volume(problem.rank(), problem.output));
  return (stores + 12) * (1.3 / lanes + kCyclesToBuild * windows / outputs);
}

class NetworkSelection final : public Selection {
 public:
  explicit NetworkSelection(const FilterProblem& problem)
      : problem_(problem),
        rank_(problem.rank()),
        row_axis_(rank_ > 1 && problem.window[rank_ - 1] == 1 ? rank_ - 2 : rank_ - 1),
        key_bytes_(size_of(problem.desc.dtype)) {
    group_.fill(1);
    windows_.push_back({});
    for (const int axis : axes_of_bits(problem)) {
      for (size_t window = 0, half = windows_.size(); window < half; ++window) {
        windows_.push_back(windows_[window]);
        windows_.back()[axis] += group_[axis];
      }
      group_[axis] *= 2;
    }
    phase_stride_ = dense_strides(rank_, group_);
    lay_out_planes();

    const std::vector<NetworkInput> inputs = list_inputs();
    whole_ = build(inputs, ranks_among(problem.desc, problem.taps));
    if (const auto ranks = ranks_of_partial_windows(problem)) {
      partial_ = build(inputs, *ranks);
      counts_per_rank_ = problem.desc.statistic == Statistic::median ? 2 : 1;
      first_count_ = counts_per_rank_ == 2 ? 2 * ranks->low + 1 : ranks->low - problem.desc.rank;
    }
  }

  Index tile() const override { return tile_; }

  size_t scratch_bytes() const override {
    return slot_bytes() + 3 * planes_bytes() + row_bytes() + phase_scratch_bytes(row_bytes());
  }

  double cycles_per_output() const override {
    // Where only borders make windows partial, many tiles have none.
    const double partial = !partial_ ? 0 : problem_.skips_elements() ? 1 : 0.5;
    const double stores =
        (1 - partial) * stores_of(whole_) + (partial_ ? partial * stores_of(*partial_) : 0);
    return network_cycles(problem_, stores, static_cast<int>(windows_.size()));
  }

  void run(const KeyTile& tile) const override {
    const bool is_partial = tile.counts && partial_;
    std::byte* inputs = tile.scratch + slot_bytes();
    std::byte* low = inputs + planes_bytes();
    std::byte* high = low + planes_bytes();
    std::byte* excesses = high + planes_bytes();
    std::byte* scratch = excesses + row_bytes();

    for_each_row(problem_.reach(tile.outputs), tile.key_stride, scratch,
                 [&](const PhasedRow& shape, int64_t row, int64_t planes) {
                   split_phases(shape, tile.keys + row, inputs + planes);
                 });
    if (is_partial) {
      for_each_row(tile.outputs, dense_strides(rank_, tile.outputs), scratch,
                   [&](const PhasedRow& shape, int64_t row, int64_t planes) {
                     counts_to_lanes(tile.counts + row / key_bytes_,
                                     shape.pixels * shape.pixel_bytes / key_bytes_,
                                     static_cast<uint32_t>(first_count_), key_bytes_, excesses);
                     split_phases(shape, excesses, low + planes);
                   });
    }
    run_strips(tile.outputs,
               {is_partial ? *partial_ : whole_, key_bytes_, tile.scratch, inputs, low,
                tile.high ? high : nullptr, result_planes_, is_partial ? counts_per_rank_ : 0});
    for_each_row(tile.outputs, tile.result_stride, scratch,
                 [&](const PhasedRow& shape, int64_t row, int64_t planes) {
                   join_phases(shape, low + planes, tile.low + row);
                   if (tile.high) join_phases(shape, high + planes, tile.high + row);
                 });
  }

 private:
  void lay_out_planes() {
    // A halo costs loads, but on the inner axes it also costs idle lanes.
    Index overhead{};
    for (int axis = 0, weight = 1; axis < rank_; ++axis) {
      overhead[axis] = weight * (problem_.window[axis] - 1);
      if (problem_.window[axis] > 1) weight = 4;
    }
    overhead[rank_ - 1] += 2 * kCacheLine / key_bytes_;
    tile_ = grow_tile(problem_, group_, overhead, kTileBytes / key_bytes_);

    Index plane{};
    for (int axis = 0; axis < rank_; ++axis) {
      const int64_t groups = ceil_divide(tile_[axis], group_[axis]);
      tile_[axis] = groups * group_[axis];
      plane[axis] = groups + ceil_divide(problem_.window[axis] - 1, group_[axis]);
    }
    plane_stride_ = dense_strides(rank_, plane);
    // An odd number of cache lines spreads the planes over the cache's sets.
    const int64_t bytes = volume(rank_, plane) * key_bytes_ + kStripBytes;
    plane_bytes_ = (ceil_divide<int64_t>(bytes, kCacheLine) | 1) * kCacheLine;
    for (const Index& window : windows_) result_planes_.push_back(offset_of(window));
  }

  // The byte in the planes of the key at these coordinates of the tile.
  int64_t offset_of(const Index& at) const {
    int64_t offset = 0;
    for (int axis = 0; axis < rank_; ++axis) {
      const int shift = std::countr_zero(static_cast<uint64_t>(group_[axis]));
      offset += (at[axis] & (group_[axis] - 1)) * phase_stride_[axis] * plane_bytes_ +
                (at[axis] >> shift) * plane_stride_[axis] * key_bytes_;
    }
    return offset;
  }

  std::vector<NetworkInput> list_inputs() const {
    const Box reach{{}, problem_.reach(group_)};
    const Index stride = dense_strides(rank_, reach.count);
    std::vector<NetworkInput> inputs;
    Index at{};
    do {
      inputs.push_back({0, static_cast<uint32_t>(kInputBase + offset_of(at))});
    } while (advance(rank_, reach, at));

    size_t tap = 0;
    do {
      if (!problem_.footprint.empty() && !problem_.footprint[tap++]) continue;
      for (size_t window = 0; window < windows_.size(); ++window) {
        inputs[dot(rank_, at, stride) + dot(rank_, windows_[window], stride)].windows |=
            WindowSet{1} << window;
      }
    } while (advance(rank_, {{}, problem_.window}, at));
    return inputs;
  }

  Network build(const std::vector<NetworkInput>& inputs, const Ranks& ranks) const {
    return build_network(inputs, static_cast<int>(windows_.size()), ranks, kStripBytes);
  }

  double stores_of(const Network& network) const {
    return static_cast<double>(2 * network.comparators.size() + network.results.size()) /
           static_cast<double>(windows_.size());
  }

  int64_t slot_bytes() const {
    return std::max(whole_.slots_end, partial_ ? partial_->slots_end : 0);
  }
  int64_t planes_bytes() const { return std::ssize(windows_) * plane_bytes_; }
  // Of the longest row with its halo, in whole cache lines.
  int64_t row_bytes() const {
    const int64_t keys = problem_.reach(tile_)[row_axis_] * plane_stride_[row_axis_];
    return ceil_divide<int64_t>(keys * key_bytes_, kCacheLine) * kCacheLine;
  }

  // Calls `visit(shape, byte of the row, byte in the planes)` for each row of a box of keys.
  template <class Visit>
  void for_each_row(const Index& extent, const Index& stride, std::byte* scratch,
                    const Visit& visit) const {
    const PhasedRow shape{key_bytes_,
                          extent[row_axis_],
                          (row_axis_ == rank_ - 1 ? 1 : extent[rank_ - 1]) * key_bytes_,
                          stride[row_axis_] * key_bytes_,
                          plane_stride_[row_axis_] * key_bytes_,
                          group_[row_axis_],
                          plane_bytes_,
                          scratch};
    const Box rows{{}, extent};
    Index at{};
    do {
      visit(shape, dot(rank_, at, stride) * key_bytes_, offset_of(at));
    } while (advance(row_axis_, rows, at));
  }

  // Covers each row of groups with strips. One that reaches into the next rows does them too.
  void run_strips(const Index& outputs, const NetworkRun& run) const {
    Box groups{};
    for (int axis = 0; axis < rank_; ++axis)
      groups.count[axis] = ceil_divide(outputs[axis], group_[axis]);
    Index at{};
    int64_t done = 0;
    do {
      const int64_t begin = dot(rank_, at, plane_stride_) * key_bytes_;
      const int64_t end = begin + groups.count[row_axis_] * plane_stride_[row_axis_] * key_bytes_;
      if (done < end) done = run_network(run, std::max(done, begin), end);
    } while (advance(row_axis_, groups, at));
  }

  const FilterProblem& problem_;
  int rank_;
  // Rows run along this axis. If there is one inside it, that has no window and makes up a pixel.
  int row_axis_;
  int key_bytes_;
  // A group's extents, and where each of its windows starts.
  Index group_{};
  std::vector<Index> windows_;

  Index tile_{};
  // In planes, and in keys.
  Index phase_stride_{};
  Index plane_stride_{};
  int64_t plane_bytes_ = 0;
  std::vector<int64_t> result_planes_;

  Network whole_;
  // For tiles with counts. Its first result is for windows of up to `first_count_` valid elements.
  std::optional<Network> partial_;
  int64_t first_count_ = 0;
  int counts_per_rank_ = 0;
};

}  // namespace

std::unique_ptr<FilterKernel> network_kernel(const FilterProblem& problem) {
  if (!is_sliding_rank(problem) || window_volume(problem) > kMaxWindowVolume) return nullptr;
  const bool is_partial = ranks_of_partial_windows(problem).has_value();
  // Counts must fit in a key.
  if (is_partial && size_of(problem.desc.dtype) == 1 && problem.taps > UINT8_MAX) return nullptr;
  if (problem.is_forced()) return selecting(problem, std::make_unique<NetworkSelection>(problem));

  // What a network stores for each tap at the least, so that a hopeless one is not built.
  const double stores_per_tap = is_partial ? 2.5 : windowed_axes(problem).size() > 1 ? 1.8 : 0.5;
  const double rival = std::min(histogram_cycles(problem), ordinal_cycles(problem));
  if (network_cycles(problem, stores_per_tap * static_cast<double>(problem.taps),
                     1 << axes_of_bits(problem).size()) > rival) {
    return nullptr;
  }
  auto selection = std::make_unique<NetworkSelection>(problem);
  if (selection->cycles_per_output() > rival) return nullptr;
  return selecting(problem, std::move(selection));
}

}  // namespace poolkit::cpu
