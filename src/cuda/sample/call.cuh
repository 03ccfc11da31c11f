// One call of the sample engine, in the form that its kernels take as an argument. The host never
// reads a box, so each kernel checks the boxes that it reads.
#pragma once

#include <cstdlib>

#include "core/geometry/sample_geometry.h"
#include "cuda/device/numbers.cuh"
#include "cuda/engines.h"

namespace poolkit::cuda {

/// Images or crops, which are both items. Strides are in elements, and 0 along an extent of 1.
struct Pixels {
  __host__ __device__ int64_t at(int64_t item, int64_t channel, int64_t row, int64_t column) const {
    return item * item_stride + channel * channel_stride + row * row_stride +
           column * column_stride;
  }

  /// Whether neighbouring threads had better take neighbouring channels than columns.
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
  bool usable;
};

struct BoxList {
  __device__ Box read(int64_t number) const {
    Box box{read_index(indices, index_dtype, number * index_stride), {}, false};
    box.usable = box.image >= 0 && box.image < images;
    for_floating_type(dtype, [&]<class T>(Tag<T>) {
      POOLKIT_UNROLL
      for (int i = 0; i < kBoxCoordinates; ++i) {
        box.coordinates[i] = convert<double>(load_input<T>(
            static_cast<const T*>(data) + number * box_stride + i * coordinate_stride));
      }
    });
    POOLKIT_UNROLL
    for (int i = 0; i < kBoxCoordinates; ++i) {
      box.usable = box.usable && std::isfinite(box.coordinates[i]);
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
  /// The box must be usable.
  __device__ AxisSamples samples(const SampleAxis& axis, const Box& box) const {
    // A variable index would move the coordinates out of their registers.
    const auto [first, second, third, fourth] = box.coordinates;
    const bool leads = axis.coordinate == 0;
    return {sampling, axis.pixels, axis.bins, leads ? first : second, leads ? third : fourth};
  }

  /// x, or dx for the gradient of the image.
  const Pixels& image() const { return kind == SampleKind::image_grad ? gradient : x; }

  SampleKind kind;
  Sampling sampling;
  SampleAxis rows;
  SampleAxis columns;
  int64_t channels;
  BoxList boxes;
  Pixels x;
  /// Or dy.
  Pixels y;
  /// Of x, or of the boxes with their coordinates as columns.
  Pixels gradient;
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

/// `sum` plus two rows of two pixels under their weights, in the CPU's strides.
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
Status blend_bins(const Context& context, const SampleCall& call, bool packs);
Status spread_bins(const Context& context, const SampleCall& call, bool packs);

// The general kernels, which work out each tap where they need it.
Status sample_any_bins(const Context& context, const SampleCall& call);
Status spread_any_bins(const Context& context, const SampleCall& call);
Status sum_slopes(const Context& context, const SampleCall& call);

/// The sample that gives a bin its maximum in one channel.
struct alignas(kPackBytes) SampleArgmax {
  /// No pixel is at or just after this row.
  static constexpr int64_t kNone = -2;

  int64_t row;
  int64_t column;
  /// For `max` these weigh the next row and column, and for `onnx_max` those named.
  double row_weight;
  double column_weight;
};

/// Fills a row-major array of channels, boxes, rows and columns of bins.
Status find_argmax(const Context& context, const SampleCall& call, SampleArgmax* argmax);

}  // namespace poolkit::cuda
