// The gradient of an op whose output is empty: dx is filled with zeros.

#include "cuda/device/numbers.cuh"
#include "cuda/window/backward/for_each_element.cuh"

namespace poolkit::cuda {
namespace {

struct WriteZero {
  static constexpr std::string_view kName = "zeros";
  static constexpr int kTensors = 1;

  __device__ void operator()(int64_t /*number*/, const std::array<int64_t, 1>& at) const {
    write_bits(dx, bytes, at[0], 0);
  }

  void* dx;
  int bytes;
};

Fit fit_zeros(const Context& /*context*/, const WindowCall& call) {
  return call.output_count() == 0 ? Fit::suits : Fit::cannot;
}

Status run_zeros(const Context& context, const WindowCall& call) {
  return for_each_element(context, call, &WindowAxis::input, {&PerTensor<int64_t>::dx},
                          WriteZero{call.data.dx, size_of(call.dtype)});
}

}  // namespace

extern const WindowKernel kZerosKernel{"zeros", fit_zeros, run_zeros};

}  // namespace poolkit::cuda
