// Memory that runs out at each allocation in turn, and stays out.

#include <cstdlib>
#include <functional>
#include <new>

#include "support.h"

namespace {

// Negative for no limit.
thread_local int64_t allocations_left = -1;

}  // namespace

// These replace the process's own, so the shared library's allocations come here too.
void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  if (allocations_left == 0) return nullptr;
  if (allocations_left > 0) --allocations_left;
  return std::malloc(bytes != 0 ? bytes : 1);
}

void* operator new(size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, const std::nothrow_t&) noexcept { std::free(memory); }

namespace poolkit::testing {
namespace {

void starve(const std::function<poolkit_status()>& call, poolkit_status in_the_end = POOLKIT_OK) {
  for (int64_t allowed = 0;; ++allowed) {
    error = {};
    allocations_left = allowed;
    const poolkit_status status = call();
    allocations_left = -1;
    EXPECT_EQ(error.status, status);
    if (status != POOLKIT_OUT_OF_MEMORY) {
      EXPECT_EQ(status, in_the_end) << error.message;
      EXPECT_GT(allowed, 0);
      return;
    }
    ASSERT_EQ(error.message, std::string(error.op) + ": out of memory");
    ASSERT_STRNE(error.op, "");
  }
}

TEST(OutOfMemory, IsAnErrorInEveryOp) {
  for (const std::string& text : problem_of_each_op()) {
    SCOPED_TRACE(text);
    poolkit_plan* made = nullptr;
    starve([&] { return poolkit_plan_parse(text.c_str(), &made, &error); });
    const Owned<poolkit_plan> plan(made);
    const Arrays inputs = inputs_for(plan, kCpu);
    const Arrays outputs = outputs_for(plan, inputs);
    starve([&] { return run(plan, inputs, outputs); });
    std::vector<poolkit_tensor> described = outputs.tensors;
    starve([&] {
      return poolkit_plan_describe_outputs(made, inputs.tensors.data(), inputs.count(),
                                           described.data(), outputs.count(), nullptr, &error);
    });
  }
}

TEST(OutOfMemory, IsAnErrorWhileBuildingAProblem) {
  const int64_t extent = 4;
  poolkit_problem* problem = nullptr;
  starve([&] { return poolkit_problem_create(0, 0, &extent, 1, &problem, &error); });
  const Owned<poolkit_problem> owned(problem);
  starve([&] { return poolkit_problem_set_int(problem, "padding", 1, &error); });
  poolkit_buffer* buffer = nullptr;
  starve([&] { return poolkit_buffer_create(kCpu, 8, &buffer, &error); });
  poolkit_buffer_destroy(buffer);
}

TEST(OutOfMemory, LeavesAnotherErrorItsFields) {
  poolkit_plan* plan = nullptr;
  starve([&] { return poolkit_plan_parse("max_pool shape=4 layout=W window=0", &plan, &error); },
         POOLKIT_INVALID_ARGUMENT);
  // Putting the message together is the last allocation.
  EXPECT_STREQ(error.message, "max_pool: invalid argument");
  EXPECT_STREQ(error.argument, "window");
}

}  // namespace
}  // namespace poolkit::testing
