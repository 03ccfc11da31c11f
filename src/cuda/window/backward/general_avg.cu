// The general gradient of averages. Each window's dy over its divisor goes to scratch, and a
// forward sum over the transposed axes adds those terms up.

#include "cuda/device/numbers.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/window/backward/for_each_element.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {
namespace {

struct DivideDy {
  static constexpr std::string_view kName = "general_avg_grad";
  static constexpr int kTensors = 1;

  __device__ void operator()(int64_t number, const std::array<int64_t, 1>& at) const {
    double divisor = fixed_divisor != 0 ? static_cast<double>(fixed_divisor) : 1;
    int64_t rest = number;
    POOLKIT_NO_UNROLL
    for (int i = rank - 1; i >= 0 && fixed_divisor == 0; --i) {
      const int64_t output = axes[i].outputs().take_remainder(rest);
      const int64_t counted = axes[i].counted(output, axes[i].taps(output).count);
      divisor *= static_cast<double>(std::max<int64_t>(counted, 1));
    }
    write_float(terms, term_dtype, number, read_float<double>(dy, dtype, at[0]) / divisor);
  }

  const void* dy;
  void* terms;
  DType dtype;
  DType term_dtype;
  int64_t fixed_divisor;
  int rank;
  std::array<AxisTaps<int64_t>, kMaxRank> axes{};
};

Status run_general_avg_grad(const Context& context, const WindowCall& call) {
  // The tuned sums need terms of the result's dtype, but a half type must be rounded only once. So
  // only float32 uses them.
  const DType term_dtype = call.dtype == DType::float32 ? DType::float32 : DType::float64;
  return for_each_small_slice(call, size_of(term_dtype), 0, [&](const WindowCall& part) -> Status {
    const auto scratch = Scratch::allocate(context, part.output_count(), size_of(term_dtype));
    if (!scratch.ok()) return scratch.status();
    auto* terms = scratch->as<std::byte>();
    DivideDy functor{part.data.y, terms, part.dtype, term_dtype, part.desc.divisor, part.rank()};
    for (int i = 0; i < part.rank(); ++i)
      functor.axes[i] = {part.axes[i].axis, part.desc.count_padding};
    POOLKIT_RETURN_IF_ERROR(
        for_each_element(context, part, &WindowAxis::output, {&PerTensor<int64_t>::y}, functor));
    const WindowDesc sum{.kind = WindowKind::average, .divisor = 1};
    return run_inner_call(context, transposed_call(part, sum, term_dtype, terms));
  });
}

}  // namespace

extern const WindowKernel kGeneralAvgGradKernel{
    "general_avg_grad", suits_kind<WindowKind::average_grad>, run_general_avg_grad};

}  // namespace poolkit::cuda
