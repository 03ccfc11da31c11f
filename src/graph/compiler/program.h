// The compiler's output: a list of steps that read and write numbered slots. It refers to no node,
// and runs do not change it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/compiler/ir.h"
#include "poolkit/session.h"

namespace poolkit::graph {

/// Holds one value during a run.
struct Slot {
  TensorType type;
  /// The step that fills it, or -1 if it only stands for a known shape.
  int step = -1;
  /// How often steps and results read it.
  int readers = 0;
  /// Whether its memory becomes a result, directly or through views.
  bool is_result = false;
};

struct Step {
  bool is_view() const {
    return kernel ? kernel->is_view() && !inputs.empty() : operation->is_view();
  }

  std::string name;
  OperationPtr operation;
  /// The slots that it reads. Those of `arguments` come last.
  std::vector<int> inputs{};
  std::vector<std::string> arguments{};
  Types outputs{};
  /// The slot of the first output. The others follow.
  int first_slot = 0;
  /// None if the step must be planned as it runs.
  std::optional<Kernel> kernel{};
  /// For a placeholder, the position of its feed.
  int feed = -1;
  /// For a constant. The session moves it to its device.
  std::shared_ptr<const Tensor> constant{};
  /// The steps that read its outputs, once for each read.
  std::vector<int> consumers{};
  /// How many of its inputs other steps fill.
  int producer_count = 0;
};

struct Program {
  /// In topological order.
  std::vector<Step> steps;
  std::vector<Slot> slots;
  /// The slot of each fetch.
  std::vector<int> results;
  std::vector<std::string> rewrites;
  /// At most how many steps that are worth a thread can run side by side.
  int width = 1;
};

Result<Program> compile(const Request& request);

/// What `Session::explain` reports of a program. It is in explanation.cc.
Explanation explanation_of(const Program& program);

}  // namespace poolkit::graph
