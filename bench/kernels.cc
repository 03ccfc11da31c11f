// Times every kernel that can do each problem, to check dispatch and fit the cost estimates.
// Reads one problem string per line from standard input. The chosen kernel is marked with a star.
//
//   echo max_pool shape=8,64,56,56 layout=NCHW window=5 strides=1 | build/dev/bench/poolkit_kernels

#include <benchmark/benchmark.h>

#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "inputs.h"
#include "ops/implementation.h"
#include "poolkit/executor.h"

namespace poolkit {
namespace {

void time_plan(benchmark::State& state, const Plan& plan) {
  std::vector<Tensor> inputs;
  for (const TensorDescription& input : plan.inputs()) inputs.push_back(input_for(plan, input));
  const std::vector<ConstTensorView> sources(inputs.begin(), inputs.end());

  // Unlike `outputs`, this knows the extent of `where`.
  const auto described = plan.describe_outputs(sources);
  if (!described.ok()) {
    state.SkipWithError(described.status().message().c_str());
    return;
  }
  std::vector<Tensor> outputs;
  for (const TensorView& output : *described) {
    outputs.push_back(random_tensor(output.dtype, output.shape));
  }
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
