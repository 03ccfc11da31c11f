#include "user_node.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <numeric>

#include "convert/arguments.h"
#include "convert/arrays.h"
#include "convert/dlpack.h"
#include "convert/tuples.h"
#include "errors.h"
#include "gil.h"
#include "poolkit/session.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

template <class Body>
auto in_python(const Body& body) -> decltype(body()) {
  if (Py_IsInitialized() == 0) return Status(StatusCode::callback_error, "Python is shutting down");
  const GilHeld gil;
  return parked_at_exit([&]() -> decltype(body()) {
    try {
      return body();
    } catch (const nb::python_error& error) {
      return status_of(error);
    }
  });
}

Result<std::vector<TensorType>> infer(nb::handle callbacks, const std::vector<TensorType>& inputs) {
  nb::list shapes;
  for (const TensorType& input : inputs) shapes.append(partial_tuple_of(input.shape));
  const ArgumentReader read("user_node");
  const nb::object described = callbacks.attr("types")(shapes);
  std::vector<TensorType> types;
  for (const nb::handle type : described) {
    types.push_back({read.dtype(type[0]), read.partial_shape("shape", type[1])});
  }
  return types;
}

bool has_row_major_strides(const ConstTensorView& tensor) {
  int64_t stride = 1;
  for (auto axis = std::ssize(tensor.strides) - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != stride) return false;
    stride *= tensor.shape[axis];
  }
  return true;
}

// Fetching a placeholder copies its feed into row-major order, whatever the strides and the device.
Result<std::vector<Tensor>> in_row_major_order(const ConstTensorView& tensor, void* stream) {
  Graph graph;
  const Input x = graph.placeholder(tensor.dtype, tensor.shape);
  const auto session = Session::create(graph, {.inter_op_threads = 1, .device = tensor.device});
  if (!session.ok()) return session.status();
  return session->run({x}, {{x, tensor}}, {.stream = stream});
}

Status store(NodeCall& call, int index, const ConstTensorView& result) {
  const auto target = call.output(index, result.shape);
  if (!target.ok()) return target.status();
  const int64_t bytes = std::accumulate(result.shape.begin(), result.shape.end(),
                                        int64_t{size_of(target->dtype)}, std::multiplies());
  void* stream = call.options().stream;
  const auto copy_from = [&](const void* data) {
    return copy_bytes(target->data, target->device, data, result.device, bytes, stream);
  };
  if (bytes == 0) return {};
  if (has_row_major_strides(result)) return copy_from(result.data);
  const auto dense = in_row_major_order(result, stream);
  return dense.ok() ? copy_from(dense->front().data()) : dense.status();
}

Status compute(nb::handle callbacks, NodeCall& call) {
  // The function may keep or change its arrays, whereas the session's memory is shared and reused.
  std::vector<Tensor> copies;
  for (const ConstTensorView& input : call.inputs()) {
    auto copy = Tensor::copy_of(input, call.device(), call.options().stream);
    if (!copy.ok()) return std::move(copy).status();
    copies.push_back(std::move(copy).value());
  }
  return in_python([&]() -> Status {
    nb::list arrays;
    for (Tensor& copy : copies) arrays.append(hand_over(std::move(copy)));
    const auto operands = nb::cast<nb::list>(callbacks.attr("compute")(arrays));
    Buffers buffers;
    const auto results = buffers.inputs(operands);
    return without_gil([&] {
      Status status;
      for (int i = 0; status.ok() && i < std::ssize(results); ++i) {
        status = store(call, i, results[i]);
      }
      return status;
    });
  });
}

}  // namespace

UserOp user_op_of(nb::handle callbacks) {
  using Values = std::vector<Value>;
  using Gradients = std::vector<std::optional<Value>>;
  return {
      .types =
          [callbacks](const std::vector<TensorType>& inputs) {
            return in_python([&] { return infer(callbacks, inputs); });
          },
      .compute = [callbacks](NodeCall& call) { return compute(callbacks, call); },
      .gradient =
          [callbacks](const Values& inputs, const Values& outputs, const Values& seeds) {
            return in_python([&]() -> Result<Gradients> {
              // Temporaries are moved into Python, which may keep them.
              return nb::cast<Gradients>(
                  callbacks.attr("gradient")(Values(inputs), Values(outputs), Values(seeds)));
            });
          },
  };
}

}  // namespace poolkit::python
