#include <gtest/gtest.h>

// The fuzzers use the tests' checks, and libFuzzer notices only a crash.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  ::testing::InitGoogleTest();
  GTEST_FLAG_SET(break_on_failure, true);
  return 0;
}
