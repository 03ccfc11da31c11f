// Making a C++ call through the C ABI instead, which must not change what comes of it.
#pragma once

#include <span>

#include "poolkit/problem.h"

namespace poolkit::testing {

/// Plans with C's setters, and expects what `Plan::create` gives. What C cannot say, such as a
/// list of nine, must be refused on the way.
void expect_same_plan_through_c(const Problem& problem);

/// Runs a valid problem. The status has C's code and argument, and its whole message as the detail.
Status run_through_c(const Problem& problem, std::span<const ConstTensorView> inputs,
                     std::span<const TensorView> outputs, bool check = true);

}  // namespace poolkit::testing
