// A `NodeCall` outside a run. node_call.cc has the checks that every `NodeCall` shares.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/base/types.h"

namespace poolkit::graph {

/// A call on the CPU whose outputs are tensors of their own: for folding, and for a user's node
/// in a session on another device. It refers to its inputs and types.
class HostCall final : public NodeCall {
 public:
  HostCall(std::span<const ConstTensorView> inputs, std::span<const TensorType> types,
           Executor* executor)
      : inputs_(inputs), types_(types), options_{.executor = executor}, outputs_(types.size()) {}

  std::span<const ConstTensorView> inputs() const override { return inputs_; }
  std::span<const TensorType> output_types() const override { return types_; }
  Device device() const override { return Device::cpu(); }
  const RunOptions& options() const override { return options_; }

  /// An output that the kernel has allocated.
  Tensor& tensor(int index) { return *outputs_[index]; }

 private:
  Result<void*> allocate(int index, const Shape& shape) override {
    auto tensor = Tensor::allocate(types_[index].dtype, shape);
    if (!tensor.ok()) return std::move(tensor).status();
    return outputs_[index].emplace(std::move(tensor).value()).data();
  }

  bool has_allocated(int index) const override { return outputs_[index].has_value(); }

  std::span<const ConstTensorView> inputs_;
  std::span<const TensorType> types_;
  RunOptions options_;
  std::vector<std::optional<Tensor>> outputs_;
};

}  // namespace poolkit::graph
