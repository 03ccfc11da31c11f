// Checks the arguments of `max_unpool` and its gradient.

#include "core/geometry/unpool_geometry.h"

#include "core/errors.h"
#include "core/shape.h"

namespace poolkit {

Result<UnpoolGeometry> UnpoolGeometry::create(const Shape& pooled, DType dtype,
                                              const UnpoolOptions& options) {
  const auto layout = Layout::parse(options.layout);
  if (!layout.ok()) return layout.status();
  POOLKIT_RETURN_IF_ERROR(layout->check_rank(pooled));
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", pooled, dtype));
  POOLKIT_RETURN_IF_ERROR(check_shape("indices shape", pooled, DType::int64));
  auto unpooled = layout->resized(pooled, "output_size", options.output_size);
  if (!unpooled.ok()) return unpooled.status();
  POOLKIT_RETURN_IF_ERROR(check_shape("output shape", *unpooled, dtype));
  return UnpoolGeometry(*layout, dtype, pooled, std::move(unpooled).value());
}

int64_t UnpoolGeometry::plane_size(const Shape& shape) const {
  int64_t size = 1;
  for (const int axis : layout_.spatial) size *= shape[axis];
  return size;
}

}  // namespace poolkit
