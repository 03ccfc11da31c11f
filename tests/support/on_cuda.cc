#include "support/on_cuda.h"

#include <optional>
#include <stdexcept>

#include "ops/implementation.h"

namespace poolkit::testing {
namespace {

// Without a device nothing that follows makes sense, so this ends the test.
void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

Tensor allocate_bytes(int64_t bytes, Device device) {
  auto memory = Tensor::allocate(DType::bytes1, {bytes}, device);
  require(memory.status());
  return std::move(memory).value();
}

// Two of the extents that `random_trial` picks also stand for tensors too large for 32 bits: one
// that small slices can serve, and one that none can.
int64_t narrow_limit_of(const Trial& trial) {
  if (trial.tile_extent == 3) return 0;
  return trial.tile_extent == 9 ? 600 : INT32_MAX;
}

}  // namespace

DeviceCopy::DeviceCopy(TestTensor& tensor, bool aligned, Device device)
    : skipped_(aligned ? tensor.lead() : 0),
      memory_(allocate_bytes(std::ssize(tensor.bytes()) - skipped_, device)),
      view_(tensor.view()) {
  view_.device = device;
  if (view_.data == nullptr) return;
  const std::byte* first = tensor.bytes().data() + skipped_;
  view_.data = memory_.data<std::byte>() + (static_cast<std::byte*>(view_.data) - first);
  require(copy_bytes(memory_.data(), device, first, Device::cpu(), memory_.size()));
}

void DeviceCopy::read_into(TestTensor& tensor, void* stream) const {
  require(copy_bytes(tensor.bytes().data() + skipped_, Device::cpu(), memory_.data(),
                     memory_.device(), memory_.size(), stream));
}

Status run_on_cuda(const Plan& plan, std::span<TestTensor> inputs, std::span<TestTensor> outputs,
                   const RunOptions& options, bool aligned) {
  std::vector<DeviceCopy> copies;
  copies.reserve(inputs.size() + outputs.size());
  for (TestTensor& tensor : inputs) copies.emplace_back(tensor, aligned);
  for (TestTensor& tensor : outputs) copies.emplace_back(tensor, aligned);
  const auto first_output = copies.begin() + std::ssize(inputs);
  Status status = plan.run(std::vector<ConstTensorView>(copies.begin(), first_output),
                           std::vector<TensorView>(first_output, copies.end()), options);
  for (int i = 0; i < std::ssize(outputs); ++i)
    first_output[i].read_into(outputs[i], options.stream);
  return status;
}

std::set<std::string_view> run_cuda_kernels(const Problem& problem, const Trial& trial,
                                            std::vector<TestTensor>& inputs,
                                            const std::vector<TestTensor>& outputs,
                                            const Verify& verify, const RunOptions& options) {
  std::vector<std::string_view> kernels = cuda_kernel_names(problem.op);
  if (kernels.empty()) return {};
  if (trial.only_chosen) kernels.clear();
  kernels.emplace_back();
  std::set<std::string_view> ran;
  // Results with the same bits as one that passed need no second look.
  std::set<std::vector<std::vector<std::byte>>> verified;
  for (const std::string_view kernel : kernels) {
    const Plan plan =
        Plan::Implementation::create(problem, {kernel, trial.tile_extent, narrow_limit_of(trial)})
            .value();
    std::optional<std::vector<std::vector<std::byte>>> first;
    for (const bool aligned : {true, false}) {
      SCOPED_TRACE("CUDA kernel '" + std::string(kernel) + (aligned ? "', aligned" : "'"));
      std::vector<TestTensor> results = outputs;
      const Status status = run_on_cuda(plan, inputs, results, options, aligned);
      // A kernel that cannot do aligned tensors cannot do others.
      if (status.argument() == "kernel" && !kernel.empty()) break;
      EXPECT_TRUE(status.ok()) << status.message();
      std::vector<std::vector<std::byte>> bits;
      bits.reserve(results.size());
      for (const TestTensor& result : results) bits.push_back(result.bytes());
      if (verified.insert(bits).second) {
        verify(results);
        for (const TestTensor& result : results) EXPECT_TRUE(result.gaps_are_untouched());
      }
      if (first) {
        EXPECT_TRUE(bits == *first) << "alignment or the order of threads changed the result";
      }
      first = std::move(bits);
      if (!kernel.empty() && count_of(plan.forward_shape()) != 0 && count_of(problem.shape) > 0) {
        ran.insert(kernel);
      }
    }
  }
  return ran;
}

}  // namespace poolkit::testing
