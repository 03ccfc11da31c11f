// The ATen ops that `enable` replaces, and a call of any of them in one form.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <tuple>

#include "torch/abi/tensor.h"

namespace poolkit::pytorch {

enum class Kind {
  /// Stock builds this from `max_with_indices`, above autograd, and drops the indices.
  max,
  max_with_indices,
  average,
  adaptive_max,
  adaptive_average,
  shuffle,
  unshuffle,
};

struct AtenOp {
  const char* name;
  Kind kind;
  /// The number of spatial axes.
  size_t rank;
  bool is_gradient = false;

  constexpr bool has_indices() const {
    return kind == Kind::max_with_indices || kind == Kind::adaptive_max;
  }
  constexpr bool is_average() const {
    return kind == Kind::average || kind == Kind::adaptive_average;
  }
  constexpr bool is_adaptive() const {
    return kind == Kind::adaptive_max || kind == Kind::adaptive_average;
  }
  constexpr bool is_shuffle() const { return kind == Kind::shuffle || kind == Kind::unshuffle; }
};

// PyTorch builds the other pools of one dimension from those of two, and turns an adaptive average
// of size 1 into `mean` before it gets here. A gradient follows its forward op.
inline constexpr auto kAtenOps = std::to_array<AtenOp>({
    {"aten::max_pool1d", Kind::max, 1},
    {"aten::max_pool2d", Kind::max, 2},
    {"aten::max_pool3d", Kind::max, 3},
    {"aten::max_pool2d_with_indices", Kind::max_with_indices, 2},
    {"aten::max_pool2d_with_indices_backward", Kind::max_with_indices, 2, true},
    {"aten::max_pool3d_with_indices", Kind::max_with_indices, 3},
    {"aten::max_pool3d_with_indices_backward", Kind::max_with_indices, 3, true},
    {"aten::avg_pool2d", Kind::average, 2},
    {"aten::avg_pool2d_backward", Kind::average, 2, true},
    {"aten::avg_pool3d", Kind::average, 3},
    {"aten::avg_pool3d_backward", Kind::average, 3, true},
    {"aten::adaptive_max_pool2d", Kind::adaptive_max, 2},
    {"aten::adaptive_max_pool2d_backward", Kind::adaptive_max, 2, true},
    {"aten::adaptive_max_pool3d", Kind::adaptive_max, 3},
    {"aten::adaptive_max_pool3d_backward", Kind::adaptive_max, 3, true},
    {"aten::_adaptive_avg_pool2d", Kind::adaptive_average, 2},
    {"aten::_adaptive_avg_pool2d_backward", Kind::adaptive_average, 2, true},
    {"aten::_adaptive_avg_pool3d", Kind::adaptive_average, 3},
    {"aten::_adaptive_avg_pool3d_backward", Kind::adaptive_average, 3, true},
    {"aten::pixel_shuffle", Kind::shuffle, 2},
    {"aten::pixel_unshuffle", Kind::unshuffle, 2},
});

constexpr size_t index_of(const AtenOp& op) { return &op - kAtenOps.data(); }
constexpr const AtenOp& forward_of(const AtenOp& op) { return *(&op - (op.is_gradient ? 1 : 0)); }
constexpr const AtenOp& gradient_of(const AtenOp& op) { return *(&op + 1); }

/// A result and its indices.
using TensorPair = std::tuple<Tensor, Tensor>;

/// An op's arguments other than tensors, unchecked.
struct Arguments {
  IntList window{};
  IntList strides{};
  IntList padding{};
  IntList dilation{};
  bool ceil_mode = false;
  bool count_include_pad = false;
  std::optional<int64_t> divisor{};
  IntList output_size{};
  int64_t block = 0;
  /// Whether only autograd will see the indices, so that they may be compact.
  bool indices_are_private = false;
};

/// The tensors that an op has, of these three.
template <class T>
struct Inputs {
  T x{};
  T dy{};
  T indices{};
};

using Operands = Inputs<std::optional<Operand>>;

}  // namespace poolkit::pytorch
