// The filters by their definition. Elements are long doubles, which hold every 64-bit integer.
#pragma once

#include <vector>

#include "poolkit/problem.h"

namespace poolkit::testing {

using Elements = std::vector<long double>;

/// The values of the result's dtype that are right for one window. Both are NaN for a NaN.
struct Interval {
  long double low;
  long double high;
};

struct FilterExpected {
  Shape shape{};
  DType dtype = DType::float32;
  std::vector<Interval> windows{};
  /// Whether a window has too few valid elements.
  bool has_short_window = false;
  /// Whether an integer result is NaN or out of range for certain, and whether it may be.
  bool must_overflow = false;
  bool may_overflow = false;
};

/// The nearest value of a real dtype, ties to even. An integer's range does not bound it.
long double nearest_element(DType dtype, long double value);
/// The lowest and the highest value of an integer type or bool.
Interval range_of(DType dtype);

/// How many taps the oracle visits. The options must be valid.
double oracle_filter_work(const Problem& problem);

/// `x` and `mask` are row-major, and the mask may be empty.
FilterExpected oracle_filter(const Problem& problem, const Elements& x,
                             const std::vector<bool>& mask);

}  // namespace poolkit::testing
