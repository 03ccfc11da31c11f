// A fixture for tests of one-call functions that must hold on the CPU and on CUDA alike.
#pragma once

#include <gtest/gtest.h>

#include "support/check.h"

namespace poolkit::testing {

class OnEachDevice : public ::testing::TestWithParam<const char*> {
 public:
  static auto devices() { return ::testing::Values("cpu", "cuda"); }
  static std::string name(const ::testing::TestParamInfo<const char*>& test) { return test.param; }

 protected:
  void SetUp() override {
    if (!device().is_cpu() && !tests_cuda()) GTEST_SKIP();
  }

  static Device device() { return parse_device(GetParam()).value(); }

  /// The values repeat to fill it.
  static Tensor tensor(DType dtype, const Shape& shape, const Values& values) {
    return Tensor::copy_of(TestTensor(dtype, shape, values), device()).value();
  }
};

}  // namespace poolkit::testing
