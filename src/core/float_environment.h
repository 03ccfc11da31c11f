#pragma once

#include <cfenv>

namespace poolkit {

/// Gives a worker the caller's rounding and flush-to-zero modes, which change results.
class BorrowedFloatEnvironment {
 public:
  explicit BorrowedFloatEnvironment(const std::fenv_t& environment) {
    std::fegetenv(&own_);
    std::fesetenv(&environment);
  }
  BorrowedFloatEnvironment(const BorrowedFloatEnvironment&) = delete;
  BorrowedFloatEnvironment& operator=(const BorrowedFloatEnvironment&) = delete;
  ~BorrowedFloatEnvironment() { std::fesetenv(&own_); }

 private:
  std::fenv_t own_{};
};

}  // namespace poolkit
