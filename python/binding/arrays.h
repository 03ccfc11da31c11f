// Operands to tensor views, and DLPack tensors to and from NumPy arrays.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <vector>

#include "arguments.h"
#include "poolkit/tensor.h"

namespace poolkit::python {

/// Python passes device addresses and streams as integers.
inline void* pointer_at(uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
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

 private:
  TensorView view(nanobind::handle operand, const ArgumentReader& read, bool writable);

  std::array<Py_buffer, 8> held_{};
  size_t count_ = 0;
};

/// A NumPy view of a DLPack capsule, and its DLPack type code. A type that NumPy lacks comes as
/// unsigned integers of its size.
nanobind::tuple import_dlpack(nanobind::handle capsule);

/// An object that offers a NumPy array through DLPack, under this type code.
nanobind::object export_dlpack(nanobind::handle array, uint8_t code);

}  // namespace poolkit::python
