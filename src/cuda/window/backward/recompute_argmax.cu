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

// The axes that windows cross, in the order that breaks ties.
SmallVector<int, kMaxRank> plane_axes(const WindowCall& call) {
  SmallVector<int, kMaxRank> order;
  for (int i = 0; i < call.rank(); ++i) {
    if (!call.axes[i].axis.untouched()) order.push_back(i);
  }
  order.sort([&](int a, int b) { return call.axes[a].dimension < call.axes[b].dimension; });
  return order;
}

// The same call with indices in dense scratch, which count over those axes.
WindowCall with_indices(WindowCall call, std::byte* indices) {
  const auto order = plane_axes(call);
  int64_t stride = 1;
  for (int i = order.size() - 1; i >= 0; --i) {
    call.axes[order[i]].plane_stride = stride;
    stride *= std::max<int64_t>(call.axes[order[i]].axis.input, 1);
  }
  make_dense(call.axes, &TensorStrides::indices, &WindowAxis::output);
  call.index_dtype = DType::int64;
  call.data.indices = indices;
  call.indices_are_argmax = true;
  return call;
}

Status gather_at_argmax(const Context& context, WindowCall call) {
  Loops<1> plane;
  for (const int i : plane_axes(call)) {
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
  const auto indices = Scratch::of<int64_t>(context, slice.output_count());
  if (!indices.ok()) return indices.status();
  WindowCall call = with_indices(slice, indices->as<std::byte>());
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
  return for_each_small_slice(call, sizeof(int64_t), 0, [&](const WindowCall& part) {
    return run_argmax_slice(context, part);
  });
}

}  // namespace

extern const WindowKernel kRecomputeArgmaxKernel{"recompute_argmax", fit_recompute_argmax,
                                                 run_recompute_argmax};

}  // namespace poolkit::cuda
