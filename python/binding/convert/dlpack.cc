#include "dlpack.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "gil.h"
#include "tuples.h"

namespace nb = nanobind;

namespace poolkit::python {
namespace {

using Code = nb::dlpack::dtype_code;

// The start of DLPack's DLManagedTensorVersioned, which nanobind keeps private and does not check.
struct VersionedHeader {
  uint32_t major;
  uint32_t minor;
  void* manager;
  void (*deleter)(VersionedHeader*);
  uint64_t flags;
};

constexpr uint32_t kMajorVersion = 1;
constexpr uint64_t kReadOnlyFlag = 1;
constexpr uint64_t kCopiedFlag = 2;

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

void release_tensor(void* held) noexcept {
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
  const nb::capsule owner(held.get(), release_tensor);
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

const char* dlpack_access(nb::handle capsule) {
  constexpr const char* kVersioned = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) return "unversioned";
  if (PyCapsule_IsValid(capsule.ptr(), kVersioned) == 0) {
    throw nb::buffer_error("its __dlpack__ gave no tensor");
  }
  const auto* header =
      static_cast<const VersionedHeader*>(PyCapsule_GetPointer(capsule.ptr(), kVersioned));
  if (header->major != kMajorVersion) {
    // The capsule stays unused, so its destructor calls the deleter, as DLPack requires.
    const std::string reason = "its major version is " + std::to_string(header->major) +
                               ", but poolkit knows only " + std::to_string(kMajorVersion);
    throw nb::buffer_error(reason.c_str());
  }
  if ((header->flags & kReadOnlyFlag) != 0) return "read-only";
  return (header->flags & kCopiedFlag) != 0 ? "copied" : "writable";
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
