// Every use of PyTorch's C++ ABI, whose functions are looked up by their mangled names.
//
// The stable C ABI cannot do this job alone. It boxes all arguments, which takes as long as stock
// does for a whole small pool. It also has no way back to the stock kernel, hides the dispatch keys
// of a call and loses the class of an error. So a kernel gets an unboxed entry too, as PyTorch's
// own have. A mangled name vouches for a function's parameters, and `Registry::add` checks the
// layout of `KernelFunction`.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>

#include "poolkit/status.h"
#include "torch/abi/stable_abi.h"
#include "torch/abi/tensor.h"

namespace poolkit::pytorch {

/// The dispatch keys at which the adapter has kernels.
enum class Key { cpu, cuda, autograd_cpu, autograd_cuda, composite };
inline constexpr std::array kKeyNames{"CPU", "CUDA", "AutogradCPU", "AutogradCUDA",
                                      "CompositeImplicitAutograd"};

/// The bits of a `c10::DispatchKeySet`.
using KeySet = uint64_t;

/// What differs between releases, from PyTorch's Python API.
struct KeyNumbers {
  /// The `c10::DispatchKey` of each `Key`.
  std::array<uint16_t, kKeyNames.size()> keys;
  KeySet cpu;
  KeySet cuda;
  /// The keys that an ordinary tensor passes on its way to its device's.
  KeySet above_devices;
};

/// `library` is a handle from `dlopen`. It must have succeeded before anything else here is used.
Status connect_dispatcher(void* library, const KeyNumbers& numbers);

/// `cpu` or `cuda`, if a call has only ordinary tensors and no mode or transform will see it.
std::optional<Key> plain_device(KeySet keys);
KeySet keys_of(Key device);

/// Whether reverse mode would record an op on the tensor.
bool needs_gradient(const Tensor& tensor);
bool has_tangent(const Tensor& tensor);
bool has_names(const Tensor& tensor);

/// Has the layout of the start of `c10::KernelFunction`, and borrows the functor.
struct KernelFunction {
  using Boxed = void (*)(void* functor, const void* op, KeySet keys, void* stack);
  using Unboxed = void (*)();

  void* functor = nullptr;
  Boxed boxed = nullptr;
  Unboxed unboxed = nullptr;
  /// Takes lists of `SymInt`, whose bits are those of integers from -2^62 on.
  Unboxed symbolic = nullptr;

  /// A kernel that was registered from Python has no unboxed entry.
  bool can_be_called() const { return unboxed != nullptr || symbolic != nullptr; }

  /// The types must be those of the op's schema. PyTorch's exceptions pass through.
  template <class Result, class... Arguments>
  Result call(KeySet keys, const Arguments&... arguments) const {
    using Function = Result (*)(
        void*, KeySet,
        std::conditional_t<std::is_same_v<Arguments, Tensor>, const Tensor&, Arguments>...);
    return reinterpret_cast<Function>(unboxed != nullptr ? unboxed : symbolic)(functor, keys,
                                                                               arguments...);
  }
};

/// The kernel that an op such as "aten::avg_pool2d" has now.
KernelFunction current_kernel(const std::string& op, Key key);

/// Calls a composite op without arguments. Its exception passes through.
void call_composite(const std::string& op);

/// Kernels for ATen ops at one key. They hide those that were there, for as long as this lives.
class Registry {
 public:
  explicit Registry(Key key);
  Registry(const Registry&) = delete;
  Registry& operator=(const Registry&) = delete;
  ~Registry();

  /// Registers `entries`, which have no functor. Returns PyTorch's own adaptor from its boxed calls
  /// to `stable_kernel`, for the boxed entry to call.
  Result<KernelFunction> add(const std::string& op, const KernelFunction& entries,
                             StableKernel stable_kernel);

 private:
  Key key_;
  void* library_ = nullptr;
};

}  // namespace poolkit::pytorch
