// The ops that only graphs have, and arguments that are values.

#include "support/each_device.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

class GraphOps : public OnEachDevice {
 protected:
  // Of `x`, which is fed 0, 1, 2 and so on.
  Literal result(const Input& y, const Shape& shape = {2, 3}) {
    return run_one(session_of(graph, {.device = device()}), y, {{x, counting(shape)}});
  }

  Graph graph;
  Input x = graph.placeholder(DType::float32, {kAny, 3});
};

INSTANTIATE_TEST_SUITE_P(, GraphOps, OnEachDevice::devices(), OnEachDevice::name);

TEST_P(GraphOps, Concat) {
  const Input nines = constant(graph, {{2, 1}, {9}});
  EXPECT_EQ(result(concat({nines, x, graph.zeros(DType::float32, {2, 0}), nines}, -1)),
            (Literal{{2, 5}, {9, 0, 1, 2, 9, 9, 3, 4, 5, 9}}));
  EXPECT_EQ(result(concat({x, x}, 0), {1, 3}), (Literal{{2, 3}, {0, 1, 2, 0, 1, 2}}));
  EXPECT_EQ(result(concat({x, x}, 1), {0, 3}), (Literal{{0, 6}, {}}));
}

TEST_P(GraphOps, ReshapeAndTranspose) {
  EXPECT_EQ(result(reshape(x, {{3, -1}})), counting({3, 2}));
  EXPECT_EQ(result(reshape(x, {{kSameExtent, 1, -1}}), {0, 3}), (Literal{{0, 1, 3}, {}}));
  EXPECT_EQ(result(reshape(x, {{0, 3, 1}, true})), counting({2, 3, 1}));
  EXPECT_EQ(result(transpose(x, {1, 0})), (Literal{{3, 2}, {0, 3, 1, 4, 2, 5}}));
  EXPECT_EQ(result(transpose(x, {1, 0}), {0, 3}), (Literal{{3, 0}, {}}));
  const Input turned = slice(shape_of(x), {{-1}, {INT64_MIN}, {-1}});
  EXPECT_EQ(result(reshape(x, {}, {.arguments = {{"shape", turned}}})), counting({3, 2}));
}

TEST_P(GraphOps, Slice) {
  EXPECT_EQ(result(slice(x, {{1}, {INT64_MAX}, {}, {1}})), (Literal{{2, 2}, {1, 2, 4, 5}}));
  EXPECT_EQ(result(slice(x, {{-1, 9}, {-9, -9}, {-1, -2}})), (Literal{{2, 2}, {5, 3, 2, 0}}));
  EXPECT_EQ(result(slice(x, {{INT64_MAX}, {INT64_MIN}, {INT64_MIN}})),
            (Literal{{1, 3}, {3, 4, 5}}));
  EXPECT_EQ(result(slice(x, {{2}, {1}})), (Literal{{0, 3}, {}}));
}

TEST_P(GraphOps, CastAndShape) {
  EXPECT_EQ(result(cast(x, DType::boolean), {1, 3}), (Literal{{1, 3}, {0, 1, 1}, DType::boolean}));
  EXPECT_EQ(result(cast(x, DType::float32)), counting({2, 3}));
  EXPECT_EQ(result(shape_of(where(cast(x, DType::boolean)))), list_of({5, 2}));
}

TEST_P(GraphOps, OneIndexServesAllBoxes) {
  const Input image = reshape(x, {{2, 1, 3}});
  const Input boxes = constant(graph, {{2, 4}, {0, 0, 0, 0, 0, 1, 0, 1}});
  EXPECT_EQ(
      result(crop_and_resize(image, boxes, constant(graph, {{}, {1}, DType::int32}), {"NHW", {1}})),
      (Literal{{2, 1, 1}, {3, 5}}));
}

TEST_P(GraphOps, AFedWindowAndStrideAreCheckedByTheRunThatGetsThem) {
  const Input window = graph.placeholder(DType::int64, {kAny});
  const Input stride = graph.placeholder(DType::int32, {});
  const Input y =
      max_pool(x, {.layout = "HW"},
               {.name = "pool", .arguments = {{"window", window}, {"strides", stride}}});
  const Session session = session_of(graph, {.device = device()});
  const auto feeds = [&](const Values& extents, double step) {
    return Feeding{
        {x, counting({2, 3})}, {window, list_of(extents)}, {stride, {{}, {step}, DType::int32}}};
  };
  EXPECT_EQ(run_one(session, y, feeds({1, 2}, 1)), (Literal{{2, 2}, {1, 2, 4, 5}}));
  EXPECT_EQ(run_error(session, y, feeds({1, 2}, 0)),
            "node 'pool': max_pool: strides for dimension 0 must be positive but is 0");
  EXPECT_EQ(try_run(session, {y}, feeds(Values(9, 1), 1)).status().node(), "pool");
  EXPECT_EQ(run_one(session, y, feeds({2, 1}, 2)), (Literal{{1, 2}, {3, 5}}));
}

}  // namespace
}  // namespace poolkit::testing
