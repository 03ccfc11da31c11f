#include "tensors.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <memory>

#include "gil.h"
#include "tuples.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

using Code = nb::dlpack::dtype_code;

Code numpy_code_of(DType dtype) {
  switch (dtype) {
    case DType::float16:
    case DType::float32:
    case DType::float64: return Code::Float;
    case DType::boolean: return Code::Bool;
    case DType::int8:
    case DType::int16:
    case DType::int32:
    case DType::int64: return Code::Int;
    case DType::complex64:
    case DType::complex128:
    case DType::bytes16: return Code::Complex;
    default: return Code::UInt;
  }
}

void release(void* held) noexcept {
  auto* tensor = static_cast<Tensor*>(held);
  if (tensor->device().is_cpu()) {
    delete tensor;
  } else {
    without_gil([&] { delete tensor; });
  }
}

template <class Framework>
nb::object array_of(Tensor given, const Strides& strides, uint8_t code) {
  auto held = std::make_unique<Tensor>(std::move(given));
  const nb::capsule owner(held.get(), release);
  Tensor& tensor = *held.release();
  std::array<size_t, kMaxRank> extents{};
  std::ranges::copy(tensor.shape(), extents.begin());
  const Device device = tensor.device();
  return nb::cast(
      nb::ndarray<Framework>(tensor.data(), tensor.shape().size(), extents.data(), owner,
                             strides.empty() ? nullptr : strides.data(),
                             {code, static_cast<uint8_t>(size_of(tensor.dtype()) * 8), 1},
                             device.is_cpu() ? nb::device::cpu::value : nb::device::cuda::value,
                             device.index),
      nb::rv_policy::reference);
}

}  // namespace

nb::object offer_from_cuda(Tensor tensor, const Strides& strides, uint8_t code) {
  return array_of<nb::array_api>(std::move(tensor), strides, code);
}

nb::object hand_over(Tensor tensor) {
  const auto code = static_cast<uint8_t>(numpy_code_of(tensor.dtype()));
  const Device device = tensor.device();
  if (device.is_cpu()) return array_of<nb::numpy>(std::move(tensor), {}, code);
  const nb::tuple shape = tuple_of(tensor.shape());
  return nb::make_tuple(offer_from_cuda(std::move(tensor), {}, code), shape, device.index);
}

}  // namespace poolkit::python
