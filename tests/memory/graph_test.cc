// Building, differentiating, compiling and running a graph when memory runs out.

#include "starvation.h"
#include "support/check.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

// It keeps the first error, and goes on.
class Builder {
 public:
  template <class Call>
  auto operator()(const Call& call) {
    auto result = starved(call);
    if (!result.ok()) {
      EXPECT_EQ(result.status().code(), StatusCode::out_of_memory) << result.status().message();
      has_run_out = true;
    }
    return result;
  }

  bool has_run_out = false;
};

// Every kind of node, and a pattern for each rewrite.
std::vector<Input> build(Builder& add, Graph& graph, const Input& x) {
  const PoolOptions small{"NCHW", {3}, {1}, Padding::same()};
  const PoolOptions large{"NCHW", {5}, {1}, Padding::same()};
  const BlockOptions block{"NCHW", 2};
  const PerAxis axes{0, 1, 3, 2};
  const SliceOptions cut{{0}, {2}, {}, {1}};
  const ReshapeOptions flat{{-1}};
  const int64_t two = 2;
  const ConstTensorView window{&two, DType::int64};

  const Input pooled = add([&] { return max_pool(x, small); });
  const std::vector<Input> levels{add([&] { return min_pool(x, small); }),
                                  add([&] { return min_pool(x, large); })};
  const Input joined = add([&] { return concat(levels, 1); });
  const Input moved = add([&] { return transpose(space_to_depth(joined, block), axes); });
  const NodeOptions given{.arguments = {{"window", add([&] { return graph.constant(window); })}}};
  const Input y = add([&] { return reshape(avg_pool(slice(moved, cut), small, given), flat); });
  const std::vector<Input> ys{y};
  const std::vector<Input> xs{x};
  const Input found = add([&] { return where(equal(pooled, x)); });
  return {y, add([&] { return output_of(gradients(ys, xs)); }),
          add([&] { return cast(found, DType::float32); }), add([&] { return shape_of(x); }),
          found.ok() ? copy_after([] {}, found) : found};
}

Literal input() { return {{2, 1, 4, 4}, {3, 1, 4, 1, 5, 9, 2}}; }

TEST(OutOfMemoryInGraphs, IsAnErrorWhileBuilding) {
  const Shape shape{kAny, 1, 4, 4};
  fail_each_allocation([&] {
    Builder add;
    Graph graph = starved([] { return Graph(); });
    const Input x = add([&] { return graph.placeholder(DType::float32, shape); });
    const std::vector<Input> fetches = build(add, graph, x);
    const Status listed = starved([&] { return graph.add_output(x, "the name of an output"); });
    EXPECT_EQ(graph.find("the name of an output").ok(), listed.ok());
    // What was added before and after the failure works.
    for (const Input& fetch : {fetches[0], fetches[3]}) {
      if (!fetch.ok()) continue;
      EXPECT_EQ(run_error(session_of(graph), fetch, {{x, input()}}), "ok");
    }
    return add.has_run_out || !listed.ok();
  });
}

TEST(OutOfMemoryInGraphs, IsAnErrorThatASessionGetsOver) {
  Builder unstarved;
  Graph graph;
  const Input x = graph.placeholder(DType::float32, {kAny, 1, 4, 4});
  const std::vector<Input> fetches = build(unstarved, graph, x);
  const Literal fed = input();
  const std::vector<Literal> expected = run_all(session_of(graph), fetches, {{x, fed}});
  TestTensor tensor(fed.dtype, fed.shape, fed.values, {.order = {3, 2, 1, 0}});
  const std::vector<Feed> feeds{{x, tensor}};
  fail_each_allocation([&] {
    Builder call;
    const auto session = call([&] { return Session::create(graph, {.inter_op_threads = 2}); });
    if (!session.ok()) return true;
    auto results = call([&] { return session->run(fetches, feeds); });
    if (!results.ok()) results = session->run(fetches, feeds);
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_EQ(values_of(results->at(i)), expected[i].values);
    return call.has_run_out;
  });
}

TEST(OutOfMemoryInGraphs, IsAnErrorWhileExplaining) {
  Graph graph;
  const std::vector<Input> fetches{max_pool(graph.zeros(DType::int8, {4}), {"W", {2}})};
  const Session session = session_of(graph);
  fail_each_allocation([&] { return !Builder()([&] { return session.explain(fetches); }).ok(); });
}

}  // namespace
}  // namespace poolkit::testing
