// The memory order of a new tensor.

#include <algorithm>
#include <cstdlib>

#include "core/errors.h"
#include "core/shape.h"
#include "poolkit/tensor.h"

namespace poolkit {
namespace {

SmallVector<int, kMaxRank> order_of(const ConstTensorView& model) {
  // Broadcasting says nothing about order, so such an axis keeps its place as a unit one does.
  Shape extents = model.shape;
  StrideArray strides = strides_of(model.shape, model.strides);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (strides[axis] == 0) extents[axis] = 1;
  }
  const auto order = memory_order(extents, strides);
  if (std::is_sorted(order.begin(), order.end())) return order;

  // A unit axis may grow in the result, so in a permuted model its stride places it after all: just
  // inside any axis with the same stride.
  constexpr int64_t kFar = int64_t{1} << 61;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    strides[axis] =
        2 * std::abs(std::clamp(model.strides[axis], -kFar, kFar)) + (extents[axis] > 1 ? 1 : 0);
    extents[axis] = model.strides[axis] != 0 ? 2 : 1;
  }
  return memory_order(extents, strides);
}

}  // namespace

Result<Strides> dense_strides_like(const Shape& shape, const ConstTensorView& model) {
  return guarded({}, [&]() -> Result<Strides> {
    POOLKIT_RETURN_IF_ERROR(check_shape("shape", shape, DType::bytes1));
    POOLKIT_RETURN_IF_ERROR(check_shape("model shape", model.shape, DType::bytes1));
    if (model.shape.size() != shape.size() ||
        (!model.strides.empty() && model.strides.size() != shape.size())) {
      return invalid({"model"}, "must have one extent and stride per axis of " + list_text(shape));
    }
    const auto order = order_of(model);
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
