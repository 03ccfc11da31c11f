// Checks the arguments of the comparisons, `where` and `gather`.

#include "core/geometry/select_geometry.h"

#include <algorithm>
#include <string>

#include "core/errors.h"
#include "core/shape.h"
#include "core/types.h"

namespace poolkit {
namespace {

Status refuse_dtype(std::string_view expected, DType dtype) {
  return unsupported({"dtype"},
                     "must be " + std::string(expected) + " but is " + std::string(name_of(dtype)));
}

Status check_comparable(Comparison comparison, DType dtype) {
  if (dtype == DType::boolean) return {};
  if (comparison == Comparison::logical_and) return refuse_dtype("bool", dtype);
  if (is_floating(dtype) || is_integer(dtype)) return {};
  if (comparison == Comparison::greater) return refuse_dtype("floating, integer or bool", dtype);
  if (dtype == DType::complex64 || dtype == DType::complex128) return {};
  return refuse_dtype("floating, integer, complex or bool", dtype);
}

}  // namespace

Result<int> axis_within(std::string_view argument, int64_t axis, int64_t rank) {
  if (axis >= -rank && axis < rank) return static_cast<int>(axis < 0 ? axis + rank : axis);
  return invalid(
      {std::string(argument), {}, axis},
      "must be in the range [" + std::to_string(-rank) + ", " + std::to_string(rank) + ")");
}

Result<CompareGeometry> CompareGeometry::create(Comparison comparison, const Shape& a,
                                                const Shape& b, DType dtype) {
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", a, dtype));
  POOLKIT_RETURN_IF_ERROR(check_shape("b shape", b, dtype));
  POOLKIT_RETURN_IF_ERROR(check_comparable(comparison, dtype));
  Shape output(std::max(a.size(), b.size()), 1);
  std::copy_backward(a.begin(), a.end(), output.end());
  for (int axis = 0; axis < std::ssize(b); ++axis) {
    int64_t& extent = output[output.size() - b.size() + axis];
    if (extent == 1) extent = b[axis];
    if (b[axis] != 1 && b[axis] != extent) {
      return invalid({"b shape", axis, b[axis]}, "must be 1 or " + std::to_string(extent) +
                                                     " to broadcast with " + list_text(a));
    }
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", output, DType::boolean));
  return CompareGeometry(comparison, dtype, a, b, std::move(output));
}

Result<WhereGeometry> WhereGeometry::create(const Shape& shape, DType dtype) {
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", shape, dtype));
  if (dtype != DType::boolean) return refuse_dtype("bool", dtype);
  return WhereGeometry(shape);
}

Result<GatherGeometry> GatherGeometry::create(const Shape& input, DType dtype, const Shape& indices,
                                              int64_t axis) {
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", input, dtype));
  POOLKIT_RETURN_IF_ERROR(check_shape("indices shape", indices, DType::int64));
  const int64_t rank = std::ssize(input);
  if (rank == 0) return invalid({"input shape"}, "must have at least 1 axis but has 0");
  const auto along = axis_within("axis", axis, rank);
  if (!along.ok()) return along.status();
  Shape output = input;
  output.insert(output.erase(output.begin() + *along), indices.begin(), indices.end());
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", output, dtype));
  return GatherGeometry(*along, dtype, input, indices, std::move(output));
}

}  // namespace poolkit
