#include "core/geometry/number_bits.h"

#include <gtest/gtest.h>

#include <bit>

namespace poolkit::testing {
namespace {

// Rounded to the nearest double first, each of these would become a tie, and then round down.
TEST(NumberBits, AnIntegerThatNoDoubleHoldsIsRoundedOnce) {
  const int64_t above_a_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(bits_of(above_a_tie, DType::float32), std::bit_cast<uint32_t>(0x1.000002p60F));
  EXPECT_EQ(bits_of(-above_a_tie, DType::float32), std::bit_cast<uint32_t>(-0x1.000002p60F));
  EXPECT_EQ(bits_of((uint64_t{1} << 63) + (uint64_t{1} << 55) + 1, DType::bfloat16), 0x5F01U);
}

TEST(NumberBits, TiesAmongIntegersGoToEven) {
  EXPECT_EQ(bits_of((int64_t{1} << 60) + (int64_t{1} << 36), DType::float32),
            std::bit_cast<uint32_t>(0x1p60F));
  EXPECT_EQ(bits_of((int64_t{1} << 53) + 1, DType::float64), std::bit_cast<uint64_t>(0x1p53));
  EXPECT_EQ(bits_of(UINT64_MAX, DType::float64), std::bit_cast<uint64_t>(0x1p64));
  EXPECT_EQ(bits_of(INT64_MIN, DType::float32), std::bit_cast<uint32_t>(-0x1p63F));
  EXPECT_EQ(bits_of(0, DType::float16), 0U);
}

}  // namespace
}  // namespace poolkit::testing
