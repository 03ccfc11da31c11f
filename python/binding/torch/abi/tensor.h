// PyTorch's tensors and lists of integers, as its kernels pass them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "poolkit/tensor.h"
#include "torch/abi/stable_abi.h"

namespace poolkit::pytorch {

/// Has the layout of `c10::IntArrayRef`.
class IntList {
 public:
  IntList() = default;
  IntList(const int64_t* data, size_t size) : data_(data), size_(size) {}
  IntList(const Shape& values) : data_(values.data()), size_(values.size()) {}

  const int64_t* begin() const { return data_; }
  const int64_t* end() const { return data_ + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t operator[](size_t i) const { return data_[i]; }
  IntList last(size_t count) const { return {end() - count, count}; }
  Shape copy() const { return {begin(), end()}; }

 private:
  const int64_t* data_ = nullptr;
  size_t size_ = 0;
};

/// All of a tensor but its values. It borrows the lists from the tensor.
struct Operand {
  IntList shape;
  IntList strides;
  DType dtype;
  Device device;
};

/// Has the layout of `at::Tensor`: one counted reference. Its address is a handle of the C ABI.
class Tensor {
 public:
  /// An undefined tensor.
  Tensor() = default;
  Tensor(Tensor&& other) noexcept { std::swap(impl_, other.impl_); }
  Tensor& operator=(Tensor&& other) noexcept {
    std::swap(impl_, other.impl_);
    return *this;
  }
  ~Tensor() {
    if (is_defined()) drop();
  }

  /// Uninitialized, or undefined if PyTorch cannot allocate it.
  static Tensor allocate(const Operand& operand);

  /// Takes over what a boxed value owns.
  static Tensor unbox(StableValue value);
  /// A boxed value that owns a new reference.
  StableValue box() const;

  /// The `c10::TensorImpl`.
  void* impl() const { return impl_; }
  bool is_defined() const { return impl_ != stable.undefined; }

  // The tensor must be defined for the rest, and have memory of its own for all but `dtype`.

  int64_t size() const;
  std::optional<DType> dtype() const;
  /// Nothing if poolkit lacks its dtype or device.
  std::optional<Operand> operand() const;
  /// Unlike `mutable_data`, this leaves a lazy clone sharing its memory.
  const void* data() const;
  void* mutable_data() const;
  /// PyTorch takes a misaligned tensor, as one from a buffer or a mapped file may be. poolkit does
  /// not. It must have the dtype.
  bool is_aligned() const;

 private:
  void drop() noexcept;

  void* impl_ = stable.undefined;
};

}  // namespace poolkit::pytorch
