// Holding a filter against its oracle.
#pragma once

#include "support/check.h"
#include "support/oracles/filter_oracle.h"

namespace poolkit::testing {

/// On random data in which `missing` is rare or common, and with a random mask if `masked`. Where
/// a result does not fit its dtype, every kernel must say so. Returns the kernels that gave
/// results.
std::set<std::string_view> check_filter(const Problem& problem, Random& random, const Trial& trial,
                                        bool masked = false);

/// The same on given data.
std::set<std::string_view> check_filter_on(const Problem& problem, const Elements& x,
                                           const std::vector<bool>& mask, Random& random,
                                           const Trial& trial);

}  // namespace poolkit::testing
