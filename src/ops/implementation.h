// The implementation of a `Plan`: the part that all ops share, and the hooks that each family
// fills.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

#include "core/override.h"
#include "cuda/runtime/context.h"
#include "ops/operands.h"
#include "poolkit/plan.h"

namespace poolkit {

// A nested class would otherwise be exported along with `Plan`.
class [[gnu::visibility("hidden")]] Plan::Implementation {
 public:
  /// `Plan::create`, with `override` overruling dispatch. A run that the chosen kernel cannot do is
  /// unsupported.
  static Result<Plan> create(const Problem& problem, const Override& override);

  /// The plan that runs `implementation`.
  static Plan wrap(std::shared_ptr<const Implementation> implementation) {
    return Plan(std::move(implementation));
  }

  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;
  virtual ~Implementation() = default;

  virtual const Shape& output_shape() const = 0;
  virtual const Shape& forward_shape() const = 0;
  /// The CPU kernel for row-major tensors. Asking prepares their program, so it may allocate.
  virtual std::string_view kernel() const = 0;
  /// The tensors that a run with this many inputs takes.
  virtual Signature signature(size_t inputs) const = 0;
  /// Whether the problem allows a run with this many inputs, the last of which has this dtype.
  virtual Status check_signature(size_t /*inputs*/, DType /*last*/) const { return {}; }
  /// The output's shape for these inputs, where `output_shape` has an unknown extent.
  virtual Result<Shape> measure(const Operands& /*inputs*/, Executor& /*executor*/) const {
    return output_shape();
  }
  /// The operands have been checked against the signature, and the output is not known to be empty.
  virtual Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
                     bool check) const = 0;

  /// The same two for operands on a CUDA device. `check` is off under graph capture. An op that is
  /// `kCpuOnly` overrides neither.
  virtual Result<Shape> measure_on_cuda(const Operands& /*inputs*/,
                                        cuda::Context& /*context*/) const {
    return output_shape();
  }
  virtual Status run_on_cuda(const Operands& inputs, const Operands& outputs,
                             cuda::Context& context, bool check) const;

  const Problem& problem() const { return problem_; }
  const OpRow& row() const { return row_of(problem_.op); }
  const Override& override() const { return override_; }
  const std::vector<Margins>& padding() const { return padding_; }

 protected:
  Implementation(const Problem& problem, const Override& override)
      : Implementation(problem, override, std::vector<Margins>(problem.shape.size())) {}
  Implementation(Problem problem, const Override& override, std::vector<Margins> padding)
      : problem_(std::move(problem)), override_(override), padding_(std::move(padding)) {}

  struct InputType {
    const Shape& shape;
    DType dtype = DType::int64;
  };

  /// The parameters of a run with `count` inputs. The op's row gives their names and kinds, and
  /// `types` the rest, in the same order. Types beyond the run's last input are ignored.
  Parameters input_parameters(size_t count, std::initializer_list<InputType> types) const;

 private:
  Problem problem_;
  Override override_;
  std::vector<Margins> padding_;
};

using PlanResult = Result<std::shared_ptr<const Plan::Implementation>>;

/// How the ops of one `OpFamily` are planned.
struct Family {
  /// The problem has one of the family's ops, and the option struct of that op.
  PlanResult (*plan)(const Problem& problem, const Override& override);
  /// The names in the kernel list that serves `op`.
  std::vector<std::string_view> (*kernel_names)(Op op);
  std::vector<std::string_view> (*cuda_kernel_names)();
};

extern const Family kWindowFamily;
extern const Family kRearrangementFamily;
extern const Family kUnpoolFamily;
extern const Family kBoxFamily;
extern const Family kComparisonFamily;
extern const Family kWhereFamily;
extern const Family kGatherFamily;
extern const Family kFilterFamily;

/// Checks what every problem must satisfy, and hands it to its family.
PlanResult implement(const Problem& problem, const Override& override);

/// For a valid problem of any backward op of a max or min: the plan that takes (x, ddx)
/// and gives ddx at each window's argmax, as `max_pool_grad_grad` does for its own.
PlanResult implement_at_argmax(const Problem& problem);

/// The names in the kernel list of the engine that serves `op`.
std::vector<std::string_view> kernel_names(Op op);
std::vector<std::string_view> cuda_kernel_names(Op op);

/// With `POOLKIT_VERBOSE` set, prints the problem to standard error, and `remark` as a comment.
void log_problem(const Problem& problem, std::string_view label, std::string_view remark);

}  // namespace poolkit
