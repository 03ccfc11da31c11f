// Maps of dense runs. The conversions are plain loops, which compilers vectorize for each target.

#include "cpu/window/simd/map.h"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/map.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

using D = Full<double>;
using V = hn::Vec<D>;

// Any byte but 0 is true.
struct Truth {
  explicit operator float() const { return byte != 0 ? 1 : 0; }
  explicit operator double() const { return byte != 0 ? 1 : 0; }
  uint8_t byte;
};

template <class In, class Out>
HWY_NOINLINE void scale_run(const In* from, int64_t count, Out sign, Out* to) {
  for (int64_t i = 0; i < count; ++i) to[i] = sign * static_cast<Out>(from[i]);
}

template <class In>
void scale_from(const TypedPointer& source, int64_t count, int sign, const TypedPointer& target) {
  if (target.dtype == DType::float64) {
    return scale_run<In, double>(source.as<In>(), count, sign, target.as<double>());
  }
  if constexpr (sizeof(In) <= 2 || std::is_same_v<In, float>) {
    scale_run<In, float>(source.as<In>(), count, static_cast<float>(sign), target.as<float>());
  }
}

// Highway's `Round` goes to the nearest even integer whatever the rounding mode.
template <class In, class Out>
HWY_NOINLINE void round_run(const In* HWY_RESTRICT from, int64_t count, Out* HWY_RESTRICT to) {
  constexpr int64_t kBlock = 256;
  const Full<In> d;
  for (; count > 0; from += kBlock, to += kBlock, count -= kBlock) {
    const int64_t size = std::min(count, kBlock);
    In whole[kBlock];
    for (int64_t i = 0; i < size; i += kLanes<Full<In>>) {
      store(d, hn::Round(load_partial(d, from + i, size - i, from + size)), whole + i);
    }
    for (int64_t i = 0; i < size; ++i) {
      to[i] = static_cast<Out>(static_cast<hwy::MakeSigned<In>>(whole[i]));
    }
  }
}

template <class In>
void round_from(const In* from, int64_t count, const TypedPointer& target) {
  switch (size_of(target.dtype)) {
    case 1: return round_run(from, count, target.as<uint8_t>());
    case 2: return round_run(from, count, target.as<uint16_t>());
    default: return round_run(from, count, target.as<uint32_t>());
  }
}

// Zero, or within a factor of `bound` of 1. An infinity or a NaN is not.
HWY_INLINE auto is_moderate(V size, double bound) {
  const D d;
  return hn::And(hn::Le(size, hn::Set(d, bound)),
                 hn::Or(hn::Ge(size, hn::Set(d, 1 / bound)), hn::Eq(size, hn::Zero(d))));
}

// Lanes beyond `count` are 0, whatever stands in the scratch.
HWY_INLINE V load_magnitudes(const double* from, int64_t count) {
  const V size = hn::Abs(load(D(), from));
  return count < kLanes<D> ? hn::IfThenElseZero(hn::FirstN(D(), count), size) : size;
}

HWY_NOINLINE V raise_each_lane(V base, double exponent) {
  double lanes[kLanes<D>];
  store(D(), base, lanes);
  for (double& lane : lanes) lane = std::pow(lane, exponent);
  return load(D(), lanes);
}

// In blocks, so that the logarithms and the exponentials each make a short loop that overlaps well.
void raise_by_logarithms(const double* source, int64_t count, double exponent, double* target) {
  constexpr int64_t kBlock = 256;
  const D d;
  // Within this, Highway's Log and Exp are good to a few units in the last place.
  const double bound = std::exp2(1000 / std::max(std::abs(exponent), 1.0));
  const V of_zero = hn::Set(d, std::pow(0.0, exponent));
  for (; count > 0; source += kBlock, target += kBlock, count -= kBlock) {
    const int64_t size = std::min(count, kBlock);
    double logarithms[kBlock];
    for (int64_t i = 0; i < size; i += kLanes<D>) {
      const V base = load_magnitudes(source + i, size - i);
      const auto plain = hn::AndNot(hn::Eq(base, hn::Zero(d)), is_moderate(base, bound));
      const V logarithm = hn::Log(d, hn::IfThenElse(plain, base, hn::Set(d, 1)));
      store(d, hn::Mul(logarithm, hn::Set(d, exponent)), logarithms + i);
    }
    for (int64_t i = 0; i < size; i += kLanes<D>) {
      const V base = load_magnitudes(source + i, size - i);
      V power =
          hn::IfThenElse(hn::Eq(base, hn::Zero(d)), of_zero, hn::Exp(d, load(d, logarithms + i)));
      if (const auto moderate = is_moderate(base, bound); HWY_UNLIKELY(!hn::AllTrue(d, moderate))) {
        power = hn::IfThenElse(moderate, power, raise_each_lane(base, exponent));
      }
      store(d, power, target + i);
    }
  }
}

}  // namespace

void to_floats(const TypedPointer& source, int64_t count, int sign, const TypedPointer& target) {
  switch (source.dtype) {
    case DType::float32: return scale_from<float>(source, count, sign, target);
    case DType::float64: return scale_from<double>(source, count, sign, target);
    case DType::boolean: return scale_from<Truth>(source, count, sign, target);
    case DType::int8: return scale_from<int8_t>(source, count, sign, target);
    case DType::int16: return scale_from<int16_t>(source, count, sign, target);
    case DType::int32: return scale_from<int32_t>(source, count, sign, target);
    case DType::uint16: return scale_from<uint16_t>(source, count, sign, target);
    case DType::uint32: return scale_from<uint32_t>(source, count, sign, target);
    default: return scale_from<uint8_t>(source, count, sign, target);
  }
}

void to_integers(const TypedPointer& source, int64_t count, const TypedPointer& target) {
  if (source.dtype == DType::float64) return round_from(source.as<double>(), count, target);
  round_from(source.as<float>(), count, target);
}

void powers(const double* source, int64_t count, double exponent, double* target) {
  constexpr double kMaxFactors = 8;
  const D d;
  const auto each = [&](const auto& power) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kLanes<D>) {
      store(d, power(load_magnitudes(source + i, count - i)), target + i);
    }
  };
  if (exponent == 2) return each([](V base) HWY_ATTR { return hn::Mul(base, base); });
  if (exponent == 0.5) return each([](V base) HWY_ATTR { return hn::Sqrt(base); });
  if (exponent == -0.5) {
    return each([&](V base) HWY_ATTR { return hn::Div(hn::Set(d, 1), hn::Sqrt(base)); });
  }
  if (exponent >= 0 && exponent <= kMaxFactors && exponent == std::floor(exponent)) {
    return each([&, factors = static_cast<int>(exponent)](V base) HWY_ATTR {
      V product = hn::Set(d, 1);
      for (int i = 0; i < factors; ++i) product = hn::Mul(product, base);
      return product;
    });
  }
  raise_by_logarithms(source, count, exponent, target);
}

bool within(const double* values, int64_t count, double bound) {
  const D d;
  auto all = hn::FirstN(d, kLanes<D>);
  for (int64_t i = 0; i < count; i += kLanes<D>) {
    const V size = load_magnitudes(values + i, count - i);
    all = hn::And(all, hn::Or(is_moderate(size, bound), hn::Not(hn::IsFinite(size))));
  }
  return hn::AllTrue(d, all);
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

void map_to_floats(const TypedPointer& source, int64_t count, int sign,
                   const TypedPointer& target) {
  HWY_DYNAMIC_DISPATCH(to_floats)(source, count, sign, target);
}

void round_to_integers(const TypedPointer& source, int64_t count, const TypedPointer& target) {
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
