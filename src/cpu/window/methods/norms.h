// The powers of Lp norms, and the norms of windows whose powers do not fit in a double.
#pragma once

#include "cpu/window/problem.h"

namespace poolkit::cpu {

/// Whether a plain sum of powers gives a window's norm: none overflowed, those that underflowed do
/// not matter, and the root does not magnify the rounding too much.
inline bool is_safe_sum(double sum, double p) {
  return p >= 0x1p-10 && sum >= 0x1p-700 && sum <= 0x1p700;
}

/// Whether every window's sum of powers is safe, or else truly 0, infinite or NaN. Their roots and
/// the gradient's factors are then within 2^600 either way, or overflow only as the result does.
bool powers_fit(const WindowProblem& problem, const TypedPointer& elements, int64_t count);

/// target = |elements|^p. Unless they fit, none but 0 gives 0, so that a sum of 0 can be believed.
void raise_elements(const double* elements, int64_t count, double p, bool fit, double* target);

/// A window's norm as `largest` times the p-th root of `sum`, in a type with room for both. Give
/// all its elements to `measure`, and then to `add`.
class ScaledNorm {
 public:
  explicit ScaledNorm(double p) : p_(p) {}

  void measure(double element);
  /// Whether `add` makes a difference: the norm is neither 0, infinite nor NaN.
  bool is_regular() const;
  void add(double element);

  double norm() const;
  /// The derivative of the norm by an element that is not 0, times `dy`.
  double gradient(double element, double dy) const;

 private:
  long double power_of_ratio(double element, double exponent) const;

  double p_;
  double largest_ = 0;
  long double sum_ = 0;
  /// The sum to the power (1 - p) / p, once `gradient` has needed it.
  mutable long double slope_ = 0;
};

/// Of the window that `elements` walks from `first`.
ScaledNorm scaled_norm(const double* first, const Nest& elements, double p);

}  // namespace poolkit::cpu
