// Dividing a box of outputs by their windows' cell counts.
#pragma once

#include "cpu/window_problem.h"

namespace poolkit::cpu {

/// The divisor of every output in `box`, if they share one.
std::optional<double> uniform_divisor(const WindowProblem& problem, const Box& box);

/// target = source / divisor. Both grids have their origins at the box's corner, and `table` is
/// scratch of the work type for as many elements as the box has.
void divide_by_counts(const WindowProblem& problem, const Box& box, const Grid& source,
                      const Grid& target, const Place& table);

}  // namespace poolkit::cpu
