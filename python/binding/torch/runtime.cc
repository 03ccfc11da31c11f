// What the PyTorch adapter borrows from PyTorch: its threads and its current CUDA stream. Both come
// through PyTorch's stable C ABI, whose functions are looked up at run time, so nothing links to
// it.

#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "call.h"
#include "convert/arguments.h"
#include "convert/arrays.h"
#include "errors.h"
#include "gil.h"
#include "module.h"
#include "poolkit/device.h"
#include "torch/nan.h"
#include "torch/symbols.h"
#include "torch/threads.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

class TorchRuntime {
 public:
  /// Finds the functions in `library`, which must be loaded already, or in those that it needs.
  explicit TorchRuntime(const nb::bytes& library) {
    // The handle is never closed, since the functions must stay.
    void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) {
      raise({StatusCode::unsupported, std::string(library.c_str()) + " is not loaded"});
    }
    pytorch::find(handle, "aoti_torch_get_current_cuda_stream", get_current_cuda_stream_);
    check(pytorch::connect_threads(handle));
  }

  nb::object executor() const { return nb::capsule(threads_, kExecutorCapsuleName); }

  uintptr_t current_stream(int device) const {
    void* stream = nullptr;
    if (get_current_cuda_stream_ == nullptr || get_current_cuda_stream_(device, &stream) != 0) {
      raise({StatusCode::device_error,
             "PyTorch gives no current stream for " + to_string(Device::cuda(device))});
    }
    return reinterpret_cast<uintptr_t>(stream);
  }

  bool has_nan(uintptr_t address, int64_t count, nb::handle dtype) const {
    const DType type = ArgumentReader({}).dtype(dtype);
    return without_gil(
        [&] { return pytorch::has_nan(pointer_at(address), count, type, *threads_); });
  }

 private:
  Executor* threads_ = &pytorch::intra_op_threads();
  // It returns 0 for success, and is null if PyTorch was built without CUDA.
  int32_t (*get_current_cuda_stream_)(int32_t device, void** stream) = nullptr;
};

}  // namespace

void define_torch(nb::module_& module) {
  nb::class_<TorchRuntime>(module, "TorchRuntime", "PyTorch's threads and CUDA streams.")
      .def(nb::init<const nb::bytes&>(), "library"_a)
      .def_prop_ro("executor", &TorchRuntime::executor, "Its threads, as `call` takes them.")
      .def("current_stream", &TorchRuntime::current_stream, "device"_a,
           "The stream on which PyTorch would queue this thread's next op for that device.")
      .def("has_nan", &TorchRuntime::has_nan, "address"_a, "count"_a, "dtype"_a,
           "Searches adjacent elements in the host's memory, on its threads.")
      .def(
          "exchange_team_size",
          [](const TorchRuntime&, int threads) { return pytorch::exchange_team_size(threads); },
          "threads"_a, "Sets the size of this thread's OpenMP teams, and returns the old size.");
}

}  // namespace poolkit::python
