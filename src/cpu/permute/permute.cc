// Lowers a permutation onto memory, chooses its kernel and tile, and runs the tiles.

#include "cpu/permute/permute.h"

#include <algorithm>
#include <cstdlib>

#include "cpu/base/tiling.h"
#include "cpu/permute/simd/move.h"

namespace poolkit::cpu {
namespace {

// A tile's source and target stay in the cache together, so that a line used in parts is read once.
constexpr int64_t kTileBytes = 96 << 10;
constexpr double kBytesPerCycle = 8;

class OffsetTable {
 public:
  OffsetTable(const AxisGroup& group, const Index& count, const Index& stride) {
    if (group.empty()) return;
    Nest nest;
    for (const int axis : group) nest.add(count[axis], {stride[axis]});
    for_each_point(nest, [&](const Offsets& at) { offsets_.push_back(at.source); });
  }

  std::span<const int64_t> offsets() const { return {offsets_.begin(), offsets_.end()}; }

 private:
  SmallVector<int64_t, kMaxGroup> offsets_;
};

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
      return PermuteProgram(problem, kernel, *schedule, override);
  }
  return std::nullopt;
}

PermuteProgram::PermuteProgram(const PermuteProblem& problem, const PermuteKernel& kernel,
                               const PermuteSchedule& schedule, const Override& override)
    : problem_(problem), kernel_(&kernel), schedule_(schedule), extent_(problem.extent) {
  const int rank = problem.rank;
  extent_[rank] = problem.element_bytes;
  tile_ = extent_;

  // Only a group's outermost axis may be cut, or the group would have holes.
  Index distance{};
  for (int axis = 0; axis < rank; ++axis) {
    distance[axis] =
        std::min(std::abs(problem.source_stride[axis]), std::abs(problem.target_stride[axis]));
    distance[axis] = std::max(distance[axis], problem.element_bytes);
  }
  distance[rank] = problem.element_bytes > kTileBytes ? 1 : 0;
  for (const AxisGroup* group : {&schedule_.dense_in_target, &schedule_.dense_in_source}) {
    int64_t room = kMaxGroup;
    for (int i = group->size() - 1; i >= 0; --i) {
      const int axis = (*group)[i];
      tile_[axis] = even_part(extent_[axis], room);
      room /= tile_[axis];
      distance[axis] = 0;
    }
  }

  tile_ = shrink_tile(rank + 1, tile_, distance, kTileBytes);
  const Index overridden = overridden_tile(rank, tile_, override);
  for (int axis = 0; axis < rank; ++axis) {
    if (distance[axis] > 0) tile_[axis] = overridden[axis];
  }
  cycles_ =
      overridden_cycles(static_cast<double>(volume(rank + 1, extent_)) / kBytesPerCycle, override);
}

void PermuteProgram::move_tile(const Box& box, const std::byte* source, std::byte* target) const {
  const int rank = problem_.rank;
  source += dot(rank, box.begin, problem_.source_stride) + box.begin[rank];
  target += dot(rank, box.begin, problem_.target_stride) + box.begin[rank];
  const OffsetTable sources(schedule_.dense_in_target, box.count, problem_.source_stride);
  const OffsetTable targets(schedule_.dense_in_source, box.count, problem_.target_stride);

  // The last tile along an axis may be too thin for the kernel's vectors.
  const int lanes = schedule_.lanes;
  const auto shortest =
      static_cast<int64_t>(std::min(sources.offsets().size(), targets.offsets().size()));
  if ((lanes >= 0 && box.count[lanes] == 1) ||
      (shortest > 0 && shortest * problem_.element_bytes < kTransposeBytes)) {
    return move_runs({source, target,
                      copy_nest(rank, box.count, problem_.source_stride, problem_.target_stride),
                      box.count[rank]});
  }

  Index count = box.count;
  for (const int axis : schedule_.dense_in_target) count[axis] = 1;
  for (const int axis : schedule_.dense_in_source) count[axis] = 1;
  if (lanes >= 0) count[lanes] = 1;
  Nest nest = copy_nest(rank, count, problem_.source_stride, problem_.target_stride);
  if (lanes >= 0)
    nest.add(box.count[lanes], {problem_.source_stride[lanes], problem_.target_stride[lanes]});
  kernel_->move({source, target, nest, box.count[rank], sources.offsets(), targets.offsets()});
}

Status PermuteProgram::run(const void* source, void* target, Executor& executor) const {
  const int rank = problem_.rank;
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(target);
  const auto list_memory = [&](const Box& box, PrefetchList& list) {
    const auto add = [&](const std::byte* tensor, const Index& stride) {
      list.add(tensor + dot(rank, box.begin, stride) + box.begin[rank], rank, box.count, stride, 1,
               box.count[rank]);
    };
    add(from, problem_.source_stride);
    add(to, problem_.target_stride);
  };
  return for_each_tile(tiling(), {cycles_}, executor,
                       2 * static_cast<double>(volume(rank + 1, extent_)), list_memory,
                       [&](const Box& box, std::byte*) { move_tile(box, from, to); });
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
