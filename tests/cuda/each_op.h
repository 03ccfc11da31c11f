// The calls of support/each_op.h on a device.
#pragma once

#include <string>
#include <vector>

#include "support/each_op.h"
#include "support/on_cuda.h"

namespace poolkit::testing {

/// A problem's tensors on a device, and what the CPU makes of them.
class DeviceCall {
 public:
  explicit DeviceCall(const std::string& text, Device device = Device::cuda());

  const Plan& plan() const { return host_.plan; }
  Op op() const { return plan().problem().op; }
  /// Whether `RunOptions::check` has something to look at.
  bool has_indices() const;

  /// On the CPU.
  std::vector<TestTensor>& inputs() { return host_.inputs; }

  Status run(const RunOptions& options = {}) const;

  /// Waits for the stream.
  void expect_right_outputs(void* stream = nullptr);
  /// For outputs that were computed some other way.
  void expect_right_output(size_t index, const ConstTensorView& actual);
  /// Fills them with garbage again, and waits.
  void spoil_outputs();

 private:
  SampleCall host_;
  std::vector<DeviceCopy> device_inputs_;
  std::vector<DeviceCopy> device_outputs_;
};

}  // namespace poolkit::testing
