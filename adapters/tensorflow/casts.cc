#include "tensorflow/casts.h"

#include <cstring>
#include <utility>

#include "poolkit/graph.h"
#include "poolkit/session.h"
#include "tensorflow/kernel.h"
#include "tensorflow/refusal.h"

namespace poolkit::tensorflow {

// Graphs are where poolkit's public API has casts.
Cast::Cast(const ConstTensorView& tensor, DType dtype) : original_(tensor) {
  if (tensor.dtype == dtype) return;
  Graph graph;
  const Input x = graph.placeholder(tensor.dtype, tensor.shape);
  const Input y = cast(x, dtype);
  const Session session =
      checked(Session::create(graph, {.inter_op_threads = 1, .intra_op_threads = 1}));
  copy_ = std::move(checked(session.run({y}, {{x, tensor}}))[0]);
}

void run_into(const Plan& plan, std::initializer_list<ConstTensorView> inputs,
              const TensorView& output) {
  const DType dtype = plan.outputs()[0].dtype;
  if (dtype == output.dtype) return run(plan, inputs, {output});
  Tensor result = checked(Tensor::allocate(dtype, output.shape));
  run(plan, inputs, {result});
  if (result.size() == 0) return;
  const Cast converted(std::as_const(result), output.dtype);
  std::memcpy(output.data, ConstTensorView(converted).data, result.size() * size_of(output.dtype));
}

}  // namespace poolkit::tensorflow
