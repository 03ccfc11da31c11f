#include "graph/runtime/run.h"

#include <optional>

#include "core/errors.h"
#include "core/shape.h"
#include "core/threads/interrupt.h"
#include "graph/base/copies.h"

namespace poolkit::graph {

// A block of the workspace, or a tensor that will be a result.
class Run::Buffer {
 public:
  Buffer(Workspace& home, Blocks::node_type block) : home_(&home), block_(std::move(block)) {}
  explicit Buffer(Tensor tensor) : result_(std::move(tensor)) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() {
    if (block_) home_->give_back(std::move(block_));
  }

  void* data() { return result_ ? result_->data() : block_.mapped().memory.data(); }
  std::optional<Tensor> take_result() { return std::exchange(result_, std::nullopt); }

 private:
  Workspace* home_ = nullptr;
  Blocks::node_type block_;
  std::optional<Tensor> result_;
};

class Run::Call final : public NodeCall {
 public:
  Call(Run& run, int first_slot, std::span<const ConstTensorView> inputs, const Types& outputs)
      : run_(run), first_slot_(first_slot), inputs_(inputs), outputs_(outputs) {}

  std::span<const ConstTensorView> inputs() const override { return inputs_; }
  std::span<const TensorType> output_types() const override { return outputs_; }
  Device device() const override { return run_.config_.device; }
  const RunOptions& options() const override { return run_.config_.options; }

 private:
  Result<void*> allocate(int index, const Shape& shape) override {
    return run_.allocate(first_slot_ + index, shape);
  }
  bool has_allocated(int index) const override {
    return run_.states_[first_slot_ + index].is_filled;
  }

  Run& run_;
  int first_slot_;
  std::span<const ConstTensorView> inputs_;
  const Types& outputs_;
};

Run::Run(const Program& program, std::span<const Feed> feeds, BlockPool& pool, const Config& config)
    : program_(program),
      feeds_(feeds),
      config_(config),
      workspace_(pool, config.device),
      states_(program.slots.size()) {
  for (size_t slot = 0; slot < states_.size(); ++slot)
    states_[slot].readers = program.slots[slot].readers;
}

ConstTensorView Run::view_of(int slot) const {
  const SlotState& state = states_[slot];
  const TensorType& type = program_.slots[slot].type;
  return {state.data,
          type.dtype,
          state.found_shape.empty() ? type.shape : state.found_shape,
          {},
          config_.device};
}

void Run::note_shape(int slot, const Shape& shape) {
  if (!is_known(program_.slots[slot].type.shape)) states_[slot].found_shape = shape;
}

Result<void*> Run::allocate(int slot, const Shape& shape) {
  SlotState& state = states_[slot];
  const DType dtype = program_.slots[slot].type.dtype;
  note_shape(slot, shape);
  if (program_.slots[slot].is_result && config_.result_device == config_.device) {
    auto tensor = workspace_.allocate(dtype, shape);
    if (!tensor.ok()) return std::move(tensor).status();
    state.buffer = std::make_shared<Buffer>(std::move(tensor).value());
  } else {
    auto block = workspace_.take(element_count(shape) * size_of(dtype));
    if (!block.ok()) return std::move(block).status();
    state.buffer = std::make_shared<Buffer>(workspace_, std::move(block).value());
  }
  state.is_filled = true;
  state.data = state.buffer->data();
  return state.buffer->data();
}

Status Run::take_feed(const Step& step) {
  const ConstTensorView& feed = feeds_[step.feed].tensor;
  if (feed.device == config_.device && is_dense_and_aligned(feed)) {
    states_[step.first_slot].data = feed.data;
    return {};
  }
  const auto target = allocate(step.first_slot, feed.shape);
  return target.ok() ? copy_to_dense(feed, *target, config_.device, config_.options)
                     : target.status();
}

Status Run::call(const Step& step, const Kernel& kernel, std::span<const ConstTensorView> inputs,
                 const Types& outputs) {
  if (!kernel.is_view()) {
    Call node_call(*this, step.first_slot, inputs, outputs);
    return kernel.run(node_call);
  }
  note_shape(step.first_slot, outputs[0].shape);
  states_[step.first_slot].data = inputs[0].data;
  states_[step.first_slot].buffer = states_[step.inputs[0]].buffer;
  return {};
}

Status Run::plan_and_call(const Step& step, std::vector<ConstTensorView> inputs) {
  const size_t operands = inputs.size() - step.arguments.size();
  OperationPtr operation = step.operation;
  for (size_t i = 0; i < step.arguments.size(); ++i) {
    const ConstTensorView& argument = inputs[operands + i];
    POOLKIT_RETURN_IF_ERROR(check_argument(step.arguments[i], {argument.dtype, argument.shape}));
    const auto values = read_argument(argument, config_.options.stream);
    if (!values.ok()) return values.status();
    auto resolved = operation->with_argument(step.arguments[i], *values);
    if (!resolved.ok()) return std::move(resolved).status();
    operation = std::move(resolved).value();
  }
  inputs.resize(operands);

  Types types;
  types.reserve(operands);
  for (const ConstTensorView& input : inputs) types.push_back({input.dtype, input.shape});
  Types outputs = step.outputs;
  POOLKIT_RETURN_IF_ERROR(infer_into(outputs, *operation, types));
  const auto kernel = operation->plan(types, outputs, config_.device);
  return kernel.ok() ? call(step, *kernel, inputs, outputs) : kernel.status();
}

Status Run::execute(const Step& step) {
  if (step.constant) {
    states_[step.first_slot].data = step.constant->data();
    return {};
  }
  Status status = guarded({}, [&] {
    if (Interrupt::stop_requested()) return check_interrupt();
    if (step.feed >= 0) return take_feed(step);
    std::vector<ConstTensorView> inputs;
    inputs.reserve(step.inputs.size());
    for (const int slot : step.inputs) inputs.push_back(view_of(slot));
    return step.kernel ? call(step, *step.kernel, inputs, step.outputs)
                       : plan_and_call(step, std::move(inputs));
  });
  if (status.ok()) return status;
  return guarded({}, [&] { return name_node_in(std::move(status), step.name, *step.operation); });
}

void Run::release_buffers(const Step& step) {
  for (const int slot : step.inputs) {
    if (program_.slots[slot].step >= 0 && --states_[slot].readers == 0)
      states_[slot].buffer.reset();
  }
  for (int slot = step.first_slot; slot < step.first_slot + std::ssize(step.outputs); ++slot) {
    if (states_[slot].readers == 0) states_[slot].buffer.reset();
  }
}

Result<std::vector<Tensor>> Run::collect() {
  std::vector<Tensor> results;
  results.reserve(program_.results.size());
  for (const int slot : program_.results) {
    const ConstTensorView view = view_of(slot);
    // The memory outlives the move, so a second fetch of it can still make its copy.
    std::optional<Tensor> own =
        states_[slot].buffer ? states_[slot].buffer->take_result() : std::nullopt;
    if (own && own->shape() == view.shape) {
      results.push_back(*std::move(own));
      continue;
    }
    auto result = own ? std::move(*own).reshaped(view.shape)
                      : dense_copy(view, config_.result_device, config_.options);
    if (!result.ok()) {
      const Step& step = program_.steps[program_.slots[slot].step];
      return name_node_in(std::move(result).status(), step.name, *step.operation);
    }
    results.push_back(std::move(result).value());
  }
  return results;
}

}  // namespace poolkit::graph
