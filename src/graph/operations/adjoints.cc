// The gradients that have no op of their own, and run another op with other options or shapes.

#include "graph/base/backward.h"
#include "graph/base/copies.h"
#include "graph/base/sources.h"
#include "graph/operations/operations.h"
#include "graph/operations/planned.h"
#include "ops/families/geometry.h"

namespace poolkit::graph {
namespace {

Status write_zeros(NodeCall& call) {
  const auto out = call.output();
  if (!out.ok()) return out.status();
  return copy_to_dense({kZeroElement.data(), out->dtype, out->shape, Strides(out->shape.size(), 0)},
                       out->data, call.device(), call.options());
}

// The transpose of a linear op. It takes dy and then that op's inputs, and reads only the shape of
// x.
class Adjoint : public Operation {
 public:
  explicit Adjoint(Planned forward) : forward_(make_planned(std::move(forward))) {}

  std::string settings() const override { return forward_->settings(); }
  bool rounds() const override { return true; }
  bool reads_only_shape(int input) const override { return input == 1; }

  Result<Types> infer(const Types& inputs, const PendingArguments& pending) const override {
    auto y = forward_->infer({inputs.begin() + 1, inputs.end()}, pending);
    if (!y.ok()) return y;
    POOLKIT_RETURN_IF_ERROR(refine("dy", y->front(), inputs[0]));
    return Types{inputs[1]};
  }

  Status gradient(Backward& backward) const override {
    std::vector<Input> inputs{backward.seed()};
    if (forward().input_count > 1) inputs.emplace_back(backward.input(2));
    return backward.give(0, backward.add_with_arguments(forward_, inputs));
  }

 protected:
  const Planned& forward() const { return *planned_of(*forward_); }

 private:
  OperationPtr forward_;
};

// The same windows over dy, with the roles of strides and base dilation exchanged.
class WindowSumGrad final : public Adjoint {
 public:
  using Adjoint::Adjoint;

  std::string_view kind() const override { return "reduce_window_grad"; }

  Result<OperationPtr> with_argument(std::string_view name, const PerAxis& values) const override {
    const auto changed = forward().with_list(name, values);
    if (!changed.ok()) return changed.status();
    return make_window_sum_grad(std::get<ReduceWindowOptions>(changed->options));
  }

  Result<Kernel> plan(const Types& inputs, const Types& outputs, Device device) const override {
    // Without an output, the padding below may exceed its limit.
    if (element_count(inputs[0].shape) == 0) return Kernel{"copy", write_zeros};
    const WindowGeometry geometry = window_geometry_of(forward().problem({inputs[1]})).value();
    const auto dilated = [](int64_t elements, int64_t dilation) {
      return elements > 0 ? (elements - 1) * dilation + 1 : 0;
    };
    ReduceWindowOptions back{Reducer::sum, {}, {}, Padding::per_axis({}), {}, {}};
    for (const WindowAxis& axis : geometry.axes()) {
      back.window.push_back(axis.window);
      back.strides.push_back(axis.base_dilation);
      back.base_dilation.push_back(axis.stride);
      back.window_dilation.push_back(axis.dilation);
      back.padding.margins.push_back(
          {axis.span() - 1 - axis.before, dilated(axis.input, axis.base_dilation) + axis.before -
                                              dilated(axis.output, axis.stride)});
    }
    return make_planned({Op::reduce_window, back, 1})->plan({inputs[0]}, outputs, device);
  }
};

// Reports an index out of range in gather's own words, by running gather on one broadcast byte.
Status check_indices(int64_t extent, NodeCall& call) {
  const ConstTensorView& dy = call.inputs()[0];
  const ConstTensorView& indices = call.inputs()[2];
  if (element_count(dy.shape) == 0) return {};
  const auto plan =
      Plan::create({Op::gather, Shape(1, extent), DType::uint8, GatherOptions{}, indices.shape});
  if (!plan.ok()) return plan.status();
  auto bytes = Tensor::allocate(DType::uint8, indices.shape, call.device());
  if (!bytes.ok()) return std::move(bytes).status();
  const ConstTensorView slices{dy.data, DType::uint8, Shape(1, extent), Strides(1, 0), dy.device};
  return plan->run({slices, indices}, {*bytes}, call.options());
}

// A scatter-add. It runs as the gradient of a max pool from indices that all planes share.
class GatherGrad final : public Adjoint {
 public:
  using Adjoint::Adjoint;

  std::string_view kind() const override { return "gather_grad"; }

  Result<Kernel> plan(const Types& inputs, const Types& /*outputs*/, Device device) const override {
    const Shape& x = inputs[1].shape;
    const int axis =
        axis_within("axis", std::get<GatherOptions>(forward().options).axis, std::ssize(x)).value();
    const int64_t count = element_count(inputs[2].shape);
    const auto made =
        Plan::create({Op::adaptive_max_pool_grad,
                      {product_of(x, 0, axis), x[axis], product_of(x, axis + 1, std::ssize(x))},
                      inputs[0].dtype,
                      AdaptiveOptions{"NWC", {count}}});
    if (!made.ok()) return made.status();
    return Kernel{device.is_cpu() ? "scatter" : "cuda",
                  [plan = *made, check = forward().check](NodeCall& call) -> Status {
                    if (check) POOLKIT_RETURN_IF_ERROR(check_indices(plan.output_shape()[1], call));
                    auto dx = call.output();
                    if (!dx.ok()) return std::move(dx).status();
                    ConstTensorView dy = call.inputs()[0];
                    ConstTensorView indices = call.inputs()[2];
                    dx->shape = plan.output_shape();
                    dy.shape = indices.shape = plan.forward_shape();
                    indices.strides = Strides{0, 1, 0};
                    RunOptions options = call.options();
                    options.check = false;
                    return plan.run({{.shape = dx->shape}, dy, indices}, {*dx}, options);
                  }};
  }
};

}  // namespace

OperationPtr make_window_sum_grad(ReduceWindowOptions forward) {
  return std::make_shared<const WindowSumGrad>(Planned{Op::reduce_window, std::move(forward), 1});
}

OperationPtr make_gather_grad(GatherOptions forward, bool check) {
  return std::make_shared<const GatherGrad>(Planned{Op::gather, forward, 2, check});
}

}  // namespace poolkit::graph
