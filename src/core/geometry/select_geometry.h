// The checked geometry of the comparisons, `where` and `gather`. Having one proves that its shapes
// passed `check_shape` and fit one another.
#pragma once

#include <string_view>
#include <utility>

#include "core/shape.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// An operand's stride along an axis of the shape that it is broadcast to, counted from the last.
inline int64_t broadcast_stride(const Shape& shape, const StrideArray& strides, size_t from_end) {
  if (from_end >= shape.size()) return 0;
  const size_t axis = shape.size() - 1 - from_end;
  return shape[axis] == 1 ? 0 : strides[axis];
}

/// Checks an axis that may count from the end, and returns it in [0, rank).
Result<int> axis_within(std::string_view argument, int64_t axis, int64_t rank);

enum class Comparison { equal, greater, logical_and };

class CompareGeometry {
 public:
  static Result<CompareGeometry> create(Comparison comparison, const Shape& a, const Shape& b,
                                        DType dtype);

  Comparison comparison() const { return comparison_; }
  DType dtype() const { return dtype_; }
  const Shape& a_shape() const { return a_shape_; }
  const Shape& b_shape() const { return b_shape_; }
  const Shape& output_shape() const { return output_shape_; }

 private:
  CompareGeometry(Comparison comparison, DType dtype, Shape a, Shape b, Shape output)
      : comparison_(comparison),
        dtype_(dtype),
        a_shape_(std::move(a)),
        b_shape_(std::move(b)),
        output_shape_(std::move(output)) {}

  Comparison comparison_;
  DType dtype_;
  Shape a_shape_;
  Shape b_shape_;
  Shape output_shape_;
};

class WhereGeometry {
 public:
  static Result<WhereGeometry> create(const Shape& shape, DType dtype);

  const Shape& shape() const { return shape_; }

 private:
  explicit WhereGeometry(Shape shape) : shape_(std::move(shape)) {}

  Shape shape_;
};

/// The output has the input's axes, with those of the indices in the place of `axis`.
class GatherGeometry {
 public:
  static Result<GatherGeometry> create(const Shape& input, DType dtype, const Shape& indices,
                                       int64_t axis);

  /// Never negative.
  int axis() const { return axis_; }
  DType dtype() const { return dtype_; }
  const Shape& input_shape() const { return input_shape_; }
  const Shape& indices_shape() const { return indices_shape_; }
  const Shape& output_shape() const { return output_shape_; }

 private:
  GatherGeometry(int axis, DType dtype, Shape input, Shape indices, Shape output)
      : axis_(axis),
        dtype_(dtype),
        input_shape_(std::move(input)),
        indices_shape_(std::move(indices)),
        output_shape_(std::move(output)) {}

  int axis_;
  DType dtype_;
  Shape input_shape_;
  Shape indices_shape_;
  Shape output_shape_;
};

}  // namespace poolkit
