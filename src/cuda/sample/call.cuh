// One call of the sample engine, in the form that its kernels take as an argument. The host never
// reads a box, so each kernel checks the boxes that it reads.
#pragma once

#include <cstdlib>

#include "core/geometry/sample_geometry.h"
#include "cuda/device/numbers.cuh"
#include "cuda/engines.h"

namespace poolkit::cuda {

/// A strided view of images or crops, either of which is called an item. Strides are in elements,
/// and 0 along an extent of 1.
struct ImageView {
  __host__ __device__ int64_t at(int64_t item, int64_t channel, int64_t row, int64_t column) const {
    return item * item_stride + channel * channel_stride + row * row_stride +
           column * column_stride;
  }

  /// Whether accesses coalesce better if neighbouring threads take neighbouring channels rather
  /// than columns.
  bool has_channels_last() const {
    const int64_t pixel_stride = column_stride != 0 ? column_stride : row_stride;
    return pixel_stride == 0 || std::abs(channel_stride) < std::abs(pixel_stride);
  }

  std::byte* data;
  DType dtype;
  int64_t item_stride;
  int64_t channel_stride;
  int64_t row_stride;
  int64_t column_stride;
};

struct Box {
  int64_t image;
  std::array<double, kBoxCoordinates> coordinates;
  /// Whether the image exists and the coordinates are finite.
  bool valid;
};

struct BoxList {
  __device__ Box read(int64_t number) const {
    Box box{read_index(indices, index_dtype, number * index_stride), {}, false};
    box.valid = box.image >= 0 && box.image < images;
    for_floating_type(dtype, [&]<class T>(Tag<T>) {
      POOLKIT_UNROLL
      for (int i = 0; i < kBoxCoordinates; ++i) {
        box.coordinates[i] = convert<double>(load_input<T>(
            static_cast<const T*>(data) + number * box_stride + i * coordinate_stride));
      }
    });
    POOLKIT_UNROLL
    for (int i = 0; i < kBoxCoordinates; ++i) {
      box.valid = box.valid && std::isfinite(box.coordinates[i]);
    }
    return box;
  }

  int64_t count;
  int64_t images;
  const void* data;
  DType dtype;
  int64_t box_stride;
  int64_t coordinate_stride;
  const void* indices;
  DType index_dtype;
  int64_t index_stride;
};

inline BoxList boxes_of(const SampleGeometry& geometry, const SampleTensors& tensors) {
  const StridedData& boxes = tensors.boxes;
  const StridedData& indices = tensors.box_indices;
  return {geometry.boxes(), geometry.images(), boxes.data,    boxes.dtype,       boxes.strides[0],
          boxes.strides[1], indices.data,      indices.dtype, indices.strides[0]};
}

struct SampleCall {
  /// The box must be valid.
  __device__ AxisSamples samples(const SampleAxis& axis, const Box& box) const {
    // A variable index would move the coordinates out of their registers.
    const auto [first, second, third, fourth] = box.coordinates;
    const bool is_first_axis = axis.coordinate == 0;
    return {sampling, axis.pixels, axis.bins, is_first_axis ? first : second,
            is_first_axis ? third : fourth};
  }

  /// x, or dx for the gradient of the image.
  const ImageView& image() const { return kind == SampleKind::image_grad ? gradient : x; }

  SampleKind kind;
  Sampling sampling;
  SampleAxis rows;
  SampleAxis columns;
  int64_t channels;
  BoxList boxes;
  ImageView x;
  /// y, or dy for a gradient.
  ImageView y;
  /// The gradient with respect to x, or to the boxes with their coordinates as columns.
  ImageView gradient;
};

/// Calls `visit(Tag<T>())` with the type of a floating or integer `dtype`.
template <class Visit>
__device__ auto for_number_type(DType dtype, const Visit& visit) {
  switch (dtype) {
    case DType::uint8: return visit(Tag<uint8_t>());
    case DType::int8: return visit(Tag<int8_t>());
    case DType::uint16: return visit(Tag<uint16_t>());
    case DType::int16: return visit(Tag<int16_t>());
    case DType::uint32: return visit(Tag<uint32_t>());
    case DType::int32: return visit(Tag<int32_t>());
    case DType::uint64: return visit(Tag<uint64_t>());
    case DType::int64: return visit(Tag<int64_t>());
    default: return for_floating_type(dtype, visit);
  }
}

/// The type of a crop of `T`.
template <class T>
using CropType = std::conditional_t<std::is_integral_v<T>, float, T>;

/// `sum` plus a weighted 2 x 2 square of pixels, in the same order of operations as on the CPU.
template <class Real>
__device__ Real add_square(Real sum, const std::array<Real, 2>& down,
                           const std::array<Real, 2>& across, const std::array<Real, 4>& pixels) {
  const Real top = std::fma(across[1], pixels[1], across[0] * pixels[0]);
  const Real bottom = std::fma(across[1], pixels[3], across[0] * pixels[2]);
  return std::fma(down[1], bottom, std::fma(down[0], top, sum));
}

/// The scratch that a call may take without regard to its size.
inline constexpr int64_t kSampleScratchBytes = int64_t{128} << 20;

// The kernels that work from tables of taps. With `packs`, channels move 16 bytes at a time.
Status interpolate_from_table(const Context& context, const SampleCall& call, bool packs);
Status image_grad_from_table(const Context& context, const SampleCall& call, bool packs);

// The general kernels, which compute each tap where they need it.
Status interpolate_general(const Context& context, const SampleCall& call);
Status image_grad_general(const Context& context, const SampleCall& call);
Status boxes_grad_general(const Context& context, const SampleCall& call);

/// The sample that gives a bin its maximum in one channel.
struct alignas(kPackBytes) SampleArgmax {
  /// The row of a bin that has no argmax. Neither it nor the row after it is a pixel.
  static constexpr int64_t kNone = -2;

  int64_t row;
  int64_t column;
  /// For `max` these are the weights of the next row and column. For `onnx_max` they are those of
  /// `row` and `column` themselves.
  double row_weight;
  double column_weight;
};

/// Fills a row-major array of channels, boxes, rows and columns of bins.
Status find_argmax(const Context& context, const SampleCall& call, SampleArgmax* argmax);

}  // namespace poolkit::cuda
