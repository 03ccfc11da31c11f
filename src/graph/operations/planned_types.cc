// Shape inference for the library's ops. An op is planned with trial values for unknown extents and
// arguments. The extents of the plan's tensors that depend on those are then marked unknown.

#include <algorithm>

#include "core/errors.h"
#include "core/geometry/layout.h"
#include "core/geometry/sample_geometry.h"
#include "graph/operations/planned.h"

namespace poolkit::graph {
namespace {

// A trial plan and the shapes of its tensors.
struct Probe {
  std::shared_ptr<const Plan::Implementation> plan;
  Signature signature;
  // Those of the inputs, and then of the outputs.
  std::vector<Shape> shapes{};
  // Whether each shape is that of the forward op's output.
  std::vector<bool> are_forward{};
};

bool compares(Op op) { return row_of(op).computes.family == OpFamily::compare; }

// Whether each extent of the forward op's output follows from that of x on the same axis.
bool maps_axes(const Planned& planned) {
  const Options& options = planned.options;
  return planned.row().computes.family == OpFamily::filter ||
         std::holds_alternative<PoolOptions>(options) ||
         std::holds_alternative<ReduceWindowOptions>(options) ||
         std::holds_alternative<SelectAndScatterOptions>(options) ||
         std::holds_alternative<BlockOptions>(options);
}

Status with_remark(Status status, int64_t extent) {
  if (status.detail().find('[') == std::string::npos) return status;
  return {status.code(),
          status.detail() + ", with " + std::to_string(extent) + " for each unknown extent",
          {status.argument(), status.dimension(), status.value()}};
}

Result<Probe> probe(Planned planned, const Types& inputs, const PendingArguments& pending,
                    int64_t extent, int64_t argument) {
  for (const PendingArgument& list : pending) {
    planned = planned.with_list(list.name, list.stand_in(argument)).value();
  }
  Types known = inputs;
  if (planned.takes_boxes()) {
    Shape& boxes = known[known.size() - 2].shape;
    if (boxes.size() == 2 && boxes[1] == kUnknownExtent) boxes[1] = kBoxCoordinates;
  }
  for (TensorType& type : known) type.shape = with_stand_in(std::move(type.shape), extent);

  auto plan = planned.implementation(known);
  if (!plan.ok()) return are_known(inputs) ? plan.status() : with_remark(plan.status(), extent);
  const size_t count = inputs.size() - planned.extra_inputs();
  POOLKIT_RETURN_IF_ERROR((*plan)->check_signature(count, inputs.back().dtype));
  Probe result{*plan, (*plan)->signature(count)};
  for (const Parameters* parameters : {&result.signature.inputs, &result.signature.outputs}) {
    for (const Parameter& parameter : *parameters) {
      result.shapes.push_back(*parameter.shape);
      result.are_forward.push_back(parameter.shape == &result.plan->forward_shape());
    }
  }
  return result;
}

void forget_mapped_axes(Probe& found, const Planned& planned, const Shape& x,
                        const PendingArguments& pending) {
  // A pool's list reaches N and C only if it has a value for each axis.
  const auto* pool = std::get_if<PoolOptions>(&planned.options);
  const bool may_reach_all =
      pool == nullptr || std::ranges::any_of(pending, [&](const PendingArgument& list) {
        return list.length == kUnknownExtent || (list.length > 1 && list.length == std::ssize(x));
      });
  for (int axis = 0; axis < std::ssize(x); ++axis) {
    const bool is_open =
        !pending.empty() && (may_reach_all || Layout::parse(pool->layout)->is_spatial(axis));
    for (size_t i = 0; i < found.shapes.size(); ++i) {
      if (x[axis] == kUnknownExtent || (is_open && found.are_forward[i])) {
        found.shapes[i][axis] = kUnknownExtent;
      }
    }
  }
}

void forget_broadcast_axes(Probe& found, const Types& inputs) {
  Shape& output = found.shapes.back();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = found.shapes[i] = inputs[i].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& extent = output[output.size() - shape.size() + axis];
      if (shape[axis] == kUnknownExtent && extent == 1) extent = kUnknownExtent;
    }
  }
}

void forget_differences(Probe& found, const Probe& other) {
  for (size_t i = 0; i < found.shapes.size(); ++i) {
    for (size_t axis = 0; axis < found.shapes[i].size(); ++axis) {
      if (found.shapes[i][axis] != other.shapes[i][axis]) found.shapes[i][axis] = kUnknownExtent;
    }
  }
}

// Runs the checks of `Plan::run` on broadcast tensors of the right shapes, for its error messages.
Status check_count_and_dtypes(const Parameters& parameters, std::span<const TensorType> inputs) {
  alignas(16) static constexpr std::array<std::byte, 16> kElement{};
  std::vector<ConstTensorView> views(inputs.size());
  for (int i = 0; i < std::min<int64_t>(parameters.size(), std::ssize(inputs)); ++i) {
    const Shape& shape = *parameters[i].shape;
    views[i] = {kElement.data(), inputs[i].dtype, shape, Strides(shape.size(), 0)};
  }
  Operands operands;
  return bind_inputs(parameters, views, operands);
}

Status check_min_input_count(const Planned& planned) {
  const int minimum = planned.takes_boxes()                                       ? 3
                      : planned.extra_inputs() > 0 || planned.row().other_input() ? 2
                                                                                  : 1;
  if (planned.input_count >= minimum) return {};
  return invalid({"inputs"}, "must be at least " + std::to_string(minimum) + " but " +
                                 std::to_string(planned.input_count) + " were given");
}

Result<Types> infer_by_probing(const Planned& planned, const Types& inputs,
                               const PendingArguments& pending) {
  // 0 divides by any block, and 1 broadcasts with any extent.
  auto found = probe(planned, inputs, pending, compares(planned.op) ? 1 : 0, 1);
  if (!found.ok()) return std::move(found).status();
  const Signature& signature = found->signature;
  const auto operands = std::span(inputs).subspan(planned.extra_inputs());
  POOLKIT_RETURN_IF_ERROR(check_count_and_dtypes(signature.inputs, operands));

  if (compares(planned.op)) {
    forget_broadcast_axes(*found, inputs);
  } else if (maps_axes(planned)) {
    forget_mapped_axes(*found, planned, inputs[0].shape, pending);
  } else if (!are_known(inputs) || !pending.empty()) {
    const auto other = probe(planned, inputs, pending, 1, 2);
    if (!other.ok()) return other.status();
    forget_differences(*found, *other);
  }

  auto shape = found->shapes.begin();
  for (int i = 0; i < signature.inputs.size(); ++i, ++shape) {
    const std::string_view name = signature.inputs[i].name;
    if (name == "box_indices" && operands[i].shape.empty()) continue;
    POOLKIT_RETURN_IF_ERROR(refine(name, *shape, operands[i].shape));
  }
  Types outputs;
  for (const Parameter& output : signature.outputs) outputs.push_back({output.dtype, *shape++});
  return outputs;
}

// A trial `output_size` would make bins too wide for compact indices where the real one does not,
// so the op is probed with int64 indices in their place.
Result<Types> infer_with_pending_bins(Planned planned, Types inputs,
                                      const PendingArguments& pending) {
  const AdaptiveOptions& bins = std::get<AdaptiveOptions>(planned.options);
  const bool gives_compact = bins.return_indices && bins.compact_indices;
  if (gives_compact) planned.options = with_indices(std::move(planned.options), Indices::int64);
  if (inputs.size() == 3 && inputs[2].dtype == DType::uint8) inputs[2].dtype = DType::int64;
  auto outputs = infer_by_probing(planned, inputs, pending);
  if (outputs.ok() && gives_compact) outputs->back().dtype = DType::uint8;
  return outputs;
}

}  // namespace

Result<Types> infer_planned(const Planned& planned, const Types& inputs,
                            const PendingArguments& pending) {
  if (find_row(planned.op) == nullptr) return implement({.op = planned.op}, {}).status();
  POOLKIT_RETURN_IF_ERROR(check_min_input_count(planned));
  return !pending.empty() && std::holds_alternative<AdaptiveOptions>(planned.options)
             ? infer_with_pending_bins(planned, inputs, pending)
             : infer_by_probing(planned, inputs, pending);
}

}  // namespace poolkit::graph
