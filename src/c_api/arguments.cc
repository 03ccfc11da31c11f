#include "c_api/arguments.h"

#include <algorithm>
#include <cstring>
#include <string>

namespace poolkit::c_api {
namespace {

// No release's struct is nearly this large, so a larger `struct_size` was never initialized.
constexpr size_t kMaxStructBytes = 4096;

size_t size_in(const void* given) { return *static_cast<const size_t*>(given); }

Culprit size_culprit(std::string argument, const void* given) {
  return {std::move(argument) + ".struct_size", {}, static_cast<int64_t>(size_in(given))};
}

std::string element_name(std::string_view argument, int32_t index) {
  return std::string(argument) + "[" + std::to_string(index) + "]";
}

template <class View>
Result<View> view_of(const std::string& name, const poolkit_tensor& tensor) {
  POOLKIT_RETURN_IF_ERROR(check_given_struct(name, &tensor, sizeof tensor));
  const Result<DType> dtype = dtype_of(tensor.dtype);
  if (!dtype.ok()) return invalid({name + ".dtype", {}, tensor.dtype}, "must be a poolkit_dtype");
  POOLKIT_RETURN_IF_ERROR(check_range(name + ".rank", tensor.rank, 0, kMaxRank));
  const int32_t strides = tensor.has_strides != 0 ? tensor.rank : 0;
  return View{tensor.data, *dtype, Shape(tensor.shape, tensor.shape + tensor.rank),
              Strides(tensor.strides, tensor.strides + strides), device_of(tensor.device)};
}

}  // namespace

Status check_range(std::string_view argument, int64_t value, int64_t lowest, int64_t highest) {
  if (value >= lowest && value <= highest) return {};
  return invalid({std::string(argument), {}, value},
                 "must be from " + std::to_string(lowest) + " to " + std::to_string(highest));
}

Result<DType> dtype_of(poolkit_dtype dtype) {
  if (poolkit_dtype_size(dtype) != 0) return static_cast<DType>(dtype);
  return invalid({"dtype", {}, dtype}, "must be a poolkit_dtype");
}

Status check_struct(std::string_view argument, const void* given, size_t known) {
  POOLKIT_RETURN_IF_ERROR(check_not_null(argument, given));
  const size_t size = size_in(given);
  if (size >= known && size <= kMaxStructBytes && size % alignof(size_t) == 0) return {};
  return invalid(size_culprit(std::string(argument), given), "must be the size of its struct");
}

Status check_given_struct(std::string_view argument, const void* given, size_t known) {
  POOLKIT_RETURN_IF_ERROR(check_struct(argument, given, known));
  const auto later = std::span(static_cast<const std::byte*>(given), size_in(given)).subspan(known);
  if (std::ranges::count(later, std::byte{0}) == std::ssize(later)) return {};
  return unsupported({std::string(argument)}, "uses fields that came after ABI version " +
                                                  std::to_string(POOLKIT_ABI_VERSION));
}

void fill_struct(void* target, const void* source, size_t known) {
  const size_t size = size_in(target);
  std::memset(target, 0, size);
  std::memcpy(target, source, std::min(size, known));
  *static_cast<size_t*>(target) = size;
}

Status check_tensors(std::string_view argument, const poolkit_tensor* tensors,
                     std::string_view count_argument, int32_t count) {
  POOLKIT_RETURN_IF_ERROR(list_of(argument, tensors, count_argument, count).status());
  if (count == 0) return {};
  POOLKIT_RETURN_IF_ERROR(check_struct(element_name(argument, 0), tensors, sizeof *tensors));
  for (int32_t i = 1; i < count; ++i) {
    if (tensor_at(tensors, i)->struct_size == tensors->struct_size) continue;
    return invalid(size_culprit(element_name(argument, i), tensor_at(tensors, i)),
                   "must be that of the first tensor");
  }
  return {};
}

template <class View>
Result<std::vector<View>> views_of(std::string_view argument, const poolkit_tensor* tensors,
                                   std::string_view count_argument, int32_t count) {
  POOLKIT_RETURN_IF_ERROR(check_tensors(argument, tensors, count_argument, count));
  std::vector<View> views;
  views.reserve(count);
  for (int32_t i = 0; i < count; ++i) {
    Result<View> view = view_of<View>(element_name(argument, i), *tensor_at(tensors, i));
    if (!view.ok()) return std::move(view).status();
    views.push_back(std::move(view).value());
  }
  return views;
}

template Result<std::vector<ConstTensorView>> views_of(std::string_view, const poolkit_tensor*,
                                                       std::string_view, int32_t);
template Result<std::vector<TensorView>> views_of(std::string_view, const poolkit_tensor*,
                                                  std::string_view, int32_t);

poolkit_tensor tensor_of(const TensorView& view) {
  poolkit_tensor tensor = POOLKIT_TENSOR_INIT;
  tensor.data = view.data;
  tensor.device = {static_cast<int32_t>(view.device.kind), view.device.index};
  tensor.dtype = static_cast<poolkit_dtype>(view.dtype);
  tensor.rank = static_cast<int32_t>(view.shape.size());
  std::ranges::copy(view.shape, tensor.shape);
  std::ranges::copy(view.strides, tensor.strides);
  tensor.has_strides = view.strides.empty() ? 0 : 1;
  return tensor;
}

}  // namespace poolkit::c_api
