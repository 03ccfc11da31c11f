// Shapes with unknown extents.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/geometry/select_geometry.h"
#include "poolkit/graph.h"

namespace poolkit::graph {

using Types = std::vector<TensorType>;

bool is_known(const Shape& shape);
bool are_known(const Types& types);

/// `shape` with `extent` for each unknown one.
Shape with_stand_in(Shape shape, int64_t extent);

/// The size of a type that has no unknown extent and passed `check_type`.
int64_t bytes_of(const TensorType& type);

/// Such as "[?, 4, 4]", and such as "float32[?, 4, 4]".
std::string shape_text(const Shape& shape);
std::string type_text(const TensorType& type);

/// `check_shape`, ignoring unknown extents.
Status check_type(std::string_view argument, const TensorType& type);

/// Checks that the two are compatible, and fills the unknown extents of `expected` from `given`.
Status refine(std::string_view argument, Shape& expected, const Shape& given);
Status refine(std::string_view argument, TensorType& expected, const TensorType& given);

/// The product of the known extents [first, last).
int64_t product_of(const Shape& shape, int64_t first, int64_t last);

}  // namespace poolkit::graph
