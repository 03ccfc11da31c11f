#include "graph/base/types.h"

#include <algorithm>

#include "core/errors.h"
#include "core/shape.h"

namespace poolkit::graph {

bool is_known(const Shape& shape) {
  return std::ranges::find(shape, kUnknownExtent) == shape.end();
}

bool are_known(const Types& types) {
  return std::ranges::all_of(types, [](const TensorType& type) { return is_known(type.shape); });
}

Shape with_stand_in(Shape shape, int64_t extent) {
  std::ranges::replace(shape, kUnknownExtent, extent);
  return shape;
}

int64_t bytes_of(const TensorType& type) { return element_count(type.shape) * size_of(type.dtype); }

std::string shape_text(const Shape& shape) {
  std::string text = "[";
  for (const int64_t extent : shape) {
    if (text.size() > 1) text += ", ";
    text += extent == kUnknownExtent ? "?" : std::to_string(extent);
  }
  return text + "]";
}

std::string type_text(const TensorType& type) {
  return std::string(name_of(type.dtype)) + shape_text(type.shape);
}

Status check_type(std::string_view argument, const TensorType& type) {
  if (is_known(type.shape)) return check_shape(argument, type.shape, type.dtype);
  return check_shape(argument, with_stand_in(type.shape, 1), type.dtype);
}

Status refine(std::string_view argument, Shape& expected, const Shape& given) {
  const auto refuse = [&](Culprit culprit) {
    return Status(StatusCode::invalid_argument,
                  std::string(argument) + " must have shape " + shape_text(expected) +
                      " but has shape " + shape_text(given),
                  std::move(culprit));
  };
  if (expected.size() != given.size()) return refuse({std::string(argument)});
  for (int axis = 0; axis < std::ssize(given); ++axis) {
    if (given[axis] != expected[axis] && given[axis] != kUnknownExtent &&
        expected[axis] != kUnknownExtent) {
      return refuse({std::string(argument), axis, given[axis]});
    }
  }
  for (size_t axis = 0; axis < given.size(); ++axis) {
    if (expected[axis] == kUnknownExtent) expected[axis] = given[axis];
  }
  return {};
}

Status refine(std::string_view argument, TensorType& expected, const TensorType& given) {
  if (given.dtype == expected.dtype) return refine(argument, expected.shape, given.shape);
  return invalid({std::string(argument)},
                 "must have dtype " + std::string(name_of(expected.dtype)) + " but has dtype " +
                     std::string(name_of(given.dtype)));
}

int64_t product_of(const Shape& shape, int64_t first, int64_t last) {
  int64_t product = 1;
  for (int64_t axis = first; axis < last; ++axis) {
    if (shape[axis] != kUnknownExtent) product *= shape[axis];
  }
  return product;
}

}  // namespace poolkit::graph
