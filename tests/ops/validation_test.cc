// What planning accepts and refuses, and the shapes that it infers.

#include <string>

#include "support/bits.h"

namespace poolkit::testing {
namespace {

constexpr auto kPools = {"max_pool", "avg_pool", "max_pool_grad", "max_pool_grad_grad",
                         "avg_pool_grad"};

Status refusal(const std::string& text) { return Plan::create(problem_of(text)).status(); }

TEST(Validation, ZeroWindowAndStridesOnAnEmptyInputNameDimensionOne) {
  for (const std::string op : kPools) {
    const Status status =
        refusal(op + " shape=1,0,0,0 layout=NCHW window=1,0,0,0 strides=1,0,0,0 padding=same");
    EXPECT_EQ(status.message(), op + ": window for dimension 1 must be positive but is 0");
    EXPECT_EQ(status.code(), StatusCode::invalid_argument);
    EXPECT_EQ(status.op(), op);
    EXPECT_EQ(status.argument(), "window");
    EXPECT_EQ(status.dimension(), 1);
    EXPECT_EQ(status.value(), 0);
  }
}

TEST(Validation, ValuesBelowOneComeBeforeAnyOtherFault) {
  for (const std::string op : kPools) {
    expect_invalid(op, "shape=-1 dtype=u8 layout=NHWC window=9999999999 strides=2,-5 padding=-1",
                   "strides for dimension 2 must be positive but is -5");
    expect_invalid(op, "shape=4 layout=?? window=2 dilation=0",
                   "dilation must be positive but is 0");
    expect_invalid(op, "shape=4,4 layout=HW window=2,2,0", "window must be positive but is 0");
  }
  expect_invalid("space_to_depth", "shape=-1 layout=?? block=0", "block must be positive but is 0");
}

TEST(Validation, PoolArguments) {
  for (const std::string op : kPools) {
    const std::string base = "shape=2,3,4 layout=CHW window=2 ";
    expect_invalid(op, base + "dilation=1,2147483648",
                   "dilation for dimension 2 must be at most 2147483647 but is 2147483648");
    expect_invalid(op, base + "padding=0:2147483648",
                   "padding for dimension 1 must be at most 2147483647 but is 2147483648");
    expect_invalid(op, base + "padding=0,0,1:-1",
                   "padding for dimension 2 must not be negative but is -1");
    expect_invalid(op, "shape=2,3,4 layout=CHW", "window is required");
    expect_invalid(op, "shape=2,-3,4 layout=CHW window=1",
                   "input shape for dimension 1 must not be negative but is -3");
    expect_invalid(op, "shape=0,2147483648,1073741824 layout=CHW window=1",
                   "input shape [0, 2147483648, 1073741824] of float32 overflows 63 bits of bytes");
    expect_invalid(op, "shape=1,1 layout=HW window=1 padding=2147483647",
                   "output shape [4294967295, 4294967295] of float32 overflows 63 bits of bytes");
    expect_invalid(op, "shape=9223372036854775807 dtype=u8 layout=W window=1 padding=1",
                   "padding for dimension 0 makes the padded extent overflow 63 bits");
    EXPECT_EQ(refusal(op + " dtype=c64 shape=4 layout=W window=2").code(), StatusCode::unsupported);
  }
  expect_invalid("avg_pool", "shape=4 layout=W window=2 divisor=0",
                 "divisor must be non-zero but is 0");
  expect_invalid("avg_pool", "shape=4 layout=W window=2 return_indices=1",
                 "return_indices applies only to max_pool and min_pool");
  expect_invalid("max_pool", "shape=4 layout=W window=2 count_include_pad=1",
                 "count_include_pad applies only to averages");
}

TEST(Validation, IndicesNeedWindowsThatStayInTheirPlane) {
  for (const char* across : {"window=2,1", "window=1 strides=2,1", "window=1 padding=1,0"}) {
    expect_invalid("max_pool", std::string("shape=4,4 layout=CW return_indices=1 ") + across,
                   "return_indices for dimension 0 cannot go with a window, stride or padding "
                   "across the batch or channels");
  }
}

TEST(Validation, Layouts) {
  for (const std::string layout : {"W", "l", "NCL", "hw", "WH", "CWHN", "NCDHW", "WDCHN"}) {
    const PoolOptions options{layout, {1}};
    EXPECT_TRUE(Plan::create({Op::max_pool, Shape(layout.size(), 2), DType::float32, options}).ok())
        << layout;
  }
  for (const std::string layout :
       {"", "N", "NC", "H", "DW", "WL", "NNW", "CHWC", "NCXY", "DHWWWWWWWWWW"}) {
    const PoolOptions options{layout, {1}};
    EXPECT_EQ(Plan::create({Op::max_pool, Shape(layout.size(), 2), DType::float32, options})
                  .status()
                  .argument(),
              "layout")
        << layout;
  }
}

TEST(Validation, BlockArguments) {
  expect_invalid(
      "depth_to_space", "shape=0,6,2,2 layout=NCHW block=2",
      "input shape for dimension 1 must be divisible by the block 2 to the power 2 but is 6");
  expect_invalid("space_to_depth", "shape=1,4,3,1 layout=NHWC block=2",
                 "input shape for dimension 2 must be divisible by the block 2 but is 3");
  expect_invalid("depth_to_space", "shape=0,1099511627776 layout=CW block=2147483647",
                 "output shape for dimension 1 overflows 63 bits");
  expect_invalid("space_to_depth", "shape=4,0,0,0 layout=CDHW block=2147483647",
                 "output shape for dimension 0 overflows 63 bits");
}

TEST(Validation, EnumerationsOutOfRangeAndOptionsOfTheWrongKind) {
  const auto culprit = [](const Problem& problem) {
    return Plan::create(problem).status().argument();
  };
  const Problem pool = problem_of("max_pool shape=4,4 layout=CW window=2");
  const Problem block = problem_of("depth_to_space shape=4,4 layout=CW block=2");
  // NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_EQ(culprit({static_cast<Op>(99), pool.shape, pool.dtype, pool.options}), "op");
  EXPECT_EQ(culprit({pool.op, pool.shape, static_cast<DType>(99), pool.options}), "dtype");
  // NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_EQ(culprit({pool.op, pool.shape, pool.dtype, block.options}), "options");
  EXPECT_EQ(culprit({block.op, pool.shape, pool.dtype, pool.options}), "options");
}

TEST(Planning, ExtentsAndPadding) {
  struct Case {
    const char* options;
    int64_t extent;
    Margins padding;
  };
  for (const Case& expected : std::initializer_list<Case>{
           {"shape=7 window=2", 3, {0, 0}},
           {"shape=7 window=2 ceil_mode=1", 4, {0, 0}},
           {"shape=6 window=1 strides=2 ceil_mode=1", 3, {0, 0}},
           {"shape=5 window=2 padding=1 ceil_mode=1", 3, {1, 1}},
           {"shape=1 window=2", 0, {0, 0}},
           {"shape=1 window=2 ceil_mode=1", 1, {0, 0}},
           {"shape=1 window=9 strides=2 ceil_mode=1", 0, {0, 0}},
           {"shape=4 window=2 strides=1 padding=same", 4, {0, 1}},
           {"shape=4 window=2 strides=1 padding=same_lower", 4, {1, 0}},
           {"shape=5 window=3 strides=2 dilation=2 padding=same ceil_mode=1", 3, {2, 2}},
           {"shape=7 window=1 strides=4 padding=same", 2, {0, 0}},
           {"shape=0 window=3 padding=same", 0, {0, 0}},
           {"shape=0 window=2 strides=1 padding=1:2", 2, {1, 2}},
       }) {
    const auto plan =
        Plan::create(problem_of(std::string("max_pool layout=W ") + expected.options));
    EXPECT_EQ(plan->output_shape(), Shape{expected.extent}) << expected.options;
    EXPECT_EQ(plan->padding(), std::vector{expected.padding}) << expected.options;
  }
}

// The second output is about 2^64 elements of x from the first, which only UBSan would notice.
TEST(Planning, AStrideMayStepFarBeyondItsTensor) {
  const auto plan = Plan::create(
      problem_of("max_pool shape=2,2305843008139952129 dtype=u8 layout=HW window=1,1073741825 "
                 "dilation=1,2147483647 strides=8,1 padding=8,0"));
  EXPECT_EQ(plan->output_shape(), (Shape{3, 1}));
  EXPECT_EQ(plan->kernel(), "scan");
}

// Under UBSan, this also shows that no kernel's planning overflows.
TEST(Planning, ExtremeArgumentsGiveAPlanOrAnError) {
  Random random(1);
  const auto extreme = [&] {
    return pick<int64_t>(random, {1, 1, 1, 2, 3, 65, 1 << 16, INT32_MAX - 1, INT32_MAX});
  };
  int planned = 0;
  for (int round = 0; round < scaled(30'000) && !HasFailure(); ++round) {
    const std::string layout = pick(random, {"W", "CW", "WC", "HWC", "CHW", "NCDHW"});
    Problem problem{
        static_cast<Op>(draw(random, 0, 6)), {}, pick(random, {DType::float16, DType::float64})};
    PoolOptions options{.layout = layout, .dilation = {}, .ceil_mode = one_in(random, 2)};
    options.return_indices = problem.op == Op::max_pool && one_in(random, 2);
    options.padding.mode =
        pick(random, {Padding::Mode::valid, Padding::Mode::same, Padding::Mode::given});
    for (const char letter : layout) {
      problem.shape.push_back(
          one_in(random, 5)
              ? pick<int64_t>(random, {0, int64_t{1} << 40, INT64_MAX / 16, INT64_MAX / 2})
              : extreme());
      const bool slides = letter != 'C' || one_in(random, 4);
      for (PerAxis* values : {&options.window, &options.strides, &options.dilation})
        values->push_back(slides ? extreme() : 1);
      if (options.padding.mode == Padding::Mode::given) {
        options.padding.margins.push_back(slides ? Margins{extreme() - 1, extreme()} : Margins{});
      }
    }
    problem.options = options;
    if (is_rearrangement(problem.op))
      problem.options.emplace<BlockOptions>(BlockOptions{layout, extreme()});
    planned += plans_or_refuses(problem);
  }
  EXPECT_GT(planned, scaled(30'000) / 10);
}

}  // namespace
}  // namespace poolkit::testing
