// Each block of keys is sorted once. A window is then a set of small distinct integers, whatever
// the keys' width and ties, and a step changes two of them for each chord of the window.

#include "cpu/window/filter/ranks/simd/ordinal.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "cpu/base/nest.h"
#include "cpu/window/filter/key_types.h"
#include "cpu/window/filter/ranks/argsort.h"
#include "cpu/window/filter/ranks/ranks.h"
#include "cpu/window/filter/ranks/sliding.h"

namespace poolkit::cpu {
namespace {

// The most keys that a block may have, with all that the driver and this selection keep for each.
double max_block_keys(const FilterProblem& problem) {
  const double bytes_per_key = 36 + 4.0 * size_of(problem.desc.dtype);
  return std::min((problem.tensor_bytes + 30e6) / bytes_per_key, double{INT32_MAX});
}

// A larger block shares less with its neighbours, but leaves the caches and makes searches longer.
Index choose_block(const FilterProblem& problem) {
  const double window = window_volume(problem);
  const double keys = std::max(std::clamp(12 * window, 2048.0, 16384.0), 5 * window);
  Index block{};
  Index overhead{};
  for (int axis = 0; axis < problem.rank(); ++axis) {
    block[axis] = 1;
    overhead[axis] = problem.window[axis] > 1 ? problem.window[axis] - 1 : -1;
  }
  return grow_tile(problem, block, overhead,
                   static_cast<int64_t>(std::min(keys, max_block_keys(problem))));
}

// Calls `visit(first tap, length)` for each run of taps along `axis`.
template <class Visit>
void for_each_chord(const FilterProblem& problem, int axis, const Visit& visit) {
  const int rank = problem.rank();
  const int64_t window = problem.window[axis];
  const Index stride = dense_strides(rank, problem.window);
  Box lines{{}, problem.window};
  lines.count[axis] = 1;
  Index at{};
  do {
    if (problem.footprint.empty()) {
      visit(at, window);
      continue;
    }
    const uint8_t* line = &problem.footprint[dot(rank, at, stride)];
    Index first = at;
    for (int64_t end = 0; end <= window; ++end) {
      if (end < window && line[end * stride[axis]]) continue;
      if (end > first[axis]) visit(first, end - first[axis]);
      first[axis] = end + 1;
    }
  } while (advance(rank, lines, at));
}

int64_t count_chords(const FilterProblem& problem, int axis) {
  if (problem.footprint.empty()) return problem.taps / problem.window[axis];
  int64_t chords = 0;
  for_each_chord(problem, axis, [&](const Index&, int64_t) { ++chords; });
  return chords;
}

// The windowed axes, from that with the fewest chords on. There is at least one.
AxisList sweep_order(const FilterProblem& problem) {
  AxisList axes = windowed_axes(problem);
  if (axes.empty()) axes.push_back(0);
  Index chords{};
  for (const int axis : axes) chords[axis] = count_chords(problem, axis);
  axes.sort([&](int a, int b) { return chords[a] < chords[b]; });
  return axes;
}

// A step that visits all of `size` positions and spreads neighbours evenly: the golden section.
int64_t scrambling_step(int64_t size) {
  auto step = static_cast<int64_t>(0.618 * static_cast<double>(size));
  while (std::gcd(step, size) != 1) ++step;
  return step;
}

class OrdinalSelection final : public Selection {
 public:
  explicit OrdinalSelection(const FilterProblem& problem)
      : problem_(problem), axes_(sweep_order(problem)), key_bytes_(size_of(problem.desc.dtype)) {
    const int rank = problem.rank();
    const Index block = choose_block(problem);
    const Index reach = problem.reach(block);
    block_keys_ = volume(rank, reach);
    stride_ = dense_strides(rank, reach);
    for (const int axis : axes_) {
      std::vector<ChordEnds>& chords = chords_.emplace_back();
      for_each_chord(problem, axis, [&](const Index& first, int64_t length) {
        const int64_t offset = dot(rank, first, stride_);
        chords.push_back({static_cast<uint32_t>(offset),
                          static_cast<uint32_t>(offset + length * stride_[axis])});
      });
    }

    // A tile is several blocks side by side, with whole cache lines if those lie inside.
    Index overhead{};
    for (const int axis : axes_) overhead[axis] = -1;
    const bool has_channels = overhead[rank - 1] == 0;
    const int64_t blocks = has_channels ? kCacheLine / key_bytes_ : 1;
    const double keys =
        std::min(static_cast<double>(blocks * block_keys_), max_block_keys(problem));
    tile_ =
        grow_tile(problem, block, overhead, std::max<int64_t>(static_cast<int64_t>(keys), 32768));
  }

  Index tile() const override { return tile_; }

  size_t scratch_bytes() const override {
    return padded_keys() * (2 * sizeof(SortItem) + key_bytes_) + sweep_scratch_bytes(block_keys_);
  }

  double cycles_per_output() const override { return ordinal_cycles(problem_); }

  void run(const KeyTile& tile) const override {
    const int rank = problem_.rank();
    const Index count_stride = dense_strides(rank, tile.outputs);
    const Index reach = problem_.reach(tile.outputs);
    Index block{};
    block.fill(1);
    SmallVector<SweepAxis, kMaxRank> axes;
    for (const int axis : axes_) {
      block[axis] = reach[axis];
      axes.push_back({tile.outputs[axis], stride_[axis], count_stride[axis],
                      tile.result_stride[axis], chords_[axes.size()]});
    }
    const Nest gather = copy_nest(rank, block, tile.key_stride, stride_);

    const std::span items(reinterpret_cast<SortItem*>(tile.scratch), volume(rank, block));
    std::byte* spare = tile.scratch + padded_keys() * sizeof(SortItem);
    std::byte* keys = spare + padded_keys() * sizeof(SortItem);
    auto* ordinals = reinterpret_cast<uint32_t*>(spare);
    const OrdinalSweep sweep{problem_.desc,
                             problem_.taps,
                             axes,
                             keys,
                             items,
                             ordinals,
                             keys + padded_keys() * key_bytes_};
    const int64_t step = scrambling_step(std::ssize(items));
    for_each_slice(problem_, tile, axes_, [&](const TileSlice& slice) {
      // If equal keys stayed in the order of their positions, those in a window would lie in a
      // cluster, far from the next.
      for_key_type(key_bytes_, [&]<class Key>(Key) {
        const auto* from = reinterpret_cast<const Key*>(slice.keys);
        int64_t item = 0;
        for_each_point(gather, [&item, from, items, step,
                                to = reinterpret_cast<Key*>(keys)](const Offsets& at) {
          to[at.target] = from[at.source];
          items[item] = at.target;
          item += item + step < std::ssize(items) ? step : step - std::ssize(items);
        });
      });
      if (!argsort(keys, key_bytes_, items, reinterpret_cast<SortItem*>(spare))) return false;
      for (uint32_t ordinal = 0; const SortItem item : items) ordinals[index_of(item)] = ordinal++;
      return sweep_ordinals(sweep, slice);
    });
  }

 private:
  // So many that each buffer is whole cache lines.
  size_t padded_keys() const { return ceil_divide<size_t>(block_keys_, kCacheLine) * kCacheLine; }

  const FilterProblem& problem_;
  AxisList axes_;
  int key_bytes_;
  // A block's keys and ordinals have these strides, even if it is smaller than the largest.
  Index stride_{};
  int64_t block_keys_ = 0;
  // For each of `axes_`.
  std::vector<std::vector<ChordEnds>> chords_;
  Index tile_{};
};

}  // namespace

double ordinal_cycles(const FilterProblem& problem) {
  if (!is_sliding_rank(problem) || window_volume(problem) > max_block_keys(problem))
    return INFINITY;
  const Index block = choose_block(problem);
  const double keys_per_output = static_cast<double>(volume(problem.rank(), problem.reach(block))) /
                                 static_cast<double>(volume(problem.rank(), block));
  const double to_sort = 16 + 5 * std::min(size_of(problem.desc.dtype), 4);
  const auto chords = static_cast<double>(count_chords(problem, sweep_order(problem)[0]));
  return to_sort * keys_per_output + 3.5 * chords + 35;
}

std::unique_ptr<FilterKernel> ordinal_kernel(const FilterProblem& problem) {
  if (std::isinf(ordinal_cycles(problem))) return nullptr;
  return selecting(problem, std::make_unique<OrdinalSelection>(problem));
}

}  // namespace poolkit::cpu
