#include "graph/base/node_call.h"

#include "core/errors.h"
#include "core/shape.h"

namespace poolkit {

Result<TensorView> NodeCall::output(int index) {
  const bool exists = index >= 0 && index < std::ssize(output_types());
  return exists ? output(index, output_types()[index].shape) : output(index, {});
}

Result<TensorView> NodeCall::output(int index, const Shape& shape) {
  return guarded({}, [&]() -> Result<TensorView> {
    if (index < 0 || index >= std::ssize(output_types())) {
      return invalid({"output index", {}, index},
                     "must be in the range [0, " + std::to_string(output_types().size()) + ")");
    }
    const auto name = [&] { return "output " + std::to_string(index); };
    if (has_allocated(index)) return invalid({name()}, "was asked for twice");
    if (!graph::is_known(shape)) {
      return invalid({name()}, "needs a shape in place of " + graph::shape_text(shape));
    }
    TensorType type = output_types()[index];
    if (shape != type.shape) {
      POOLKIT_RETURN_IF_ERROR(graph::refine(name(), type.shape, shape));
      POOLKIT_RETURN_IF_ERROR(check_shape(name(), shape, type.dtype));
    }
    const Result<void*> data = allocate(index, shape);
    if (!data.ok()) return data.status();
    return TensorView{*data, type.dtype, std::move(type.shape), {}, device()};
  });
}

}  // namespace poolkit
