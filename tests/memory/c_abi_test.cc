// The C ABI when memory runs out.

#include "c_api/support.h"
#include "starvation.h"

namespace poolkit::testing {
namespace {

template <class Call>
bool runs_out(const Call& call, poolkit_status otherwise = POOLKIT_OK) {
  error = {};
  const poolkit_status status = starved(call);
  EXPECT_EQ(error.status, status);
  if (status != POOLKIT_OUT_OF_MEMORY) {
    EXPECT_EQ(status, otherwise) << error.message;
    return false;
  }
  EXPECT_EQ(error.message, std::string(error.op) + ": out of memory");
  EXPECT_STRNE(error.op, "");
  return true;
}

TEST(OutOfMemoryInC, IsAnErrorInEveryOp) {
  for (const std::string& text : problem_of_each_op()) {
    SCOPED_TRACE(text);
    const Arrays inputs = inputs_for(plan_of(text), kCpu);
    const Arrays outputs = outputs_for(plan_of(text), inputs);
    fail_each_allocation([&] {
      poolkit_plan* made = nullptr;
      if (runs_out([&] { return poolkit_plan_parse(text.c_str(), &made, &error); })) return true;
      const Owned<poolkit_plan> plan(made);
      std::vector<poolkit_tensor> described = outputs.tensors;
      poolkit_plan_info info = POOLKIT_PLAN_INFO_INIT;
      if (runs_out([&] { return poolkit_plan_get_info(made, &info, &error); })) return true;
      return runs_out([&] { return run(plan, inputs, outputs); }) || runs_out([&] {
               return poolkit_plan_describe_outputs(made, inputs.tensors.data(), inputs.count(),
                                                    described.data(), outputs.count(), nullptr,
                                                    &error);
             });
    });
  }
}

TEST(OutOfMemoryInC, IsAnErrorWhileBuildingAProblemOrABuffer) {
  fail_each_allocation([] {
    const int64_t extent = 4;
    poolkit_problem* problem = nullptr;
    poolkit_buffer* buffer = nullptr;
    const bool ran_out =
        runs_out([&] { return poolkit_problem_create(0, 0, &extent, 1, &problem, &error); }) ||
        runs_out([&] { return poolkit_problem_set_int(problem, "padding", 1, &error); }) ||
        runs_out([&] { return poolkit_buffer_create(kCpu, 8, &buffer, &error); });
    poolkit_problem_destroy(problem);
    poolkit_buffer_destroy(buffer);
    return ran_out;
  });
}

TEST(OutOfMemoryInC, LeavesAnotherErrorItsFields) {
  bool was_shortened = false;
  fail_each_allocation([&] {
    poolkit_plan* plan = nullptr;
    const char* text = "max_pool shape=4 layout=W window=0";
    if (runs_out([&] { return poolkit_plan_parse(text, &plan, &error); }, POOLKIT_INVALID_ARGUMENT))
      return true;
    EXPECT_STREQ(error.argument, "window");
    was_shortened |= error.message == std::string_view("max_pool: invalid argument");
    return false;
  });
  // Putting the message together is the last allocation.
  EXPECT_TRUE(was_shortened);
}

}  // namespace
}  // namespace poolkit::testing
