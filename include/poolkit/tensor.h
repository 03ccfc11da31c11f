// Tensors: views of the caller's memory, and an owning tensor for the one-call functions.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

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
  const void* data = nullptr;  ///< Element [0, ..., 0]. May be null if the tensor is empty.
  DType dtype = DType::float32;
  Shape shape{};
  Strides strides{};
  Device device{};
};

/// An output. Any strides work that give each element its own place.
struct TensorView {
  void* data = nullptr;
  DType dtype = DType::float32;
  Shape shape{};
  Strides strides{};
  Device device{};

  operator ConstTensorView() const { return {data, dtype, shape, strides, device}; }
};

/// The strides of a dense tensor of `shape` whose axes lie in memory in the order of `model`'s.
POOLKIT_API Result<Strides> dense_strides_like(const Shape& shape, const ConstTensorView& model);

/// A dense tensor that owns its memory, aligned to 64 bytes. CUDA memory comes from `cudaMalloc`,
/// so any stream may use it, and freeing it waits for the device.
class POOLKIT_API Tensor {
 public:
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
    return static_cast<T*>(view_.data);
  }
  template <class T = void>
  const T* data() const {
    return static_cast<const T*>(view_.data);
  }

  operator TensorView() & { return view_; }
  operator ConstTensorView() const { return view_; }

 private:
  struct Release {
    void operator()(void* memory) const { release(memory, device); }

    void (*release)(void* memory, Device device);
    Device device;
  };
  using Memory = std::unique_ptr<void, Release>;

  Tensor(TensorView view, Memory memory) : view_(std::move(view)), memory_(std::move(memory)) {}

  TensorView view_;
  Memory memory_;
};

}  // namespace poolkit
