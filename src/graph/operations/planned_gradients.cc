// The gradient of each of the library's ops, as other such ops. Most come from the op's row.

#include <algorithm>

#include "graph/base/backward.h"
#include "graph/operations/operations.h"
#include "graph/operations/planned.h"

namespace poolkit::graph {
namespace {

// Whether the op takes x only to find argmax positions, which a small change of x does not move.
bool follows_argmax(const OpRow& row) {
  const WindowKind kind = row.computes.window;
  return kind == WindowKind::argmax_grad || kind == WindowKind::argmax_grad_grad;
}

Options without_indices(const Planned& planned) {
  return with_indices(planned.options, Indices::none);
}

// Whether two window ops have the same options, including those that are given at run time.
bool have_same_windows(const Node& a, const Node& b) {
  return without_indices(*planned_of(*a.operation)) == without_indices(*planned_of(*b.operation)) &&
         a.arguments == b.arguments &&
         std::equal(a.inputs.begin() + a.operand_count(), a.inputs.end(),
                    b.inputs.begin() + b.operand_count());
}

Status no_gradient(std::string_view where) {
  return unsupported({"gradient"}, "is not defined " + std::string(where));
}

class Rules {
 public:
  Rules(const Planned& planned, Backward& backward)
      : planned_(planned), backward_(backward), x_(backward.input(0)), seed_(backward.seed()) {}

  Status apply() {
    switch (planned_.op) {
      case Op::lp_pool_grad: return of_lp_pool_grad();
      case Op::reduce_window: return give(0, of_reduce_window());
      case Op::crop_and_resize: return of_crops();
      case Op::crop_and_resize_grad_image: return of_crop_gradient();
      case Op::roi_align:
      case Op::roi_align_grad: return of_regions();
      case Op::gather:
        return give(0, backward_.add(make_gather_grad(options<GatherOptions>(), planned_.check),
                                     {seed_, x_, input(1)}));
      default: break;
    }
    if (planned_.row().related.gradient) return by_gradient_op();
    if (follows_argmax(planned_.row())) return give(1, through_argmax());
    return no_gradient("for this op");
  }

 private:
  template <class Struct>
  Struct options() const {
    return std::get<Struct>(planned_.options);
  }

  Value input(int index) const { return backward_.input(index); }
  Status give(int index, const Input& gradient) { return backward_.give(index, gradient); }

  Input add(Op op, const std::vector<Input>& inputs, const Options& options) const {
    return backward_.add_with_arguments(
        make_planned({op, options, std::ssize(inputs), planned_.check}), inputs);
  }
  Input add(Op op, const std::vector<Input>& inputs) const {
    return add(op, inputs, without_indices(planned_));
  }

  // The row's gradient op takes the seed in place of this op's last data input, and the same
  // indices or boxes after it. If it is a gradient itself, it takes x first.
  Status by_gradient_op() {
    const OpRow& row = planned_.row();
    const Op gradient = *row.related.gradient;
    const int data =
        planned_.extra_inputs() - 1 +
        static_cast<int>(std::ranges::count(row.inputs, InputRole::data, &OpInput::role));
    if (!backward_.wants(data)) return {};
    std::vector<Input> inputs;
    if (row_of(gradient).is_gradient()) inputs.emplace_back(x_);
    inputs.push_back(seed_);
    for (int i = data + 1; i < planned_.input_count; ++i) inputs.emplace_back(input(i));
    return give(data, add(gradient, inputs));
  }

  Input cast(const Input& value, DType dtype) const {
    if (value.ok() && value->dtype() == dtype) return value;
    return backward_.add(make_cast(dtype), {value});
  }

  // The seed at the argmax positions that `node`, a pool or such a gradient, finds in its x.
  Input at_argmax(Op gradient, const Node& node) const {
    const Options found = without_indices(*planned_of(*node.operation));
    return backward_.add_with_arguments(make_planned({gradient, found, 2, true, true}),
                                        {backward_.value(node.inputs[0]), seed_}, &node);
  }

  Input through_argmax() const {
    if (planned_.at_argmax) return add(planned_.op, {x_, seed_});
    if (planned_.input_count == 2) return at_argmax(planned_.op, backward_.node());
    const Edge indices = backward_.node().inputs[2];
    const Planned* pool = planned_of(*indices.node->operation);
    if (pool == nullptr || indices.output != 1) {
      return no_gradient("for indices that do not come straight from a pool");
    }
    // Under other options, a tap number names another element than the pool's argmax.
    if (indices.type().dtype == DType::uint8 &&
        !have_same_windows(*indices.node, backward_.node())) {
      return no_gradient("for compact indices from a pool with other options");
    }
    return at_argmax(*pool->row().related.gradient, *indices.node);
  }

  Input product(double scale, std::initializer_list<Power> powers,
                const std::vector<Input>& factors) const {
    return backward_.add(make_power_product(scale, powers), factors);
  }

  // With these an average pool sums the windows of this Lp pool.
  PoolOptions window_sums() const {
    auto sums = options<PoolOptions>();
    sums.p = std::nullopt;
    sums.divisor = 1;
    return sums;
  }

  // The derivative of the norms y along ddx: each window's sum of ddx sign(x) (|x| / y)^(p-1).
  Input lp_tangent(double p, const Input& x, const Input& y, const Input& ddx) const {
    if (p <= 2) {
      const Input terms = product(1, {{}, {p - 1, true}}, {ddx, x});
      return product(1, {{}, {1 - p, false}}, {add(Op::avg_pool, {terms}, window_sums()), y});
    }
    // |x|^(p-1) may overflow or underflow, so the terms of each sign are summed as the Lp norm of
    // their p-th roots, which cannot.
    const double degree = (p - 1) / p;
    const Input roots = product(1, {{1 / p, true}, {degree, true}}, {ddx, x});
    const auto sum_of_sign = [&](double sign) {
      const Input part = backward_.add(
          make_add(), {product(0.5, {{1, false}}, {roots}), product(sign / 2, {Power{}}, {roots})});
      const Input ratio = product(1, {{}, {-degree, false}}, {add(Op::lp_pool, {part}), y});
      return product(sign, {{p, false}}, {ratio});
    };
    return backward_.add(make_add(), {sum_of_sign(1), sum_of_sign(-1)});
  }

  // The op is the sum of dy sign(x) (|x| / y)^(p-1) over the windows that hold each element. Its
  // gradient is worked out in float64, as the op itself is.
  Status of_lp_pool_grad() {
    const double p = *options<PoolOptions>().p;
    const Input x = cast(x_, DType::float64);
    const Input ddx = cast(seed_, DType::float64);
    const Input y = add(Op::lp_pool, {x});
    const Input tangent = lp_tangent(p, x, y, ddx);
    if (backward_.wants(1)) POOLKIT_RETURN_IF_ERROR(give(1, cast(tangent, x_.dtype())));
    if (!backward_.wants(0)) return {};
    const Input dy = cast(input(1), DType::float64);
    // The derivative of sign(x) |x|^(p-1) is p - 1 times itself over x, but for p = 2 also 1 at 0.
    const Input direct =
        p == 2 ? product(1, {{}, {}},
                         {ddx, add(Op::avg_pool_grad, {x, product(1, {{}, {-1, false}}, {dy, y})},
                                   window_sums())})
               : product(p - 1, {{}, {}, {-1, true}}, {ddx, add(Op::lp_pool_grad, {x, dy}), x});
    const Input through_y =
        add(Op::lp_pool_grad, {x, product(1 - p, {{}, {}, {-1, false}}, {dy, tangent, y})});
    return give(0, cast(backward_.add(make_add(), {direct, through_y}), x_.dtype()));
  }

  Input of_reduce_window() const {
    const auto windows = options<ReduceWindowOptions>();
    if (windows.reducer == Reducer::sum) {
      return backward_.add_with_arguments(make_window_sum_grad(windows), {seed_, x_});
    }
    const auto crops = [](const Margins& margins) {
      return margins.before < 0 || margins.after < 0;
    };
    if (std::ranges::any_of(windows.padding.margins, crops) ||
        std::ranges::any_of(windows.base_dilation,
                            [](int64_t dilation) { return dilation != 1; }) ||
        std::ranges::count(backward_.node().arguments, "base_dilation") > 0) {
      return no_gradient("for a maximum or minimum with base_dilation or negative padding");
    }
    return add(Op::select_and_scatter, {x_, seed_},
               SelectAndScatterOptions{windows.reducer, windows.window, windows.strides,
                                       windows.padding, windows.window_dilation});
  }

  // The boxes are input `index`, and their indices follow.
  Status give_to_boxes(int index, const Input& image, const Input& dy) {
    if (!backward_.wants(index)) return {};
    const Value boxes = input(index);
    return give(index,
                cast(add(Op::crop_and_resize_grad_boxes, {image, dy, boxes, input(index + 1)}),
                     boxes.dtype()));
  }

  Status of_crops() {
    POOLKIT_RETURN_IF_ERROR(give_to_boxes(1, x_, seed_));
    return by_gradient_op();
  }

  Status of_crop_gradient() {
    POOLKIT_RETURN_IF_ERROR(give_to_boxes(2, seed_, input(1)));
    if (!backward_.wants(1)) return {};
    auto linear = options<CropOptions>();
    linear.extrapolation_value = 0;
    return give(1, add(Op::crop_and_resize, {seed_, input(2), input(3)}, linear));
  }

  Status of_regions() {
    const bool is_forward = !planned_.row().is_gradient();
    if (backward_.wants(is_forward ? 1 : 2)) {
      return no_gradient("for these boxes. Pass them through stop_gradient");
    }
    if (is_forward) return by_gradient_op();
    if (options<RoiAlignOptions>().mode != RoiMode::avg) return no_gradient("in the max modes");
    return give(1, add(Op::roi_align, {seed_, input(2), input(3)}));
  }

  const Planned& planned_;
  Backward& backward_;
  Value x_;
  Input seed_;
};

}  // namespace

bool passes_planned_gradient(const Planned& planned, int input) {
  if (input != 0) return true;
  const OpRow& row = planned.row();
  return !row.has(kTakesInputShape) && row.inputs[0].role == InputRole::data &&
         !follows_argmax(row);
}

Status add_planned_gradient(const Planned& planned, Backward& backward) {
  return Rules(planned, backward).apply();
}

}  // namespace poolkit::graph
