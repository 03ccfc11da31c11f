// Has a max or min pool save compact indices for its gradient, which then need not search x again.

#include <algorithm>
#include <map>
#include <string>

#include "core/geometry/layout.h"
#include "graph/compiler/rewrites.h"

namespace poolkit::graph {
namespace {

// A global pool has no indices, but the adaptive pool with one bin does.
Planned without_global_options(Planned planned) {
  if (const auto* global = std::get_if<GlobalOptions>(&planned.options)) {
    planned.op = planned.row().is_gradient() ? Op::adaptive_max_pool_grad : Op::adaptive_max_pool;
    planned.options = AdaptiveOptions{.layout = global->layout, .output_size = {1}};
  }
  return planned;
}

// The op of a node that is a window op of this kind.
std::optional<Planned> pool_of_kind(const Node& node, WindowKind kind) {
  const Planned* planned = planned_of(*node.operation);
  if (planned == nullptr || planned->at_argmax) return {};
  const Computation& computes = planned->row().computes;
  if (computes.family != OpFamily::window || computes.window != kind) return {};
  return without_global_options(*planned);
}

// Equal for a pool and a gradient that find the same argmax.
std::string search_key(const Node& node, const Planned& planned) {
  const Problem pool{.op = planned.row().related.forward.value_or(planned.op),
                     .options = with_indices(planned.options, Indices::none)};
  const auto value = [&](size_t input) {
    const Edge& edge = node.inputs[input];
    return "=#" + std::to_string(edge.node->id) + ":" + std::to_string(edge.output);
  };
  std::string key = to_string(pool) + " x" + value(0);
  for (size_t i = 0; i < node.arguments.size(); ++i) {
    key.append(" ").append(node.arguments[i]).append(value(node.operand_count() + i));
  }
  return key;
}

// Whether the window has few enough taps in every run.
bool has_few_enough_taps(const Node& node, const Planned& pool) {
  const auto sets_taps = [](const std::string& name) {
    return name == "window" || name == "output_size";
  };
  if (std::ranges::any_of(node.arguments, sets_taps)) return false;
  TensorType x = node.inputs[0].type();
  if (const auto* bins = std::get_if<AdaptiveOptions>(&pool.options)) {
    const Layout layout = Layout::parse(bins->layout).value();
    for (const int axis : layout.spatial) {
      if (x.shape[axis] == kUnknownExtent) return false;
    }
  }
  x.shape = with_stand_in(std::move(x.shape), 1);
  const auto geometry = window_geometry_of(pool.problem({x}));
  return geometry.ok() && geometry->tap_count() <= kMaxCompactTaps;
}

// Whether the node gives compact indices, or can be made to.
bool can_save_indices(const Node& node, const Planned& pool) {
  if (node.outputs.size() > 1) return node.outputs[1].dtype == DType::uint8;
  return pool.row().takes_extra_field("compact_indices") && has_few_enough_taps(node, pool);
}

void save_indices(Node& node) {
  Planned pool = without_global_options(*planned_of(*node.operation));
  pool.options = with_indices(std::move(pool.options), Indices::compact);
  node.operation = make_planned(std::move(pool));
  node.outputs.push_back({DType::uint8, node.outputs[0].shape});
}

}  // namespace

void rewrite_indices(Ir& ir) {
  const std::vector<const Node*> live = ir.live();
  std::map<std::string, const Node*> pools;
  for (const Node* node : live) {
    const auto pool = pool_of_kind(*node, WindowKind::min_max);
    if (pool && can_save_indices(*node, *pool)) pools.emplace(search_key(*node, *pool), node);
  }

  for (const Node* node : live) {
    auto gradient = pool_of_kind(*node, WindowKind::argmax_grad);
    if (!gradient || gradient->input_count != 2) continue;
    const auto found = pools.find(search_key(*node, *gradient));
    if (found == pools.end()) continue;
    Node& pool = ir.edit(*found->second);
    if (pool.outputs.size() == 1) save_indices(pool);

    gradient->input_count = 3;
    gradient->check = false;  // A pool's own indices are in range.
    Node& reader = ir.edit(*node);
    reader.operation = make_planned(*std::move(gradient));
    reader.inputs.insert(reader.inputs.begin() + 2, {&pool, 1});
    ir.rewrites.push_back("indices: " + reader.name + " reads those of " + pool.name);
  }
}

}  // namespace poolkit::graph
