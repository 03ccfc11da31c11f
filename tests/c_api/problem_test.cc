// Problems built by typed calls, and what their plans say of themselves.

#include <poolkit/info.h>
#include <poolkit/problem.h>

#include <array>

#include "support.h"

namespace poolkit::testing {
namespace {

// It sets each option by the call that suits its type.
class Builder {
 public:
  Builder(poolkit_op op, const std::vector<int64_t>& shape, poolkit_dtype dtype = POOLKIT_FLOAT32) {
    poolkit_problem* problem = nullptr;
    require(poolkit_problem_create(op, dtype, shape.data(), shape.size(), &problem, &error));
    problem_.reset(problem);
  }

  poolkit_problem* get() const { return problem_.get(); }

  Builder& set(const char* name, bool value) {
    return passed(poolkit_problem_set_bool(get(), name, value ? 7 : 0, &error));
  }
  Builder& set(const char* name, int value) {
    return passed(poolkit_problem_set_int(get(), name, value, &error));
  }
  Builder& set(const char* name, double value) {
    return passed(poolkit_problem_set_double(get(), name, value, &error));
  }
  Builder& set(const char* name, const char* value) {
    return passed(poolkit_problem_set_string(get(), name, value, &error));
  }
  Builder& list(const char* name, const std::vector<int64_t>& values) {
    return passed(poolkit_problem_set_ints(get(), name, values.data(), values.size(), &error));
  }
  Builder& pad(const std::vector<poolkit_margins>& ends) {
    return passed(poolkit_problem_set_margins(get(), "padding", ends.data(), ends.size(), &error));
  }

  std::string text() const {
    poolkit_plan* plan = nullptr;
    require(poolkit_plan_create(get(), &plan, &error));
    const Owned<poolkit_plan> owned(plan);
    return info_of(owned).problem;
  }

 private:
  Builder& passed(poolkit_status status) {
    require(status);
    return *this;
  }

  Owned<poolkit_problem> problem_;
};

TEST(Problem, TypedCallsSetEveryKindOfOption) {
  Builder pool(POOLKIT_OP_AVG_POOL, {1, 2, 8, 8}, POOLKIT_FLOAT16);
  pool.set("layout", "NCHW").set("window", 3).list("strides", {2, 1}).set("ceil_mode", true);
  const std::string start = "avg_pool shape=1,2,8,8 dtype=float16 layout=NCHW window=3 strides=2,1";
  EXPECT_EQ(pool.set("padding", "SAME").text(), start + " padding=same ceil_mode=true");
  EXPECT_EQ(pool.set("ceil_mode", false).set("padding", 1).text(), start + " padding=1");
  EXPECT_EQ(pool.list("padding", {1, 2}).text(), start + " padding=1,2");
  EXPECT_EQ(pool.pad({{0, 1}, {2, 2}}).set("divisor", 5).text(),
            start + " padding=0:1,2 divisor=5");

  Builder boxes(POOLKIT_OP_ROI_ALIGN, {});
  boxes.list("shape", {1, 2, 8, 8}).list("other_shape", {3, 4}).set("layout", "NCHW");
  boxes.set("output_size", 2).set("aligned", false).set("spatial_scale", 0.25).set("mode", "max");
  EXPECT_EQ(boxes.set("sampling_ratio", 2).text(),
            "roi_align shape=1,2,8,8 other_shape=3,4 dtype=float32 layout=NCHW output_size=2 "
            "aligned=false spatial_scale=0.25 sampling_ratio=2 mode=max");

  EXPECT_EQ(Builder(POOLKIT_OP_LP_POOL, {8}).set("layout", "W").set("window", 2).set("p", 3).text(),
            "lp_pool shape=8 dtype=float32 layout=W window=2 p=3");
  EXPECT_EQ(Builder(POOLKIT_OP_REDUCE_WINDOW, {8}).set("reducer", "sum").set("window", 2).text(),
            "reduce_window shape=8 dtype=float32 reducer=sum window=2");
}

TEST(Problem, EveryOptionThatIsListedCanBeSet) {
  int options = 0;
  for (poolkit_op op = 0; poolkit_op_name(op) != nullptr; ++op) {
    const Builder problem(op, {});
    for (int32_t i = 0; const char* name = poolkit_op_option_name(op, i); ++i, ++options) {
      bool taken = poolkit_problem_set_int(problem.get(), name, 1, nullptr) == POOLKIT_OK ||
                   poolkit_problem_set_bool(problem.get(), name, 1, nullptr) == POOLKIT_OK;
      for (const char* choice : {"max", "CRD", "nearest", "trim", "float32", "1:1"}) {
        taken = taken || poolkit_problem_set_string(problem.get(), name, choice, nullptr) == 0;
      }
      EXPECT_TRUE(taken) << poolkit_op_name(op) << " " << name;
    }
  }
  EXPECT_GT(options, 100);
  EXPECT_STREQ(poolkit_op_option_name(POOLKIT_OP_GATHER, 0), "axis");
}

TEST(Problem, TakesAFiltersFootprintBordersAndExactNumbers) {
  Builder filter(POOLKIT_OP_WINDOW_FILTER, {8, 8}, POOLKIT_UINT64);
  const std::array<int64_t, 2> shape{1, 3};
  const std::array<uint8_t, 3> taps{255, 0, 1};
  require(poolkit_problem_set_footprint(filter.get(), "footprint", shape.data(), 2, taps.data(),
                                        &error));
  filter.set("reducer", "mean").set("border", "wrap,constant").set("fill", 7.0);
  filter.set("missing", "18446744073709551615").set("result_dtype", "float32");
  EXPECT_EQ(filter.text(),
            "window_filter shape=8,8 dtype=uint64 reducer=mean footprint=1,3:101 "
            "border=wrap,constant fill=7 missing=18446744073709551615 result_dtype=float32");
  expect_error(
      poolkit_problem_set_footprint(filter.get(), "footprint", shape.data(), 2, nullptr, &error),
      "window_filter: taps must not be null");
  expect_error(
      poolkit_problem_set_string(filter.get(), "footprint", "3x3:101", &error),
      "window_filter: footprint must have a value for each element of its shape [3, 3] but has 3");
  expect_error(poolkit_problem_set_int(filter.get(), "border", 1, &error),
               "window_filter: border must be a string but is an int");
}

TEST(Problem, ARefusedOptionChangesNothing) {
  Builder builder(POOLKIT_OP_SELECT_AND_SCATTER, {8});
  const std::string before = builder.set("select", "min").set("window", 2).set("padding", 1).text();
  poolkit_problem* problem = builder.get();
  const std::string op = "select_and_scatter: ";
  const int64_t one = 1;
  expect_error(poolkit_problem_set_string(problem, "select", "mean", &error),
               op + "select must be max, min or sum but is 'mean'");
  expect_error(poolkit_problem_set_int(problem, "select", 0, &error),
               op + "select must be a string but is an int");
  expect_error(poolkit_problem_set_double(problem, "window", 2, &error),
               op + "window must be an int or a list of ints but is a double");
  expect_error(poolkit_problem_set_bool(problem, "padding", 1, &error),
               op + "padding must be a string, an int, or a list of ints or of margins but is a "
                    "bool");
  expect_error(poolkit_problem_set_string(problem, "padding", "full", &error),
               op + "padding must be valid, same, same_lower or numbers but is 'full'");
  expect_error(poolkit_problem_set_int(problem, "other_shape", 1, &error),
               op + "name must be one of shape, select, window, strides, padding, "
                    "window_dilation, but is 'other_shape'");
  expect_error(poolkit_problem_set_ints(problem, "window", &one, INT32_MAX, &error),
               op + "count must be from 0 to 8 but is 2147483647");
  EXPECT_EQ(builder.text(), before);
}

TEST(Problem, ValuesAreCheckedByThePlanAndReportedInFields) {
  poolkit_problem* problem = nullptr;
  require(poolkit_problem_parse("avg_pool_grad shape=1,4,4,1 layout=NHWC", &problem, &error));
  const Owned<poolkit_problem> owned(problem);
  require(
      poolkit_problem_set_ints(problem, "window", std::array<int64_t, 2>{2, -3}.data(), 2, &error));
  poolkit_plan* plan = nullptr;
  expect_error(poolkit_plan_create(problem, &plan, &error),
               "avg_pool_grad: window for dimension 2 must be positive but is -3");
  EXPECT_STREQ(error.op, "avg_pool_grad");
  EXPECT_STREQ(error.argument, "window");
  EXPECT_EQ(error.dimension, 2);
  EXPECT_EQ(error.has_value, 1);
  EXPECT_EQ(error.value, -3);

  // The longest message there is.
  ASSERT_EQ(poolkit_plan_parse("pool", &plan, &error), POOLKIT_INVALID_ARGUMENT);
  EXPECT_TRUE(std::string(error.message).ends_with("but is 'pool'"));
  EXPECT_STREQ(error.op, "poolkit_plan_parse");
  EXPECT_EQ(error.dimension, -1);
  EXPECT_EQ(error.has_value, 0);
}

TEST(Plan, DescribesItself) {
  const auto plan = plan_of("max_pool_grad shape=1,6,5 layout=CHW window=3 strides=2 padding=same");
  const poolkit_plan_info info = info_of(plan);
  EXPECT_EQ(info.op, POOLKIT_OP_MAX_POOL_GRAD);
  EXPECT_STRNE(info.kernel, "none");
  EXPECT_EQ((std::array{info.input_count, info.output_count, info.rank}), (std::array{2, 1, 3}));
  EXPECT_EQ((std::array{info.padding[1].before, info.padding[1].after, info.padding[2].before}),
            (std::array<int64_t, 3>{0, 1, 1}));

  poolkit_tensor tensor = POOLKIT_TENSOR_INIT;
  const char* name = nullptr;
  require(poolkit_plan_get_input(plan.get(), 1, &tensor, &name, &error));
  EXPECT_STREQ(name, "dy");
  EXPECT_EQ(std::vector(tensor.shape, tensor.shape + tensor.rank), (std::vector<int64_t>{1, 3, 3}));

  const auto where = plan_of("where shape=0,2 dtype=bool");
  require(poolkit_plan_get_output(where.get(), 0, &tensor, &name, &error));
  EXPECT_STREQ(name, "out");
  EXPECT_EQ(tensor.dtype, POOLKIT_INT64);
  EXPECT_EQ(tensor.shape[0], POOLKIT_UNKNOWN_EXTENT);
  EXPECT_STREQ(info_of(where).kernel, "none");
}

TEST(Library, DescribesItself) {
  EXPECT_EQ(poolkit_abi_version(), POOLKIT_ABI_VERSION);
  EXPECT_EQ(poolkit_version(), version());
  EXPECT_EQ(poolkit_cpu_target(), cpu_target());
  EXPECT_EQ(poolkit_cuda_device_count(), cuda_device_count());
  EXPECT_STREQ(poolkit_status_name(POOLKIT_DEVICE_ERROR), "device error");
  EXPECT_STREQ(poolkit_status_name(-1), "unknown");
  EXPECT_STREQ(poolkit_dtype_name(POOLKIT_BFLOAT16), "bfloat16");
  EXPECT_EQ(poolkit_dtype_size(POOLKIT_COMPLEX128), 16);
  // 258 is float32 once it is cut to a byte.
  for (const int32_t bad :
       {INT32_MIN, -1, static_cast<int32_t>(all_ops().size()), 258, INT32_MAX}) {
    EXPECT_EQ(poolkit_dtype_size(bad), 0);
    EXPECT_EQ(poolkit_dtype_name(bad), nullptr);
    EXPECT_EQ(poolkit_op_name(bad), nullptr);
    EXPECT_EQ(poolkit_op_option_name(bad, 0), nullptr);
    EXPECT_EQ(poolkit_op_option_name(POOLKIT_OP_MAX_POOL, bad), nullptr);
  }
}

}  // namespace
}  // namespace poolkit::testing
