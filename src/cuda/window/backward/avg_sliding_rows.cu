// The gradient of 3 x 3 averages of stride 1, as a policy for the kernel in
// cuda/window/sliding_rows.cuh. It is a sum of dy over the transposed windows, with each term
// divided by its own window's divisor.

#include "cuda/window/backward/grad_geometry.cuh"
#include "cuda/window/sliding_rows.cuh"

namespace poolkit::cuda {
namespace {

template <class T>
struct AvgGradPolicy {
  static constexpr std::string_view kName = "avg_grad_sliding_rows";
  using Reduction = void;
  using Element = T;
  using State = float;
  static constexpr bool kIsSum = true;
  static constexpr int kColumnsPerThread = columns_per_thread(sizeof(T));

  __device__ float identity() const { return 0; }
  __device__ float combine(float a, float b) const { return a + b; }
  __device__ float tap_info(int column) const {
    return fixed_weight != 0 ? fixed_weight
                             : reciprocal_up_to_three(columns.undilated_count(column));
  }
  __device__ bool output_info(int /*column*/) const { return false; }
  __device__ float to_state(T dy, float weight) const {
    return __fmul_rn(convert<float>(dy), weight);
  }
  __device__ float end_row(float sum, int row, int /*in_tile*/) const {
    return __fmul_rn(sum,
                     fixed_weight != 0 ? 1 : reciprocal_up_to_three(rows.undilated_count(row)));
  }
  __device__ void write(float sum, bool /*info*/, int /*row*/, const StagedTile<T>& tile,
                        int offset) const {
    tile.results[offset] = convert<T>(sum);
  }

  /// The axes of the forward op.
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  /// The inverse of a fixed divisor, or 0.
  float fixed_weight;
};

CanonicalGeometry transposed_geometry(CanonicalGeometry geometry) {
  for (const int i : {kRows, kColumns}) geometry.axes[i].axis = transposed(geometry.axes[i].axis);
  return geometry;
}

Fit fit_avg_grad_sliding_rows(const Context& context, const WindowCall& call) {
  if (!is_kind(call, WindowKind::average_grad) || !is_float32_or_half(call.dtype))
    return Fit::cannot;
  const auto geometry = CanonicalGeometry::of(context, call);
  if (!geometry || !geometry->is_square(3, 1) || !transposed_geometry(*geometry).is_square(3, 1) ||
      !has_dense_planes(context, call, *geometry) ||
      !ColumnWalks::of(context, transposed_geometry(*geometry), size_of(call.dtype), 1)) {
    return Fit::cannot;
  }
  return geometry->has_packed_lanes(call) ? Fit::can : Fit::suits;
}

Status run_avg_grad_sliding_rows(const Context& context, const WindowCall& call) {
  const CanonicalGeometry geometry = *CanonicalGeometry::of(context, call);
  return for_float32_or_half(call.dtype, [&]<class T>(Tag<T>) {
    const AvgGradPolicy<T> policy{{geometry.axes[kRows].axis, call.desc.count_padding},
                                  {geometry.axes[kColumns].axis, call.desc.count_padding},
                                  fixed_weight_of(call.desc)};
    return launch_sliding_rows<3, 1>(context, transposed_geometry(geometry), policy, call.data.y,
                                     call.data.dx);
  });
}

}  // namespace

extern const WindowKernel kAvgGradSlidingRowsKernel{
    "avg_grad_sliding_rows", fit_avg_grad_sliding_rows, run_avg_grad_sliding_rows};

}  // namespace poolkit::cuda
