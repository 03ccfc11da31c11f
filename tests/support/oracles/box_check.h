// Holding a box op against its oracle. Both return what `run_everywhere` does.
#pragma once

#include "support/check.h"
#include "support/oracles/box_oracle.h"

namespace poolkit::testing {

std::set<std::string_view> check_boxes(const Problem& problem, const BoxInputs& values,
                                       Random& random, const Trial& trial,
                                       DType box_type = DType::float64);

/// With boxes in and around the images, of which there must be one.
std::set<std::string_view> check_random_boxes(const Problem& problem, Random& random, Trial trial);

}  // namespace poolkit::testing
