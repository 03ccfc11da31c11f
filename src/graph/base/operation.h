// What a node does, apart from where it stands. Each kind has its shapes, kernel and gradient in
// one class.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/copy_loops.h"
#include "graph/base/types.h"

namespace poolkit::graph {

class Backward;
class Operation;

using OperationPtr = std::shared_ptr<const Operation>;

/// A list among the options whose values are not known yet.
struct Pending {
  std::string_view name;
  /// It too may be unknown.
  int64_t length;

  /// A list that it might be.
  PerAxis stand_in(int64_t value) const {
    return PerAxis(length == kUnknownExtent ? 1 : length, value);
  }
};

using Pendings = std::vector<Pending>;

struct Kernel {
  /// The one output is the memory of the first input.
  static Kernel view() { return {"view"}; }

  bool is_view() const { return !run; }

  std::string_view name;
  /// It may refer to its operation, and is called from several threads at once.
  std::function<Status(NodeCall& call)> run{};
};

/// It is immutable, and shared between a graph and its programs.
class Operation : public std::enable_shared_from_this<Operation> {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  /// With static storage.
  virtual std::string_view kind() const = 0;
  /// All that tells it from others of its kind, unless it is unique.
  virtual std::string settings() const { return {}; }
  /// Whether it must be neither merged with its like nor folded.
  virtual bool is_unique() const { return false; }
  /// Whether its kernel is a view for all shapes.
  virtual bool is_view() const { return false; }
  /// Whether devices may differ in the last bits.
  virtual bool rounds() const { return false; }
  virtual bool reads_only_shape(int /*input*/) const { return false; }

  /// A copy with one of its lists replaced.
  virtual Result<OperationPtr> with_argument(std::string_view name, const PerAxis& values) const;

  /// Refuses what is wrong for all values of the unknowns, and for none else but empty ones.
  virtual Result<Types> infer(const Types& inputs, const Pendings& pending) const = 0;
  /// For known inputs, and the outputs that `infer` gave for them.
  virtual Result<Kernel> plan(const Types& inputs, const Types& outputs, Device device) const = 0;

  /// Whether it only moves the elements of its one input. If so, these are the loops for a known
  /// input that passed `infer`.
  virtual bool permutes() const { return false; }
  virtual CopyLoops permutation(const TensorType& /*input*/) const { return {}; }

  /// False where the gradient is zero.
  virtual bool passes_gradient(int input) const { return !reads_only_shape(input); }
  /// Gives the gradients that are wanted, of which there is at least one.
  virtual Status gradient(Backward& backward) const;
};

/// For an operation that has no such argument.
Status unknown_argument(std::string_view name);

}  // namespace poolkit::graph
