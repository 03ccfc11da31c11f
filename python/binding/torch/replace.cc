#include "torch/replace.h"

#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "torch/abi/dispatcher.h"
#include "torch/boxing.h"
#include "torch/kernels.h"
#include "torch/stock.h"

namespace poolkit::pytorch {
namespace {

constexpr bool reads_compact_indices(const AtenOp& op) {
  return op.kind == Kind::max_with_indices && op.is_gradient;
}

// With a kernel at a device's key, a composite op would no longer count as one, and the compiler
// and `torch.export` would stop decomposing it.
constexpr bool has_kernel(const AtenOp& op, Key key) {
  if (op.kind == Kind::max || key == Key::composite) {
    return op.kind == Kind::max && key == Key::composite;
  }
  return key == Key::cpu || key == Key::cuda || reads_compact_indices(op);
}

template <Kind kKind>
constexpr auto kernels_for() {
  using namespace kernels;
  if constexpr (kKind == Kind::max) {
    return std::tuple(&max_pool);
  } else if constexpr (kKind == Kind::max_with_indices) {
    return std::tuple(&max_pool_with_indices, &max_pool_backward);
  } else if constexpr (kKind == Kind::average) {
    return std::tuple(&avg_pool, &avg_pool_backward);
  } else if constexpr (kKind == Kind::adaptive_max) {
    return std::tuple(&adaptive_max_pool, &adaptive_max_pool_backward);
  } else if constexpr (kKind == Kind::adaptive_average) {
    return std::tuple(&adaptive_avg_pool, &adaptive_avg_pool_backward);
  } else {
    return std::tuple(&shuffle);
  }
}

// A kernel at its site, with its types erased.
struct Replacement {
  Site site;
  std::string signature;
  KernelFunction entries;
  StableKernel stable_kernel;
  KernelFunction* adaptor;
};

// The stable ABI does not pass the keys on.
constinit thread_local KeySet keys_of_boxed_call = 0;

// PyTorch's calls carry nothing to tell one site from another, so each has functions of its own.
template <size_t kOp, Key kKey, auto kKernel>
struct Entries;

template <size_t kOp, Key kKey, class Result, class... Parameters,
          Result (*kKernel)(Site, KeySet, Parameters...)>
struct Entries<kOp, kKey, kKernel> {
  static constexpr Site kSite{kAtenOps[kOp], kKey};
  static inline KernelFunction adaptor;

  // For ATen's functions in Python and C++, and for autograd.
  static Result unboxed(void* /*functor*/, KeySet keys, Parameters... parameters) {
    return kKernel(kSite, keys, parameters...);
  }

  // For `torch.ops`, TorchScript and fallbacks.
  static void boxed(void* /*functor*/, const void* op, KeySet keys, void* stack) {
    const bool is_for_stock = kKey == Key::composite && !is_servable(keys);
    const KernelFunction& next = is_for_stock ? stock_kernel(kSite.op, kKey) : adaptor;
    keys_of_boxed_call = keys;
    next.boxed(next.functor, op, keys, stack);
  }

  static void stable_kernel(StableValue* stack, uint64_t /*arguments*/, uint64_t /*results*/) {
    auto next = [at = stack]() mutable { return *at++; };
    // The braces make this go from left to right.
    const std::tuple<Unboxed<Parameters>...> arguments{Unboxed<Parameters>(next())...};
    const auto call = [](const auto&... each) {
      return kKernel(kSite, keys_of_boxed_call, each.value...);
    };
    box_results(std::apply(call, arguments), stack);
  }

  static Replacement replacement() {
    std::string signature;
    for (const char* type : {Unboxed<Parameters>::kType...}) {
      signature.append(signature.empty() ? "" : ", ").append(type);
    }
    signature += std::is_same_v<Result, Tensor> ? " -> Tensor" : " -> Tensor, Tensor";
    const KernelFunction entries{.boxed = boxed,
                                 .unboxed = reinterpret_cast<KernelFunction::Unboxed>(unboxed)};
    return {kSite, std::move(signature), entries, stable_kernel, &adaptor};
  }
};

template <size_t kOp, Key kKey>
void add_replacement(std::vector<Replacement>& replacements) {
  constexpr AtenOp kAtenOp = kAtenOps[kOp];
  if constexpr (has_kernel(kAtenOp, kKey)) {
    constexpr auto kKernel = std::get<kAtenOp.is_gradient ? 1 : 0>(kernels_for<kAtenOp.kind>());
    replacements.push_back(Entries<kOp, kKey, kKernel>::replacement());
  }
}

std::vector<Replacement> all_replacements() {
  constexpr size_t kKeys = kKeyNames.size();
  std::vector<Replacement> replacements;
  [&]<size_t... kSites>(std::index_sequence<kSites...>) {
    (add_replacement<kSites / kKeys, static_cast<Key>(kSites % kKeys)>(replacements), ...);
  }(std::make_index_sequence<kAtenOps.size() * kKeys>());
  return replacements;
}

using Registries = std::map<std::pair<size_t, Key>, Registry>;

Registries& registries() {
  // Never freed, since PyTorch's dispatcher may end first.
  static auto* const instance = new Registries;
  return *instance;
}

Status replace(const Replacement& replacement) {
  const auto& [op, key] = replacement.site;
  const std::pair place(index_of(op), key);
  if (registries().contains(place)) return {};
  KernelFunction& stock = stock_kernel(op, key);
  stock = current_kernel(op.name, key);
  // The program has put a kernel of its own there, from Python.
  if (!stock.can_be_called()) return {};
  Registry& registry = registries().try_emplace(place, key).first->second;
  const auto adaptor = registry.add(op.name, replacement.entries, replacement.stable_kernel);
  if (adaptor.ok()) {
    *replacement.adaptor = *adaptor;
  } else {
    registries().erase(place);
  }
  return adaptor.status();
}

}  // namespace

std::map<std::string, std::string> expected_signatures() {
  std::map<std::string, std::string> signatures;
  for (const Replacement& each : all_replacements()) signatures[each.site.op.name] = each.signature;
  return signatures;
}

Status replace_kernels(bool cpu, bool cuda) {
  for (const Replacement& replacement : all_replacements()) {
    const auto& [op, key] = replacement.site;
    const bool is_for_cuda = key == Key::cuda || key == Key::autograd_cuda;
    if (key == Key::composite ? cpu || cuda : is_for_cuda ? cuda : cpu) {
      if (Status status = replace(replacement); !status.ok()) {
        static_cast<void>(replace_kernels(false, false));
        return status;
      }
    } else if (!reads_compact_indices(op)) {
      // Those that read compact indices stay, since autograd may have saved some.
      registries().erase({index_of(op), key});
    }
  }
  set_enabled_devices(cpu, cuda);
  return {};
}

}  // namespace poolkit::pytorch
