#include "arrays.h"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "package.h"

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

nb::object numpy_array_in(nb::handle tensor) {
  const nb::object array =
      tensor.type().is(package().operand_type) ? nb::object(tensor[0]) : nb::borrow(tensor);
  return array.type().is(package().array_type) ? array : nb::object();
}

Buffers::~Buffers() {
  // Releasing a buffer that was never filled does nothing.
  for (size_t i = 0; i < count_; ++i) PyBuffer_Release(&held_[i]);
  for (Py_buffer& buffer : further_) PyBuffer_Release(&buffer);
}

const Py_buffer& Buffers::hold(nb::handle array, DType dtype, bool writable) {
  Py_buffer& buffer = count_ < held_.size() ? held_[count_++] : further_.emplace_front();
  buffer = {};
  // Without the format, NumPy also gives the buffers of bfloat16 and datetime arrays.
  const int flags = PyBUF_STRIDES | (writable ? PyBUF_WRITABLE : 0);
  if (PyObject_GetBuffer(array.ptr(), &buffer, flags) != 0) throw nb::python_error();
  if (size_of(dtype) != buffer.itemsize) {
    throw nb::value_error("the array is not of its stated dtype");
  }
  return buffer;
}

std::optional<TensorView> Buffers::numpy_view(nb::handle array, bool writable) {
  const Package& python = package();
  if (!array.type().is(python.array_type)) return {};
  const nb::object numpy_dtype = nb::getattr(array, python.dtype_attribute);
  const nb::handle number = PyDict_GetItem(python.dtype_numbers.ptr(), numpy_dtype.ptr());
  if (!number.is_valid()) return {};
  const auto dtype = static_cast<DType>(nb::cast<int>(number));

  const Py_buffer& buffer = hold(array, dtype, false);
  auto offsets = reinterpret_cast<uintptr_t>(buffer.buf);
  for (int axis = 0; axis < buffer.ndim; ++axis) offsets |= buffer.strides[axis];
  if (offsets % buffer.itemsize != 0 || (writable && buffer.readonly != 0)) return {};
  return view_on_host(buffer, dtype);
}

std::optional<TensorView> Buffers::view(nb::handle tensor, bool writable) {
  if (tensor.type().is(package().array_type)) return numpy_view(tensor, writable);
  if (tensor.type().is(package().operand_type)) {
    const nb::object array = tensor[0];
    if (array.is_none()) return {};
    const DType dtype = parse_dtype(nb::cast<std::string_view>(tensor[1])).value();
    if (PyTuple_Check(array.ptr())) return view_on_cuda(array, dtype);
    return view_on_host(hold(array, dtype, writable), dtype);
  }
  if (nb::isinstance<TensorView>(tensor)) return nb::cast<const TensorView&>(tensor);
  return {};
}

std::vector<ConstTensorView> Buffers::inputs(const nb::list& operands) {
  std::vector<ConstTensorView> result;
  result.reserve(operands.size());
  for (const nb::handle operand : operands)
    result.push_back(as_input(view(operand, false).value()));
  return result;
}

}  // namespace poolkit::python
