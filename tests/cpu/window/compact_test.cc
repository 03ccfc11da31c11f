// Compact indices: the pools that give them and the gradients that take them, against the oracle.

#include <algorithm>
#include <string>

#include "core/geometry/window_lowering.h"
#include "ops/families/geometry.h"
#include "ops/op_table.h"
#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

// The parameter is the forward op.
class CompactIndices : public ::testing::TestWithParam<Op> {
 protected:
  static bool is_adaptive() { return GetParam() == Op::adaptive_max_pool; }

  Options random_windows(const std::string& layout, const Shape& shape) {
    if (is_adaptive()) {
      AdaptiveOptions options{layout};
      for (const size_t axis : spatial_axes(layout))
        options.output_size.push_back(draw(random_, 1, one_in(random_, 3) ? 3 : shape[axis] + 3));
      return options;
    }
    PoolOptions options{.layout = layout,
                        .padding = Padding::per_axis({}),
                        .dilation = {},
                        .ceil_mode = one_in(random_, 3)};
    const bool across = one_in(random_, 4);
    const bool global = one_in(random_, 8);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_spatial = layout[axis] != 'N' && layout[axis] != 'C';
      const bool pools = is_spatial || (across && one_in(random_, 2));
      const bool slides = pools && !global;
      const int64_t window = slides  ? draw(random_, 1, one_in(random_, 4) ? 17 : 3)
                             : pools ? std::max<int64_t>(shape[axis], 1)
                                     : 1;
      const int64_t padding = !slides ? 0 : one_in(random_, 4) ? window + 2 : window / 2;
      options.window.push_back(window);
      options.strides.push_back(slides ? pick<int64_t>(random_, {1, 1, 2, 2, 3, window}) : 1);
      options.dilation.push_back(slides ? pick<int64_t>(random_, {1, 1, 1, 2, 5}) : 1);
      options.padding.margins.push_back({draw(random_, 0, padding), draw(random_, 0, padding)});
    }
    return options;
  }

  // A problem of the gradient, with few enough taps.
  Problem random_gradient(int64_t max_elements) {
    while (true) {
      const std::string layout = random_layout(random_);
      Shape shape;
      for (const char letter : layout) {
        const int64_t extent = letter == 'C' ? pick<int64_t>(random_, {1, 3, 8, 20, 33})
                                             : draw(random_, 1, letter == 'N' ? 3 : 40);
        shape.push_back(one_in(random_, 80) ? 0 : extent);
      }
      while (count_of(shape) > max_elements) halve_an_extent(random_, shape);
      const DType dtype =
          one_in(random_, 3) ? random_integer_type(random_, false) : random_floating_type(random_);
      Problem problem{*row_of(GetParam()).related.gradient, shape, dtype,
                      random_windows(layout, shape)};
      if (count_of(oracle_forward_shape(problem)) <= 2 * max_elements &&
          window_geometry_of(problem)->tap_count() <= kMaxCompactTaps) {
        return problem;
      }
    }
  }

  static Problem forward_of(Problem problem) {
    problem.op = GetParam();
    return problem_of(to_string(problem) + " return_indices=true compact_indices=true");
  }

  void check_both_ways(const Problem& gradient, Trial trial) {
    check_against_oracle(forward_of(gradient), random_, trial);
    // Other tests run each kernel on the gradient from x.
    trial.compact_indices = trial.only_chosen = true;
    check_against_oracle(gradient, random_, trial);
  }

  // `options` are those of a sliding window or of bins, whichever the op takes.
  void check_case(const std::string& tensor, const std::string& sliding, const std::string& bins) {
    const std::string gradient(name_of(*row_of(GetParam()).related.gradient));
    check_both_ways(problem_of(gradient + " " + tensor + " " + (is_adaptive() ? bins : sliding)),
                    {pick(random_, {Data::smooth, Data::hostile})});
  }

  Random random_{static_cast<uint64_t>(GetParam())};
};

TEST_P(CompactIndices, RandomGeometry) {
  for (int round = 0; round < scaled(GetParam() == Op::max_pool ? 200 : 60); ++round) {
    check_both_ways(random_gradient(1000), random_trial(random_));
    ASSERT_FALSE(HasFailure());
  }
}

TEST_P(CompactIndices, EveryTapOfTheLargestWindows) {
  check_case("shape=2,600 layout=CW", "window=255 strides=3 padding=100", "output_size=3");
  check_case("shape=30,51,3 layout=HWC", "window=15,17 strides=7 padding=same", "output_size=2,3");
  check_case("shape=9,15,17 layout=CHW", "window=15,17", "output_size=1");
  // Only the last tap is on an element.
  check_case("shape=1 layout=W dtype=uint8", "window=255 padding=254:0", "output_size=300");
}

TEST_P(CompactIndices, LargeEnoughForTilesAndThreads) {
  check_case("shape=2,57,41,20 layout=NHWC", "window=3 strides=2 padding=1", "output_size=25,17");
  check_case("shape=1,2,210,171 layout=NCHW", "window=2", "output_size=100,57");
}

TEST_P(CompactIndices, MadeUpTapsAreAddedOrSkipped) {
  for (int round = 0; round < scaled(60); ++round) {
    const Problem problem = random_gradient(1000);
    SCOPED_TRACE(to_string(problem));
    const DType dtype = problem.dtype;
    const auto windows = oracle_taps(problem);
    const Shape forward = oracle_forward_shape(problem);
    const Values dy = random_values(random_, dtype, count_of(forward), Data::ties);
    const Values zeros(count_of(problem.shape));
    Expected expected{problem.shape, zeros, zeros, {}};
    Values taps;
    for (const std::vector<int64_t>& elements : windows) {
      const int64_t tap = one_in(random_, 8) ? kNoTap : draw(random_, 0, std::ssize(elements) - 1);
      if (tap != kNoTap && elements[tap] >= 0) expected.values[elements[tap]] += dy[taps.size()];
      taps.push_back(static_cast<double>(tap));
    }
    for (double& value : expected.values) value = round_to(dtype, value);

    const Trial trial = random_trial(random_);
    Arranger arranger(random_, problem.shape.size(), trial.placement);
    std::vector<TestTensor> inputs{{dtype, problem.shape},
                                   {dtype, forward, dy, arranger.next(size_of(dtype))},
                                   {DType::uint8, forward, taps, arranger.next(1)}};
    run_everywhere(problem, trial, inputs, {{dtype, problem.shape, arranger.next(size_of(dtype))}},
                   [&](std::vector<TestTensor>& results) {
                     EXPECT_TRUE(matches(dtype, results[0].values(), expected));
                   });
    ASSERT_FALSE(HasFailure());
  }
}

// The windows, and the widest bin, have 4 taps.
TEST_P(CompactIndices, ATapBeyondTheWindowIsReportedOrSkipped) {
  const Op op = *row_of(GetParam()).related.gradient;
  const Options options = is_adaptive() ? Options(AdaptiveOptions{"CW", {3}})
                                        : Options(PoolOptions{"CW", {4}, {2}, Padding::valid()});
  const Plan plan = Plan::create({op, {2, 8}, DType::float32, options}).value();
  const ConstTensorView like_x{.shape = {2, 8}};
  TestTensor dy(DType::float32, {2, 3}, Values{1, 2, 3, 4, 5, 6});
  for (const int bad : {4, 5, 128, 254}) {
    TestTensor taps(DType::uint8, {2, 3}, Values{1, 255, 1, 0, static_cast<double>(bad), 255});
    TestTensor dx(DType::float32, {2, 8});
    EXPECT_EQ(
        plan.run({like_x, dy, taps}, {dx}).detail(),
        "indices at [1, 1] must be in the range [0, 4) of the window's taps, or 255, but is " +
            std::to_string(bad));
    ASSERT_TRUE(plan.run({like_x, dy, taps}, {dx}, {.check = false}).ok());
    Values expected(16);
    expected[1] = 1;
    expected[is_adaptive() ? 6 : 5] = 3;
    expected[8] = 4;
    EXPECT_EQ(dx.values(), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Ops, CompactIndices,
                         ::testing::Values(Op::max_pool, Op::min_pool, Op::adaptive_max_pool),
                         name_of_tested_op);

TEST(CompactIndexCases, CountTapsOnPaddingInTheTensorsOwnOrder) {
  const Values x{1, 9, 3, 7, 5, 6};
  const PoolOptions options{.layout = "HW",
                            .window = {2, 3},
                            .strides = {2, 3},
                            .padding = Padding::per_axis({{1, 3}, {2, 1}}),
                            .compact_indices = true};
  for (const Arrangement& arrangement : {Arrangement{}, Arrangement{{1, 0}}}) {
    TestTensor tensor(DType::float32, {2, 3}, x, arrangement);
    const ValuesAndIndices found = max_pool_with_indices(tensor, options).value();
    EXPECT_EQ(found.indices.dtype(), DType::uint8);
    EXPECT_EQ(values_of(found.values), (Values{1, 9, 7, 6, -kInfinity, -kInfinity}));
    EXPECT_EQ(values_of(found.indices), (Values{5, 3, 2, 1, 255, 255}));
  }
}

TEST(CompactIndexCases, BoolHasThemToo) {
  Random random(1);
  for (const std::string op : {"max_pool", "min_pool"}) {
    check_against_oracle(problem_of(op + " shape=5,9,20 dtype=bool layout=HWC window=2 padding=2 "
                                         "return_indices=true compact_indices=true"),
                         random, {Data::ties});
  }
}

TEST(CompactIndexCases, AreRefusedWithTheCause) {
  const std::string plane = "shape=1,40,40 layout=CHW compact_indices=true ";
  const std::string too_many = " can number at most 255 taps in uint8 but the window has extents ";
  expect_invalid("max_pool", plane + "window=2", "compact_indices needs return_indices");
  expect_invalid("adaptive_max_pool", plane + "output_size=9",
                 "compact_indices needs return_indices");
  for (const char* op : {"avg_pool", "max_pool_grad", "max_pool_grad_grad"}) {
    expect_invalid(op, plane + "window=2", "compact_indices applies only to max_pool and min_pool");
  }
  expect_invalid("adaptive_max_pool_grad", plane + "output_size=9",
                 "compact_indices applies only to adaptive_max_pool");
  expect_invalid("min_pool", plane + "window=16 return_indices=true",
                 "compact_indices" + too_many + "[1, 16, 16]. Use int64 indices");
  expect_invalid("adaptive_max_pool", plane + "output_size=2,3 return_indices=true",
                 "compact_indices" + too_many + "[1, 20, 14]. Use int64 indices");
  expect_invalid(
      "max_pool", plane + "window=2147483647,2147483647,2147483647 return_indices=true",
      "compact_indices" + too_many + "[2147483647, 2147483647, 2147483647]. Use int64 indices");

  TestTensor dy(DType::float32, {1}, Values{1});
  TestTensor taps(DType::uint8, {1}, Values{0});
  EXPECT_EQ(max_pool_grad(Shape{256}, dy, taps, {"W", {256}}).status().detail(),
            "indices" + too_many + "[256]. Use int64 indices");
  EXPECT_EQ(max_unpool(dy, taps, {"W", {2}}).status().detail(),
            "indices must have dtype int32 or int64 but has dtype uint8");
  EXPECT_EQ(max_pool_grad(Shape{2}, dy, dy, {"W", {2}}).status().detail(),
            "indices must have dtype int32 or int64, or uint8 for compact indices, but has dtype "
            "float32");
}

// The window and the tap stride of each lowered axis, for row-major tensors or a transposed square.
std::vector<Shape> lowered_taps(const std::string& text, const WindowDesc& desc,
                                bool transposed = false) {
  const WindowGeometry geometry = window_geometry_of(problem_of("max_pool " + text)).value();
  StrideArray input = row_major_strides(geometry.input_shape());
  const StrideArray output = row_major_strides(geometry.output_shape());
  if (transposed) std::swap(input[0], input[1]);
  std::vector<Shape> axes;
  for (const LoweredAxis& axis : lower_axes(geometry, desc, {input, input, output, output}))
    axes.push_back({axis.axis.window, axis.tap_stride});
  return axes;
}

TEST(CompactIndexCases, LoweringMergesOnlyWhatKeepsTapNumbers) {
  using Lowered = std::vector<Shape>;
  for (const WindowDesc& desc : {WindowDesc{.kind = WindowKind::argmax, .compact = true},
                                 WindowDesc{.kind = WindowKind::indices_grad, .compact = true},
                                 WindowDesc{.kind = WindowKind::argmax_grad}}) {
    EXPECT_EQ(lowered_taps("shape=2,3,8,8 layout=NCHW window=2,3", desc),
              (Lowered{{1, 6}, {2, 3}, {3, 1}}));
    EXPECT_EQ(lowered_taps("shape=4,5,6 layout=HWC window=4,5,2", desc),
              (Lowered{{20, 2}, {2, 1}}));
    EXPECT_EQ(lowered_taps("shape=4,4 layout=HW window=4", desc, true), (Lowered{{4, 1}, {4, 4}}));
  }
  EXPECT_EQ(lowered_taps("shape=2,2,2,2 layout=CDHW window=2147483647 strides=1 padding=same",
                         {.kind = WindowKind::argmax})[0],
            (Shape{1, INT64_MAX}));
}

}  // namespace
}  // namespace poolkit::testing
