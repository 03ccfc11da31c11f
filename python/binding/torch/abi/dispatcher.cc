#include "torch/abi/dispatcher.h"

#include <new>
#include <optional>

#include "torch/abi/symbols.h"

namespace poolkit::pytorch {
namespace {

// Zeros in the place of a C++ object, with room for it to grow.
using Storage = std::array<void*, 64>;

struct OperatorHandle {
  // Without a destructor of its own it would be returned in registers.
  ~OperatorHandle() {}  // NOLINT(modernize-use-equals-default)

  /// The `OperatorEntry`.
  const void* entry;
  Storage rest;
};

// A method takes its object first. An object that has a destructor is passed by its address.
struct CxxAbi {
  void* (*dispatcher)();
  OperatorHandle (*find_schema)(void* dispatcher, const char* op, const char* overload);
  const KernelFunction& (*table_entry)(const void* entry, const void* dispatcher, uint16_t key);
  void (*construct_function)(Storage* function, void* kernel, std::optional<const void*> signature,
                             void** schema);
  void (*destroy_function)(Storage* function);
  void* (*library_impl)(void* library, const char* op, Storage* function, int register_or_verify);
  bool (*requires_grad)(const void* impl);
  const Tensor& (*tangent)(const void* impl, uint64_t level, const Tensor& tensor);
  // Null in releases without named tensors.
  bool (*has_names)(const void* impl);
};

CxxAbi cxx;
KeyNumbers key_numbers;

KernelFunction kernel_at(const OperatorHandle& op, Key key) {
  return cxx.table_entry(op.entry, cxx.dispatcher(), key_numbers.keys[static_cast<size_t>(key)]);
}

OperatorHandle find_op(const std::string& op) {
  return cxx.find_schema(cxx.dispatcher(), op.c_str(), "");
}

Status find_cxx_abi(void* library, const KeyNumbers& numbers) {
  key_numbers = numbers;
  RequiredSymbols require(library);
  require("_ZN3c1010Dispatcher13realSingletonEv", cxx.dispatcher);
  require("_ZN3c1010Dispatcher17findSchemaOrThrowEPKcS2_", cxx.find_schema);
  require(
      "_ZNK3c104impl13OperatorEntry25computeDispatchTableEntryERKNS_10DispatcherENS_"
      "11DispatchKeyE",
      cxx.table_entry);
  require(
      "_ZN5torch11CppFunctionC1EN3c1014KernelFunctionESt8optionalINS1_4impl12CppSignatureEE"
      "St10unique_ptrINS1_14FunctionSchemaESt14default_deleteIS8_EE",
      cxx.construct_function);
  require("_ZN5torch11CppFunctionD1Ev", cxx.destroy_function);
  require("_ZNR5torch7Library5_implEPKcONS_11CppFunctionENS_17_RegisterOrVerifyE",
          cxx.library_impl);
  require("_ZNK3c1010TensorImpl13requires_gradEv", cxx.requires_grad);
  require("_ZNK3c1010TensorImpl8_fw_gradEmRKN2at10TensorBaseE", cxx.tangent);
  find(library, "_ZN2at4impl9has_namesEPKN3c1010TensorImplE", cxx.has_names);
  return require.status();
}

// What the stable ABI registers has a functor and a boxed entry, and no other.
bool looks_like_stable_kernel(const KernelFunction& kernel) {
  Dl_info library;
  return kernel.functor != nullptr && !kernel.can_be_called() &&
         dladdr(reinterpret_cast<void*>(kernel.boxed), &library) != 0;
}

}  // namespace

Status connect_dispatcher(void* library, const KeyNumbers& numbers) {
  static const Status status = find_cxx_abi(library, numbers);
  return status;
}

std::optional<Key> plain_device(KeySet keys) {
  keys &= ~key_numbers.above_devices;
  if (keys == key_numbers.cpu) return Key::cpu;
  return keys == key_numbers.cuda ? std::optional(Key::cuda) : std::nullopt;
}

KeySet keys_of(Key device) { return device == Key::cpu ? key_numbers.cpu : key_numbers.cuda; }

bool needs_gradient(const Tensor& tensor) {
  return cxx.requires_grad(tensor.impl()) && stable.grad_mode_is_enabled();
}

// Forward mode has only one level.
bool has_tangent(const Tensor& tensor) {
  return cxx.tangent(tensor.impl(), 0, tensor).is_defined();
}

bool has_names(const Tensor& tensor) {
  return cxx.has_names != nullptr && cxx.has_names(tensor.impl());
}

KernelFunction current_kernel(const std::string& op, Key key) {
  return kernel_at(find_op(op), key);
}

void call_composite(const std::string& op) {
  const OperatorHandle handle = find_op(op);
  const KernelFunction kernel = kernel_at(handle, Key::composite);
  Storage empty_stack{};
  kernel.boxed(kernel.functor, &handle, key_numbers.cpu, &empty_stack);
}

Registry::Registry(Key key) : key_(key) {
  const char* name = kKeyNames[static_cast<size_t>(key)];
  if (stable.library_init_impl("aten", name, "poolkit", 0, &library_) != 0) throw std::bad_alloc();
}

Registry::~Registry() { stable.delete_library_object(library_); }

Result<KernelFunction> Registry::add(const std::string& op, const KernelFunction& entries,
                                     StableKernel stable_kernel) {
  const bool is_registered =
      stable.library_impl(library_, op.c_str(), stable_kernel, kStableVersion) == 0;
  const KernelFunction adaptor = current_kernel(op, key_);
  if (!is_registered || !looks_like_stable_kernel(adaptor)) {
    return Status(StatusCode::unsupported,
                  "poolkit cannot serve this PyTorch: its dispatcher keeps kernels in another way");
  }
  // The adaptor stays alive below this second registration.
  struct {
    KernelFunction start;
    Storage rest;
  } kernel{entries, {}};
  void* no_schema = nullptr;
  Storage function{};
  constexpr int kRegister = 0;
  cxx.construct_function(&function, &kernel, std::nullopt, &no_schema);
  cxx.library_impl(library_, op.c_str(), &function, kRegister);
  cxx.destroy_function(&function);
  return adaptor;
}

}  // namespace poolkit::pytorch
