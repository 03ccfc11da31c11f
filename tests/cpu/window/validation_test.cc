// What planning refuses of the window ops beyond max_pool and avg_pool.

#include <string>

#include "support/check.h"

namespace poolkit::testing {
namespace {

TEST(WindowValidation, TheOtherPoolsShareThePoolArguments) {
  for (const std::string op : {"min_pool", "min_pool_grad", "lp_pool", "lp_pool_grad"}) {
    const std::string base = std::string("shape=2,3,4 layout=CHW ") + (op[0] == 'l' ? "p=2 " : "");
    expect_invalid(op, base + "window=2,0", "window for dimension 2 must be positive but is 0");
    expect_invalid(op, base + "window=2 strides=0",
                   "strides for dimension 1 must be positive but is 0");
    expect_invalid(op, base + "window=2 padding=-1",
                   "padding for dimension 1 must not be negative but is -1");
    expect_invalid(op, base + "window=2 divisor=2", "divisor applies only to averages");
    expect_invalid(op, base, "window is required");
  }
}

TEST(WindowValidation, Power) {
  const std::string base = "shape=4 layout=W window=2 ";
  for (const std::string op : {"lp_pool", "lp_pool_grad"}) {
    expect_invalid(op, base, "p is required");
    for (const std::string p : {"0", "-2.5", "inf", "nan"}) {
      expect_invalid(op, (base + "p=").append(p), "p must be finite and positive but is " + p);
    }
    expect_invalid(op, base + "p=2 return_indices=1",
                   "return_indices applies only to max_pool and min_pool");
  }
  expect_invalid("max_pool", base + "p=2", "p applies only to lp_pool and its gradient");
}

TEST(WindowValidation, AdaptiveAndGlobalPools) {
  for (const std::string name : {"max_pool", "max_pool_grad", "avg_pool", "avg_pool_grad"}) {
    const std::string op = "adaptive_" + name;
    const std::string base = "shape=2,3,4 layout=CHW ";
    expect_invalid(op, base, "output_size is required");
    expect_invalid(op, base + "output_size=2,-1",
                   "output_size for dimension 2 must not be negative but is -1");
    expect_invalid(op, base + "output_size=2,2,2",
                   "output_size must have 1 value or one per spatial axis (2) but has 3");
    expect_invalid(
        op, base + "output_size=4294967296",
        "output shape [2, 4294967296, 4294967296] of float32 overflows 63 bits of bytes");
    if (name != "max_pool") {
      expect_invalid(op, base + "output_size=2 return_indices=1",
                     "return_indices applies only to adaptive_max_pool");
    }
    for (const auto& [either, size] : {std::pair{op, " output_size=1"}, {"global_" + name, ""}}) {
      expect_invalid(either, std::string("shape=2,3") + size,
                     "layout is required, for example NCHW or NHWC");
      expect_invalid(either, std::string("shape=2,3 layout=W") + size,
                     "layout names 1 axes but the input has rank 2, with shape [2, 3]");
      expect_invalid(either, std::string("shape=-3 layout=W") + size,
                     "input shape for dimension 0 must not be negative but is -3");
    }
  }
}

TEST(WindowValidation, AGlobalWindowHasNoLimit) {
  const auto plan =
      Plan::create(problem_of("global_max_pool shape=2,9000000000 layout=CW dtype=u8"));
  EXPECT_EQ(plan->output_shape(), (Shape{2, 1}));
}

TEST(WindowValidation, XlaWindows) {
  for (const auto& [op, kind] :
       {std::pair{"reduce_window", "reducer=max "}, {"select_and_scatter", "select=min "}}) {
    const std::string base = std::string(kind) + "shape=1,0,0,0 ";
    expect_invalid(op, base + "window=1,0,0,0 strides=1,0,0,0",
                   "window for dimension 1 must be positive but is 0");
    expect_invalid(op, base + "window=1 strides=1,1,-2,1 dtype=c64",
                   "strides for dimension 2 must be positive but is -2");
    expect_invalid(op, base + "window=1 window_dilation=0",
                   "window_dilation for dimension 0 must be positive but is 0");
    expect_invalid(op, base + "window=1 window_dilation=2147483648",
                   "window_dilation for dimension 0 must be at most 2147483647 but is 2147483648");
    expect_invalid(op, base + "window=2,2",
                   "window must have 1 value or one per tensor axis (4) but has 2");
    expect_invalid(op, base + "window=1 padding=1,1",
                   "padding must have 1 value or one per tensor axis (4) but has 2");
    expect_invalid(op, base, "window is required");
    expect_invalid(op, std::string(kind) + "shape=1,1,1,1,1,1,1,1,1 window=1",
                   "input shape must have at most 8 axes but has 9");
  }
  const std::string base = "reducer=sum shape=4,4 window=1 ";
  expect_invalid("reduce_window", "shape=4 window=1", "reducer is required");
  expect_invalid("reduce_window", base + "base_dilation=1,0",
                 "base_dilation for dimension 1 must be positive but is 0");
  expect_invalid("reduce_window", base + "base_dilation=1,2 padding=same",
                 "base_dilation for dimension 1 must be 1 with same padding but is 2");
  expect_invalid("reduce_window", base + "padding=0:-2147483648",
                 "padding for dimension 0 must be at least -2147483647 but is -2147483648");
  expect_invalid("reduce_window",
                 "reducer=sum shape=1099511627776 window=1 base_dilation=2147483647",
                 "base_dilation for dimension 0 makes the padded extent overflow 63 bits");
  expect_invalid("select_and_scatter", "shape=4 window=1", "select is required");
  expect_invalid("select_and_scatter", "select=sum shape=4 window=1",
                 "select must be max or min but is 'sum'");
  expect_invalid("select_and_scatter", "select=max shape=4 window=1 padding=-1",
                 "padding for dimension 0 must not be negative but is -1");
}

TEST(WindowValidation, Types) {
  for (const auto& [text, message] :
       {std::pair{"min_pool layout=W window=1 dtype=c64",
                  "min_pool: dtype must be a real floating type, an integer type or bool but is "
                  "complex64"},
        {"reduce_window reducer=sum window=1 dtype=bool",
         "reduce_window: dtype must be a real floating type or an integer type but is bool"},
        {"select_and_scatter select=max window=1 dtype=bytes4",
         "select_and_scatter: dtype must be a real floating type or an integer type but is bytes4"},
        {"lp_pool layout=W window=1 p=2 dtype=u8",
         "lp_pool: dtype must be float16, bfloat16, float32 or float64 but is uint8"},
        {"global_avg_pool_grad layout=W dtype=i32",
         "global_avg_pool_grad: dtype must be float16, bfloat16, float32 or float64 but is "
         "int32"}}) {
    const Status status = Plan::create(problem_of(text + std::string(" shape=4"))).status();
    EXPECT_EQ(status.code(), StatusCode::unsupported);
    EXPECT_EQ(status.message(), message);
  }
}

// Under UBSan, this also shows that no method's planning overflows.
TEST(WindowValidation, ExtremeArgumentsGiveAPlanOrAnError) {
  Random random(1);
  const auto extreme = [&] {
    return pick<int64_t>(random, {1, 1, 1, 2, 3, 65, 1 << 16, INT32_MAX - 1, INT32_MAX});
  };
  const auto extent = [&] {
    return one_in(random, 5) ? pick<int64_t>(random, {0, int64_t{1} << 40, INT64_MAX / 16,
                                                      INT64_MAX / 3, INT64_MAX})
                             : extreme();
  };
  int planned = 0;
  for (int round = 0; round < scaled(10'000); ++round) {
    const std::string layout = pick(random, {"W", "CW", "WC", "HW", "HWC"});
    Problem problem{
        pick(random, {Op::max_pool, Op::avg_pool, Op::min_pool_grad, Op::lp_pool, Op::lp_pool_grad,
                      Op::adaptive_max_pool_grad, Op::adaptive_avg_pool, Op::adaptive_avg_pool_grad,
                      Op::reduce_window}),
        {},
        pick(random, {DType::uint8, DType::int64, DType::float16, DType::float16})};
    ReduceWindowOptions window{
        pick(random, {Reducer::min, Reducer::sum}), {}, {}, Padding::Mode::given, {}, {}};
    PerAxis sizes;
    for (const char letter : layout) {
      problem.shape.push_back(extent());
      if (letter != 'C') sizes.push_back(extent());
      for (PerAxis* values : {&window.window, &window.strides, &window.window_dilation}) {
        values->push_back(extreme());
      }
      window.base_dilation.push_back(one_in(random, 3) ? extreme() : 1);
      const int64_t sign = problem.op == Op::reduce_window && one_in(random, 2) ? -1 : 1;
      window.padding.margins.push_back({sign * (extreme() - 1), extreme()});
    }
    problem.options = default_options(problem.op);
    if (auto* pool = std::get_if<PoolOptions>(&problem.options)) {
      *pool = {layout, window.window, window.strides, window.padding, window.window_dilation};
      if (problem.op == Op::lp_pool || problem.op == Op::lp_pool_grad) pool->p = 2;
    } else if (problem.op == Op::reduce_window) {
      problem.options = window;
    } else {
      problem.options = AdaptiveOptions{layout, sizes};
    }
    const auto plan = Plan::create(problem);
    planned += plan.ok() ? 1 : 0;
    ASSERT_TRUE(plan.ok() ? !plan->kernel().empty() : !plan.status().argument().empty())
        << to_string(problem);
  }
  EXPECT_GT(planned, scaled(10'000) / 10);
}

}  // namespace
}  // namespace poolkit::testing
