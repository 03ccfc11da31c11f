// Operands to tensor views.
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

template <class View>
bool is_row_major(const View& tensor) {
  int64_t step = 1;
  for (auto axis = std::ssize(tensor.strides) - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] != 1 && tensor.strides[axis] != step) return false;
    step *= tensor.shape[axis];
  }
  return true;
}

/// Holds arrays' buffers, so that their memory stays put while the GIL is released.
class Buffers {
 public:
  Buffers() = default;
  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  ~Buffers();

  /// The views of a list of `Operand`s. One whose array is None has a shape as its source.
  template <class View>
  std::vector<View> views(const nanobind::list& operands, const ArgumentReader& read) {
    std::vector<View> result;
    result.reserve(operands.size());
    for (const nanobind::handle operand : operands) {
      TensorView next = view(operand, read, std::is_same_v<View, TensorView>);
      result.push_back(
          {next.data, next.dtype, std::move(next.shape), std::move(next.strides), next.device});
    }
    return result;
  }

  /// The view of an array of `dtype`, if its address and strides are whole elements, and it is
  /// `writable` if it must be.
  std::optional<TensorView> aligned_view(nanobind::handle array, DType dtype, bool writable);

 private:
  TensorView view(nanobind::handle operand, const ArgumentReader& read, bool writable);

  const Py_buffer& hold(nanobind::handle array, DType dtype, bool writable);

  // A buffer must not move. The array is enough for any op, which then allocates nothing.
  std::array<Py_buffer, 8> held_{};
  size_t count_ = 0;
  std::forward_list<Py_buffer> further_;
};

}  // namespace poolkit::python
