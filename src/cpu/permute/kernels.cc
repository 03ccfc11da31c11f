// The conditions under which each permute kernel applies, and the axes that it handles.

#include "cpu/permute/kernels.h"

#include <algorithm>
#include <array>

#include "cpu/permute/simd/move.h"

namespace poolkit::cpu {
namespace {

bool has_lane_sized_elements(const PermuteProblem& problem) {
  const int64_t bytes = problem.element_bytes;
  return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8;
}

// The axis that continues a dense run of `bytes` on the side with these strides, or -1.
int axis_after(const PermuteProblem& problem, const Index& stride, int64_t bytes) {
  for (int axis = problem.rank - 1; axis >= 0; --axis) {
    if (stride[axis] == bytes) return axis;
  }
  return -1;
}

// Grows a group outwards from the innermost axis of one side, while `accept(axis, size so far)`.
template <class Accept>
AxisGroup dense_group(const PermuteProblem& problem, const Index& stride, const Accept& accept) {
  AxisGroup group;
  for (int64_t size = 1;;) {
    const int axis = axis_after(problem, stride, size * problem.element_bytes);
    if (axis < 0 || !accept(axis, size)) break;
    group.push_back(axis);
    size *= problem.extent[axis];
  }
  std::reverse(group.begin(), group.end());
  return group;
}

int64_t size_of(const PermuteProblem& problem, const AxisGroup& group) {
  int64_t size = 1;
  for (const int axis : group) size *= problem.extent[axis];
  return size;
}

// One side is planar along the lanes; the other has groups of 2 to 4 elements back to back.
std::optional<PermuteSchedule> schedule_zip(const PermuteProblem& problem, bool target_is_zipped) {
  const Index& planar = target_is_zipped ? problem.source_stride : problem.target_stride;
  const Index& zipped = target_is_zipped ? problem.target_stride : problem.source_stride;
  const int lanes = axis_after(problem, planar, problem.element_bytes);
  if (!has_lane_sized_elements(problem) || lanes < 0 ||
      problem.extent[lanes] * problem.element_bytes < kTransposeBytes) {
    return std::nullopt;
  }
  const AxisGroup group =
      dense_group(problem, zipped, [&](int axis, int64_t) { return axis != lanes; });
  const int64_t ways = size_of(problem, group);
  if (ways < 2 || ways > kMaxLaneStride || zipped[lanes] != ways * problem.element_bytes) {
    return std::nullopt;
  }
  return target_is_zipped ? PermuteSchedule{group, {}, lanes} : PermuteSchedule{{}, group, lanes};
}

std::optional<PermuteSchedule> schedule_interleave(const PermuteProblem& problem) {
  return schedule_zip(problem, true);
}

std::optional<PermuteSchedule> schedule_deinterleave(const PermuteProblem& problem) {
  return schedule_zip(problem, false);
}

std::optional<PermuteSchedule> schedule_transpose(const PermuteProblem& problem) {
  if (!has_lane_sized_elements(problem)) return std::nullopt;
  const int64_t side = kTransposeBytes / problem.element_bytes;
  const int source_lanes = axis_after(problem, problem.source_stride, problem.element_bytes);
  const AxisGroup in_target =
      dense_group(problem, problem.target_stride,
                  [&](int axis, int64_t size) { return size < side && axis != source_lanes; });
  const AxisGroup in_source =
      dense_group(problem, problem.source_stride, [&](int axis, int64_t size) {
        return size < 4 * side &&
               std::find(in_target.begin(), in_target.end(), axis) == in_target.end();
      });
  if (size_of(problem, in_target) < side || size_of(problem, in_source) < side) return std::nullopt;
  return PermuteSchedule{in_target, in_source};
}

// The short innermost axes of one side.
AxisGroup short_group(const PermuteProblem& problem, const Index& stride) {
  constexpr int64_t kMaxElementBytes = 256;
  constexpr int64_t kMaxExtent = 16;
  return dense_group(problem, stride, [&](int axis, int64_t size) {
    return problem.element_bytes <= kMaxElementBytes && problem.extent[axis] <= kMaxExtent &&
           size * problem.extent[axis] <= kMaxGroup;
  });
}

// Short loops cost more than their moves, so they are unrolled into a table of offsets. Taking
// the side with more of them also keeps both sides' memory in order.
std::optional<PermuteSchedule> schedule_table_scatter(const PermuteProblem& problem) {
  const AxisGroup group = short_group(problem, problem.source_stride);
  if (size_of(problem, group) <= size_of(problem, short_group(problem, problem.target_stride)))
    return std::nullopt;
  return PermuteSchedule{{}, group};
}

std::optional<PermuteSchedule> schedule_table_gather(const PermuteProblem& problem) {
  const AxisGroup group = short_group(problem, problem.target_stride);
  if (group.empty()) return std::nullopt;
  return PermuteSchedule{group};
}

std::optional<PermuteSchedule> schedule_runs(const PermuteProblem& /*problem*/) {
  return PermuteSchedule{};
}

}  // namespace

std::span<const PermuteKernel> permute_kernels() {
  static constexpr auto kKernels = std::to_array<PermuteKernel>({
      {"interleave", schedule_interleave, interleave},
      {"deinterleave", schedule_deinterleave, deinterleave},
      {"transpose", schedule_transpose, transpose},
      {"table_scatter", schedule_table_scatter, move_runs},
      {"table_gather", schedule_table_gather, move_runs},
      {"runs", schedule_runs, move_runs},
  });
  return kKernels;
}

}  // namespace poolkit::cpu
