// Adding nodes: their names, their shapes, and the mistakes that are knowable by then.

#include <gtest/gtest.h>

#include <thread>

#include "support/graphs.h"

namespace poolkit::testing {
namespace {

class Building : public ::testing::Test {
 protected:
  Input input(const Shape& shape, DType dtype = DType::float32) {
    return graph.placeholder(dtype, shape);
  }

  static Shape shape(const Input& value) {
    EXPECT_EQ(value.status().message(), "ok");
    return value.ok() ? value->shape() : Shape();
  }
  static std::string error(const Input& value) { return value.status().message(); }

  Graph graph;
  const PoolOptions halve{.layout = "NHWC", .window = {2}};
};

TEST_F(Building, NamesAreUniqueAndFindTheirValues) {
  const Input x = graph.placeholder(DType::float32, {1, 4, 4, 1}, {.name = "x"});
  EXPECT_EQ(max_pool(x, halve)->name(), "max_pool");
  EXPECT_EQ(max_pool(x, halve, {.name = "max_pool_1"})->name(), "max_pool_1");
  EXPECT_EQ(max_pool(x, halve)->name(), "max_pool_2");
  const auto both = max_pool_with_indices(x, halve, {.name = "top", .scope = "head"});
  EXPECT_EQ(both->indices.name(), "head/top:1");
  EXPECT_EQ(*graph.find("head/top:1"), both->indices);
  EXPECT_EQ(error(graph.find("head/top:2")),
            "name must be that of a value of the graph but is 'head/top:2'");
  EXPECT_EQ(error(max_pool(x, halve, {.name = "x"})),
            "node 'x': max_pool: name belongs to another value of the graph");

  EXPECT_TRUE(graph.add_output(both->values, "y").ok());
  EXPECT_FALSE(graph.add_output(both->indices, "y").ok());
  EXPECT_EQ(*graph.find("y"), both->values);
  EXPECT_EQ(graph.outputs().size(), 1U);
  EXPECT_EQ(graph.inputs(), std::vector{*x});
}

TEST_F(Building, OnlyExtentsThatDependOnUnknownOnesAreUnknown) {
  const Input x = input({kAny, 9, kAny, 8});
  EXPECT_EQ(shape(max_pool(x, {.layout = "NHWC", .window = {3}})), (Shape{kAny, 3, kAny, 8}));
  EXPECT_EQ(shape(global_avg_pool(x, {"NHWC"})), (Shape{kAny, 1, 1, 8}));
  EXPECT_EQ(shape(adaptive_max_pool(x, {"NHWC", {2, 5}})), (Shape{kAny, 2, 5, 8}));
  EXPECT_EQ(shape(depth_to_space(x, {"NHWC", 2})), (Shape{kAny, 18, kAny, 2}));
  EXPECT_EQ(shape(space_to_depth(x, {"NHWC", 3})), (Shape{kAny, 3, kAny, 72}));
  EXPECT_EQ(shape(equal(x, input({5, 1}))), (Shape{kAny, 9, 5, 8}));
  EXPECT_EQ(shape(greater(input({1, 1}), input({kAny}))), (Shape{1, kAny}));
  EXPECT_EQ(shape(where(equal(x, x))), (Shape{kAny, 4}));
  EXPECT_EQ(shape(gather(x, input({kAny, 2}, DType::int32), {2})), (Shape{kAny, 9, kAny, 2, 8}));
  EXPECT_EQ(shape(crop_and_resize(x, input({6, kAny}), input({kAny}, DType::int32), {"NHWC", {3}})),
            (Shape{6, 3, 3, 8}));
  EXPECT_EQ(shape(concat({x, input({2, 1, kAny, 8})}, -3)), (Shape{2, 10, kAny, 8}));
  EXPECT_EQ(shape(transpose(x, {3, -2, 1, 0})), (Shape{8, kAny, 9, kAny}));
  EXPECT_EQ(shape(slice(x, {{0, 1}, {1, -1}, {1, 2}})), (Shape{kAny, 4, kAny, 8}));
  EXPECT_EQ(shape(reshape(input({kAny, 2, 3}), {{kSameExtent, -1}})), (Shape{kAny, 6}));
}

TEST_F(Building, AnArgumentLeavesOpenOnlyTheAxesThatItCanReach) {
  const Input x = input({2, 8, 8, 3});
  const auto pooled = [&](const Input& window) {
    return max_pool(x, {.layout = "NHWC"}, {.name = "", .arguments = {{"window", window}}});
  };
  EXPECT_EQ(shape(pooled(input({}, DType::int32))), (Shape{2, kAny, kAny, 3}));
  EXPECT_EQ(shape(pooled(input({4}, DType::int64))), Shape(4, kAny));
  EXPECT_EQ(shape(pooled(constant(graph, list_of({2, 4})))), (Shape{2, 4, 2, 3}));
  EXPECT_EQ(error(pooled(constant(graph, list_of({2, 0})))),
            "node 'max_pool_3': max_pool: window for dimension 2 must be positive but is 0");
  EXPECT_EQ(pooled(input({3}, DType::int64)).status().argument(), "window");
  EXPECT_EQ(error(pooled(input({2}))),
            "node 'max_pool_3': max_pool: window must be an int32 or int64, or a list of up to 8, "
            "but is float32[2]");
  EXPECT_EQ(
      max_pool(x, halve, {.arguments = {{"layout", input({}, DType::int32)}}}).status().argument(),
      "arguments");
}

TEST_F(Building, AMistakeNamesItsNodeAndAddsNothing) {
  const Input x = input({kAny, 4, 4, 3});
  const NodeOptions bad{.name = "bad"};
  EXPECT_EQ(error(avg_pool(x, {.layout = "NHWC", .window = {2}, .strides = {1, 0}}, bad)),
            "node 'bad': avg_pool: strides for dimension 2 must be positive but is 0");
  EXPECT_EQ(
      error(max_pool_grad(x, input({kAny, 2, 3, 3}), halve, bad)),
      "node 'bad': max_pool_grad: dy must have shape [?, 2, 2, 3] but has shape [?, 2, 3, 3]");
  EXPECT_EQ(error(equal(x, input({}, DType::int32), bad)),
            "node 'bad': equal: b must have dtype float32 but has dtype int32");
  EXPECT_EQ(error(equal(x, input({5}), bad)),
            "node 'bad': equal: b shape for dimension 0 must be 1 or 3 to broadcast with "
            "[1, 4, 4, 3] but is 5, with 1 for each unknown extent");
  for (const Input& refused :
       {depth_to_space(x, {"NHWC", 2}, bad), max_pool(x, {.layout = "HW", .window = {2}}, bad),
        where(x, bad), gather(x, x, {}, bad), concat({x, input({1, 4, 5, 3})}, 0, bad),
        concat({x, x}, 4, bad), transpose(x, {0, 1, 1, 2}, bad), reshape(x, {{-1, -1}}, bad),
        reshape(x, {{7}}, bad), slice(x, {{0}, {1}, {0}}, bad), slice(x, {{0, 0}, {1}}, bad),
        cast(x, DType::complex64, bad), cast(x, static_cast<DType>(99), bad),
        crop_and_resize(x, input({2, 5}), input({2}, DType::int32), {"NHWC", {2}}, bad),
        crop_and_resize(x, input({2, 4}), input({3}, DType::int32), {"NHWC", {2}}, bad),
        graph.placeholder(DType::float32, {-2}, bad),
        graph.placeholder(DType::int8, Shape(9, 1), bad),
        graph.zeros(DType::float32, {INT64_MAX, 2}, bad)}) {
    EXPECT_EQ(refused.status().node(), "bad") << error(refused);
  }
  EXPECT_FALSE(graph.find("bad").ok());
}

TEST_F(Building, AnyCountOfInputsAndAnyOptionsGiveAValueOrAnError) {
  const Input x = input({kAny, 4, 4, 4});
  for (const Op op : all_ops()) {
    for (const Op other : {op, Op::max_pool, Op::where}) {
      for (size_t count = 0; count <= 6; ++count) {
        const auto added = add_op(op, std::vector(count, x), default_options(other));
        const bool compares = (op == Op::equal || op == Op::greater) && other != Op::max_pool;
        EXPECT_EQ(added.ok(), compares && count == 2) << name_of(op) << " of " << count;
      }
    }
  }
  EXPECT_EQ(add_op(static_cast<Op>(-1), {x}, NoOptions()).status().argument(), "op");
}

TEST_F(Building, AnErrorPassesThroughLaterNodesUnchanged) {
  const Input bad =
      max_pool(input({1, 4, 4, 1}), {.layout = "NHWC", .window = {0}}, {.name = "first"});
  const Input last = where(equal(transpose(bad, {0, 1, 2, 3}), bad));
  EXPECT_EQ(error(last), error(bad));
  EXPECT_EQ(run_error(session_of(graph), last), error(bad));
  EXPECT_EQ(error(output_of(gradients({bad}, {bad}))), error(bad));
  EXPECT_EQ(error(output_of(max_pool_with_indices(bad, {.layout = "W"}), 1)), error(bad));
}

TEST_F(Building, OneOfSeveralOutputsCanBeAnInput) {
  const auto both = max_pool_with_indices(input({4}), {.layout = "W", .window = {2}});
  EXPECT_EQ(*output_of(both), both->values);
  EXPECT_EQ(*output_of(both, 1), both->indices);
  EXPECT_EQ(error(output_of(both, 2)), "output_of: index must be in the range [0, 2) but is 2");
  EXPECT_EQ(error(output_of(both, -1)), "output_of: index must be in the range [0, 2) but is -1");
}

TEST_F(Building, ValuesOfAnotherGraphAreRefused) {
  const Input foreign = Graph().placeholder(DType::float32, {2}, {.name = "far"});
  EXPECT_EQ(error(equal(input({2}), foreign)),
            "node 'equal': equal: inputs must be of one graph, but 'far' is of another");
  EXPECT_EQ(run_error(session_of(graph), foreign),
            "run: fetches must be of one graph, but 'far' is of another");
}

TEST_F(Building, ThreadsMayAddNodesWhileASessionRuns) {
  const Input x = input({kAny, 2, 2, 1});
  const Session session = session_of(graph);
  const auto work = [&] {
    for (int i = 0; i < 50; ++i) {
      EXPECT_EQ(run_one(session, max_pool(x, halve), {{x, counting({1, 2, 2, 1})}}).values,
                Values{3});
    }
  };
  std::thread other(work);
  work();
  other.join();
  EXPECT_TRUE(graph.find("max_pool_99").ok());
}

TEST_F(Building, DepthIsNotLimitedByTheStack) {
  const Input x = input({2, 3});
  Input y = x;
  for (int i = 0; i < 20'000; ++i) y = transpose(y, {1, 0});
  const Session session = session_of(graph);
  const Feeding feeds{{x, counting({2, 3})}};
  EXPECT_EQ(run_one(session, y, feeds), counting({2, 3}));
  EXPECT_EQ(run_one(session, gradients({y}, {x})->front(), feeds).values, Values(6, 1));
}

}  // namespace
}  // namespace poolkit::testing
