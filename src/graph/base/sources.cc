#include "graph/base/sources.h"

#include "core/errors.h"
#include "core/shape.h"
#include "graph/base/copies.h"

namespace poolkit::graph {
namespace {

// A placeholder or a constant. A run is given its value, so it has no kernel.
class Leaf : public Operation {
 public:
  explicit Leaf(TensorType type) : type_(std::move(type)) {}

  Result<Types> infer(const Types& /*inputs*/, const PendingArguments& /*pending*/) const override {
    POOLKIT_RETURN_IF_ERROR(check_type("shape", type_));
    return Types{type_};
  }

  Result<Kernel> plan(const Types& /*inputs*/, const Types& /*outputs*/,
                      Device /*device*/) const override {
    return Kernel{"none"};
  }

 private:
  TensorType type_;
};

class Placeholder final : public Leaf {
 public:
  using Leaf::Leaf;

  std::string_view kind() const override { return "placeholder"; }
  bool is_unique() const override { return true; }
};

class Constant final : public Leaf {
 public:
  explicit Constant(Tensor tensor)
      : Leaf({tensor.dtype(), tensor.shape()}),
        tensor_(std::make_shared<const Tensor>(std::move(tensor))) {}

  std::string_view kind() const override { return "constant"; }

  // Only small constants are merged. Thresholds, shapes and windows are the ones that repeat.
  bool is_unique() const override { return bytes() > kMaxRank * int64_t{sizeof(int64_t)}; }

  std::string settings() const override {
    if (is_unique()) return {};
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string text = "bytes=";
    for (const uint8_t byte : std::span(tensor_->data<uint8_t>(), bytes())) {
      text += {kDigits[byte / 16], kDigits[byte % 16]};
    }
    return text;
  }

  const std::shared_ptr<const Tensor>& tensor() const { return tensor_; }

 private:
  int64_t bytes() const { return tensor_->size() * size_of(tensor_->dtype()); }

  std::shared_ptr<const Tensor> tensor_;
};

class Fill final : public Operation {
 public:
  explicit Fill(std::optional<Shape> shape) : shape_(std::move(shape)) {}

  std::string_view kind() const override { return "fill"; }
  std::string settings() const override { return shape_ ? "shape=" + list_text(*shape_) : ""; }
  bool reads_only_shape(int input) const override { return input == 1; }
  bool passes_gradient(int /*input*/) const override { return false; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    if (shape_) POOLKIT_RETURN_IF_ERROR(check_shape("shape", *shape_, inputs[0].dtype));
    return Types{{inputs[0].dtype, shape_ ? *shape_ : inputs[1].shape}};
  }

  Result<Kernel> plan(const Types& /*inputs*/, const Types& outputs,
                      Device /*device*/) const override {
    CopyLoops loops;
    loops.push_back({element_count(outputs[0].shape), 0, 1});
    return copy_kernel(loops);
  }

 private:
  std::optional<Shape> shape_;
};

class ShapeOf final : public Operation {
 public:
  std::string_view kind() const override { return "shape_of"; }
  bool reads_only_shape(int /*input*/) const override { return true; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    return Types{{DType::int64, {std::ssize(inputs[0].shape)}}};
  }

  Result<Kernel> plan(const Types& /*inputs*/, const Types& /*outputs*/,
                      Device /*device*/) const override {
    return Kernel{"copy", [](NodeCall& call) -> Status {
                    const auto target = call.output();
                    if (!target.ok()) return target.status();
                    return copy_to_dense(
                        {call.inputs()[0].shape.data(), DType::int64, target->shape}, target->data,
                        call.device(), call.options());
                  }};
  }
};

}  // namespace

OperationPtr make_placeholder(TensorType type) {
  return std::make_shared<const Placeholder>(std::move(type));
}

bool is_placeholder(const Operation& operation) {
  return dynamic_cast<const Placeholder*>(&operation) != nullptr;
}

OperationPtr make_constant(Tensor tensor) {
  return std::make_shared<const Constant>(std::move(tensor));
}

std::shared_ptr<const Tensor> constant_of(const Operation& operation) {
  const auto* constant = dynamic_cast<const Constant*>(&operation);
  return constant != nullptr ? constant->tensor() : nullptr;
}

OperationPtr make_fill(std::optional<Shape> shape) {
  return std::make_shared<const Fill>(std::move(shape));
}

OperationPtr make_shape_of() { return std::make_shared<const ShapeOf>(); }

}  // namespace poolkit::graph
