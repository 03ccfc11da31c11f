// A large, aligned crop is written past the cache, and in the order of the image's rows.

#include <cstring>

#include "ops/implementation.h"
#include "poolkit/ops.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

TEST(BoxStreaming, GivesTheBitsOfPlainStores) {
  Random random(1);
  const Problem problem =
      problem_of("crop_and_resize shape=2,9,11,32 other_shape=3,4 layout=NHWC crop_size=5");
  TestTensor x(DType::float32, problem.shape,
               random_values(random, DType::float32, count_of(problem.shape), Data::smooth));
  TestTensor boxes(DType::float32, {3, 4}, {0.5, 0, 1, 0.7, 0.9, 1.2, -0.2, 0.1, 0, 0, 1, 1});
  TestTensor indices(DType::int32, {3}, {1, 1, 0});
  // The tile extent also lowers the sizes at which both begin.
  const auto streaming = Plan::Implementation::create(problem, {.tile_extent = 7});
  for_each_target([&] {
    const auto plain = crop_and_resize(x, boxes, indices, std::get<CropOptions>(problem.options));
    Tensor streamed = Tensor::allocate(DType::float32, plain->shape()).value();
    ASSERT_TRUE(streaming->run({x, boxes, indices}, {streamed}).ok());
    EXPECT_EQ(std::memcmp(streamed.data(), plain->data(), streamed.size() * sizeof(float)), 0);
  });
}

}  // namespace
}  // namespace poolkit::testing
