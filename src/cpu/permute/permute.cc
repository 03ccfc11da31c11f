// Lowers a permutation onto memory, chooses its kernel and tile, and runs the tiles.

#include "cpu/permute/permute.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/base/tiling.h"
#include "cpu/permute/simd/move.h"

namespace poolkit::cpu {
namespace {

// A tile's source and target stay in L2 together, so that a line used in parts is read once.
constexpr int64_t kTileBytes = 256 << 10;
constexpr double kBytesPerCycle = 8;

}  // namespace

LoopSet factor_loops(const PermuteGeometry& geometry, const StrideArray& input,
                     const StrideArray& output) {
  LoopSet loops;
  for (const PermuteFactor& factor : geometry.factors()) {
    if (factor.extent == 1) continue;
    loops.push_back({factor.extent, Offsets{factor.input_weight * input[factor.input_axis],
                                            factor.output_weight * output[factor.output_axis]} *
                                        size_of(geometry.dtype())});
  }
  return loops;
}

PermuteProblem::PermuteProblem(const LoopSet& loops, int64_t size) : element_bytes(size) {
  const Nest nest = nest_in_order_of(&Offsets::target, loops);
  rank = nest.depth();
  if (rank > 0 && nest.lanes().stride == Offsets{element_bytes, element_bytes}) {
    element_bytes *= nest[--rank].count;
  }
  for (int axis = 0; axis < rank; ++axis) {
    extent[axis] = nest[axis].count;
    source_stride[axis] = nest[axis].stride.source;
    target_stride[axis] = nest[axis].stride.target;
  }
}

std::optional<PermuteProgram> PermuteProgram::create(const PermuteProblem& problem,
                                                     const Override& override) {
  for (const PermuteKernel& kernel : permute_kernels()) {
    if (!override.kernel.empty() && override.kernel != kernel.name) continue;
    if (const auto schedule = kernel.schedule(problem))
      return PermuteProgram(kernel, *schedule, override);
  }
  return std::nullopt;
}

PermuteProgram::PermuteProgram(const PermuteKernel& kernel, const PermuteSchedule& schedule,
                               const Override& override)
    : kernel_(&kernel), schedule_(schedule) {
  const int rank = schedule.loops.size();
  Index distance{};
  for (int level = 0; level < rank; ++level) {
    const auto& [count, stride] = schedule.loops[level];
    extent_[level] = count;
    distance[level] = std::max(std::min(std::abs(stride.source), std::abs(stride.target)),
                               schedule.element_bytes);
  }
  tile_ = overridden_tile(
      rank, shrink_tile(rank, extent_, distance, kTileBytes / schedule.point_bytes), override);
  const int64_t bytes = volume(rank, extent_) * schedule.point_bytes;

  cycles_ = overridden_cycles(static_cast<double>(bytes) / kBytesPerCycle, override);
}

void PermuteProgram::move_tile(const Box& box, const std::byte* source, std::byte* target) const {
  const auto move = [&](const Box& part, Offsets corner) {
    Nest nest;
    for (int level = 0; level < schedule_.loops.size(); ++level) {
      const Offsets& stride = schedule_.loops[level].stride;
      corner = corner + stride * part.begin[level];
      nest.add(part.count[level], stride);
    }
    kernel_->move({source + corner.source, target + corner.target, nest, schedule_.element_bytes,
                   schedule_.planes, &schedule_.table, schedule_.ahead});
  };
  move(box, {});

  const int level = schedule_.stepped_loop;
  if (level < 0 || box.begin[level] + box.count[level] < extent_[level]) return;
  Box last = box;
  last.begin[level] = extent_[level] - 1;
  last.count[level] = 1;
  move(last, schedule_.remainder);
}

Status PermuteProgram::run(const void* source, void* target, Executor& executor) const {
  return for_each_tile(tiling(), {cycles_}, executor, [&](const Box& box, std::byte*) {
    move_tile(box, static_cast<const std::byte*>(source), static_cast<std::byte*>(target));
  });
}

void PermuteProgram::run_on_this_thread(const std::byte* source, std::byte* target) const {
  const Tiling tiles = tiling();
  for (int64_t number = 0; number < tiles.size(); ++number)
    move_tile(tiles[number], source, target);
}

void copy_strided(const LoopSet& loops, int64_t size, const std::byte* source, std::byte* target) {
  PermuteProgram::create({loops, size}, {}).value().run_on_this_thread(source, target);
}

}  // namespace poolkit::cpu
