// A caller's allocator for scratch, which keeps count.
#pragma once

#include <algorithm>
#include <vector>

#include "poolkit/scratch.h"
#include "poolkit/tensor.h"

namespace poolkit::testing {

/// Each block is an allocation of its own, and lives as long as this object.
class LentMemory final : public ScratchAllocator {
 public:
  void* allocate(size_t bytes, int device, void* stream) override {
    const Shape shape{static_cast<int64_t>(bytes)};
    blocks.push_back(Tensor::allocate(DType::uint8, shape, Device::cuda(device)).value());
    lent.push_back({blocks.back().data(), bytes, device, stream});
    return blocks.back().data();
  }

  void deallocate(void* memory, size_t bytes, int device, void* stream) noexcept override {
    std::erase(lent, Loan{memory, bytes, device, stream});
  }

  struct Loan {
    void* memory;
    size_t bytes;
    int device;
    void* stream;

    bool operator==(const Loan&) const = default;
  };

  std::vector<Tensor> blocks;
  /// What has not been given back.
  std::vector<Loan> lent;
};

}  // namespace poolkit::testing
