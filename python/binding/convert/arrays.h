// Python's tensors as views.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <forward_list>
#include <optional>
#include <vector>

#include "arguments.h"
#include "poolkit/tensor.h"

namespace poolkit::python {

/// Python passes device addresses and streams as integers.
inline void* pointer_at(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

inline ConstTensorView as_input(TensorView&& view) {
  return {view.data, view.dtype, std::move(view.shape), std::move(view.strides), view.device};
}

/// The NumPy array that a tensor is, or that its `Operand` holds. Otherwise invalid.
nanobind::object numpy_array_in(nanobind::handle tensor);

/// Holds arrays' buffers, so that their memory stays put while the GIL is released.
class Buffers {
 public:
  Buffers() = default;
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  ~Buffers();

  /// Only of a plain NumPy array of a native type, whose address and strides are whole elements.
  std::optional<TensorView> numpy_view(nanobind::handle array, bool writable);

  /// Also of a `View`, and of an `Operand` that has an array.
  std::optional<TensorView> view(nanobind::handle tensor, bool writable);

  /// The views of a list of `Operand`s that have arrays.
  std::vector<ConstTensorView> inputs(const nanobind::list& operands);

  /// The array must have elements of the size of `dtype`.
  const Py_buffer& hold(nanobind::handle array, DType dtype, bool writable);

 private:
  // A buffer must not move. The array is enough for any op, which then allocates nothing.
  std::array<Py_buffer, 8> held_;
  size_t count_ = 0;
  std::forward_list<Py_buffer> further_;
};

}  // namespace poolkit::python
