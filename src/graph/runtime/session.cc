#include "poolkit/session.h"

#include <optional>

#include "core/threads/interrupt.h"
#include "graph/base/copies.h"
#include "graph/base/store.h"
#include "graph/compiler/program_cache.h"
#include "graph/runtime/run.h"
#include "graph/runtime/uploads.h"
#include "poolkit/stream.h"

namespace poolkit {

using graph::Access;
using graph::Edge;
using graph::guarded_with_inputs;
using graph::ProgramCache;

namespace {

Status check_options(const SessionOptions& options) {
  for (const auto& [name, value] : {std::pair{"inter_op_threads", options.inter_op_threads},
                                    {"intra_op_threads", options.intra_op_threads},
                                    {"cache_size", options.cache_size}}) {
    if (value < 0) return invalid({name, {}, value}, "must not be negative");
  }
  return check_device(options.device);
}

// The nodes of a CUDA run are queued on one stream, so they need one thread.
int inter_op_count(const SessionOptions& options) {
  if (!options.device.is_cpu()) return 1;
  return options.inter_op_threads > 0 ? options.inter_op_threads : get_num_threads();
}

}  // namespace

struct Session::State {
  State(graph::StorePtr graph_store, const SessionOptions& given)
      : store(std::move(graph_store)),
        options(given),
        inter_op(inter_op_count(given)),
        cache(given.cache_size) {
    if (given.intra_op_threads > 0) intra_op.emplace(given.intra_op_threads);
  }

  Executor* executor() { return intra_op ? &*intra_op : nullptr; }

  // Also checks that all values are of this graph.
  Result<ProgramCache::Key> key_of(const std::vector<Input>& fetches,
                                   const std::vector<Feed>& feeds) const {
    ProgramCache::Key key;
    key.reserve(1 + 2 * fetches.size() + (3 + kMaxRank) * feeds.size());
    key.push_back(std::ssize(fetches));
    for (const Input& fetch : fetches) {
      const auto edge = graph::edge_in(store, "fetches", fetch);
      if (!edge.ok()) return edge.status();
      key.insert(key.end(), {edge->node->id, edge->output});
    }
    for (const auto& [placeholder, tensor] : feeds) {
      const auto edge = graph::edge_in(store, "feeds", placeholder);
      if (!edge.ok()) return edge.status();
      key.insert(key.end(),
                 {edge->node->id, static_cast<int64_t>(tensor.dtype), std::ssize(tensor.shape)});
      key.insert(key.end(), tensor.shape.begin(), tensor.shape.end());
    }
    return key;
  }

  Status check_feed(const ConstTensorView& tensor, void* stream) const {
    if (tensor.device.is_cpu() || tensor.device == options.device) {
      return graph::check_tensor("feed", tensor, stream);
    }
    const std::string own = options.device.is_cpu() ? "" : " or " + to_string(options.device);
    return invalid({"feed"}, "must be on cpu" + own + " but is on " + to_string(tensor.device));
  }

  // `key_of` must have accepted the fetches and feeds.
  Result<graph::Program> compile(const std::vector<Input>& fetches, const std::vector<Feed>& feeds,
                                 bool needs_all_feeds) {
    std::vector<Edge> edges;
    edges.reserve(fetches.size());
    for (const Input& fetch : fetches) edges.push_back(Access::edge(*fetch));
    std::vector<graph::FeedType> types;
    types.reserve(feeds.size());
    for (const auto& [placeholder, tensor] : feeds) {
      types.push_back({Access::edge(*placeholder).node, {tensor.dtype, tensor.shape}});
    }
    return graph::compile(
        {edges, types, options.device, executor(), options.rewrite, needs_all_feeds});
  }

  // Compiling calls users' functions, so it holds no lock.
  Result<ProgramCache::ProgramPtr> prepare(const std::vector<Input>& fetches,
                                           const std::vector<Feed>& feeds, void* stream) {
    const auto key = key_of(fetches, feeds);
    if (!key.ok()) return key.status();
    for (const auto& [placeholder, tensor] : feeds) {
      const graph::Node& node = *Access::edge(*placeholder).node;
      POOLKIT_RETURN_IF_ERROR(
          graph::name_node_in(check_feed(tensor, stream), node.name, *node.operation));
    }
    if (auto cached = cache.find(*key)) return cached;
    auto compiled = compile(fetches, feeds, true);
    if (!compiled.ok()) return std::move(compiled).status();
    // An interrupt leaves constants unfolded, and later runs must not inherit such a program.
    POOLKIT_RETURN_IF_ERROR(check_interrupt());
    if (!options.device.is_cpu()) {
      POOLKIT_RETURN_IF_ERROR(uploads.move_constants(*compiled, options.device, stream));
    }
    auto program = std::make_shared<const graph::Program>(std::move(compiled).value());
    cache.add(*key, program);
    return program;
  }

  Result<std::vector<Tensor>> run(const std::vector<Input>& fetches, const std::vector<Feed>& feeds,
                                  const FetchOptions& fetch) {
    const Device device = options.device;
    const auto capturing = is_capturing(device, fetch.stream);
    if (!capturing.ok()) return capturing.status();
    if (*capturing) return unsupported({"stream"}, "is being captured, but a run waits for it");
    const auto program = prepare(fetches, feeds, fetch.stream);
    if (!program.ok()) return program.status();

    const RunOptions run_options{.executor = executor(), .stream = fetch.stream};
    graph::Run run(**program, feeds, blocks,
                   {device, fetch.on_host ? Device::cpu() : device, run_options});
    auto results = guarded({}, [&]() -> Result<std::vector<Tensor>> {
      POOLKIT_RETURN_IF_ERROR(graph::execute_all(**program, run, inter_op));
      return run.collect();
    });
    // After an error too, since queued work still uses the feeds and the run's memory.
    Status finished = synchronize(device, fetch.stream);
    if (results.ok() && !finished.ok()) return finished;
    return results;
  }

  graph::StorePtr store;
  SessionOptions options;
  ThreadPool inter_op;
  std::optional<ThreadPool> intra_op;
  ProgramCache cache;
  graph::Uploads uploads;
  graph::BlockPool blocks;
};

Result<Session> Session::create(const Graph& graph, const SessionOptions& options) {
  return guarded("session", [&]() -> Result<Session> {
    POOLKIT_RETURN_IF_ERROR(check_options(options));
    if (!Access::store(graph)) return out_of_memory();
    return Session(std::make_shared<State>(Access::store(graph), options));
  });
}

Result<std::vector<Tensor>> Session::run(const std::vector<Input>& fetches,
                                         const std::vector<Feed>& feeds,
                                         const FetchOptions& options) const {
  return guarded_with_inputs("run", [&] { return state_->run(fetches, feeds, options); });
}

Result<Explanation> Session::explain(const std::vector<Input>& fetches,
                                     const std::vector<Feed>& feeds) const {
  return guarded_with_inputs("explain", [&]() -> Result<Explanation> {
    POOLKIT_RETURN_IF_ERROR(state_->key_of(fetches, feeds).status());
    const auto program = state_->compile(fetches, feeds, false);
    if (!program.ok()) return program.status();
    return graph::explanation_of(*program);
  });
}

SessionStatistics Session::statistics() const {
  SessionStatistics statistics = state_->cache.statistics();
  statistics.pooled_bytes = state_->blocks.bytes();
  return statistics;
}

}  // namespace poolkit
