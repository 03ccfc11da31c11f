// The sample engine's kernel list.

#include <algorithm>

#include "core/arithmetic.h"
#include "core/types.h"
#include "cuda/engines.h"
#include "cuda/runtime/kernel_list.h"
#include "cuda/sample/tables.cuh"

namespace poolkit::cuda {
namespace {

ImageView image_view_of(const SampleGeometry& geometry, const Shape& shape,
                        const StridedData& tensor) {
  const auto stride = [&](int dimension) {
    return tensor.data != nullptr && shape[dimension] > 1 ? tensor.strides[dimension] : 0;
  };
  const auto channel = geometry.channel_dimension();
  return {tensor.data,
          tensor.dtype,
          stride(geometry.batch_dimension()),
          channel ? stride(*channel) : 0,
          stride(geometry.rows().dimension),
          stride(geometry.columns().dimension)};
}

// Whether offsets within one image or crop fit 32 bits. The offsets between items always have 64.
bool has_int32_items(const Context& context, const SampleCall& call) {
  const auto reach = [&](const ImageView& tensor, int64_t rows, int64_t columns) {
    return (call.channels - 1) * std::abs(tensor.channel_stride) +
           (rows - 1) * std::abs(tensor.row_stride) +
           (columns - 1) * std::abs(tensor.column_stride);
  };
  // Rounding the channels up to whole groups must not overflow either.
  return call.channels <= INT32_MAX / 2 && context.fits_int32(call.boxes.images) &&
         context.fits_int32(reach(call.image(), call.rows.pixels, call.columns.pixels)) &&
         context.fits_int32(reach(call.y, call.rows.bins, call.columns.bins));
}

Fit fit_strided(const Context& context, const SampleCall& call) {
  const ImageView& image = call.image();
  if (image.data == nullptr || call.y.data == nullptr) return Fit::cannot;
  if (call.kind == SampleKind::forward) {
    // A bound on the threads, each of which has at least 4 channels or all of them.
    const int64_t threads = call.boxes.count * call.rows.bins * call.columns.bins *
                            ceil_divide<int64_t>(call.channels, 3);
    if (!context.fits_int32(threads)) return Fit::cannot;
    if (!is_floating(image.dtype) && image.dtype != DType::uint8) return Fit::cannot;
  } else if (call.kind == SampleKind::boxes_grad || !call.sampling.linear()) {
    return Fit::cannot;
  }
  return has_int32_items(context, call) && can_tabulate(context, call) ? Fit::suits : Fit::cannot;
}

// It adds in the same order as the strided kernel, so alignment may decide between the two.
Fit fit_channels(const Context& context, const SampleCall& call) {
  const DType dtype = call.image().dtype;
  if (!is_floating(dtype) || dtype == DType::float64) return Fit::cannot;
  const int64_t length = kPackBytes / size_of(dtype);
  const auto has_packs = [&](const ImageView& tensor) {
    return tensor.channel_stride == 1 && is_aligned(tensor.data, kPackBytes) &&
           (call.channels | tensor.item_stride | tensor.row_stride | tensor.column_stride) %
                   length ==
               0;
  };
  return has_packs(call.image()) && has_packs(call.y) ? fit_strided(context, call) : Fit::cannot;
}

template <bool kPacks>
Status run_from_table(const Context& context, const SampleCall& call) {
  return (call.kind == SampleKind::forward ? interpolate_from_table : image_grad_from_table)(
      context, call, kPacks);
}

Status run_general(const Context& context, const SampleCall& call) {
  switch (call.kind) {
    case SampleKind::forward: return interpolate_general(context, call);
    case SampleKind::image_grad: return image_grad_general(context, call);
    default: return boxes_grad_general(context, call);
  }
}

constexpr KernelEntry<SampleCall> kChannels{"channels", fit_channels, run_from_table<true>};
constexpr KernelEntry<SampleCall> kStrided{"strided", fit_strided, run_from_table<false>};
constexpr KernelEntry<SampleCall> kGeneral{"sample_general", always_suits<SampleCall>, run_general};
constexpr std::array kKernels{&kChannels, &kStrided, &kGeneral};

}  // namespace

Status sample(Context& context, const SampleGeometry& geometry, SampleKind kind,
              const SampleTensors& tensors) {
  const StridedData& gradient = tensors.gradient;
  const bool of_boxes = kind == SampleKind::boxes_grad;
  SampleCall call{
      kind,
      geometry.sampling(),
      geometry.rows(),
      geometry.columns(),
      geometry.channels(),
      boxes_of(geometry, tensors),
      image_view_of(geometry, geometry.input_shape(), tensors.x),
      image_view_of(geometry, geometry.output_shape(), tensors.y),
      image_view_of(geometry, geometry.input_shape(), of_boxes ? StridedData() : gradient)};
  // nvcc 13.0 crashes if this is a conditional expression in the initializer above.
  if (of_boxes)
    call.gradient = {gradient.data, gradient.dtype, gradient.strides[0], 0, 0, gradient.strides[1]};
  return run_chosen_kernel<SampleCall>(context, kKernels, call);
}

KernelNames sample_kernel_names() { return names_in<SampleCall>(kKernels); }

}  // namespace poolkit::cuda
