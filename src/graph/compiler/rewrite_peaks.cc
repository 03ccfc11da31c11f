// where(equal(max_pool(x), x)), with an optional threshold, as one node.

#include "graph/compiler/rewrites.h"
#include "ops/peaks.h"

namespace poolkit::graph {
namespace {

// Takes x, and optionally the threshold.
class FindPeaks final : public Operation {
 public:
  explicit FindPeaks(OperationPtr pool) : pool_(std::move(pool)) {}

  std::string_view kind() const override { return "find_peaks"; }
  std::string settings() const override { return pool_->settings(); }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    return Types{{DType::int64, {kUnknownExtent, std::ssize(inputs[0].shape)}}};
  }

  Result<Kernel> plan(const Types& inputs, const Types& /*outputs*/, Device device) const override {
    const auto geometry = window_geometry_of(planned_of(*pool_)->problem(inputs));
    if (!geometry.ok()) return geometry.status();
    return Kernel{"peaks", [finder = PeakFinder(*geometry, device)](NodeCall& call) {
                    const auto given = call.inputs();
                    const auto allocate = [&](int64_t rows) -> Result<int64_t*> {
                      const auto out = call.output(0, {rows, std::ssize(given[0].shape)});
                      if (!out.ok()) return out.status();
                      return static_cast<int64_t*>(out->data);
                    };
                    return finder.run(given[0].data, given.size() > 1 ? given[1].data : nullptr,
                                      allocate, call.options());
                  }};
  }

 private:
  OperationPtr pool_;
};

bool is_op(const Node& node, Op op) {
  const Planned* planned = planned_of(*node.operation);
  return planned != nullptr && planned->op == op;
}

struct Match {
  const Node* pool;
  std::vector<Edge> inputs;
};

// A value that something else reads must be computed anyway, so it ends the match.
class Matcher {
 public:
  Matcher(const Ir& ir, Device device) : uses_(ir.use_counts()), device_(device) {}

  std::optional<Match> match(const Node& condition) const {
    if (!is_single_use(condition, Op::logical_and)) return match(condition, nullptr);
    for (const int side : {0, 1}) {
      const Node& greater = *condition.inputs[side].node;
      if (is_single_use(greater, Op::greater))
        return match(*condition.inputs[1 - side].node, &greater);
    }
    return {};
  }

 private:
  bool is_single_use(const Node& node, Op op) const {
    return is_op(node, op) && uses_[node.id] == 1;
  }

  bool is_pool_of(const Node& pool, Edge x, bool has_threshold) const {
    const auto windows = unit_stride_windows(pool, Op::max_pool);
    return windows && pool.inputs[0] == x && windows->output_shape() == windows->input_shape() &&
           PeakFinder::suits(*windows, has_threshold, device_);
  }

  std::optional<Match> match(const Node& equal, const Node* greater) const {
    if (!is_single_use(equal, Op::equal)) return {};
    const int side = is_pool_of(*equal.inputs[0].node, equal.inputs[1], greater != nullptr) ? 0 : 1;
    const Edge pooled = equal.inputs[side];
    const Edge x = equal.inputs[1 - side];
    if (!is_pool_of(*pooled.node, x, greater != nullptr)) return {};
    // At a peak the pooled value is that of x, so the threshold may be for either.
    const bool tests_pooled = greater != nullptr && greater->inputs[0] == pooled;
    if (uses_[pooled.node->id] != (tests_pooled ? 2 : 1)) return {};
    if (greater == nullptr) return Match{pooled.node, {x}};

    const Edge threshold = greater->inputs[1];
    const Shape& shape = threshold.type().shape;
    if ((!tests_pooled && greater->inputs[0] != x) || shape.size() > x.type().shape.size() ||
        shape != Shape(shape.size(), 1)) {
      return {};
    }
    return Match{pooled.node, {x, threshold}};
  }

  std::vector<int64_t> uses_;
  Device device_;
};

}  // namespace

void rewrite_peaks(Ir& ir, Device device) {
  const Matcher matcher(ir, device);
  for (const Node* node : ir.live()) {
    if (!is_op(*node, Op::where)) continue;
    auto match = matcher.match(*node->inputs[0].node);
    if (!match) continue;
    Node& where = ir.edit(*node);
    where.operation = std::make_shared<const FindPeaks>(match->pool->operation);
    where.inputs = std::move(match->inputs);
    ir.rewrites.push_back("peaks: " + where.name + " does the work of " + match->pool->name +
                          " and its comparisons in one pass");
  }
}

}  // namespace poolkit::graph
