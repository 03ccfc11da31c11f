// The backward window kernels on the shapes that they are for.

#include <cmath>
#include <string>

#include "cuda/window/dispatch.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

TEST(CudaWindowGradDispatch, LayersOfRealNetworksGetTheirKernels) {
  struct Layer {
    std::string geometry;
    const char* from_x;
    const char* from_indices;
    const char* average;
  };
  for (const Layer& layer : std::initializer_list<Layer>{
           {"shape=64,64,112,112 layout=NCHW window=3 strides=2 padding=1", "coloured_scatter",
            "coloured_scatter", "coloured_scatter"},
           {"shape=64,112,112,128 dtype=float16 layout=NHWC window=2", "disjoint", "disjoint",
            "disjoint"},
           {"shape=64,35,35,288 layout=NHWC window=3 strides=1 padding=1", "argmax_tiles",
            "argmax_tiles", "avg_grad_strips"},
           {"shape=8,64,16,56,56 layout=NCDHW window=1,2,2", "coloured_scatter", "argmax_tiles",
            "coloured_scatter"},
           {"shape=256,2048,7,7 layout=NCHW window=7", "recompute_argmax", "global_fill",
            "global_fill"},
           {"shape=256,7,7,2048 layout=NHWC window=7", "disjoint", "global_fill", "global_fill"},
           {"shape=8,32,64,64,64 layout=NCDHW window=2", "disjoint", "disjoint", "disjoint"},
           {"shape=64,80,16000 layout=NCW window=3", "recompute_argmax", "gather_grad",
            "gather_grad"},
           {"shape=64,512,20,20 layout=NCHW window=13 strides=1 padding=6", "recompute_argmax",
            "atomic_scatter", "general_avg_grad"},
           {"shape=256,256,256 layout=DHW window=2147483647 strides=1 padding=same",
            "recompute_argmax", "atomic_scatter", "general_avg_grad"},
           {"shape=2,2 layout=HW window=3", "zeros", "zeros", "zeros"},
       }) {
    SCOPED_TRACE(layer.geometry);
    EXPECT_EQ(window_kernel_for("max_pool_grad " + layer.geometry), layer.from_x);
    EXPECT_EQ(window_kernel_for("max_pool_grad " + layer.geometry, true), layer.from_indices);
    EXPECT_EQ(window_kernel_for("avg_pool_grad " + layer.geometry), layer.average);
  }
}

class CudaWindowGrads : public ::testing::Test {
 protected:
  void expect_right(std::string_view kernel, std::initializer_list<const char*> variants,
                    const std::string& geometry) {
    for (const char* variant : variants) {
      if (HasFailure()) return;
      const Problem problem = problem_of(std::string(variant) + " " + geometry);
      const bool has_few_taps = window_geometry_of(problem)->tap_count() <= kMaxCompactTaps;
      const Trial trial{.data = pick(random_, {Data::smooth, Data::hostile, Data::lowest}),
                        .tile_extent = pick<int64_t>(random_, {0, 0, 5}),
                        .only_cuda = true,
                        .compact_indices = has_few_taps && one_in(random_, 2)};
      EXPECT_TRUE(check_against_oracle(problem, random_, trial).contains(kernel))
          << to_string(problem);
    }
  }

  void expect_right_argmax(std::string_view kernel, const std::string& geometry) {
    expect_right(kernel,
                 {"max_pool_grad", "min_pool_grad dtype=float16", "max_pool_grad dtype=bfloat16"},
                 geometry);
  }

  void expect_right_averages(std::string_view kernel, const std::string& geometry) {
    expect_right(kernel,
                 {"avg_pool_grad", "avg_pool_grad dtype=float16 count_include_pad=true",
                  "avg_pool_grad dtype=bfloat16 divisor=-3"},
                 geometry);
  }

  Random random_{1};
};

TEST_F(CudaWindowGrads, CommonSquares) {
  for (const char* window : {"window=2 ", "window=3 strides=2 ", "window=3 strides=1 "}) {
    for (const char* rest :
         {"layout=NHWC shape=2,19,21,16 padding=1", "layout=HWC shape=5,6,136 ceil_mode=true",
          "layout=CHW shape=40,7,7 padding=1:0,0:1", "layout=HW shape=23,401 padding=1",
          "layout=HWC shape=12,9,3", "layout=HWC shape=6,5,51 padding=same"}) {
      expect_right_argmax("argmax_tiles", std::string(window) + rest);
      expect_right_averages("avg_grad_strips", std::string(window) + rest);
    }
  }
  for (const char* geometry : {"layout=HWC shape=2,1,16 window=3 strides=1 padding=2",
                               "layout=CHW shape=3,8,9 window=3 strides=2 padding=2:0,2:1",
                               "layout=CDHW shape=2,3,6,7 window=1,2,2"}) {
    expect_right_argmax("argmax_tiles", geometry);
    expect_right_averages("avg_grad_strips", geometry);
  }
}

TEST_F(CudaWindowGrads, DisjointWindows) {
  for (const char* geometry :
       {"layout=NHWC shape=2,10,12,16 window=2", "layout=CDHW shape=3,4,6,10 window=2",
        "layout=WC shape=300,5 window=3", "layout=HWC shape=8,9,8 window=8,3"}) {
    expect_right_argmax("disjoint", geometry);
    expect_right_averages("disjoint", geometry);
  }
}

TEST_F(CudaWindowGrads, DensePlanes) {
  for (const char* planes :
       {"layout=CHW shape=40,7,7 ", "layout=CHW shape=2,61,83 ", "layout=HWC shape=31,29,3 "}) {
    for (const char* window :
         {"window=2 ceil_mode=true", "window=3 strides=2 padding=1", "window=5 strides=1 padding=2",
          "window=2,4 strides=3,1 padding=1:0,0:3"}) {
      expect_right_argmax("coloured_scatter", std::string(planes) + window);
      expect_right_averages("coloured_scatter", std::string(planes) + window);
    }
    for (const char* padding : {"0", "1", "2:0,1:2"}) {
      expect_right_averages("avg_grad_sliding_rows",
                            std::string(planes) + "window=3 strides=1 padding=" + padding);
    }
  }
  expect_right_argmax("coloured_scatter", "layout=CW shape=7,1000 window=3");
}

TEST_F(CudaWindowGrads, GlobalWindows) {
  for (const char* geometry :
       {"layout=NCHW shape=3,31,7,7 window=7", "layout=NHWC shape=3,7,7,48 window=7",
        "layout=CW shape=9,8 window=8", "layout=CW shape=300,3 window=3",
        "layout=WC shape=700,3 window=700", "layout=W shape=2500 window=2500"}) {
    expect_right_argmax("global_fill", geometry);
    expect_right_averages("global_fill", geometry);
  }
}

TEST_F(CudaWindowGrads, AnyWindowOnThreeAxes) {
  for (const char* geometry :
       {"layout=CDHW shape=5,6,7,8 window=2", "layout=DHWC shape=5,4,6,16 window=3 strides=2",
        "layout=CW shape=7,300 window=3 padding=4",
        "layout=HWC shape=11,12,8 window=3,2 strides=2,1 dilation=2,3 padding=3"}) {
    expect_right_argmax("gather_grad", geometry);
    expect_right_averages("gather_grad", geometry);
    expect_right("gather_grad", {"max_pool_grad dtype=float64", "avg_pool_grad dtype=float64"},
                 geometry);
  }
  for (const char* geometry :
       {"layout=HWC shape=13,10,16 output_size=6,7", "layout=CHW shape=6,5,17 output_size=12,4"}) {
    expect_right("gather_grad", {"adaptive_max_pool_grad", "adaptive_avg_pool_grad dtype=float16"},
                 geometry);
  }
}

// Every window has the same argmax, or shares the elements in the middle.
TEST_F(CudaWindowGrads, LongSumsKeepTheirBound) {
  constexpr int64_t kElements = 30'000;
  const std::string geometry = " shape=30000 layout=W window=2147483647 strides=1 padding=same";
  const double term = round_to(DType::float32, 0.1);
  const std::vector<TestTensor> outputs{{DType::float32, {kElements}}};
  const TestTensor dy(DType::float32, {kElements}, Values(kElements, term));
  const auto expect = [&](const std::string& op, std::vector<TestTensor> inputs, const Values& dx) {
    run_cuda_kernels(problem_of(op + geometry), {}, inputs, outputs, [&](auto& results) {
      EXPECT_TRUE(matches(DType::float32, results[0].values(), {{}, dx, dx, {}})) << op;
    });
  };
  expect("avg_pool_grad", {dy}, Values(kElements, term));
  expect("lp_pool_grad p=2", {dy, dy}, Values(kElements, term * std::sqrt(kElements)));
  Values dx(kElements);
  dx[0] = term * kElements;
  expect("max_pool_grad", {dy, dy}, dx);
}

// Where lp_test.cc has one window over an element, these have two of very different norms.
TEST_F(CudaWindowGrads, LpWindowsOfAnyScaleMeetOnAnElement) {
  const auto expect = [](const std::string& p, const Values& x, const Values& dy,
                         const Values& dx) {
    std::vector<TestTensor> inputs{{DType::float64, {3}, x}, {DType::float64, {2}, dy}};
    Values magnitudes;
    for (const double value : dx) magnitudes.push_back(10 * std::abs(value));
    const auto ran = run_cuda_kernels(
        problem_of("lp_pool_grad shape=3 dtype=float64 layout=W window=2 strides=1 p=" + p), {},
        inputs, {{DType::float64, {3}}}, [&](auto& results) {
          EXPECT_TRUE(matches(DType::float64, results[0].values(), {{}, dx, magnitudes, {}})) << p;
        });
    EXPECT_TRUE(ran.contains("general_lp_grad"));
  };
  expect("2", {3e-300, -4e-300, 1e300}, {5, 7}, {3, -4, 7});
  expect("2", {0, 1e-100, 1e100}, {1, 1e200}, {0, 2, 1e200});
  expect("2", {1.2e308, 1.6e308, 0}, {5, 0}, {3, 4, 0});
  expect("0.5", {1e-300, 1e-300, 1e300}, {1, 0}, {2, 2, 0});
  expect("0.5", {1e-300, 1e-300, 1e300}, {1, 1e-300}, {2, 3, 1e-300});
  expect("1000", {1e-300, 1e-300, 1e300}, {2, 3}, {std::exp2(0.001), std::exp2(0.001), 3});
  expect("1e308", {-5, 5, 4}, {2, 3}, {-1, 4, 0});
  expect("3", {kInfinity, 2, 0}, {0, 1}, {NAN, NAN, 0});
}

}  // namespace
}  // namespace poolkit::testing
