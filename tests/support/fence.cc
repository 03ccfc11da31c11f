#include "support/fence.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <new>
#include <vector>

#include "ops/operands.h"

namespace poolkit::testing {
namespace {

constexpr size_t kGuardBytes = 1 << 20;

std::span<std::byte> occupied_by(TestTensor& tensor) {
  return std::span(tensor.bytes()).subspan(tensor.lead());
}

// `std::copy` would move bytes singly under a sanitizer.
void copy(std::span<const std::byte> from, std::span<std::byte> to) {
  if (!from.empty()) std::memcpy(to.data(), from.data(), from.size());
}

}  // namespace

Fence::~Fence() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

std::span<std::byte> Fence::hold(std::span<const std::byte> bytes, Side side) {
  if (mapping_.size() <= bytes.size() + 2 * kGuardBytes) {
    if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
    const size_t usable = std::bit_ceil(std::max(bytes.size() + 1, kGuardBytes));
    const size_t total = usable + 2 * kGuardBytes;
    void* pages = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mapping_ = {static_cast<std::byte*>(pages), total};
    if (pages == MAP_FAILED ||
        mprotect(&mapping_[kGuardBytes], usable, PROT_READ | PROT_WRITE) != 0) {
      throw std::bad_alloc();
    }
  }
  const auto usable = mapping_.subspan(kGuardBytes, mapping_.size() - 2 * kGuardBytes);
  const auto held = side == Side::below ? usable.first(bytes.size()) : usable.last(bytes.size());
  copy(bytes, held);
  return held;
}

Status run_fenced(const Plan& plan, std::span<TestTensor> inputs, std::span<TestTensor> outputs,
                  Fence::Side side, const RunOptions& options) {
  thread_local std::array<Fence, size_t{2} * kMaxOperands> fences;
  std::vector<std::span<std::byte>> held;
  std::vector<TensorView> views;
  for (const std::span<TestTensor> tensors : {inputs, outputs}) {
    for (TestTensor& tensor : tensors) {
      held.push_back(fences.at(views.size()).hold(occupied_by(tensor), side));
      TensorView& view = views.emplace_back(tensor.view());
      if (view.data == nullptr) continue;
      view.data = held.back().data() + (tensor.element(0) - occupied_by(tensor).data());
    }
  }
  const auto first_output = views.begin() + std::ssize(inputs);
  Status status = plan.run(std::vector<ConstTensorView>(views.begin(), first_output),
                           std::span(first_output, views.end()), options);
  for (size_t i = 0; i < inputs.size(); ++i) {
    EXPECT_TRUE(held[i].empty() ||
                std::memcmp(held[i].data(), occupied_by(inputs[i]).data(), held[i].size()) == 0)
        << "input " << i << " was written";
  }
  for (size_t i = 0; i < outputs.size(); ++i)
    copy(held[inputs.size() + i], occupied_by(outputs[i]));
  return status;
}

}  // namespace poolkit::testing
