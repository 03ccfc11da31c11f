// What the compiler rewrites, what it leaves, and how it says so.

#include <algorithm>

#include "support/check.h"
#include "support/each_device.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

class Rewrites : public OnEachDevice {
 protected:
  // Also checks that the results are those without rewrites.
  Explanation compiled(const std::vector<Input>& fetches) {
    Random random(3);
    const Feeding feeds{
        {x, {{2, 4, 6, 6}, random_values(random, DType::float32, 288, Data::hostile)}}};
    const Session plain = session_of(graph, {.device = device(), .rewrite = false});
    const Session session = session_of(graph, {.device = device()});
    EXPECT_EQ(run_all(session, fetches, feeds), run_all(plain, fetches, feeds));
    EXPECT_TRUE(explained(plain, fetches, feeds).rewrites.empty());
    return explained(session, fetches, feeds);
  }

  // An argument that only a run finds out.
  Input late_two() {
    return copy_after([] {}, constant(graph, list_of({2})));
  }

  static int64_t count_rewrites(const Explanation& explanation, std::string_view kind) {
    return std::ranges::count_if(explanation.rewrites,
                                 [&](const std::string& text) { return text.starts_with(kind); });
  }

  static PoolOptions same(int64_t window) {
    return {.layout = "NCHW", .window = {window}, .strides = {1}, .padding = Padding::same()};
  }

  Graph graph;
  Input x = graph.placeholder(DType::float32, {kAny, 4, 6, 6}, {.name = "x"});
};

INSTANTIATE_TEST_SUITE_P(, Rewrites, OnEachDevice::devices(), OnEachDevice::name);

TEST_P(Rewrites, FoldAndMerge) {
  const Input limit =
      cast(constant(graph, {{}, {1}, DType::int8}), DType::float32, {.name = "limit"});
  const Input a = greater(x, limit, {.name = "a"});
  const Input b = greater(x, constant(graph, {{}, {1}}), {.name = "b"});
  const Explanation explanation = compiled({logical_and(a, b)});
  EXPECT_EQ(ops_in(explanation), "placeholder constant greater logical_and");
  EXPECT_EQ(explanation.rewrites,
            (std::vector<std::string>{"fold: limit is a constant", "merge: constant_1 is limit",
                                      "merge: b is a"}));
  EXPECT_EQ(ops_in(compiled({copy_after([] {}, limit), copy_after([] {}, limit)})),
            "constant user_node user_node");
  EXPECT_EQ(
      ops_in(compiled({max_pool(x, same(2)), max_pool(x, {.layout = "NCHW", .window = {2}})})),
      "placeholder max_pool max_pool");
}

TEST_P(Rewrites, FoldingHasABudgetThatShapesDoNotNeed) {
  Input y = constant(graph, {{1 << 17}, {1}, DType::float64});
  for (int i = 0; i < 17; ++i) y = slice(y, {{-1}, {INT64_MIN}, {-1}});
  const Session session = session_of(graph, {.device = device()});
  EXPECT_EQ(ops_in(explained(session, {y, shape_of(y)})), "constant slice constant");
}

TEST_P(Rewrites, AFoldedShapeSettlesAnArgument) {
  const Input window = slice(shape_of(x), {{2}, {4}});
  const Explanation explanation =
      compiled({max_pool(x, {.layout = "NCHW"}, {.arguments = {{"window", window}}})});
  EXPECT_EQ(ops_in(explanation), "placeholder max_pool");
  EXPECT_EQ(explanation.nodes.back().outputs[0].shape, (Shape{2, 4, 1, 1}));
}

TEST_P(Rewrites, PeaksTakeOnePassAndNoTemporary) {
  const Input pooled = max_pool(x, same(3));
  const Input limit = constant(graph, {{1}, {1}});
  const Explanation bare = compiled({where(equal(pooled, x))});
  EXPECT_EQ(ops_in(bare), "placeholder find_peaks");
  EXPECT_EQ(bare.peak_bytes, 0);
  EXPECT_TRUE(bare.has_unknown_sizes);
  for (const Input& condition : {logical_and(equal(x, pooled), greater(x, limit)),
                                 logical_and(greater(pooled, limit), equal(pooled, x))}) {
    EXPECT_EQ(ops_in(compiled({where(condition)})), "placeholder constant find_peaks");
  }
  const Input wide = logical_and(equal(max_pool(x, same(9)), x), greater(x, limit));
  EXPECT_EQ(ops_in(compiled({where(wide)})), "placeholder constant find_peaks");
  const Input late = with_late_extent(x);
  EXPECT_EQ(ops_in(compiled({where(equal(max_pool(late, same(2)), late))})),
            "placeholder user_node find_peaks");
}

TEST_P(Rewrites, WhatOnlyLooksLikePeaksIsLeft) {
  const Input pooled = max_pool(x, same(3));
  const Input peaks = equal(pooled, x);
  const Input limit = constant(graph, {{}, {1}});
  for (const std::vector<Input>& fetches : std::vector<std::vector<Input>>{
           {where(peaks), pooled},
           {where(equal(min_pool(x, same(3)), x))},
           {where(equal(max_pool(x, {.layout = "NCHW", .window = {6}, .strides = {1}}), x))},
           {where(equal(pooled, transpose(x, {0, 1, 3, 2})))},
           {where(logical_and(peaks, greater(limit, x)))},
           {where(logical_and(peaks, greater(x, constant(graph, {{6}, {0, 1}}))))},
           {where(logical_and(peaks, greater(x, constant(graph, {{1, 1, 1, 1, 1}, {1}}))))}}) {
    EXPECT_EQ(ops_in(compiled(fetches)).find("find_peaks"), std::string::npos);
  }
}

TEST_P(Rewrites, APyramidBecomesACascadeForValuesOnly) {
  const Input small = max_pool(x, same(5), {.name = "5"});
  const Input middle = max_pool(x, same(9), {.name = "9"});
  const Input joined = concat({max_pool(x, same(13), {.name = "13"}), small, middle}, 1);
  const Explanation explanation = compiled({joined});
  EXPECT_EQ(explanation.rewrites,
            (std::vector<std::string>{"cascade: 9 pools 5", "cascade: 13 pools 9"}));
  EXPECT_EQ(explanation.nodes[3].settings, explanation.nodes[2].settings);

  EXPECT_TRUE(compiled({small, max_pool_with_indices(x, same(9))->indices}).rewrites.empty());
  const Input vast = concat({max_pool(x, same(17)), max_pool(x, same(19))}, 1);
  const Explanation backward = compiled({vast, gradients({vast}, {x})->front()});
  EXPECT_EQ(count_rewrites(backward, "cascade"), 1);
  for (const Explanation::Node& node : backward.nodes) {
    if (node.op == "max_pool_grad") {
      EXPECT_EQ(backward.nodes[node.inputs[0]].name, "x");
    }
  }
}

TEST_P(Rewrites, APoolSavesCompactIndicesForItsGradient) {
  PoolOptions across = same(3);
  across.window = {2, 3, 3, 3};
  PoolOptions largest = same(15);
  largest.window = {15, 17};
  PoolOptions compact = same(3);
  compact.compact_indices = true;
  for (const Input& y : {max_pool(x, same(3)), min_pool(x, across), max_pool(x, largest),
                         adaptive_max_pool(x, {"NCHW", {4}}), global_max_pool(x, {"NCHW"}),
                         output_of(max_pool_with_indices(x, compact))}) {
    // These seeds round as they are added, so the order of adding shows.
    const Input seed = avg_pool(y, same(3));
    const Explanation explanation =
        compiled({output_of(gradients({y}, {x}, {seed})), output_of(gradients({y}, {x}))});
    SCOPED_TRACE(to_string(explanation));
    EXPECT_EQ(count_rewrites(explanation, "indices"), 2);
    const auto is_pool = [](const Explanation::Node& node) {
      return node.op.ends_with("max_pool") || node.op == "min_pool";
    };
    EXPECT_EQ(std::ranges::count_if(explanation.nodes, is_pool), 1);
    for (const Explanation::Node& node : explanation.nodes) {
      if (!node.op.ends_with("_grad")) continue;
      ASSERT_EQ(node.inputs.size(), 2U) << "it must read dy and the indices, and not x";
      EXPECT_EQ(explanation.nodes[node.inputs[1]].outputs.back().dtype, DType::uint8);
    }
  }
  const Input late = with_late_extent(x);
  const NodeOptions strided{.arguments = {{"strides", late_two()}}};
  for (const Input& y : {max_pool(late, same(3)), min_pool(late, same(3), strided),
                         adaptive_max_pool(late, {"NCHW", {4}})}) {
    EXPECT_EQ(count_rewrites(compiled({y, output_of(gradients({y}, {late}))}), "indices"), 1);
  }
}

TEST_P(Rewrites, AGradientSearchesWhereNoPoolCanSaveIndices) {
  const Input y = max_pool(x, same(3));
  const Input wide = max_pool(x, same(16));
  const Input late = with_late_extent(x);
  const Input late_bins = adaptive_max_pool(late, {"HWCN", {1}});
  const Input late_window = max_pool(x, same(3), {.arguments = {{"window", late_two()}}});
  const auto with_int64 = max_pool_with_indices(x, same(3));
  for (const std::vector<Input>& fetches : std::vector<std::vector<Input>>{
           {output_of(gradients({y}, {x}))},
           {wide, output_of(gradients({wide}, {x}))},
           {late_bins, output_of(gradients({late_bins}, {late}))},
           {late_window, output_of(gradients({late_window}, {x}))},
           {y, max_pool_grad(x, y, same(3), {.arguments = {{"dilation", late_two()}}})},
           {with_int64->indices, output_of(gradients({with_int64->values}, {x}))},
           {max_pool_grad(x, y, same(2))},
           {min_pool_grad(x, y, same(3))},
           {max_pool_grad(y, y, same(3))}}) {
    EXPECT_EQ(count_rewrites(compiled(fetches), "indices"), 0);
  }
}

TEST_P(Rewrites, ChainsBecomeOnePermutationOrNone) {
  const auto shuffled = [](const Input& value) {
    return transpose(depth_to_space(transpose(value, {0, 2, 3, 1}), {"NHWC", 2}), {0, 3, 1, 2});
  };
  const Explanation one = compiled({shuffled(x)});
  EXPECT_EQ(ops_in(one), "placeholder permute");
  EXPECT_EQ(one.nodes.back().kernel, "copy");
  const Explanation none =
      compiled({space_to_depth(reshape(shuffled(x), {{-1, 1, 12, 12}}), {"NCHW", 2})});
  EXPECT_EQ(ops_in(none), "placeholder permute");
  EXPECT_EQ(none.nodes.back().kernel, "view");
  EXPECT_EQ(ops_in(compiled({shuffled(with_late_extent(x))})), "placeholder user_node permute");
}

TEST_P(Rewrites, PermutationsThatDoNotComposeStayRight) {
  const auto twisted = [](const Input& value) {
    return transpose(reshape(transpose(reshape(value, {{-1, 2, 3}}), {0, 2, 1}), {{-1, 2, 3}}),
                     {0, 2, 1});
  };
  EXPECT_TRUE(compiled({twisted(x)}).rewrites.empty());
  EXPECT_EQ(compiled({twisted(with_late_extent(x))}).rewrites.size(), 1U);

  const Input turned = transpose(with_late_extent(x), {1, 0, 2, 3});
  const Input bad =
      transpose(depth_to_space(turned, {"NCHW", 2}, {.name = "inside"}), {1, 0, 2, 3});
  const Session session = session_of(graph, {.device = device()});
  EXPECT_EQ(try_run(session, {bad}, {{x, counting({2, 4, 6, 6})}}).status().node(), "inside");
}

TEST(Explain, WritesTextAndGraphviz) {
  Graph graph;
  const Input x = graph.placeholder(DType::float32, {kAny, 3}, {.name = "a \"b\""});
  const Input y = where(cast(reshape(x, {{-1}}), DType::boolean));
  const Session session = session_of(graph);
  EXPECT_EQ(to_string(explained(session, {y})),
            "a \"b\" = placeholder() -> float32[?, 3]\n"
            "reshape = reshape(a \"b\"; shape=[-1]) -> float32[?] by view\n"
            "cast = cast(reshape; dtype=bool) -> bool[?] by deferred\n"
            "where = where(cast) -> int64[?, 1] by deferred\n"
            "peak memory: 0 bytes, and values of unknown size\n");
  const Explanation fed =
      explained(session, {reshape(x, {{-1}}, {.name = "flat"})}, {{x, counting({2, 3})}});
  EXPECT_EQ(to_graphviz(fed), R"(digraph poolkit {
  node [shape=box];
  n0 [label="a \"b\"\nplaceholder\nfloat32[2, 3]"];
  n1 [label="flat\nreshape by view\nfloat32[6]"];
  n0 -> n1;
}
)");
  EXPECT_EQ(session.statistics().cached_programs, 0);
}

}  // namespace
}  // namespace poolkit::testing
