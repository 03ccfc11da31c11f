#include "cpu/window/problem.h"

#include <cmath>

#include "core/geometry/window_lowering.h"

namespace poolkit::cpu {
namespace {

// A broadcast axis takes up no memory.
double stored_elements(int rank, const Index& count, const Index& stride) {
  double elements = 1;
  for (int i = 0; i < rank; ++i) elements *= stride[i] == 0 ? 1 : static_cast<double>(count[i]);
  return elements;
}

}  // namespace

WindowProblem::WindowProblem(const WindowGeometry& geometry, const WindowDesc& window_desc,
                             const PerTensor<StrideArray>& strides, const Override& overridden)
    : desc(window_desc), dtype(geometry.dtype()), override(overridden) {
  const LoweredAxes lowered = lower_axes(geometry, desc, strides);
  for (int i = 0; i < lowered.size(); ++i) {
    axes.push_back({lowered[i].axis, desc.count_padding});
    input[i] = axes[i].input;
    output[i] = axes[i].output;
    stride.x[i] = lowered[i].stride.x;
    stride.dx[i] = lowered[i].stride.dx;
    stride.y[i] = lowered[i].stride.y;
    stride.indices[i] = lowered[i].stride.indices;
    index_stride[i] = lowered[i].plane_stride;
    tap_stride[i] = lowered[i].tap_stride;
  }
  tensor_bytes = size_of(dtype) * (stored_elements(rank(), input, stride.x) +
                                   stored_elements(rank(), input, stride.dx) +
                                   stored_elements(rank(), output, stride.y));
  spare_bytes = tensor_bytes;
  if ((desc.kind == WindowKind::argmax || desc.kind == WindowKind::indices_grad) && !desc.compact)
    return;
  for (int i = 0; i < rank(); ++i) {
    index_stride[i] = axes[i].untouched() ? 0 : 1;
    for (int j = 0; j < rank(); ++j) {
      if (!axes[j].untouched() && lowered[j].dimension > lowered[i].dimension) {
        index_stride[i] *= std::max<int64_t>(input[j], 1);
      }
    }
  }
}

}  // namespace poolkit::cpu
