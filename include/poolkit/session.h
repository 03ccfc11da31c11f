// Running graphs. docs/graphs.md is the guide.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "poolkit/export.h"
#include "poolkit/graph.h"

namespace poolkit {

struct SessionOptions {
  /// How many nodes of one run may work side by side on the CPU. 0 means `get_num_threads()`.
  int inter_op_threads = 0;
  /// How many threads one node may use. 0 means the default executor.
  int intra_op_threads = 0;
  Device device{};
  /// Whether to fold constants, merge duplicates and replace patterns. Results are equal either
  /// way, but a node that a folded shape makes needless does not run, and so cannot fail.
  bool rewrite = true;
  /// How many combinations of fetches and feed shapes stay compiled. The least recent goes first.
  int cache_size = 64;
};

struct Feed {
  Input placeholder;
  /// With any strides, on the CPU or on the session's device.
  ConstTensorView tensor;
};

struct FetchOptions {
  /// On CUDA, the `cudaStream_t` that does all the work. Null is the legacy default stream.
  void* stream = nullptr;
  /// Whether the results come to the CPU, rather than stay on the session's device.
  bool on_host = false;
};

/// What a run would do.
struct Explanation {
  struct Node {
    std::string name;
    std::string op;
    std::string settings;
    /// "deferred" for a node that is planned as it runs, and "view" for one that moves nothing.
    std::string kernel;
    /// The positions of the nodes that it reads.
    std::vector<int> inputs;
    std::vector<TensorType> outputs;
  };

  /// In the order of a run on one thread.
  std::vector<Node> nodes;
  /// Each starts with its kind and a colon: fold, merge, peaks, indices, cascade or permute.
  std::vector<std::string> rewrites;
  /// The most bytes of computed values that are alive at once in that order, results included.
  int64_t peak_bytes = 0;
  /// Whether there are also values whose size is not known yet.
  bool has_unknown_sizes = false;
};

POOLKIT_API std::string to_string(const Explanation& explanation);
POOLKIT_API std::string to_graphviz(const Explanation& explanation);

struct SessionStatistics {
  int64_t cached_programs = 0;
  int64_t cache_hits = 0;
  int64_t cache_misses = 0;
  /// Memory for intermediate values that is kept for the next run.
  int64_t pooled_bytes = 0;
};

/// Copies of a session are that same session. Any number of threads may run it at once.
class POOLKIT_API Session {
 public:
  static Result<Session> create(const Graph& graph, const SessionOptions& options = {});

  // Copying only, so that no session is ever left empty by a move.
  Session(const Session&) = default;
  Session& operator=(const Session&) = default;
  ~Session() = default;

  /// Computes the fetches and nothing else, and returns when all work is done, on CUDA too. Each
  /// result is row-major, in memory of its own. An error names its node, and affects no other run.
  Result<std::vector<Tensor>> run(const std::vector<Input>& fetches, const std::vector<Feed>& feeds,
                                  const FetchOptions& options = {}) const;

  /// Reads only the feeds' dtypes and shapes. A placeholder that is not fed keeps its own shape.
  Result<Explanation> explain(const std::vector<Input>& fetches,
                              const std::vector<Feed>& feeds = {}) const;

  SessionStatistics statistics() const;

 private:
  struct State;

  explicit Session(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace poolkit
