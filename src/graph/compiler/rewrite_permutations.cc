// Chains of transposes and rearrangements, with any views between them, as one node.

#include <algorithm>

#include "core/errors.h"
#include "core/shape.h"
#include "graph/base/copies.h"
#include "graph/compiler/rewrites.h"
#include "graph/operations/permutation.h"
#include "ops/elements.h"

namespace poolkit::graph {
namespace {

struct Link {
  std::string name;
  OperationPtr operation;
  // Of the inputs after the first, only the known shape is read.
  Types inputs;
};

// Runs the passes in order, with a temporary between each two.
Status run_passes(const std::vector<CopyLoops>& passes, NodeCall& call) {
  const auto out = call.output();
  if (!out.ok()) return out.status();
  std::optional<Tensor> held;
  const auto copy = [&](const CopyLoops& loops, void* target) {
    return copy_elements(loops, size_of(out->dtype),
                         held ? held->data() : call.inputs()[0].data.get(), target, call.device(),
                         call.options());
  };
  for (const CopyLoops& loops : std::span(passes).first(passes.size() - 1)) {
    auto next = Tensor::allocate(out->dtype, out->shape, call.device());
    if (!next.ok()) return std::move(next).status();
    POOLKIT_RETURN_IF_ERROR(copy(loops, next->data()));
    held = std::move(next).value();
  }
  return copy(passes.back(), out->data);
}

class Chain final : public Operation {
 public:
  explicit Chain(std::vector<Link> links) : links_(std::move(links)) {}

  std::string_view kind() const override { return "permute"; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    const auto types = types_along(inputs[0]);
    if (!types.ok()) return types.status();
    return Types{types->back()};
  }

  // Only a chain whose shapes were unknown at compile time can need more than one pass.
  Result<Kernel> plan(const Types& inputs, const Types& /*outputs*/,
                      Device /*device*/) const override {
    const auto types = types_along(inputs[0]);
    if (!types.ok()) return types.status();
    std::vector<CopyLoops> passes(1);
    for (auto i = std::ssize(links_) - 1; i >= 0; --i) {
      if (!links_[i].operation->permutes()) continue;
      const CopyLoops loops = links_[i].operation->permutation((*types)[i]);
      if (const auto both = compose(loops, passes.back())) {
        passes.back() = *both;
      } else {
        passes.push_back(loops);
      }
    }
    if (passes.size() == 1) return permutation_kernel(passes[0]);
    std::ranges::reverse(passes);
    return Kernel{"copy", [passes](NodeCall& call) { return run_passes(passes, call); }};
  }

 private:
  // The input of each link, and then the output of the last.
  Result<Types> types_along(const TensorType& input) const {
    Types types{input};
    for (const Link& link : links_) {
      Types inputs = link.inputs;
      inputs[0] = types.back();
      Types outputs;
      POOLKIT_RETURN_IF_ERROR(
          name_node_in(infer_into(outputs, *link.operation, inputs), link.name, *link.operation));
      types.push_back(outputs[0]);
    }
    return types;
  }

  std::vector<Link> links_;
};

bool can_link(const Node& node) {
  if (!node.arguments.empty() || !(node.operation->permutes() || node.operation->is_view())) {
    return false;
  }
  return node.inputs.size() == 1 || !node.needs(1);
}

// The nodes from `last` back to the earliest permutation that can be fused with it. The chain ends
// at a value that something else reads, or where known shapes show that one pass cannot do it.
std::vector<const Node*> chain_to(const Node& last, const std::vector<int64_t>& uses) {
  std::vector<const Node*> chain;
  CopyLoops total;
  for (const Node* node = &last; can_link(*node) && (node == &last || uses[node->id] == 1);
       node = node->inputs[0].node) {
    const TensorType& input = node->inputs[0].type();
    if (node->operation->permutes() && is_known(input.shape)) {
      const auto both = compose(node->operation->permutation(input), total);
      if (!both) break;
      total = *both;
    }
    chain.push_back(node);
  }
  while (!chain.back()->operation->permutes()) chain.pop_back();
  return chain;
}

}  // namespace

void rewrite_permutations(Ir& ir) {
  const std::vector<int64_t> uses = ir.use_counts();
  std::vector<bool> is_joined(uses.size());
  const std::vector<const Node*> order = ir.live();
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    if (is_joined[(*next)->id] || !(*next)->operation->permutes()) continue;
    std::vector<const Node*> chain = chain_to(**next, uses);
    if (chain.size() < 2) continue;
    std::ranges::reverse(chain);
    std::vector<Link> links;
    std::string names;
    for (const Node* node : chain) {
      is_joined[node->id] = true;
      links.push_back({node->name, node->operation, node->operand_types()});
      names += (names.empty() ? "" : ", ") + node->name;
    }
    Node& last = ir.edit(**next);
    last.inputs[0] = chain.front()->inputs[0];
    last.operation = std::make_shared<const Chain>(std::move(links));
    ir.rewrites.push_back("permute: " + names + " are one permutation");
  }
}

}  // namespace poolkit::graph
