#include "cpu/window/filter/footprint.h"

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
