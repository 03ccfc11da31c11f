// The general gradient of averages: each window's share goes to scratch, and a forward sum over the
// transposed axes adds them up.

#include "cuda/device/numbers.cuh"
#include "cuda/runtime/memory.h"
#include "cuda/window/backward/points.cuh"
#include "cuda/window/taps.cuh"

namespace poolkit::cuda {
namespace {

struct WriteShare {
  static constexpr std::string_view kName = "spread";
  static constexpr int kTensors = 1;

  __device__ void operator()(int64_t number, const std::array<int64_t, 1>& at) const {
    double divisor = fixed_divisor != 0 ? static_cast<double>(fixed_divisor) : 1;
    int64_t rest = number;
    POOLKIT_NO_UNROLL
    for (int i = rank - 1; i >= 0 && fixed_divisor == 0; --i) {
      const int64_t output = axes[i].outputs().take_digit(rest);
      const int64_t counted = axes[i].counted(output, axes[i].taps(output).count);
      divisor *= static_cast<double>(std::max<int64_t>(counted, 1));
    }
    write_real(shares, share_dtype, number, read_real<double>(dy, dtype, at[0]) / divisor);
  }

  const void* dy;
  void* shares;
  DType dtype;
  DType share_dtype;
  int64_t fixed_divisor;
  int rank;
  std::array<AxisTaps<int64_t>, kMaxRank> axes{};
};

Status run_spread(const Context& context, const WindowCall& call) {
  // The fast sums take only shares of the result's type, and halves must be rounded just once.
  const DType share_dtype = call.dtype == DType::float32 ? DType::float32 : DType::float64;
  return for_each_small_slice(call, size_of(share_dtype), 0, [&](const WindowCall& part) -> Status {
    const auto scratch = Scratch::allocate(context, part.output_count(), size_of(share_dtype));
    if (!scratch.ok()) return scratch.status();
    auto* shares = scratch->as<std::byte>();
    WriteShare stride{part.data.y, shares, part.dtype, share_dtype, part.desc.divisor, part.rank()};
    for (int i = 0; i < part.rank(); ++i)
      stride.axes[i] = {part.axes[i].axis, part.desc.count_padding};
    POOLKIT_RETURN_IF_ERROR(
        for_each_element(context, part, &WindowAxis::output, {&PerTensor<int64_t>::y}, stride));
    const WindowDesc sum{.kind = WindowKind::average, .divisor = 1};
    return run_inner_call(context, transposed_call(part, sum, share_dtype, shares));
  });
}

}  // namespace

extern const WindowKernel kSpreadKernel{"spread", suits_kind<WindowKind::average_grad>, run_spread};

}  // namespace poolkit::cuda
