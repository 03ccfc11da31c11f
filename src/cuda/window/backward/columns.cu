// The gradient of 3 x 3 averages of stride 1, as a rule for the kernel in cuda/window/columns.cuh.
// It is a sum of dy over the transposed windows, with each term weighed by its own window's
// divisor.

#include "cuda/window/backward/frame.cuh"
#include "cuda/window/columns.cuh"

namespace poolkit::cuda {
namespace {

template <class T>
struct WeighShares {
  static constexpr std::string_view kName = "share_columns";
  using Reduction = void;
  using Element = T;
  using State = float;
  static constexpr bool kAdds = true;
  static constexpr int kAbreast = columns_abreast(sizeof(T));

  __device__ float identity() const { return 0; }
  __device__ float combine(float a, float b) const { return a + b; }
  __device__ float note_tap(int column) const {
    return fixed_weight != 0 ? fixed_weight : inverse_up_to_three(columns.counted_plainly(column));
  }
  __device__ bool note_output(int /*column*/) const { return false; }
  __device__ float lift(T dy, float weight, int /*row*/) const {
    return __fmul_rn(convert<float>(dy), weight);
  }
  __device__ float end_row(float sum, int row) const {
    return __fmul_rn(sum, fixed_weight != 0 ? 1 : inverse_up_to_three(rows.counted_plainly(row)));
  }
  __device__ void write(float sum, bool /*note*/, int /*row*/, T* results, int offset,
                        int /*begin*/) const {
    results[offset] = convert<T>(sum);
  }

  /// Of the forward op.
  AxisTaps<int> rows;
  AxisTaps<int> columns;
  /// The inverse of a fixed divisor, or 0.
  float fixed_weight;
};

Frame transposed_frame(Frame frame) {
  for (const int i : {kRows, kColumns}) frame.axes[i].axis = transposed(frame.axes[i].axis);
  return frame;
}

Fit fit_share_columns(const Context& context, const WindowCall& call) {
  if (!is_kind(call, WindowKind::average_grad) || !is_narrow_float(call.dtype)) return Fit::cannot;
  const auto frame = Frame::of(context, call);
  if (!frame || !frame->is_square(3, 1) || !transposed_frame(*frame).is_square(3, 1) ||
      !has_dense_planes(context, call, *frame) ||
      !ColumnWalks::of(context, transposed_frame(*frame), size_of(call.dtype), 1)) {
    return Fit::cannot;
  }
  return frame->has_packed_lanes(call) ? Fit::can : Fit::suits;
}

Status run_share_columns(const Context& context, const WindowCall& call) {
  const Frame frame = *Frame::of(context, call);
  return for_narrow_type(call.dtype, [&]<class T>(Tag<T>) {
    const WeighShares<T> rule{{frame.axes[kRows].axis, call.desc.count_padding},
                              {frame.axes[kColumns].axis, call.desc.count_padding},
                              fixed_weight_of(call.desc)};
    return walk_columns<3, 1>(context, transposed_frame(frame), rule, call.data.y, call.data.dx);
  });
}

}  // namespace

extern const WindowKernel kShareColumnsKernel{"share_columns", fit_share_columns,
                                              run_share_columns};

}  // namespace poolkit::cuda
