#include "graph/operations/planned.h"

#include <array>
#include <type_traits>

#include "core/errors.h"
#include "ops/families/geometry.h"
#include "ops/option_fields.h"

namespace poolkit::graph {
namespace {

Status run_plan(const Plan& plan, std::span<const ConstTensorView> inputs, bool check,
                NodeCall& call) {
  RunOptions options = call.options();
  options.check = check;
  Shape found;
  const bool measures = has_unknown_extent(plan.output_shape());
  if (measures) {
    auto described = plan.describe_outputs(inputs, options);
    if (!described.ok()) return std::move(described).status();
    found = std::move(described->front().shape);
  }
  std::array<TensorView, 2> outputs;
  const size_t count = call.output_types().size();
  for (int i = 0; i < static_cast<int>(count); ++i) {
    auto output = measures ? call.output(i, found) : call.output(i);
    if (!output.ok()) return std::move(output).status();
    outputs[i] = std::move(output).value();
  }
  return plan.run(inputs, std::span(outputs).first(count), options);
}

class PlannedOperation final : public Operation {
 public:
  explicit PlannedOperation(Planned planned) : planned_(std::move(planned)) {}

  const Planned& planned() const { return planned_; }

  std::string_view kind() const override {
    return planned_.at_argmax ? "at_argmax" : name_of(planned_.op);
  }

  std::string settings() const override {
    constexpr std::string_view kLastCommonWord = "dtype=float32";
    std::string text = to_string(Problem{.op = planned_.op, .options = planned_.options});
    text.erase(0, text.find(kLastCommonWord) + kLastCommonWord.size());
    if (planned_.at_argmax) text.append(" of=").append(name_of(planned_.op));
    if (!planned_.check) text += " check=false";
    return text.erase(0, 1);
  }

  bool rounds() const override { return !planned_.row().has(kNeverRounds); }

  bool reads_only_shape(int input) const override { return planned_.reads_only_shape(input); }

  Result<OperationPtr> with_argument(std::string_view name, const PerAxis& values) const override {
    auto changed = planned_.with_list(name, values);
    if (!changed.ok()) return std::move(changed).status();
    return make_planned(std::move(changed).value());
  }

  Result<Types> infer(const Types& inputs, const PendingArguments& pending) const override {
    return infer_planned(planned_, inputs, pending);
  }

  Result<Kernel> plan(const Types& inputs, const Types& /*outputs*/, Device device) const override {
    auto implementation = planned_.implementation(inputs);
    if (!implementation.ok()) return std::move(implementation).status();
    const std::string_view kernel = device.is_cpu() ? (*implementation)->kernel() : "cuda";
    const Plan plan = Plan::Implementation::wrap(std::move(implementation).value());
    const int first = planned_.extra_inputs();
    const int64_t count = planned_.input_count - first;
    const bool has_one_index = planned_.takes_boxes() && inputs.back().shape.empty();
    return Kernel{kernel,
                  [plan, first, count, has_one_index, check = planned_.check](NodeCall& call) {
                    const auto given = call.inputs().subspan(first, count);
                    if (!has_one_index) return run_plan(plan, given, check, call);
                    std::vector<ConstTensorView> widened(given.begin(), given.end());
                    widened.back().shape = Shape(1, plan.problem().other_shape[0]);
                    widened.back().strides = Strides(1, 0);
                    return run_plan(plan, widened, check, call);
                  }};
  }

  // With a vector axis, some shapes need more than one set of loops.
  bool permutes() const override {
    const auto* options = std::get_if<BlockOptions>(&planned_.options);
    return options != nullptr && !BlockLayout::parse(options->layout)->has_vector_axis;
  }

  CopyLoops permutation(const TensorType& input) const override {
    const PermuteGeometry geometry = permute_geometry_of(planned_.problem({input})).value();
    const StrideArray from = row_major_strides(geometry.input_shape());
    const StrideArray to = row_major_strides(geometry.output_shape());
    CopyLoops loops;
    for (const PermuteFactor& factor : geometry.factors()) {
      loops.push_back({factor.extent, factor.input_weight * from[factor.input_axis],
                       factor.output_weight * to[factor.output_axis]});
    }
    return loops;
  }

  bool passes_gradient(int input) const override {
    return passes_planned_gradient(planned_, input);
  }
  Status gradient(Backward& backward) const override {
    return add_planned_gradient(planned_, backward);
  }

 private:
  Planned planned_;
};

}  // namespace

bool Planned::reads_only_shape(int input) const {
  return input == 0 && (extra_inputs() > 0 || row().reads_only_shape_of_x(options, input_count));
}

Result<Planned> Planned::with_list(std::string_view name, const PerAxis& values) const {
  Planned changed = *this;
  PerAxis* list = nullptr;
  std::visit(
      [&]<class Struct>(Struct& fields) {
        for_each_field<Struct>([&]<class Member>(const Field<Struct, Member>& field) {
          if constexpr (std::is_same_v<Member, PerAxis>) {
            if (field.name == name) list = &(fields.*field.member);
          }
        });
      },
      changed.options);
  // A filter's other options are checked against its window, so none can wait for a run.
  if (list == nullptr || row().computes.family == OpFamily::filter) return unknown_argument(name);
  *list = values;
  return changed;
}

Problem Planned::problem(const Types& inputs) const {
  Problem problem{op, inputs[0].shape, inputs[reads_only_shape(0) ? 1 : 0].dtype, options};
  if (row().other_input()) {
    problem.other_shape = inputs[takes_boxes() ? inputs.size() - 2 : 1].shape;
  }
  return problem;
}

PlanResult Planned::implementation(const Types& inputs) const {
  return at_argmax ? implement_at_argmax(problem(inputs)) : implement(problem(inputs), {});
}

Options with_indices(Options options, Indices indices) {
  const auto choose = [&](auto& fields) {
    if constexpr (requires { fields.return_indices; }) {
      fields.return_indices = indices != Indices::none;
      fields.compact_indices = indices == Indices::compact;
    }
  };
  std::visit(choose, options);
  return options;
}

OperationPtr make_planned(Planned planned) {
  return std::make_shared<const PlannedOperation>(std::move(planned));
}

const Planned* planned_of(const Operation& operation) {
  const auto* found = dynamic_cast<const PlannedOperation*>(&operation);
  return found != nullptr ? &found->planned() : nullptr;
}

}  // namespace poolkit::graph
