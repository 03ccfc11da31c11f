// Permutations of dense memory, as loops. Shapes play no part, so they compose through reshapes.
#pragma once

#include <optional>

#include "graph/base/operation.h"

namespace poolkit::graph {

/// `second` after `first`, both of the same number of elements. There is none if the loop counts
/// of the two have no common factorization, as for 2 × 3 and 3 × 2, or if it needs too many loops.
std::optional<CopyLoops> compose(const CopyLoops& first, const CopyLoops& second);

bool moves_nothing(const CopyLoops& loops);

/// A view if the loops move nothing, and otherwise a copy.
Kernel permutation_kernel(const CopyLoops& loops);

}  // namespace poolkit::graph
