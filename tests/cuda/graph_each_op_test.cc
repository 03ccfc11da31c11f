// Every op as a node: with its shapes known when it is added, when it is fed, or only as it runs.

#include "cuda/each_op.h"
#include "support/each_device.h"
#include "support/graphs.h"

namespace poolkit::testing {
namespace {

enum class Known { at_once, when_fed, when_run };

class EachOpAsANode : public OnEachDevice {
 protected:
  static void check(DeviceCall& call, Known known) {
    const Problem& problem = call.plan().problem();
    Graph graph;
    std::vector<Input> inputs;
    std::vector<Feed> feeds;
    const std::string_view first = call.plan().inputs()[0].name;
    if (first == "dy") inputs.push_back(graph.zeros(DType::int8, problem.shape));
    for (TestTensor& tensor : call.inputs()) {
      const ConstTensorView view = tensor;
      const Shape shape = known == Known::when_fed ? Shape(view.shape.size(), kAny) : view.shape;
      feeds.push_back({graph.placeholder(view.dtype, shape), view});
      const Input& fed = feeds.back().placeholder;
      inputs.push_back(known == Known::when_run ? with_late_extent(fed) : fed);
    }
    const auto outputs = add_op(problem.op, inputs, problem.options);
    ASSERT_EQ(outputs.status().message(), "ok");
    if (known == Known::at_once) {
      EXPECT_EQ(outputs->front().shape(), call.plan().output_shape());
    }
    const auto results = session_of(graph, {.device = device()}).run({outputs->front()}, feeds);
    ASSERT_EQ(results.status().message(), "ok");
    EXPECT_EQ(results->front().device(), device());
    call.expect_right_output(0, results->front());
  }
};

INSTANTIATE_TEST_SUITE_P(, EachOpAsANode, OnEachDevice::devices(), OnEachDevice::name);

TEST_P(EachOpAsANode, GivesWhatItsPlanGives) {
  for (const int batch : {0, 2}) {
    for (const std::string& text : problems_of_each_cuda_op(batch)) {
      if (text.find("layout=NHW ") != std::string::npos) continue;
      DeviceCall call(text, device());
      for (const Known known : {Known::at_once, Known::when_fed, Known::when_run}) {
        SCOPED_TRACE(text + ", known at stage " + std::to_string(static_cast<int>(known)));
        check(call, known);
      }
    }
  }
}

}  // namespace
}  // namespace poolkit::testing
