// An engine's ordered list of kernels. Dispatch and the tests both read it.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/errors.h"
#include "cuda/runtime/context.h"

namespace poolkit::cuda {

enum class Fit {
  cannot,
  can,    ///< It gives the right result, but a later kernel is the better choice.
  suits,  ///< The last kernel of a list suits every call.
};

template <class Call>
struct KernelEntry {
  std::string_view name;
  Fit (*fit)(const Context& context, const Call& call);
  Status (*run)(const Context& context, const Call& call);
};

/// The `fit` of a general kernel.
template <class Call>
Fit always_suits(const Context& /*context*/, const Call& /*call*/) {
  return Fit::suits;
}

template <class Call>
using KernelList = std::span<const KernelEntry<Call>* const>;

/// Returns the first kernel that suits the call. If the override names a kernel, returns that one
/// provided that it can run the call. Returns null if there is none.
template <class Call>
const KernelEntry<Call>* choose_kernel(const Context& context, KernelList<Call> kernels,
                                       const Call& call) {
  const std::string_view named = context.override.kernel;
  for (const KernelEntry<Call>* kernel : kernels) {
    if (!named.empty() && kernel->name != named) continue;
    if (kernel->fit(context, call) >= (named.empty() ? Fit::suits : Fit::can)) return kernel;
  }
  return nullptr;
}

template <class Call>
Status run_chosen_kernel(Context& context, KernelList<Call> kernels, const Call& call) {
  const KernelEntry<Call>* kernel = choose_kernel(context, kernels, call);
  if (kernel == nullptr) return unsupported({"kernel"}, "cannot do this problem");
  context.kernel = kernel->name;
  return kernel->run(context, call);
}

template <class Call>
std::vector<std::string_view> names_in(KernelList<Call> kernels) {
  std::vector<std::string_view> names;
  names.reserve(kernels.size());
  for (const KernelEntry<Call>* kernel : kernels) names.push_back(kernel->name);
  return names;
}

}  // namespace poolkit::cuda
