// What a node computes, apart from its name and inputs. Each kind of operation has its shape
// inference, kernel and gradient in one class.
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

/// An option, such as `window`, whose values come from an input that is not known yet.
struct PendingArgument {
  std::string_view name;
  /// May be `kUnknownExtent`.
  int64_t length;

  /// A list of the right length, for shape inference to plan with.
  PerAxis stand_in(int64_t value) const {
    return PerAxis(length == kUnknownExtent ? 1 : length, value);
  }
};

using PendingArguments = std::vector<PendingArgument>;

struct Kernel {
  /// A kernel that does nothing: the one output shares the memory of the first input.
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

  /// The name of the op, in a string with static storage.
  virtual std::string_view kind() const = 0;
  /// Its options as text. Operations of equal kind and settings are merged, unless they are unique.
  virtual std::string settings() const { return {}; }
  /// Whether it must be neither merged with an equal node nor constant-folded.
  virtual bool is_unique() const { return false; }
  /// Whether its kernel is a view for all shapes.
  virtual bool is_view() const { return false; }
  /// Whether devices may differ in the last bits.
  virtual bool rounds() const { return false; }
  virtual bool reads_only_shape(int /*input*/) const { return false; }

  /// A copy whose list option `name` is `values`.
  virtual Result<OperationPtr> with_argument(std::string_view name, const PerAxis& values) const;

  /// The output types. It refuses inputs that are invalid whatever the unknown extents and
  /// arguments turn out to be, and may refuse those that are valid only if a tensor is empty.
  virtual Result<Types> infer(const Types& inputs, const PendingArguments& pending) const = 0;
  /// For known inputs, and the outputs that `infer` gave for them.
  virtual Result<Kernel> plan(const Types& inputs, const Types& outputs, Device device) const = 0;

  /// Whether it only moves the elements of its one input. If so, these are the loops for a known
  /// input that passed `infer`.
  virtual bool permutes() const { return false; }
  virtual CopyLoops permutation(const TensorType& /*input*/) const { return {}; }

  /// False if the gradient with respect to this input is always zero.
  virtual bool passes_gradient(int input) const { return !reads_only_shape(input); }
  /// Calls `backward.give` for each input whose gradient is wanted. There is at least one.
  virtual Status gradient(Backward& backward) const;
};

/// The error of an operation that has no list option of this name.
Status unknown_argument(std::string_view name);

}  // namespace poolkit::graph
