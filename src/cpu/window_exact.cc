#include "cpu/window_exact.h"

#include <cmath>
#include <limits>

namespace poolkit::cpu {

int64_t integer_average(Wide sum, const WindowProblem& problem, const Index& output) {
  // Beyond twice any sum, all divisors give 0.
  constexpr Wide kVast = Wide{1} << 126;
  Wide divisor = problem.job.divisor;
  if (divisor == 1 || sum == 0) return static_cast<int64_t>(sum);
  if (divisor == 0) {
    divisor = 1;
    for (int i = 0; i < problem.rank(); ++i) {
      const Axis& axis = problem.axes[i];
      const int64_t counted = axis.taps_on(output[i], axis.counted).count;
      if (divisor > INT64_MAX && divisor > kVast / counted) return 0;
      divisor *= counted;
    }
  }
  const auto magnitude = [](Wide value) { return value < 0 ? -value : value; };
  const Wide rounded = (magnitude(sum) + magnitude(divisor) / 2) / magnitude(divisor);
  return static_cast<int64_t>((sum < 0) == (divisor < 0) ? rounded : -rounded);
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

}  // namespace poolkit::cpu
