// What every op must give, as plain loops in double precision. It shares no geometry code with the
// library. All arrays are row-major.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "poolkit/problem.h"

namespace poolkit::testing {

using Values = std::vector<double>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Expected {
  Shape shape;
  Values values;
  /// For a sum, the sum of its terms' magnitudes, which scales the error allowed. 0 means exact.
  Values magnitudes;
  /// For maxima and minima. They are tap numbers if the problem has `compact_indices`.
  Values indices;
};

/// The shape of a valid window problem's forward output.
Shape oracle_forward_shape(const Problem& problem);

/// For each output, the row-major numbers of its window's in-bounds elements, in order.
std::vector<std::vector<int64_t>> oracle_windows(const Problem& problem);

/// For each output and each tap number, the row-major number of the element there, or -1.
std::vector<std::vector<int64_t>> oracle_taps(const Problem& problem);

/// Any window op. `second` is dy, ddx or source. The gradients of averages ignore `x`. Results are
/// not rounded to their type, but for the average of integers, and do not wrap.
Expected oracle_pool(const Problem& problem, const Values& x, const Values& second);

struct Rearrangement {
  Shape shape;
  /// For each output element, which input element it is.
  std::vector<int64_t> sources;
};

Rearrangement oracle_rearrange(const Problem& problem);

std::vector<size_t> spatial_axes(const std::string& layout);

double dot(const Values& a, const Values& b);

int64_t count_of(const Shape& shape);

/// Steps to the next row-major coordinate. Returns false after the last.
bool advance(Shape& at, const Shape& shape);

}  // namespace poolkit::testing
