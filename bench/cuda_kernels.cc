// Runs every CUDA kernel that can do each problem. It holds the result against the CPU's, and then
// multiplies the batch until it fills a GPU, and prints the kernel's time and its share of a copy's
// bandwidth. "dispatch" is the kernel that a user gets.
//
//   echo max_pool shape=1,64,56,56 layout=NCHW window=5 strides=1 | poolkit_cuda_kernels
//   [MEBIBYTES]
//
// MEBIBYTES is what a timed problem reads and writes in all, and 0 only checks. A gradient's line
// may end in from=indices or from=compact_indices, which the forward op then gives.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <functional>
#include <iostream>
#include <optional>
#include <random>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "core/types.h"
#include "inputs.h"
#include "ops/elements.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

constexpr Device kDevice = Device::cuda(0);
// After this long one kernel counts as hung, and SIGALRM ends the process.
constexpr unsigned kHangSeconds = 15;

using Tensors = std::vector<Tensor>;

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class Value>
Value value_of(Result<Value> result) {
  require(result.status());
  return std::move(result).value();
}

int64_t bytes_of(const Tensor& tensor) { return tensor.size() * size_of(tensor.dtype()); }

Tensor cast(const Tensor& source, DType dtype) {
  Tensor target = value_of(Tensor::allocate(dtype, source.shape()));
  require(map_elements({.source = source.dtype(), .target = dtype}, source.size(), {source.data()},
                       target.data(), Device::cpu(), {}));
  return target;
}

// Floats are of one magnitude, so that a wrong one stands out from rounding.
Tensor random_data(DType dtype, const Shape& shape, std::minstd_rand& random) {
  Tensor values = value_of(Tensor::allocate(DType::float32, shape));
  std::uniform_real_distribution<float> uniform(is_floating(dtype) ? -100 : 0, 100);
  std::generate_n(values.data<float>(), values.size(), [&] {
    return dtype == DType::boolean ? static_cast<float>(uniform(random) < 10) : uniform(random);
  });
  return cast(values, dtype);
}

// Whether only the rounding of sums tells the two apart.
bool agree(const Tensor& result, const Tensor& expected) {
  const Tensor actual = value_of(Tensor::copy_of(result, Device::cpu()));
  if (actual.shape() != expected.shape()) return false;
  if (expected.size() == 0 || std::memcmp(actual.data(), expected.data(), bytes_of(actual)) == 0) {
    return true;
  }
  if (!is_floating(expected.dtype())) return false;
  const Tensor found = cast(actual, DType::float64);
  const Tensor wanted = cast(expected, DType::float64);
  const std::span values(wanted.data<double>(), wanted.size());
  const double largest =
      std::abs(std::ranges::max(values, {}, [](double v) { return std::abs(v); }));
  const double allowed = largest * (size_of(expected.dtype()) == 2 ? 0x1p-7 : 1e-4);
  return std::equal(values.begin(), values.end(), found.data<double>(),
                    [&](double a, double b) { return std::abs(a - b) <= allowed; });
}

// A tensor on the device that is `pattern` over and over. Making all of its data on the host would
// take far longer than timing it.
Tensor repeated(const Tensor& pattern, const Shape& shape) {
  Tensor tensor = value_of(Tensor::allocate(pattern.dtype(), shape, kDevice));
  auto* data = tensor.data<std::byte>();
  const int64_t bytes = bytes_of(tensor);
  int64_t done = std::min(bytes, bytes_of(pattern));
  require(copy_bytes(data, kDevice, pattern.data(), Device::cpu(), done));
  for (; done < bytes; done *= 2) {
    require(copy_bytes(data + done, kDevice, data, kDevice, std::min(done, bytes - done)));
  }
  return tensor;
}

// A problem's tensors, all on one device.
struct Call {
  Call(const Plan& plan, Tensors given) : problem(plan.problem()), inputs(std::move(given)) {
    sources.assign(inputs.begin(), inputs.end());
    for (const TensorView& output : value_of(plan.describe_outputs(sources))) {
      outputs.push_back(value_of(Tensor::allocate(output.dtype, output.shape, output.device)));
    }
    targets.assign(outputs.begin(), outputs.end());
  }

  Status run(const Plan& plan) const {
    return plan.run(sources, targets, {.check = false, .indices_from_forward = true});
  }

  Plan plan_for(std::string_view kernel) const {
    return value_of(Plan::Implementation::create(problem, {kernel}));
  }

  // What an earlier kernel wrote must not pass for the next one's.
  void spoil_outputs() {
    for (Tensor& output : outputs) {
      const std::vector garbage(bytes_of(output), std::byte{0x7b});
      require(copy_bytes(output.data(), kDevice, garbage.data(), Device::cpu(), garbage.size()));
    }
  }

  int64_t traffic() const {
    const bool skips_x = row_of(problem.op).reads_only_shape_of_x(problem.options, inputs.size());
    int64_t bytes = skips_x ? -bytes_of(inputs[0]) : 0;
    for (const Tensor& input : inputs) bytes += bytes_of(input);
    for (const Tensor& output : outputs) bytes += bytes_of(output);
    return bytes;
  }

  Problem problem;
  Tensors inputs;
  Tensors outputs;
  std::vector<ConstTensorView> sources;
  std::vector<TensorView> targets;
};

// The line's problem with random inputs, and with the CPU's results.
Call solve_on_cpu(const std::string& line) {
  const size_t from = line.find(" from=");
  std::string text = line.substr(0, from);
  const Plan plan = value_of(Plan::create(value_of(parse_problem(text))));
  std::minstd_rand random(1);  // NOLINT(cert-msc*): runs should be comparable.
  Tensors inputs;
  for (const TensorDescription& input : plan.inputs()) {
    inputs.push_back(is_data(plan, input) ? random_data(input.dtype, input.shape, random)
                                          : input_for(plan, input));
  }
  if (from != std::string::npos) {
    const std::string kind = line.substr(from + std::strlen(" from="));
    const std::optional<Op> forward = row_of(plan.problem().op).related.forward;
    if (!forward || (kind != "indices" && kind != "compact_indices")) {
      throw std::runtime_error("from must be indices or compact_indices, and end a gradient");
    }
    text.replace(0, text.find(' '), name_of(*forward));
    text +=
        kind == "indices" ? " return_indices=true" : " return_indices=true compact_indices=true";
    const Plan pool = value_of(Plan::create(value_of(parse_problem(text))));
    Tensors x;
    x.push_back(value_of(Tensor::copy_of(inputs[0], Device::cpu())));
    Call pooled(pool, std::move(x));
    require(pooled.run(pool));
    inputs.push_back(std::move(pooled.outputs[1]));
  }
  Call call(plan, std::move(inputs));
  require(call.run(plan));
  return call;
}

// The same call on the device, with `times` its batch.
Call on_device(const Call& host, int64_t times) {
  Problem problem = host.problem;
  problem.shape[0] *= times;
  if (!problem.other_shape.empty()) problem.other_shape[0] *= times;
  const Plan plan = value_of(Plan::create(problem));
  const std::vector<TensorDescription> required = plan.inputs();
  Tensors inputs;
  for (size_t i = 0; i < host.inputs.size(); ++i) {
    if (i >= required.size()) {
      inputs.push_back(repeated(host.inputs[i], plan.forward_shape()));
    } else if (is_data(plan, required[i]) || problem.other_shape.empty()) {
      inputs.push_back(repeated(host.inputs[i], required[i].shape));
    } else {
      // Boxes and gathered rows must reach the whole batch.
      inputs.push_back(repeated(input_for(plan, required[i]), required[i].shape));
    }
  }
  return {plan, std::move(inputs)};
}

// The median of a few runs of about a millisecond.
double microseconds_of(const std::function<Status()>& run) {
  const auto sample = [&](int calls) {
    require(synchronize(kDevice));
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) require(run());
    require(synchronize(kDevice));
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return time.count() / calls;
  };
  const double first = sample(1);
  if (first > 20000) return first;
  std::array<double, 3> samples{};
  for (double& time : samples) time = sample(1 + static_cast<int>(1500 / first));
  std::ranges::sort(samples);
  return samples[1];
}

// In bytes per microsecond. Each copy is waited for, so it is long enough to hide that.
double copy_rate(int64_t bytes) {
  Tensor memory = value_of(Tensor::allocate(DType::uint8, {2 * bytes}, kDevice));
  auto* data = memory.data<std::byte>();
  const auto copy = [&] { return copy_bytes(data + bytes, kDevice, data, kDevice, bytes); };
  require(copy());
  return static_cast<double>(2 * bytes) / microseconds_of(copy);
}

// Prints a line for each kernel that can do the problem, and takes it out of `not_reached`.
bool try_kernels(const std::string& line, int64_t traffic, double rate,
                 std::set<std::string_view>& not_reached) {
  alarm(kHangSeconds);
  const Call expected = solve_on_cpu(line);
  const bool is_empty = expected.outputs[0].size() == 0;
  const bool is_timed = traffic > 0 && !is_empty;
  Call small = on_device(expected, 1);
  const Call large = on_device(expected, is_timed ? ceil_divide(traffic, expected.traffic()) : 1);
  std::vector<std::string_view> kernels = cuda_kernel_names(expected.problem.op);
  if (is_empty) kernels.clear();  // It runs no kernel, whichever is named.
  kernels.insert(kernels.begin(), "");
  bool all_agree = true;
  for (const std::string_view kernel : kernels) {
    alarm(kHangSeconds);
    const std::string name(kernel.empty() ? "dispatch" : kernel);
    try {
      small.spoil_outputs();
      const Status status = small.run(small.plan_for(kernel));
      if (status.argument() == "kernel" && !kernel.empty()) continue;
      require(status);
      const bool agrees = std::ranges::equal(small.outputs, expected.outputs, agree);
      const Plan plan = large.plan_for(kernel);
      const auto run = [&] { return large.run(plan); };
      const double time = is_timed && run().argument() != "kernel" ? microseconds_of(run) : NAN;
      std::printf("%s %-22s %6.0f us %3.0f%%  %s\n", agrees ? "PASSED" : "FAILED", name.c_str(),
                  time, 100 * static_cast<double>(large.traffic()) / time / rate, line.c_str());
      all_agree = all_agree && agrees;
      not_reached.erase(kernel);
    } catch (const std::exception& error) {
      throw std::runtime_error(name + ": " + error.what());
    }
  }
  alarm(0);
  return all_agree;
}

// Returns the exit status.
int try_problems(int64_t traffic) {
  require(check_device(kDevice));
  const double rate = traffic > 0 ? copy_rate(2 * traffic) : NAN;
  if (traffic > 0) std::printf("A copy moves %.0f GB/s.\n", rate / 1000);
  std::set<std::string_view> not_reached;
  for (const Op op : all_ops()) {
    for (const std::string_view kernel : cuda_kernel_names(op)) not_reached.insert(kernel);
  }
  int status = 0;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    try {
      if (!try_kernels(line, traffic, rate, not_reached)) status = 1;
    } catch (const std::exception& error) {
      std::printf("FAILED %s: %s\n", line.c_str(), error.what());
      return 1;  // The CUDA context may be broken.
    }
  }
  if (!not_reached.empty()) std::cout << "Not reached:";
  for (const std::string_view kernel : not_reached) std::cout << ' ' << kernel;
  std::cout << '\n';
  return status;
}

}  // namespace
}  // namespace poolkit

int main(int count, char** arguments) try {
  // If this process dies, its results are out, and another can go on from the next line.
  std::setvbuf(stdin, nullptr, _IONBF, 0);
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  return poolkit::try_problems((count > 1 ? std::stoll(arguments[1]) : 512) << 20);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
