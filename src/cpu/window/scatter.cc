#include "cpu/window/scatter.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/errors.h"
#include "cpu/window/band_sums.h"
#include "cpu/window/cost.h"
#include "cpu/window/footprint.h"
#include "cpu/window/kernels/accumulators.h"

namespace poolkit::cpu {
namespace {

constexpr double kIndexTileElements = 2048;

// Adds dy at `positions_of(part, scratch)`, for parts of up to `tile` outputs.
template <class Positions>
Status scatter(const WindowProblem& problem, const Bands& bands,
               const PerTensor<TypedPointer>& tensors, const Index& tile, Workload workload,
               Executor& executor, const Positions& positions_of, std::atomic<int64_t>& claimed) {
  const int rank = problem.rank();
  const DType work = bands.term_type;
  const int64_t widened_size = work == problem.dtype ? 0 : volume(rank, tile);
  const int64_t sums_size = bands.in_place ? 0 : volume(rank, bands.tile);
  workload.scratch_bytes +=
      scratch_bytes(widened_size, work) + scratch_bytes(sums_size, bands.sum_type);
  workload.cycles += 2 * real_volume(rank, problem.output) + memory_cycles(problem);

  const Tiling tiling(rank, {{}, problem.input}, bands.tile);
  const auto outputs_of = [&](const Box& band) { return bands.outputs_over(problem, band); };
  const auto add_band = [&](const Box& band, std::byte* memory) {
    Scratch scratch(memory);
    const TypedPointer widened = scratch.take(widened_size, work);
    const StridedView dx = StridedView{tensors.dx, problem.stride.dx}.from(rank, band.begin);
    const TypedPointer pointer =
        bands.in_place ? dx.origin : scratch.take(sums_size, bands.sum_type);
    BandSums sums(problem, bands, band, pointer);

    int64_t added = 0;
    const Tiling parts(rank, outputs_of(band), tile);
    for (int64_t number = 0; number < parts.size(); ++number) {
      const Box part = parts[number];
      StridedView dy = StridedView{tensors.y, problem.stride.y}.from(rank, part.begin);
      if (widened_size > 0) {
        const StridedView narrow = std::exchange(dy, {widened, dense_strides(rank, part.count)});
        convert(rank, part.count, narrow, dy);
      }
      added += sums.add(part, dy, positions_of(part, scratch.rest()));
    }
    sums.zero_up_to(band.count[bands.cut]);
    if (!bands.in_place) store_sums(rank, band.count, pointer, dx);
    claimed += added;
  };
  return for_each_window_tile(problem, tensors, tiling, workload, executor, outputs_of, add_band);
}

// Counts the indices that name an element, and notes any that is neither that nor -1.
template <class Position>
int64_t count_valid(const WindowProblem& problem, const Position* indices, bool& stray) {
  int64_t plane = 1;
  for (int i = 0; i < problem.rank(); ++i)
    plane = std::max(plane, problem.position_stride[i] * problem.input[i]);
  int64_t valid = 0;
  for_each_point(copy_nest(problem.rank(), problem.output, problem.stride.indices, {}),
                 [&](const Offsets& at) {
                   const int64_t index = indices[at.source];
                   valid += index >= 0 && index < plane ? 1 : 0;
                   stray = stray || index < -1 || index >= plane;
                 });
  return valid;
}

}  // namespace

Status scatter_to_argmax(const ArgmaxFinder& argmax, Executor& executor) {
  std::atomic<int64_t> claimed{0};
  return scatter(
      argmax.problem, Bands(argmax.problem, false), argmax.tensors, argmax.method.tile,
      argmax.workload(), executor,
      [&](const Box& part, std::byte* scratch) { return argmax.find(part, scratch); }, claimed);
}

Status scatter_to_indices(const WindowProblem& problem, const PerTensor<TypedPointer>& tensors,
                          Executor& executor, bool& out_of_range) {
  const int rank = problem.rank();
  const StridedView indices{tensors.indices, problem.stride.indices};
  std::atomic<int64_t> claimed{0};
  const auto scatter_in = [&](const Bands& bands) {
    return scatter(
        problem, bands, tensors, fill_tile(rank, problem.output, kIndexTileElements), {}, executor,
        [&](const Box& part, std::byte*) { return indices.from(rank, part.begin); }, claimed);
  };

  // Indices from a forward pass are all claimed by some band, and then nothing needs checking.
  POOLKIT_RETURN_IF_ERROR(scatter_in(Bands(problem, false)));
  if (claimed == volume(rank, problem.output)) return {};
  const int64_t valid = tensors.indices.dtype == DType::int32
                            ? count_valid(problem, tensors.indices.as<int32_t>(), out_of_range)
                            : count_valid(problem, tensors.indices.as<int64_t>(), out_of_range);
  // Otherwise some index is far from its own window.
  return claimed == valid ? Status() : scatter_in(Bands(problem, true));
}

}  // namespace poolkit::cpu
