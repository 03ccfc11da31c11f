// The casts are plain loops, which compilers vectorize for each target.

#include "cpu/window/simd/doubles.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/types.h"
#include "cpu/base/words.h"
#include "cpu/simd/convert.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/simd/doubles.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include <hwy/contrib/math/math-inl.h>

#include "cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

using D = Full<double>;
using V = hn::Vec<D>;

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

void widen(const TypedPointer& source, int64_t count, double* HWY_RESTRICT target) {
  const auto cast = [&]<class T>(T) HWY_ATTR {
    const T* HWY_RESTRICT from = source.as<const T>();
    for (int64_t i = 0; i < count; ++i) target[i] = static_cast<double>(from[i]);
  };
  return source.dtype == DType::float32 ? cast(float{}) : for_integer_type(source.dtype, cast);
}

void narrow(const double* HWY_RESTRICT source, int64_t count, const TypedPointer& target) {
  if (target.dtype == DType::float32) {
    float* HWY_RESTRICT to = target.as<float>();
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(source[i]);
    return;
  }
  // Adding 1.5 * 2^52 rounds to an integer, which is then the low bits.
  for_word_type(std::min(size_of(target.dtype), 4), [&]<class T>(T) HWY_ATTR {
    T* HWY_RESTRICT to = target.as<T>();
    for (int64_t i = 0; i < count; ++i)
      to[i] = static_cast<T>(std::bit_cast<uint64_t>(source[i] + 0x1.8p52));
  });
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

HWY_EXPORT(widen);
HWY_EXPORT(narrow);
HWY_EXPORT(powers);
HWY_EXPORT(signed_products);

void load_doubles(int rank, const Box& box, const Region& source, double* target,
                  std::byte* spare) {
  const DType dtype = is_half(source.origin.dtype) ? DType::float32 : source.origin.dtype;
  const TypedPointer dense{dtype == DType::float64 ? reinterpret_cast<std::byte*>(target) : spare,
                           dtype};
  convert(rank, box.count, source.from(rank, box.begin), dense_view(rank, dense, box));
  if (dtype != DType::float64) HWY_DYNAMIC_DISPATCH(widen)(dense, volume(rank, box.count), target);
}

void store_doubles(int rank, const Box& box, double* source, const Region& target,
                   std::byte* spare) {
  const DType dtype = is_half(target.origin.dtype) ? DType::float32 : target.origin.dtype;
  const int64_t count = volume(rank, box.count);
  std::byte* data = dtype == DType::float64 ? reinterpret_cast<std::byte*>(source) : spare;
  const TypedPointer dense{data, dtype, data + count * size_of(dtype)};
  if (dtype != DType::float64) HWY_DYNAMIC_DISPATCH(narrow)(source, count, dense);
  convert(rank, box.count, dense_view(rank, dense, box), target.from(rank, box.begin));
}

void raise_magnitudes(const double* source, int64_t count, double exponent, double* target) {
  HWY_DYNAMIC_DISPATCH(powers)(source, count, exponent, target);
}

void multiply_signed(double* values, int64_t count, const double* factors, const double* signs) {
  HWY_DYNAMIC_DISPATCH(signed_products)(values, count, factors, signs);
}

}  // namespace poolkit::cpu
#endif
