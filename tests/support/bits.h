// For the tests of ops that move bits or follow indices.
#pragma once

#include <array>
#include <cstring>
#include <string>

#include "support/check.h"

namespace poolkit::testing {

/// A type of each size.
inline constexpr auto kWidths = {DType::uint8, DType::float16, DType::float32, DType::int64,
                                 DType::complex128};

inline TestTensor random_bits(Random& random, DType dtype, const Shape& shape,
                              const Arrangement& arrangement = {}) {
  TestTensor tensor(dtype, shape, arrangement);
  for (int64_t i = 0; i < count_of(shape); ++i) {
    const std::array bits{random(), random()};
    std::memcpy(tensor.element(i), bits.data(), size_of(dtype));
  }
  return tensor;
}

/// Whether element i of `result` has the bits of element `sources[i]` of `input`, or zeros for -1.
inline ::testing::AssertionResult holds_elements(TestTensor& result, TestTensor& input,
                                                 const std::vector<int64_t>& sources) {
  constexpr std::array<std::byte, 16> kZeros{};
  const int size = size_of(input.view().dtype);
  for (int64_t i = 0; i < std::ssize(sources); ++i) {
    const std::byte* expected = sources[i] < 0 ? kZeros.data() : input.element(sources[i]);
    if (std::memcmp(result.element(i), expected, size) != 0) {
      return ::testing::AssertionFailure() << "element " << i << " is not from " << sources[i];
    }
  }
  return ::testing::AssertionSuccess();
}

/// Up to `max_axes` axes, rarely empty, and at most `max_elements` in all.
inline Shape random_shape(Random& random, int64_t max_axes, int64_t max_elements) {
  Shape shape(draw(random, 0, max_axes));
  for (int64_t& extent : shape) {
    extent = one_in(random, 60) ? 0 : draw(random, 1, pick<int64_t>(random, {2, 5, 20, 200}));
  }
  while (count_of(shape) > max_elements) halve_an_extent(random, shape);
  return shape;
}

/// Extents that make products overflow, and some that do not.
inline Shape extreme_shape(Random& random, int64_t rank) {
  Shape shape(rank);
  for (int64_t& extent : shape) {
    extent = pick<int64_t>(random, {0, 1, 1, 1, 1, 2, 3, 9, 65, INT32_MAX, int64_t{1} << 40,
                                    INT64_MAX / 16, INT64_MAX / 2, INT64_MAX});
  }
  return shape;
}

/// Expects a plan or an invalid argument, and returns whether it got a plan.
inline bool plans_or_refuses(const Problem& problem) {
  const auto plan = Plan::create(problem);
  EXPECT_TRUE(plan.ok() ? !plan->kernel().empty()
                        : plan.status().code() == StatusCode::invalid_argument)
      << to_string(problem);
  return plan.ok();
}

}  // namespace poolkit::testing
