#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "poolkit/export.h"

namespace poolkit {

/// Element types. docs/ops.md says which of them each op takes.
enum class DType : uint8_t {
  float16,
  bfloat16,
  float32,
  float64,
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  complex64,
  complex128,
  // Any other element, known only by its size.
  bytes1,
  bytes2,
  bytes4,
  bytes8,
  bytes16,
};

/// Bytes per element, or 0 for a value outside the enumeration.
POOLKIT_API int size_of(DType dtype);

/// NumPy's name for the type, such as "float32".
POOLKIT_API std::string_view name_of(DType dtype);

/// The type with that name. "f16", "bf16", "f32", "f64", "i8", "u8" and so on work too.
POOLKIT_API std::optional<DType> parse_dtype(std::string_view name);

}  // namespace poolkit
