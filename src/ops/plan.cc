#include "poolkit/plan.h"

#include <cstdio>
#include <cstdlib>

#include "core/errors.h"
#include "cpu/permute_kernels.h"
#include "cpu/window_kernels.h"
#include "ops/implementation.h"
#include "poolkit/executor.h"

namespace poolkit {
namespace {

bool verbose() {
  static const bool enabled = [] {
    const char* value = std::getenv("POOLKIT_VERBOSE");
    return value != nullptr && value != std::string_view() && value != std::string_view("0");
  }();
  return enabled;
}

PlanResult implement(const Problem& problem, const cpu::Override& override) {
  if (!parse_op(name_of(problem.op)).ok()) {
    return invalid({"op", {}, static_cast<int>(problem.op)}, "must be an Op");
  }
  if (is_rearrangement(problem.op)) {
    const auto* options = std::get_if<BlockOptions>(&problem.options);
    if (options == nullptr) return invalid({"options"}, "must be BlockOptions");
    return plan_rearrangement(problem, *options, override);
  }
  const auto* options = std::get_if<PoolOptions>(&problem.options);
  if (options == nullptr) return invalid({"options"}, "must be PoolOptions");
  return plan_pool(problem, *options, override);
}

}  // namespace

void log_problem(const Problem& problem, std::string_view label, std::string_view remark) {
  if (!verbose()) return;
  const std::string line =
      to_string(problem) + "  # poolkit " + std::string(label) + ": " + std::string(remark) + "\n";
  std::fputs(line.c_str(), stderr);
}

std::vector<std::string_view> kernel_names(Op op) {
  std::vector<std::string_view> names;
  if (is_rearrangement(op)) {
    for (const cpu::PermuteKernel& kernel : cpu::permute_kernels()) names.push_back(kernel.name);
  } else {
    for (const cpu::WindowKernel* kernel : cpu::window_kernels()) names.push_back(kernel->name);
  }
  return names;
}

Result<Plan> Plan::create(const Problem& problem) { return Implementation::create(problem, {}); }

Result<Plan> Plan::Implementation::create(const Problem& problem, const cpu::Override& override) {
  return guarded(name_of(problem.op), [&]() -> Result<Plan> {
    PlanResult implementation = implement(problem, override);
    if (implementation.ok()) return Plan(std::move(implementation).value());
    log_problem(problem, "refused", implementation.status().message());
    return std::move(implementation).status();
  });
}

const Problem& Plan::problem() const { return implementation_->problem(); }
const Shape& Plan::output_shape() const { return implementation_->output_shape(); }
const Shape& Plan::forward_shape() const { return implementation_->forward_shape(); }
const std::vector<Margins>& Plan::padding() const { return implementation_->padding(); }
std::string_view Plan::kernel() const { return implementation_->kernel(); }

Status Plan::check_inputs(std::span<const ConstTensorView> inputs) const {
  return guarded(name_of(problem().op), [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(implementation_->check_signature(inputs.size()));
    Operands operands;
    return bind_inputs(implementation_->signature(inputs.size()).inputs, inputs, operands);
  });
}

Status Plan::run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
                 const RunOptions& options) const {
  return guarded(name_of(problem().op), [&]() -> Status {
    POOLKIT_RETURN_IF_ERROR(implementation_->check_signature(inputs.size()));
    const Signature signature = implementation_->signature(inputs.size());
    Operands sources;
    Operands targets;
    POOLKIT_RETURN_IF_ERROR(bind_inputs(signature.inputs, inputs, sources));
    POOLKIT_RETURN_IF_ERROR(bind_outputs(signature.outputs, outputs, sources, targets));
    if (element_count(output_shape()) == 0) {
      log_problem(problem(), "kernel", kernel());
      return {};
    }
    Executor& executor = options.executor != nullptr ? *options.executor : default_executor();
    return implementation_->run(sources, targets, executor, options.check);
  });
}

}  // namespace poolkit
