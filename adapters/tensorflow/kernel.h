// What all kernels share: their plans and threads, and how they are offered for registration.
#pragma once

#include <initializer_list>
#include <memory>
#include <mutex>
#include <vector>

#include "poolkit/plan.h"
#include "tensorflow/node.h"

namespace poolkit::tensorflow {

/// One node. A constructor reads and checks its attributes.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// May run on several threads at once.
  virtual void compute(const Call& call) const = 0;

 protected:
  /// Keeps the latest few, since in eager mode all layers with equal attributes share a kernel.
  Plan plan_for(const Problem& problem) const;

 private:
  mutable std::mutex mutex_;
  mutable std::vector<Plan> plans_;
};

/// Caps the threads of poolkit's default executor that one kernel uses. 0 means no cap.
void limit_threads(int threads);

/// Skips an index that is out of range, as stock does.
void run(const Plan& plan, std::initializer_list<ConstTensorView> inputs,
         std::initializer_list<TensorView> outputs);

/// Runs `make`, and gives its kernel to TensorFlow or else reports why there is none.
void* construct(TF_OpKernelConstruction* construction,
                std::unique_ptr<Kernel> (*make)(const Attributes&)) noexcept;

/// The C API passes no data to this function, so each op needs an instance of its own.
template <class ConcreteKernel, auto... kArguments>
void* create(TF_OpKernelConstruction* construction) noexcept {
  return construct(construction, [](const Attributes& attributes) -> std::unique_ptr<Kernel> {
    return std::make_unique<ConcreteKernel>(attributes, kArguments...);
  });
}

/// An op, and the values of its attribute T that poolkit takes over.
struct Offer {
  /// One that starts with "_Mkl" is what the oneDNN rewrite makes of a pool.
  const char* op;
  void* (*create)(TF_OpKernelConstruction*);
  std::vector<Type> types;
  /// An attribute that must equal T, if there is one.
  const char* second_type = nullptr;
};

/// Any other would make the oneDNN rewrite take ops that it now leaves alone.
inline std::vector<Type> onednn_average_types() { return {Type::bfloat16, Type::float32}; }

inline std::vector<Type> short_floating_types() {
  return {Type::float16, Type::bfloat16, Type::float32};
}

inline std::vector<Type> floating_types() {
  return {Type::float16, Type::bfloat16, Type::float32, Type::float64};
}

inline std::vector<Type> real_types() {
  return {Type::float16, Type::bfloat16, Type::float32, Type::float64, Type::int8,   Type::int16,
          Type::int32,   Type::int64,    Type::uint8,   Type::uint16,  Type::uint32, Type::uint64};
}

std::vector<Offer> pool_offers();
std::vector<Offer> max_gradient_offers();
std::vector<Offer> average_gradient_offers();
std::vector<Offer> argmax_offers();
std::vector<Offer> rearrangement_offers();
std::vector<Offer> crop_offers();

}  // namespace poolkit::tensorflow
