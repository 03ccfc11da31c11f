// The arithmetic that is done a window at a time: rounding integer averages, and Lp norms whose
// powers do not fit in a double.
#pragma once

#include "cpu/window_problem.h"

namespace poolkit::cpu {

/// `sum` over the divisor of the window at `output`, rounded half away from zero. It wraps.
int64_t integer_average(Wide sum, const WindowProblem& problem, const Index& output);

/// Whether a plain sum of powers gives a window's norm: none overflowed, those that underflowed do
/// not matter, and the root does not magnify the rounding too much.
inline bool is_safe_sum(double sum, double p) {
  return p >= 0x1p-10 && sum >= 0x1p-700 && sum <= 0x1p700;
}

/// A window's norm as `largest` times the p-th root of `sum`, in a type with room for both. Give
/// all its cells to `measure`, and then to `add`.
class ScaledNorm {
 public:
  explicit ScaledNorm(double p) : p_(p) {}

  void measure(double cell);
  /// Whether `add` makes a difference: the norm is neither 0, infinite nor NaN.
  bool is_regular() const;
  void add(double cell);

  double norm() const;
  /// The derivative of the norm by a cell that is not 0, times `dy`.
  double gradient(double cell, double dy) const;

 private:
  long double power_of_ratio(double cell, double exponent) const;

  double p_;
  double largest_ = 0;
  long double sum_ = 0;
  /// The sum to the power (1 - p) / p, once `gradient` has needed it.
  mutable long double slope_ = 0;
};

}  // namespace poolkit::cpu
