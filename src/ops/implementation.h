// What stands behind a `Plan`: the part that all ops share, and the hooks that each family fills.
#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "cpu/override.h"
#include "ops/operands.h"
#include "poolkit/plan.h"

namespace poolkit {

class Plan::Implementation {
 public:
  /// `Plan::create`, with a say in dispatch. A run that the chosen kernel cannot do is unsupported.
  static Result<Plan> create(const Problem& problem, const cpu::Override& override);

  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;
  virtual ~Implementation() = default;

  virtual const Shape& output_shape() const = 0;
  virtual const Shape& forward_shape() const = 0;
  virtual std::string_view kernel() const = 0;
  /// The tensors that a run with this many inputs takes.
  virtual Signature signature(size_t inputs) const = 0;
  /// Whether the problem allows a run with this many inputs.
  virtual Status check_signature(size_t /*inputs*/) const { return {}; }
  /// The operands have been checked against the signature, and the output is not empty.
  virtual Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
                     bool check) const = 0;

  const Problem& problem() const { return problem_; }
  const std::vector<Margins>& padding() const { return padding_; }

 protected:
  Implementation(Problem problem, std::vector<Margins> padding)
      : problem_(std::move(problem)), padding_(std::move(padding)) {}

 private:
  Problem problem_;
  std::vector<Margins> padding_;
};

using PlanResult = Result<std::shared_ptr<const Plan::Implementation>>;

PlanResult plan_pool(const Problem& problem, const PoolOptions& options,
                     const cpu::Override& override);
PlanResult plan_rearrangement(const Problem& problem, const BlockOptions& options,
                              const cpu::Override& override);

/// The names in the kernel list of the engine that serves `op`.
std::vector<std::string_view> kernel_names(Op op);

/// With `POOLKIT_VERBOSE` set, prints the problem to standard error, and `remark` as a comment.
void log_problem(const Problem& problem, std::string_view label, std::string_view remark);

}  // namespace poolkit
