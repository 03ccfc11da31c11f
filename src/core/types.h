// Classes of element types.
#pragma once

#include <cstdint>
#include <string_view>

#include "poolkit/dtype.h"

namespace poolkit {

inline constexpr std::string_view kFloatingTypes = "float16, bfloat16, float32 or float64";

constexpr bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
constexpr bool is_floating(DType dtype) { return dtype <= DType::float64; }
constexpr bool is_signed_integer(DType dtype) {
  return dtype >= DType::int8 && dtype <= DType::int64;
}
/// bool does not count as an integer.
constexpr bool is_integer(DType dtype) { return dtype >= DType::int8 && dtype <= DType::uint64; }

/// The bits of positive infinity in a half type.
constexpr uint16_t infinity_bits(DType dtype) { return dtype == DType::float16 ? 0x7C00 : 0x7F80; }

/// Calls `visit(T())` with the C++ type of an integer `dtype`, or with uint8_t for bool.
template <class Visit>
decltype(auto) for_integer_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::int8: return visit(int8_t{});
    case DType::int16: return visit(int16_t{});
    case DType::int32: return visit(int32_t{});
    case DType::int64: return visit(int64_t{});
    case DType::uint16: return visit(uint16_t{});
    case DType::uint32: return visit(uint32_t{});
    case DType::uint64: return visit(uint64_t{});
    default: return visit(uint8_t{});
  }
}

}  // namespace poolkit
