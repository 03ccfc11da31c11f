// Element-wise maps, a block at a time. A block is widened to one of five types that hold it
// exactly, so that there is no loop for each pair of types.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <utility>

#include "core/element_map.h"
#include "core/types.h"
#include "cpu/base/tiling.h"
#include "cpu/elementwise/elements.h"
#include "cpu/simd/convert.h"

namespace poolkit::cpu {
namespace {

// Small enough that a block's intermediate results stay in L1.
constexpr int64_t kBlock = 1024;
constexpr int64_t kTile = 16 * kBlock;
constexpr double kCyclesPerElement = 0.5;
constexpr double kCyclesPerPower = 20;

template <class T>
using Block = std::array<T, kBlock>;

template <class From, class To, class Function>
void map_block(const From* from, To* to, int64_t count, Function function) {
  std::transform(from, from + count, to, function);
}

// Converts between float32 and a half type.
void convert_block(const void* from, DType source, void* to, DType target, int64_t count) {
  auto* start = static_cast<std::byte*>(const_cast<void*>(from));
  Nest nest;
  nest.add(count, {1, 1});
  convert({{start, source, start + count * size_of(source)},
           {static_cast<std::byte*>(to), target},
           nest});
}

// A float that rounds to the same half as `value` does.
template <class From>
float round_to_odd(From value) {
  if constexpr (std::is_integral_v<From>) {
    const bool is_negative = std::cmp_less(value, 0);
    const auto bits = static_cast<uint64_t>(value);
    const uint64_t magnitude = is_negative ? 0 - bits : bits;
    return rounded_to_odd(is_negative, magnitude, std::countl_zero(magnitude));
  } else {
    const auto near = static_cast<float>(value);
    const uint32_t too_far = std::abs(From{near}) > std::abs(value) ? 1 : 0;
    const uint32_t too_near = std::abs(From{near}) < std::abs(value) ? 1 : 0;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(near) - too_far) | too_far | too_near);
  }
}

template <class From>
void cast_from(const From* from, void* to, DType target, int64_t count) {
  const auto cast_to = [&]<class To>(To) {
    map_block(from, static_cast<To*>(to), count, [](From value) {
      if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
        return saturated<To>(value);
      } else {
        return static_cast<To>(value);
      }
    });
  };
  if (target == DType::float32) return cast_to(float{});
  if (target == DType::float64) return cast_to(double{});
  if (is_integer(target)) return for_integer_type(target, cast_to);
  if (target == DType::boolean) {
    return map_block(from, static_cast<uint8_t*>(to), count, [](From value) { return value != 0; });
  }
  if constexpr (std::is_same_v<From, float>) {
    convert_block(from, DType::float32, to, target, count);
  } else {
    Block<float> floats;
    map_block(from, floats.data(), count, [](From value) { return round_to_odd(value); });
    convert_block(floats.data(), DType::float32, to, target, count);
  }
}

void cast(const void* from, DType source, void* to, DType target, int64_t count) {
  if (source == target && source != DType::boolean) {
    std::memcpy(to, from, count * size_of(source));
    return;
  }
  if (source == DType::float32)
    return cast_from(static_cast<const float*>(from), to, target, count);
  if (source == DType::float64) {
    return cast_from(static_cast<const double*>(from), to, target, count);
  }
  if (is_half(source)) {
    if (target == DType::float32) return convert_block(from, source, to, target, count);
    Block<float> floats;
    convert_block(from, source, floats.data(), DType::float32, count);
    return cast_from(floats.data(), to, target, count);
  }
  for_integer_type(source, [&]<class From>(From) {
    using Wider =
        std::conditional_t<(sizeof(From) < 4), int32_t,
                           std::conditional_t<std::is_same_v<From, uint32_t>, int64_t, From>>;
    const auto* integers = static_cast<const From*>(from);
    if constexpr (std::is_same_v<From, Wider>) {
      cast_from(integers, to, target, count);
    } else {
      const From highest = source == DType::boolean ? 1 : std::numeric_limits<From>::max();
      Block<Wider> wider;
      map_block(integers, wider.data(), count,
                [highest](From value) { return std::min(value, highest); });
      cast_from(wider.data(), to, target, count);
    }
  });
}

template <class Real>
void add_as(const void* a, const void* b, void* to, int64_t count) {
  const auto* left = static_cast<const Real*>(a);
  std::transform(left, left + count, static_cast<const Real*>(b), static_cast<Real*>(to),
                 std::plus<>());
}

void add(const void* a, const void* b, void* to, DType dtype, int64_t count) {
  if (dtype == DType::float64) return add_as<double>(a, b, to, count);
  if (dtype == DType::float32) return add_as<float>(a, b, to, count);
  // A float has at least 2p + 2 digits where a half has p, so rounding a sum twice is harmless.
  Block<float> left;
  Block<float> right;
  convert_block(a, dtype, left.data(), DType::float32, count);
  convert_block(b, dtype, right.data(), DType::float32, count);
  add_as<float>(left.data(), right.data(), left.data(), count);
  convert_block(left.data(), DType::float32, to, dtype, count);
}

void multiply_powers(const ElementMap& map, const MapInputs& inputs, double* to, int64_t count) {
  std::fill_n(to, count, map.scale);
  for (int input = 0; input < map.powers.size(); ++input) {
    const auto* from = static_cast<const double*>(inputs[input]);
    const Power power = map.powers[input];
    if (power.exponent == 1 && power.is_odd) {
      for (int64_t i = 0; i < count; ++i) to[i] *= from[i];
    } else {
      for (int64_t i = 0; i < count; ++i) to[i] *= raised(from[i], power);
    }
  }
}

void map_range(const ElementMap& map, MapInputs inputs, void* target, int64_t first,
               int64_t count) {
  const bool has_powers = map.kind == ElementMap::Kind::power_product;
  const int64_t source_bytes = size_of(has_powers ? DType::float64 : map.source);
  const int64_t target_bytes = size_of(has_powers ? DType::float64 : map.target);
  for (const void*& input : inputs) {
    if (input != nullptr) input = static_cast<const std::byte*>(input) + first * source_bytes;
  }
  void* to = static_cast<std::byte*>(target) + first * target_bytes;
  switch (map.kind) {
    case ElementMap::Kind::cast: return cast(inputs[0], map.source, to, map.target, count);
    case ElementMap::Kind::add: return add(inputs[0], inputs[1], to, map.target, count);
    case ElementMap::Kind::power_product:
      return multiply_powers(map, inputs, static_cast<double*>(to), count);
  }
}

}  // namespace

Status map_elements(const ElementMap& map, int64_t count, const MapInputs& inputs, void* target,
                    Executor& executor) {
  double cycles = kCyclesPerElement;
  for (const Power& power : map.powers) cycles += power.exponent == 1 ? 1 : kCyclesPerPower;
  return for_each_tile(Tiling(1, {{}, {count}}, {kTile}), {cycles * static_cast<double>(count)},
                       executor, [&](const Box& box, std::byte*) {
                         const int64_t end = box.begin[0] + box.count[0];
                         for (int64_t first = box.begin[0]; first < end; first += kBlock) {
                           map_range(map, inputs, target, first, std::min(kBlock, end - first));
                         }
                       });
}

}  // namespace poolkit::cpu
