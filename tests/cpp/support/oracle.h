// What every op must give, as plain loops in double precision. It shares no geometry code with the
// library. All arrays are row-major.
#pragma once

#include <cstdint>
#include <vector>

#include "poolkit/problem.h"

namespace poolkit::testing {

using Values = std::vector<double>;

struct Expected {
  Shape shape;
  Values values;
  /// For a sum, the sum of its terms' magnitudes, which scales the error allowed. 0 means exact.
  Values magnitudes;
  /// For `max_pool`.
  Values indices;
};

/// The shape of a valid pooling problem's forward output.
Shape oracle_forward_shape(const Problem& problem);

/// `second` is dy or ddx. `avg_pool_grad` ignores `x`.
Expected oracle_pool(const Problem& problem, const Values& x, const Values& second);

struct Rearrangement {
  Shape shape;
  /// For each output element, which input element it is.
  std::vector<int64_t> sources;
};

Rearrangement oracle_rearrange(const Problem& problem);

int64_t count_of(const Shape& shape);

/// Steps to the next row-major coordinate. Returns false after the last.
bool advance(Shape& at, const Shape& shape);

}  // namespace poolkit::testing
