// Running on CUDA: the emulator in poolkit_tests, and a GPU in poolkit_gpu_tests.
#pragma once

#include <span>

#include "support/check.h"

namespace poolkit::testing {

/// A copy of a test tensor, gaps and all, in an allocation that ends where the tensor does.
class DeviceCopy {
 public:
  /// With `aligned`, the lowest element starts the allocation.
  explicit DeviceCopy(TestTensor& tensor, bool aligned = false, Device device = Device::cuda());

  const TensorView& view() const { return view_; }
  operator TensorView() const { return view_; }
  operator ConstTensorView() const { return view_; }

  /// Into the tensor that it was made from, or one like it.
  void read_into(TestTensor& tensor, void* stream = nullptr) const;

 private:
  int64_t skipped_;
  Tensor memory_;
  TensorView view_;
};

/// Runs a plan on copies of the tensors, and brings back the outputs whatever its status.
Status run_on_cuda(const Plan& plan, std::span<TestTensor> inputs, std::span<TestTensor> outputs,
                   const RunOptions& options = {}, bool aligned = false);

/// CUDA's part of `run_everywhere`: with the kernel that dispatch picks and with each that can do
/// the problem, on the tensors as they lie and aligned, which must give the same bits. Returns the
/// kernels that ran when named.
std::set<std::string_view> run_cuda_kernels(const Problem& problem, const Trial& trial,
                                            std::vector<TestTensor>& inputs,
                                            const std::vector<TestTensor>& outputs,
                                            const Verify& verify, const RunOptions& options = {});

}  // namespace poolkit::testing
