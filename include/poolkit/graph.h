// Graphs of ops whose extents may be unknown until they run. docs/graphs.md is the guide,
// graph_ops.h has a function for each op, and session.h runs them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "poolkit/export.h"
#include "poolkit/plan.h"

namespace poolkit {

namespace graph {
struct Access;
struct Node;
class Store;
}  // namespace graph

class Graph;

struct TensorType {
  DType dtype = DType::float32;
  /// Any extent may be `kUnknownExtent`. The rank is always known.
  Shape shape{};

  bool operator==(const TensorType&) const = default;
};

/// One output of a node. It is cheap to copy, and keeps its graph alive.
class POOLKIT_API Value {
 public:
  // Copying only, so that no value is ever left empty by a move.
  Value(const Value&) = default;
  Value& operator=(const Value&) = default;
  ~Value() = default;

  /// The node's name, with such as ":1" for an output after its first.
  std::string name() const;
  const TensorType& type() const;
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  Graph graph() const;

  bool operator==(const Value&) const = default;

 private:
  friend graph::Access;

  Value(std::shared_ptr<graph::Store> store, const graph::Node* node, int output)
      : store_(std::move(store)), node_(node), output_(output) {}

  std::shared_ptr<graph::Store> store_;
  const graph::Node* node_;
  int output_;
};

/// A function that is given an error passes it on, so only the last result needs checking.
using Input = Result<Value>;

/// One of the values from a function that gives several, or its error.
POOLKIT_API Result<Value> output_of(const Result<std::vector<Value>>& outputs, int index = 0);

struct NodeOptions {
  /// It must be new to the graph. Empty means the op's name, with a number if that is taken.
  std::string name{};
  /// Goes before the name, with a slash.
  std::string scope{};
  /// Lists among the op's options that a value of the graph gives instead, such as "window" and
  /// "strides". Each is int32 or int64, of rank 0 or 1, and is checked as soon as it is known.
  std::vector<std::pair<std::string, Input>> arguments{};
  /// As in `RunOptions`.
  bool check = true;
};

/// One run of a node. All its tensors are dense, row-major and on `device()`.
class POOLKIT_API NodeCall {
 public:
  NodeCall() = default;
  NodeCall(const NodeCall&) = delete;
  NodeCall& operator=(const NodeCall&) = delete;
  virtual ~NodeCall() = default;

  virtual std::span<const ConstTensorView> inputs() const = 0;
  virtual std::span<const TensorType> output_types() const = 0;
  virtual Device device() const = 0;
  /// The session's threads and the run's stream.
  virtual const RunOptions& options() const = 0;

  /// Uninitialized memory for an output. Ask once for each, on the thread that was called.
  Result<TensorView> output(int index = 0);
  /// The same for an output with extents that depend on data.
  Result<TensorView> output(int index, const Shape& shape);

 private:
  virtual Result<void*> allocate(int index, const Shape& shape) = 0;
  virtual bool has_allocated(int index) const = 0;

  friend graph::Access;
};

/// A node of your own. Its functions may throw, and may be called from several threads at once.
/// The graph owns them, so one that captures a `Value`, `Graph` or `Session` of it keeps it from
/// ever being freed. Pass such a value as an input, and get the graph from that.
struct UserOp {
  /// The outputs for these inputs. It is called as the node is added, and again as extents become
  /// known. An extent that depends on data stays unknown.
  std::function<Result<std::vector<TensorType>>(const std::vector<TensorType>& inputs)> types{};
  std::function<Status(NodeCall& call)> compute{};
  /// Optional. Adds the nodes for each input's gradient. No value means zeros.
  std::function<Result<std::vector<std::optional<Value>>>(
      const std::vector<Value>& inputs, const std::vector<Value>& outputs,
      const std::vector<Value>& output_gradients)>
      gradient{};
  /// Whether `compute` takes tensors on the session's device. If not, they are copied to the host.
  bool on_device = false;
};

/// Copies of a graph are that same graph. Nodes never change, and any thread may add one at any
/// time, also while a session runs.
class POOLKIT_API Graph {
 public:
  /// If memory runs out here, adding a node says so.
  Graph();

  // Copying only, so that no graph is ever left empty by a move.
  Graph(const Graph&) = default;
  Graph& operator=(const Graph&) = default;
  ~Graph() = default;

  Result<Value> placeholder(DType dtype, const Shape& shape, const NodeOptions& node = {});
  /// Copies a tensor on the CPU.
  Result<Value> constant(const ConstTensorView& tensor, const NodeOptions& node = {});
  /// Takes no memory until its elements are read, so it can stand for a shape.
  Result<Value> zeros(DType dtype, const Shape& shape, const NodeOptions& node = {});
  Result<std::vector<Value>> user_node(UserOp op, const std::vector<Input>& inputs,
                                       const NodeOptions& node = {});

  /// Lists a value among the graph's results, under a name that no other value has.
  Status add_output(const Input& value, std::string_view name);

  /// By `Value::name`, or by an output's name.
  Result<Value> find(std::string_view name) const;
  /// The placeholders, and the outputs, in the order in which they were added.
  std::vector<Value> inputs() const;
  std::vector<std::pair<std::string, Value>> outputs() const;

  bool operator==(const Graph&) const = default;

 private:
  friend graph::Access;

  explicit Graph(std::shared_ptr<graph::Store> store) : store_(std::move(store)) {}

  std::shared_ptr<graph::Store> store_;
};

/// Adds any op, with the inputs that plan.h lists. An op that lacks x there takes, before them, any
/// value of that shape. `box_indices` may also be one index for all boxes, of rank 0.
POOLKIT_API Result<std::vector<Value>> add_op(Op op, const std::vector<Input>& inputs,
                                              const Options& options, const NodeOptions& node = {});

/// Joins values of one dtype and rank. A negative axis counts from the end.
POOLKIT_API Result<Value> concat(const std::vector<Input>& values, int64_t axis,
                                 const NodeOptions& node = {});

/// In a new shape, the input's extent on that axis.
inline constexpr int64_t kSameExtent = -2;

struct ReshapeOptions {
  /// One extent may be `kUnknownExtent`, for what is left. It may be an argument of known length.
  Shape shape{};
  /// Whether 0 means `kSameExtent`, as in ONNX.
  bool zero_keeps = false;
};

/// The same elements in row-major order. Nothing is copied.
POOLKIT_API Result<Value> reshape(const Input& x, const ReshapeOptions& options,
                                  const NodeOptions& node = {});

/// Axis i of the result is `axes[i]` of x.
POOLKIT_API Result<Value> transpose(const Input& x, const PerAxis& axes,
                                    const NodeOptions& node = {});

/// As in NumPy: negative positions count from the end, and those out of range are clamped. The
/// first three may be arguments.
struct SliceOptions {
  PerAxis starts{};
  PerAxis stops{};
  /// Empty means 1.
  PerAxis steps{};
  /// Empty means the first ones.
  PerAxis axes{};
};

POOLKIT_API Result<Value> slice(const Input& x, const SliceOptions& options,
                                const NodeOptions& node = {});

/// Between floating types, integer types and bool.
POOLKIT_API Result<Value> cast(const Input& x, DType dtype, const NodeOptions& node = {});

/// The extents of x, as int64.
POOLKIT_API Result<Value> shape_of(const Input& x, const NodeOptions& node = {});

/// x, but a constant to `gradients`.
POOLKIT_API Result<Value> stop_gradient(const Input& x, const NodeOptions& node = {});

/// For each of `xs`, the gradient of the sum of all elements of `ys`, which are weighted by `seeds`
/// if there are any. All are floating. An x that no y depends on gets zeros.
POOLKIT_API Result<std::vector<Value>> gradients(const std::vector<Input>& ys,
                                                 const std::vector<Input>& xs,
                                                 const std::vector<Input>& seeds = {});

}  // namespace poolkit
