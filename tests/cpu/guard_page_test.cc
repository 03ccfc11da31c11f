// `run_everywhere` puts every op's tensors against guard pages. Here are the kernels that only
// graphs have, and the proof that the pages do guard.

#include <algorithm>

#include "ops/elements.h"
#include "ops/families/geometry.h"
#include "ops/peaks.h"
#include "support/check.h"
#include "support/fence.h"

namespace poolkit::testing {
namespace {

using Bytes = std::vector<std::byte>;
using Kernel = std::function<Status(const std::byte* source, std::byte* target)>;

// The result must be the same with a guard page on either side as in ordinary memory.
void check_fenced(const Bytes& source, int64_t target_bytes, const Kernel& kernel) {
  static Fence source_fence;
  static Fence target_fence;
  for_each_target([&] {
    const Bytes blank(target_bytes);
    Bytes expected = blank;
    EXPECT_TRUE(kernel(source.data(), expected.data()).ok());
    for (const Fence::Side side : {Fence::Side::below, Fence::Side::above}) {
      const auto target = target_fence.hold(blank, side);
      EXPECT_TRUE(kernel(source_fence.hold(source, side).data(), target.data()).ok());
      EXPECT_TRUE(std::ranges::equal(target, expected));
    }
  });
}

Bytes elements(DType dtype, int64_t count) {
  return TestTensor(dtype, {count}, Values{1, 0, 3, 2, 0, 0, 7}).bytes();
}

std::vector<DType> real_types() {
  std::vector<DType> types;
  for (int type = 0; type <= static_cast<int>(DType::uint64); ++type)
    types.push_back(static_cast<DType>(type));
  return types;
}

TEST(GuardPagesDeathTest, EndTheProcessAtTheFirstByteOutside) {
  GTEST_FLAG_SET(death_test_style, "fast");
  Fence fence;
  const Bytes bytes(5);
  const volatile std::byte* low = fence.hold(bytes, Fence::Side::below).data();
  const volatile std::byte* high = fence.hold(bytes, Fence::Side::above).data();
  const auto read = [](const volatile std::byte* at) { return *at == std::byte{0}; };
  EXPECT_TRUE(read(low) && read(high + 4));
  EXPECT_DEATH(read(low - 1), "");
  EXPECT_DEATH(read(high + 5), "");
}

TEST(GuardPages, HoldMaps) {
  std::vector<ElementMap> maps;
  for (const DType source : real_types()) {
    for (const DType target : real_types())
      maps.push_back({ElementMap::Kind::cast, source, target});
    if (source <= DType::float64) maps.push_back({ElementMap::Kind::add, source, source});
  }
  maps.push_back({ElementMap::Kind::power_product, DType::float64, DType::float64});
  maps.back().powers.push_back({2, false});
  for (const ElementMap& map : maps) {
    for (const int64_t count : {1, 2, 7, 17, 63, 65, 1025}) {
      check_fenced(elements(map.source, count), count * size_of(map.target),
                   [&](const std::byte* source, std::byte* target) {
                     return map_elements(map, count, {source, source}, target, {}, {});
                   });
    }
  }
}

TEST(GuardPages, HoldTransposesReversalsAndFills) {
  for (const int size : {1, 2, 4, 8, 16}) {
    for (const int64_t rows : {1, 2, 3, 4, 17}) {
      for (const int64_t columns : {1, 3, 15, 33, 130}) {
        const int64_t count = rows * columns;
        const auto check = [&](int64_t first, int64_t row_stride, int64_t column_stride) {
          CopyLoops loops;
          loops.push_back({rows, row_stride, columns});
          loops.push_back({columns, column_stride, 1});
          check_fenced(elements(DType::uint8, (column_stride == 0 ? 1 : count) * size),
                       count * size, [&](const std::byte* source, std::byte* target) {
                         return copy_elements(loops, size, source + first * size, target, {}, {});
                       });
        };
        check(0, 1, rows);
        check(count - 1, -columns, -1);
        check(0, 0, 0);
      }
    }
  }
}

TEST(GuardPages, HoldThePeakFinder) {
  for (const DType dtype : real_types()) {
    for (const int64_t width : {1, 2, 7, 31, 64, 65, 1400}) {
      const Problem problem{
          Op::max_pool, {3, width}, dtype, PoolOptions{"HW", {3}, {1}, Padding::same()}};
      const PeakFinder finder(window_geometry_of(problem).value(), {});
      constexpr int64_t kRowBytes = 2 * sizeof(int64_t);
      const int64_t room = 3 * width * kRowBytes;
      for (const bool has_threshold : {false, true}) {
        check_fenced(elements(dtype, 3 * width), room, [&](const std::byte* x, std::byte* target) {
          const auto allocate = [&](int64_t rows) -> Result<int64_t*> {
            return reinterpret_cast<int64_t*>(target + room - rows * kRowBytes);
          };
          return finder.run(x, has_threshold ? x : nullptr, allocate, {});
        });
      }
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
