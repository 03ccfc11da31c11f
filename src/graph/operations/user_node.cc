// Users' nodes. Whatever their functions throw or return is checked here.

#include <exception>

#include "graph/base/backward.h"
#include "graph/base/copies.h"
#include "graph/base/node_call.h"
#include "graph/operations/operations.h"

namespace poolkit::graph {
namespace {

// The error is to name the user's node, even if it came from a session inside that node.
Status own_error(const Status& status) {
  if (status.ok()) return {};
  Status error(status.code(), status.message(),
               {status.argument(), status.dimension(), status.value()});
  return std::move(error).in_node({}, status.exception());
}

Status status_of(const Status& status) { return status; }

template <class T>
Status status_of(const Result<T>& result) {
  return result.status();
}

template <class Body>
auto contained(const Body& body) -> decltype(body()) {
  const auto thrown = [](const char* text) {
    return Status(StatusCode::callback_error, text).in_node({}, std::current_exception());
  };
  try {
    auto result = body();
    if (result.ok()) return result;
    if (!status_of(result).ok()) return own_error(status_of(result));
    return invalid({"callback"}, "gave neither a value nor an error");
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::exception& error) {
    return thrown(error.what());
  } catch (...) {
    // A thread that is being cancelled must go on unwinding.
    if (!std::current_exception()) throw;
    return thrown("threw something that is no std::exception");
  }
}

class UserNode final : public Operation {
 public:
  explicit UserNode(UserOp op) : op_(std::move(op)) {}

  std::string_view kind() const override { return "user_node"; }
  bool is_unique() const override { return true; }

  Result<Types> infer(const Types& inputs, const PendingArguments& /*pending*/) const override {
    return contained([&] { return op_.types(inputs); });
  }

  Result<Kernel> plan(const Types& /*inputs*/, const Types& /*outputs*/,
                      Device device) const override {
    if (device.is_cpu() || op_.on_device) {
      return Kernel{"callback", [this](NodeCall& call) { return compute(call); }};
    }
    return Kernel{"callback on cpu", [this](NodeCall& call) { return compute_on_host(call); }};
  }

  Status gradient(Backward& backward) const override {
    if (!op_.gradient) return unsupported({"gradient"}, "was not given for this node");
    std::vector<Value> inputs;
    std::vector<Value> outputs;
    std::vector<Value> seeds;
    const int count = backward.node().operand_count();
    inputs.reserve(count);
    for (int i = 0; i < count; ++i) inputs.push_back(backward.input(i));
    for (int i = 0; i < std::ssize(backward.node().outputs); ++i) {
      const Input seed = backward.seed(i);
      if (!seed.ok()) return seed.status();
      outputs.push_back(backward.output(i));
      seeds.push_back(*seed);
    }
    const auto given = contained([&] { return op_.gradient(inputs, outputs, seeds); });
    if (!given.ok()) return given.status();
    if (std::ssize(*given) != count) {
      return invalid({"gradient"}, "must give one value for each of the " + std::to_string(count) +
                                       " inputs but gave " + std::to_string(given->size()));
    }
    for (int i = 0; i < count; ++i) {
      const std::optional<Value>& gradient = (*given)[i];
      if (!gradient || !backward.wants(i)) continue;
      const auto check = make_shape_check("gradient of input " + std::to_string(i));
      POOLKIT_RETURN_IF_ERROR(backward.give(i, backward.add(check, {*gradient, inputs[i]})));
    }
    return {};
  }

 private:
  Status compute(NodeCall& call) const {
    POOLKIT_RETURN_IF_ERROR(contained([&] { return op_.compute(call); }));
    for (int i = 0; i < std::ssize(call.output_types()); ++i) {
      if (Access::has_allocated(call, i)) continue;
      return invalid({"output " + std::to_string(i)}, "was never asked for");
    }
    return {};
  }

  Status compute_on_host(NodeCall& call) const {
    std::vector<Tensor> copies;
    std::vector<ConstTensorView> views;
    for (const ConstTensorView& input : call.inputs()) {
      auto copy = dense_copy(input, Device::cpu(), call.options());
      if (!copy.ok()) return std::move(copy).status();
      views.push_back(copies.emplace_back(std::move(copy).value()));
    }
    HostCall host(views, call.output_types(), call.options().executor);
    POOLKIT_RETURN_IF_ERROR(compute(host));
    for (int i = 0; i < std::ssize(call.output_types()); ++i) {
      const auto target = call.output(i, host.tensor(i).shape());
      if (!target.ok()) return target.status();
      POOLKIT_RETURN_IF_ERROR(
          copy_to_dense(host.tensor(i), target->data, call.device(), call.options()));
    }
    return {};
  }

  UserOp op_;
};

}  // namespace

OperationPtr make_user_node(UserOp op) { return std::make_shared<const UserNode>(std::move(op)); }

}  // namespace poolkit::graph
