// How a file of kernels offers them to register.cc.
#pragma once

#include <memory>
#include <vector>

#include "tensorflow/kernel.h"

namespace poolkit::tensorflow {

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
