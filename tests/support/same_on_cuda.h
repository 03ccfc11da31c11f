// Holding a refusal on CUDA against the CPU's.
#pragma once

#include "support/on_cuda.h"

namespace poolkit::testing {

/// The message of a run on the CPU. A run on CUDA must give the same.
inline std::string message_everywhere(const Plan& plan, std::vector<TestTensor> inputs,
                                      std::span<TestTensor> outputs) {
  std::string message = plan.run(std::vector<ConstTensorView>(inputs.begin(), inputs.end()),
                                 std::vector<TensorView>(outputs.begin(), outputs.end()))
                            .message();
  if (tests_cuda()) {
    EXPECT_EQ(run_on_cuda(plan, inputs, outputs).message(), message);
  }
  return message;
}

}  // namespace poolkit::testing
