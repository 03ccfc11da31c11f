// C's arguments as C++ values, and back. Only what C++'s types rule out is checked here: null
// pointers, counts, the sizes of structs and numbers that no enumeration can hold.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "c_api/boundary.h"
#include "poolkit/problem.h"

struct poolkit_problem {
  poolkit::Problem problem;
};

namespace poolkit::c_api {

Status check_range(std::string_view argument, int64_t value, int64_t lowest, int64_t highest);

/// No list that an op takes is longer than the highest rank, so a larger count is refused before
/// any read.
template <class T>
Result<std::span<const T>> list_of(std::string_view argument, const T* values,
                                   std::string_view count_argument, int32_t count) {
  POOLKIT_RETURN_IF_ERROR(check_range(count_argument, count, 0, kMaxRank));
  if (count > 0) POOLKIT_RETURN_IF_ERROR(check_not_null(argument, values));
  return std::span(values, count);
}

Result<DType> dtype_of(poolkit_dtype dtype);

/// Any numbers pass, since the library checks each device that it is given.
inline Device device_of(poolkit_device device) {
  return {static_cast<Device::Kind>(device.kind), device.index};
}

/// Checks the `struct_size` that a caller's struct starts with. `known` is that of this release.
/// For a struct that has grown, it is that of the newest release whose fields the caller has.
Status check_struct(std::string_view argument, const void* given, size_t known);

/// Also refuses a struct of a later release that uses fields which this one lacks.
Status check_given_struct(std::string_view argument, const void* given, size_t known);

/// Fills a struct that passed `check_struct`, and zeroes the fields of later releases.
void fill_struct(void* target, const void* source, size_t known);

template <class Struct>
void fill_struct(Struct* target, const Struct& source) {
  fill_struct(target, &source, sizeof source);
}

/// Checks a caller's array of tensors, whose elements lie `struct_size` apart.
Status check_tensors(std::string_view argument, const poolkit_tensor* tensors,
                     std::string_view count_argument, int32_t count);

template <class CTensor>
CTensor* tensor_at(CTensor* tensors, int32_t index) {
  using Byte = std::conditional_t<std::is_const_v<CTensor>, const std::byte, std::byte>;
  return reinterpret_cast<CTensor*>(reinterpret_cast<Byte*>(tensors) +
                                    index * tensors->struct_size);
}

/// For `ConstTensorView` and `TensorView`.
template <class View>
Result<std::vector<View>> views_of(std::string_view argument, const poolkit_tensor* tensors,
                                   std::string_view count_argument, int32_t count);

poolkit_tensor tensor_of(const TensorView& view);

}  // namespace poolkit::c_api
