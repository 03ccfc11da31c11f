// PyTorch's memory formats. The channels are axis 1.
#pragma once

#include <algorithm>
#include <cstdint>

#include "torch/abi/tensor.h"

namespace poolkit::pytorch {

inline Strides dense_strides(IntList shape, bool channels_last) {
  Strides strides(shape.size(), 1);
  int64_t stride = channels_last ? std::max<int64_t>(shape[1], 1) : 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (channels_last && axis == 1) continue;
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

inline bool is_dense(const Operand& tensor, bool channels_last) {
  const auto& [shape, strides, dtype, device] = tensor;
  if (channels_last && shape[1] != 1 && strides[1] != 1) return false;
  int64_t stride = channels_last ? std::max<int64_t>(shape[1], 1) : 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (channels_last && axis == 1) continue;
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return true;
}

/// Whether PyTorch's own kernels would take a batch for channels-last. It may have gaps.
inline bool looks_channels_last(const Operand& batch) {
  const IntList shape = batch.shape;
  const IntList strides = batch.strides;
  if (std::ranges::count(shape, 0) > 0 || strides[1] == 0) return false;
  int64_t reach = strides[1] * shape[1];
  for (size_t axis = shape.size() - 1; axis > 1; --axis) {
    if (strides[axis] < reach) return false;
    reach = strides[axis] * shape[axis];
  }
  // Samples of one element each count as row-major.
  return strides[1] != reach && reach <= strides[0];
}

}  // namespace poolkit::pytorch
