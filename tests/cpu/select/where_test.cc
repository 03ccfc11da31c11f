// where against a plain loop.

#include <algorithm>
#include <functional>

#include "ops/implementation.h"
#include "poolkit/executor.h"
#include "poolkit/ops.h"
#include "support/bits.h"
#include "support/oracles/select_check.h"
#include "support/same_on_cuda.h"

namespace poolkit::testing {
namespace {

Problem where_of(const Shape& shape) { return {Op::where, shape, DType::boolean, NoOptions()}; }

TEST(Where, SmallRandomGeometry) {
  Random random(1);
  for (int round = 0; round < scaled(600) && !HasFailure(); ++round) {
    check_where(random_shape(random, 8, 1500), pick<int64_t>(random, {1, 2, 10, 30, 500}), random,
                random_trial(random));
  }
}

TEST(Where, LargeEnoughForChunksAndThreads) {
  Random random(2);
  check_where({1'400'003}, 40'000, random);
  check_where({70'001}, 1, random);
  check_where({3, 50'000}, 2, random);
  check_where({37, 41, 97}, 20, random, {.placement = Placement::anyhow});
  check_where({301, 299}, 5, random, {.placement = Placement::permuted});
}

TEST(Where, EveryCudaKernelDoesChunksOfAnyLength) {
  if (!tests_cuda()) GTEST_SKIP();
  Random random(5);
  const auto names = cuda_kernel_names(Op::where);
  // More chunks than the scan has threads, and chunks of several tiles, some with nothing true.
  for (const auto& [extent, rarity] : {std::pair{1, 50}, {100, 3}, {100, 5000}}) {
    EXPECT_EQ(check_where({7, 11, 449}, rarity, random, {.tile_extent = extent, .only_cuda = true}),
              std::set(names.begin(), names.end()));
  }
}

TEST(Where, EveryTailLength) {
  Random random(3);
  for (int64_t length = 1; length <= 2 * 64 + 1; ++length) {
    for (const int64_t rarity : {1, 3, 40}) check_where({length}, rarity, random);
  }
}

TEST(Where, AnyAxisMayBeEmpty) {
  Random random(4);
  for (const Shape& shape : {Shape{0}, {0, 3, 4}, {2, 0, 4}, {2, 3, 0}})
    check_where(shape, 1, random);
}

TEST(Where, AScalarHasOneRowOrNone) {
  for (const int truth : {0, 1}) {
    TestTensor condition(DType::boolean, {}, Values{static_cast<double>(truth)});
    EXPECT_EQ(where(condition)->shape(), (Shape{truth, 0}));
    if (!tests_cuda()) continue;
    EXPECT_EQ(where(DeviceCopy(condition))->shape(), (Shape{truth, 0}));
  }
}

TEST(Where, ThePlanKnowsOnlyTheRank) {
  EXPECT_EQ(Plan::create(where_of({2, 3, 4}))->output_shape(), (Shape{kUnknownExtent, 3}));
}

TEST(Where, AnOutputOfAnotherLengthIsRefusedUntouched) {
  TestTensor condition(DType::boolean, {2, 3}, Values{1, 0});
  for (const int64_t rows : {0, 2, 4}) {
    TestTensor out(DType::int64, {rows, 2});
    const std::vector<std::byte> before = out.bytes();
    EXPECT_EQ(message_everywhere(*Plan::create(where_of({2, 3})), {condition}, {&out, 1}),
              "where: out for dimension 0 must be 3, the number of true elements, but is " +
                  std::to_string(rows));
    EXPECT_EQ(out.bytes(), before);
  }
}

void check_broadcast_axes(Device device) {
  const Tensor row =
      Tensor::copy_of(TestTensor(DType::boolean, {3}, Values{0, 1, 1}), device).value();
  const auto found = where({row.data(), DType::boolean, {2, 3}, {0, 1}, device});
  EXPECT_EQ(values_of(*found), (Values{0, 1, 0, 2, 1, 1, 1, 2}));

  const Shape vast{int64_t{1} << 61};
  EXPECT_EQ(where({row.data(), DType::boolean, vast, {0}, device})->shape(), (Shape{0, 1}));
  const ConstTensorView all_true{row.data<uint8_t>() + 1, DType::boolean, vast, {0}, device};
  EXPECT_EQ(where(all_true).status().message(),
            "where: output shape [2305843009213693952, 1] of int64 overflows 63 bits of bytes");
  Tensor out = Tensor::allocate(DType::int64, {1, 1}, device).value();
  EXPECT_EQ(Plan::create(where_of(vast))->run({all_true}, {out}).argument(), "out");
}

TEST(Where, BroadcastAxes) {
  check_broadcast_axes(Device::cpu());
  if (tests_cuda()) check_broadcast_axes(Device::cuda());
}

// Runs tasks in turn, and `meddle` before each batch of them but the first.
class MeddlingExecutor final : public Executor {
 public:
  explicit MeddlingExecutor(std::function<void()> meddle) : meddle_(std::move(meddle)) {}

  int concurrency() const override { return 2; }
  void parallel_for(int count, const std::function<void(int)>& task) override {
    if (batches_++ > 0) meddle_();
    for (int i = 0; i < count; ++i) task(i);
  }

 private:
  std::function<void()> meddle_;
  int batches_ = 0;
};

TEST(Where, AConditionThatChangesBetweenThePassesStaysInBounds) {
  for (const int now : {0, 1}) {
    TestTensor condition(DType::boolean, {1000}, Values{1, 0});
    MeddlingExecutor executor([&] { std::memset(condition.element(0), now, 1000); });
    std::vector<int64_t> out(1000, -7);
    const auto plan = Plan::Implementation::create(where_of({1000}), {{}, 100});
    EXPECT_EQ(plan->run({condition}, {{out.data(), DType::int64, {500, 1}}}, {&executor}).message(),
              "where: condition changed while the op ran");
    EXPECT_EQ(std::count(out.begin() + 500, out.end(), -7), 500);
  }
}

TEST(Where, InvalidArguments) {
  expect_refusal(where_of({2, -1}), "input shape for dimension 1 must not be negative but is -1");
  expect_refusal(where_of(Shape(9, 1)), "input shape must have at most 8 axes but has 9");
  expect_refusal(where_of({INT64_MAX, 2}),
                 "input shape [9223372036854775807, 2] of bool overflows 63 bits of bytes");
  expect_refusal({Op::where, {2}, DType::uint8, NoOptions()}, "dtype must be bool but is uint8",
                 StatusCode::unsupported);
}

}  // namespace
}  // namespace poolkit::testing
