// Runs one problem of each op on a device, and compares its outputs with those of the CPU.

#include "cuda/each_op.h"

#include <cmath>

namespace poolkit::testing {

DeviceCall::DeviceCall(const std::string& text, Device device) : host_(text) {
  for (TestTensor& input : host_.inputs) device_inputs_.emplace_back(input, false, device);
  for (TestTensor& output : host_.blanks) device_outputs_.emplace_back(output, false, device);
}

bool DeviceCall::has_indices() const {
  const std::vector<TensorDescription> required = plan().inputs();
  return host_.inputs.size() > required.size() || required.back().name.ends_with("indices");
}

Status DeviceCall::run(const RunOptions& options) const {
  return plan().run(std::vector<ConstTensorView>(device_inputs_.begin(), device_inputs_.end()),
                    std::vector<TensorView>(device_outputs_.begin(), device_outputs_.end()),
                    options);
}

void DeviceCall::expect_right_outputs(void* stream) {
  for (size_t i = 0; i < host_.blanks.size(); ++i) {
    TestTensor actual = host_.blanks[i];
    device_outputs_[i].read_into(actual, stream);
    expect_right_output(i, actual);
  }
}

void DeviceCall::expect_right_output(size_t index, const ConstTensorView& actual) {
  EXPECT_EQ(actual.dtype, host_.expected[index].view().dtype);
  EXPECT_EQ(actual.shape, host_.expected[index].view().shape);
  Expected expected{{}, host_.expected[index].values(), {}, {}};
  // The inputs are small integers.
  for (const double value : expected.values) expected.magnitudes.push_back(std::abs(value) + 10);
  EXPECT_TRUE(matches(actual.dtype, values_of(actual), expected));
}

void DeviceCall::spoil_outputs() {
  for (size_t i = 0; i < host_.blanks.size(); ++i) {
    const TensorView& view = device_outputs_[i].view();
    const auto& bytes = host_.blanks[i].bytes();
    EXPECT_TRUE(copy_bytes(view.data, view.device, bytes.data(), Device::cpu(), bytes.size()).ok());
  }
  EXPECT_TRUE(synchronize(device_outputs_[0].view().device).ok());
}

}  // namespace poolkit::testing
