// Computes each stride-1 max or min pool of one input from a smaller one's result: windows of 5, 9
// and 13 become three of 5. Indices and gradients depend on the argmax, so those nodes still read
// x.

#include <algorithm>
#include <map>

#include "graph/compiler/rewrites.h"

namespace poolkit::graph {
namespace {

// How many smaller pools are tried for each. It keeps compiling linear in their number.
constexpr int kMaxCandidates = 16;

struct Level {
  double area() const {
    double elements = 1;
    for (const WindowAxis& axis : axes) elements *= static_cast<double>(axis.window);
    return elements;
  }

  const Node* node;
  WindowAxes axes;
};

// Whether the small windows that exist cover each large one, at the edges too.
bool grows_into(const WindowAxis& small, const WindowAxis& large) {
  const auto padding = [](const WindowAxis& axis) { return axis.before + axis.after; };
  const bool keep_extent = padding(small) == small.window - 1 && padding(large) == large.window - 1;
  return small.dilation == 1 && large.dilation == 1 && small.window <= large.window &&
         small.before <= large.before && small.after <= large.after &&
         (keep_extent || padding(large) == 0);
}

void rebase(Ir& ir, const Level& large, const Level& small) {
  Node& node = ir.edit(*large.node);
  Planned planned = *planned_of(*node.operation);
  PoolOptions rest{.layout = std::get<PoolOptions>(planned.options).layout,
                   .strides = {1},
                   .padding = Padding::per_axis({})};
  for (int i = 0; i < large.axes.size(); ++i) {
    rest.window.push_back(large.axes[i].window - small.axes[i].window + 1);
    rest.padding.margins.push_back(
        {large.axes[i].before - small.axes[i].before, large.axes[i].after - small.axes[i].after});
  }
  planned.options = std::move(rest);
  node.operation = make_planned(std::move(planned));
  node.inputs[0] = {small.node};
  ir.rewrites.push_back("cascade: " + node.name + " pools " + small.node->name);
}

void cascade(Ir& ir, std::vector<Level>& levels) {
  std::ranges::sort(levels, {},
                    [](const Level& level) { return std::pair(level.area(), level.node->id); });
  for (int64_t large = 1; large < std::ssize(levels); ++large) {
    for (int64_t small = large - 1; small >= std::max<int64_t>(large - kMaxCandidates, 0);
         --small) {
      if (!std::ranges::equal(levels[small].axes, levels[large].axes, grows_into)) continue;
      rebase(ir, levels[large], levels[small]);
      break;
    }
  }
}

}  // namespace

void rewrite_cascades(Ir& ir) {
  const Options pool = PoolOptions();
  for (const OpRow& row : kOpTable) {
    if (row.computes.window != WindowKind::min_max || !row.options.fits(pool)) continue;
    std::map<std::pair<int64_t, int>, std::vector<Level>> pyramids;
    for (const Node* node : ir.live()) {
      const auto windows = unit_stride_windows(*node, row.op);
      if (!windows) continue;
      pyramids[{node->inputs[0].node->id, node->inputs[0].output}].push_back(
          {node, windows->axes()});
    }
    for (auto& [input, levels] : pyramids) cascade(ir, levels);
  }
}

}  // namespace poolkit::graph
