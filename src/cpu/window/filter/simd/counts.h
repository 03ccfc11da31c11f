// The micro-kernel that counts the marked elements in each window of a tile.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/window/filter/footprint.h"

namespace poolkit::cpu {

struct CountCall {
  const FilterProblem& problem;
  /// Those of a footprint. A box needs none.
  std::span<const Chord> chords;
  Index outputs;
  /// 0 or 1 for each element that the outputs reach, in row-major order.
  const uint8_t* marks;
  /// For each output, in row-major order.
  uint32_t* counts;
  uint32_t* scratch;
};

/// It grows with the outputs.
int64_t count_scratch_words(const FilterProblem& problem, const Index& outputs);

void count_marks(const CountCall& call);

}  // namespace poolkit::cpu
