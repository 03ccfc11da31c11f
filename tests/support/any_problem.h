// What must hold for every problem, however odd.
#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "support/check.h"

namespace poolkit::testing {

inline constexpr auto kOddIntegers = std::to_array<int64_t>(
    {0, -1, 1, INT32_MAX, int64_t{INT32_MAX} + 1, -INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN});

inline constexpr auto kOddReals = [] {
  using Limits = std::numeric_limits<double>;
  return std::to_array<double>({0, -0.0, -1, 1, 0x1p31, 0x1p63, Limits::denorm_min(), 1e-300, 3e38,
                                -3e38, Limits::max(), Limits::lowest(), Limits::infinity(),
                                -Limits::infinity(), Limits::quiet_NaN()});
}();

/// How far a problem got.
enum class Outcome {
  refused,   ///< With an error that names the op and an argument.
  planned,   ///< Its tensors are too large to try.
  ran,       ///< Against guard pages. The oracle cannot do it, or would take too long.
  verified,  ///< As `run_everywhere` does.
};

/// Expects what a caller's mistake must give.
void expect_clear_error(const Status& status, std::string_view op);

Outcome check_any_problem(const Problem& problem, Random& random, const Trial& trial);

}  // namespace poolkit::testing
