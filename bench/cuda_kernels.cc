// Times every CUDA kernel that can do each problem, to check dispatch. Reads one problem string per
// line from standard input, and multiplies its batch until it fills a GPU. Prints each kernel's
// microseconds and its share of a copy's bandwidth. The first figure is that of dispatch's choice.
//
//   echo max_pool shape=8,64,56,56 layout=NCHW window=5 strides=1 | poolkit_cuda_kernels

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "core/shape.h"
#include "inputs.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

// What a problem reads and writes in all, as in gpu_compare.py.
constexpr int64_t kTrafficBytes = 512 << 20;
constexpr int64_t kArenaBytes = 8 * kTrafficBytes;
constexpr Device kDevice = Device::cuda(0);

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

void require(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

template <class Value>
Value value_of(Result<Value> result) {
  require(result.status());
  return std::move(result).value();
}

int64_t bytes_of(const TensorDescription& tensor) {
  return element_count(tensor.shape) * size_of(tensor.dtype);
}

int64_t traffic_of(const Plan& plan) {
  int64_t bytes = 0;
  for (const auto& tensors : {plan.inputs(), plan.outputs()}) {
    for (const TensorDescription& tensor : tensors) bytes += bytes_of(tensor);
  }
  return bytes;
}

// The median of a few runs of about a millisecond.
double microseconds_of(const std::function<void()>& run) {
  const auto sample = [&](int calls) {
    require(cudaDeviceSynchronize());
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) run();
    require(cudaDeviceSynchronize());
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return time.count() / calls;
  };
  const double first = sample(1);
  if (first > 20000) return sample(1);
  std::array<double, 3> samples{};
  for (double& time : samples) time = sample(1 + static_cast<int>(1500 / first));
  std::ranges::sort(samples);
  return samples[1];
}

// Device memory for one problem at a time. Making its data on the host would take far longer than
// timing it, so a short random pattern is repeated.
class Arena {
 public:
  void clear() { used_ = 0; }

  TensorView take(const TensorDescription& tensor) {
    constexpr int64_t kAlignment = 256;
    std::byte* data = memory_.data<std::byte>() + used_;
    used_ += ceil_divide(bytes_of(tensor), kAlignment) * kAlignment;
    if (used_ > kArenaBytes) throw std::runtime_error("the problem is too large");
    return {data, tensor.dtype, tensor.shape, {}, kDevice};
  }

  TensorView filled(const Plan& plan, const TensorDescription& input) {
    constexpr int64_t kPatternLength = 65521;
    const TensorView view = take(input);
    const Tensor pattern = is_data(plan, input) ? random_tensor(input.dtype, {kPatternLength})
                                                : input_for(plan, input);
    const int64_t bytes = bytes_of(input);
    int64_t done = std::min(bytes, pattern.size() * size_of(input.dtype));
    require(cudaMemcpy(view.data, pattern.data(), done, cudaMemcpyDefault));
    for (; done < bytes; done *= 2) {
      require(cudaMemcpy(static_cast<std::byte*>(view.data) + done, view.data,
                         std::min(done, bytes - done), cudaMemcpyDefault));
    }
    return view;
  }

  double copied_bytes_per_microsecond() {
    auto* data = memory_.data<std::byte>();
    constexpr int64_t kHalf = kTrafficBytes / 2;
    return kTrafficBytes / microseconds_of([&] {
             require(cudaMemcpyAsync(data + kHalf, data, kHalf, cudaMemcpyDefault));
           });
  }

 private:
  Tensor memory_ = value_of(Tensor::allocate(DType::uint8, {kArenaBytes}, kDevice));
  int64_t used_ = 0;
};

Problem scaled(Problem problem) {
  const int64_t times = ceil_divide(kTrafficBytes, traffic_of(value_of(Plan::create(problem))));
  problem.shape[0] *= times;
  if (!problem.other_shape.empty()) problem.other_shape[0] *= times;
  return problem;
}

void time_kernels(const std::string& line, Arena& arena, double copy_rate) {
  const Problem problem = scaled(value_of(parse_problem(line)));
  const Plan chosen = value_of(Plan::create(problem));
  arena.clear();
  std::vector<ConstTensorView> inputs;
  for (const TensorDescription& input : chosen.inputs()) {
    inputs.emplace_back(arena.filled(chosen, input));
  }
  std::vector<TensorView> outputs;
  for (const TensorDescription& output : chosen.outputs()) outputs.push_back(arena.take(output));

  std::vector<std::string_view> kernels = cuda_kernel_names(problem.op);
  kernels.insert(kernels.begin(), "");
  std::printf("%s  #", line.c_str());
  for (const std::string_view kernel : kernels) {
    const Plan plan = value_of(Plan::Implementation::create(problem, {kernel}));
    const auto run = [&] { return plan.run(inputs, outputs, {.check = false}); };
    if (run().argument() == "kernel") continue;
    const double time = microseconds_of([&] { require(run()); });
    const double share = static_cast<double>(traffic_of(plan)) / time / copy_rate;
    std::printf(" %s %.0f %.0f%%,", std::string(kernel).c_str(), time, 100 * share);
  }
  std::printf("\n");
  std::fflush(stdout);
}

}  // namespace
}  // namespace poolkit

int main() try {
  poolkit::Arena arena;
  const double copy_rate = arena.copied_bytes_per_microsecond();
  std::printf("A copy moves %.0f GB/s.\n", copy_rate / 1000);
  for (std::string line; std::getline(std::cin, line);) {
    if (!line.empty()) poolkit::time_kernels(line, arena, copy_rate);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
