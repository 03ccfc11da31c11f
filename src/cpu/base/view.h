// Coordinates, boxes and strided memory, as the CPU kernels see them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "poolkit/dtype.h"
#include "poolkit/tensor.h"

namespace poolkit::cpu {

/// A permutation has one axis more than its tensors: the bytes of an element.
inline constexpr int kMaxAxes = kMaxRank + 1;

using Index = std::array<int64_t, kMaxAxes>;

struct Box {
  Index begin{};
  Index count{};
};

inline int64_t volume(int rank, const Index& count) {
  int64_t product = 1;
  for (int axis = 0; axis < rank; ++axis) product *= count[axis];
  return product;
}

inline int64_t dot(int rank, const Index& a, const Index& b) {
  int64_t sum = 0;
  for (int axis = 0; axis < rank; ++axis) sum += a[axis] * b[axis];
  return sum;
}

inline Index minus(int rank, Index a, const Index& b) {
  for (int axis = 0; axis < rank; ++axis) a[axis] -= b[axis];
  return a;
}

inline Index dense_strides(int rank, const Index& count) {
  Index strides{};
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= count[axis];
  }
  return strides;
}

/// The floating type that arithmetic on `dtype` is done in. For integers too it is float32.
inline DType work_type(DType dtype) {
  return dtype == DType::float64 ? DType::float64 : DType::float32;
}

/// An element's address. A kernel may load, and discard, anything between it and `end`.
struct TypedPointer {
  std::byte* data = nullptr;
  DType dtype = DType::float32;
  const std::byte* end = nullptr;

  TypedPointer plus(int64_t elements) const {
    return {data + elements * size_of(dtype), dtype, end};
  }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// Strided memory. Strides are in elements.
struct StridedView {
  TypedPointer origin{};
  Index stride{};

  /// The same memory with `corner` as its origin.
  StridedView from(int rank, const Index& corner) const {
    return {origin.plus(dot(rank, corner, stride)), stride};
  }
};

/// Row-major memory that holds just `box`.
inline StridedView dense_view(int rank, const TypedPointer& origin, const Box& box) {
  return {origin, dense_strides(rank, box.count)};
}

}  // namespace poolkit::cpu
