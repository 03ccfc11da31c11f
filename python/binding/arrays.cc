#include "arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace poolkit::python {
namespace {

// The same memory under another type code and framework. It keeps `source` alive.
template <class Target, class Source>
nb::object relabel(const Source& source, uint8_t code, int device_type = 0, int device_id = 0) {
  nb::dlpack::dtype dtype = source.dtype();
  dtype.code = code;
  const std::vector<size_t> shape(source.shape_ptr(), source.shape_ptr() + source.ndim());
  const nb::capsule owner(new Source(source),
                          [](void* held) noexcept { delete static_cast<Source*>(held); });
  // An empty tensor may have an offset and no memory to add it to.
  auto* const data = source.data_handle() == nullptr ? nullptr : source.data();
  return nb::cast(Target(data, shape.size(), shape.data(), owner, source.stride_ptr(), dtype,
                         device_type, device_id),
                  nb::rv_policy::reference);
}

template <class Target, class Source>
nb::tuple to_numpy(const Source& source) {
  using Code = nb::dlpack::dtype_code;
  const nb::dlpack::dtype dtype = source.dtype();
  if (dtype.lanes != 1 || dtype.bits % 8 != 0) throw nb::buffer_error("its elements are packed");
  // NumPy would take a null pointer as a request for fresh memory.
  if (source.data_handle() == nullptr && source.size() > 0)
    throw nb::buffer_error("it has no memory");
  const auto code = static_cast<Code>(dtype.code);
  const bool native = code == Code::Int || code == Code::UInt || code == Code::Float ||
                      code == Code::Bool || (code == Code::Complex && dtype.bits >= 64);
  return nb::make_tuple(
      relabel<Target>(source, native ? dtype.code : static_cast<uint8_t>(Code::UInt)), dtype.code);
}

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

nb::tuple import_dlpack(nb::handle capsule) {
  if (nb::ndarray<> writable; nb::try_cast(capsule, writable, false)) {
    return to_numpy<nb::ndarray<nb::numpy>>(writable);
  }
  if (nb::ndarray<nb::ro> constant; nb::try_cast(capsule, constant, false)) {
    return to_numpy<nb::ndarray<nb::numpy, nb::ro>>(constant);
  }
  throw nb::buffer_error("its __dlpack__ gave no tensor");
}

nb::object export_dlpack(nb::handle array, uint8_t code) {
  const auto source = nb::cast<nb::ndarray<>>(array, false);
  return relabel<nb::ndarray<nb::array_api>>(source, code, source.device_type(),
                                             source.device_id());
}

}  // namespace poolkit::python
