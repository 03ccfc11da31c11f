// The names and sizes of the dtypes.

#include "poolkit/dtype.h"

#include <array>

#include "core/text.h"

namespace poolkit {
namespace {

struct Description {
  std::string_view name;
  std::string_view short_name;
  int size;
};

// In the order of the enumeration.
constexpr auto kTypes = std::to_array<Description>({
    {"float16", "f16", 2},   {"bfloat16", "bf16", 2},    {"float32", "f32", 4},
    {"float64", "f64", 8},   {"bool", "bool", 1},        {"int8", "i8", 1},
    {"int16", "i16", 2},     {"int32", "i32", 4},        {"int64", "i64", 8},
    {"uint8", "u8", 1},      {"uint16", "u16", 2},       {"uint32", "u32", 4},
    {"uint64", "u64", 8},    {"complex64", "c64", 8},    {"complex128", "c128", 16},
    {"bytes1", "bytes1", 1}, {"bytes2", "bytes2", 2},    {"bytes4", "bytes4", 4},
    {"bytes8", "bytes8", 8}, {"bytes16", "bytes16", 16},
});
static_assert(kTypes.size() == static_cast<size_t>(DType::bytes16) + 1);

Description describe(DType dtype) {
  const auto index = static_cast<size_t>(dtype);
  return index < kTypes.size() ? kTypes[index] : Description{"unknown", "unknown", 0};
}

}  // namespace

int size_of(DType dtype) { return describe(dtype).size; }

std::string_view name_of(DType dtype) { return describe(dtype).name; }

std::optional<DType> parse_dtype(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i) {
    if (equal_ignoring_case(name, kTypes[i].name) ||
        equal_ignoring_case(name, kTypes[i].short_name)) {
      return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

}  // namespace poolkit
