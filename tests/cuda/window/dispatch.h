// Asks the CUDA window engine which kernel it would choose, without running it.
#pragma once

#include <string>
#include <string_view>

#include "cuda/window/call.h"
#include "ops/families/geometry.h"
#include "support/on_cuda.h"

namespace poolkit::testing {

/// What dispatch picks for a window op on row-major, aligned tensors.
inline std::string_view window_kernel_for(const std::string& text, bool from_indices = false) {
  const Problem problem = problem_of(text);
  const WindowGeometry geometry = window_geometry_of(problem).value();
  WindowDesc desc = window_desc_of(problem, geometry).value();
  if (from_indices) desc.kind = WindowKind::indices_grad;
  const StrideArray input = row_major_strides(problem.shape);
  const StrideArray output = row_major_strides(geometry.output_shape());
  const cuda::WindowCall call{desc,
                              problem.dtype,
                              problem.dtype,
                              DType::int64,
                              lower_axes(geometry, desc, {input, input, output, output}),
                              {}};
  return cuda::choose_kernel({}, cuda::window_kernels_for(desc), call)->name;
}

}  // namespace poolkit::testing
