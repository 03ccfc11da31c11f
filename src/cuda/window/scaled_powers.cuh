// Sums of powers that float64 could not hold, for the gradient of Lp norms.
#pragma once

#include <cmath>

#include "cuda/device/numbers.cuh"
#include "cuda/window/call.h"

namespace poolkit::cuda {

/// Represents factor * base^exponent. The exponent is not stored, since all values of a tensor
/// share it.
struct alignas(16) ScaledPower {
  double base;
  double factor;
};

/// The dtype that labels scratch of `ScaledPower`, which is a pair of float64.
inline constexpr DType kScaledPowers = DType::complex128;

/// factor * (above / below)^exponent, even where the ratio or its power is out of range. `above`
/// and `below` are positive and finite.
__device__ inline double times_power(double factor, double above, double below, double exponent) {
  if (above == below || factor == 0 || !std::isfinite(factor)) return factor;
  const auto in_range = [](double value) { return value > 0x1p-1000 && value < 0x1p1000; };
  const double ratio = above / below;
  const double power = exponent == 1 ? ratio : std::pow(ratio, exponent);
  if (in_range(ratio) && in_range(power)) return factor * power;
  const double bits = in_range(ratio) ? std::log2(ratio) : std::log2(above) - std::log2(below);
  return std::copysign(std::exp2(std::log2(std::abs(factor)) + exponent * bits), factor);
}

/// The reduction of an `lp` call whose x and y are of `kScaledPowers`. It adds them up, as powers
/// of `desc.p`, which may have either sign. A sum keeps the base whose power is largest.
struct PowerSum {
  using State = ScaledPower;
  using Elements = ScaledPower;
  using Divisor = double;
  static constexpr int kLanes = 1;
  static constexpr bool kIsSum = true;
  static constexpr int kBatch = 1;

  explicit PowerSum(const WindowCall& call)
      : x(reinterpret_cast<const State*>(call.data.x)),
        y(reinterpret_cast<State*>(call.data.y)),
        exponent(call.desc.p) {}

  __device__ State identity() const { return {1, 0}; }

  template <bool kAligned>
  __device__ Elements elements_at(int64_t offset) const {
    return load_input<Elements>(x + offset);
  }

  __device__ State to_state(const Elements& elements, int64_t /*position*/) const {
    return elements;
  }

  __device__ State combine(const State& a, const State& b) const {
    const bool first = b.factor == 0 || (a.factor != 0 && (a.base > b.base) == (exponent > 0));
    const State large{first ? a.base : b.base, first ? a.factor : b.factor};
    const State small{first ? b.base : a.base, first ? b.factor : a.factor};
    return {large.base, large.factor + times_power(small.factor, small.base, large.base, exponent)};
  }

  template <bool kAligned, class OutputRef>
  __device__ void write(const State& state, const OutputRef& to) const {
    store(y + to.y, state);
  }

  const State* x;
  State* y;
  double exponent;
};

}  // namespace poolkit::cuda
