#include "cpu/window/filter/ranks/sliding.h"

#include <algorithm>

#include "cpu/base/tiling.h"

namespace poolkit::cpu {

bool is_sliding_rank(const FilterProblem& problem) {
  const Statistic statistic = problem.desc.statistic;
  return (statistic == Statistic::median || statistic == Statistic::rank) &&
         std::ranges::all_of(problem.axes, [](const FilterAxis& axis) { return axis.stride == 1; });
}

bool has_partial_windows(const FilterProblem& problem) {
  return problem.skips_elements() || std::ranges::any_of(problem.axes, [](const FilterAxis& axis) {
           return axis.border == Border::ignore && meets_border(axis);
         });
}

double window_volume(const FilterProblem& problem) {
  double product = 1;
  for (const FilterAxis& axis : problem.axes) product *= static_cast<double>(axis.window);
  return product;
}

AxisList windowed_axes(const FilterProblem& problem) {
  AxisList axes;
  for (int axis = 0; axis < problem.rank(); ++axis)
    if (problem.window[axis] > 1) axes.push_back(axis);
  return axes;
}

Index grow_tile(const FilterProblem& problem, Index tile, const Index& overhead, int64_t max_keys) {
  const int rank = problem.rank();
  for (int axis = 0; axis < rank; ++axis) tile[axis] = std::min(tile[axis], problem.output[axis]);
  for (;;) {
    int worst = -1;
    for (int axis = 0; axis < rank; ++axis) {
      if (overhead[axis] < 0 || tile[axis] == problem.output[axis]) continue;
      if (worst < 0 || overhead[axis] * tile[worst] >= overhead[worst] * tile[axis]) worst = axis;
    }
    if (worst < 0) break;
    Index larger = tile;
    larger[worst] = std::min(tile[worst] + tile[worst] / 4 + 1, problem.output[worst]);
    if (volume(rank, problem.reach(larger)) > max_keys) break;
    tile = larger;
  }
  for (int axis = 0; axis < rank; ++axis) tile[axis] = even_part(problem.output[axis], tile[axis]);
  return tile;
}

}  // namespace poolkit::cpu
