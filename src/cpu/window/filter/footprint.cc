#include "cpu/window/filter/footprint.h"

#include <algorithm>

#include "cpu/base/tiling.h"
#include "cpu/window/axis.h"

namespace poolkit::cpu {

bool can_list_taps(const FilterProblem& problem) {
  return real_volume(problem.rank(), problem.window) <= kMaxListedTaps;
}

int chord_axis(const FilterProblem& problem) {
  int axis = problem.rank() - 1;
  while (axis > 0 && is_untouched(problem.axes[axis])) --axis;
  return axis;
}

bool is_blocks(const FilterProblem& problem) {
  return std::ranges::any_of(problem.axes, [](const FilterAxis& axis) { return axis.stride > 1; });
}

bool slides_along_one_axis(const FilterProblem& problem) {
  return problem.footprint.empty() && !is_blocks(problem) &&
         std::ranges::count_if(problem.axes, is_untouched) >= problem.rank() - 1;
}

Index sliding_tile(const FilterProblem& problem, const TileBudget& budget) {
  const int rank = problem.rank();
  const int last = chord_axis(problem);
  Index tile = problem.output;
  std::fill_n(tile.begin(), last + 1, 1);
  tile = fill_tile(rank, tile, budget.channels);
  const auto pixels = static_cast<int64_t>(budget.row / real_volume(rank, tile));
  tile[last] = even_part(problem.output[last], std::max<int64_t>(pixels, 1));
  for (int i = 0; i <= last; ++i) {
    const int64_t halos = i == last ? 3 : 1;
    tile[i] = even_part(problem.output[i], std::max(tile[i], halos * (problem.window[i] - 1)));
  }
  for (int i = std::max(last - 1, 0); i >= 0; --i) {
    const Index reach = problem.reach(tile);
    const auto grown = static_cast<int64_t>(static_cast<double>(reach[i]) * budget.keys /
                                            real_volume(rank, reach));
    tile[i] = even_part(problem.output[i], std::max(tile[i], grown - problem.window[i] + 1));
  }
  return tile;
}

std::vector<Chord> chords_of(const FilterProblem& problem) {
  const int64_t width = problem.window[chord_axis(problem)];
  const int64_t positions = volume(problem.rank(), problem.window);
  std::vector<Chord> chords;
  for (int64_t row = 0; row < positions; row += width) {
    if (problem.footprint.empty()) {
      chords.push_back({row, width});
      continue;
    }
    for (int64_t position = row; position < row + width; ++position) {
      if (problem.footprint[position] == 0) continue;
      if (position == row || problem.footprint[position - 1] == 0) chords.push_back({position, 0});
      ++chords.back().length;
    }
  }
  return chords;
}

int64_t offset_in_window(const FilterProblem& problem, int64_t position, const Index& stride) {
  int64_t offset = 0;
  for (int axis = problem.rank() - 1; position > 0; position /= problem.window[axis--]) {
    offset += position % problem.window[axis] * stride[axis];
  }
  return offset;
}

void list_taps(const FilterProblem& problem, const std::vector<Chord>& chords, const Index& stride,
               int64_t* offsets) {
  const int64_t step = stride[chord_axis(problem)];
  for (const Chord& chord : chords) {
    const int64_t first = offset_in_window(problem, chord.position, stride);
    for (int64_t tap = 0; tap < chord.length; ++tap) *offsets++ = first + tap * step;
  }
}

}  // namespace poolkit::cpu
