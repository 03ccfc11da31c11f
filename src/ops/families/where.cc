// where: the one op whose output's shape depends on data.

#include "cpu/select/where.h"

#include "core/errors.h"
#include "cuda/engines.h"
#include "ops/implementation.h"

namespace poolkit {
namespace {

Status check_rows(int64_t rows, const Result<int64_t>& count) {
  if (!count.ok()) return count.status();
  if (*count == rows) return {};
  return invalid({"out", 0, rows},
                 "must be " + std::to_string(*count) + ", the number of true elements,");
}

class WherePlan final : public Plan::Implementation {
 public:
  WherePlan(const Problem& problem, WhereGeometry geometry, const Override& override)
      : Implementation(problem, override),
        geometry_(std::move(geometry)),
        output_shape_(shape_for(kUnknownExtent)) {}

  const Shape& output_shape() const override { return output_shape_; }
  const Shape& forward_shape() const override { return output_shape_; }
  std::string_view kernel() const override {
    return geometry_.shape().empty() || element_count(geometry_.shape()) == 0 ? "none"
                                                                              : cpu::kWhereKernel;
  }

  Signature signature(size_t inputs) const override {
    Signature result{input_parameters(inputs, {{geometry_.shape(), DType::boolean}})};
    result.outputs.push_back({"out", &output_shape_, DType::int64});
    result.model = -1;
    return result;
  }

  Result<Shape> measure(const Operands& inputs, Executor& executor) const override {
    return shape_found(cpu::count_where(condition_of(inputs), override(), executor));
  }

  Result<Shape> measure_on_cuda(const Operands& inputs, cuda::Context& context) const override {
    return shape_found(cuda::find_where(context, geometry_, strided_data(inputs[0]), -1, {}));
  }

  Status run(const Operands& inputs, const Operands& outputs, Executor& executor,
             bool /*check*/) const override {
    log_problem(problem(), "kernel", kernel());
    const Operand& out = outputs[0];
    const int64_t rows = out.parameter.shape->front();
    return check_rows(
        rows, cpu::find_where(condition_of(inputs),
                              {reinterpret_cast<int64_t*>(out.data), rows, out.strides}, override(),
                              executor));
  }

  Status run_on_cuda(const Operands& inputs, const Operands& outputs, cuda::Context& context,
                     bool /*check*/) const override {
    const int64_t rows = outputs[0].parameter.shape->front();
    return check_rows(rows, cuda::find_where(context, geometry_, strided_data(inputs[0]), rows,
                                             strided_data(outputs[0])));
  }

 private:
  Shape shape_for(int64_t count) const { return {count, std::ssize(geometry_.shape())}; }

  Result<Shape> shape_found(const Result<int64_t>& count) const {
    if (!count.ok()) return count.status();
    Shape shape = shape_for(*count);
    POOLKIT_RETURN_IF_ERROR(check_shape("output shape", shape, DType::int64));
    return shape;
  }

  cpu::Condition condition_of(const Operands& inputs) const {
    return {geometry_, inputs[0].data, inputs[0].strides};
  }

  WhereGeometry geometry_;
  Shape output_shape_;
};

PlanResult plan_where(const Problem& problem, const Override& override) {
  auto geometry = WhereGeometry::create(problem.shape, problem.dtype);
  if (!geometry.ok()) return std::move(geometry).status();
  return {std::make_shared<const WherePlan>(problem, std::move(geometry).value(), override)};
}

std::vector<std::string_view> where_cpu_kernels(Op /*op*/) { return {cpu::kWhereKernel}; }

}  // namespace

const Family kWhereFamily{plan_where, where_cpu_kernels, cuda::where_kernel_names};

}  // namespace poolkit
