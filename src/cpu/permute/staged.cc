// Runs a permutation with regrouped digits as two strided copies through scratch.

#include "cpu/permute/staged.h"

#include "cpu/base/nest_tiles.h"
#include "cpu/permute/permute.h"

namespace poolkit::cpu {
namespace {

constexpr double kStagedTileBytes = 32 << 10;
constexpr double kStagedBytesPerCycle = 2;

// The loops of a copy from a tile of one tensor to scratch that holds one group after another.
LoopSet staging_loops(const PermuteDigits& digits, const StrideArray& strides, int64_t size,
                      const Nest& groups, int64_t Offsets::* stream, const Box& box) {
  LoopSet loops;
  int64_t dense = size;
  const auto add = [&](int64_t count, int64_t stride) {
    loops.push_back({count, {stride, dense}});
    dense *= count;
  };
  for (const PermuteDigit& digit : digits) add(digit.extent, strides[digit.axis] * size);
  for (int level = groups.depth() - 1; level >= 0; --level) {
    add(box.count[level], groups[level].stride.*stream);
  }
  return loops;
}

}  // namespace

Status permute_staged(const PermuteGeometry& geometry, const std::byte* source,
                      const StrideArray& input, std::byte* target, const StrideArray& output,
                      const Override& override, Executor& executor) {
  const int64_t size = size_of(geometry.dtype());
  int64_t group_bytes = size;
  for (const PermuteDigit& digit : geometry.input_digits()) group_bytes *= digit.extent;
  const Nest groups = nest_in_order_of(&Offsets::target, factor_loops(geometry, input, output));
  const int rank = groups.depth();
  const Index extent = loop_counts(groups);
  const Index tile = overridden_tile(
      rank, fill_tile(rank, extent, kStagedTileBytes / static_cast<double>(group_bytes)), override);
  const double cycles =
      static_cast<double>(volume(rank, extent) * group_bytes) / kStagedBytesPerCycle;
  const Workload workload{overridden_cycles(cycles, override),
                          static_cast<size_t>(volume(rank, tile) * group_bytes)};
  return for_each_tile(
      Tiling(rank, {{}, extent}, tile), workload, executor, [&](const Box& box, std::byte* stage) {
        const Offsets corner = box_corner(groups, box);
        copy_strided(
            staging_loops(geometry.input_digits(), input, size, groups, &Offsets::source, box),
            size, source + corner.source, stage);
        LoopSet loops =
            staging_loops(geometry.output_digits(), output, size, groups, &Offsets::target, box);
        for (Loop& loop : loops) std::swap(loop.stride.source, loop.stride.target);
        copy_strided(loops, size, stage, target + corner.target);
      });
}

}  // namespace poolkit::cpu
