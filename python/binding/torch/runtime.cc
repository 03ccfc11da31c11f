// The PyTorch adapter's native side, as its Python sees it.

#include <dlfcn.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <cstdint>
#include <string>

#include "call.h"
#include "errors.h"
#include "module.h"
#include "poolkit/device.h"
#include "torch/abi/dispatcher.h"
#include "torch/abi/stable_abi.h"
#include "torch/replace.h"
#include "torch/serve.h"
#include "torch/threads.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace poolkit::python {
namespace {

struct TorchRuntime {
  /// Finds the functions in `path`, which must be loaded already, or in those that it needs.
  explicit TorchRuntime(const nb::bytes& path)
      : library(dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
    if (library == nullptr) {
      raise({StatusCode::unsupported, std::string(path.c_str()) + " is not loaded"});
    }
    check(pytorch::connect_threads(library));
    check(pytorch::connect_stable_abi(library));
  }

  /// It is never closed, since the functions must stay.
  void* library;
};

struct TorchKernels {
  TorchKernels(const TorchRuntime& runtime, const nb::callable& number_of, pytorch::KeySet cpu,
               pytorch::KeySet cuda, pytorch::KeySet above_devices) {
    pytorch::KeyNumbers numbers{{}, cpu, cuda, above_devices};
    for (size_t i = 0; i < numbers.keys.size(); ++i) {
      numbers.keys[i] = nb::cast<uint16_t>(number_of(pytorch::kKeyNames[i]));
    }
    check(pytorch::connect_dispatcher(runtime.library, numbers));
  }
};

void define_runtime(nb::module_& module) {
  using Self = const TorchRuntime&;
  nb::class_<TorchRuntime>(module, "TorchRuntime", "PyTorch's threads and CUDA streams.")
      .def(nb::init<const nb::bytes&>(), "library"_a)
      .def_prop_ro(
          "executor",
          [](Self) -> nb::object {
            return nb::capsule(&pytorch::intra_op_threads(), kExecutorCapsuleName);
          },
          "Its threads, as `call` takes them.")
      .def(
          "current_stream",
          [](Self, int device) {
            return reinterpret_cast<uintptr_t>(
                unwrap(pytorch::current_stream(Device::cuda(device))));
          },
          "device"_a,
          "The stream on which PyTorch would queue this thread's next op for that device.")
      .def(
          "exchange_team_size",
          [](Self, int threads) { return pytorch::exchange_team_size(threads); }, "threads"_a,
          "Sets the size of this thread's OpenMP teams, and returns the old size.");
}

void define_kernels(nb::module_& module) {
  using Self = const TorchKernels&;
  nb::class_<TorchKernels>(module, "TorchKernels", "poolkit's kernels for ATen's ops.")
      .def(nb::init<const TorchRuntime&, const nb::callable&, uint64_t, uint64_t, uint64_t>(),
           "runtime"_a, "number_of"_a, "cpu"_a, "cuda"_a, "above_devices"_a,
           nb::sig("def __init__(self, runtime: TorchRuntime, "
                   "number_of: collections.abc.Callable[[str], int], cpu: int, cuda: int, "
                   "above_devices: int) -> None"),
           "See `KeyNumbers` in binding/torch/abi/dispatcher.h.")
      .def(
          "replace", [](Self, bool cpu, bool cuda) { check(pytorch::replace_kernels(cpu, cuda)); },
          "cpu"_a, "cuda"_a, "See binding/torch/replace.h.")
      .def_static("signatures", pytorch::expected_signatures, "See binding/torch/replace.h.")
      .def_static("set_serves_all", pytorch::set_serves_all, "serves_all"_a,
                  "See binding/torch/serve.h.")
      .def_static("translation_count", pytorch::translation_count, "See binding/torch/serve.h.")
      .def_static("reraise", pytorch::reraise, "See binding/torch/serve.h.");
}

}  // namespace

void define_torch(nb::module_& module) {
  define_runtime(module);
  define_kernels(module);
}

}  // namespace poolkit::python
