#include "poolkit/plan.h"

#include <array>
#include <atomic>
#include <cstdio>

#include "core/environment.h"
#include "core/errors.h"
#include "core/fork.h"
#include "ops/device.h"
#include "ops/implementation.h"
#include "poolkit/executor.h"
#include "poolkit/stats.h"

namespace poolkit {
namespace {

bool verbose() {
  return made_once([] { return is_switched_on("POOLKIT_VERBOSE"); });
}

// One cache line each, so that threads that run different ops do not contend.
struct alignas(64) RunCounter {
  std::atomic<uint64_t> runs{0};
};

constinit std::array<RunCounter, kOpCount> run_counters;

Parameter::Kind parameter_kind(const OpRow& op, const OpInput& input) {
  if (input.role == InputRole::indices) return Parameter::Kind::indices;
  if (input.role == InputRole::boxes) return Parameter::Kind::floating;
  return op.has(kMovesBits) ? Parameter::Kind::bits : Parameter::Kind::numbers;
}

std::vector<TensorDescription> describe(const Parameters& parameters) {
  std::vector<TensorDescription> descriptions;
  descriptions.reserve(parameters.size());
  for (const Parameter& parameter : parameters) {
    descriptions.push_back({parameter.name, parameter.dtype, *parameter.shape});
  }
  return descriptions;
}

Status refuse_device(const Operands& inputs) {
  return unsupported(
      {std::string(inputs[0].parameter.name)},
      "must be on cpu, since the op has no CUDA kernel, but is on " + to_string(device_of(inputs)));
}

// A call's signature, and its inputs once they are checked against that.
struct Call {
  Status bind(const Plan::Implementation& plan, std::span<const ConstTensorView> tensors) {
    if (!tensors.empty()) {
      POOLKIT_RETURN_IF_ERROR(plan.check_signature(tensors.size(), tensors.back().dtype));
    }
    signature = plan.signature(tensors.size());
    POOLKIT_RETURN_IF_ERROR(bind_inputs(signature.inputs, tensors, inputs));
    return plan.row().has(kCpuOnly) && !device_of(inputs).is_cpu() ? refuse_device(inputs)
                                                                   : Status();
  }

  // The input whose memory order the outputs take, or null for row-major. A shape-only input counts
  // only if it has strides and the output's dtype; otherwise the next input does.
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
    context.scratch = options.scratch;
    context.indices_from_forward = options.indices_from_forward;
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

Parameters Plan::Implementation::input_parameters(size_t count,
                                                  std::initializer_list<InputType> types) const {
  const OpRow& op = row();
  const size_t taken = count == op.inputs.size() ? count : op.inputs.required();
  Parameters parameters;
  for (const auto& [shape, dtype] : std::span(types).first(taken)) {
    const OpInput& input = op.inputs[parameters.size()];
    parameters.push_back({input.name, &shape, dtype, parameter_kind(op, input)});
  }
  if (op.reads_only_shape_of_x(problem_.options, taken)) {
    parameters[0].kind = Parameter::Kind::shape_only;
  }
  return parameters;
}

Status Plan::Implementation::run_on_cuda(const Operands& inputs, const Operands& /*outputs*/,
                                         cuda::Context& /*context*/, bool /*check*/) const {
  return refuse_device(inputs);
}

uint64_t run_count(Op op) {
  if (find_row(op) == nullptr) return 0;
  return run_counters[static_cast<size_t>(op)].runs.load(std::memory_order_relaxed);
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

std::string_view Plan::kernel() const {
  const auto name =
      guarded({}, [&]() -> Result<std::string_view> { return implementation_->kernel(); });
  return name.ok() ? *name : "unknown";
}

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
    run_counters[static_cast<size_t>(problem().op)].runs.fetch_add(1, std::memory_order_relaxed);
    const Device device = device_of(call.inputs);
    if (!has_unknown_extent(output_shape()) && element_count(output_shape()) == 0) {
      log_problem(problem(), "kernel", implementation_->kernel());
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
