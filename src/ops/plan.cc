#include "poolkit/plan.h"

#include <cstdio>

#include "core/environment.h"
#include "core/errors.h"
#include "core/fork.h"
#include "ops/device.h"
#include "ops/implementation.h"
#include "ops/stats.h"
#include "poolkit/executor.h"

namespace poolkit {
namespace {

bool verbose() {
  return made_once([] { return is_switched_on("POOLKIT_VERBOSE"); });
}

std::vector<TensorDescription> describe(const Parameters& parameters) {
  std::vector<TensorDescription> descriptions;
  descriptions.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    descriptions.push_back({parameter.name, parameter.dtype, *parameter.shape});
  }
  return descriptions;
}

// A call's signature, and its inputs once they are checked against that.
struct Call {
  Status bind(const Plan::Implementation& plan, std::span<const ConstTensorView> tensors) {
    POOLKIT_RETURN_IF_ERROR(plan.check_signature(tensors.size()));
    signature = plan.signature(tensors.size());
    return bind_inputs(signature.inputs, tensors, inputs);
  }

  // Null for row-major. An input that is only a shape, or a stand-in of another type, has no say.
  const ConstTensorView* model(std::span<const ConstTensorView> tensors) const {
    if (signature.model < 0) return nullptr;
    const Parameter& output = signature.outputs[0];
    const ConstTensorView* view = &tensors[signature.model];
    if (signature.inputs[signature.model].kind == Parameter::Kind::shape_only &&
        (view->strides.empty() || view->dtype != output.dtype)) {
      ++view;
    }
    return view->shape.size() == output.shape->size() ? view : nullptr;
  }

  Signature signature;
  Operands inputs;
};

template <class Body>
Status with_cuda(const Plan::Implementation& plan, const Operands& inputs,
                 const RunOptions& options, const Body& body) {
  const auto prepared = [&](cuda::Context& context) -> Status {
    context.override = plan.override();
    POOLKIT_RETURN_IF_ERROR(check_addresses(context, inputs));
    return body(context);
  };
  return cuda::use_stream(device_of(inputs).index, options.stream, std::ref(prepared));
}

Result<Shape> measure(const Plan::Implementation& plan, const Operands& inputs,
                      const RunOptions& options) {
  if (!has_unknown_extent(plan.output_shape())) return plan.output_shape();
  if (device_of(inputs).is_cpu()) return plan.measure(inputs, executor_of(options));
  Result<Shape> shape = Shape();
  POOLKIT_RETURN_IF_ERROR(with_cuda(plan, inputs, options, [&](cuda::Context& context) {
    shape = plan.measure_on_cuda(inputs, context);
    return Status();
  }));
  return shape;
}

}  // namespace

void log_problem(const Problem& problem, std::string_view label, std::string_view remark) {
  if (!verbose()) return;
  const std::string line =
      to_string(problem) + "  # poolkit " + std::string(label) + ": " + std::string(remark) + "\n";
  std::fputs(line.c_str(), stderr);
}

Result<Plan> Plan::create(const Problem& problem) { return Implementation::create(problem, {}); }

Result<Plan> Plan::Implementation::create(const Problem& problem, const Override& override) {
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

std::vector<TensorDescription> Plan::inputs() const {
  return describe(implementation_->signature(0).inputs);
}

std::vector<TensorDescription> Plan::outputs() const {
  return describe(implementation_->signature(0).outputs);
}

Status Plan::check_inputs(std::span<const ConstTensorView> inputs) const {
  return guarded(name_of(problem().op), [&] { return Call().bind(*implementation_, inputs); });
}

Result<std::vector<TensorView>> Plan::describe_outputs(std::span<const ConstTensorView> inputs,
                                                       const RunOptions& options) const {
  return guarded(name_of(problem().op), [&]() -> Result<std::vector<TensorView>> {
    Call call;
    POOLKIT_RETURN_IF_ERROR(call.bind(*implementation_, inputs));
    const Result<Shape> shape = measure(*implementation_, call.inputs, options);
    if (!shape.ok()) return shape.status();
    const ConstTensorView* model = call.model(inputs);
    const auto strides = model != nullptr ? dense_strides_like(*shape, *model)
                                          : dense_strides_like(*shape, {.shape = *shape});
    if (!strides.ok()) return strides.status();
    std::vector<TensorView> outputs;
    outputs.reserve(call.signature.outputs.size());
    for (const Parameter& output : call.signature.outputs) {
      outputs.push_back({nullptr, output.dtype, *shape, *strides, device_of(call.inputs)});
    }
    return outputs;
  });
}

Status Plan::run(std::span<const ConstTensorView> inputs, std::span<const TensorView> outputs,
                 const RunOptions& options) const {
  return guarded(name_of(problem().op), [&]() -> Status {
    Call call;
    Operands targets;
    POOLKIT_RETURN_IF_ERROR(call.bind(*implementation_, inputs));
    POOLKIT_RETURN_IF_ERROR(bind_outputs(call.signature.outputs, outputs, call.inputs, targets));
    count_run(problem().op);
    const Device device = device_of(call.inputs);
    if (!has_unknown_extent(output_shape()) && element_count(output_shape()) == 0) {
      log_problem(problem(), "kernel", kernel());
      return check_device(device);
    }
    if (device.is_cpu()) {
      return implementation_->run(call.inputs, targets, executor_of(options), options.check);
    }
    return with_cuda(*implementation_, call.inputs, options, [&](cuda::Context& context) -> Status {
      POOLKIT_RETURN_IF_ERROR(check_addresses(context, targets));
      Status status = implementation_->run_on_cuda(call.inputs, targets, context,
                                                   options.check && !context.capturing);
      log_problem(problem(), "cuda kernel", context.kernel);
      return status;
    });
  });
}

}  // namespace poolkit
