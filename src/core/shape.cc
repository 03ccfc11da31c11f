// Checks of shapes, and the strides and memory order of tensors, new ones included.

#include "core/shape.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "core/errors.h"
#include "core/types.h"
#include "poolkit/tensor.h"

namespace poolkit {
namespace {

Status unknown_dtype() {
  return invalid({"dtype"}, "must be given, since the type that data points to names none");
}

// Whether C++ programs keep elements of `dtype` in an array of `pointee`.
bool stores(DType pointee, DType dtype) {
  if (pointee == dtype || pointee == kUnknownDType || pointee == DType::uint8) return true;
  if (dtype >= DType::bytes1) return size_of(pointee) == size_of(dtype);
  if (is_half(dtype)) return pointee == DType::uint16 || pointee == DType::int16;
  return (dtype == DType::complex64 && pointee == DType::float32) ||
         (dtype == DType::complex128 && pointee == DType::float64);
}

SmallVector<int, kMaxRank> memory_order_like(const ConstTensorView& model) {
  // A broadcast axis says nothing about order, so it keeps its position, as a unit axis does.
  Shape extents = model.shape;
  StrideArray strides = strides_of(model.shape, model.strides);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (strides[axis] == 0) extents[axis] = 1;
  }
  const auto order = memory_order(extents, strides);
  if (std::is_sorted(order.begin(), order.end())) return order;

  // A unit axis may grow in the result. So if the model is permuted, the stride of a unit axis does
  // count: the axis goes just inside any other with the same stride.
  constexpr int64_t kMaxStride = int64_t{1} << 61;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    strides[axis] = 2 * std::abs(std::clamp(model.strides[axis], -kMaxStride, kMaxStride)) +
                    (extents[axis] > 1 ? 1 : 0);
    extents[axis] = model.strides[axis] != 0 ? 2 : 1;
  }
  return memory_order(extents, strides);
}

}  // namespace

Status check_pointee(std::string_view argument, std::optional<DType> pointee, DType dtype) {
  if (dtype == kUnknownDType) return unknown_dtype();
  if (!pointee || stores(*pointee, dtype)) return {};
  return invalid({std::string(argument)}, "has dtype " + std::string(name_of(dtype)) +
                                              " but its data points to " +
                                              std::string(name_of(*pointee)));
}

Status check_shape(std::string_view argument, const Shape& shape, DType dtype) {
  int64_t bytes = size_of(dtype);
  if (dtype == kUnknownDType) return unknown_dtype();
  if (bytes == 0) return invalid({"dtype", {}, static_cast<int>(dtype)}, "must be a DType");
  if (shape.size() > kMaxRank) {
    return invalid({std::string(argument)}, "must have at most " + std::to_string(kMaxRank) +
                                                " axes but has " + std::to_string(shape.size()));
  }
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] < 0) {
      return invalid({std::string(argument), axis, shape[axis]}, "must not be negative");
    }
    if (shape[axis] != 0 && __builtin_mul_overflow(bytes, shape[axis], &bytes)) {
      return invalid(
          {std::string(argument)},
          list_text(shape) + " of " + std::string(name_of(dtype)) + " overflows 63 bits of bytes");
    }
  }
  return {};
}

Status check_positive(std::string_view argument, std::optional<int> dimension, int64_t value) {
  if (value >= 1) return {};
  return invalid({std::string(argument), dimension, value}, "must be positive");
}

Status check_limit(std::string_view argument, std::optional<int> dimension, int64_t value) {
  if (value <= kMaxArgument) return {};
  return invalid({std::string(argument), dimension, value},
                 "must be at most " + std::to_string(kMaxArgument));
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

StrideArray row_major_strides(const Shape& shape) {
  StrideArray strides{};
  int64_t stride = 1;
  for (auto axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

StrideArray strides_of(const Shape& shape, const Strides& strides) {
  StrideArray result = row_major_strides(shape);
  if (strides.empty() || element_count(shape) == 0) return result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1) result[axis] = strides[axis];
  }
  return result;
}

SmallVector<int, kMaxRank> memory_order(const Shape& shape, const StrideArray& strides) {
  const auto distance = [&](int axis) {
    const auto stride = static_cast<uint64_t>(strides[axis]);
    return strides[axis] == 0 ? UINT64_MAX : strides[axis] < 0 ? 0 - stride : stride;
  };
  SmallVector<int, kMaxRank> non_unit;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] > 1) non_unit.push_back(axis);
  }
  non_unit.sort([&](int a, int b) { return distance(a) > distance(b); });

  SmallVector<int, kMaxRank> order;
  for (int axis = 0, next = 0; axis < std::ssize(shape); ++axis) {
    order.push_back(shape[axis] > 1 ? non_unit[next++] : axis);
  }
  return order;
}

Result<Strides> dense_strides_like(const Shape& shape, const ConstTensorView& model) {
  return guarded({}, [&]() -> Result<Strides> {
    POOLKIT_RETURN_IF_ERROR(check_shape("shape", shape, DType::bytes1));
    POOLKIT_RETURN_IF_ERROR(check_shape("model shape", model.shape, DType::bytes1));
    if (model.shape.size() != shape.size() ||
        (!model.strides.empty() && model.strides.size() != shape.size())) {
      return invalid({"model"}, "must have one extent and stride per axis of " + list_text(shape));
    }
    const auto order = memory_order_like(model);
    Strides strides(shape.size());
    int64_t stride = 1;
    for (int i = order.size() - 1; i >= 0; --i) {
      strides[order[i]] = stride;
      stride *= std::max<int64_t>(shape[order[i]], 1);
    }
    return strides;
  });
}

}  // namespace poolkit
