// What a run accepts and refuses of its tensors.

#include <algorithm>
#include <array>

#include "core/overlap.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

class TensorCheck : public ::testing::Test {
 protected:
  std::string refusal(const ConstTensorView& in, const TensorView& out) {
    const Status status = plan_.run({in}, {out});
    EXPECT_EQ(status.code(), StatusCode::invalid_argument);
    EXPECT_EQ(std::count(memory_.begin(), memory_.end(), 7.0F), std::ssize(memory_));
    return status.message();
  }

  Plan plan_ = Plan::create(problem_of("max_pool shape=2,4 layout=CW window=2")).value();
  std::vector<float> memory_ = std::vector<float>(32, 7);
  TensorView x_{memory_.data(), DType::float32, {2, 4}};
  TensorView y_{memory_.data() + 16, DType::float32, {2, 2}};
};

TEST_F(TensorCheck, Inputs) {
  EXPECT_EQ(refusal({x_.data, DType::float32, {2, 5}}, y_),
            "max_pool: x must have shape [2, 4] but has shape [2, 5]");
  EXPECT_EQ(refusal({x_.data.get(), DType::int32, {2, 4}}, y_),
            "max_pool: x must have dtype float32 but has dtype int32");
  EXPECT_EQ(refusal({nullptr, DType::float32, {2, 4}}, y_),
            "max_pool: x is not empty but its data is null");
  EXPECT_EQ(refusal({static_cast<char*>(x_.data) + 1, DType::float32, {2, 4}}, y_),
            "max_pool: x must have its data aligned to 4 bytes");
  EXPECT_EQ(refusal({x_.data, DType::float32, {2, 4}, {1}}, y_),
            "max_pool: x must have one stride per axis but has strides [1]");
  for (const int64_t stride : {INT64_MAX, INT64_MIN, -(int64_t{1} << 58)}) {
    EXPECT_NE(refusal({x_.data, DType::float32, {2, 4}, {stride, 1}}, y_).find("address space"),
              std::string::npos);
  }
  EXPECT_EQ(plan_.run({x_, x_}, {y_}).message(), "max_pool: inputs must be (x) but 2 were given");
}

TEST_F(TensorCheck, Outputs) {
  EXPECT_EQ(refusal(x_, {y_.data, DType::float32, {4}}),
            "max_pool: out must have shape [2, 2] but has shape [4]");
  EXPECT_EQ(refusal(x_, {memory_.data() + 7, DType::float32, {2, 2}}),
            "max_pool: out must not overlap x");
  EXPECT_EQ(refusal(x_, {y_.data, DType::float32, {2, 2}, {0, 1}}),
            "max_pool: out must not overlap itself but has strides [0, 1]");
  EXPECT_EQ(refusal(x_, {y_.data, DType::float32, {2, 2}, {1, -1}}),
            "max_pool: out must not overlap itself but has strides [1, -1]");
  EXPECT_TRUE(plan_.run({x_}, {{memory_.data() + 8, DType::float32, {2, 2}}}).ok());

  const auto paired =
      Plan::create(problem_of("max_pool shape=2,4 layout=CW window=2 return_indices=1"));
  EXPECT_EQ(paired->run({x_}, {y_, {y_.data.get(), DType::int64, {2, 2}}}).message(),
            "max_pool: out indices must not overlap out");
}

TEST(Overlap, AgreesWithComparingEveryByte) {
  Random random(2);
  std::vector<std::byte> memory(8192);
  int overlapping = 0;
  for (int round = 0; round < scaled(20'000); ++round) {
    std::array<Shape, 2> shapes;
    std::array<StrideArray, 2> steps{};
    std::array<std::set<int64_t>, 2> bytes;
    std::vector<TensorMemory> memories;
    for (int i = 0; i < 2; ++i) {
      const DType dtype = pick(random, {DType::uint8, DType::float16, DType::float64});
      const int64_t start = 4096 + draw(random, 0, 40);
      shapes[i] = {draw(random, 1, 4), draw(random, 1, 4)};
      steps[i] = {draw(random, -20, 20), draw(random, -6, 6)};
      Shape at(2);
      do {
        for (int byte = 0; byte < size_of(dtype); ++byte) {
          bytes[i].insert(start + byte +
                          size_of(dtype) * (at[0] * steps[i][0] + at[1] * steps[i][1]));
        }
      } while (advance(at, shapes[i]));
      memories.push_back({&memory[start], dtype, shapes[i], steps[i]});
    }
    const bool expected = std::any_of(bytes[0].begin(), bytes[0].end(),
                                      [&](int64_t byte) { return bytes[1].contains(byte); });
    overlapping += expected ? 1 : 0;
    ASSERT_EQ(overlap(memories[0], memories[1]), expected) << "round " << round;
  }
  EXPECT_GT(overlapping, 0);
}

}  // namespace
}  // namespace poolkit::testing
