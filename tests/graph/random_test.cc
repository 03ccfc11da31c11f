// Random graphs give equal results with and without rewrites, and the shapes that were inferred.

#include <algorithm>
#include <map>

#include "core/shape.h"
#include "support/check.h"
#include "support/each_device.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

// Its values are float32 and NCHW. A node that is refused is simply left out.
class RandomGraph {
 public:
  explicit RandomGraph(Random& random) : random_(random) {
    const Shape shape{draw(random, 0, 3), pick<int64_t>(random, {1, 4, 12}),
                      pick<int64_t>(random, {2, 5, 6}), pick<int64_t>(random, {1, 4, 6})};
    Shape declared = shape;
    for (int64_t& extent : declared) extent = one_in(random, 3) ? kAny : extent;
    const Input x = graph.placeholder(DType::float32, declared);
    feeds.push_back({x, literal(shape)});
    values_ = {x, one_in(random, 4) ? constant(graph, literal(shape)) : x};
    for (int64_t count = draw(random, 2, 12); count > 0; --count) keep(grow(any()), values_);
    fetches.push_back(values_.back());
    if (one_in(random, 2)) fetches.push_back(any());
    if (one_in(random, 2)) keep(peaks(any()), fetches);
    if (!one_in(random, 3)) return;
    const auto found = gradients({values_.back()}, {x});
    if (found.ok()) fetches.emplace_back(found->front());
  }

  Graph graph;
  Feeding feeds;
  std::vector<Input> fetches;

 private:
  static void keep(const Input& value, std::vector<Input>& list) {
    if (value.ok()) list.push_back(value);
  }

  Literal literal(const Shape& shape) {
    const Data data = pick(random_, {Data::ties, Data::hostile, Data::lowest});
    return {shape, random_values(random_, DType::float32, element_count(shape), data)};
  }

  Input any() {
    return values_[one_in(random_, 3) ? draw(random_, 0, std::ssize(values_) - 1)
                                      : values_.size() - 1];
  }

  PoolOptions windows() {
    PoolOptions options{.layout = "NCHW",
                        .window = {draw(random_, 1, 5), draw(random_, 1, 5)},
                        .strides = {one_in(random_, 6) ? 2 : 1},
                        .padding = pick(random_, {Padding::same(), Padding::same(),
                                                  Padding::same_lower(), Padding::valid()}),
                        .dilation = {one_in(random_, 6) ? 2 : 1}};
    if (one_in(random_, 5))
      options.padding = Padding::per_axis({{draw(random_, 0, 3), draw(random_, 0, 3)}});
    return options;
  }

  Input peaks(const Input& x) {
    const Input found = equal(max_pool(x, windows()), x);
    if (one_in(random_, 2)) return where(found);
    return where(logical_and(found, greater(x, constant(graph, literal({})))));
  }

  Input pyramid(const Input& x) {
    const auto pool = one_in(random_, 3) ? min_pool : max_pool;
    keep(pool(x, windows(), {}), fetches);
    keep(pool(x, windows(), {}), fetches);
    return pool(x, windows(), {});
  }

  Input grow(const Input& x) {
    const BlockOptions block{pick(random_, {"NCHW", "NHWC"}), 2,
                             pick(random_, {BlockMode::dcr, BlockMode::crd})};
    PerAxis axes{0, 1, 2, 3};
    std::ranges::shuffle(axes, random_);
    switch (draw(random_, 0, 11)) {
      case 0: return pyramid(x);
      case 1: return avg_pool(x, windows());
      case 2: return depth_to_space(x, block);
      case 3: return space_to_depth(x, block);
      case 4:
        return reshape(x, {{kSameExtent, pick<int64_t>(random_, {1, 2}), -1,
                            pick<int64_t>(random_, {1, 2, 3})}});
      case 5: return concat({x, one_in(random_, 2) ? x : any()}, axes[0]);
      case 6:
        return slice(x, {{draw(random_, -3, 1)},
                         {pick<int64_t>(random_, {-9, 9})},
                         {pick<int64_t>(random_, {-1, 1, 2})},
                         {axes[0]}});
      case 7: return cast(cast(x, pick(random_, {DType::float16, DType::float32})), DType::float32);
      case 8: return gather(x, reshape(slice(peaks(x), {{0, 0}, {3, 1}}), {{-1}}));
      default: return transpose(x, axes);
    }
  }

  Random& random_;
  std::vector<Input> values_;
};

using RandomGraphs = OnEachDevice;

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, OnEachDevice::devices(), OnEachDevice::name);

TEST_P(RandomGraphs, GiveEqualResultsWithAndWithoutRewrites) {
  std::map<std::string, int> kinds;
  for (int seed = 0; seed < std::max(scaled(device().is_cpu() ? 3000 : 300), 150); ++seed) {
    Random random(seed);
    const RandomGraph made(random);
    const Session session = session_of(made.graph, {.inter_op_threads = 3, .device = device()});
    const Session plain =
        session_of(made.graph, {.inter_op_threads = 1, .device = device(), .rewrite = false});
    const auto expected = try_run(plain, made.fetches, made.feeds);
    const auto actual = try_run(session, made.fetches, made.feeds);
    ASSERT_EQ(actual.status().code(), expected.status().code())
        << "seed " << seed << ": " << actual.status().message() << " against "
        << expected.status().message();
    if (!actual.ok()) continue;
    const Explanation explanation = explained(session, made.fetches, made.feeds);
    ASSERT_EQ(*actual, *expected) << "seed " << seed << "\n" << to_string(explanation);
    for (size_t i = 0; i < actual->size(); ++i) {
      const auto fits = [](int64_t inferred, int64_t found) {
        return inferred == kAny || inferred == found;
      };
      EXPECT_TRUE(std::ranges::equal(made.fetches[i]->shape(), (*actual)[i].shape, fits))
          << "seed " << seed;
    }
    for (const std::string& rewrite : explanation.rewrites)
      ++kinds[rewrite.substr(0, rewrite.find(':'))];
  }
  for (const char* kind : {"fold", "merge", "peaks", "cascade", "permute", "indices"})
    EXPECT_GT(kinds[kind], 2) << kind;
}

}  // namespace
}  // namespace poolkit::testing
