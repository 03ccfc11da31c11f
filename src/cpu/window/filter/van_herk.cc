// Extremes along one axis, in constant time for an output and with no padded copy of x. It serves
// the windows that are too long for a tile of keys, such as the whole of a long series.

#include <algorithm>
#include <cmath>

#include "cpu/base/nest_tiles.h"
#include "cpu/base/scratch.h"
#include "cpu/base/tiling.h"
#include "cpu/window/axis.h"
#include "cpu/window/filter/footprint.h"
#include "cpu/window/filter/kernels.h"
#include "cpu/window/filter/numbers.h"

namespace poolkit::cpu {
namespace {

// The highest key of some elements, and how many of them are valid and NaN.
struct Tally {
  void add(const Tally& other) {
    key = std::max(key, other.key);
    valid += other.valid;
    nans += other.nans;
  }

  uint64_t key = 0;
  int64_t valid = 0;
  int64_t nans = 0;
};

// A tile is up to a window's length of outputs, so each of its windows is a suffix of the first and
// a prefix of what follows. Scratch holds the tallies of a group of suffixes, and of the suffix
// after each group.
class VanHerkKernel final : public FilterKernel {
 public:
  explicit VanHerkKernel(const FilterProblem& problem)
      : problem_(problem), format_(problem.desc), axis_(chord_axis(problem)) {}

  Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const override {
    constexpr double kCyclesPerOutput = 100;
    const int rank = problem_.rank();
    Index tile;
    tile.fill(1);
    tile[axis_] = even_part(problem_.output[axis_], problem_.window[axis_]);
    tile = overridden_tile(rank, tile, problem_.override);
    const auto group = static_cast<int64_t>(std::ceil(std::sqrt(tile[axis_])));
    return for_each_result_tile(problem_, tile, kCyclesPerOutput, (2 * group + 1) * sizeof(Tally),
                                executor, [&](const Box& box, std::byte* scratch) {
                                  return run_tile(tensors, box, group,
                                                  reinterpret_cast<Tally*>(scratch));
                                });
  }

 private:
  bool run_tile(const FilterTensors<TypedPointer>& tensors, const Box& box, int64_t group,
                Tally* scratch) const {
    const int rank = problem_.rank();
    const FilterAxis& axis = problem_.axes[axis_];
    const FilterTensors<Index>& stride = problem_.stride;
    const int64_t outputs = box.count[axis_];
    Index line = box.begin;
    line[axis_] = 0;
    const int64_t in_x = dot(rank, line, stride.x);
    const int64_t in_mask = dot(rank, line, stride.mask);
    const int64_t in_y = dot(rank, box.begin, stride.y);
    const auto element = [&](int64_t tap) -> Tally {
      const int64_t source = source_coordinate(axis, box.begin[axis_] - axis.before + tap);
      if (source < 0) {
        return axis.border == Border::constant ? tally_of(problem_.desc.fill) : Tally();
      }
      const bool is_masked =
          problem_.has_mask &&
          tensors.mask.data[in_mask + source * stride.mask[axis_]] != std::byte{0};
      const uint64_t bits = load_element(tensors.x, in_x + source * stride.x[axis_]);
      return is_masked || format_.is_missing(bits) ? Tally() : tally_of(bits);
    };

    StopPoller poller;
    Tally* suffixes = scratch;
    Tally* after_group = scratch + group;
    Tally suffix;
    for (int64_t tap = axis.window; tap > 0; suffix.add(element(--tap))) {
      if (poller.stops_after(10)) return true;
      if (tap == outputs || (tap < outputs && tap % group == 0)) {
        after_group[(tap - 1) / group] = suffix;
      }
    }
    Tally prefix;
    for (int64_t first = 0; first < outputs && !stop_requested(); first += group) {
      const int64_t count = std::min(group, outputs - first);
      suffix = after_group[first / group];
      for (int64_t i = count - 1; i >= 0; suffixes[i--] = suffix) suffix.add(element(first + i));
      for (int64_t i = 0; i < count; ++i) {
        suffixes[i].add(prefix);
        const ResultBits result = result_of(suffixes[i]);
        if (!result) return false;
        store_element(*result, tensors.y, in_y + (first + i) * stride.y[axis_]);
        prefix.add(element(axis.window + first + i));
      }
    }
    return true;
  }

  Tally tally_of(uint64_t bits) const {
    return {format_.key_of(bits), 1, format_.is_nan(bits) ? 1 : 0};
  }

  ResultBits result_of(const Tally& tally) const {
    const FilterDesc& desc = problem_.desc;
    if (tally.valid < min_valid_elements(desc)) return desc.short_result;
    if (tally.nans > 0) return rounded_real(std::nan(""), desc.result_dtype);
    const uint64_t bits = format_.bits_of(tally.key);
    return rounded_midpoint(bits, bits, desc);
  }

  const FilterProblem& problem_;
  ElementFormat format_;
  int axis_;
};

}  // namespace

std::unique_ptr<FilterKernel> van_herk_kernel(const FilterProblem& problem) {
  if (!is_extreme(problem.desc) || !slides_along_one_axis(problem)) return nullptr;
  return std::make_unique<VanHerkKernel>(problem);
}

}  // namespace poolkit::cpu
