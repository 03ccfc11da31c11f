// CUDA's sample kernels: each against the CPU, where the oracle cannot go, and the choice among
// them.

#include <cmath>
#include <limits>
#include <string>

#include "core/geometry/sample_geometry.h"
#include "cuda/engines.h"
#include "ops/implementation.h"
#include "poolkit/ops.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

using Kernels = std::set<std::string_view>;

// Values are positive, so that each sum is its own magnitude. Returns the kernels that ran.
Kernels check_against_cpu(const std::string& text, const Values& boxes, Random& random) {
  Problem problem = problem_of(text);
  problem.other_shape = {std::ssize(boxes) / 4, 4};
  SCOPED_TRACE(to_string(problem) + " with " + ::testing::PrintToString(boxes));
  const Plan plan = Plan::create(problem).value();
  std::vector<TestTensor> inputs;
  for (const TensorDescription& input : plan.inputs()) {
    if (input.name == "boxes") {
      inputs.emplace_back(DType::float64, input.shape, boxes);
      continue;
    }
    const bool indices = input.name == "box_indices";
    Values values(count_of(input.shape));
    for (double& value : values) {
      value = static_cast<double>(indices ? draw(random, 0, problem.shape[0] - 1)
                                          : draw(random, 1, 250));
    }
    inputs.emplace_back(input.dtype, input.shape, values,
                        Arrangement{.lead = size_of(input.dtype)});
  }
  const DType dtype = plan.outputs()[0].dtype;
  const std::vector blank{TestTensor(dtype, plan.output_shape())};
  TestTensor on_cpu = blank[0];
  EXPECT_TRUE(plan.run(std::vector<ConstTensorView>(inputs.begin(), inputs.end()),
                       std::vector<TensorView>{on_cpu})
                  .ok());
  Expected expected{plan.output_shape(), on_cpu.values(), on_cpu.values(), {}};
  // The weights of a vast box underflow, and both sides round a half type.
  const double rounding = size_of(dtype) == 2 ? 1000 : 1;
  for (double& magnitude : expected.magnitudes) {
    magnitude = rounding * magnitude + (dtype == DType::float64 ? 1e-280 : 1e-25);
  }
  return run_cuda_kernels(problem, {}, inputs, blank, [&](std::vector<TestTensor>& results) {
    EXPECT_TRUE(matches(dtype, results[0].values(), expected));
  });
}

// Within the unit square times `scale`, and some flipped.
Values random_boxes(Random& random, int count, double scale) {
  Values boxes(4 * count);
  for (double& value : boxes) value = scale * static_cast<double>(draw(random, -50, 1050)) / 1000;
  return boxes;
}

TEST(CudaSample, EachKernelOnEachType) {
  Random random(1);
  for (const std::string dtype : {"f32", "f16", "bf16", "f64"}) {
    const std::string base = " shape=2,9,11,136 layout=NHWC dtype=" + dtype;
    Kernels all{"channels", "strided", "sample_general"};
    if (dtype == "f64") all.erase("channels");
    for (const std::string op : {"crop_and_resize", "crop_and_resize_grad_image"}) {
      EXPECT_EQ(check_against_cpu(op + base + " crop_size=3,4", random_boxes(random, 3, 1), random),
                all);
    }
    const Values boxes{0.3, 1.2, 10.1, 8.4, -2, 3, 4.5, 12};
    for (const std::string mode : {"avg", "max", "onnx_max"}) {
      const std::string options = (base + " output_size=2 aligned=true mode=").append(mode);
      EXPECT_EQ(check_against_cpu("roi_align" + options, boxes, random), all);
      EXPECT_EQ(check_against_cpu("roi_align_grad" + options, boxes, random),
                mode == "avg" ? all : Kernels{"sample_general"});
    }
  }
}

// More boxes than a block looks at in one round, on more pixels than it owns.
TEST(CudaSample, ManyBoxesOnManyTiles) {
  Random random(2);
  for (const std::string base : {" shape=3,2,19,45 layout=NCHW", " shape=2,13,21,16 layout=NHWC"}) {
    EXPECT_TRUE(check_against_cpu("crop_and_resize_grad_image crop_size=3" + base,
                                  random_boxes(random, 600, 1), random)
                    .contains("strided"));
    EXPECT_TRUE(check_against_cpu("roi_align_grad output_size=2 aligned=true" + base,
                                  random_boxes(random, 600, 20), random)
                    .contains("strided"));
  }
}

// The tables give each bin its room by a formula, which must hold for any box.
TEST(CudaSample, BoxesOfAnyMagnitude) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  Random random(3);
  for (int round = 0; round < scaled(400) && !HasFailure(); ++round) {
    const bool crops = one_in(random, 3);
    Values boxes(12);
    for (int i = 0; i < 12; ++i) {
      double& value = boxes[i];
      value = static_cast<double>(draw(random, -8, 80)) / pick(random, {8, 37}) / (crops ? 8 : 1);
      if (one_in(random, 5)) {
        value = pick(random, {-1, 1}) *
                pick(random, {1e-20, 3e9, 0x1p40, 0x1p42, 0x1p53, 1e30, kLargest});
      } else if (i % 4 >= 2 && one_in(random, 4)) {
        // A few units in the last place, across a pixel.
        const double pixel = std::round(value) + pick(random, {0.0, 0.5});
        boxes[i - 2] = pixel - static_cast<double>(draw(random, -3, 3)) * 0x1p-50;
        value = pixel + static_cast<double>(draw(random, -3, 3)) * 0x1p-50;
      }
    }
    const std::string size =
        std::to_string(pick(random, {1, 2, 3, 7, 20})) + "," + std::to_string(draw(random, 1, 5));
    std::string text = crops ? pick(random, {"crop_and_resize", "crop_and_resize_grad_image"})
                             : pick(random, {"roi_align", "roi_align_grad"});
    if (crops) {
      text += " crop_size=" + size + pick(random, {"", "", " method=nearest"});
    } else {
      // Among samples this close, rounding would choose the argmax.
      if (text == "roi_align") text += pick(random, {"", " mode=max", " mode=onnx_max"});
      text += " output_size=" + size + pick(random, {" aligned=true", " aligned=false"}) +
              " sampling_ratio=" + pick(random, {"0", "0", "0", "1", "2", "5", "2147483647"});
    }
    text += pick(random, {" shape=1,2,9,9 layout=NCHW", " shape=1,9,5,4 layout=NHWC"});
    EXPECT_TRUE(check_against_cpu(text + pick(random, {"", " dtype=f64"}), boxes, random)
                    .contains("strided"));
  }
}

// On dense tensors whose boxes are all bad, which dispatch cannot know.
std::string_view kernel_for(const std::string& text, SampleKind kind = SampleKind::forward) {
  const Problem problem = problem_of(text + " other_shape=2,4");
  const auto* crop = std::get_if<CropOptions>(&problem.options);
  const auto create = [&](const auto& options) {
    return SampleGeometry::create(problem.shape, problem.dtype, problem.other_shape, options)
        .value();
  };
  const SampleGeometry geometry =
      crop != nullptr ? create(*crop) : create(std::get<RoiAlignOptions>(problem.options));
  std::vector<Tensor> memory;
  const auto dense = [&](Tensor tensor) {
    Tensor& kept = memory.emplace_back(std::move(tensor));
    return StridedData{kept.data<std::byte>(), kept.dtype(), row_major_strides(kept.shape())};
  };
  const auto blank = [&](DType dtype, const Shape& shape) {
    return dense(Tensor::allocate(dtype, shape, Device::cuda()).value());
  };
  TestTensor indices(DType::int32, {2}, {-1});
  const cuda::SampleTensors tensors{
      blank(problem.dtype, problem.shape), blank(geometry.output_dtype(), geometry.output_shape()),
      blank(DType::float32, problem.other_shape),
      dense(Tensor::copy_of(indices, Device::cuda()).value()),
      kind == SampleKind::forward ? StridedData() : blank(problem.dtype, problem.shape)};
  std::string_view kernel;
  const Status status = cuda::use_stream(0, nullptr, [&](cuda::Context& context) {
    const Status queued = cuda::sample(context, geometry, kind, tensors);
    kernel = context.kernel;
    return queued.ok() ? cuda::synchronize(context) : queued;
  });
  EXPECT_TRUE(status.ok()) << status.message();
  return kernel;
}

TEST(CudaSample, Dispatch) {
  const std::string head = "roi_align output_size=7 aligned=true spatial_scale=0.25";
  for (const SampleKind kind : {SampleKind::forward, SampleKind::image_grad}) {
    EXPECT_EQ(kernel_for(head + " shape=1,256,25,38 layout=NCHW", kind), "strided");
    EXPECT_EQ(kernel_for(head + " shape=1,25,38,256 layout=NHWC", kind), "channels");
    EXPECT_EQ(kernel_for(head + " shape=1,25,38,256 layout=NHWC dtype=f16 sampling_ratio=2", kind),
              "channels");
  }
  const std::string picture = "crop_and_resize crop_size=224 shape=1,720,1280,3 layout=NHWC";
  EXPECT_EQ(kernel_for(picture + " dtype=uint8"), "strided");
  EXPECT_EQ(kernel_for(picture + " dtype=int16"), "sample_general");
  EXPECT_EQ(kernel_for("roi_align output_size=1,1025 aligned=true shape=1,4,4 layout=NHW"),
            "sample_general");
}

TEST(CudaSample, TheFirstOfManyBadBoxesIsNamed) {
  Values numbers(1000);
  numbers[999] = 5;
  numbers[701] = -4;
  numbers[700] = 3;
  TestTensor x(DType::float32, {1, 2, 2}, {1});
  TestTensor boxes(DType::float16, {1000, 4}, {0});
  TestTensor indices(DType::int32, {1000}, numbers, {.ragged = true});
  EXPECT_EQ(crop_and_resize(DeviceCopy(x), DeviceCopy(boxes), DeviceCopy(indices), {"NHW", {1}})
                .status()
                .message(),
            "crop_and_resize: box_indices at [700] must be in the range [0, 1) but is 3");
}

}  // namespace
}  // namespace poolkit::testing
