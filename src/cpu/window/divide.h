// Dividing outputs by their windows' element counts.
#pragma once

#include <optional>

#include "cpu/window/problem.h"

namespace poolkit::cpu {

/// The divisor of every output in `box`, if they share one.
std::optional<double> uniform_divisor(const WindowProblem& problem, const Box& box);

/// target = source / divisor. Both grids have their origins at the box's corner, and `table` is
/// scratch of the work type for as many elements as the box has.
void divide_by_counts(const WindowProblem& problem, const Box& box, const StridedView& source,
                      const StridedView& target, const TypedPointer& table);

/// `sum` over the divisor of the window at `output`, rounded half to even. It wraps.
int64_t integer_average(Wide sum, const WindowProblem& problem, const Index& output);

}  // namespace poolkit::cpu
