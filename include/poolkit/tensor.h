// Tensors: views of the caller's memory, and an owning tensor for the one-call functions.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "poolkit/data_pointer.h"
#include "poolkit/device.h"
#include "poolkit/dtype.h"
#include "poolkit/export.h"
#include "poolkit/status.h"

namespace poolkit {

inline constexpr int kMaxRank = 8;

using Shape = std::vector<int64_t>;
/// Distances between neighbours along each axis, in elements. Empty means dense and row-major.
using Strides = std::vector<int64_t>;

/// An input. Any strides work without a copy, negative and zero ones too.
struct ConstTensorView {
  /// Element [0, ..., 0]. May be null if the tensor is empty.
  DataPointer<const void> data{};
  /// By default that of a typed pointer. One that contradicts the pointer is an error.
  DType dtype = data.pointee().value_or(DType::float32);
  Shape shape{};
  Strides strides{};
  Device device{};
  /// Optional. A view of a `Tensor` keeps its memory alive with this, even that of a temporary.
  std::shared_ptr<const void> owner{};
};

/// An output, with the same fields. Any strides work that give each element its own place.
struct TensorView {
  DataPointer<void> data{};
  DType dtype = data.pointee().value_or(DType::float32);
  Shape shape{};
  Strides strides{};
  Device device{};
  std::shared_ptr<const void> owner{};

  operator ConstTensorView() const { return {data, dtype, shape, strides, device, owner}; }
};

/// The strides of a dense tensor of `shape` whose axes lie in memory in the order of `model`'s.
POOLKIT_API Result<Strides> dense_strides_like(const Shape& shape, const ConstTensorView& model);

/// A dense tensor, aligned to 64 bytes, whose memory is freed once it and its views are gone. CUDA
/// memory comes from `cudaMalloc`, so any stream may use it, and freeing it waits for the device.
class POOLKIT_API Tensor {
 public:
  Tensor(Tensor&&) = default;
  Tensor& operator=(Tensor&&) = default;
  ~Tensor() = default;

  /// An uninitialized row-major tensor.
  static Result<Tensor> allocate(DType dtype, const Shape& shape);
  static Result<Tensor> allocate(DType dtype, const Shape& shape, Device device);
  /// An uninitialized tensor in the memory order of `model`, and on its device.
  static Result<Tensor> allocate_like(DType dtype, const Shape& shape,
                                      const ConstTensorView& model);
  /// A finished copy, on `device`, of a tensor that is dense in some order of its axes.
  static Result<Tensor> copy_of(const ConstTensorView& source, Device device,
                                void* stream = nullptr);

  /// The same memory under another shape of as many elements. The tensor must be row-major.
  Result<Tensor> reshaped(const Shape& shape) &&;

  DType dtype() const { return view_.dtype; }
  const Shape& shape() const { return view_.shape; }
  const Strides& strides() const { return view_.strides; }
  Device device() const { return view_.device; }
  /// The number of elements.
  int64_t size() const;

  template <class T = void>
  T* data() {
    return static_cast<T*>(view_.data.get());
  }
  template <class T = void>
  const T* data() const {
    return static_cast<const T*>(view_.data.get());
  }

  operator TensorView() & { return view_; }
  operator ConstTensorView() const { return view_; }

 private:
  explicit Tensor(TensorView view) : view_(std::move(view)) {}

  TensorView view_;
};

}  // namespace poolkit
