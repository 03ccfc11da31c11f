// The general gradient of Lp norms, in float64: sign(x) |x|^(p - 1) times the sum, over the
// element's windows, of dy norm^(1 - p). Norms, terms and sums are all scaled powers, so that none
// leaves the range of float64 unless the result does.

#include "cuda/runtime/memory.h"
#include "cuda/window/backward/for_each_element.cuh"
#include "cuda/window/scaled_powers.cuh"

namespace poolkit::cuda {
namespace {

using TensorStrides = PerTensor<int64_t>;

// Turns a window's norm^p into its dy norm^(1 - p).
struct MakeTerm {
  static constexpr std::string_view kName = "general_lp_grad_terms";
  static constexpr int kTensors = 1;

  __device__ void operator()(int64_t number, const std::array<int64_t, 1>& at) const {
    const auto [base, sum] = terms[number];
    if (!std::isfinite(base) || !std::isfinite(sum)) {
      terms[number] = {1, NAN};
    } else if (base == 0 || sum == 0) {
      terms[number] = {1, 0};
    } else {
      terms[number] = {base,
                       times_power(read_float<double>(dy, dtype, at[0]), sum, 1, (1 - p) / p)};
    }
  }

  ScaledPower* terms;
  const void* dy;
  DType dtype;
  double p;
};

struct WriteLpGrad {
  static constexpr std::string_view kName = "general_lp_grad";
  static constexpr int kTensors = 2;

  __device__ void operator()(int64_t number, const std::array<int64_t, 2>& at) const {
    const auto element = read_float<double>(x, dtype, at[0]);
    const auto [base, factor] = sums[number];
    // The factor of an element that is not finite is NaN, or 0 if it is in no window.
    const double gradient = element == 0 ? 0 : times_power(factor, std::abs(element), base, p - 1);
    write_float(dx, dtype, at[1], element < 0 ? 0 - gradient : gradient);
  }

  const ScaledPower* sums;
  const void* x;
  void* dx;
  DType dtype;
  double p;
};

Status run_lp_grad_slice(const Context& context, const WindowCall& call) {
  const double p = call.desc.p;
  const auto terms = Scratch::of<ScaledPower>(context, call.output_count());
  if (!terms.ok()) return terms.status();
  WindowCall norms = call;
  norms.desc.kind = WindowKind::lp;
  norms.y_dtype = kScaledPowers;
  norms.data = {.x = call.data.x, .y = terms->as<std::byte>()};
  make_dense(norms.axes, &TensorStrides::y, &WindowAxis::output);
  POOLKIT_RETURN_IF_ERROR(run_inner_call(context, norms));
  POOLKIT_RETURN_IF_ERROR(
      for_each_element(context, call, &WindowAxis::output, {&TensorStrides::y},
                       MakeTerm{terms->as<ScaledPower>(), call.data.y, call.dtype, p}));

  const auto sums = Scratch::of<ScaledPower>(context, call.input_count());
  if (!sums.ok()) return sums.status();
  WindowCall adding = transposed_call(call, {.kind = WindowKind::lp, .p = 1 - p}, kScaledPowers,
                                      terms->as<std::byte>());
  adding.y_dtype = kScaledPowers;
  adding.data.y = sums->as<std::byte>();
  make_dense(adding.axes, &TensorStrides::y, &WindowAxis::output);
  POOLKIT_RETURN_IF_ERROR(run_inner_call(context, adding));
  return for_each_element(
      context, call, &WindowAxis::input, {&TensorStrides::x, &TensorStrides::dx},
      WriteLpGrad{sums->as<ScaledPower>(), call.data.x, call.data.dx, call.dtype, p});
}

Status run_general_lp_grad(const Context& context, const WindowCall& call) {
  return for_each_small_slice(
      call, sizeof(ScaledPower), sizeof(ScaledPower),
      [&](const WindowCall& part) { return run_lp_grad_slice(context, part); });
}

}  // namespace

extern const WindowKernel kGeneralLpGradKernel{"general_lp_grad", suits_kind<WindowKind::lp_grad>,
                                               run_general_lp_grad};

}  // namespace poolkit::cuda
