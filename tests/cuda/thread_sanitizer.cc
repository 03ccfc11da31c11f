// ThreadSanitizer is not told when the emulator switches fibers, so under it no test may start a
// kernel. The tests in this folder are skipped, and the others keep to the CPU.

#include <gtest/gtest.h>

#include <cstdlib>
#include <string_view>

#if defined(__SANITIZE_THREAD__)
#define POOLKIT_UNDER_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define POOLKIT_UNDER_THREAD_SANITIZER
#endif
#endif

#ifdef POOLKIT_UNDER_THREAD_SANITIZER
namespace poolkit::testing {
namespace {

class KeepOffCuda : public ::testing::EmptyTestEventListener {
  void OnTestProgramStart(const ::testing::UnitTest&) override {
    setenv("POOLKIT_TEST_NO_CUDA", "1", 1);
  }

  void OnTestStart(const ::testing::TestInfo& test) override {
    constexpr std::string_view kFile = __FILE__;
    if (std::string_view(test.file()).starts_with(kFile.substr(0, kFile.rfind('/') + 1)))
      GTEST_SKIP() << "the emulator cannot run under ThreadSanitizer";
  }
};

[[maybe_unused]] const bool kIsListening =
    (::testing::UnitTest::GetInstance()->listeners().Append(new KeepOffCuda), true);

}  // namespace
}  // namespace poolkit::testing
#endif
