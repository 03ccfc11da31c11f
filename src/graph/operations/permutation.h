// Permutations of dense memory, as loops. Shapes play no part, so they compose through reshapes.
#pragma once

#include <optional>

#include "graph/base/operation.h"

namespace poolkit::graph {

/// `second` after `first`, both of the same number of elements. There is none if the two cut the
/// memory between them into digits that do not nest, or if it would need too many loops.
std::optional<CopyLoops> compose(const CopyLoops& first, const CopyLoops& second);

bool moves_nothing(const CopyLoops& loops);

/// A view where that will do.
Kernel permutation_kernel(const CopyLoops& loops);

}  // namespace poolkit::graph
