// Describing a program for `Session::explain`, as a struct, as text and for Graphviz.

#include <algorithm>
#include <array>
#include <numeric>

#include "core/arithmetic.h"
#include "graph/compiler/program.h"

namespace poolkit {
namespace graph {
namespace {

void measure_memory(const Program& program, Explanation& explanation) {
  // For each slot, the slot that owns its memory: a view shares that of its input. For each owner,
  // its size and the number of reads that are still to come.
  std::vector<int> owners(program.slots.size());
  std::iota(owners.begin(), owners.end(), 0);
  std::vector<int64_t> sizes(owners.size());
  std::vector<int64_t> readers(owners.size());
  Wide alive = 0;
  Wide peak = 0;
  const auto read = [&](int slot) {
    if (--readers[owners[slot]] == 0) alive -= sizes[owners[slot]];
  };
  for (const Step& step : program.steps) {
    const int end = step.first_slot + static_cast<int>(step.outputs.size());
    for (int slot = step.first_slot; slot < end; ++slot) {
      const TensorType& type = program.slots[slot].type;
      if (step.is_view()) {
        owners[slot] = owners[step.inputs[0]];
      } else if (!is_known(type.shape)) {
        explanation.has_unknown_sizes = true;
      } else if (!step.kernel || !step.kernel->is_view()) {
        alive += sizes[slot] = bytes_of(type);
      }
      // One more for the step itself, which is released below.
      readers[owners[slot]] += program.slots[slot].readers + 1;
    }
    peak = std::max(peak, alive);
    for (const int slot : step.inputs) read(slot);
    for (int slot = step.first_slot; slot < end; ++slot) read(slot);
  }
  // The first result to name a computed buffer takes it over. Every other result is a copy.
  for (const int slot : program.results) {
    const TensorType& type = program.slots[slot].type;
    if (std::exchange(sizes[owners[slot]], 0) > 0) continue;
    if (is_known(type.shape)) alive += bytes_of(type);
  }
  peak = std::max(peak, alive);
  explanation.peak_bytes = static_cast<int64_t>(std::min<Wide>(peak, INT64_MAX));
}

std::string types_text(const Types& types) {
  std::string text;
  for (const TensorType& type : types) text += (text.empty() ? "" : ", ") + type_text(type);
  return text;
}

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
  }
  return result;
}

}  // namespace

Explanation explanation_of(const Program& program) {
  Explanation explanation{.nodes = {}, .rewrites = program.rewrites};
  for (const Step& step : program.steps) {
    Explanation::Node node{step.name,
                           std::string(step.operation->kind()),
                           step.constant ? "" : step.operation->settings(),
                           std::string(step.is_view() ? "view"
                                       : step.kernel  ? step.kernel->name
                                                      : "deferred"),
                           {},
                           step.outputs};
    for (const int slot : step.inputs) {
      if (program.slots[slot].step >= 0) node.inputs.push_back(program.slots[slot].step);
    }
    explanation.nodes.push_back(std::move(node));
  }
  measure_memory(program, explanation);
  return explanation;
}

}  // namespace graph

std::string to_string(const Explanation& explanation) {
  std::string text;
  for (const Explanation::Node& node : explanation.nodes) {
    text += node.name + " = " + node.op + "(";
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      text += (i == 0 ? "" : ", ") + explanation.nodes.at(node.inputs[i]).name;
    }
    if (!node.settings.empty()) text += (node.inputs.empty() ? "" : "; ") + node.settings;
    text += ") -> " + graph::types_text(node.outputs);
    text += node.kernel == "none" ? "\n" : " by " + node.kernel + "\n";
  }
  for (const std::string& rewrite : explanation.rewrites) text += rewrite + "\n";
  return text + "peak memory: " + std::to_string(explanation.peak_bytes) + " bytes" +
         (explanation.has_unknown_sizes ? ", and values of unknown size\n" : "\n");
}

std::string to_graphviz(const Explanation& explanation) {
  std::string text = "digraph poolkit {\n  node [shape=box];\n";
  for (size_t i = 0; i < explanation.nodes.size(); ++i) {
    const Explanation::Node& node = explanation.nodes[i];
    const std::string id = "n" + std::to_string(i);
    text += "  " + id + " [label=\"" + graph::escaped(node.name) + "\\n" + graph::escaped(node.op);
    if (node.kernel != "none") text += " by " + graph::escaped(node.kernel);
    text += "\\n" + graph::types_text(node.outputs) + "\"];\n";
    for (const int input : node.inputs) text += "  n" + std::to_string(input) + " -> " + id + ";\n";
  }
  return text + "}\n";
}

}  // namespace poolkit
