// The forward window kernels on the shapes that they are for. The random geometry of tests/cpu
// reaches them all too, but seldom with many tiles or whole packs of lanes.

#include <string>
#include <tuple>

#include "cuda/window/dispatch.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

TEST(CudaWindowDispatch, LayersOfRealNetworksGetTheirKernels) {
  for (const auto& [text, kernel] : std::initializer_list<std::pair<const char*, const char*>>{
           {"max_pool shape=64,64,112,112 layout=NCHW window=3 strides=2 padding=1",
            "sliding_rows"},
           {"max_pool shape=64,112,112,64 layout=NHWC window=3 strides=2 padding=1", "strips"},
           {"max_pool shape=64,112,112,128 layout=NHWC window=2", "unpadded"},
           {"max_pool shape=999,256,14,14 layout=NCHW window=2", "sliding_rows"},
           {"max_pool shape=8,1080,1920,3 dtype=uint8 layout=NHWC window=2", "sliding_rows"},
           {"max_pool shape=8,32,64,64,64 layout=NCDHW window=2", "unpadded"},
           {"max_pool shape=64,80,16000 layout=NCW window=3", "unpadded"},
           {"avg_pool shape=64,288,35,35 layout=NCHW window=3 strides=1 padding=1", "sliding_rows"},
           {"avg_pool shape=256,2048,7,7 layout=NCHW window=7", "staged"},
           {"avg_pool shape=256,2048,8,8 layout=NCHW window=8", "direct"},
           {"avg_pool shape=256,7,7,2048 layout=NHWC window=7", "unpadded"},
           {"adaptive_avg_pool shape=8,2048,65,65 layout=NCHW output_size=6", "direct"},
           {"max_pool shape=64,20,20,256 layout=NHWC window=5 strides=1 padding=2",
            "separable_tiles"},
           {"avg_pool shape=64,1,352,352 layout=NCHW window=31 strides=1 padding=15",
            "separable_tiles"},
           {"avg_pool shape=256,321,360 layout=NCW window=25 strides=1", "separable_tiles"},
           {"max_pool shape=4,100000 layout=CW window=2049 strides=1", "axiswise"},
           {"global_avg_pool shape=4096,4096,3 layout=HWC", "axiswise"},
           {"max_pool shape=256,256,256 layout=DHW window=2147483647 strides=1 padding=same",
            "axiswise"},
       }) {
    EXPECT_EQ(window_kernel_for(text), kernel) << text;
  }
}

class CudaWindows : public ::testing::Test {
 protected:
  // With each reduction that the tuned kernels have.
  void expect_right(std::string_view kernel, const std::string& geometry) {
    for (const char* variant :
         {"max_pool", "min_pool dtype=float16", "max_pool dtype=bfloat16", "min_pool dtype=int8",
          "avg_pool", "avg_pool dtype=float16 count_include_pad=true",
          "avg_pool dtype=bfloat16 divisor=-3", "max_pool return_indices=true",
          "min_pool dtype=bfloat16 return_indices=true",
          "max_pool dtype=float16 return_indices=true compact_indices=true"}) {
      if (HasFailure()) return;
      const Problem problem = problem_of(std::string(variant) + " " + geometry);
      if (Plan::create(problem).status().argument() == "compact_indices") continue;
      const bool indices = std::get<PoolOptions>(problem.options).return_indices;
      const Trial trial{.data = pick(random_, {Data::smooth, Data::hostile, Data::lowest}),
                        .tile_extent = pick<int64_t>(random_, {0, 0, 5}),
                        .only_cuda = true};
      const bool has_indices = kernel != "separable_tiles" &&
                               !(kernel == "sliding_rows" && geometry.starts_with("window=5"));
      EXPECT_EQ(check_against_oracle(problem, random_, trial).contains(kernel),
                !indices || has_indices)
          << to_string(problem);
    }
  }

  Random random_{1};
};

TEST_F(CudaWindows, Strips) {
  for (const char* strides : {"1", "2"}) {
    for (const char* rest : {"shape=2,17,5,16 padding=1", "shape=1,3,4,256",
                             "shape=1,9,4,48 padding=2:0,0:2", "shape=1,10,6,32 ceil_mode=true",
                             "shape=2,1,1,16 padding=2", "shape=1,7,2,16 padding=2"}) {
      expect_right("strips", std::string("layout=NHWC window=3 strides=") + strides + " " + rest);
    }
  }
}

TEST_F(CudaWindows, SlidingRows) {
  for (const char* window :
       {"window=2 ", "window=3 strides=2 ", "window=3 strides=1 ", "window=5 strides=1 "}) {
    for (const char* rest : {"layout=CHW shape=70,7,7 padding=1", "layout=CHW shape=2,83,61",
                             "layout=HWC shape=59,31,3 padding=1:0,0:1 ceil_mode=true",
                             "layout=CHW shape=3,3,3 padding=same"}) {
      expect_right("sliding_rows", std::string(window) + rest);
    }
  }
}

// Rows that are whole words, and rows that start at every offset in one.
TEST_F(CudaWindows, SlidingRowsOfBytes) {
  for (const char* window :
       {"window=2", "window=3 strides=2", "window=3 strides=1", "window=5 strides=1"}) {
    for (const int channels : {1, 2, 3, 4}) {
      for (const char* rest : {"24,%d padding=same", "13,%d padding=1", "3,%d padding=same"}) {
        std::string shape = rest;
        shape.replace(shape.find('%'), 2, std::to_string(channels));
        const Problem problem =
            problem_of(pick<std::string>(random_, {"max_pool", "min_pool"}) +
                       " dtype=" + pick<std::string>(random_, {"uint8", "int8", "bool"}) + " " +
                       window + " layout=NHWC shape=2,11," + shape);
        const Trial trial{.data = pick(random_, {Data::smooth, Data::lowest}),
                          .tile_extent = pick<int64_t>(random_, {0, 5}),
                          .only_cuda = true};
        EXPECT_TRUE(check_against_oracle(problem, random_, trial).contains("sliding_rows"))
            << to_string(problem);
      }
    }
  }
}

// A half's key leaves 16 bits for its index. Each pair lies on both sides of what those can hold.
TEST_F(CudaWindows, IndicesOfHalvesMayLieFarApartInAWindow) {
  for (const auto& [geometry, last, kernel] :
       std::initializer_list<std::tuple<std::string, int64_t, std::string_view>>{
           {"shape=2,65535 window=1,65535", 65534, "direct"},
           {"shape=2,65536 window=1,65536", 65535, "direct"},
           {"shape=2,65533 window=2 strides=2,65533", 65534, "unpadded"},
           {"shape=2,65534 window=2 strides=2,65534", 65535, "direct"}}) {
    const Problem problem =
        problem_of("max_pool dtype=float16 layout=HW return_indices=true " + geometry);
    const Shape shape = Plan::create(problem)->output_shape();
    Values x(count_of(problem.shape), -kInfinity);
    x[last] = 1;
    std::vector<TestTensor> inputs{{DType::float16, problem.shape, x}};
    const auto ran = run_cuda_kernels(
        problem, {}, inputs, {{DType::float16, shape}, {DType::int64, shape}},
        [&](auto& results) { EXPECT_EQ(results[1].values()[0], last) << geometry; });
    EXPECT_TRUE(ran.contains(kernel)) << geometry;
  }
}

// Any bits: NaNs of both signs with any payload, subnormal numbers and both zeros.
TEST_F(CudaWindows, KeysOrderAllHalvesAsTheCpuDoes) {
  for (const char* variant : {"max_pool dtype=float16", "min_pool dtype=float16",
                              "max_pool dtype=bfloat16", "min_pool dtype=bfloat16"}) {
    const Problem problem =
        problem_of(std::string(variant) + " shape=600,8 layout=WC window=3 return_indices=true");
    std::vector<TestTensor> inputs{{problem.dtype, problem.shape}};
    for (std::byte& byte : inputs[0].bytes()) {
      byte = static_cast<std::byte>(
          pick<int64_t>(random_, {0, 0, 0x80, 0x7F, 0xFF, 1, draw(random_, 0, 255)}));
    }
    std::vector<TestTensor> expected{{problem.dtype, {200, 8}}, {DType::int64, {200, 8}}};
    const std::vector<TestTensor> blanks = expected;
    ASSERT_TRUE(Plan::create(problem)->run({inputs[0]}, {expected[0], expected[1]}).ok());
    run_cuda_kernels(problem, {}, inputs, blanks, [&](auto& results) {
      EXPECT_TRUE(matches(problem.dtype, results[0].values(),
                          {{}, expected[0].values(), Values(1600), {}}));
      EXPECT_EQ(results[1].values(), expected[1].values()) << variant;
    });
  }
}

TEST_F(CudaWindows, Unpadded) {
  for (const char* geometry :
       {"layout=NHWC shape=2,9,10,32 window=2", "layout=CW shape=3,1501 window=3",
        "layout=CDHW shape=2,7,10,12 window=2", "layout=HWC shape=9,9,5 window=7,3 strides=1,2",
        "layout=HWC shape=12,11,16 window=2,3 strides=3,1 dilation=3,2",
        "layout=NHWC shape=3,8,8,16 window=8"}) {
    expect_right("unpadded", geometry);
  }
}

TEST_F(CudaWindows, Staged) {
  for (const char* window :
       {"window=2", "window=3 strides=2 padding=1", "window=3 strides=1 padding=1",
        "window=2,3 strides=2,1 padding=4 dilation=2,1"}) {
    for (const char* planes :
         {"layout=CHW shape=70,7,7", "layout=CHW shape=2,83,61", "layout=HWC shape=59,31,3"}) {
      expect_right("staged", std::string(window) + " " + planes);
    }
  }
  expect_right("staged", "layout=CW shape=2,9001 window=3 padding=4");
  expect_right("staged", "layout=CDHW shape=2,21,10,12 window=2");
}

TEST_F(CudaWindows, SeparableTiles) {
  for (const char* geometry :
       {"layout=CHW shape=3,20,20 window=5 padding=2",
        "layout=HWC shape=12,11,19 window=9 padding=4",
        "layout=HWC shape=13,21,80 window=9 padding=4", "layout=WC shape=70,32 window=5",
        "layout=HW shape=45,150 window=3,13 padding=same", "layout=CW shape=11,200 window=25",
        "layout=W shape=5000 window=6 padding=9", "layout=CHW shape=520,3,3 window=4 padding=3"}) {
    expect_right("separable_tiles", std::string("strides=1 ") + geometry);
  }
}

TEST_F(CudaWindows, DirectWithManyThreadsToAWindow) {
  for (const char* geometry :
       {"layout=CHW shape=5,40,50 window=40,50", "layout=HWC shape=18,17,48 window=18,17",
        "layout=HWC shape=30,30,5 window=15 padding=3",
        "layout=DHWC shape=6,9,8,16 window=5 strides=3"}) {
    expect_right("direct", geometry);
  }
}

TEST(CudaBools, AMinimumIsOneForAnyTrueByte) {
  const Problem problem =
      problem_of("min_pool shape=8,8,16 dtype=bool layout=HWC window=3 strides=1");
  std::vector<TestTensor> inputs{{DType::boolean, problem.shape, Arrangement{.lead = 1}}};
  std::ranges::fill(inputs[0].bytes(), std::byte{2});
  run_cuda_kernels(problem, {}, inputs, {{DType::boolean, {6, 6, 16}}}, [](auto& results) {
    EXPECT_EQ(results[0].bytes(), std::vector(6 * 6 * 16, std::byte{1}));
  });
}

// Equal terms round the same way every time, which is the worst case for a running sum. The windows
// lie on both sides of the longest that each kernel adds up in float32.
TEST(CudaLongSums, StayWithinTheirBound) {
  const double term = round_to(DType::float32, 0.1);
  for (const char* text :
       {"shape=400,159 layout=CW window=159", "shape=3,300 layout=CW window=157 strides=1",
        "shape=90,90 layout=HW window=79 strides=1", "shape=38000 layout=W window=38000",
        "shape=300000 layout=W window=300000", "shape=200,200,4 layout=HWC window=200",
        "shape=60,60,60 layout=DHW window=60,60,59 strides=1"}) {
    SCOPED_TRACE(text);
    const Problem problem = problem_of(std::string("avg_pool ") + text);
    std::vector<TestTensor> inputs{{DType::float32, problem.shape, Values{term}}};
    const std::vector<TestTensor> outputs{{DType::float32, Plan::create(problem)->output_shape()}};
    run_cuda_kernels(problem, {}, inputs, outputs, [&](std::vector<TestTensor>& results) {
      for (const double mean : results[0].values()) ASSERT_NEAR(mean, term, 1e-5 * term);
    });
  }
}

// Multiplying by the reciprocal would miss at 41, 47 and 55 elements.
TEST(CudaLongSums, TheMeanOfOnesIsOne) {
  for (int elements = 1; elements <= 100; ++elements) {
    const Problem problem{
        Op::avg_pool, {2, 101}, DType::float32, PoolOptions{"CW", {elements}, {1}}};
    std::vector<TestTensor> inputs{{DType::float32, problem.shape, Values{1}}};
    run_cuda_kernels(problem, {}, inputs, {{DType::float32, {2, 102 - elements}}},
                     [&](auto& results) {
                       EXPECT_EQ(results[0].values(), Values(2 * (102 - elements), 1)) << elements;
                     });
  }
}

}  // namespace
}  // namespace poolkit::testing
