// These are plain loops on bits, which compilers vectorize for each target.

#include "cpu/window/filter/moments/simd/values.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>

#include "core/types.h"
#include "cpu/base/nest_tiles.h"
#include "cpu/base/words.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/window/filter/moments/simd/values.cc"
#include <hwy/foreach_target.h>  // Must come before the headers that are compiled per target.

#include "cpu/window/simd/reducer-inl.h"

HWY_BEFORE_NAMESPACE();
namespace poolkit::cpu::HWY_NAMESPACE {
namespace {

template <class T>
HWY_NOINLINE unsigned load_integers(const ValueFormat& format, const T* HWY_RESTRICT from,
                                    const Nest& nest, double* HWY_RESTRICT to) {
  using Bits = std::make_unsigned_t<T>;
  const auto compared = static_cast<Bits>(format.elements.compared);
  const auto sentinel = static_cast<Bits>(format.elements.sentinel);
  const T highest = format.dtype == DType::boolean ? 1 : std::numeric_limits<T>::max();
  Bits skipped = 0;
  Bits magnitudes = 0;
  for_each_pair(nest, [&](int64_t source, int64_t target) HWY_ATTR {
    const T value = sizeof(T) == 1 ? std::min(from[source], highest) : from[source];
    const Bits skips = (static_cast<Bits>(value) & compared) == sentinel ? 1 : 0;
    const auto kept = static_cast<T>(value & (skips - 1));
    skipped |= skips;
    if constexpr (sizeof(T) >= 4)
      magnitudes |= kept ^ (std::is_signed_v<T> ? kept >> (8 * sizeof(T) - 1) : 0);
    to[target] = std::bit_cast<double>(std::bit_cast<uint64_t>(static_cast<double>(kept)) |
                                       uint64_t{skips} << 63);
  });
  return (skipped != 0 ? kFoundSkipped : 0U) |
         (uint64_t{magnitudes} >> format.exact_bits != 0 ? kFoundHuge : 0U);
}

template <class T>
HWY_NOINLINE unsigned load_floats(const ValueFormat& format, const T* HWY_RESTRICT from,
                                  const Nest& nest, double* HWY_RESTRICT to) {
  using Bits = hwy::MakeSigned<T>;
  constexpr Bits kMinusZero = std::numeric_limits<Bits>::min();
  constexpr auto kInfinity = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  const ElementFormat& elements = format.elements;
  const Bits highest = elements.skips_nan ? kInfinity : ~kMinusZero;
  // No value has the bits of a skipped one.
  const Bits sentinel = elements.compared == 0 ? kMinusZero : static_cast<Bits>(elements.sentinel);
  Bits skipped = 0;
  Bits huge = 0;
  Bits tiny = 0;
  const auto all_if = [](bool condition) HWY_ATTR { return -Bits{condition}; };
  const auto load_one = [&](int64_t source, int64_t target) HWY_ATTR {
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): only the prefetcher allows null.
    auto bits = std::bit_cast<Bits>(from[source]);
    const Bits magnitude = bits & ~kMinusZero;
    const Bits is_zero = all_if(magnitude == 0);
    bits &= ~is_zero;
    const Bits skips = all_if(magnitude > highest) | all_if(bits == sentinel);
    skipped |= skips;
    if constexpr (sizeof(T) == 8) {
      huge |=
          all_if(magnitude > std::bit_cast<Bits>(0x1p400)) & all_if(magnitude < kInfinity) & ~skips;
      tiny |= all_if(magnitude < std::bit_cast<Bits>(0x1p-400)) & ~is_zero;
    }
    to[target] = std::bit_cast<T>((bits & ~skips) | (kMinusZero & skips));
  };
  for_each_pair(nest, load_one, from);
  return (skipped != 0 ? kFoundSkipped : 0U) | (huge != 0 ? kFoundHuge : 0U) |
         (tiny != 0 ? kFoundTiny : 0U);
}

HWY_NOINLINE unsigned load_halves(const ValueFormat& format, const uint16_t* HWY_RESTRICT from,
                                  const Nest& nest, double* HWY_RESTRICT to) {
  const HalfFormat half(format.dtype);
  const ElementFormat& elements = format.elements;
  const auto highest = static_cast<int64_t>(elements.skips_nan ? elements.infinity : elements.ones);
  const uint64_t compared = elements.compared;
  const uint64_t sentinel = elements.sentinel;
  uint64_t skipped = 0;
  for_each_pair(nest, [&](int64_t source, int64_t target) HWY_ATTR {
    const uint64_t bits = from[source];
    const auto magnitude = static_cast<int64_t>(bits & 0x7FFF);
    const uint64_t skips =
        -uint64_t{magnitude > highest} | -uint64_t{(bits & compared) == sentinel};
    const uint64_t kept = ~skips & -uint64_t{magnitude != 0};
    skipped |= skips;
    to[target] = std::bit_cast<double>((std::bit_cast<uint64_t>(half.value_of(bits)) & kept) |
                                       (kSkippedValue & skips));
  });
  return skipped != 0 ? kFoundSkipped : 0U;
}

// A `T` of 16 bits holds those of a half.
template <class T>
HWY_NOINLINE void store_floats(const FilterDesc& desc, const double* HWY_RESTRICT from,
                               const Nest& nest, T* HWY_RESTRICT to) {
  const auto narrowed = [&] {
    if constexpr (sizeof(T) == 2) {
      return [half = HalfFormat(desc.result_dtype)](double value)
                 HWY_ATTR { return half.bits_of(value); };
    } else {
      return std::identity();
    }
  }();
  const auto short_result =
      std::bit_cast<uint64_t>(real_value(desc.short_result, desc.result_dtype));
  for_each_pair(nest, [&](int64_t source, int64_t target) HWY_ATTR {
    const auto bits = std::bit_cast<uint64_t>(from[source]);
    to[target] =
        static_cast<T>(narrowed(std::bit_cast<double>(bits == kShortResult ? short_result : bits)));
  });
}

// Returns false if a result is out of the type's range, or beyond 2^50.
template <class Word>
HWY_NOINLINE bool store_small_integers(const FilterDesc& desc, const double* HWY_RESTRICT from,
                                       const Nest& nest, Word* HWY_RESTRICT to) {
  // Adding this rounds to an integer, which is then the difference of the bits.
  constexpr double kRounder = 0x1.8p52;
  constexpr int kBits = std::min<int>(8 * sizeof(Word), 50);
  const uint64_t bias = is_signed_integer(desc.result_dtype) ? uint64_t{1} << (kBits - 1) : 0;
  const uint64_t short_result = desc.short_result;
  uint64_t all = 0;
  for_each_pair(nest, [&](int64_t source, int64_t target) HWY_ATTR {
    const uint64_t is_short = -uint64_t{std::bit_cast<uint64_t>(from[source]) == kShortResult};
    const uint64_t value =
        (std::bit_cast<uint64_t>(from[source] + kRounder) - std::bit_cast<uint64_t>(kRounder)) &
        ~is_short;
    all |= value + bias;
    to[target] = static_cast<Word>(value | (short_result & is_short));
  });
  return all >> kBits == 0;
}

}  // namespace

unsigned load_dense_types(const ValueFormat& format, const std::byte* source, const Nest& nest,
                          double* target) {
  if (format.dtype == DType::float32)
    return load_floats(format, reinterpret_cast<const float*>(source), nest, target);
  if (format.dtype == DType::float64)
    return load_floats(format, reinterpret_cast<const double*>(source), nest, target);
  if (is_half(format.dtype))
    return load_halves(format, reinterpret_cast<const uint16_t*>(source), nest, target);
  return for_integer_type(format.dtype, [&]<class T>(T) {
    return load_integers(format, reinterpret_cast<const T*>(source), nest, target);
  });
}

bool skip_where_set(const std::byte* HWY_RESTRICT mask, const Nest& nest,
                    double* HWY_RESTRICT values) {
  uint64_t skipped = 0;
  for_each_pair(nest, [&](int64_t source, int64_t target) HWY_ATTR {
    const auto byte = std::to_integer<uint64_t>(mask[source]);
    const auto bits = std::bit_cast<uint64_t>(values[target]);
    skipped |= byte;
    values[target] = std::bit_cast<double>(byte != 0 ? kSkippedValue : bits);
  });
  return skipped != 0;
}

bool store_common_results(const FilterDesc& desc, const double* source, const Nest& nest,
                          const TypedPointer& target) {
  switch (target.dtype) {
    case DType::float32: store_floats(desc, source, nest, target.as<float>()); return true;
    case DType::float64: store_floats(desc, source, nest, target.as<double>()); return true;
    case DType::float16:
    case DType::bfloat16: store_floats(desc, source, nest, target.as<uint16_t>()); return true;
    case DType::int8:
    case DType::uint8: return store_small_integers(desc, source, nest, target.as<uint8_t>());
    case DType::int16:
    case DType::uint16: return store_small_integers(desc, source, nest, target.as<uint16_t>());
    case DType::int32:
    case DType::uint32: return store_small_integers(desc, source, nest, target.as<uint32_t>());
    case DType::int64:
    case DType::uint64: return store_small_integers(desc, source, nest, target.as<uint64_t>());
    default: return false;
  }
}

}  // namespace poolkit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace poolkit::cpu {

HWY_EXPORT(load_dense_types);
HWY_EXPORT(skip_where_set);
HWY_EXPORT(store_common_results);

unsigned load_values(const ValueFormat& format, const std::byte* source, const Nest& nest,
                     double* target) {
  if (format.limb < 0) return HWY_DYNAMIC_DISPATCH(load_dense_types)(format, source, nest, target);
  const TypedPointer origin{const_cast<std::byte*>(source), format.dtype};
  unsigned found = 0;
  for_each_point(nest, [&](const Offsets& at) {
    const uint64_t bits = load_element(origin, at.source);
    double& value = target[at.target];
    if (format.elements.is_missing(bits)) {
      found = kFoundSkipped;
      value = std::bit_cast<double>(kSkippedValue);
    } else {
      const auto limb =
          static_cast<int64_t>(integer_value(bits, format.dtype) >> (format.limb * kLimbBits));
      value = static_cast<double>(format.limb + 1 < kLimbs ? limb & ((1 << kLimbBits) - 1) : limb);
    }
  });
  return found;
}

bool skip_masked(const std::byte* mask, const Nest& nest, double* values) {
  return HWY_DYNAMIC_DISPATCH(skip_where_set)(mask, nest, values);
}

bool store_results(const FilterDesc& desc, const double* source, const Nest& nest,
                   const TypedPointer& target) {
  if (HWY_DYNAMIC_DISPATCH(store_common_results)(desc, source, nest, target)) return true;
  bool all_fit = true;
  for_each_point(nest, [&](const Offsets& at) {
    const double result = source[at.source];
    const ResultBits bits = std::bit_cast<uint64_t>(result) == kShortResult
                                ? desc.short_result
                                : rounded_real(result, target.dtype);
    all_fit = all_fit && bits.has_value();
    store_element(bits.value_or(0), target, at.target);
  });
  return all_fit;
}

}  // namespace poolkit::cpu
#endif
