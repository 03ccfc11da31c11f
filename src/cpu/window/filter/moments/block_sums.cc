// Sums, means and counts of blocks of small integers. Doubles would take four to eight times the
// room of their elements, so those are added up as integers, a row of blocks at a time.

#include <algorithm>
#include <atomic>
#include <bit>

#include "core/errors.h"
#include "core/float_environment.h"
#include "core/types.h"
#include "cpu/base/nest_tiles.h"

#include "cpu/window/filter/moments/moments.h"
#include "cpu/window/filter/moments/simd/packed_sums.h"
#include "cpu/window/filter/moments/simd/values.h"

namespace poolkit::cpu {
namespace {

// The most elements in a tile's row, so that its sums and its results stay in L1.
constexpr int64_t kMaxSummedRow = 2048;

int sum_bits(const FilterProblem& problem) {
  return 8 * size_of(problem.desc.dtype) + std::bit_width(static_cast<uint64_t>(problem.taps - 1));
}

class BlockSumsKernel final : public FilterKernel {
 public:
  BlockSumsKernel(const FilterProblem& problem, int row_axis, int64_t channels)
      : problem_(problem),
        row_axis_(row_axis),
        channels_(channels),
        format_{ElementFormat(problem.desc), problem.desc.dtype, sum_bits(problem)},
        finish_{problem.desc.statistic, 0, static_cast<double>(min_valid_elements(problem.desc)),
                0} {}

  Status run(const FilterTensors<TypedPointer>& tensors, Executor& executor) const override {
    constexpr double kTileElements = 1 << 16;
    const RoundingToNearest rounding(!is_floating(problem_.desc.result_dtype));
    const int rank = problem_.rank();
    Index extents = problem_.output;
    extents[row_axis_] =
        even_part(extents[row_axis_], kMaxSummedRow / channels_ / problem_.window[row_axis_]);
    Index tile = overridden_tile(
        rank, fill_tile(rank, extents, kTileElements / static_cast<double>(problem_.taps)),
        problem_.override);
    std::copy(&problem_.output[row_axis_ + 1], &problem_.output[rank], &tile[row_axis_ + 1]);
    const Workload workload{
        overridden_cycles(static_cast<double>(volume(rank, problem_.input)), problem_.override),
        kMaxSummedRow * (sizeof(double) + 2 * sizeof(uint32_t))};
    std::atomic<bool> all_fit = true;
    const auto visit = [&](const Box& box, std::byte* scratch) {
      Index at = box.begin;
      do {
        if (!run_row(tensors, at, box.count[row_axis_], reinterpret_cast<double*>(scratch)))
          all_fit = false;
      } while (advance(row_axis_, box, at));
    };
    POOLKIT_RETURN_IF_ERROR(
        for_each_tile(Tiling(rank, {{}, problem_.output}, tile), workload, executor, visit));
    return all_fit ? Status() : result_does_not_fit(problem_.desc);
  }

 private:
  bool run_row(const FilterTensors<TypedPointer>& tensors, const Index& first, int64_t outputs,
               double* results) const {
    const int rank = problem_.rank();
    const RowWindows windows{outputs, problem_.window[row_axis_], problem_.window[row_axis_],
                             channels_};
    Box elements;
    for (int i = 0; i <= row_axis_; ++i) {
      elements.begin[i] = first[i] * problem_.window[i];
      elements.count[i] = std::min(problem_.window[i] * (i == row_axis_ ? outputs : 1),
                                   problem_.input[i] - elements.begin[i]);
    }
    auto* sums = reinterpret_cast<uint32_t*>(results + kMaxSummedRow);
    std::fill_n(sums, outputs * windows.window * channels_, 0);
    Index at = elements.begin;
    do {
      add_packed_row(format_, tensors.x.plus(dot(rank, at, problem_.stride.x)).data,
                     elements.count[row_axis_] * channels_, sums);
    } while (advance(row_axis_, elements, at));
    finish_packed_row(format_, windows, finish_, sums, results);

    Nest nest;
    nest.add(outputs, {channels_, problem_.stride.y[row_axis_]});
    if (row_axis_ + 1 < rank) nest.add(channels_, {1, problem_.stride.y[rank - 1]});
    return store_results(problem_.desc, results, nest,
                         tensors.y.plus(dot(rank, first, problem_.stride.y)));
  }

  const FilterProblem& problem_;
  int row_axis_;
  int64_t channels_;
  PackedFormat format_;
  Finish finish_;
};

}  // namespace

std::unique_ptr<FilterKernel> block_sums_kernel(const FilterProblem& problem) {
  constexpr int64_t kMaxChannels = 16;
  const FilterDesc& desc = problem.desc;
  const auto is_block = [](const FilterAxis& axis) {
    return axis.stride == axis.window && axis.before == 0 && axis.border == Border::ignore;
  };
  if ((desc.statistic != Statistic::sum && desc.statistic != Statistic::mean &&
       desc.statistic != Statistic::count) ||
      is_floating(desc.dtype) || size_of(desc.dtype) > 2 || problem.has_mask || problem.taps == 0 ||
      !std::ranges::all_of(problem.axes, is_block) ||
      sum_bits(problem) + std::bit_width(static_cast<uint64_t>(problem.taps)) > 32) {
    return nullptr;
  }
  // A row is the innermost axis, with any few channels inside it. It must be dense.
  const int last = problem.rank() - 1;
  const bool has_channels =
      last > 0 && problem.window[last] == 1 && problem.input[last] <= kMaxChannels;
  const int row_axis = has_channels ? last - 1 : last;
  const int64_t channels = has_channels ? problem.input[last] : 1;
  if (problem.stride.x[last] != 1 || problem.stride.x[row_axis] != channels ||
      problem.window[row_axis] * channels > kMaxSummedRow) {
    return nullptr;
  }
  return std::make_unique<BlockSumsKernel>(problem, row_axis, channels);
}

}  // namespace poolkit::cpu
