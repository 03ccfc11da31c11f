// The checked geometry of the box ops.
#pragma once

#include <array>
#include <optional>

#include "core/geometry/sample_taps.h"
#include "poolkit/options.h"
#include "poolkit/status.h"
#include "poolkit/tensor.h"

namespace poolkit {

/// A box is a start on each of two axes, and then an end on each.
inline constexpr int kBoxCoordinates = 4;

enum class SampleKind { forward, image_grad, boxes_grad };

struct SampleAxis {
  /// Which axis of the tensor it is.
  int dimension = 0;
  /// Which of a box's coordinates is its start. Its end comes two later.
  int coordinate = 0;
  int64_t pixels = 0;
  /// At least 1.
  int64_t bins = 1;
};

/// Only validation can build one. Its input and output shapes have passed `check_shape`.
class SampleGeometry {
 public:
  /// `boxes` is the shape of the tensor of boxes.
  static Result<SampleGeometry> create(const Shape& shape, DType dtype, const Shape& boxes,
                                       const CropOptions& options);
  static Result<SampleGeometry> create(const Shape& shape, DType dtype, const Shape& boxes,
                                       const RoiAlignOptions& options);

  const Sampling& sampling() const { return sampling_; }
  DType dtype() const { return dtype_; }
  DType output_dtype() const;
  const Shape& input_shape() const { return input_shape_; }
  const Shape& output_shape() const { return output_shape_; }

  int batch_dimension() const { return batch_; }
  std::optional<int> channel_dimension() const { return channel_; }
  int64_t images() const { return input_shape_[batch_]; }
  int64_t boxes() const { return output_shape_[batch_]; }
  int64_t channels() const { return channel_ ? input_shape_[*channel_] : 1; }
  /// The spatial axes in the tensor's order, so rows are along W if that letter comes first.
  const SampleAxis& rows() const { return axes_[0]; }
  const SampleAxis& columns() const { return axes_[1]; }

  /// The coordinates must be finite.
  AxisSamples samples(const SampleAxis& axis,
                      const std::array<double, kBoxCoordinates>& box) const {
    return {sampling_, axis.pixels, axis.bins, box[axis.coordinate], box[axis.coordinate + 2]};
  }

 private:
  SampleGeometry(const Sampling& sampling, DType dtype, Shape shape)
      : sampling_(sampling), dtype_(dtype), input_shape_(std::move(shape)) {
    sampling_.narrow = dtype != DType::float64;
  }

  Status resolve_axes(std::string_view letters, std::string_view argument, const PerAxis& sizes,
                      const Shape& boxes);

  Sampling sampling_;
  DType dtype_;
  Shape input_shape_;
  Shape output_shape_;
  int batch_ = 0;
  std::optional<int> channel_;
  std::array<SampleAxis, 2> axes_{};
};

}  // namespace poolkit
