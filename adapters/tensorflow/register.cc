// The boundary with TensorFlow and with Python. No exception crosses it.

#include <cstdio>
#include <exception>
#include <new>
#include <string>

#include "poolkit/export.h"
#include "tensorflow/kernel.h"
#include "tensorflow/offer.h"
#include "tensorflow/refusal.h"

namespace poolkit::tensorflow {
namespace {

// Stock kernels have priority 0.
constexpr int32_t kPriority = 1;
constexpr const char* kOnednnLabel = "MklNameChangeOp";

// Reports the exception that is being handled.
template <class Context>
void fail(Context* context, void (*report)(Context*, TF_Status*)) noexcept {
  const Outcome outcome;
  try {
    throw;
  } catch (const Refusal& refusal) {
    tf().SetStatus(outcome.get(), refusal.code(), refusal.what());
  } catch (const std::bad_alloc&) {
    tf().SetStatus(outcome.get(), Code::resource_exhausted, "poolkit ran out of memory");
  } catch (const std::exception& error) {
    tf().SetStatus(outcome.get(), Code::internal, error.what());
  }
  report(context, outcome.get());
}

void compute(void* kernel, TF_OpKernelContext* context) noexcept {
  try {
    static_cast<const Kernel*>(kernel)->compute(Call(context));
  } catch (const std::exception&) {
    fail(context, tf().OpKernelContext_Failure);
  }
}

void destroy(void* kernel) noexcept { delete static_cast<Kernel*>(kernel); }

bool is_onednn(const Offer& offer) { return std::string_view(offer.op).starts_with("_Mkl"); }

void register_kernel(const Offer& offer, Type type) {
  const Outcome outcome;
  std::unique_ptr<TF_KernelBuilder, void (*)(TF_KernelBuilder*)> builder(
      tf().NewKernelBuilder(offer.op, "CPU", offer.create, compute, destroy),
      tf().DeleteKernelBuilder);
  for (const char* attribute : {"T", offer.second_type}) {
    if (attribute == nullptr) continue;
    tf().KernelBuilder_TypeConstraint(builder.get(), attribute, type, outcome.get());
    outcome.check();
  }
  tf().KernelBuilder_Priority(builder.get(), kPriority);
  if (is_onednn(offer)) tf().KernelBuilder_Label(builder.get(), kOnednnLabel);
  const std::string name = text("poolkit::", offer.op);
  tf().RegisterKernelBuilder(name.c_str(), builder.release(), outcome.get());
  outcome.check();
}

void register_kernels(bool onednn) {
  for (const auto& offers : {pool_offers(), max_gradient_offers(), average_gradient_offers(),
                             argmax_offers(), rearrangement_offers(), crop_offers()}) {
    for (const Offer& offer : offers) {
      if (is_onednn(offer) != onednn) continue;
      for (const Type type : offer.types) register_kernel(offer, type);
    }
  }
}

}  // namespace

void* construct(TF_OpKernelConstruction* construction,
                std::unique_ptr<Kernel> (*make)(const Attributes&)) noexcept {
  try {
    return make(Attributes(construction)).release();
  } catch (const std::exception&) {
    fail(construction, tf().OpKernelConstruction_Failure);
    return nullptr;
  }
}

/// Registers either the kernels of the oneDNN rewrite's ops or all the others, with the TensorFlow
/// whose framework library is `library`, a handle of `dlopen`. Returns null, or else why it could
/// not. Calls must not overlap. One that repeats a success does nothing: TensorFlow cannot choose
/// between two kernels of one priority.
extern "C" POOLKIT_API const char* poolkit_tensorflow_register(void* library,
                                                               bool onednn) noexcept {
  static bool registered[2] = {};
  static char reason[256];
  if (registered[onednn]) return nullptr;
  try {
    // Kernels of the other kind may be calling these functions.
    if (!registered[!onednn]) find_functions(library);
    register_kernels(onednn);
  } catch (const std::exception& error) {
    std::snprintf(reason, sizeof reason, "%s", error.what());
    return reason;
  }
  registered[onednn] = true;
  return nullptr;
}

extern "C" POOLKIT_API void poolkit_tensorflow_limit_threads(int threads) noexcept {
  limit_threads(threads);
}

}  // namespace poolkit::tensorflow
