// The lookahead only prefetches, so these tests are about its bookkeeping, under the sanitizers.

#include "cpu/lookahead.h"

#include <gtest/gtest.h>

#include <atomic>
#include <vector>

#include "cpu/tiling.h"
#include "support/check.h"

namespace poolkit::testing {
namespace {

TEST(Lookahead, EachTileIsVisitedOnceWhateverItsFootprint) {
  std::vector<std::byte> memory(1);
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (const int64_t tiles : {1, 2, 7, 16, 17, 41, 500}) {
      std::vector<std::atomic<int>> visits(tiles);
      std::atomic<int64_t> foreseen{0};
      const auto foresee = [&](const cpu::Box& box, cpu::Footprint& footprint) {
        Random random(box.begin[0]);
        for (int tensor = 0; tensor < 4; ++tensor) {
          const int64_t length = draw(random, 0, int64_t{1} << draw(random, 1, 18));
          footprint.add(memory.data(), 2, {draw(random, 0, 60), length},
                        {draw(random, -3 * length, 3 * length), 1}, 4, 4);
        }
        ++foreseen;
      };
      const auto visit = [&](const cpu::Box& box, std::byte*) {
        cpu::Pacer pacer;
        for (int64_t i = 0; i < box.begin[0] % 5 * 300; ++i) pacer.advance(7);
        ++visits[box.begin[0]];
      };
      const cpu::Tiling tiling(1, {{}, {tiles}}, {1});
      ASSERT_TRUE(cpu::for_each_tile(tiling, {1e9}, pool, 1e9, foresee, visit).ok());
      for (const auto& count : visits) EXPECT_EQ(count, 1);
      if (threads == 1) {
        EXPECT_EQ(foreseen, tiles - 1);
      }
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
