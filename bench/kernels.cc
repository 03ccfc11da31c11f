// Times every kernel that can do each problem, to check dispatch and fit the cost estimates.
// Reads one problem string per line from standard input. The chosen kernel is marked with a star.
//
//   echo max_pool shape=8,64,56,56 layout=NCHW window=5 strides=1 | build/dev/bench/poolkit_kernels

#include <benchmark/benchmark.h>

#include <cstring>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "ops/implementation.h"
#include "poolkit/executor.h"

namespace poolkit {
namespace {

// Random bytes below 0x40, which are small positive numbers in every floating type.
Tensor random_tensor(DType dtype, const Shape& shape) {
  Tensor tensor = Tensor::allocate(dtype, shape).value();
  std::minstd_rand random(1);  // NOLINT(cert-msc*): runs should be comparable.
  std::vector<uint8_t> pattern(65521);
  for (uint8_t& byte : pattern) byte = 0x30 + random() % 0x10;
  const auto bytes = static_cast<size_t>(tensor.size() * size_of(dtype));
  for (size_t done = 0; done < bytes; done += pattern.size()) {
    std::memcpy(tensor.data<uint8_t>() + done, pattern.data(),
                std::min(pattern.size(), bytes - done));
  }
  return tensor;
}

void time_plan(benchmark::State& state, const Plan& plan) {
  const Problem& problem = plan.problem();
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  if (problem.op != Op::avg_pool_grad)
    inputs.push_back(random_tensor(problem.dtype, problem.shape));
  if (problem.op == Op::max_pool_grad_grad)
    inputs.push_back(random_tensor(problem.dtype, problem.shape));
  if (problem.op == Op::max_pool_grad || problem.op == Op::avg_pool_grad) {
    inputs.push_back(random_tensor(problem.dtype, plan.forward_shape()));
  }
  outputs.push_back(random_tensor(problem.dtype, plan.output_shape()));
  const auto* pool = std::get_if<PoolOptions>(&problem.options);
  if (pool != nullptr && pool->return_indices)
    outputs.push_back(random_tensor(DType::int64, plan.output_shape()));

  const std::vector<ConstTensorView> sources(inputs.begin(), inputs.end());
  const std::vector<TensorView> targets(outputs.begin(), outputs.end());
  ThreadPool one_thread(1);
  while (state.KeepRunning()) {
    const Status status = plan.run(sources, targets, {&one_thread});
    if (!status.ok()) state.SkipWithError(status.message().c_str());
  }
  int64_t bytes = 0;
  for (const auto* tensors : {&inputs, &outputs}) {
    for (const Tensor& tensor : *tensors) bytes += tensor.size() * size_of(tensor.dtype());
  }
  state.SetBytesProcessed(bytes * state.iterations());
}

Status register_problem(const std::string& line) {
  const auto problem = parse_problem(line);
  if (!problem.ok()) return problem.status();
  const auto chosen = Plan::create(*problem);
  if (!chosen.ok()) return chosen.status();
  for (const std::string_view kernel : kernel_names(problem->op)) {
    const Plan plan = Plan::Implementation::create(*problem, {kernel}).value();
    if (plan.kernel() != kernel) continue;
    const std::string name =
        line + " / " + std::string(kernel) + (kernel == chosen->kernel() ? "*" : "");
    benchmark::RegisterBenchmark(name.c_str(), time_plan, plan)->Unit(benchmark::kMicrosecond);
  }
  return {};
}

}  // namespace
}  // namespace poolkit

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty()) continue;
    if (const poolkit::Status status = poolkit::register_problem(line); !status.ok()) {
      std::cerr << status.message() << '\n';
      return 1;
    }
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
