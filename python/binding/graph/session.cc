// Sessions, and what they explain.

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <utility>

#include "convert/arguments.h"
#include "convert/arrays.h"
#include "convert/dlpack.h"
#include "convert/tuples.h"
#include "errors.h"
#include "gil.h"
#include "graph.h"
#include "module.h"
#include "numpy_run.h"
#include "poolkit/session.h"
#include "signals.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

int count_from(const ArgumentReader& read, const char* name, nb::handle value) {
  const int64_t count = read.integer(name, value);
  if (!std::in_range<int>(count)) read.refuse(name, "within 32 bits", value);
  return static_cast<int>(count);
}

SessionOptions session_options_from(const nb::dict& keywords) {
  const ArgumentReader read("Session");
  const auto count = [&](const char* name) { return count_from(read, name, keywords[name]); };
  return {.inter_op_threads = count("inter_op_threads"),
          .intra_op_threads = count("intra_op_threads"),
          .device = unwrap(parse_device(read.text("device", keywords["device"])), "Session"),
          .rewrite = read.flag("rewrite", keywords["rewrite"]),
          .cache_size = count("cache_size")};
}

std::vector<Feed> feeds_from(const nb::list& placeholders, const nb::list& operands,
                             Buffers& buffers) {
  auto tensors = buffers.inputs(operands);
  std::vector<Feed> feeds;
  feeds.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    feeds.push_back({nb::cast<const Value&>(placeholders[i]), std::move(tensors[i])});
  }
  return feeds;
}

nb::list list_of(std::vector<Tensor> tensors) {
  nb::list items;
  for (Tensor& tensor : tensors) items.append(hand_over(std::move(tensor)));
  return items;
}

nb::tuple tuple_from(const Explanation::Node& node) {
  nb::list outputs;
  for (const TensorType& type : node.outputs) {
    outputs.append(nb::make_tuple(name_of(type.dtype), partial_tuple_of(type.shape)));
  }
  return nb::make_tuple(node.name, node.op, node.settings, node.kernel,
                        nb::tuple(nb::cast(node.inputs)), nb::tuple(outputs));
}

// Never holds the GIL while it is in the session, where it may wait for a thread that needs it.
class PythonSession {
 public:
  PythonSession(const Graph& graph, const nb::dict& keywords) : reader_(graph) {
    const SessionOptions options = session_options_from(keywords);
    session_ = unwrap(without_gil([&] { return Session::create(graph, options); }));
  }
  PythonSession(const PythonSession&) = delete;
  PythonSession& operator=(const PythonSession&) = delete;
  ~PythonSession() {
    without_gil([&] { session_.reset(); });
  }

  nb::list run(const nb::list& values, const nb::list& placeholders, const nb::list& operands,
               uintptr_t stream, bool on_host) const {
    Buffers buffers;
    return list_of(compute(inputs_from(values), feeds_from(placeholders, operands, buffers),
                           {.stream = pointer_at(stream), .on_host = on_host}));
  }

  // What the package's `run` returns, or None if the reader declines.
  nb::object run_numpy(nb::handle given_fetches, nb::handle given_feeds) const {
    Buffers buffers;
    const auto fetches = reader_.fetches(given_fetches);
    const auto feeds = fetches ? reader_.feeds(given_feeds, buffers) : std::nullopt;
    if (!feeds) return nb::none();
    std::vector<Tensor> tensors = compute(*fetches, *feeds, {.on_host = true});
    if (given_fetches.is_none() || PyList_Check(given_fetches.ptr()))
      return list_of(std::move(tensors));
    return hand_over(std::move(tensors.front()));
  }

  nb::tuple explain(const nb::list& values, const nb::list& placeholders,
                    const nb::list& operands) const {
    Buffers buffers;
    const auto fetches = inputs_from(values);
    const auto feeds = feeds_from(placeholders, operands, buffers);
    const auto found = unwrap(interruptible([&] { return session_->explain(fetches, feeds); }));
    nb::list nodes;
    for (const Explanation::Node& node : found.nodes) nodes.append(tuple_from(node));
    return nb::make_tuple(nodes, found.rewrites, found.peak_bytes, found.has_unknown_sizes,
                          to_string(found), to_graphviz(found));
  }

  nb::tuple statistics() const {
    const SessionStatistics counts = without_gil([&] { return session_->statistics(); });
    return nb::make_tuple(counts.cached_programs, counts.cache_hits, counts.cache_misses,
                          counts.pooled_bytes);
  }

 private:
  std::vector<Tensor> compute(const std::vector<Input>& fetches, const std::vector<Feed>& feeds,
                              const FetchOptions& options) const {
    return unwrap(interruptible([&] { return session_->run(fetches, feeds, options); }));
  }

  NumpyRunReader reader_;
  std::optional<Session> session_;
};

}  // namespace

void define_session(nb::module_& module) {
  nb::class_<PythonSession>(module, "Session")
      .def(nb::init<const Graph&, const nb::dict&>(), "graph"_a, "options"_a)
      .def("run", &PythonSession::run, "fetches"_a, "placeholders"_a, "feeds"_a, "stream"_a,
           "on_host"_a)
      .def("run_numpy", &PythonSession::run_numpy, "fetches"_a.none(), "feeds"_a.none())
      .def("explain", &PythonSession::explain, "fetches"_a, "placeholders"_a, "feeds"_a)
      .def("statistics", &PythonSession::statistics);
}

}  // namespace poolkit::python
