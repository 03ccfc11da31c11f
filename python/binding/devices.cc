// CUDA memory, streams and events. A device is its number, and a stream or an address an integer.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <memory>

#include "convert/arguments.h"
#include "convert/arrays.h"
#include "convert/dlpack.h"
#include "convert/tuples.h"
#include "errors.h"
#include "gil.h"
#include "module.h"
#include "poolkit/info.h"
#include "poolkit/stream.h"
#include "poolkit/tensor.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

// Why ops cannot run on the device, or nothing.
std::string why_unavailable(int index) {
  const Status status = without_gil([&] { return check_device(Device::cuda(index)); });
  return status.ok() ? std::string() : status.message();
}

// The owner, address, shape, strides, type code and item size of a DLPack capsule.
nb::tuple import_from_cuda(nb::handle capsule) {
  using Source = nb::ndarray<nb::ro>;
  auto source = std::make_unique<Source>();
  if (!nb::try_cast(capsule, *source, false)) {
    throw nb::buffer_error("its __dlpack__ gave no tensor");
  }
  const nb::capsule owner(source.get(),
                          [](void* held) noexcept { delete static_cast<Source*>(held); });
  const Source& tensor = *source.release();

  if (tensor.device_type() != nb::device::cuda::value &&
      tensor.device_type() != nb::device::cuda_managed::value) {
    throw nb::buffer_error("its __dlpack__ and __dlpack_device__ disagree");
  }
  const nb::dlpack::dtype dtype = tensor.dtype();
  if (dtype.lanes != 1 || dtype.bits < 8 || !std::has_single_bit(dtype.bits)) {
    throw nb::buffer_error("its elements are packed");
  }
  const auto per_axis = [&](const int64_t* values) {
    return tuple_of(std::vector(values, values + tensor.ndim()));
  };
  return nb::make_tuple(owner, reinterpret_cast<uintptr_t>(tensor.data()),
                        per_axis(tensor.shape_ptr()), per_axis(tensor.stride_ptr()), dtype.code,
                        dtype.bits / 8);
}

// New memory that is offered through DLPack, whatever the stream. No strides mean row-major.
nb::object allocate_on_cuda(int index, const Shape& shape, const Strides& strides, uint8_t code,
                            uint8_t item_size) {
  const DType dtype = parse_dtype("bytes" + std::to_string(item_size)).value();
  return offer_from_cuda(
      unwrap(without_gil([&] { return Tensor::allocate(dtype, shape, Device::cuda(index)); })),
      strides, code);
}

void copy_to_cuda(int index, uintptr_t target, uintptr_t source, size_t bytes, uintptr_t stream) {
  check(without_gil([&] {
    return copy_bytes(pointer_at(target), Device::cuda(index), pointer_at(source), Device::cpu(),
                      bytes, pointer_at(stream));
  }));
}

void copy_from_cuda(int index, uintptr_t target, uintptr_t source, size_t bytes, uintptr_t stream) {
  check(without_gil([&] {
    return copy_bytes(pointer_at(target), Device::cpu(), pointer_at(source), Device::cuda(index),
                      bytes, pointer_at(stream));
  }));
}

void define_streams(nb::module_& module) {
  module.def(
      "synchronize",
      [](int index, uintptr_t stream) {
        check(without_gil([&] { return synchronize(Device::cuda(index), pointer_at(stream)); }));
      },
      "device"_a, "stream"_a);
  module.def(
      "order_streams",
      [](int index, uintptr_t leader, uintptr_t follower) {
        check(without_gil([&] {
          return order_streams(Device::cuda(index), pointer_at(leader), pointer_at(follower));
        }));
      },
      "device"_a, "leader"_a, "follower"_a);
  module.def(
      "is_capturing",
      [](int index, uintptr_t stream) {
        return unwrap(
            without_gil([&] { return is_capturing(Device::cuda(index), pointer_at(stream)); }));
      },
      "device"_a, "stream"_a);
  module.def(
      "record_event",
      [](int index, uintptr_t stream) {
        return unwrap(
            without_gil([&] { return Event::record(Device::cuda(index), pointer_at(stream)); }));
      },
      "device"_a, "stream"_a);
  nb::class_<Event>(module, "Event")
      .def("has_passed",
           [](const Event& event) {
             return unwrap(without_gil([&] { return event.has_passed(); }));
           })
      .def("wait", [](const Event& event) { check(without_gil([&] { return event.wait(); })); });
}

}  // namespace

void define_cuda(nb::module_& module) {
  module.def("cuda_device_count", [] { return without_gil(cuda_device_count); });
  module.def("cuda_devices", [] {
    std::vector<int> indices;
    for (const Device device : without_gil(cuda_devices)) indices.push_back(device.index);
    return indices;
  });
  module.def("why_unavailable", why_unavailable, "device"_a);
  module.def(
      "cuda_index_of",
      [](nb::handle name) {
        const Device device = unwrap(parse_device(ArgumentReader({}).text("device", name)));
        return device.is_cpu() ? std::nullopt : std::optional(device.index);
      },
      "name"_a);
  module.def("import_from_cuda", import_from_cuda, "capsule"_a.none(),
             nb::sig("def import_from_cuda(capsule: object) -> tuple[object, int, tuple[int, ...], "
                     "tuple[int, ...], int, int]"));
  module.def("allocate_on_cuda", allocate_on_cuda, "device"_a, "shape"_a, "strides"_a, "code"_a,
             "item_size"_a,
             nb::sig("def allocate_on_cuda(device: int, shape: tuple[int, ...], "
                     "strides: tuple[int, ...], code: int, item_size: int) -> typing.Any"));
  module.def("copy_to_cuda", copy_to_cuda, "device"_a, "target"_a, "source"_a, "size"_a,
             "stream"_a);
  module.def("copy_from_cuda", copy_from_cuda, "device"_a, "target"_a, "source"_a, "size"_a,
             "stream"_a);
  define_streams(module);
}

}  // namespace poolkit::python
