// A maximum over any footprint, as maxima along one axis after another.
//
// Fix the coordinates inside the outermost axis, and what is left of a footprint is a column. A
// disk has one distinct column for each height. The first stage makes a table for each, of the
// maxima under it, and each column adds only its two ends to the next shorter one. The next stage
// does the same along the next axis, with those tables as its elements, and the last has one table:
// the result. A long run of taps on one table takes a few from a table of wider and wider maxima.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/window/filter/problem.h"

namespace poolkit::cpu {

struct TableTap {
  int table;
  /// In the window, in row-major order.
  int64_t position;
};

/// A table of the maxima of `kWidening` entries of another, so many positions apart.
struct WidenedTable {
  static constexpr int kWidening = 4;

  int source;
  int target;
  int64_t spacing;
};

struct TableStep {
  /// It takes this many of the stage's taps, and unless it restarts, all that the step before took.
  int64_t taps;
  bool restarts;
};

struct ChordStage {
  int axis = 0;
  /// The first are those of the stage before, or the keys. The rest are widened from them.
  int tables = 1;
  std::vector<WidenedTable> widened{};
  std::vector<TableTap> taps{};
  /// Step i makes table i of the next stage.
  std::vector<TableStep> steps{};
};

using ChordPlan = std::vector<ChordStage>;

/// One stage for each axis that has a window, and at least one.
ChordPlan staged_plan(const FilterProblem& problem);
/// One stage that takes every tap from the keys.
ChordPlan direct_plan(const FilterProblem& problem);

/// The loads and stores for one output, with a store counted twice.
int64_t memory_operations(const ChordPlan& plan);

}  // namespace poolkit::cpu
