// The operations that give their input's memory another shape, or none.

#include <algorithm>
#include <utility>

#include "core/shape.h"
#include "graph/base/backward.h"
#include "graph/operations/operations.h"

namespace poolkit::graph {
namespace {

class View : public Operation {
 public:
  bool is_view() const override { return true; }
  bool reads_only_shape(int input) const override { return input == 1; }

  Result<Kernel> plan(const Types& /*inputs*/, const Types& /*outputs*/,
                      Device /*device*/) const override {
    return Kernel::view();
  }

  Status gradient(Backward& backward) const override {
    return backward.give(0,
                         backward.add(make_reshape_like(), {backward.seed(), backward.input(0)}));
  }
};

class Reshape final : public View {
 public:
  explicit Reshape(ReshapeOptions options) : options_(std::move(options)) {}

  std::string_view kind() const override { return "reshape"; }
  std::string settings() const override {
    return "shape=" + written() + (options_.zero_keeps ? " zero_keeps=true" : "");
  }

  Result<OperationPtr> with_argument(std::string_view name, const PerAxis& values) const override {
    if (name != "shape") return unknown_argument(name);
    for (int axis = 0; axis < std::ssize(values); ++axis) {
      if (values[axis] < kUnknownExtent) return refuse_extent(axis, values[axis]);
    }
    return make_reshape({values, options_.zero_keeps});
  }

  Result<Types> infer(const Types& inputs, const PendingArguments& pending) const override {
    const TensorType& x = inputs[0];
    if (pending.empty()) {
      auto shape = resolve(x);
      if (!shape.ok()) return std::move(shape).status();
      return Types{{x.dtype, std::move(shape).value()}};
    }
    if (pending[0].length == kUnknownExtent) {
      return invalid({"shape"}, "must have a known length, which is the rank");
    }
    return Types{{x.dtype, pending[0].stand_in(kUnknownExtent)}};
  }

 private:
  static Status refuse_extent(int axis, int64_t extent) {
    return invalid({"shape", axis, extent}, "must be at least -1");
  }

  std::string written() const {
    std::string text;
    for (const int64_t extent : options_.shape) {
      text += text.empty() ? "" : ", ";
      text += extent == kSameExtent ? "same" : std::to_string(extent);
    }
    return "[" + text + "]";
  }

  // Axes that keep an unknown or empty extent are left out of the count on both sides. So an empty
  // batch can be flattened.
  Result<Shape> resolve(const TensorType& x) const {
    Shape result = options_.shape;
    Shape from = x.shape;
    Shape to = result;
    int inferred = -1;
    for (int axis = 0; axis < std::ssize(result); ++axis) {
      int64_t& extent = result[axis];
      const bool has_axis = axis < std::ssize(from);
      if (extent < kSameExtent) return refuse_extent(axis, extent);
      if (extent == kUnknownExtent) {
        if (inferred >= 0)
          return invalid({"shape"}, "must have one -1 at most but is " + written());
        inferred = axis;
        to[axis] = 1;
      } else if (extent == kSameExtent || (extent == 0 && options_.zero_keeps)) {
        if (!has_axis) {
          return invalid({"shape", axis}, "keeps an extent that " + shape_text(x.shape) + " lacks");
        }
        extent = std::exchange(from[axis], 1);
        to[axis] = 1;
      } else if (extent == 0 && has_axis && from[axis] == 0) {
        from[axis] = to[axis] = 1;
      }
    }
    POOLKIT_RETURN_IF_ERROR(check_type("shape", {x.dtype, result}));

    const int64_t given = product_of(from, 0, std::ssize(from));
    const int64_t taken = element_count(to);
    const bool is_exact = is_known(from) || given == 0;
    bool fits = false;
    if (inferred >= 0) {
      fits = !is_exact || (taken > 0 && given % taken == 0);
      if (fits && is_exact) result[inferred] = given / taken;
    } else {
      const auto is_empty = [](const Shape& shape) { return std::ranges::count(shape, 0) > 0; };
      fits = (is_exact ? taken == given : taken % given == 0) ||
             (is_empty(result) && (is_empty(x.shape) || !is_known(x.shape)));
    }
    if (fits) return result;
    return invalid({"shape"},
                   "must hold the elements of " + shape_text(x.shape) + " but is " + written());
  }

  ReshapeOptions options_;
};

class ReshapeLike final : public View {
 public:
  std::string_view kind() const override { return "reshape_like"; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    if (are_known(inputs) && element_count(inputs[0].shape) != element_count(inputs[1].shape)) {
      return invalid({"x"}, "must have the elements of " + shape_text(inputs[1].shape) +
                                " but has shape " + shape_text(inputs[0].shape));
    }
    return Types{{inputs[0].dtype, inputs[1].shape}};
  }
};

class ShapeCheck final : public View {
 public:
  explicit ShapeCheck(std::string role) : role_(std::move(role)) {}

  std::string_view kind() const override { return "check_shape"; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    TensorType type = inputs[1];
    POOLKIT_RETURN_IF_ERROR(refine(role_, type, inputs[0]));
    return Types{type};
  }

 private:
  std::string role_;
};

class StopGradient final : public View {
 public:
  std::string_view kind() const override { return "stop_gradient"; }
  bool passes_gradient(int /*input*/) const override { return false; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    return inputs;
  }
};

}  // namespace

OperationPtr make_reshape(ReshapeOptions options) {
  return std::make_shared<const Reshape>(std::move(options));
}

OperationPtr make_reshape_like() { return std::make_shared<const ReshapeLike>(); }

OperationPtr make_shape_check(std::string role) {
  return std::make_shared<const ShapeCheck>(std::move(role));
}

OperationPtr make_stop_gradient() { return std::make_shared<const StopGradient>(); }

}  // namespace poolkit::graph
