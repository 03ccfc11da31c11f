// `gradients` against central differences, in float64.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/each_device.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

using Build = std::function<Input(const Input& x)>;

class GraphGradients : public OnEachDevice {
 protected:
  // Distinct and away from 0, so that a small step changes no argmax and no sign.
  Literal spread(const Shape& shape) {
    Literal literal = counting(shape, DType::float64);
    std::ranges::shuffle(literal.values, random_);
    for (double& value : literal.values) value = (0.5 + value / 64) * (one_in(random_, 3) ? -1 : 1);
    return literal;
  }

  Input add_feed(const Literal& literal) {
    const Input value = graph.placeholder(literal.dtype, Shape(literal.shape.size(), kAny));
    feeds.emplace_back(value, literal);
    return value;
  }

  // Checks the gradient of y for each floating feed so far, along a random direction. Then it does
  // the same to the gradient for the first feed, which also depends on the seed.
  void check(const Input& y, int order) {
    const Session session = session_of(graph, {.device = device()});
    const Literal weights = spread(run_one(session, y, feeds).shape);
    const size_t count = feeds.size();
    const Input seed = add_feed(weights);
    for (size_t i = 0; i < count; ++i) {
      if (feeds[i].second.dtype != DType::float64) continue;
      const auto found = gradients({y}, {feeds[i].first}, {seed});
      ASSERT_EQ(found.status().message(), "ok");
      const Literal direction = spread(feeds[i].second.shape);
      const auto moved = [&](double step) {
        Feeding other = feeds;
        for (size_t j = 0; j < direction.values.size(); ++j) {
          other[i].second.values[j] += step * direction.values[j];
        }
        return dot(run_one(session, y, other).values, weights.values);
      };
      const Literal gradient = run_one(session, found->front(), feeds);
      ASSERT_EQ(gradient.shape, direction.shape);
      const double slope = (moved(1e-6) - moved(-1e-6)) / 2e-6;
      EXPECT_NEAR(dot(gradient.values, direction.values), slope, 1e-5 * (1 + std::abs(slope)))
          << y->name() << " for feed " << i << " with " << order << " orders left";
    }
    if (order > 1) check(gradients({y}, {feeds[0].first}, {seed})->front(), order - 1);
  }

  void check(const Shape& shape, int order, const Build& build) {
    graph = Graph();
    feeds.clear();
    check(build(add_feed(spread(shape))), order);
  }

  Graph graph;
  Feeding feeds;
  const Shape image{2, 5, 4, 2};
  const PoolOptions overlapping{
      .layout = "NHWC", .window = {3, 2}, .strides = {2, 1}, .padding = Padding::same()};

 private:
  Random random_{5};
};

INSTANTIATE_TEST_SUITE_P(, GraphGradients, OnEachDevice::devices(), OnEachDevice::name);

TEST_P(GraphGradients, OfPoolsToThirdOrder) {
  const AdaptiveOptions bins{"NHWC", {3}};
  for (const Build& build : std::vector<Build>{
           [&](const Input& x) { return max_pool(x, overlapping); },
           [&](const Input& x) { return min_pool_with_indices(x, overlapping)->values; },
           [&](const Input& x) { return avg_pool(x, overlapping); },
           [&](const Input& x) { return adaptive_max_pool(x, bins); },
           [&](const Input& x) { return adaptive_avg_pool(x, bins); },
           [&](const Input& x) { return global_max_pool(x, {"NHWC"}); },
           [&](const Input& x) { return global_avg_pool(x, {"NHWC"}); },
           [&](const Input& x) { return max_pool_grad_grad(x, x, overlapping); },
           [&](const Input& x) {
             const auto top = max_pool_with_indices(x, overlapping);
             return max_unpool(top->values, top->indices, {"NHWC", {5, 4}});
           },
           [&](const Input& x) {
             const auto top = adaptive_max_pool_with_indices(x, bins);
             return adaptive_max_pool_grad(x, top->values, top->indices, bins);
           }}) {
    check(image, 3, build);
  }
}

TEST_P(GraphGradients, FromCompactIndicesNeedThePoolsOwnOptions) {
  PoolOptions compact = overlapping;
  compact.compact_indices = true;
  check(image, 3, [&](const Input& x) {
    const auto top = min_pool_with_indices(x, compact);
    return min_pool_grad(x, top->values, top->indices, overlapping);
  });
  // With the one bin that inference tries, there would be too many taps.
  check({300}, 2, [&](const Input& like_x) {
    const Input x = reshape(like_x, {{300}});
    const NodeOptions node{.arguments = {{"output_size", add_feed(list_of({7}))}}};
    const auto top = adaptive_max_pool_with_indices(x, {"W", {}, true, true}, node);
    EXPECT_EQ(top.value().indices.dtype(), DType::uint8);
    return adaptive_max_pool_grad(x, top->values, top->indices, {"W"}, node);
  });

  const Input x = add_feed(spread(image));
  const auto top = max_pool_with_indices(x, compact);
  PoolOptions shifted = overlapping;
  shifted.padding = Padding::same_lower();
  const Input moved = max_pool_grad(x, top->values, top->indices, shifted);
  EXPECT_EQ(gradients({moved}, {x}).status().detail(),
            "gradient is not defined for compact indices from a pool with other options");
}

TEST_P(GraphGradients, OfLpPoolsToSecondOrder) {
  for (const double p : {0.5, 1.0, 2.0, 3.5}) {
    PoolOptions options = overlapping;
    options.p = p;
    check(image, 2, [&](const Input& x) { return lp_pool(x, options); });
  }
}

TEST_P(GraphGradients, OfXlaWindows) {
  for (const ReduceWindowOptions& options : std::vector<ReduceWindowOptions>{
           {Reducer::min, {2, 3}, {1, 2}, Padding::same(), {1}, {2, 1}},
           {Reducer::sum, {2, 3}, {3, 2}, Padding::same_lower()},
           {Reducer::sum, {3, 2}, {2, 3}, Padding::per_axis({{-2, 4}, {5, -1}}), {3, 2}, {1, 2}},
           {Reducer::sum, {9}}}) {
    check({5, 7}, 3, [&](const Input& x) { return reduce_window(x, options); });
  }
}

TEST_P(GraphGradients, OfOpsThatMoveElements) {
  for (const Build& build : std::vector<Build>{
           [&](const Input& x) { return depth_to_space(x, {"NHCW", 2, BlockMode::crd}); },
           [&](const Input& x) { return transpose(reshape(x, {{4, -1, 2}}), {2, 0, 1}); },
           [&](const Input& x) { return concat({x, slice(x, {{-1}, {0}, {-2}, {1}}), x}, 1); },
           [&](const Input& x) {
             return gather(x, constant(graph, {{2, 2}, {3, 0, 3, 1}, DType::int32}), {-2});
           }}) {
    check(image, 3, build);
  }
}

TEST_P(GraphGradients, OfBoxOps) {
  const Literal indices = list_of({1, 0});
  check(image, 2, [&](const Input& x) {
    const Input boxes =
        add_feed({{2, 4}, {0.13, 0.21, 0.83, 0.71, 0.91, 0.07, -0.33, 0.57}, DType::float64});
    return crop_and_resize(x, boxes, constant(graph, indices),
                           {"NHWC", {3}, CropMethod::bilinear, 7});
  });
  for (const RoiMode mode : {RoiMode::avg, RoiMode::max}) {
    check(image, mode == RoiMode::avg ? 3 : 1, [&](const Input& x) {
      return roi_align(x, constant(graph, {{2, 4}, {0.3, 0.6, 3.1, 4.2}}), constant(graph, indices),
                       {"NHWC", {2}, true, 1, 2, mode});
    });
  }
}

TEST_P(GraphGradients, FollowAFedWindowAndDataDependentShapes) {
  check(image, 2, [&](const Input& x) {
    const NodeOptions node{.arguments = {{"window", add_feed(list_of({2, 3}))}}};
    return avg_pool(max_pool(x, overlapping, node), overlapping, node);
  });
  for (const double threshold : {0.0, 99.0}) {
    check({9}, 2, [&](const Input& x) {
      return gather(x, where(greater(x, constant(graph, {{}, {threshold}, DType::float64}))));
    });
  }
}

TEST_P(GraphGradients, AreZerosWhereNothingDependsAndKeepTheirTypes) {
  const Input x = add_feed({{3}, {1, 2, 3}, DType::float16});
  const Input other = add_feed({{2}, {1, 2}});
  const auto found = gradients({cast(x, DType::float64), stop_gradient(other), x}, {x, other});
  const auto results =
      run_all(session_of(graph, {.device = device()}), {(*found)[0], (*found)[1]}, feeds);
  EXPECT_EQ(results[0], (Literal{{3}, {2, 2, 2}, DType::float16}));
  EXPECT_EQ(results[1], (Literal{{2}, {0, 0}}));
}

TEST_P(GraphGradients, OfGatherRefuseWhatGatherDoes) {
  const Session session = session_of(graph, {.device = device()});
  for (const auto& [rows, index] : {std::pair{3, -1}, {3, 5}, {0, 0}}) {
    const Input x = constant(graph, {{rows, 2}, {1}});
    const Input indices = constant(graph, list_of({static_cast<double>(index)}));
    const Input y = gather(x, indices);
    const Status error = try_run(session, {output_of(gradients({y}, {x}))}).status();
    EXPECT_EQ(error.value(), index);
    EXPECT_EQ(error.detail(), try_run(session, {y}).status().detail());
    const Input unchecked = gather(x, indices, {}, {.check = false});
    EXPECT_EQ(run_one(session, output_of(gradients({unchecked}, {x}))).values, Values(2 * rows, 0));
  }
}

TEST_P(GraphGradients, OfASumWithNoWindowAreZeros) {
  const Input x = add_feed(spread({4}));
  const Input y = reduce_window(x, {Reducer::sum, {INT32_MAX}, {1}, {}, {1}, {2}});
  const Session session = session_of(graph, {.device = device()});
  EXPECT_EQ(run_one(session, output_of(gradients({y}, {x})), feeds).values, Values(4, 0));
}

TEST_P(GraphGradients, ThatDoNotExistNameTheirNode) {
  const Input x = add_feed(spread(image));
  const auto refusal = [&](const Input& y, const std::vector<Input>& seeds = {}) {
    return gradients({y}, {x}, seeds).status().message();
  };
  EXPECT_EQ(refusal(copy_after([] {}, x, {.name = "mine"})),
            "node 'mine': user_node: gradient was not given for this node");
  EXPECT_EQ(refusal(reduce_window(x, {Reducer::max, {1}, {1}, {}, {2}})),
            "node 'reduce_window': reduce_window: gradient is not defined for a maximum or minimum "
            "with base_dilation or negative padding");
  EXPECT_EQ(refusal(equal(x, x)),
            "gradients: ys must be floating, but 'equal' is bool[?, ?, ?, ?]");

  const Input seed = add_feed(spread({2, 5, 4, 3}));
  const Input dx = gradients({transpose(x, {0, 1, 2, 3})}, {x}, {seed})->front();
  EXPECT_EQ(try_run(session_of(graph, {.device = device()}), {dx}, feeds).status().argument(),
            "seed");
}

}  // namespace
}  // namespace poolkit::testing
