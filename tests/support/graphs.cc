#include "support/graphs.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <stdexcept>

#include "core/shape.h"

namespace poolkit::testing {
namespace {

template <class T>
T value_of(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return std::move(result).value();
}

struct Fed {
  explicit Fed(const Feeding& feeding) {
    for (const auto& [placeholder, literal] : feeding) {
      feeds.push_back(
          {placeholder, tensors.emplace_back(literal.dtype, literal.shape, literal.values)});
    }
  }

  std::deque<TestTensor> tensors;
  std::vector<Feed> feeds;
};

Status copy_input(NodeCall& call) {
  const ConstTensorView& x = call.inputs()[0];
  const auto y = call.output(0, x.shape);
  if (!y.ok()) return y.status();
  return copy_bytes(y->data, call.device(), x.data, call.device(),
                    element_count(x.shape) * size_of(x.dtype), call.options().stream);
}

Input first_output(UserOp op, const Input& x, const NodeOptions& node) {
  return value_of(value_of(x).graph().user_node(std::move(op), {x}, node))[0];
}

}  // namespace

bool Literal::operator==(const Literal& other) const {
  const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  return shape == other.shape && dtype == other.dtype &&
         std::ranges::equal(values, other.values, same);
}

std::ostream& operator<<(std::ostream& stream, const Literal& literal) {
  return stream << name_of(literal.dtype) << ::testing::PrintToString(literal.shape) << " "
                << ::testing::PrintToString(literal.values);
}

Literal counting(const Shape& shape, DType dtype) {
  Values values(element_count(shape));
  std::iota(values.begin(), values.end(), 0.0);
  return {shape, values, dtype};
}

Literal list_of(const Values& values) { return {{std::ssize(values)}, values, DType::int64}; }

Input constant(Graph& graph, const Literal& literal) {
  return graph.constant(TestTensor(literal.dtype, literal.shape, literal.values));
}

Session session_of(const Graph& graph, const SessionOptions& options) {
  return value_of(Session::create(graph, options));
}

Result<std::vector<Literal>> try_run(const Session& session, const std::vector<Input>& fetches,
                                     const Feeding& feeds) {
  const auto tensors = session.run(fetches, Fed(feeds).feeds);
  if (!tensors.ok()) return tensors.status();
  std::vector<Literal> results;
  for (const Tensor& tensor : *tensors) {
    results.push_back({tensor.shape(), values_of(tensor), tensor.dtype()});
  }
  return results;
}

std::vector<Literal> run_all(const Session& session, const std::vector<Input>& fetches,
                             const Feeding& feeds) {
  return value_of(try_run(session, fetches, feeds));
}

Literal run_one(const Session& session, const Input& fetch, const Feeding& feeds) {
  return run_all(session, {fetch}, feeds)[0];
}

std::string run_error(const Session& session, const Input& fetch, const Feeding& feeds) {
  return try_run(session, {fetch}, feeds).status().message();
}

Explanation explained(const Session& session, const std::vector<Input>& fetches,
                      const Feeding& feeds) {
  return value_of(session.explain(fetches, Fed(feeds).feeds));
}

std::string ops_in(const Explanation& explanation) {
  std::string text;
  for (const Explanation::Node& node : explanation.nodes)
    text += (text.empty() ? "" : " ") + node.op;
  return text;
}

Input copy_after(std::function<void()> action, const Input& x, const NodeOptions& node) {
  return first_output({.types = [](const std::vector<TensorType>& inputs) { return inputs; },
                       .compute =
                           [action = std::move(action)](NodeCall& call) {
                             action();
                             return copy_input(call);
                           }},
                      x, node);
}

Input with_late_extent(const Input& x) {
  return first_output({.types =
                           [](std::vector<TensorType> inputs) {
                             inputs[0].shape[0] = kAny;
                             return inputs;
                           },
                       .compute = copy_input,
                       .on_device = true},
                      x, {});
}

}  // namespace poolkit::testing
