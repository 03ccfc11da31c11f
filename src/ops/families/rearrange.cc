// depth_to_space and space_to_depth, on the permute engine.

#include <optional>

#include "core/errors.h"
#include "cpu/permute/permute.h"
#include "cpu/permute/staged.h"
#include "cuda/engines.h"
#include "ops/families/geometry.h"
#include "ops/implementation.h"
#include "ops/prepared_programs.h"

namespace poolkit {
namespace {

class RearrangementPlan final : public Plan::Implementation {
 public:
  RearrangementPlan(const Problem& problem, PermuteGeometry geometry, const Override& override)
      : Implementation(problem, override), geometry_(std::move(geometry)) {}

  const Shape& output_shape() const override { return geometry_.output_shape(); }
  const Shape& forward_shape() const override { return geometry_.output_shape(); }
  std::string_view kernel() const override {
    if (geometry_.regroups()) return cpu::kStagedKernel;
    if (element_count(output_shape()) == 0) return "none";
    const auto program = program_for(row_major_strides(geometry_.input_shape()),
                                     row_major_strides(geometry_.output_shape()));
    return *program ? (*program)->kernel_name() : "none";
  }

  Signature signature(size_t inputs) const override {
    Signature result{input_parameters(inputs, {{geometry_.input_shape(), geometry_.dtype()}})};
    result.outputs.push_back(
        {"out", &geometry_.output_shape(), geometry_.dtype(), Parameter::Kind::bits});
    return result;
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool /*check*/) const override {
    const Operand& x = inputs[0];
    const Operand& y = outputs[0];
    if (geometry_.regroups()) {
      log_problem(problem(), "kernel", kernel());
      return cpu::permute_staged(geometry_, x.data, x.strides, y.data, y.strides, override(),
                                 executor);
    }
    const auto program = program_for(x.strides, y.strides);
    if (!*program) return unsupported({"kernel"}, "cannot do this problem");
    log_problem(problem(), "kernel", (*program)->kernel_name());
    return (*program)->run(x.data, y.data, executor);
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool /*check*/) const override {
    return cuda::permute(context, geometry_, strided_data(inputs[0]), strided_data(outputs[0]));
  }

 private:
  // Empty if the override names a kernel that does not apply.
  using Program = std::optional<cpu::PermuteProgram>;

  std::shared_ptr<const Program> program_for(const StrideArray& input,
                                             const StrideArray& output) const {
    return programs_.find_or_prepare({input, output}, [&] {
      return cpu::PermuteProgram::create(
          {cpu::factor_loops(geometry_, input, output), size_of(geometry_.dtype())}, override());
    });
  }

  PermuteGeometry geometry_;
  PreparedPrograms<std::array<StrideArray, 2>, Program> programs_;
};

PlanResult plan_rearrange(const Problem& problem, const Override& override) {
  auto geometry = permute_geometry_of(problem);
  if (!geometry.ok()) return std::move(geometry).status();
  return {
      std::make_shared<const RearrangementPlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> rearrange_cpu_kernels(Op /*op*/) {
  std::vector<std::string_view> names;
  for (const cpu::PermuteKernel& kernel : cpu::permute_kernels()) names.push_back(kernel.name);
  return names;
}

}  // namespace

Result<PermuteGeometry> permute_geometry_of(const Problem& problem) {
  const auto& options = std::get<BlockOptions>(problem.options);
  POOLKIT_RETURN_IF_ERROR(check_positive("block", {}, options.block));
  const auto layout = BlockLayout::parse(options.layout);
  if (!layout.ok()) return layout.status();
  if (options.mode != BlockMode::dcr && options.mode != BlockMode::crd) {
    return invalid({"mode", {}, static_cast<int>(options.mode)}, "must be a BlockMode");
  }
  const auto create = row_of(problem.op).computes.to_depth ? PermuteGeometry::space_to_depth
                                                           : PermuteGeometry::depth_to_space;
  return create(problem.shape, problem.dtype, *layout, options.block, options.mode);
}

const Family kRearrangementFamily{plan_rearrange, rearrange_cpu_kernels,
                                  cuda::permute_kernel_names};

}  // namespace poolkit
