// What a window op computes, as both back ends receive it.
#pragma once

#include <cstdint>

#include "poolkit/options.h"

namespace poolkit {

enum class WindowKind {
  min_max,           ///< x to y
  average,           ///< x to y
  argmax,            ///< x to y and indices
  argmax_grad,       ///< x and y to dx
  argmax_grad_grad,  ///< x and dx to y
  indices_grad,      ///< indices and y to dx
  average_grad,      ///< y to dx
  lp,                ///< x to y
  lp_grad,           ///< x and y to dx
};

/// A compact index is a tap number in one byte: the position of a tap in its window, row-major over
/// the tensor's axes and counting taps on padding. This one stands for no in-bounds element.
inline constexpr uint8_t kNoTap = 255;
inline constexpr int64_t kMaxCompactTaps = kNoTap;

/// What to compute over a geometry.
struct WindowDesc {
  WindowKind kind = WindowKind::min_max;
  bool count_padding = false;
  /// A fixed divisor for averages, or 0 to count elements.
  int64_t divisor = 0;
  /// Whether `min_max` and the argmax kinds look for the minimum rather than the maximum.
  bool minimum = false;
  /// The exponent of an Lp norm.
  double p = 0;
  /// Whether the indices of `argmax` and `indices_grad` are compact. The window then has at most
  /// `kMaxCompactTaps` taps, and may lie across any axes.
  bool compact = false;

  Reducer reducer() const {
    if (kind == WindowKind::average || kind == WindowKind::average_grad) return Reducer::sum;
    return minimum ? Reducer::min : Reducer::max;
  }
  bool finds_argmax() const {
    return kind == WindowKind::argmax || kind == WindowKind::argmax_grad ||
           kind == WindowKind::argmax_grad_grad;
  }
  /// Whether the result is dx.
  bool backward() const {
    return kind == WindowKind::argmax_grad || kind == WindowKind::indices_grad ||
           kind == WindowKind::average_grad || kind == WindowKind::lp_grad;
  }

  bool operator==(const WindowDesc&) const = default;
};

/// One value for each tensor of a window op. x and dx have the input's shape; y and indices
/// have the output's.
template <class T>
struct PerTensor {
  T x{};
  T dx{};
  T y{};
  T indices{};

  bool operator==(const PerTensor&) const = default;
};

}  // namespace poolkit
