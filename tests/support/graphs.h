// Building and running graphs in few words.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "poolkit/graph_ops.h"
#include "poolkit/session.h"
#include "support/test_tensor.h"

namespace poolkit::testing {

inline constexpr int64_t kAny = kUnknownExtent;

/// A tensor by its values, which repeat to fill it.
struct Literal {
  Shape shape;
  Values values;
  DType dtype = DType::float32;

  /// A NaN equals a NaN.
  bool operator==(const Literal& other) const;
};

std::ostream& operator<<(std::ostream& stream, const Literal& literal);

/// 0, 1, 2 and so on.
Literal counting(const Shape& shape, DType dtype = DType::float32);
Literal list_of(const Values& values);

using Feeding = std::vector<std::pair<Input, Literal>>;

Input constant(Graph& graph, const Literal& literal);

Session session_of(const Graph& graph, const SessionOptions& options = {});

Result<std::vector<Literal>> try_run(const Session& session, const std::vector<Input>& fetches,
                                     const Feeding& feeds = {});
/// These two throw the message of an error.
std::vector<Literal> run_all(const Session& session, const std::vector<Input>& fetches,
                             const Feeding& feeds = {});
Literal run_one(const Session& session, const Input& fetch, const Feeding& feeds = {});
/// The message, or "ok".
std::string run_error(const Session& session, const Input& fetch, const Feeding& feeds = {});

Explanation explained(const Session& session, const std::vector<Input>& fetches,
                      const Feeding& feeds = {});
/// Such as "placeholder max_pool".
std::string ops_in(const Explanation& explanation);

/// A user's node that calls `action` and then copies x.
Input copy_after(std::function<void()> action, const Input& x, const NodeOptions& node = {});

/// x, with a first extent that only a run finds out.
Input with_late_extent(const Input& x);

}  // namespace poolkit::testing
