// New results: their layout, and NumPy arrays that have it.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <span>
#include <vector>

#include "convert/arrays.h"
#include "plan_cache.h"

namespace poolkit::python {

/// What `Plan::describe_outputs` gave for some inputs. The results differ only in dtype.
struct ResultLayout {
  std::vector<ConstTensorView> inputs;
  std::vector<TensorView> outputs;
  nanobind::tuple shape;
  /// In elements, or None for row-major.
  nanobind::object strides;
};

/// Checks the inputs, unless the plan's last ones differed from them only in their addresses.
std::shared_ptr<const ResultLayout> layout_of_results(CachedPlan& cached,
                                                      std::span<const ConstTensorView> inputs,
                                                      const RunOptions& options);

/// A NumPy array for one of the layout's outputs, whose `data` is then set. `inputs` are the call's
/// Python objects, which give it an element type that poolkit knows only by name or size.
nanobind::object allocate_numpy_result(Op op, const ResultLayout& layout,
                                       std::span<PyObject* const> inputs, Buffers& buffers,
                                       TensorView& output);

}  // namespace poolkit::python
