// The general kernel for the gradients of maxima and minima from x. A forward call recomputes the
// argmax positions into scratch. The gradient is then the one from indices, and the second gradient
// gathers ddx at those positions.

#include "cuda/device/numbers.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/window/backward/for_each_element.cuh"

namespace poolkit::cuda {
namespace {

using TensorStrides = PerTensor<int64_t>;

struct GatherAtArgmax {
  static constexpr std::string_view kName = "gather_at_argmax";
  static constexpr int kTensors = 2;

  __device__ void operator()(int64_t number, const std::array<int64_t, 2>& at) const {
    const int64_t position = positions[number];
    write_bits(y, bytes, at[0],
               position < 0 ? 0 : read_bits(ddx, bytes, at[1] + plane.at(position)[0]));
  }

  const int64_t* positions;
  LoopNest<int64_t, 1> plane;
  const void* ddx;
  void* y;
  int bytes;
};

// Whether a gradient can go through compact indices. It then adds in the same order as when the
// caller has those, which graphs rely on.
bool can_be_compact(const WindowCall& call) {
  Wide taps = 1;
  for (const LoweredAxis& lowered : call.axes) {
    taps *= lowered.axis.window;
    if (taps > kMaxCompactTaps || lowered.axis.base_dilation != 1) return false;
  }
  return call.desc.kind == WindowKind::argmax_grad;
}

// The same call with dense indices: compact ones, or else positions over the axes that windows
// cross. They have no memory yet.
WindowCall with_indices(const WindowCall& from_x) {
  const bool compact = can_be_compact(from_x);
  WindowCall call = compact ? from_x : with_positions(from_x);
  make_dense(call.axes, &TensorStrides::indices, &WindowAxis::output);
  call.desc.compact = compact;
  call.index_dtype = compact ? DType::uint8 : DType::int64;
  call.indices_in_windows = true;
  return call;
}

Status gather_at_argmax(const Context& context, WindowCall call) {
  Loops<1> plane;
  for (const int i : crossed_axes(call)) {
    plane.push_back({call.axes[i].axis.input, {call.axes[i].stride.dx}});
    call.axes[i].stride.dx = 0;
  }
  return for_each_element(context, call, &WindowAxis::output,
                          {&TensorStrides::y, &TensorStrides::dx},
                          GatherAtArgmax{reinterpret_cast<const int64_t*>(call.data.indices),
                                         LoopNest<int64_t, 1>(merged(plane)), call.data.dx,
                                         call.data.y, size_of(call.dtype)});
}

Status run_argmax_slice(const Context& context, const WindowCall& slice) {
  WindowCall call = with_indices(slice);
  const auto indices = Scratch::allocate(context, call.output_count(), size_of(call.index_dtype));
  if (!indices.ok()) return indices.status();
  call.data.indices = indices->as<std::byte>();
  WindowCall forward = call;
  forward.desc.kind = WindowKind::argmax;
  forward.data.y = forward.data.dx = nullptr;
  POOLKIT_RETURN_IF_ERROR(run_inner_call(context, forward));
  if (call.desc.kind == WindowKind::argmax_grad_grad) return gather_at_argmax(context, call);
  call.desc.kind = WindowKind::indices_grad;
  call.data.x = nullptr;
  return run_inner_call(context, call);
}

Fit fit_recompute_argmax(const Context& /*context*/, const WindowCall& call) {
  return is_kind(call, WindowKind::argmax_grad) || is_kind(call, WindowKind::argmax_grad_grad)
             ? Fit::suits
             : Fit::cannot;
}

Status run_recompute_argmax(const Context& context, const WindowCall& call) {
  return for_each_small_slice(
      call, size_of(with_indices(call).index_dtype), 0,
      [&](const WindowCall& part) { return run_argmax_slice(context, part); });
}

}  // namespace

extern const WindowKernel kRecomputeArgmaxKernel{"recompute_argmax", fit_recompute_argmax,
                                                 run_recompute_argmax};

}  // namespace poolkit::cuda
