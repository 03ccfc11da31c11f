// The permute engine on any transpose, of elements of any size.

#include <numeric>

#include "cuda/engines.h"
#include "cuda/permute/tiling.cuh"
#include "support/bits.h"

namespace poolkit::cuda {
namespace {

using testing::draw;
using testing::one_in;
using testing::pick;
using testing::Random;

struct Placed {
  int64_t origin;
  int64_t bytes;
};

// Gives one side strides in a random order, now and then padded, reversed or, for the source, zero.
Placed place(Random& random, Loops<2>& loops, int side, int64_t element_bytes) {
  std::vector<int> order(loops.size());
  std::iota(order.begin(), order.end(), 0);
  for (int i = 1; i < loops.size(); ++i) std::swap(order[i], order[draw(random, 0, i)]);
  Placed placed{one_in(random, 3) ? draw(random, 1, 15) : 0, element_bytes};
  const int64_t lead = placed.origin;
  for (const int i : order) {
    int64_t stride = placed.bytes + (one_in(random, 8) ? draw(random, 1, 20) : 0);
    if (side == kSource && one_in(random, 20)) stride = 0;
    const int64_t reach = stride * (loops[i].count - 1);
    const bool reversed = one_in(random, 12);
    loops[i].stride[side] = reversed ? -stride : stride;
    placed = {placed.origin + (reversed ? reach : 0), placed.bytes + reach};
  }
  return {placed.origin, placed.bytes + lead};
}

void check(Random& random, const Shape& counts, int64_t element_bytes,
           std::set<std::string_view>& ran) {
  Loops<2> loops;
  for (const int64_t count : counts) loops.push_back({count, {}});
  const Placed from = place(random, loops, kSource, element_bytes);
  const Placed to = place(random, loops, kTarget, element_bytes);
  std::vector<std::byte> source(from.bytes);
  for (std::byte& byte : source) byte = static_cast<std::byte>(random());
  std::vector<std::byte> expected(to.bytes);
  Shape at(counts.size());
  for (int64_t point = 0; point < point_count(loops); ++point, testing::advance(at, counts)) {
    std::array offsets{from.origin, to.origin};
    for (int i = 0; i < loops.size(); ++i) {
      for (const int side : {kSource, kTarget}) offsets[side] += at[i] * loops[i].stride[side];
    }
    std::memcpy(&expected[offsets[kTarget]], &source[offsets[kSource]], element_bytes);
  }

  for (const std::string_view kernel : permute_kernel_names()) {
    std::vector<std::byte> target(to.bytes);
    const Status status = use_stream(0, nullptr, [&](Context& context) -> Status {
      context.override = {kernel, pick<int64_t>(random, {0, 0, 3, 32})};
      POOLKIT_RETURN_IF_ERROR(
          permute_loops(context, loops, element_bytes, &source[from.origin], &target[to.origin]));
      return synchronize(context);
    });
    if (status.argument() == "kernel") continue;
    EXPECT_EQ(status.message(), "ok");
    EXPECT_TRUE(target == expected) << kernel;
    ran.insert(kernel);
  }
}

TEST(PermuteLoops, AnyTransposeOfAnyElements) {
  Random random(1);
  std::set<std::string_view> ran;
  for (int round = 0; round < testing::scaled(600) && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    const auto element_bytes = pick<int64_t>(random, {1, 1, 2, 3, 4, 4, 8, 12, 16, 40, 96});
    Shape counts = testing::random_shape(random, one_in(random, 4) ? 8 : 3, 40'000 / element_bytes);
    for (int64_t& count : counts) count = std::max<int64_t>(count, 1);
    if (testing::count_of(counts) * element_bytes <= 40'000)
      check(random, counts, element_bytes, ran);
  }
  EXPECT_TRUE(ran.contains("tiled") && ran.contains("permute_general"));
}

TEST(PermuteLoops, TilesOfALargeTransposeHaveLongRowsOnBothSides) {
  for (const int word_bytes : {1, 2, 4, 8}) {
    for (const int64_t side : {4096, 5001}) {
      Loops<2> loops;
      loops.push_back({side, {1, side}});
      loops.push_back({side, {side, 1}});
      const PermuteTiling tiling =
          choose_permute_tiling({{loops, word_bytes}, nullptr, nullptr}, {});
      for (const SharedTile& tile : tiling.shared_tiles) EXPECT_GE(tile.row_bytes, 112);
    }
  }
}

}  // namespace
}  // namespace poolkit::cuda
