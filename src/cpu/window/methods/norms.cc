#include "cpu/window/methods/norms.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/window/simd/map.h"

namespace poolkit::cpu {

bool powers_fit(const WindowProblem& problem, const TypedPointer& elements, int64_t count) {
  constexpr double kPowerBits = 600;
  constexpr double kFloatBits = 149;
  const double p = problem.desc.p;
  if (!is_safe_sum(1, p)) return false;
  if (problem.dtype != DType::float64 && p * kFloatBits <= kPowerBits) return true;
  return magnitudes_within(elements.as<double>(), count, std::exp2(kPowerBits / std::max(p, 2.0)));
}

void raise_elements(const double* elements, int64_t count, double p, bool fit, double* target) {
  raise_magnitudes(elements, count, p, target);
  for (int64_t i = 0; i < count && !fit; ++i) {
    if (target[i] == 0 && elements[i] != 0) target[i] = std::numeric_limits<double>::min();
  }
}

void ScaledNorm::measure(double element) {
  if (std::abs(element) > largest_ || std::isnan(element)) largest_ = std::abs(element);
}

bool ScaledNorm::is_regular() const { return largest_ > 0 && std::isfinite(largest_); }

void ScaledNorm::add(double element) {
  if (element != 0) sum_ += power_of_ratio(element, p_);
}

double ScaledNorm::norm() const {
  return is_regular() ? static_cast<double>(largest_ * std::pow(sum_, 1.0L / p_)) : largest_;
}

double ScaledNorm::gradient(double element, double dy) const {
  if (!is_regular()) return std::numeric_limits<double>::quiet_NaN();
  if (dy == 0) return 0;
  if (slope_ == 0) slope_ = std::pow(sum_, (1.0L - p_) / p_);
  return static_cast<double>((element < 0 ? -dy : dy) * slope_ * power_of_ratio(element, p_ - 1));
}

long double ScaledNorm::power_of_ratio(double element, double exponent) const {
  // The long function is several times slower.
  const double ratio = std::abs(element) / largest_;
  if (const double power = std::pow(ratio, exponent);
      std::isnormal(ratio) && std::isnormal(power)) {
    return power;
  }
  return std::pow(std::abs(static_cast<long double>(element)) / largest_, exponent);
}

ScaledNorm scaled_norm(const double* first, const Nest& elements, double p) {
  ScaledNorm norm(p);
  for_each_point(elements, [&](const Offsets& element) { norm.measure(first[element.source]); });
  if (norm.is_regular())
    for_each_point(elements, [&](const Offsets& element) { norm.add(first[element.source]); });
  return norm;
}

}  // namespace poolkit::cpu
