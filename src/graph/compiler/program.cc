#include "graph/compiler/program.h"

#include <algorithm>

#include "core/errors.h"
#include "graph/base/sources.h"
#include "graph/compiler/rewrites.h"

namespace poolkit::graph {
namespace {

// A step that moves fewer bytes finishes sooner than another thread wakes.
constexpr int64_t kBytesWorthAThread = 128 << 10;

int add_slot(Program& program, const TensorType& type, int step) {
  program.slots.push_back({type, step});
  return static_cast<int>(program.slots.size() - 1);
}

// `first_slots` has the slot of each node's first output, by the node's id.
Status add_step(Program& program, const Node& node, Device device, std::vector<int>& first_slots) {
  const auto position = static_cast<int>(program.steps.size());
  Step step{.name = node.name,
            .operation = node.operation,
            .arguments = node.arguments,
            .outputs = node.outputs,
            .constant = constant_of(*node.operation)};
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Edge& input = node.inputs[i];
    if (!node.needs(i)) {
      step.inputs.push_back(add_slot(program, input.type(), -1));
      continue;
    }
    Slot& slot =
        program.slots[step.inputs.emplace_back(first_slots[input.node->id] + input.output)];
    ++slot.readers;
    program.steps[slot.step].consumers.push_back(position);
    ++step.producer_count;
  }
  first_slots[node.id] = step.first_slot = static_cast<int>(program.slots.size());
  for (const TensorType& output : node.outputs) add_slot(program, output, position);

  const Types inputs = node.operand_types();
  if (node.arguments.empty() && are_known(inputs)) {
    auto kernel = node.operation->plan(inputs, node.outputs, device);
    if (!kernel.ok()) return std::move(kernel).status();
    step.kernel = std::move(kernel).value();
  }
  program.steps.push_back(std::move(step));
  return {};
}

void add_result(Program& program, int slot) {
  program.results.push_back(slot);
  ++program.slots[slot].readers;
  while (!std::exchange(program.slots[slot].is_result, true)) {
    const Step& step = program.steps[program.slots[slot].step];
    if (step.is_view()) slot = step.inputs[0];
  }
}

bool is_worth_a_thread(const Program& program, const Step& step) {
  if (step.feed >= 0 || step.constant || step.is_view()) return false;
  const auto is_large = [](const TensorType& type) {
    return !is_known(type.shape) || bytes_of(type) >= kBytesWorthAThread;
  };
  const auto reads_much = [&](int slot) {
    return program.slots[slot].step >= 0 && is_large(program.slots[slot].type);
  };
  // Nothing is known of the time that a user's node takes.
  return step.operation->is_unique() || std::ranges::any_of(step.outputs, is_large) ||
         std::ranges::any_of(step.inputs, reads_much);
}

// An upper bound on parallelism: the steps on the longest path run one at a time.
int width_of(const Program& program) {
  std::vector<int> depths(program.steps.size());
  int count = 0;
  int longest = 1;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    if (is_worth_a_thread(program, program.steps[i])) {
      ++count;
      longest = std::max(longest, ++depths[i]);
    }
    for (const int next : program.steps[i].consumers)
      depths[next] = std::max(depths[next], depths[i]);
  }
  return std::max(count - longest + 1, 1);
}

}  // namespace

Result<Program> compile(const Request& request) {
  Ir ir;
  POOLKIT_RETURN_IF_ERROR(specialize(request, ir));
  if (request.rewrite) {
    rewrite_peaks(ir, request.device);
    rewrite_indices(ir);
    rewrite_cascades(ir);
    rewrite_permutations(ir);
  }

  Program program;
  std::vector<int> first_slots(ir.nodes.size());
  for (const Node* node : ir.live()) {
    POOLKIT_RETURN_IF_ERROR(name_node_in(add_step(program, *node, request.device, first_slots),
                                         node->name, *node->operation));
    if (ir.feeds.contains(node->id)) program.steps.back().feed = ir.feeds[node->id];
  }
  for (const Edge& result : ir.results) {
    add_result(program, first_slots[result.node->id] + result.output);
  }
  program.rewrites = std::move(ir.rewrites);
  program.width = width_of(program);
  return program;
}

}  // namespace poolkit::graph
