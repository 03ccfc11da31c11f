// The loop nests, tiles and cost of unpooling.

#include "cpu/select/unpool_problem.h"

#include <algorithm>
#include <cstdlib>

#include "core/memory.h"

namespace poolkit::cpu {

UnpoolProblem::UnpoolProblem(const UnpoolGeometry& geometry, const UnpoolTensors& tensors)
    : element_bytes(size_of(geometry.dtype())),
      point_count(geometry.points()),
      element_count(geometry.elements()) {
  LoopSet plane_loops;
  for (int axis = 0; axis < geometry.layout().rank; ++axis) {
    const int64_t count = geometry.pooled_shape()[axis];
    const Offsets stride{tensors.pooled.byte_stride(axis), tensors.unpooled.byte_stride(axis),
                         tensors.indices.byte_stride(axis)};
    if (!geometry.layout().is_spatial(axis)) {
      plane_loops.push_back({count, stride});
      continue;
    }
    if (point_count > 0) points.add(count, {stride.source, 0, stride.index});
    if (element_count > 0) elements.add(geometry.unpooled_shape()[axis], {0, stride.target});
  }
  planes = nest_in_order_of(&Offsets::target, plane_loops);

  int64_t nearest_element = elements.depth() == 0 ? 0 : INT64_MAX;
  for (int level = 0; level < elements.depth(); ++level) {
    nearest_element = std::min(nearest_element, std::abs(elements[level].stride.target));
  }
  while (outer_levels < planes.depth() &&
         std::abs(planes[outer_levels].stride.target) >= nearest_element) {
    ++outer_levels;
  }
}

Nest UnpoolProblem::points_of(const Box& box) const {
  const Index numbers = dense_strides(planes.depth(), box.count);
  Nest nest;
  const auto add_planes = [&](int first, int end) {
    for (int level = first; level < end; ++level) {
      nest.add(box.count[level], planes[level].stride + Offsets{.value = numbers[level]});
    }
  };
  add_planes(0, outer_levels);
  for (int level = 0; level < points.depth(); ++level) {
    nest.add(points[level].count, points[level].stride);
  }
  add_planes(outer_levels, planes.depth());
  return nest;
}

Index UnpoolProblem::choose_tile(int64_t max_planes, const Override& override,
                                 const Executor& executor) const {
  constexpr double kTileBytes = 16 << 10;
  const int rank = planes.depth();
  const Index extent = loop_counts(planes);
  const int64_t outer = volume(outer_levels, extent);
  const int64_t interleaved = volume(rank, extent) / outer;
  const int64_t shares = ceil_divide<int64_t>(std::max(executor.concurrency(), 1), outer);
  // At least two cache lines, so that threads contend for at most half of what they write.
  const int64_t min_planes = std::min<int64_t>(interleaved, 2 * kCacheLine / element_bytes);
  const auto together = static_cast<double>(std::max(ceil_divide(interleaved, shares), min_planes));
  const double small_planes =
      kTileBytes / static_cast<double>(std::max(point_count, element_count) * element_bytes);
  const double budget = std::min(std::max(together, small_planes), static_cast<double>(max_planes));
  return overridden_tile(rank, fill_tile(rank, extent, budget), override);
}

double UnpoolProblem::cycles() const {
  constexpr double kCyclesPerPoint = 3;
  constexpr double kBytesPerCycle = 16;
  return static_cast<double>(volume(planes.depth(), loop_counts(planes))) *
         (static_cast<double>(point_count) * kCyclesPerPoint +
          static_cast<double>(element_count * element_bytes) / kBytesPerCycle);
}

}  // namespace poolkit::cpu
