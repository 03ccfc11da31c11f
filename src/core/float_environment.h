// The floating-point environment: rounding modes, traps and exception flags.
#pragma once

#include <cfenv>
#include <optional>

namespace poolkit {

/// While it lives, no floating-point exception traps on this thread. The invalid, overflow and
/// divide-by-zero flags start clear, and end as the caller had them. Kernels compare NaNs and
/// compute lanes that they discard, so those flags say nothing about a result.
class MaskedFloatExceptions {
 public:
  MaskedFloatExceptions();
  MaskedFloatExceptions(const MaskedFloatExceptions&) = delete;
  MaskedFloatExceptions& operator=(const MaskedFloatExceptions&) = delete;
  ~MaskedFloatExceptions();

 private:
  /// Saving and restoring take as long as a tiny op, so they are skipped in the default state.
  std::optional<std::fenv_t> saved_;
};

/// False only if no arithmetic on this thread has raised `flag`, such as FE_OVERFLOW, since it was
/// last clear.
bool may_have_raised(int flag);

/// For integer results that are worked out with floats, which must not depend on the caller's
/// rounding mode.
class RoundingToNearest {
 public:
  explicit RoundingToNearest(bool is_needed) : mode_(is_needed ? std::fegetround() : FE_TONEAREST) {
    if (mode_ != FE_TONEAREST) std::fesetround(FE_TONEAREST);
  }
  RoundingToNearest(const RoundingToNearest&) = delete;
  RoundingToNearest& operator=(const RoundingToNearest&) = delete;
  ~RoundingToNearest() {
    if (mode_ != FE_TONEAREST) std::fesetround(mode_);
  }

 private:
  int mode_;
};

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
