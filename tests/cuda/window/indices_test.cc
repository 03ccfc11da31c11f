// The backward window kernels on indices that no forward pass would give.

#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "core/types.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

class CudaMadeUpIndices : public ::testing::Test {
 protected:
  // For a layout that is one of CHW, HWC and their like. Returns the kernels that ran.
  std::set<std::string_view> check(const Problem& problem, const Values& dy, const Values& indices,
                                   int64_t tile_extent, bool checks = true) {
    SCOPED_TRACE(to_string(problem));
    const Shape forward = oracle_forward_shape(problem);
    const bool channels_last = std::get<PoolOptions>(problem.options).layout.back() == 'C';
    const int64_t channels = channels_last ? forward.back() : forward.front();
    const int64_t elements = count_of(problem.shape) / channels;
    const int64_t windows = count_of(forward) / channels;
    Expected expected{problem.shape, Values(elements * channels), Values(elements * channels), {}};
    for (int64_t i = 0; i < count_of(forward); ++i) {
      const auto index = static_cast<int64_t>(indices[i]);
      if (index < 0 || index >= elements) continue;
      const int64_t at =
          channels_last ? index * channels + i % channels : i / windows * elements + index;
      expected.values[at] += dy[i];
      if (is_floating(problem.dtype)) expected.magnitudes[at] += std::abs(dy[i]);
    }
    const DType dtype = problem.dtype;
    for (double& value : expected.values)
      value = is_floating(dtype) ? value : round_to(dtype, value);
    const DType type = checks ? pick(random_, {DType::int32, DType::int64}) : DType::int64;
    std::vector<TestTensor> inputs{{dtype, problem.shape},
                                   {dtype, forward, dy, {.lead = size_of(dtype)}},
                                   {type, forward, indices}};
    return run_cuda_kernels(
        problem, {.tile_extent = tile_extent}, inputs, {{dtype, problem.shape}},
        [&](auto& results) { EXPECT_TRUE(matches(dtype, results[0].values(), expected)); },
        {.check = checks});
  }

  static Values true_indices(Problem problem, const Values& x) {
    problem.op = Op::max_pool;
    return oracle_pool(problem, x, {}).indices;
  }

  Values draw_values(const Problem& problem, const Shape& shape, Data data = Data::smooth) {
    return random_values(random_, problem.dtype, count_of(shape), data);
  }

  Random random_{2};
};

struct Case {
  const char* geometry;
  const char* kernel;
  int64_t elements;
};

constexpr std::array kCases{
    Case{"layout=CHW shape=3,9,8 window=3 strides=2 padding=1", "argmax_tiles", 72},
    Case{"layout=HWC shape=6,7,8 window=2", "argmax_tiles", 42},
    Case{"layout=CDHW shape=2,3,4,5 window=1,3,3 strides=1", "argmax_tiles", 60},
    Case{"layout=CHW shape=3,9,8 window=3,2 strides=2,1 padding=1", "coloured_scatter", 72},
    Case{"layout=DHWC shape=4,6,4,8 window=2", "disjoint", 96},
    Case{"layout=DHWC shape=4,5,4,8 window=2 padding=3", "gather_grad", 80},
    Case{"layout=CHW shape=5,6,9 window=2,1 dilation=2", "gather_grad", 54},
    Case{"layout=CHW shape=5,3,9 window=1,9", "gather_grad", 27},
    Case{"layout=HWC shape=4,5,8 window=4,5", "global_fill", 20},
    Case{"layout=CW shape=2,1200 window=5 strides=3", "atomic_scatter", 1200},
};

Problem problem_for(const Case& example, std::string_view dtype) {
  return problem_of("max_pool_grad dtype=" + std::string(dtype) + " " + example.geometry);
}

TEST_F(CudaMadeUpIndices, MayNameAnyElementOfThePlane) {
  for (const Case& example : kCases) {
    for (const std::string_view dtype : {"float32", "float16", "float64", "int8", "int64"}) {
      const Problem problem = problem_for(example, dtype);
      const Shape forward = oracle_forward_shape(problem);
      Values indices(count_of(forward));
      const int64_t last = pick<int64_t>(random_, {2, example.elements - 1});
      for (double& index : indices) index = static_cast<double>(draw(random_, -1, last));
      const auto ran = check(problem, draw_values(problem, forward, Data::hostile), indices,
                             pick<int64_t>(random_, {0, 2}));
      EXPECT_TRUE(ran.contains(dtype.ends_with("32") ? example.kernel : "atomic_scatter"));
    }
  }
}

TEST_F(CudaMadeUpIndices, ASingleOneOutsideItsWindowIsFound) {
  for (const Case& example : kCases) {
    const Problem problem = problem_for(example, "float32");
    const Values dy = draw_values(problem, oracle_forward_shape(problem));
    const Values honest = true_indices(problem, draw_values(problem, problem.shape));
    for (int round = 0; round < 12 && !HasFailure(); ++round) {
      Values indices = honest;
      double& index = indices[draw(random_, 0, std::ssize(indices) - 1)];
      const int64_t near = static_cast<int64_t>(index) + draw(random_, -3, 3) + example.elements;
      index = static_cast<double>(round % 2 == 0 ? near % example.elements
                                                 : draw(random_, 0, example.elements - 1));
      check(problem, dy, indices, 0);
    }
  }
}

TEST_F(CudaMadeUpIndices, ThoseOutOfRangeAreSkippedOrReported) {
  for (const Case& example : kCases) {
    const Problem problem = problem_for(example, "bfloat16");
    const Shape forward = oracle_forward_shape(problem);
    Values indices = true_indices(problem, draw_values(problem, problem.shape));
    for (size_t i = 0; i < indices.size(); i += 2) {
      // Some of these look right in their low 32 bits.
      indices[i] = pick(random_, {static_cast<double>(example.elements), -2.0, indices[i] + 0x1p33,
                                  indices[i] - 0x1p32, -0x1p63});
    }
    const Values dy = draw_values(problem, forward);
    EXPECT_TRUE(check(problem, dy, indices, 0, false).contains(example.kernel));

    std::vector<TestTensor> inputs{{problem.dtype, problem.shape},
                                   {problem.dtype, forward, dy},
                                   {DType::int64, forward, indices}};
    std::vector<TestTensor> outputs{{problem.dtype, problem.shape}};
    const Status status = run_on_cuda(Plan::create(problem).value(), inputs, outputs);
    EXPECT_EQ(status.code(), StatusCode::invalid_argument);
    EXPECT_EQ(status.argument(), "indices");
  }
}

TEST_F(CudaMadeUpIndices, CompactOnesBeyondTheWindowAreReportedAsOnTheCpu) {
  for (const Case& example : kCases) {
    const Problem problem = problem_for(example, "float32");
    const Shape forward = oracle_forward_shape(problem);
    Values taps(count_of(forward));
    for (double& tap : taps) tap = pick(random_, {0, 1, 255, 255, 20, 64, 254});
    taps.back() = 200;
    std::vector<TestTensor> inputs{
        {problem.dtype, problem.shape},
        {problem.dtype, forward, draw_values(problem, forward, Data::ties)},
        {DType::uint8, forward, taps}};
    std::vector<TestTensor> outputs{{problem.dtype, problem.shape}};
    const Plan plan = Plan::create(problem).value();
    EXPECT_NE(message_everywhere(plan, inputs, outputs).find("of the window's taps"),
              std::string::npos);

    TestTensor skipped = outputs[0];
    ASSERT_TRUE(plan.run({inputs[0], inputs[1], inputs[2]}, {skipped}, {.check = false}).ok());
    const auto ran = run_cuda_kernels(
        problem, {}, inputs, outputs,
        [&](auto& results) { EXPECT_EQ(results[0].values(), skipped.values()); }, {.check = false});
    EXPECT_TRUE(ran.contains(example.kernel)) << example.geometry;
  }
}

TEST_F(CudaMadeUpIndices, TermsOfAnySizeAddUp) {
  const Problem problem = problem_of("max_pool_grad dtype=float64 layout=CW shape=1,14 window=1");
  check(problem,
        {5e-324, 1e-320, -1e-310, 1.7e308, -1e308, 1e-300, kInfinity, 1, kInfinity, -kInfinity,
         -kInfinity, NAN, -3, 3},
        {1, 1, 1, 0, 0, 0, 2, 2, 3, 3, 4, 5, 6, 6}, 0);
}

}  // namespace
}  // namespace poolkit::testing
