// Checks the arguments of `crop_and_resize` and `roi_align`.

#include "core/geometry/sample_geometry.h"

#include <cmath>
#include <string>

#include "core/errors.h"
#include "core/geometry/layout.h"
#include "core/shape.h"
#include "core/text.h"
#include "core/types.h"

namespace poolkit {

Result<SampleGeometry> SampleGeometry::create(const Shape& shape, DType dtype, const Shape& boxes,
                                              const CropOptions& options) {
  const bool nearest = options.method == CropMethod::nearest;
  SampleGeometry geometry({.rule = nearest ? SampleRule::nearest : SampleRule::bilinear,
                           .outside = options.extrapolation_value},
                          dtype, shape);
  POOLKIT_RETURN_IF_ERROR(
      geometry.resolve_axes(options.layout, "crop_size", options.crop_size, boxes));
  if (!nearest && options.method != CropMethod::bilinear) {
    return invalid({"method", {}, static_cast<int>(options.method)}, "must be a CropMethod");
  }
  return geometry;
}

Result<SampleGeometry> SampleGeometry::create(const Shape& shape, DType dtype, const Shape& boxes,
                                              const RoiAlignOptions& options) {
  const SampleRule rule = options.mode == RoiMode::max        ? SampleRule::max
                          : options.mode == RoiMode::onnx_max ? SampleRule::onnx_max
                                                              : SampleRule::average;
  SampleGeometry geometry({.rule = rule,
                           .aligned = options.aligned.value_or(false),
                           .scale = options.spatial_scale,
                           .ratio = options.sampling_ratio},
                          dtype, shape);
  POOLKIT_RETURN_IF_ERROR(
      geometry.resolve_axes(options.layout, "output_size", options.output_size, boxes));
  if (!options.aligned) return invalid({"aligned"}, "is required");
  if (!std::isfinite(options.spatial_scale)) {
    return invalid({"spatial_scale"},
                   "must be finite but is " + number_text(options.spatial_scale));
  }
  if (options.sampling_ratio < 0) {
    return invalid({"sampling_ratio", {}, options.sampling_ratio}, "must not be negative");
  }
  POOLKIT_RETURN_IF_ERROR(check_limit("sampling_ratio", {}, options.sampling_ratio));
  if (rule == SampleRule::average && options.mode != RoiMode::avg) {
    return invalid({"mode", {}, static_cast<int>(options.mode)}, "must be a RoiMode");
  }
  return geometry;
}

DType SampleGeometry::output_dtype() const { return is_integer(dtype_) ? DType::float32 : dtype_; }

Status SampleGeometry::resolve_axes(std::string_view letters, std::string_view argument,
                                    const PerAxis& sizes, const Shape& boxes) {
  const auto layout = Layout::parse(letters);
  const bool fits = layout.ok() && layout->batch && layout->spatial.size() == 2;
  for (int i = 0; i < std::ssize(sizes); ++i) {
    const auto dimension =
        fits && sizes.size() <= 2 ? std::optional(layout->spatial[i]) : std::nullopt;
    POOLKIT_RETURN_IF_ERROR(check_positive(argument, dimension, sizes[i]));
  }
  if (letters.empty()) return layout.status();
  if (!fits) {
    return invalid({"layout"}, "must have, in any order, N, H, W and an optional C, but is " +
                                   quoted_text(letters));
  }
  POOLKIT_RETURN_IF_ERROR(layout->check_rank(input_shape_));
  POOLKIT_RETURN_IF_ERROR(check_shape("input shape", input_shape_, dtype_));
  auto output = layout->resized(input_shape_, argument, sizes);
  if (!output.ok()) return output.status();
  if (boxes.size() != 2 || boxes[0] < 0 || boxes[1] != kBoxCoordinates) {
    return invalid({"boxes"}, "must have shape [n, 4] but has shape " + list_text(boxes));
  }
  POOLKIT_RETURN_IF_ERROR(check_shape("boxes", boxes, DType::float64));

  batch_ = *layout->batch;
  channel_ = layout->channel;
  output_shape_ = std::move(output).value();
  output_shape_[batch_] = boxes[0];
  for (int i = 0; i < 2; ++i) {
    const int dimension = layout->spatial[i];
    // A crop's box names y first, and a region's names x first.
    const bool first = (upper_case(letters[dimension]) == 'H') == sampling_.crops();
    axes_[i] = {dimension, first ? 0 : 1, input_shape_[dimension], output_shape_[dimension]};
  }
  return check_shape("output shape", output_shape_, output_dtype());
}

}  // namespace poolkit
