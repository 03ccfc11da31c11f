// Half conversions on every target.

#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/simd/convert.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

template <class Out, class In>
std::vector<Out> converted(std::vector<In> in, DType from, DType to) {
  std::vector<Out> out(in.size());
  auto* source = reinterpret_cast<std::byte*>(in.data());
  cpu::Nest nest;
  nest.add(std::ssize(in), {1, 1});
  cpu::convert({{source, from, source + in.size() * sizeof(In)},
                {reinterpret_cast<std::byte*>(out.data()), to},
                nest});
  return out;
}

bool same(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

TEST(HalfPrecision, EveryValueWidensExactly) {
  std::vector<uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    for_each_target([&] {
      const auto wide = converted<float>(all, dtype, DType::float32);
      for (const uint16_t bits : all)
        ASSERT_PRED2(same, wide[bits], decode_half(dtype, bits)) << name_of(dtype) << bits;
    });
  }
}

// Every f32 whose low 12 bits are 0, which takes in each half and each tie, and their neighbours.
TEST(HalfPrecision, NarrowingRoundsToNearestEven) {
  std::vector<float> wide;
  for (uint32_t high = 0; high < (1U << 20); ++high) {
    for (const uint32_t nudge : {~0U, 0U, 1U})
      wide.push_back(std::bit_cast<float>((high << 12) + nudge));
  }
  for (const DType dtype : {DType::float16, DType::bfloat16}) {
    std::vector<uint16_t> expected;
    expected.reserve(wide.size());
    for (const float value : wide) expected.push_back(encode_half(dtype, value));
    for_each_target([&] {
      const auto narrow = converted<uint16_t>(wide, DType::float32, dtype);
      for (size_t i = 0; i < wide.size(); ++i) {
        if (narrow[i] == expected[i]) continue;
        ASSERT_TRUE(std::isnan(wide[i]) && std::isnan(decode_half(dtype, narrow[i])))
            << name_of(dtype) << " of " << wide[i];
      }
    });
  }
}

}  // namespace
}  // namespace poolkit::testing
