#include "arrays.h"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace poolkit::python {
namespace {

// A `CudaView` is a tuple that starts with these four.
TensorView view_on_cuda(nb::handle view, DType dtype) {
  return {pointer_at(nb::cast<uintptr_t>(view[0])), dtype, nb::cast<Shape>(view[1]),
          nb::cast<Strides>(view[2]), Device::cuda(nb::cast<int>(view[3]))};
}

TensorView view_on_host(const Py_buffer& buffer, DType dtype) {
  TensorView result{buffer.buf, dtype, Shape(buffer.shape, buffer.shape + buffer.ndim),
                    Strides(buffer.strides, buffer.strides + buffer.ndim)};
  for (int64_t& stride : result.strides) stride /= buffer.itemsize;
  return result;
}

}  // namespace

Buffers::~Buffers() {
  // Releasing a buffer that was never filled does nothing.
  for (size_t i = 0; i < count_; ++i) PyBuffer_Release(&held_[i]);
  for (Py_buffer& buffer : further_) PyBuffer_Release(&buffer);
}

const Py_buffer& Buffers::hold(nb::handle array, DType dtype, bool writable) {
  Py_buffer& buffer = count_ < held_.size() ? held_[count_++] : further_.emplace_front();
  // Without the format, NumPy also gives the buffers of bfloat16 and datetime arrays.
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_STRIDES | (writable ? PyBUF_WRITABLE : 0)) !=
      0) {
    throw nb::python_error();
  }
  if (size_of(dtype) != buffer.itemsize)
    throw nb::value_error("the array is not of its stated dtype");
  return buffer;
}

TensorView Buffers::view(nb::handle operand, const ArgumentReader& read, bool writable) {
  const nb::object array = operand[0];
  if (array.is_none()) return {.shape = read.shape("x", operand[2])};
  const DType dtype = parse_dtype(nb::cast<std::string_view>(operand[1])).value();
  if (PyTuple_Check(array.ptr())) return view_on_cuda(array, dtype);
  return view_on_host(hold(array, dtype, writable), dtype);
}

std::optional<TensorView> Buffers::aligned_view(nb::handle array, DType dtype, bool writable) {
  const Py_buffer& buffer = hold(array, dtype, false);
  auto offsets = reinterpret_cast<uintptr_t>(buffer.buf);
  for (int axis = 0; axis < buffer.ndim; ++axis) offsets |= buffer.strides[axis];
  if (offsets % buffer.itemsize != 0 || (writable && buffer.readonly != 0)) return {};
  return view_on_host(buffer, dtype);
}

}  // namespace poolkit::python
