// What the permute engine picks for the layers of real networks.

#include "cuda/engines.h"
#include "support/bits.h"
#include "support/on_cuda.h"

namespace poolkit::testing {
namespace {

// Runs a rearrangement on dense tensors against the oracle, and says which kernel dispatch picks.
std::string_view kernel_for(const Problem& problem) {
  Random random(1);
  check_against_oracle(problem, random, {.only_cuda = true});
  const auto& options = std::get<BlockOptions>(problem.options);
  const auto create = problem.op == Op::depth_to_space ? PermuteGeometry::depth_to_space
                                                       : PermuteGeometry::space_to_depth;
  const PermuteGeometry geometry =
      create(problem.shape, problem.dtype, *BlockLayout::parse(options.layout), options.block,
             options.mode)
          .value();
  Tensor x = Tensor::allocate(problem.dtype, geometry.input_shape(), Device::cuda()).value();
  Tensor y = Tensor::allocate(problem.dtype, geometry.output_shape(), Device::cuda()).value();
  const auto data_of = [](Tensor& tensor) {
    return StridedData{tensor.data<std::byte>(), tensor.dtype(), row_major_strides(tensor.shape())};
  };
  std::string_view kernel;
  const Status status = cuda::use_stream(0, nullptr, [&](cuda::Context& context) {
    Status queued = cuda::permute(context, geometry, data_of(x), data_of(y));
    kernel = context.kernel;
    return queued;
  });
  EXPECT_EQ(status.message(), "ok");
  return kernel;
}

struct Layer {
  Op op;
  // Channels, height and width. The height is cut short.
  Shape shape;
  int64_t block;
  std::string_view channels_first;
  std::string_view channels_last_dcr;
  std::string_view channels_last_crd;
};

TEST(CudaPermute, RealLayersGetKernelsThatMoveWholePacks) {
  const std::vector<Layer> layers{
      {Op::depth_to_space, {27, 2, 640}, 3, "interleave", "tiled", "tiled"},
      {Op::depth_to_space, {256, 1, 128}, 2, "interleave", "runs", "deinterleave"},
      {Op::depth_to_space, {48, 1, 480}, 4, "interleave", "tiled", "tiled"},
      {Op::space_to_depth, {3, 4, 640}, 2, "deinterleave", "tiled", "tiled"},
      {Op::space_to_depth, {64, 26, 26}, 2, "tiled", "runs", "interleave"}};
  for (const Layer& layer : layers) {
    const Shape last{layer.shape[1], layer.shape[2], layer.shape[0]};
    for (const DType dtype : {DType::uint8, DType::float16, DType::float32}) {
      for (const BlockMode mode : {BlockMode::dcr, BlockMode::crd}) {
        const Problem planar{layer.op, layer.shape, dtype, BlockOptions{"CHW", layer.block, mode}};
        EXPECT_EQ(kernel_for(planar), layer.channels_first) << to_string(planar);
        const Problem woven{layer.op, last, dtype, BlockOptions{"HWC", layer.block, mode}};
        EXPECT_EQ(kernel_for(woven),
                  mode == BlockMode::dcr ? layer.channels_last_dcr : layer.channels_last_crd)
            << to_string(woven);
      }
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
