// The element-wise operations: cast, and the arithmetic that gradients need.

#include "core/shape.h"
#include "core/types.h"
#include "graph/base/backward.h"
#include "graph/operations/operations.h"
#include "ops/elements.h"

namespace poolkit::graph {
namespace {

Kernel map_kernel(const ElementMap& map) {
  return {"map", [map](NodeCall& call) -> Status {
            const auto target = call.output();
            if (!target.ok()) return target.status();
            MapInputs inputs{};
            for (size_t i = 0; i < call.inputs().size(); ++i) inputs[i] = call.inputs()[i].data;
            return map_elements(map, element_count(target->shape), inputs, target->data,
                                call.device(), call.options());
          }};
}

Result<Types> common_type(const Types& inputs) {
  TensorType type = inputs[0];
  for (const TensorType& input : inputs) POOLKIT_RETURN_IF_ERROR(refine("operand", type, input));
  return Types{type};
}

class Cast final : public Operation {
 public:
  explicit Cast(DType dtype) : dtype_(dtype) {}

  std::string_view kind() const override { return "cast"; }
  std::string settings() const override { return "dtype=" + std::string(name_of(dtype_)); }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    POOLKIT_RETURN_IF_ERROR(check_shape("shape", {}, dtype_));
    for (const auto& [name, dtype] : {std::pair{"x", inputs[0].dtype}, {"dtype", dtype_}}) {
      if (inputs[0].dtype == dtype_ || is_floating(dtype) || is_integer(dtype) ||
          dtype == DType::boolean) {
        continue;
      }
      return unsupported({name},
                         "must be floating, integer or bool but is " + std::string(name_of(dtype)));
    }
    return Types{{dtype_, inputs[0].shape}};
  }

  Result<Kernel> plan(const Types& inputs, const Types& /*outputs*/,
                      Device /*device*/) const override {
    if (inputs[0].dtype == dtype_) return Kernel::view();
    return map_kernel({ElementMap::Kind::cast, inputs[0].dtype, dtype_});
  }

  Status gradient(Backward& backward) const override {
    return backward.give(0, backward.add(make_cast(backward.input(0).dtype()), {backward.seed()}));
  }

 private:
  DType dtype_;
};

class Add final : public Operation {
 public:
  std::string_view kind() const override { return "add"; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    return common_type(inputs);
  }

  Result<Kernel> plan(const Types& inputs, const Types& /*outputs*/,
                      Device /*device*/) const override {
    return map_kernel({ElementMap::Kind::add, inputs[0].dtype, inputs[0].dtype});
  }

  Status gradient(Backward& backward) const override {
    POOLKIT_RETURN_IF_ERROR(backward.give(0, backward.seed()));
    return backward.give(1, backward.seed());
  }
};

class PowerProduct final : public Operation {
 public:
  PowerProduct(double scale, std::initializer_list<Power> powers)
      : map_{ElementMap::Kind::power_product, DType::float64, DType::float64, scale} {
    for (const Power& power : powers) map_.powers.push_back(power);
  }

  std::string_view kind() const override { return "power_product"; }
  bool rounds() const override { return true; }

  std::string settings() const override {
    std::string text = "scale=" + number_text(map_.scale);
    for (const Power& power : map_.powers) {
      text += (power.is_odd ? " odd=" : " even=") + number_text(power.exponent);
    }
    return text;
  }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    return common_type(inputs);
  }

  Result<Kernel> plan(const Types& /*inputs*/, const Types& /*outputs*/,
                      Device /*device*/) const override {
    return map_kernel(map_);
  }

 private:
  ElementMap map_;
};

}  // namespace

OperationPtr make_cast(DType dtype) { return std::make_shared<const Cast>(dtype); }

OperationPtr make_add() { return std::make_shared<const Add>(); }

OperationPtr make_power_product(double scale, std::initializer_list<Power> powers) {
  return std::make_shared<const PowerProduct>(scale, powers);
}

}  // namespace poolkit::graph
