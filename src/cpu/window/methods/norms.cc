#include "cpu/window/methods/norms.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/window/simd/map.h"

namespace poolkit::cpu {

bool powers_fit(const WindowProblem& problem, const Place& cells, int64_t count) {
  constexpr double kPowerBits = 600;
  constexpr double kFloatBits = 149;
  const double p = problem.job.p;
  if (!is_safe_sum(1, p)) return false;
  if (problem.dtype != DType::float64 && p * kFloatBits <= kPowerBits) return true;
  return magnitudes_within(cells.as<double>(), count, std::exp2(kPowerBits / std::max(p, 2.0)));
}

void raise_cells(const double* cells, int64_t count, double p, bool fit, double* target) {
  raise_magnitudes(cells, count, p, target);
  for (int64_t i = 0; i < count && !fit; ++i) {
    if (target[i] == 0 && cells[i] != 0) target[i] = std::numeric_limits<double>::min();
  }
}

void ScaledNorm::measure(double cell) {
  if (std::abs(cell) > largest_ || std::isnan(cell)) largest_ = std::abs(cell);
}

bool ScaledNorm::is_regular() const { return largest_ > 0 && std::isfinite(largest_); }

void ScaledNorm::add(double cell) {
  if (cell != 0) sum_ += power_of_ratio(cell, p_);
}

double ScaledNorm::norm() const {
  return is_regular() ? static_cast<double>(largest_ * std::pow(sum_, 1.0L / p_)) : largest_;
}

double ScaledNorm::gradient(double cell, double dy) const {
  if (!is_regular()) return std::numeric_limits<double>::quiet_NaN();
  if (dy == 0) return 0;
  if (slope_ == 0) slope_ = std::pow(sum_, (1.0L - p_) / p_);
  return static_cast<double>((cell < 0 ? -dy : dy) * slope_ * power_of_ratio(cell, p_ - 1));
}

long double ScaledNorm::power_of_ratio(double cell, double exponent) const {
  // The long function is several times slower.
  const double ratio = std::abs(cell) / largest_;
  if (const double power = std::pow(ratio, exponent);
      std::isnormal(ratio) && std::isnormal(power)) {
    return power;
  }
  return std::pow(std::abs(static_cast<long double>(cell)) / largest_, exponent);
}

ScaledNorm scaled_norm(const double* first, const Nest& cells, double p) {
  ScaledNorm norm(p);
  for_each_point(cells, [&](const Offsets& cell) { norm.measure(first[cell.source]); });
  if (norm.is_regular())
    for_each_point(cells, [&](const Offsets& cell) { norm.add(first[cell.source]); });
  return norm;
}

}  // namespace poolkit::cpu
