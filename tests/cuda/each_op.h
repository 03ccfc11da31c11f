// A small call of every op, for tests of what all ops promise on CUDA.
#pragma once

#include <string>
#include <vector>

#include "support/on_cuda.h"

namespace poolkit::testing {

/// At least one for each op, and one more for each way of doing it that takes scratch. A problem
/// with " indices" after it is run with that third input.
std::vector<std::string> problems_of_each_op(int batch);

/// A problem's tensors on a device, and what the CPU makes of them.
class DeviceCall {
 public:
  explicit DeviceCall(const std::string& text, Device device = Device::cuda());

  const Plan& plan() const { return plan_; }
  Op op() const { return plan_.problem().op; }
  /// Whether `RunOptions::check` has something to look at.
  bool has_indices() const { return has_indices_; }

  /// On the CPU.
  std::vector<TestTensor>& inputs() { return inputs_; }

  Status run(const RunOptions& options = {}) const;

  /// Waits for the stream.
  void expect_right_outputs(void* stream = nullptr);
  /// For outputs that were computed some other way.
  void expect_right_output(size_t index, const ConstTensorView& actual);
  /// Fills them with rubbish again, and waits.
  void spoil_outputs();

 private:
  Plan plan_;
  bool has_indices_ = false;
  std::vector<TestTensor> inputs_;
  std::vector<TestTensor> expected_;
  std::vector<TestTensor> outputs_;
  std::vector<DeviceCopy> device_inputs_;
  std::vector<DeviceCopy> device_outputs_;
};

}  // namespace poolkit::testing
