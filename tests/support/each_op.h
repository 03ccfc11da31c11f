// A small call of every op, for tests of what all ops promise.
#pragma once

#include <string>
#include <vector>

#include "core/override.h"
#include "support/check.h"

namespace poolkit::testing {

/// One for each op, in their order, on a tensor of [batch, 6, 6, 4].
std::vector<Problem> plain_problem_of_each_op(int batch);

/// Those as strings, and one more for each way of doing an op that takes scratch. A problem with
/// " indices" after it is run with that third input.
std::vector<std::string> problems_of_each_op(int batch);

/// Those of them whose op runs on CUDA.
std::vector<std::string> problems_of_each_cuda_op(int batch);

inline std::string name_of_tested_call(const ::testing::TestParamInfo<std::string>& test) {
  return test.param.substr(0, test.param.find(' ')) + "_" + std::to_string(test.index);
}

/// Tiles of which such a problem has many, so that they bring in the pool's threads.
inline int64_t small_tile_for(const std::string& text) {
  return text.find("900") == std::string::npos ? 3 : 200;
}

/// Small integers, or indices and boxes that suit a plane of 6 elements or more.
TestTensor input_for(const TensorDescription& input, Random& random);

/// A problem's tensors on the CPU, and its results.
struct SampleCall {
  explicit SampleCall(const std::string& text, const Override& override = {});

  std::vector<ConstTensorView> input_views() { return {inputs.begin(), inputs.end()}; }
  bool are_expected(const std::vector<TestTensor>& outputs) const;
  /// Whether one more run gives the same bits. Several threads may ask at once.
  bool repeats(const RunOptions& options = {});

  Plan plan;
  std::vector<TestTensor> inputs;
  /// Outputs that nothing has written.
  std::vector<TestTensor> blanks;
  /// From a run with the kernel that dispatch picks, or with that of `override` if it can.
  std::vector<TestTensor> expected;
};

}  // namespace poolkit::testing
