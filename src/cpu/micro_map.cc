// Maps of dense runs. The conversions are plain loops, which compilers vectorize for each target.

#include "cpu/micro_map.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/micro_map.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

using D = Full<double>;
using V = hn::Vec<D>;

template <class In, class Out>
HWY_NOINLINE void scale_run(const In* from, int64_t count, Out sign, Out* to) {
  for (int64_t i = 0; i < count; ++i) to[i] = sign * static_cast<Out>(from[i]);
}

template <class In>
void scale_from(const Place& source, int64_t count, int sign, const Place& target) {
  if (target.dtype == DType::float64) {
    return scale_run<In, double>(source.as<In>(), count, sign, target.as<double>());
  }
  if constexpr (sizeof(In) <= 2 || std::is_same_v<In, float>) {
    scale_run<In, float>(source.as<In>(), count, static_cast<float>(sign), target.as<float>());
  }
}

template <class In, class Out>
HWY_NOINLINE void round_run(const In* HWY_RESTRICT from, int64_t count, Out* HWY_RESTRICT to) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = static_cast<Out>(
        static_cast<hwy::MakeSigned<In>>(from[i] + std::copysign(In{0.5}, from[i])));
  }
}

template <class In>
void round_from(const In* from, int64_t count, const Place& target) {
  switch (size_of(target.dtype)) {
    case 1: return round_run(from, count, target.as<uint8_t>());
    case 2: return round_run(from, count, target.as<uint16_t>());
    default: return round_run(from, count, target.as<uint32_t>());
  }
}

HWY_NOINLINE V raise_each_lane(V base, double exponent) {
  double lanes[kLanes<D>];
  store(D(), base, lanes);
  for (double& lane : lanes) lane = std::pow(lane, exponent);
  return load(D(), lanes);
}

HWY_INLINE V raise_by_logarithm(V base, double exponent) {
  // Within these, Highway's Log and Exp are good to a few units in the last place.
  constexpr double kLeastBase = 0x1p-1000;
  constexpr double kMostLogarithm = 700;
  const D d;
  const auto is_zero = hn::Eq(base, hn::Zero(d));
  const V safe = hn::IfThenElse(is_zero, hn::Set(d, 1), base);
  if (!hn::AllTrue(d, hn::And(hn::Gt(safe, hn::Set(d, kLeastBase)), hn::IsFinite(safe)))) {
    return raise_each_lane(base, exponent);
  }
  const V logarithm = hn::Mul(hn::Log(d, safe), hn::Set(d, exponent));
  if (!hn::AllTrue(d, hn::Lt(hn::Abs(logarithm), hn::Set(d, kMostLogarithm)))) {
    return raise_each_lane(base, exponent);
  }
  const double of_zero = exponent > 0 ? 0 : std::numeric_limits<double>::infinity();
  return hn::IfThenElse(is_zero, hn::Set(d, of_zero), hn::Exp(d, logarithm));
}

}  // namespace

void to_floats(const Place& source, int64_t count, int sign, const Place& target) {
  switch (source.dtype) {
    case DType::float32: return scale_from<float>(source, count, sign, target);
    case DType::float64: return scale_from<double>(source, count, sign, target);
    case DType::int8: return scale_from<int8_t>(source, count, sign, target);
    case DType::int16: return scale_from<int16_t>(source, count, sign, target);
    case DType::int32: return scale_from<int32_t>(source, count, sign, target);
    case DType::uint16: return scale_from<uint16_t>(source, count, sign, target);
    case DType::uint32: return scale_from<uint32_t>(source, count, sign, target);
    default: return scale_from<uint8_t>(source, count, sign, target);
  }
}

void to_integers(const Place& source, int64_t count, const Place& target) {
  if (source.dtype == DType::float64) return round_from(source.as<double>(), count, target);
  round_from(source.as<float>(), count, target);
}

void powers(const double* source, int64_t count, double exponent, double* target) {
  constexpr double kMostFactors = 8;
  const D d;
  const auto each = [&](const auto& power) HWY_ATTR {
    // The lanes beyond the end are zeroed, because what stands there could change how the others
    // are computed.
    for (int64_t i = 0; i < count; i += kLanes<D>) {
      V base = hn::Abs(load(d, source + i));
      if (count - i < kLanes<D>) base = hn::IfThenElseZero(hn::FirstN(d, count - i), base);
      store(d, power(base), target + i);
    }
  };
  if (exponent == 2) return each([](V base) HWY_ATTR { return hn::Mul(base, base); });
  if (exponent == 0.5) return each([](V base) HWY_ATTR { return hn::Sqrt(base); });
  if (exponent == -0.5) {
    return each([&](V base) HWY_ATTR { return hn::Div(hn::Set(d, 1), hn::Sqrt(base)); });
  }
  if (exponent >= 0 && exponent <= kMostFactors && exponent == std::floor(exponent)) {
    return each([&, factors = static_cast<int>(exponent)](V base) HWY_ATTR {
      V product = hn::Set(d, 1);
      for (int i = 0; i < factors; ++i) product = hn::Mul(product, base);
      return product;
    });
  }
  each([&](V base) HWY_ATTR { return raise_by_logarithm(base, exponent); });
}

bool within(const double* values, int64_t count, double bound) {
  const D d;
  const V highest = hn::Set(d, bound);
  const V lowest = hn::Set(d, 1 / bound);
  const V infinity = hn::Set(d, std::numeric_limits<double>::infinity());
  auto found = hn::FirstN(d, 0);
  for (int64_t i = 0; i < count; i += kLanes<D>) {
    V size = hn::Abs(load(d, values + i));
    if (count - i < kLanes<D>) size = hn::IfThenElseZero(hn::FirstN(d, count - i), size);
    found = hn::Or(found, hn::Or(hn::And(hn::Gt(size, highest), hn::Lt(size, infinity)),
                                 hn::And(hn::Lt(size, lowest), hn::Gt(size, hn::Zero(d)))));
  }
  return hn::AllFalse(d, found);
}

void signed_products(double* values, int64_t count, const double* factors, const double* signs) {
  const D d;
  for (int64_t i = 0; i < count; i += kLanes<D>) {
    const V value = load(d, values + i);
    const V sign = load(d, signs + i);
    const auto zero = hn::Or(hn::Eq(value, hn::Zero(d)), hn::Eq(sign, hn::Zero(d)));
    store(d, hn::IfThenZeroElse(zero, hn::Mul(value, hn::CopySign(load(d, factors + i), sign))),
          values + i);
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(to_floats);
HWY_EXPORT(to_integers);
HWY_EXPORT(powers);
HWY_EXPORT(within);
HWY_EXPORT(signed_products);

void map_to_floats(const Place& source, int64_t count, int sign, const Place& target) {
  HWY_DYNAMIC_DISPATCH(to_floats)(source, count, sign, target);
}

void round_to_integers(const Place& source, int64_t count, const Place& target) {
  HWY_DYNAMIC_DISPATCH(to_integers)(source, count, target);
}

void raise_magnitudes(const double* source, int64_t count, double exponent, double* target) {
  HWY_DYNAMIC_DISPATCH(powers)(source, count, exponent, target);
}

bool magnitudes_within(const double* values, int64_t count, double bound) {
  return HWY_DYNAMIC_DISPATCH(within)(values, count, bound);
}

void multiply_signed(double* values, int64_t count, const double* factors, const double* signs) {
  HWY_DYNAMIC_DISPATCH(signed_products)(values, count, factors, signs);
}

}  // namespace poolkit::cpu
#endif
